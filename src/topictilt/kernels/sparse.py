"""Sparse matrices as kernels take them."""

from typing import NamedTuple

import numpy as np
from scipy import sparse


class SparseRows(NamedTuple):
    """The arrays of a CSR matrix."""

    pointers: np.ndarray
    indices: np.ndarray
    values: np.ndarray


def sparse_rows(matrix: np.ndarray | sparse.csr_array) -> SparseRows:
    rows = matrix if isinstance(matrix, sparse.csr_array) else sparse.csr_array(matrix)
    return SparseRows(
        rows.indptr.astype(np.int32, copy=False),
        rows.indices.astype(np.int32, copy=False),
        rows.data.astype(np.float32, copy=False),
    )
