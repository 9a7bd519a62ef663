"""The protocol that all benchmarks share: tasks, folds, reference matrices and timing."""

import argparse
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import joblib
import numpy as np
import polars as pl
from rich.console import Console
from rich.table import Table
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer

THREADS = 2
FIRST_HELD_OUT_FOLD = 8
WORD_PATTERN = r"\b[^\W\d_]{2,}\b"
# Stop words that carry opinion, and so stay in the matrices of reviews.
OPINION_WORDS = {
    *("not", "no", "never", "nothing", "nor", "cannot", "too", "very", "well", "more"),
    *("less", "most", "least", "few", "enough", "again", "only", "but", "however", "always"),
}
# name: (file, label column, column that marks the subset, number of topics)
TASKS = {
    "press_subsample": ("press", "party_code", "in_subsample", 20),
    "press_top": ("press", "party_code", "in_top_members", 24),
    "press_all": ("press", "party_code", None, 28),
    "amazon": ("amazon", "stars", None, 4),
    "yelp_small": ("yelp_small", "stars", None, 4),
    "yelp_large": ("yelp_large", "stars", None, 8),
    "movies": ("movies", "rating", None, 10),
}

_cache = joblib.Memory(Path(tempfile.gettempdir()) / "topictilt-benchmarks", verbose=0)


@dataclass
class Task:
    name: str
    n_topics: int
    terms: np.ndarray
    x_train: object
    y_train: np.ndarray
    x_test: object
    y_test: np.ndarray
    train_folds: np.ndarray


def arguments(description, sections=()):
    """Read the corpora's folder, and which of a benchmark's sections to run."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("corpora", type=Path, help="the folder that holds the corpora")
    if sections:
        parser.add_argument("--only", nargs="+", choices=list(sections), default=list(sections))
    return parser.parse_args()


def run_sections(description, sections):
    """Call each chosen section with the corpora's folder."""
    given = arguments(description, sections)
    for name in given.only:
        sections[name](given.corpora)


def read_task(corpora, name):
    """A task's rows, with every column of its file."""
    file, _, subset, _ = TASKS[name]
    frame = pl.read_parquet(Path(corpora) / f"{file}.parquet")
    return frame.filter(subset) if subset else frame


def split(frame):
    held_out = pl.col("fold") >= FIRST_HELD_OUT_FOLD
    return frame.filter(~held_out), frame.filter(held_out)


def press_names(corpora):
    return (Path(corpora) / "press_names.txt").read_text(encoding="utf-8").split()


def count_words(texts, stop_words, least):
    """Fit the reference vectoriser. Returns a function from texts to counts, and the terms."""
    vectoriser = CountVectorizer(token_pattern=WORD_PATTERN, stop_words=sorted(stop_words))
    keep = np.asarray(vectoriser.fit_transform(texts).sum(axis=0)).ravel() >= least
    return lambda new: vectoriser.transform(new)[:, keep], vectoriser.get_feature_names_out()[keep]


def reference_task(corpora, name):
    """A task's reference matrices, without empty documents. They are cached on disk."""
    return Task(name, TASKS[name][3], *_cache.cache(_reference_arrays)(str(corpora), name))


def _reference_arrays(corpora, name):
    file, label, _, _ = TASKS[name]
    if file == "press":
        stop_words, least = ENGLISH_STOP_WORDS | set(press_names(corpora)), 50
    else:
        stop_words, least = ENGLISH_STOP_WORDS - OPINION_WORDS, 10
    train, test = split(read_task(corpora, name))
    count, terms = count_words(train["text"], stop_words, least)
    arrays, folds = [], []
    for frame in train, test:
        counts = count(frame["text"])
        has_words = counts.getnnz(axis=1) > 0
        arrays += [counts[has_words], frame[label].to_numpy()[has_words].astype(float)]
        folds.append(frame["fold"].to_numpy()[has_words])
    return terms, *arrays, folds[0]


def timed(function, repeats=1):
    """The function's result and its best time in seconds."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - start)
    return result, min(seconds)


def print_table(title, rows):
    """Print dicts that share their keys."""
    table = Table(*rows[0], title=title)
    for row in rows:
        table.add_row(*(f"{v:.4g}" if isinstance(v, float) else str(v) for v in row.values()))
    Console(width=160).print(table)
