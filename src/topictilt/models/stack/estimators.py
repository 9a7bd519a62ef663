"""The stack as scikit-learn estimators, for a number and for a category."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.base import ClassifierMixin, RegressorMixin

from topictilt.blocks.documents import Documents
from topictilt.errors import TopicTiltError
from topictilt.models.base.estimator import CountsOnlyMixin
from topictilt.models.base.inputs import check_classes, check_numbers, indicators
from topictilt.models.stack.base import StackedModel
from topictilt.models.stack.calibration import Errors
from topictilt.models.stack.combining import probabilities
from topictilt.models.stack.learners import fit_class_scores, fit_one_score
from topictilt.models.stack.training import Training

_MOST_LEVELS = 256  # The solver keeps a row of targets for each level and fold.
_EXTREME_SHARE = 0.005


class StackedRegressor(CountsOnlyMixin, RegressorMixin, StackedModel):
    """Predict a number from counts of words and phrases, with intervals and explanations.

    Parameters
    ----------
    random_state : int, RandomState or None, default=0
        Seeds the folds and the order in which documents are read.
    n_jobs : int, optional
        The number of threads. It changes no result.

    Attributes
    ----------
    held_out_, baseline_held_out_ : ndarray of shape (n_documents,)
        Each training row's prediction from the other folds, by this predictor and by tuned ridge
        on tf-idf. NaN for a row of weight zero.
    low_, high_, mean_ : float
        Of the training labels.
    target_range_ : tuple of float
        The range of the labels once far outliers are pulled in.

    Examples
    --------
    >>> import topictilt as tt
    >>> data = tt.simulate(200, 100, 2)
    >>> model = tt.StackedRegressor().fit(data.counts, data.y)
    >>> model.predict_interval(data.counts[:3], 0.8).shape
    (3, 2)
    """

    def predict(self, X: Any, *, shares: Any = None) -> np.ndarray:
        """Predict each document's expected value.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_documents, n_features)
            Counts of words and phrases.
        shares : array-like of shape (n_documents, n_topics), optional
            Topic shares, if `fit` was given them, from the same model.

        Returns
        -------
        ndarray of shape (n_documents,)
            Values inside the observed range. A document with no features gets the mean.
        """
        return self.predict_with_intervals(X, (), shares=shares)[0]

    def predict_interval(self, X: Any, coverage: float = 0.8, *, shares: Any = None) -> np.ndarray:
        """Give an interval for each document's value.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_documents, n_features)
            Counts of words and phrases.
        coverage : float, default=0.8
            The share of new documents whose value should lie inside.
        shares : array-like of shape (n_documents, n_topics), optional
            Topic shares, if `fit` was given them, from the same model.

        Returns
        -------
        ndarray of shape (n_documents, 2)
            The lower and upper ends.
        """
        return self.predict_with_intervals(X, [coverage], shares=shares)[1][0]

    def predict_with_intervals(
        self, X: Any, coverages: Sequence[float], *, shares: Any = None
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """Give predictions and several intervals from one pass.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_documents, n_features)
            Counts of words and phrases.
        coverages : sequence of float
            The shares of new documents whose values should lie inside.
        shares : array-like of shape (n_documents, n_topics), optional
            Topic shares, if `fit` was given them, from the same model.

        Returns
        -------
        expected : ndarray of shape (n_documents,)
            As from `predict`.
        intervals : list of ndarray
            As from `predict_interval`, for each coverage.
        """
        if not all(0 < coverage < 1 for coverage in coverages):
            raise TopicTiltError("A coverage must lie between 0 and 1, such as 0.95.")
        scores, is_empty = self._score(X, shares)
        expected = self._expected(scores, is_empty)

        def interval(coverage: float) -> np.ndarray:
            half_width = self.errors_.half_width(expected, coverage)
            if is_empty.any():
                half_width[is_empty] = self.errors_without_text_.half_width(
                    expected[is_empty], coverage
                )
            return (expected[:, None] + half_width[:, None] * [-1, 1]).clip(self.low_, self.high_)

        return expected, [interval(coverage) for coverage in coverages]

    def _check_labels(self, y: Any, documents: Documents) -> np.ndarray:
        return check_numbers(self, y, documents)

    def _levels(self, y: np.ndarray) -> tuple[np.ndarray, int]:
        """A level for each distinct value, or for each narrow quantile when there are many."""
        distinct, levels = np.unique(_tame_extremes(y), return_inverse=True)
        n_levels = min(len(distinct), _MOST_LEVELS)
        return levels * n_levels // len(distinct), 1

    def _fit(self, training: Training, y: np.ndarray) -> list[np.ndarray]:
        levels, weights, tamed = training.data.levels, training.data.weights, _tame_extremes(y)
        self.low_, self.high_ = float(y.min()), float(y.max())
        self.mean_ = float(np.average(y, weights=weights).clip(self.low_, self.high_))
        self.target_range_ = low, high = float(tamed.min()), float(tamed.max())
        targets = (tamed - low) / (high - low or 1)
        level_targets = np.bincount(levels, targets) / np.bincount(levels)
        self.scorer_, *stacks = fit_one_score(training, level_targets, targets[:, None], True)
        assert stacks[0].link is not None
        self.link_ = stacks[0].link
        # Under the final link: near the range's ends, errors depend on its smallest details.
        self.errors_ = Errors.fit(self._expected(stacks[0].scores, ~training.usable), y, weights)
        self.errors_without_text_ = Errors.fit(np.full(len(y), self.mean_), y, weights)
        means = training.out_of_fold(
            lambda train, test: np.full(test.sum(), np.average(y[train], weights=weights[train]))
        )
        return [np.where(training.usable, self._in_units(s.expected[:, 0]), means) for s in stacks]

    def _expected(self, scores: np.ndarray, is_empty: np.ndarray) -> np.ndarray:
        return np.where(is_empty, self.mean_, self._in_units(self.link_(expit(scores[:, 0]))))

    def _in_units(self, targets: np.ndarray) -> np.ndarray:
        low, high = self.target_range_
        return (low + (high - low) * targets).clip(low, high)


class StackedClassifier(CountsOnlyMixin, ClassifierMixin, StackedModel):
    """Predict a class from counts of words and phrases, with probabilities and explanations.

    Parameters
    ----------
    random_state : int, RandomState or None, default=0
        Seeds the folds and the order in which documents are read.
    n_jobs : int, optional
        The number of threads. It changes no result.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The distinct labels, sorted.
    held_out_, baseline_held_out_ : ndarray of shape (n_documents, n_classes)
        Each training row's probabilities from the other folds, by this predictor and by tuned
        ridge on tf-idf. NaN for a row of weight zero.

    Examples
    --------
    >>> import topictilt as tt
    >>> data = tt.simulate(200, 100, 2)
    >>> model = tt.StackedClassifier().fit(data.counts, data.y > 0)
    >>> model.predict_proba(data.counts[:3]).shape
    (3, 2)
    """

    decision_function = StackedModel.raw_score  # scikit-learn allows this name to classifiers only.

    def predict_proba(self, X: Any, *, shares: Any = None) -> np.ndarray:
        """Give each class's probability.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_documents, n_features)
            Counts of words and phrases.
        shares : array-like of shape (n_documents, n_topics), optional
            Topic shares, if `fit` was given them, from the same model.

        Returns
        -------
        ndarray of shape (n_documents, n_classes)
            In the order of `classes_`. A document with no features gets the classes' shares.
        """
        return _for_every_class(probabilities(self._score(X, shares)[0]))

    def predict(self, X: Any, *, shares: Any = None) -> np.ndarray:
        """Predict each document's class.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_documents, n_features)
            Counts of words and phrases.
        shares : array-like of shape (n_documents, n_topics), optional
            Topic shares, if `fit` was given them, from the same model.

        Returns
        -------
        ndarray of shape (n_documents,)
            The most probable classes.
        """
        chosen = self.predict_proba(X, shares=shares).argmax(axis=1)
        return self.classes_[chosen]

    def _check_labels(self, y: Any, documents: Documents) -> np.ndarray:
        classes, codes = check_classes(self, y, documents)
        return classes[codes]

    def _levels(self, y: np.ndarray) -> tuple[np.ndarray, int]:
        self.classes_, levels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise TopicTiltError("y has only one class, so there is nothing to tell apart.")
        return levels, 1 if len(self.classes_) == 2 else len(self.classes_)

    def _fit(self, training: Training, y: np.ndarray) -> list[np.ndarray]:
        targets = indicators(training.data.levels, len(self.classes_)).astype(np.float32)
        if len(self.classes_) == 2:
            self.scorer_, *stacks = fit_one_score(training, np.arange(2.0), targets, False)
        else:
            self.scorer_, *stacks = fit_class_scores(training, targets)
        usable, priors = training.usable[:, None], training.held_out_prior(targets)
        return [_for_every_class(np.where(usable, stack.expected, priors)) for stack in stacks]


def _for_every_class(fitted: np.ndarray) -> np.ndarray:
    return np.hstack([1 - fitted, fitted]) if fitted.shape[1] == 1 else fitted


def _tame_extremes(values: np.ndarray) -> np.ndarray:
    """Pull in far outliers, which would squeeze all other labels into one end of the range."""
    low, high = np.quantile(values, [_EXTREME_SHARE, 1 - _EXTREME_SHARE], method="nearest")
    margin = 2 * (high - low)
    return values.clip(low - margin, high + margin) if margin else values
