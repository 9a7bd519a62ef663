"""Copies, near-copies and boilerplate.

A text's sketch is a few marks: the lowest hashes of its runs of four words, or shingles (Broder
1997), by one-permutation hashing (Li, Owen and Zhang 2012). Two sketches agree in a slot as often
as the texts share shingles. A text is compared only with the first holder of each of its marks.

So few marks cannot tell a form with a name filled in from a short message over a long footer.
The sketch therefore ends in 32 parities, and each word flips one. The bits in which two texts
differ count the words in which they do, if those are few (Mitzenmacher, Pagh and Pham 2014).
"""

from collections.abc import Iterable, Iterator, Sequence
from math import isqrt
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from topictilt.corpus.ngrams import EncodedChunk, starts_run
from topictilt.corpus.tokens import Tokens
from topictilt.kernels.copies import EMPTY, N_MARKS, link_copies, link_families
from topictilt.threads import thread_map

# A model file and a report are sent on, so they hold no word or phrase that fewer texts use.
FEWEST_TEXTS = 3
# A sentence of this many tokens does not recur by chance.
_SHORTEST_BOILERPLATE = 8
# With this share of its marks from earlier texts, a text would be recalled and not predicted.
_BORROWED = 0.25
_NEAR = 100  # texts before one, and as many after it


class Repeats(NamedTuple):
    """What each text repeats. A code is the position of the first text that has it."""

    copies: np.ndarray  # a code that copies and near-copies share
    families: np.ndarray  # a wider code, for texts that have a part in common
    is_surplus: np.ndarray  # it is partly patched from earlier texts, or its family is full


def find_repeats(sketches: np.ndarray) -> Repeats:
    """Compare the texts' sketches, which are overwritten.

    Among n distinct texts, a family holds sqrt(n) and their copies, so that folds stay even.
    A mark that more texts have is boilerplate. It joins only texts that differ in a few words.
    """
    n_texts = len(sketches)
    copies, digests = np.arange(n_texts, dtype=np.int32), np.zeros(n_texts, np.uint64)
    for marks in sketches.T:
        digests *= np.uint64(0x9E3779B97F4A7C15)
        digests += marks
    twins, originals = _later_and_first(digests, np.argsort(digests, kind="stable"))
    copies[twins], sketches[twins] = originals, EMPTY
    largest = isqrt(n_texts - len(twins)) + 1
    del digests
    for column in sketches.T[:N_MARKS]:
        marks = np.sort(column)
        common = np.unique(marks[largest:][marks[largest:] == marks[:-largest]])
        column |= np.isin(column, common)
    for rows, firsts in _pairs(sketches):
        link_copies(sketches, rows, firsts, copies)
    copies = _roots(copies)
    families, sizes, is_surplus = copies.copy(), np.ones_like(copies), np.zeros(n_texts, bool)
    n_repeated, borrows = np.zeros(n_texts, np.uint8), np.zeros(n_texts, bool)
    for column, (rows, firsts) in zip(sketches.T, _pairs(sketches), strict=False):
        link_families(sketches, rows, firsts, families, sizes, largest, is_surplus, n_repeated)
        # Neither boilerplate nor what a copy has from its original is borrowed.
        marks, sources = column[rows], copies[rows]
        is_own = (marks & 1 == 0) & ((sources == rows) | (marks != column[sources]))
        borrows[rows] |= is_own & (sources != copies[firsts])
    n_marks = np.zeros(n_texts, np.uint8)
    for column in sketches.T[:N_MARKS]:
        n_marks += column != EMPTY
    is_patchwork = borrows & (n_repeated >= np.float32(_BORROWED) * n_marks)
    # A text amid patchworks is one too, whose parts were too short to leave marks.
    sums = np.pad(is_patchwork, (_NEAR + 1, _NEAR)).cumsum(dtype=np.int32)
    is_crowded = sums[_NEAR:] - sums[:-_NEAR] > _NEAR // 2
    is_surplus |= is_patchwork | (is_crowded[:n_texts] & is_crowded[_NEAR + 1 :])
    is_surplus[twins] = is_surplus[originals]
    return Repeats(copies, _roots(families), is_surplus)


def _pairs(sketches: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each slot, the rows whose mark came before, and where it first did."""
    for column in sketches.T[:N_MARKS]:
        # With the row in the low half of a key, a quick sort is a stable one.
        keys = column.astype(np.uint64) << np.uint64(32)
        keys |= np.arange(len(column), dtype=np.uint32)
        keys.sort()
        order = keys[: np.count_nonzero(column != EMPTY)].astype(np.int32)
        del keys
        yield _later_and_first(column, order)


def _later_and_first(values: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows whose value came before, and where it first did. `order` is a stable sort."""
    is_first = starts_run(values[order])
    return order[~is_first], order[is_first][np.cumsum(is_first, dtype=np.int32)[~is_first] - 1]


def _roots(parents: np.ndarray) -> np.ndarray:
    while ((grandparents := parents[parents]) != parents).any():
        parents = grandparents
    return parents


def find_originals(chunks: Sequence[Tokens], n_jobs: int | None) -> list[np.ndarray]:
    """For each chunk, which of its texts are no copy or near-copy of an earlier one."""
    sketches = np.concatenate(list(thread_map(attrgetter("sketches"), chunks, n_jobs)))
    is_first = find_repeats(sketches).copies == np.arange(len(sketches))
    ends = np.cumsum([len(chunk.sketches) for chunk in chunks])
    # A sketch is made of words, so it misses a copy that is spaced or accented in another way.
    by_letters = are_first(list(thread_map(Tokens.letter_prints, chunks, n_jobs)))
    return list(map(np.logical_and, np.split(is_first, ends[:-1]), by_letters))


def only_originals(
    encoded_chunks: Iterable[EncodedChunk], originals: Iterable[np.ndarray]
) -> Iterator[EncodedChunk]:
    """The chunks with gaps in place of the copies."""
    for encoded, is_original in zip(encoded_chunks, originals, strict=True):
        if is_original.all():
            yield encoded
        else:
            kept = np.repeat(is_original, np.diff(encoded.bounds))
            yield EncodedChunk(encoded.words * kept, encoded.bounds)


def find_new_sentences(
    chunks: Sequence[Tokens], originals: Sequence[np.ndarray], n_jobs: int | None
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each chunk, which of its sentences are new, and their sizes.

    A sentence is not new if it is in a copy of an earlier text, or is long and was seen before.
    """

    def describe(tokens: Tokens) -> tuple[np.ndarray, ...]:
        hashes, bounds = tokens.sentences()
        per_text = np.diff(np.searchsorted(bounds, tokens.bounds))
        return per_text, hashes, np.diff(bounds).astype(np.int32)

    per_text, sentences, sizes = zip(*thread_map(describe, chunks, n_jobs), strict=True)
    return [
        (np.repeat(is_new_text, repeats) & (is_new | (size < _SHORTEST_BOILERPLATE)), size)
        for is_new_text, repeats, is_new, size in zip(
            originals, per_text, are_first(sentences), sizes, strict=True
        )
    ]


def in_short_answers(bounds: np.ndarray) -> np.ndarray:
    """For each token, whether its text is so short that people give it independently."""
    sizes = np.diff(bounds)
    return np.repeat(sizes < _SHORTEST_BOILERPLATE, sizes)


def are_first(parts: Sequence[np.ndarray]) -> list[np.ndarray]:
    """For each part, which of its values have not come before."""
    values = np.concatenate(parts)
    is_first = np.zeros(len(values), np.bool_)
    # A stable sort would be several times slower.
    order = np.argsort(values)
    is_first[np.minimum.reduceat(order, np.flatnonzero(starts_run(values[order])))] = True
    return np.split(is_first, np.cumsum([len(part) for part in parts[:-1]], dtype=np.int64))
