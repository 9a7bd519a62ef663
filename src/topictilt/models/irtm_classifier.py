"""The inverse regression topic model, for classes."""

from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import ClassifierMixin

from topictilt.inference.documents import Block
from topictilt.inference.estep import THOROUGH, Mixture, expect
from topictilt.inference.response import tabulate
from topictilt.models.base import check_classes, indicators
from topictilt.models.tilted import TiltedTopicModel


class IRTMClassifier(ClassifierMixin, TiltedTopicModel):
    """`IRTM` with an indicator for each class in place of a number."""

    def fit(
        self, X: Any, y: Any, covariates: Any = None, controls: Any = None, prevalence: Any = None
    ) -> Self:
        documents = self._training_documents(X)
        self.classes_, codes = check_classes(self, y, documents)
        own = indicators(codes, len(self.classes_))
        self._fit_topics(
            documents, self._covariates(documents, own, covariates, controls, prevalence)
        )
        self.class_prior_ = np.bincount(codes) / len(codes)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        documents = self._new_documents(X)
        topics, n_classes = self.topics_, len(self.classes_)
        features = indicators(np.arange(n_classes), n_classes)
        own = slice(features.shape[1])
        exponents = ((features - topics.center[own]) @ topics.tilt[own]).astype(np.float32)
        logs = tabulate(topics.mixture.words, exponents, exponents).logs
        evidence = documents.collect(_evidence, topics.mixture, exponents.T.copy(), logs)
        return softmax(evidence + np.log(self.class_prior_), axis=1)

    def predict(self, X: Any) -> np.ndarray:
        probabilities = self.predict_proba(X)
        return self.classes_[probabilities.argmax(axis=1)]


def _evidence(
    block: Block, mixture: Mixture, exponents: np.ndarray, logs: np.ndarray
) -> np.ndarray:
    topic_counts = expect(block, mixture, THOROUGH).topic_counts
    return block.counts @ exponents - np.einsum("dk,ck->dc", topic_counts, logs, dtype=float)
