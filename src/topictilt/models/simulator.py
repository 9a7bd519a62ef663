"""Corpora drawn from the generative model, with what was planted in them."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment


@dataclass(frozen=True)
class Simulation:
    counts: sparse.csr_array  # documents x terms
    y: np.ndarray  # documents
    topics: np.ndarray  # K x terms, at y = 0
    distortion: np.ndarray  # terms
    shares: np.ndarray  # documents x K

    def match(self, components: np.ndarray) -> np.ndarray:
        """For each planted topic, the row of `components` that is closest to it."""
        return linear_sum_assignment(np.sqrt(self.topics) @ np.sqrt(components).T, maximize=True)[1]


def simulate(
    n_documents: int = 1000,
    n_terms: int = 300,
    n_topics: int = 4,
    *,
    length: float = 80,
    y: np.ndarray | None = None,
    alpha: float = 0.1,
    eta: float = 0.1,
    tilted_share: float = 0.3,
    tilt: float = 0.5,
    random_state: int = 0,
) -> Simulation:
    """Draw a corpus from the IRTM.

    `y` is standard normal unless given. `tilted_share` of the terms get a Laplace distortion of
    scale `tilt`, and the others none. Lengths are Poisson with mean `length`.
    """
    random = np.random.default_rng(random_state)
    y = random.normal(size=n_documents) if y is None else np.asarray(y, float)
    topics = random.dirichlet(np.full(n_terms, eta), n_topics)
    distortion = random.laplace(0, tilt, n_terms) * (random.random(n_terms) < tilted_share)
    shares = random.dirichlet(np.full(n_topics, alpha), len(y))
    lengths = random.poisson(length, len(y))
    counts = draw_words(shares, topics, lengths, random, y[:, None], distortion[None, None])
    return Simulation(counts, y, topics, distortion, shares)


def draw_words(
    shares: np.ndarray,
    topics: np.ndarray,
    lengths: np.ndarray,
    random: np.random.Generator,
    design: np.ndarray | None = None,
    tilt: np.ndarray | None = None,
) -> sparse.csr_array:
    """Draw each document's words from its mixture of `topics` (K x terms).

    `design` (documents x features) tilts them by `tilt`: features x K x terms, or features x 1 x
    terms for a tilt that the topics share.
    """
    rows = []
    step = max(1, 2_000_000 // topics.size)
    for chunk in (slice(start, start + step) for start in range(0, len(shares), step)):
        words = topics[None]
        if design is not None and tilt is not None:
            words = words * np.exp(np.tensordot(design[chunk], tilt, 1))
        weights = shares[chunk] / words.sum(axis=2)
        probabilities = (weights[:, None, :] @ words)[:, 0]
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        rows.append(sparse.csr_array(random.multinomial(lengths[chunk], probabilities)))
    return sparse.vstack(rows, format="csr")
