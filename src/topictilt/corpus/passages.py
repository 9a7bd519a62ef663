"""Texts that largely repeat passages of earlier ones, such as reposts, quotations and forms."""

from typing import NamedTuple

import numpy as np
import polars as pl

from topictilt.kernels.passages import admit, mark_passages

_MARKS_PER_TEXT = 32
_CLOSEST_SPACING = 8
_MOST_SEEN = 0.25
_FEWEST_MARKS = 8
_IMAGINED_TEXTS = 10  # originals, so that a few repeats do not set the rate


class Passages(NamedTuple):
    """Hashes of a sample of each text's passages."""

    marks: np.ndarray
    ends: np.ndarray  # texts

    @classmethod
    def of(cls, texts: pl.Series, usual_bytes: float) -> "Passages":
        """`usual_bytes` is a text's mean size, and must be the same for all that are compared."""
        if texts.dtype == pl.List:
            texts = texts.list.join(" ")
        bounds = np.r_[0, np.cumsum(texts.str.len_bytes().fill_null(0).to_numpy(), dtype=np.int64)]
        text = np.frombuffer(texts.str.join("").item().encode(), np.uint8)
        spacing = max(int(usual_bytes) // _MARKS_PER_TEXT, _CLOSEST_SPACING)
        marks, ends = np.empty(2 * len(text) // spacing, np.uint64), np.empty(len(texts), np.int64)
        mark_passages(text, bounds, np.uint64(2**64 // spacing), marks, ends)
        return cls(marks[: ends.max(initial=0)].copy(), ends)


class Originals:
    """Remembers the passages of about `n_texts` texts."""

    def __init__(self, n_texts: int) -> None:
        # At 24 bits a mark, fewer than one new passage in a hundred is taken for a seen one.
        self._seen = np.zeros(1 + n_texts * _MARKS_PER_TEXT * 24 // 64, np.uint64)

    def among(self, passages: Passages, candidates: np.ndarray) -> np.ndarray:
        """The candidates that repeat at most a quarter of their passages from earlier originals.

        Texts that are too short to judge are thinned as the others were, or they would pile up.
        """
        chosen = np.array(candidates, bool)
        if len(chosen) != len(passages.ends):
            raise ValueError("There must be one candidate for each text.")
        admit(passages.marks, passages.ends, _MOST_SEEN, self._seen, chosen)
        is_judged = np.diff(passages.ends, prepend=0) >= _FEWEST_MARKS
        n_judged, n_kept = (np.count_nonzero(mask & is_judged) for mask in (candidates, chosen))
        rate = (n_kept + _IMAGINED_TEXTS) / (n_judged + _IMAGINED_TEXTS)
        short = np.flatnonzero(chosen & ~is_judged)
        chosen[short] = np.diff(np.ceil(rate * np.arange(len(short) + 1))) > 0
        return chosen
