"""Repeated texts and boilerplate, which count once when terms are chosen."""

from collections.abc import Sequence

import numpy as np

from topictilt.corpus.grams import starts_run
from topictilt.corpus.tokens import Tokens
from topictilt.threads import thread_map

# A sentence of this many tokens does not recur by chance.
_SHORTEST_BOILERPLATE = 8


def find_copies(
    chunks: Sequence[Tokens], n_jobs: int | None
) -> tuple[list[tuple[np.ndarray, np.ndarray]], int]:
    """For each chunk, which of its sentences are new and their sizes; and the distinct texts.

    A sentence is not new if it is in a copy of an earlier text, or is long and was seen before.
    """

    def describe(tokens: Tokens) -> tuple[np.ndarray, ...]:
        hashes, bounds = tokens.sentences()
        per_text = np.diff(np.searchsorted(bounds, tokens.bounds))
        return tokens.fingerprints(), per_text, hashes, np.diff(bounds).astype(np.int32)

    texts, per_text, sentences, sizes = zip(*thread_map(describe, chunks, n_jobs), strict=True)
    new_texts = _are_first(texts)
    marks = [
        (np.repeat(is_new_text, repeats) & (is_new | (size < _SHORTEST_BOILERPLATE)), size)
        for is_new_text, repeats, is_new, size in zip(
            new_texts, per_text, _are_first(sentences), sizes, strict=True
        )
    ]
    return marks, sum(int(is_new.sum()) for is_new in new_texts)


def in_short_answers(bounds: np.ndarray) -> np.ndarray:
    """For each token, whether its text is so short that people give it independently."""
    sizes = np.diff(bounds)
    return np.repeat(sizes < _SHORTEST_BOILERPLATE, sizes)


def _are_first(parts: Sequence[np.ndarray]) -> list[np.ndarray]:
    values = np.concatenate(parts)
    is_first = np.zeros(len(values), np.bool_)
    # A stable sort would be several times slower.
    order = np.argsort(values)
    is_first[np.minimum.reduceat(order, np.flatnonzero(starts_run(values[order])))] = True
    return np.split(is_first, np.cumsum([len(part) for part in parts[:-1]], dtype=np.int64))
