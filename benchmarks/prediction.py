"""The default predictor against the tuned linear baseline, from raw text."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.svm import LinearSVC

import topictilt as tt
from benchmarks.common import (
    TASKS,
    THREADS,
    _cache,
    press_names,
    print_table,
    read_task,
    run_sections,
    split,
    timed,
)
from topictilt.corpus.preprocess import TextSettings, fit_preprocessor
from topictilt.models.stack import StackedRegressor

SMALL = ("press_subsample", "amazon", "yelp_small", "movies", "hotels_zh")
LARGE = ("press_all", "yelp_large")
OTHER_LABELS = {"hotels_zh": "positive", "gadarian": "treatment"}
PENALTIES = (0.1, 0.3, 1, 3, 10)
FOLDS = KFold(5, shuffle=True, random_state=0)


def read(corpora, name):
    """The text, the label as the number `y`, and the fold."""
    if name in TASKS:
        frame, label = read_task(corpora, name), TASKS[name][1]
    else:
        frame, label = pl.read_parquet(Path(corpora) / f"{name}.parquet"), OTHER_LABELS[name]
    return frame.select(pl.col("text").fill_null(""), "fold", y=pl.col(label).cast(pl.Float64))


def stop_words(corpora, name):
    return press_names(corpora) if name.startswith("press") else []


def vectoriser(name, stop=()):
    analyzer = "char" if name.endswith("_zh") else "word"
    return TfidfVectorizer(
        analyzer=analyzer,
        ngram_range=(1, 2),
        min_df=3,
        sublinear_tf=True,
        stop_words=list(stop) or None,
    )


def fit_baseline(train, name, stop):
    """Ridge with a cross-validated penalty and an isotonic link, as a function of texts."""
    tfidf, y = vectoriser(name, stop), train["y"].to_numpy()
    x = tfidf.fit_transform(train["text"])
    held_out = {
        penalty: cross_val_predict(Ridge(penalty), x, y, cv=FOLDS, n_jobs=THREADS)
        for penalty in PENALTIES
    }
    penalty = max(held_out, key=lambda penalty: r2_score(y, held_out[penalty]))
    link = IsotonicRegression(out_of_bounds="clip").fit(held_out[penalty], y)
    ridge = Ridge(penalty).fit(x, y)
    return lambda texts: link.predict(ridge.predict(tfidf.transform(texts)))


@_cache.cache
def baseline_r2(corpora, name):
    train, test = split(read(corpora, name))
    return r2_score(test["y"], fit_baseline(train, name, stop_words(corpora, name))(test["text"]))


def fit_default(train, stop=()):
    frame = train.select("text", "y")
    return tt.fit(frame, text="text", by="y", stop_words=list(stop), threads=THREADS)


def compare(corpora, name):
    train, test = split(read(corpora, name))
    analysis = fit_default(train, stop_words(corpora, name))
    predicted, y = analysis.predict(test.select("text")), test["y"]
    r2, baseline = r2_score(y, predicted["predicted_y"]), baseline_r2(str(corpora), name)
    coverage = {
        f"{percent}% covers": 100
        * y.is_between(predicted[f"lower_{percent}_y"], predicted[f"upper_{percent}_y"]).mean()
        for percent in (80, 95)
    }
    return {
        "task": name,
        "baseline R²": baseline,
        "default R²": r2,
        "cut in squared error %": 100 * (r2 - baseline) / (1 - baseline),
        "reported R²": analysis.summary["held_out"]["r2"],
        **coverage,
    }


def compare_all(corpora, names):
    rows = [compare(corpora, name) for name in names]
    mean = {key: float(np.mean([row[key] for row in rows])) for key in list(rows[0])[1:]}
    print_table("Folds 8-9, after a fit on folds 0-7", [*rows, {"task": "mean", **mean}])


def survey(corpora):
    """One split of 341 answers says little, so every fifth is held out in turn."""
    frame = read(corpora, "gadarian")
    errors = {"default": [], "baseline": []}
    for fifth in range(5):
        is_held_out = pl.col("fold") // 2 == fifth
        train, test = frame.filter(~is_held_out), frame.filter(is_held_out)
        predictions = {
            "default": fit_default(train).predict(test.select("text"))["predicted_y"].to_numpy(),
            "baseline": fit_baseline(train, "gadarian", ())(test["text"]),
        }
        for method, predicted in predictions.items():
            errors[method].extend((predicted - test["y"].to_numpy()) ** 2)
    default, baseline = (np.array(e) / frame["y"].var(ddof=0) for e in errors.values())
    row = {
        "baseline R²": 1 - baseline.mean(),
        "default R²": 1 - default.mean(),
        "standard error of the difference": (default - baseline).std() / np.sqrt(len(default)),
    }
    print_table("gadarian, every answer held out once", [row])


@_cache.cache
def svm_error(corpora):
    train, test = read_newsgroups(corpora)
    tfidf = vectoriser("newsgroups")
    search = GridSearchCV(LinearSVC(), {"C": [0.3, 1, 3, 10]}, cv=FOLDS, n_jobs=THREADS)
    search.fit(tfidf.fit_transform(train["text"]), train["label"].to_numpy())
    return 1 - search.score(tfidf.transform(test["text"]), test["label"].to_numpy())


def read_newsgroups(corpora):
    frame = pl.read_parquet(Path(corpora) / "newsgroups.parquet")
    return [frame.filter(split=side).select("text", "label") for side in ("train", "test")]


def newsgroups(corpora):
    train, test = read_newsgroups(corpora)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        train.write_parquet(folder / "train.parquet")
        test.write_parquet(folder / "test.parquet")
        for command in (
            "fit train.parquet --text text --by label --out fitted",
            "predict fitted/model.tilt test.parquet --out predicted.parquet",
        ):
            program = Path(sys.executable).with_name("topictilt")
            subprocess.run([program, *command.split()], cwd=folder, check=True, capture_output=True)
        predicted = pl.read_parquet(folder / "predicted.parquet")["predicted_label"]
        summary = json.loads((folder / "fitted" / "summary.json").read_text(encoding="utf-8"))
    row = {
        "tuned SVM error %": 100 * svm_error(str(corpora)),
        "default error %": 100 * (predicted != test["label"]).mean(),
        "reported error %, random folds": 100 * (1 - summary["held_out"]["accuracy"]),
    }
    print_table("20 newsgroups through the command, split by date", [row])


def speed(corpora):
    train, _ = split(read(corpora, "press_all"))
    stop = press_names(corpora)

    def count(frame):
        settings = TextSettings(stop_words=tuple(stop))
        return fit_preprocessor(frame["text"], settings, n_jobs=THREADS)[1].features

    def fit(features, frame):
        return StackedRegressor(n_jobs=THREADS).fit(features, frame["y"])

    warm_up = train.sample(500, seed=0)
    fit(count(warm_up), warm_up)
    features, counting = timed(lambda: count(train))
    _, fitting = timed(lambda: fit(features, train))
    _, baseline = timed(lambda: fit_baseline(train, "press_all", stop))
    row = {
        "counting s": counting,
        "predictor s": fitting,
        "baseline s": baseline,
        "times faster": baseline / (counting + fitting),
    }
    print_table("From raw text to a fitted predictor, all press releases", [row])


SECTIONS = {
    "small": lambda corpora: compare_all(corpora, SMALL),
    "large": lambda corpora: compare_all(corpora, LARGE),
    "survey": survey,
    "newsgroups": newsgroups,
    "speed": speed,
}

if __name__ == "__main__":
    run_sections(__doc__, SECTIONS)
