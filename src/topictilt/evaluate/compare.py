"""Every model that suits a column, scored on the same folds."""

import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from topictilt import progress
from topictilt.blocks.documents import Documents
from topictilt.catalog import MODELS
from topictilt.errors import TopicTiltError
from topictilt.evaluate.cross_validation import cross_predict
from topictilt.evaluate.scores import document_scores, error_of_mean, score
from topictilt.models.building import build_model, suitable_models
from topictilt.models.text_regression import TextRegression

_REGRESSIONS = {"LDA + regression": ("topics",), "lasso + IRTM": ("words", "irtm")}


class Entry(NamedTuple):
    model: str
    predicted: np.ndarray  # out of fold: numbers, or documents x classes probabilities
    seconds: float | None


def contenders(
    categorical: bool,
    n_topics: int,
    seed: int,
    n_jobs: int | None,
    options: Mapping[str, Mapping[str, Any]],
) -> dict[str, Any]:
    """Unfitted estimators by title. `options` holds any model's settings, under its name."""
    models = {
        MODELS[name].title: build_model(
            name, categorical, n_topics, seed, n_jobs, options.get(name)
        )
        for name in suitable_models(categorical)
    }
    shared: dict[str, Any] = {"n_components": n_topics, "random_state": seed, "n_jobs": n_jobs}
    if not categorical:
        models |= {title: TextRegression(each, **shared) for title, each in _REGRESSIONS.items()}
    return models


def run_models(
    models: Mapping[str, Any],
    documents: Documents,
    y: np.ndarray,
    folds: np.ndarray,
    **keys: np.ndarray | None,
) -> Iterator[Entry]:
    """Cross-validate each model. One that refuses the data is left out, with a note."""
    with progress.stage("Comparing models", len(models)) as advance:
        for title, model in models.items():
            start = time.perf_counter()
            try:
                with progress.hushed():
                    predicted = cross_predict(model, documents, y, folds, None, **keys)
            except TopicTiltError as error:
                progress.note(f"{title} is left out. {error}")
            else:
                yield Entry(title, predicted, time.perf_counter() - start)
            advance()


def comparison_table(entries: Iterable[Entry], y: np.ndarray, clusters: np.ndarray) -> pl.DataFrame:
    """Each entry's scores with their standard errors, best first.

    Documents with the same key in `clusters`, such as an author's, may err together.
    """
    codes, rows = np.unique(clusters, return_inverse=True)[1], []
    for model, predicted, seconds in entries:
        scores, row = score(y, predicted), dict[str, Any](model=model)
        for metric, values in document_scores(y, predicted).items():
            error, degrees = error_of_mean(values, codes)
            row |= {metric: scores[metric], f"{metric}_se": None if np.isnan(degrees) else error}
        rows.append({**row, "seconds": seconds})
    table = pl.DataFrame(rows, {name: str if name == "model" else float for name in rows[0]})
    loss = -pl.col("r2") if "r2" in table.columns else pl.col("log_loss")
    return table.sort(loss, maintain_order=True)
