"""Tasks whose label is a class, beside the numeric ones of `common`."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from benchmarks.common import OPINION_WORDS, Task, _cache, count_words, reference_task

RELIGION = ("alt.atheism", "talk.religion.misc")
_MOST_CLASSES = 5


def class_task(corpora, name):
    """A task with class codes for y. A finely graded rating is cut at its quartiles."""
    if name in ("newsgroups", "religion"):
        groups = RELIGION if name == "religion" else None
        return Task(name, 20, *_cache.cache(_newsgroups)(str(corpora), groups), None)
    task = reference_task(corpora, name)
    edges = np.unique(task.y_train)[1:]
    if len(edges) >= _MOST_CLASSES:
        edges = np.quantile(task.y_train, [0.25, 0.5, 0.75])
    return replace(
        task, y_train=np.digitize(task.y_train, edges), y_test=np.digitize(task.y_test, edges)
    )


def _newsgroups(corpora, groups):
    """The reference matrices under the usual split by date."""
    frame = pl.read_parquet(Path(corpora) / "newsgroups.parquet")
    if groups:
        frame = frame.filter(pl.col("label").is_in(groups))
    frame = frame.with_columns(code=pl.col("label").rank("dense").cast(pl.Int64) - 1)
    train, test = (frame.filter(split=side) for side in ("train", "test"))
    count, terms = count_words(train["text"], ENGLISH_STOP_WORDS - OPINION_WORDS, 10)
    arrays = []
    for side in train, test:
        counts = count(side["text"])
        has_words = counts.getnnz(axis=1) > 0
        arrays += [counts[has_words], side["code"].to_numpy()[has_words]]
    return terms, *arrays
