"""How often a topic's top words appear together, which describes topics and helps choose K."""

import numpy as np
from scipy import sparse

TOP_WORDS = 10


def top_terms(scores: np.ndarray, n: int = TOP_WORDS) -> np.ndarray:
    """The columns of each row's `n` largest scores, largest first."""
    n = min(n, scores.shape[1])
    top = np.sort(np.argpartition(-scores, n - 1, axis=1)[:, :n], axis=1)
    order = np.argsort(-np.take_along_axis(scores, top, axis=1), axis=1, kind="stable")
    return np.take_along_axis(top, order, axis=1)


def coherence(counts: sparse.csr_array | sparse.csc_array, top: np.ndarray) -> np.ndarray:
    """Semantic coherence as in stm, for each row of `top` (K x words, most probable first).

    It sums log((D(a, b) + 0.01) / (D(b) + 0.01)) over pairs, where D counts the documents that
    have the terms, and b is the more probable.
    """
    terms, places = np.unique(top, return_inverse=True)
    present = np.packbits(counts[:, terms].astype(bool).toarray(), axis=0).T[places]
    later, earlier = np.tril_indices(top.shape[1], -1)
    both = np.bitwise_count(present[:, later] & present[:, earlier]).sum(axis=2)
    alone = np.bitwise_count(present).sum(axis=2)[:, earlier]
    return np.log((both + 0.01) / (alone + 0.01)).sum(axis=1)
