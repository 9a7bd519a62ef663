"""Hashes of passages, and a Bloom filter of those that have been seen."""

import numpy as np

from topictilt.kernels.compile import kernel

PASSAGE_BYTES = 48  # about nine words, which seldom recur by chance
_BASE = np.uint64(0x9E3779B97F4A7C15)
_LEAVING = np.uint64(pow(int(_BASE), PASSAGE_BYTES, 2**64))
_HALF = np.uint64(32)


@kernel
def mark_passages(
    text: np.ndarray, bounds: np.ndarray, below: np.uint64, marks: np.ndarray, ends: np.ndarray
) -> None:
    """Keep, while `marks` has room, each rolling hash that is below `below`.

    The same passage is then marked wherever it stands. `ends` gets the end of each text's marks.
    """
    n_marks = 0
    for document in range(len(ends)):
        start, rolling = bounds[document], np.uint64(0)
        for position in range(start, bounds[document + 1]):
            rolling = rolling * _BASE + np.uint64(text[position])
            if position - start >= PASSAGE_BYTES:
                rolling -= np.uint64(text[position - PASSAGE_BYTES]) * _LEAVING
                mixed = (rolling ^ (rolling >> _HALF)) * _BASE
                if mixed < below and n_marks < len(marks):
                    marks[n_marks] = (mixed ^ (mixed >> _HALF)) * _BASE
                    n_marks += 1
        ends[document] = n_marks


@kernel
def admit(
    marks: np.ndarray, ends: np.ndarray, most_seen: float, seen: np.ndarray, chosen: np.ndarray
) -> None:
    """In turn, unchoose a text if more than `most_seen` of its marks are seen, or else add them."""
    for document in range(len(ends)):
        if not chosen[document]:
            continue
        start, n_seen = ends[document - 1] if document else 0, 0
        for is_adding in range(2):
            for position in range(start, ends[document]):
                mark = marks[position]
                word = (mark >> np.uint64(18)) % np.uint64(len(seen))
                bits = np.uint64(0)
                for shift in range(0, 18, 6):
                    bits |= np.uint64(1) << ((mark >> np.uint64(shift)) & np.uint64(63))
                if is_adding:
                    seen[word] |= bits
                else:
                    n_seen += seen[word] & bits == bits
            if n_seen > most_seen * (ends[document] - start):
                chosen[document] = False
                break
