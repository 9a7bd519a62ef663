"""Statistics for a Dirichlet prior that depends on covariates."""

from typing import Any

import numpy as np

from topictilt.kernels.compile import inline, kernel
from topictilt.kernels.lanes import LANES, exp, load, log, maximum, splat, store, total


@inline
def _digamma(x: Any) -> Any:
    shifted = x + 2
    inverse = 1 / shifted
    square = inverse * inverse
    series = log(shifted) - inverse * 0.5 - square * (1 / 12 - square * (1 / 120))
    return series - (x + x + 1) / (x * (x + 1))


@kernel
def count_draws(
    topic_counts: np.ndarray,  # documents x K
    priors: np.ndarray,  # levels x K
    levels: np.ndarray,  # documents
    draws: np.ndarray,  # levels x K, added to
    exposure: np.ndarray,  # levels, added to
) -> None:
    """Count the tokens that the prior explains, alpha [psi(alpha + N) - psi(alpha)], by level.

    An expected count N mixes "absent" with "present", and taking it at face value inflates alpha.
    So a topic counts as present with probability p = 1 - exp(-N), and then has N / p tokens.
    """
    width = priors.shape[1]
    for d in range(levels.size):
        at = levels[d] * width
        lengths = masses = splat(0)
        for k in range(0, width, LANES):
            prior, count = load(priors, at + k), load(topic_counts, d * width + k)
            lengths += count
            masses += prior
            alpha, count = maximum(prior, 1e-9), maximum(count, 1e-4)
            present = 1 - exp(0 - count)
            gain = _digamma(alpha + count / present) - _digamma(alpha)
            store(draws, at + k, load(draws, at + k) + present * prior * gain)
        mass = splat(total(masses))
        exposure[levels[d]] += total(_digamma(mass + total(lengths)) - _digamma(mass)) / LANES
