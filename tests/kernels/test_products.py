import numpy as np
import pytest
from scipy import sparse

from topictilt.kernels.products import product


@pytest.mark.parametrize("width", [0, 1, 16, 37])
@pytest.mark.parametrize("transposed", [False, True])
def test_products_match_scipy(width, transposed):
    random = np.random.default_rng(0)
    rows = sparse.csr_array(random.poisson(0.1, (50, 20)))
    matrix = rows.T if transposed else rows
    dense = np.asfortranarray(random.normal(size=(matrix.shape[1], width)))
    np.testing.assert_allclose(product(rows, dense, transposed), matrix @ dense, atol=1e-5)


def test_shapes_are_checked_since_the_kernel_checks_no_bounds():
    with pytest.raises(ValueError, match="do not fit"):
        product(sparse.csr_array(np.ones((3, 4))), np.ones((3, 16)))
