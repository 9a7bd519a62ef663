"""Held-out predictions as scores, and as a table of calibration."""

from typing import Any

import numpy as np
import polars as pl

METHODS = ("default predictor", "plain model", "linear baseline", "guess")
METRICS = ("r2", "mae", "accuracy", "log_loss")
_SMALLEST_PROBABILITY = 1e-15
_BINS = 10
_FEWEST_IN_BIN = 20


def score(observed: np.ndarray, predicted: np.ndarray) -> dict[str, Any]:
    """Score numbers, or documents x classes probabilities of class codes. NaN rows are skipped."""
    has_value = ~np.isnan(predicted.reshape(len(predicted), -1)[:, 0])
    observed, predicted = observed[has_value], predicted[has_value]
    if predicted.ndim == 1:
        errors, spread = predicted - observed, observed.var()
        r2 = float(1 - np.mean(errors**2) / spread) if spread else None
        return {"documents": len(observed), "r2": r2, "mae": float(np.abs(errors).mean())}
    each = document_scores(observed, predicted)
    return {"documents": len(observed), **{name: float(each[name].mean()) for name in each}}


def document_scores(codes: np.ndarray, probabilities: np.ndarray) -> dict[str, np.ndarray]:
    """Each document's part in the accuracy and the log loss."""
    chances = probabilities[np.arange(len(codes)), codes.astype(int)]
    return {
        "accuracy": probabilities.argmax(axis=1) == codes,
        "log_loss": -np.log(np.maximum(chances, _SMALLEST_PROBABILITY)),
    }


def score_table(rows: list[dict[str, Any]]) -> pl.DataFrame:
    """Each column and fold plan in the order given, and within it the methods in a fixed order."""
    names = dict.fromkeys(("covariate", "method", "folds"), pl.String)
    schema = {**names, "documents": pl.Int64, **dict.fromkeys(METRICS, pl.Float64)}
    plans = [(row["covariate"], row["folds"]) for row in rows]

    def place(row: dict[str, Any]) -> tuple[int, int]:
        return plans.index((row["covariate"], row["folds"])), METHODS.index(row["method"])

    return pl.DataFrame(sorted(rows, key=place), schema)


def calibration(covariate: str, observed: np.ndarray, predicted: np.ndarray) -> pl.DataFrame:
    """Mean prediction and outcome in equal bins. For classes: confidence, and the share right."""
    if predicted.ndim == 2:
        observed, predicted = predicted.argmax(axis=1) == observed, predicted.max(axis=1)
    n_bins = int(np.clip(len(observed) // _FEWEST_IN_BIN, 1, _BINS))
    bins = np.array_split(np.argsort(predicted, kind="stable"), n_bins)
    return pl.DataFrame(
        {
            "covariate": covariate,
            "predicted": [float(predicted[rows].mean()) for rows in bins],
            "observed": [float(observed[rows].mean()) for rows in bins],
            "documents": [len(rows) for rows in bins],
        }
    )
