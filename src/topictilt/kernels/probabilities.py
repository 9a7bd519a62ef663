"""The probability of each word in a document, under given topic shares."""

import numpy as np

from topictilt.kernels.compile import kernel
from topictilt.kernels.estep import TINY
from topictilt.kernels.lanes import LANES, load, splat, total
from topictilt.kernels.sparse import SparseRows


@kernel
def divide_by_probability(
    documents: SparseRows,
    words: np.ndarray,  # terms x padded K
    shares: np.ndarray,  # documents x padded K
    ratios: np.ndarray,  # nonzeros, written
) -> None:
    """Each count over its term's probability in its document."""
    pointers, terms, counts = documents
    width = words.shape[1]
    for d in range(shares.shape[0]):
        for i in range(pointers[d], pointers[d + 1]):
            probability = splat(TINY)
            for k in range(0, width, LANES):
                probability += load(words, terms[i] * width + k) * load(shares, d * width + k)
            ratios[i] = counts[i] / total(probability)
