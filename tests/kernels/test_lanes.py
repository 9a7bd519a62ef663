import numpy as np
import pytest
from numba import njit

from topictilt.kernels import lanes


@njit
def _apply(values, out):
    x = lanes.load(values, 0)
    lanes.store(out, 0, lanes.exp(x))
    lanes.store(out, 16, lanes.log(lanes.absolute(x)))
    lanes.store(out, 32, lanes.totals((x, x * 2, 1 - x, x / 4)))
    lanes.store(out, 48, lanes.minimum(lanes.maximum(x, -1), 2))
    return lanes.total(x)


@pytest.mark.parametrize("scale", [1e-3, 1, 15])
def test_vector_operations_match_numpy(scale):
    x = (np.random.default_rng(0).normal(size=16) * scale).astype(np.float32)
    out = np.empty((4, 16), np.float32)
    total = _apply(x, out)
    x = x.astype(float)
    np.testing.assert_allclose(out[0], np.exp(x), rtol=3e-6)
    np.testing.assert_allclose(out[1], np.log(np.abs(x)), rtol=2e-6, atol=2e-7)
    sums = [x.sum(), 2 * x.sum(), 16 - x.sum(), x.sum() / 4]
    np.testing.assert_allclose(out[2], np.tile(sums, 4), rtol=1e-5)
    np.testing.assert_allclose(out[3], np.clip(x, -1, 2))
    assert total == pytest.approx(x.sum(), rel=1e-5)


def test_padding_is_aligned_and_zero():
    padded = lanes.pad(np.ones((3, 17)))
    assert padded.shape == (3, 32) and padded.sum() == 51
    assert padded.ctypes.data % 64 == 0
