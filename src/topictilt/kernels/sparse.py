"""Sparse matrices as kernels take them."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import sparse


class SparseRows(NamedTuple):
    """The arrays of a CSR matrix."""

    pointers: np.ndarray
    indices: np.ndarray
    values: np.ndarray


def for_kernel(array: np.ndarray, dtype: type) -> np.ndarray:
    """The array, or a copy that is contiguous and writable: other kinds would compile anew."""
    return (
        array if array.dtype == dtype and array.flags.carray else np.array(array, dtype, order="C")
    )


def wrap_rows(
    values: np.ndarray, indices: np.ndarray, pointers: np.ndarray, n_columns: int
) -> sparse.csr_array:
    """The matrix that shares these valid arrays, of which the last two have one type.

    SciPy's constructor would copy a small view of a large array, and its checks take longer than
    scoring a text does.
    """
    matrix = object.__new__(sparse.csr_array)
    vars(matrix).update(vars(_empty(len(pointers) - 1, n_columns)))
    matrix.data, matrix.indices, matrix.indptr = values, indices, pointers
    return matrix


@lru_cache(16)
def _empty(n_rows: int, n_columns: int) -> sparse.csr_array:
    return sparse.csr_array((n_rows, n_columns), dtype=np.float32)


def sparse_rows(matrix: np.ndarray | sparse.csr_array) -> SparseRows:
    rows = matrix if isinstance(matrix, sparse.csr_array) else sparse.csr_array(matrix)
    return SparseRows(
        rows.indptr.astype(np.int32, copy=False),
        rows.indices.astype(np.int32, copy=False),
        rows.data.astype(np.float32, copy=False),
    )
