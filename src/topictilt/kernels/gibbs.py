"""Gibbs sampling of each token's topic, given the topics and with the shares integrated out."""

import numpy as np

from topictilt.kernels.compile import inline, kernel
from topictilt.kernels.estep import TINY
from topictilt.kernels.sparse import SparseRows

MOST_TOKENS = 64  # A larger count is split into this many heavier tokens.


@inline
def _mix(state: np.uint64) -> np.uint64:
    """SplitMix64's finaliser."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@kernel
def sample(
    documents: SparseRows,
    words: np.ndarray,  # terms x K
    priors: np.ndarray,  # prior levels x K; zero closes a topic
    prior_levels: np.ndarray,  # documents
    weights: np.ndarray,  # documents: what each adds to `word_counts` is scaled by this
    seed: int,
    sweeps: int,  # The first half is burn-in.
    topic_counts: np.ndarray,  # documents x K: guides the first draws, then gets the means
    word_counts: np.ndarray,  # terms x K, added to; no rows to skip them
    assignments: np.ndarray,  # room for the longest document's tokens
    open_topics: np.ndarray,  # K
    scratch: np.ndarray,  # 3 x K
) -> None:
    """Average each token's conditional probabilities, which vary less than its draws do."""
    pointers, terms, values = documents
    counts, chances, means = scratch[0], scratch[1], scratch[2]
    kept = sweeps - sweeps // 2
    for d in range(prior_levels.size):
        n_open = 0
        for k in range(priors.shape[1]):
            if priors[prior_levels[d], k] > 0:
                open_topics[n_open], counts[n_open], means[n_open] = (
                    k,
                    priors[prior_levels[d], k],
                    0,
                )
                n_open += 1
        # Seeding by content makes a document's draws the same in any company.
        state = np.uint64(seed)
        for i in range(pointers[d], pointers[d + 1]):
            state += _mix(np.uint64(seed) + np.uint64(terms[i]))

        for sweep in range(-1, sweeps):
            token = 0
            for i in range(pointers[d], pointers[d + 1]):
                term, n_tokens = terms[i], int(min(np.ceil(values[i]), MOST_TOKENS))
                for _ in range(n_tokens):
                    size, mass = values[i] / n_tokens, 0.0
                    if sweep >= 0:
                        counts[assignments[token]] -= size
                    for j in range(n_open):
                        guide = topic_counts[d, open_topics[j]] if sweep < 0 else 0.0
                        chances[j] = (counts[j] + guide) * words[term, open_topics[j]] + TINY
                        mass += chances[j]
                    state += np.uint64(0x9E3779B97F4A7C15)
                    left, drawn = mass * (_mix(state) >> np.uint64(11)) / 2.0**53, 0
                    while drawn < n_open - 1 and left >= chances[drawn]:
                        left -= chances[drawn]
                        drawn += 1
                    assignments[token] = drawn
                    counts[drawn] += size
                    token += 1
                    for j in range(n_open if sweep >= sweeps - kept else 0):
                        share = chances[j] * (size / mass / kept)
                        means[j] += share
                        if word_counts.shape[0]:
                            word_counts[term, open_topics[j]] += share * weights[d]
        for j in range(n_open):
            topic_counts[d, open_topics[j]] = means[j]
