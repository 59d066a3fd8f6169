import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

from fastreg._base import EVERYTHING, Control, Workers
from fastreg._data.arguments import Arguments
from fastreg._data.dataset import Dataset
from fastreg._data.encoding.design import Design
from fastreg._data.encoding.terms import Encoding
from fastreg._kernels.path_solver import PathSolver
from fastreg._kernels.quadratic import GramQuadratic, ResidualQuadratic
from fastreg._problem.forms import Context
from fastreg._problem.sparse_gram import SparseGramProblem
from fastreg._solvers.quadratics import Quadratics
from tests.problems import correlated
from tests.referee import Referee

ALPHAS = np.array([2, 0.5, 0.1, 1e-3, 0])


def quadratic_of(form, X, y):
    means, y = X.mean(axis=0), y - y.mean()
    Z = X - means
    shared = (means, len(y), np.square(Z).sum(axis=0))
    if form == "Gram":
        return GramQuadratic(np.vstack([Z.T @ Z, y @ Z])[None], np.append(shared[2], y @ y)[None], 0)
    if form == "sparse Gram":
        design = Design(X[:, :3], scipy.sparse.csr_array(X[:, 3:]))
        data = Dataset(design, Arguments(y[:, None]), Encoding(range(X.shape[1])))
        return Quadratics(SparseGramProblem(data, Context(True, Workers())), 0).on(EVERYTHING)
    means[:3] = 0
    sparse = scipy.sparse.csc_array(X[:, 3:])
    return ResidualQuadratic(np.asfortranarray(Z[:, :3]), sparse, shared, y, np.ones(len(y)))


def solver_for(quadratic, l1, l2, bounds):
    lower, upper = (np.full(quadratic.size, bound, dtype=float) for bound in bounds)
    return PathSolver(quadratic, (l1, l2, lower, upper), (1e-9, 1000, True), Control())


@pytest.mark.parametrize("form", ["Gram", "sparse Gram", "residual"])
@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0])
@pytest.mark.parametrize("bounds", [(-np.inf, np.inf), (0, np.inf), (-0.3, 1)], ids=str)
def test_every_form_of_the_loss_gives_the_optimal_path(form, l1_ratio, bounds):
    X, y = correlated(120, 50, 0.7)
    X, factors = X * (X > 0), np.resize([1, 0, 2, 1, 1.0], 50)
    solver = solver_for(
        quadratic_of(form, X, y), 120 * l1_ratio * factors, 120 * (1 - l1_ratio) * factors, bounds
    )
    coefs, gaps, squares, _ = solver.solve(ALPHAS)
    referee = Referee(X, y, l1_ratio=l1_ratio, standardize=False, penalty_factor=factors, bounds=bounds)
    intercepts = y.mean() - coefs @ X.mean(axis=0)
    assert max(*gaps, *map(referee.gap, ALPHAS, coefs, intercepts, strict=True)) <= 1e-8
    assert_allclose(squares, len(y) * (y - coefs @ X.T).var(axis=1))


def test_dependent_terms_without_a_penalty_keep_modest_coefficients():
    for seed in range(30):
        X, y = correlated(8, 20, seed=seed)
        solver = solver_for(quadratic_of("Gram", X, y), np.zeros(20), np.zeros(20), (-np.inf, np.inf))
        coefs = solver.solve(np.zeros(1))[0][0]
        assert np.ptp(y - X @ coefs) < 1e-9
        assert abs(coefs).max() < 100
