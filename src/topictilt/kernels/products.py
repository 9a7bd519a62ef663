"""A sparse matrix times a dense one, sixteen columns at a time. SciPy takes them one by one."""

import numpy as np
from scipy import sparse

from topictilt.kernels.compile import kernel
from topictilt.kernels.lanes import LANES, aligned_zeros, item, load, pad, padded, splat, store
from topictilt.kernels.sparse import SparseRows, sparse_rows


def product(rows: sparse.csr_array, dense: np.ndarray, transposed: bool = False) -> np.ndarray:
    """`rows @ dense`, or `rows.T @ dense`, in float32."""
    n_out, n_in = rows.shape[:: -1 if transposed else 1]
    if len(dense) != n_in:
        raise ValueError("The matrices do not fit together.")
    width = dense.shape[1]
    if not (dense.dtype == np.float32 and dense.flags.carray and width == padded(width)):
        dense = pad(dense)
    result = aligned_zeros(n_out, padded(width))
    multiply(sparse_rows(rows), dense, transposed, result)
    return result[:, :width]


@kernel
def multiply(rows: SparseRows, dense: np.ndarray, transposed: bool, result: np.ndarray) -> None:
    """Fill the zeroed `result`. It and `dense` are padded to whole vectors."""
    pointers, indices, values = rows
    width = dense.shape[1]
    for row in range(pointers.size - 1):
        first, last = pointers[row], pointers[row + 1]
        for k in range(0, width, LANES):
            if transposed:
                own = load(dense, row * width + k)
                for i in range(first, last):
                    place = item(indices, i) * width + k
                    store(result, place, load(result, place) + own * item(values, i))
            else:
                # Two sums, so that an addition need not wait for the one before it.
                even = odd = splat(0)
                for i in range(first, last - 1, 2):
                    even += load(dense, item(indices, i) * width + k) * item(values, i)
                    odd += load(dense, item(indices, i + 1) * width + k) * item(values, i + 1)
                if (last - first) % 2:
                    even += load(dense, indices[last - 1] * width + k) * values[last - 1]
                store(result, row * width + k, even + odd)
