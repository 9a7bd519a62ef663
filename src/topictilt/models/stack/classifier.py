"""The default predictor of a category."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin

from topictilt.errors import TopicTiltError
from topictilt.models.base.inputs import check_classes, indicators
from topictilt.models.stack.base import StackedModel
from topictilt.models.stack.class_scores import fit_class_scores
from topictilt.models.stack.logit import probabilities
from topictilt.models.stack.one_score import fit_one_score
from topictilt.threads import serial_blas


class StackedClassifier(ClassifierMixin, StackedModel):
    """Predict a class from counts of words and phrases, with probabilities and explanations.

    Attributes
    ----------
    classes_ : the distinct labels, sorted.
    held_out_, baseline_held_out_ : documents x classes; each training row's probabilities from the
        other folds, by this predictor and by tuned ridge on tf-idf.
    """

    def fit(
        self, X: Any, y: Any, *, shares: Any = None, folds: Any = None, random_folds: bool = False
    ) -> Self:
        """Fit to documents x features counts. The arguments are those of `StackedRegressor.fit`."""
        documents = self._training_documents(X)
        self.classes_, levels = check_classes(self, y, documents)
        n_classes = len(self.classes_)
        if n_classes < 2:
            raise TopicTiltError("y has only one class, so there is nothing to tell apart.")
        targets = indicators(levels, n_classes).astype(np.float32)
        training = self._prepare(documents, levels, targets.shape[1], shares, folds, random_folds)
        with serial_blas():
            if n_classes == 2:
                stack = fit_one_score(training, np.arange(2.0), targets, with_link=False)
            else:
                stack = fit_class_scores(training, targets)
        self.scorer_ = stack.scorer
        priors = training.held_out_prior(targets)
        self.held_out_, self.baseline_held_out_ = (
            _for_every_class(np.where(training.usable[:, None], combined.expected, priors))
            for combined in (stack.default, stack.baseline)
        )
        return self

    def predict_proba(self, X: Any, *, shares: Any = None) -> np.ndarray:
        """Documents x classes. A document with no features gets the classes' shares."""
        return _for_every_class(probabilities(self._score(X, shares)[0]))

    def predict(self, X: Any, *, shares: Any = None) -> np.ndarray:
        """The most probable class of each document."""
        chosen = self.predict_proba(X, shares=shares).argmax(axis=1)
        return self.classes_[chosen]


def _for_every_class(fitted: np.ndarray) -> np.ndarray:
    return np.hstack([1 - fitted, fitted]) if fitted.shape[1] == 1 else fitted
