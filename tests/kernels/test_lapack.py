import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastreg._kernels import lapack
from tests.problems import STORAGES

LAYOUTS = ["C", "Fortran", "strided"]
SIZES = [0, 1, 2, 40]


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape)


def definite(size):
    root = normal(2 * size, size)
    return root.T @ root


def test_a_definite_solve_ignores_units_and_reports_failure():
    root, units = normal(9, 4), np.array([1e-8, 1, 1e8, 1])
    gram = root.T @ root
    matrices = np.array([gram, gram * units * units[:, None], 2 - np.eye(4)])
    sides = np.array([[np.ones(4)], [units], [np.ones(4)]])
    conditioning = lapack.solve_definite(matrices, sides)
    assert_allclose([sides[0, 0], sides[1, 0] * units], [np.linalg.solve(gram, np.ones(4))] * 2)
    assert_allclose(conditioning, [conditioning[0], conditioning[0], 0])
    assert conditioning[0] > 0.01


@pytest.mark.parametrize("layout", LAYOUTS)
def test_rectangular_factorisations_multiply_back(layout):
    for shape in itertools.product([*SIZES, 50], repeat=2):
        matrix = STORAGES[layout](normal(*shape))
        triangle = lapack.qr_triangle(matrix)
        assert_allclose(triangle.T @ triangle, matrix.T @ matrix, atol=1e-11)
        assert not np.tril(triangle, -1).any()
        basis, triangle, order = lapack.pivoted_qr(matrix)
        assert_allclose(basis @ triangle, matrix[:, order], atol=1e-12)
        for graded in (False, True):
            left, values, right = lapack.svd(matrix, graded)
            assert_allclose(left * values @ right, matrix, atol=1e-12)


@pytest.mark.parametrize("size", SIZES)
def test_symmetric_factorisations_multiply_back(size):
    gram = definite(size)
    values, vectors = lapack.eigh(gram)
    assert_allclose(vectors * values @ vectors.T, gram, atol=1e-11)
    triangle, _ = lapack.skipping_cholesky(gram, 1e-9)
    assert_allclose(triangle, np.linalg.cholesky(gram).T, atol=1e-12)
    triangle, order = lapack.pivoted_cholesky(gram, 1e-9)
    assert_allclose(triangle.T @ triangle, gram[np.ix_(order, order)], atol=1e-11)


@pytest.mark.parametrize("size", [8, 128, 300])
def test_cholesky_skips_the_terms_that_earlier_ones_reproduce(size):
    columns, skipped = normal(2 * size, size), [0, 5, size // 2 + 2, size - 1]
    for term in skipped:
        columns[:, term] = columns[:, :term][:, -3:].sum(axis=1)
    triangle, kept = lapack.skipping_cholesky(columns.T @ columns, 1e-6)
    assert kept.tolist() == np.delete(np.arange(size), skipped).tolist()
    assert_allclose(triangle, np.linalg.cholesky(columns[:, kept].T @ columns[:, kept]).T, atol=1e-10)


def test_singular_matrices_are_reported():
    assert lapack.pivoted_cholesky(np.ones((3, 3)), 1e-9)[0].shape == (1, 1)
    with pytest.raises(np.linalg.LinAlgError):
        lapack.invert_upper(np.zeros((2, 2)))


@pytest.mark.parametrize("layouts", list(itertools.product(LAYOUTS, repeat=2)), ids=str)
def test_triangles_are_solved_and_inverted_in_every_layout(layouts):
    for size, count, transpose in itertools.product(SIZES, SIZES, [False, True]):
        triangle = STORAGES[layouts[0]](np.linalg.cholesky(definite(size)).T)
        sides = STORAGES[layouts[1]](normal(size, count))
        solution = lapack.solve_upper(triangle, sides, transpose)
        assert_allclose((triangle.T if transpose else triangle) @ solution, sides, atol=1e-12)
        assert_allclose(lapack.invert_upper(triangle) @ triangle, np.eye(size), atol=1e-12)


@pytest.mark.parametrize(("rows", "width"), [(1, 1), (5, 0), (5, 5), (60, 40)])
def test_a_reflection_clears_its_panel_and_touches_nothing_outside(rows, width):
    before = normal(rows + 2, width + 5)
    matrix = np.array(before, order="F")
    rest, old = matrix[2:, 3:], before[2:, 3:]
    lapack.reflect(rest[:, :width], rest)
    assert_allclose(np.tril(rest[:, :width], -1), 0, atol=1e-13)
    assert_allclose(rest.T @ rest, old.T @ old, atol=1e-11)
    rest[:] = old
    assert (matrix == before).all()


@pytest.mark.parametrize("size", [*SIZES, 150])
def test_a_tridiagonal_reduction_solves_every_definite_shift(size):
    gram, side, shifts = definite(size), normal(size), np.array([10, 0.1, 0, -1e6])
    reduction = lapack.Tridiagonal(gram)
    expected = [np.linalg.solve(gram + shift * np.eye(size), side) for shift in shifts[:3]]
    assert_allclose(reduction.solve(side, shifts), [*expected, np.zeros(size)], atol=1e-12)
    assert_allclose(reduction.values, np.linalg.eigvalsh(gram))


@pytest.mark.parametrize("factorise", [lapack.eigh, lapack.svd])
def test_a_workspace_past_32_bits_is_refused(factorise):
    with pytest.raises(MemoryError, match="32-bit"):
        factorise(np.broadcast_to(0.0, (33_000, 33_000)))
