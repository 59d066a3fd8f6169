import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastreg._kernels.blas import eigh, matmul, qr_triangle, solve_definite
from tests.problems import STORAGES


@pytest.mark.parametrize("layouts", list(itertools.product(["C", "Fortran", "strided"], repeat=2)), ids=str)
def test_matmul_equals_numpys_at_every_small_shape(layouts):
    rng = np.random.default_rng(0)
    for rows, depth, columns in itertools.product([0, 1, 2, 3, 7], repeat=3):
        left = STORAGES[layouts[0]](rng.normal(size=(rows, depth)))
        right = STORAGES[layouts[1]](rng.normal(size=(depth, columns)))
        assert_allclose(matmul(left, right), left @ right, atol=1e-14)


def test_a_definite_solve_ignores_units_and_reports_failure():
    root, units = np.random.default_rng(0).normal(size=(9, 4)), np.array([1e-8, 1, 1e8, 1])
    gram = root.T @ root
    matrices = np.array([gram, gram * units * units[:, None], 2 - np.eye(4)])
    sides = np.array([[np.ones(4)], [units], [np.ones(4)]])
    conditioning = solve_definite(matrices, sides)
    assert_allclose([sides[0, 0], sides[1, 0] * units], [np.linalg.solve(gram, np.ones(4))] * 2)
    assert_allclose(conditioning, [conditioning[0], conditioning[0], 0])
    assert conditioning[0] > 0.01


@pytest.mark.parametrize("shape", [(1, 1), (50, 40), (5, 40)])
def test_factorisations_multiply_back(shape):
    matrix = np.random.default_rng(0).normal(size=shape)
    gram, triangle = matrix.T @ matrix, qr_triangle(matrix)
    values, vectors = eigh(gram)
    assert_allclose(triangle.T @ triangle, gram, atol=1e-11)
    assert_allclose(vectors * values @ vectors.T, gram, atol=1e-11)
