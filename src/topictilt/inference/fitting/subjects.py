"""Whether a column words the topics, as a rating does, or is their subject, as a section is.

Wording is regressed out before the start, or "good" and "bad" topics would form. Doing that to a
subject would leave nothing to find. Only a category can be a subject, and it is one if, beyond
what chance gives:

1. texts differ more between its levels than along the strongest pattern within them, and
2. with the column left in, it explains over half a topic's worth of the topics' variance.

The first fails where the levels share topics, and the second where they differ only in tone.
"""

import numpy as np
from scipy import sparse

from topictilt.inference.fitting.spectral import (
    AXES_PER_TOPIC,
    centred_basis,
    coordinates,
    residuals,
    rotated_shares,
    shares_along,
    squared_lengths,
    whitened,
)


def find_shares(
    rows: sparse.csr_array,
    n_topics: int,
    design: np.ndarray,
    candidates: list[list[int]],
    weights: np.ndarray,
    n_jobs: int | None = 1,
) -> tuple[np.ndarray, np.ndarray]:
    """Starting shares for these tf-idf rows, and a mask of the features that are subjects."""
    worded = coordinates(rows, AXES_PER_TOPIC * n_topics, weights, design, n_jobs)
    is_subject = np.zeros(design.shape[1], bool)
    bases = [(each, centred_basis(design[:, each], weights)) for each in candidates]
    if bases:
        # The first singular vector is the words that all texts have in common.
        strongest = whitened(residuals(worded[:, 1:2], design, weights), weights)
        within = _explained(rows, strongest, weights)
        bases = [(each, axes) for each, axes in bases if _explained(rows, axes, weights) > within]
    while bases:
        for features, _ in bases:
            is_subject[features] = True
        wording = design[:, ~is_subject]
        places = coordinates(rows, AXES_PER_TOPIC * n_topics, weights, wording, n_jobs)
        left = residuals(places[:, :n_topics], wording, weights)
        shares = rotated_shares(whitened(left, weights), weights)
        topics = centred_basis(shares, weights)
        kept = [(each, basis) for each, basis in bases if _has_own_topics(basis, topics, weights)]
        if len(kept) == len(bases):
            return shares_along(places, n_topics, weights, wording), is_subject
        bases, is_subject[:] = kept, False
    return shares_along(worded, n_topics, weights, design), is_subject


def categories(design: np.ndarray, first: int = 0) -> list[list[int]]:
    """Each category's features from `first` on: a run of indicators that never meet."""
    runs: list[list[int]] = []
    is_taken = np.zeros(len(design), bool)
    for feature, values in enumerate(design.T[first:], first):
        is_one = values == 1
        if (values != is_one).any():
            continue
        if not runs or (is_one & is_taken).any():
            runs.append([])
            is_taken[:] = False
        runs[-1].append(feature)
        is_taken |= is_one
    return runs


def _has_own_topics(basis: np.ndarray, topics: np.ndarray, weights: np.ndarray) -> bool:
    """By Pillai's trace. Under chance, D times it is chi-squared with p q degrees of freedom."""
    error = np.sqrt(2 * basis.shape[1] * topics.shape[1]) / weights.sum()
    return _explained(topics, basis, weights) > 0.5 + 2 * error


def _explained(
    outcomes: sparse.csr_array | np.ndarray, basis: np.ndarray, weights: np.ndarray
) -> float:
    """The variance that orthonormal columns explain, less what as many random ones would."""
    shares = weights / weights.sum()
    explained = np.square(outcomes.T @ (basis * shares[:, None])).sum()
    by_chance = basis.shape[1] * (shares @ squared_lengths(outcomes)) / weights.sum()
    return float(explained - by_chance)
