import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastreg._kernels.blas import matmul
from tests.problems import STORAGES


@pytest.mark.parametrize("layouts", list(itertools.product(["C", "Fortran", "strided"], repeat=2)), ids=str)
def test_matmul_equals_numpys_at_every_small_shape(layouts):
    rng = np.random.default_rng(0)
    for rows, depth, columns in itertools.product([0, 1, 2, 3, 7], repeat=3):
        left = STORAGES[layouts[0]](rng.normal(size=(rows, depth)))
        right = STORAGES[layouts[1]](rng.normal(size=(depth, columns)))
        assert_allclose(matmul(left, right), left @ right, atol=1e-14)
