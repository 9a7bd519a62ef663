"""Sequences of words: finding known ones in documents, and discovering frequent ones."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from topictilt.errors import TopicTiltError
from topictilt.kernels.ngrams import (
    COLUMN_BITS,
    build_trie,
    count_cells,
    count_holders,
    find_ngrams,
)
from topictilt.kernels.sparse import for_kernel, wrap_rows
from topictilt.threads import thread_map

MAX_COLUMNS = (1 << COLUMN_BITS) - 1
# What a 64-bit key has left after a column and a word.
_SPARE_BITS = np.uint64(64 - 2 * COLUMN_BITS)
_SPARE_MASK = np.uint64((1 << int(_SPARE_BITS)) - 1)


@dataclass(frozen=True)
class EncodedChunk:
    """A chunk of documents as word ids. Zero ends each document and stands for any gap."""

    words: np.ndarray  # tokens
    bounds: np.ndarray  # documents + 1

    def count(self, chosen: np.ndarray) -> np.ndarray:
        """How many of each document's words are `chosen`, a mask over ids."""
        return np.add.reduceat(chosen.take(self.words), self.bounds[:-1], dtype=np.int64)


@dataclass(frozen=True)
class Ngrams:
    """A vocabulary. Row c of `sequences` holds the word ids of column c, padded with zeros."""

    sequences: np.ndarray
    n_words: int

    def __post_init__(self) -> None:
        ids = self.sequences
        is_shaped = ids.dtype == np.int32 and ids.ndim == 2 and ids.shape[1] > 0
        is_small = is_shaped and max(len(ids), self.n_words) <= MAX_COLUMNS
        if not (is_small and 0 <= ids.min(initial=0) <= ids.max(initial=0) < self.n_words):
            raise TopicTiltError("The vocabulary is damaged. Fit the model again.")

    @classmethod
    def join(cls, parts: Iterable[np.ndarray], n_words: int) -> "Ngrams":
        """Stack arrays of sequences, which may differ in width. A flat array holds single words."""
        filled = [part.reshape(len(part), -1).astype(np.int32) for part in parts if len(part)]
        width = max((part.shape[1] for part in filled), default=1)
        padded = [np.pad(part, ((0, 0), (0, width - part.shape[1]))) for part in filled]
        return cls(np.concatenate([np.empty((0, width), np.int32), *padded]), n_words)

    def __len__(self) -> int:
        return len(self.sequences)

    def __getitem__(self, columns: np.ndarray) -> "Ngrams":
        return Ngrams(self.sequences[columns], self.n_words)

    def __reduce__(self) -> tuple:
        # The trie is larger than the sequences, and quicker to build than to send.
        return Ngrams, (self.sequences, self.n_words)

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.count_nonzero(self.sequences, axis=1)

    @cached_property
    def _trie(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        n_nodes = int(np.count_nonzero(self.sequences[:, 1:]))
        table = np.zeros((2 << (n_nodes * 3 // 4).bit_length(), 3), np.int32)
        trie = np.zeros(self.n_words, np.int32), np.zeros(self.n_words, np.bool_), table
        build_trie(for_kernel(self.sequences, np.int32), *trie)
        return trie

    @property
    def word_columns(self) -> np.ndarray:
        """Each word's own column, or -1."""
        return self._trie[0] - 1

    def names(self, words: Sequence[str]) -> list[str]:
        return [" ".join([words[word] for word in row if word]) for row in self.sequences.tolist()]

    def cells(self, encoded: EncodedChunk, *, overlap: bool) -> np.ndarray:
        """Every match as document << COLUMN_BITS | column.

        With `overlap` all matches count. Otherwise each word goes to the longest that it starts.
        """
        return self._search(encoded.words, encoded.bounds, overlap, with_starts=False)[0]

    def find(self, words: np.ndarray, *, overlap: bool) -> tuple[np.ndarray, np.ndarray]:
        """The column and first position of every match, in order."""
        return self._search(words, np.array([0, len(words)]), overlap, with_starts=True)

    def count(self, encoded: EncodedChunk, *, overlap: bool) -> sparse.csr_array:
        """Documents x columns."""
        return count_matrix(
            self.cells(encoded, overlap=overlap), len(encoded.bounds) - 1, len(self)
        )

    def columns_of(self, sequences: np.ndarray) -> np.ndarray:
        """The column of each sequence, or -1. They have one length and no padding."""
        width = sequences.shape[1]
        columns, starts = self.find(np.pad(sequences, ((0, 0), (0, 1))).ravel(), overlap=True)
        is_whole = self.lengths[columns] == width
        found = np.full(len(sequences), -1)
        found[starts[is_whole] // (width + 1)] = columns[is_whole]
        return found

    def columns_in(self, other: "Ngrams") -> np.ndarray:
        """The column in `other` of each of these sequences, or -1."""
        found = np.full(len(self), -1)
        for length in np.unique(self.lengths).tolist():
            rows = self.lengths == length
            found[rows] = other.columns_of(self.sequences[rows, :length])
        return found

    def erase(self, words: np.ndarray) -> None:
        """Replace every match in `words` by gaps."""
        if len(self):
            columns, starts = self.find(words, overlap=True)
            for offset in range(self.sequences.shape[1]):
                words[starts[self.lengths[columns] > offset] + offset] = 0

    def _search(
        self, words: np.ndarray, bounds: np.ndarray, overlap: bool, with_starts: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        longest = self.sequences.shape[1]
        cells = np.empty(len(words) * (longest if overlap else 1) + 1, np.uint32)
        starts = np.empty(len(cells) if with_starts else 0, np.int32)
        n_found = find_ngrams(words, bounds, *self._trie, longest, overlap, cells, starts)
        return cells[:n_found], starts[:n_found]


def count_matrix(cells: np.ndarray, n_documents: int, n_columns: int) -> sparse.csr_array:
    """The count matrix of `cells`, which are sorted in place."""
    cells.sort()
    indptr = np.zeros(n_documents + 1, np.int32)
    indices, counts = np.empty(len(cells), np.int32), np.empty(len(cells), np.float32)
    size = count_cells(cells, indptr, indices, counts)
    return wrap_rows(counts[:size], indices[:size], np.maximum.accumulate(indptr), n_columns)


def count_documents(
    ngrams: Ngrams, chunks: Iterable[EncodedChunk], n_jobs: int | None, *, overlap: bool
) -> np.ndarray:
    """How many documents hold each of `ngrams`."""

    def count(encoded: EncodedChunk) -> np.ndarray:
        holders = np.zeros((len(ngrams), 2), np.int32)
        count_holders(ngrams.cells(encoded, overlap=overlap), holders)
        return holders[:, 0]

    return sum(thread_map(count, chunks, n_jobs), np.zeros(len(ngrams), np.int64))


def extend(
    ngrams: Ngrams,
    chunks: Iterable[EncodedChunk],
    least: int,
    n_jobs: int | None,
    *,
    by_document: bool,
) -> tuple[Ngrams, np.ndarray]:
    """The sequences of one more word that are seen `least` times, and how often each is.

    All `ngrams` have one length, and both ends of a longer sequence must be among them.
    With `by_document`, a document counts once.
    """
    # Each entry is a column, the next word and a count, so that one sort brings like together.
    entries = np.concatenate(
        [
            np.empty(0, np.uint64),
            *thread_map(partial(_count_extensions, ngrams, by_document), chunks, n_jobs),
        ]
    )
    entries.sort()
    counts = (entries & _SPARE_MASK).astype(np.int32)
    entries >>= _SPARE_BITS
    firsts = np.flatnonzero(starts_run(entries))
    counts = np.add.reduceat(counts, firsts, dtype=np.int32)
    frequent = np.flatnonzero(counts >= least)
    frequent = frequent[np.argsort(-counts[frequent], kind="stable")[:MAX_COLUMNS]]
    keys = entries[firsts[frequent]].astype(np.int64)
    longer = np.column_stack([ngrams.sequences[keys >> COLUMN_BITS], keys & MAX_COLUMNS])
    return Ngrams(longer.astype(np.int32), ngrams.n_words), counts[frequent]


def _count_extensions(ngrams: Ngrams, by_document: bool, encoded: EncodedChunk) -> np.ndarray:
    length = ngrams.sequences.shape[1]
    columns, starts = ngrams.find(encoded.words, overlap=True)
    keys = columns[:-1].astype(np.uint64) << np.uint64(COLUMN_BITS)
    keys |= encoded.words.take(starts[:-1] + length).view(np.uint32)
    keys <<= _SPARE_BITS
    if by_document:
        sizes = np.diff(np.searchsorted(starts[:-1], encoded.bounds.astype(np.int32)))
        keys |= np.repeat(np.arange(len(sizes), dtype=np.uint64), sizes)
    keys = keys[starts[1:] == starts[:-1] + 1]
    keys.sort()
    if by_document:
        keys = keys[starts_run(keys)]
    keys &= ~_SPARE_MASK
    firsts = np.flatnonzero(starts_run(keys))
    return keys[firsts] | np.minimum(np.diff(firsts, append=len(keys)).view(np.uint64), _SPARE_MASK)


def starts_run(ordered: np.ndarray) -> np.ndarray:
    """Where a value differs from the one before it."""
    is_first = np.ones(len(ordered), np.bool_)
    np.not_equal(ordered[1:], ordered[:-1], out=is_first[1:])
    return is_first
