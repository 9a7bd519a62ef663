"""The default predictor of a number."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy.special import expit
from sklearn.base import RegressorMixin

from topictilt.errors import TopicTiltError
from topictilt.models.base.inputs import check_numbers
from topictilt.models.stack.base import StackedModel
from topictilt.models.stack.calibration import Errors
from topictilt.models.stack.combining import ALL_FOLDS
from topictilt.models.stack.one_score import fit_one_score
from topictilt.threads import serial_blas

_MOST_LEVELS = 256
_EXTREME_SHARE = 0.005


class StackedRegressor(RegressorMixin, StackedModel):
    """Predict a number from counts of words and phrases, with intervals and explanations.

    Attributes
    ----------
    held_out_, baseline_held_out_ : each training row's prediction from the other folds, by this
        predictor and by tuned ridge on tf-idf.
    low_, high_, mean_ : of the training labels.
    target_range_ : the range of the labels once far outliers are pulled in.
    """

    def fit(
        self, X: Any, y: Any, *, shares: Any = None, folds: Any = None, random_folds: bool = False
    ) -> Self:
        """Fit to documents x features counts, as a matrix or `Documents`.

        `shares` (documents x topics) must come from a topic model that has seen no label.
        `folds` gives each document's fold; by default they are drawn at random.
        `random_folds` says that yours hold out no groups, which makes a large fit faster.
        """
        documents = self._training_documents(X)
        y = check_numbers(self, y, documents)
        self.low_, self.high_, self.mean_ = float(y.min()), float(y.max()), float(y.mean())
        tamed = _tame_extremes(y)
        self.target_range_ = low, high = float(tamed.min()), float(tamed.max())
        targets = (tamed - low) / (high - low or 1)
        levels = _group_values(targets)
        training = self._prepare(documents, levels, 1, shares, folds, random_folds)
        level_targets = np.bincount(levels, targets) / np.bincount(levels)
        with serial_blas():
            stack = fit_one_score(training, level_targets, targets[:, None], with_link=True)
        assert stack.default.link is not None
        self.scorer_, self.link_ = stack.scorer, stack.default.link
        means = training.out_of_fold(
            lambda train, test: np.full(test.sum(), y[train].mean()), ALL_FOLDS
        )
        self.held_out_, self.baseline_held_out_ = (
            np.where(training.usable, self._in_units(combined.expected[:, 0]), means)
            for combined in (stack.default, stack.baseline)
        )
        # Under the final link: near the range's ends, errors depend on its smallest details.
        self.errors_ = Errors.fit(self._expected(stack.default.scores, ~training.usable), y)
        self.errors_without_text_ = Errors.fit(np.full(len(y), self.mean_), y)
        return self

    def predict(self, X: Any, *, shares: Any = None) -> np.ndarray:
        """Expected values inside the observed range. A document with no features gets the mean."""
        return self.predict_with_intervals(X, (), shares=shares)[0]

    def predict_interval(self, X: Any, coverage: float = 0.8, *, shares: Any = None) -> np.ndarray:
        """Lower and upper ends, documents x 2, that hold this share of new documents' values."""
        return self.predict_with_intervals(X, [coverage], shares=shares)[1][0]

    def predict_with_intervals(
        self, X: Any, coverages: Sequence[float], *, shares: Any = None
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """`predict`, and `predict_interval` for each coverage, from one pass."""
        if not all(0 < coverage < 1 for coverage in coverages):
            raise TopicTiltError("A coverage must lie between 0 and 1, such as 0.95.")
        scores, is_empty = self._score(X, shares)
        expected = self._expected(scores, is_empty)

        def interval(coverage: float) -> np.ndarray:
            half_width = np.where(
                is_empty,
                self.errors_without_text_.half_width(expected, coverage),
                self.errors_.half_width(expected, coverage),
            )
            return (expected[:, None] + half_width[:, None] * [-1, 1]).clip(self.low_, self.high_)

        return expected, [interval(coverage) for coverage in coverages]

    def _expected(self, scores: np.ndarray, is_empty: np.ndarray) -> np.ndarray:
        return np.where(is_empty, self.mean_, self._in_units(self.link_(expit(scores[:, 0]))))

    def _in_units(self, targets: np.ndarray) -> np.ndarray:
        low, high = self.target_range_
        return (low + (high - low) * targets).clip(low, high)


def _group_values(values: np.ndarray) -> np.ndarray:
    """A level for each distinct value, or for each narrow quantile when there are many."""
    distinct, levels = np.unique(values, return_inverse=True)
    if len(distinct) <= _MOST_LEVELS:
        return levels
    edges = np.quantile(distinct, np.arange(1, _MOST_LEVELS) / _MOST_LEVELS)
    return np.unique(np.searchsorted(edges, values), return_inverse=True)[1]


def _tame_extremes(values: np.ndarray) -> np.ndarray:
    """Pull in far outliers, which would squeeze all other labels into one end of the range."""
    low, high = np.quantile(values, [_EXTREME_SHARE, 1 - _EXTREME_SHARE], method="nearest")
    margin = 2 * (high - low)
    return values.clip(low - margin, high + margin) if margin else values
