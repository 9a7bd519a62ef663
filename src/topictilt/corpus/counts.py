"""What preprocessing makes of documents."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from scipy import sparse

Weighting: TypeAlias = Literal["counts", "log", "presence"]

# No document weighs more than this many long ones.
_LONG_QUANTILE = 0.9
_MOST_LONG_DOCUMENTS = 10
_LEAST_LIMIT = 50


@dataclass(frozen=True)
class Counts:
    """One row for every document, empty or not."""

    terms: sparse.csr_array  # documents x displayed terms, weighted
    features: sparse.csr_array  # documents x the predictor's features, raw counts
    n_tokens: np.ndarray  # documents: words
    n_known: np.ndarray  # documents: words that are features
    fingerprints: np.ndarray  # documents: equal when the words and their order are

    def select(self, rows: np.ndarray) -> "Counts":
        return Counts(**{name: values[rows] for name, values in vars(self).items()})


def stack_counts(parts: Iterable[Counts], n_terms: int, n_features: int) -> Counts:
    terms, features = RowStack(n_terms), RowStack(n_features)
    n_tokens, n_known = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    fingerprints = [np.empty(0, np.uint64)]
    for part in parts:
        terms.append(part.terms)
        features.append(part.features)
        n_tokens.append(part.n_tokens)
        n_known.append(part.n_known)
        fingerprints.append(part.fingerprints)
    vectors = map(np.concatenate, (n_tokens, n_known, fingerprints))
    return Counts(terms.matrix(), features.matrix(), *vectors)


class RowStack:
    """Gathers rows in buffers that grow in place, where `sparse.vstack` would hold all twice."""

    def __init__(self, n_columns: int) -> None:
        self._n_columns = n_columns
        self._data, self._indices = bytearray(), bytearray()
        self._sizes = [np.zeros(1, np.int32)]

    def append(self, rows: sparse.csr_array) -> None:
        self._data += rows.data.data
        self._indices += rows.indices.data
        self._sizes.append(np.diff(rows.indptr))

    def matrix(self) -> sparse.csr_array:
        data = np.frombuffer(self._data, np.float32)
        index_type = sparse.get_index_dtype(maxval=len(data))
        indptr = np.cumsum(np.concatenate(self._sizes), dtype=index_type)
        arrays = data, np.frombuffer(self._indices, np.int32), indptr
        return sparse.csr_array(arrays, shape=(len(indptr) - 1, self._n_columns))


def weigh(counts: sparse.csr_array, weighting: str) -> None:
    """Weigh `counts` in place. A single occurrence always weighs 1."""
    if weighting == "presence":
        counts.data[:] = 1
    elif weighting == "log":
        counts.data[:] = np.log2(1 + counts.data)


def choose_weight_limit(weights: sparse.csr_array) -> float:
    """The most that one document may weigh, so that a giant cannot outweigh all the others."""
    totals = weights.sum(axis=1)
    long = np.quantile(totals[totals > 0], _LONG_QUANTILE, method="lower")
    return max(_LEAST_LIMIT, _MOST_LONG_DOCUMENTS * float(long))


def limit_weights(weights: sparse.csr_array, limit: float) -> None:
    """Scale down, in place, the rows that weigh more than `limit`."""
    totals = weights.sum(axis=1)
    for row in np.flatnonzero(totals > limit):
        weights.data[weights.indptr[row] : weights.indptr[row + 1]] *= limit / totals[row]
