"""Held-out predictions as scores, and as a table of calibration."""

from typing import Any

import numpy as np
import polars as pl
from scipy.special import stdtr

from topictilt.stats.folds import DEFAULT
from topictilt.stats.robust import single_coefficient
from topictilt.stats.significance import t_quantile
from topictilt.tables import schema_of

METHODS = (DEFAULT, "plain model", "linear baseline", "guess")
METRICS = ("r2", "mae", "accuracy", "log_loss")
_SMALLEST_PROBABILITY = 1e-15
_BINS = 10
_FEWEST_IN_BIN = 20


def guess(y: np.ndarray, n_classes: int = 0) -> np.ndarray:
    """The best prediction that reads no text: these rows' mean, or their shares of the classes.

    Made from other folds it would lean away from each fold's labels, and score below chance.
    """
    if not n_classes:
        return np.full(len(y), y.mean())
    return np.tile(np.bincount(y.astype(int), minlength=n_classes) / len(y), (len(y), 1))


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


def tested_score(
    observed: np.ndarray, predicted: np.ndarray, clusters: np.ndarray
) -> dict[str, Any]:
    """`score`, with a 95% interval for the accuracy or R², and a test that it beats the guess."""
    has_value = ~np.isnan(predicted.reshape(len(predicted), -1)[:, 0])
    observed, predicted, clusters = observed[has_value], predicted[has_value], clusters[has_value]
    found, each = score(observed, predicted), document_scores(observed, predicted)
    if predicted.ndim == 2:
        parts = each["accuracy"].astype(float)
        gains = parts - (observed == np.bincount(observed.astype(int)).argmax())
        value, lowest = found["accuracy"], 0.0
    elif (value := found["r2"]) is not None:
        parts = gains = each["r2"]
        lowest = -np.inf
    else:
        return found
    error, degrees = error_of_mean(parts, clusters)
    if np.isnan(degrees):
        return found
    margin = float(t_quantile(np.array(degrees))) * error
    ends = {"lower": max(value - margin, lowest), "upper": min(value + margin, 1.0)}
    if predicted.ndim == 2 and not error:  # All alike: the exact binomial interval instead.
        reach = 1 - 0.025 ** (1 / len(np.unique(clusters)))
        ends = {"lower": max(value - reach, 0.0), "upper": min(value + reach, 1.0)}
    return found | ends | {"p_value": _p_value(gains, clusters)}


def follows(observed: np.ndarray, predicted: np.ndarray, clusters: np.ndarray) -> bool:
    """Whether predictions clearly rise with the labels: their covariance is above zero."""
    offsets = predicted - predicted.mean(axis=0)
    if predicted.ndim == 1:
        return _p_value(offsets * (observed - observed.mean()), clusters) <= 0.05
    own = offsets[np.arange(len(observed)), observed.astype(int)]
    return _p_value(own - offsets @ guess(observed, predicted.shape[1])[0], clusters) <= 0.05


def _p_value(gains: np.ndarray, clusters: np.ndarray) -> float:
    """A one-sided paired t test that the mean gain is above zero."""
    error, degrees = error_of_mean(gains, clusters)
    return float(stdtr(degrees, -gains.mean() / error)) if error > 0 else 1.0


def error_of_mean(values: np.ndarray, clusters: np.ndarray) -> tuple[float, float]:
    """The CR2 standard error and its degrees of freedom, which are NaN for one cluster."""
    inflation, degrees = single_coefficient(np.bincount(clusters)[:, None] / len(values))
    sums = np.bincount(clusters, values - values.mean()) / len(values)
    return float(np.linalg.norm(sums * inflation[:, 0])), float(degrees[0])


def document_scores(observed: np.ndarray, predicted: np.ndarray) -> dict[str, np.ndarray]:
    """For each score, a value for each document, whose mean is the score and varies as it does.

    R² is 1 - sum e^2 / sum d^2, for the errors e and the guess's errors d. By the delta method a
    document's value is R² + ((1 - R²) d^2 - e^2) / mean d^2.
    """
    if predicted.ndim == 1:
        errors, blind = (predicted - observed) ** 2, (observed - observed.mean()) ** 2
        spread = blind.mean() or 1.0
        r2 = 1 - errors.mean() / spread
        return {
            "r2": r2 + ((1 - r2) * blind - errors) / spread,
            "mae": np.abs(predicted - observed),
        }
    chances = predicted[np.arange(len(observed)), observed.astype(int)]
    return {
        "accuracy": predicted.argmax(axis=1) == observed,
        "log_loss": -np.log(np.maximum(chances, _SMALLEST_PROBABILITY)),
    }


def score_table(rows: list[dict[str, Any]]) -> pl.DataFrame:
    """Each column and fold plan in the order given, and within it the methods in a fixed order."""
    plans = [(row["covariate"], row["folds"]) for row in rows]

    def place(row: dict[str, Any]) -> tuple[int, int]:
        return plans.index((row["covariate"], row["folds"])), METHODS.index(row["method"])

    return pl.DataFrame(sorted(rows, key=place), schema_of("scores"))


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
