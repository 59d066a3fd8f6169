"""One contract for every kind of design: its products equal those of the matrix written out."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

from fastreg._base.types import EVERYTHING
from fastreg._base.workers import Workers
from fastreg._data.arguments import Arguments
from fastreg._data.dataset import Dataset
from fastreg._data.encoding.design import Design
from fastreg._data.encoding.terms import Encoding
from fastreg._problem.forms import Context
from fastreg._problem.moments import all_but_one, moments_by_set
from fastreg._solvers.costs import Method
from fastreg._solvers.solver import problem_of
from tests.problems import STORAGES

KINDS = {
    **{
        layout: lambda X, layout=layout: Design(STORAGES[layout](X))
        for layout in ("C", "Fortran", "strided", "reversed", "float32")
    },
    "CSR": lambda X: Design(X[:, :0], scipy.sparse.csr_array(X)),
    "CSC": lambda X: Design(X[:, :0], scipy.sparse.csc_array(X)),
    "mixed": lambda X: Design(X[:, :3], STORAGES["CSR, 64-bit"](X[:, 3:])),
}


def assert_close(actual, expected):
    assert_allclose(actual, expected, rtol=0, atol=1e-12 * np.abs(expected).max())


def dataset_of(kind, shape, weighted):
    """A dataset, and the weights and the columns [X y] of its rows."""
    rng = np.random.default_rng(0)
    X, targets = rng.integers(1, 9, shape) * (rng.random(shape) < 0.3) / 4, rng.normal(5, 1, (shape[0], 2))
    weights = rng.integers(4, size=shape[0]) / 2 if weighted else np.ones(shape[0])
    rows = np.flatnonzero(rng.random(shape[0]) < 0.9) if weighted else EVERYTHING
    arguments = Arguments(targets, values={"sample_weight": weights} if weighted else {})
    dataset = Dataset(KINDS[kind](X), arguments, Encoding(range(shape[1])), rows=rows)
    return dataset, weights[rows], np.hstack([X, targets])[rows]


def centred(data, weights):
    return (data - np.average(data, axis=0, weights=weights)) * np.sqrt(weights)[:, None]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("shape", "use_moments"), [((1100, 64), True), ((300, 70), False), ((40, 1100), False)]
)
@pytest.mark.parametrize(("weighted", "fit_intercept"), [(False, True), (True, True), (True, False)])
def test_products_equal_those_of_the_explicit_matrix(kind, shape, use_moments, weighted, fit_intercept):
    dataset, weights, data = dataset_of(kind, shape, weighted)
    data = centred(data, weights) if fit_intercept else data * np.sqrt(weights)[:, None]
    Z, targets, rng = data[:, :-2], data[:, -2:], np.random.default_rng(1)
    columns, coefs, scales = np.array([1, 2, 7, 30]), rng.normal(size=(3, 4)), rng.random(shape[1])
    residuals = targets[:, 1] - coefs @ Z[:, columns].T
    with Workers() as workers:
        problem = problem_of(
            dataset, Context(fit_intercept, workers), Method.GRAM if use_moments else Method.ROWS
        )
        assert_close(problem.squares, np.square(data).sum(axis=0))
        assert_close(problem.correlations, targets.T @ Z)
        assert_close(problem.rows.residuals(1, columns, coefs), residuals)
        assert_close(problem.neg_gradient(1, columns, coefs)[0], residuals @ Z)
        assert_close(problem.rows.design.to_array(), Z)
        assert_close(problem.rows.design.take(columns).gram(), Z[:, columns].T @ Z[:, columns])
        assert_close(problem.rows.design.row_gram(scales), (Z * scales**2) @ Z.T)
        assert_close(problem.rows.triangle.T @ problem.rows.triangle[:, columns], data.T @ Z[:, columns])


@pytest.mark.parametrize("kind", ["C", "Fortran", "mixed"])
def test_threads_share_out_the_products_without_changing_them(kind):
    dataset, weights, data = dataset_of(kind, (30_000, 80), weighted=True)
    data = centred(data, weights)
    with Workers(n_jobs=3) as workers:
        problem = problem_of(dataset, Context(True, workers), Method.GRAM)
        assert_close(problem.products, data.T @ data[:, :-2])
        assert_close(
            problem.rows.design.correlate(problem.rows.design.combine(np.eye(80))),
            problem.gram_on(EVERYTHING),
        )


@pytest.mark.parametrize("kind", KINDS)
def test_merged_moments_equal_those_of_the_other_folds_rows(kind):
    dataset, weights, data = dataset_of(kind, (200, 9), weighted=True)
    edges = np.array([0, 1, 50, 50, 120, len(data)])
    with Workers() as workers:
        others, _ = all_but_one(moments_by_set(dataset, edges, workers))
    for fold in range(len(edges) - 1):
        moments, rows = others(fold), np.r_[: edges[fold], edges[fold + 1] : len(data)]
        expected = centred(data[rows], weights[rows])
        assert_close(moments.means, np.average(data[rows], axis=0, weights=weights[rows]))
        assert_close(moments.products, expected.T @ expected[:, :-2])
