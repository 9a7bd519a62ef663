"""Whether each topic comes back when the model starts from another seed."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.base import clone

from topictilt import progress
from topictilt.models.base.estimator import TopicModel


def stability(model: TopicModel, fit: Callable[[TopicModel], object], n_seeds: int) -> np.ndarray:
    """For each topic of a fitted model, its mean similarity to its match in `n_seeds` refits.

    `fit` fits a fresh copy of the model to the same data. Similarity is the cosine between word
    probabilities, from 0 to 1, and no topic is matched twice.
    """
    first = model.random_state if isinstance(model.random_state, int) else 0
    similarities = []
    with progress.stage("Refitting under other seeds", n_seeds) as advance:
        for step in range(1, n_seeds + 1):
            other = clone(model).set_params(random_state=(first + step) % 2**32)
            fit(other)
            similarities.append(match_topics(model.topics_.words, other.topics_.words))
            advance()
    return np.mean(similarities, axis=0)


def match_topics(words: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Each topic's cosine with its partner in the best one-to-one pairing. Both are K x terms."""
    first, second = (each / np.linalg.norm(each, axis=1, keepdims=True) for each in (words, others))
    cosines = np.minimum(first @ second.T, 1)
    return cosines[linear_sum_assignment(cosines, maximize=True)]
