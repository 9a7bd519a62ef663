"""Repeated texts and boilerplate, which count once when terms are chosen."""

from collections.abc import Sequence

import numpy as np

from topictilt.corpus.tokens import Tokens
from topictilt.threads import thread_map

# A sentence of this many tokens does not recur by chance.
_SHORTEST_BOILERPLATE = 8


def mark_first_copies(chunks: Sequence[Tokens], n_jobs: int | None) -> tuple[list[np.ndarray], int]:
    """For each chunk, a mask of the tokens that repeat no earlier text or long sentence.

    Also returns the number of distinct texts.
    """

    def describe(tokens: Tokens) -> tuple[np.ndarray, ...]:
        return tokens.fingerprints(), *tokens.sentences()

    texts, sentences, sizes = zip(*thread_map(describe, chunks, n_jobs), strict=True)
    new_texts = _are_first(texts)
    masks = [
        np.repeat(new_text, np.diff(tokens.bounds))
        & np.repeat(new_sentence | (size < _SHORTEST_BOILERPLATE), size)
        for tokens, new_text, new_sentence, size in zip(
            chunks, new_texts, _are_first(sentences), sizes, strict=True
        )
    ]
    return masks, sum(int(is_new.sum()) for is_new in new_texts)


def _are_first(parts: Sequence[np.ndarray]) -> list[np.ndarray]:
    values = np.concatenate(parts)
    is_first = np.zeros(len(values), np.bool_)
    is_first[np.unique(values, return_index=True)[1]] = True
    return np.split(is_first, np.cumsum([len(part) for part in parts[:-1]], dtype=np.int64))
