import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastreg._base import Workers
from fastreg._data.reading import read_dataset
from fastreg._problem.forms import Context
from fastreg._problem.penalty import PenaltySpec
from fastreg._solvers.costs import Method
from fastreg._solvers.solution import Stopping
from fastreg._solvers.solver import Solver, problem_of
from tests.chunked import matrix


@pytest.mark.parametrize("form", [Method.GRAM, Method.SPARSE_GRAM, Method.ROWS])
@pytest.mark.parametrize("l1_ratio", [0.0, 0.5, 1.0])
def test_a_frozen_penalty_keeps_its_scales_when_the_problem_is_reweighted(l1_ratio, form):
    """As in a Newton step, whose working weights and target are not those of the training set."""
    (X, y), alpha = matrix(), 0.2
    X, y = X * np.geomspace(0.1, 10, 6), y / y.std()
    weights, working_y = np.exp(X[:, 3]), 3 * y + X[:, 2]
    with Workers() as workers:
        training, step = (
            problem_of(read_dataset(X, given, None), Context(True, workers), form)
            for given in ({"y": y}, {"y": working_y, "sample_weight": weights})
        )
        penalty = Solver.of(training, PenaltySpec(l1_ratio, True), stopping := Stopping(1e-12, 1000)).penalty
        solution = Solver(step, penalty, stopping).path(0, np.array([alpha]))
    coefs = solution.full_coefs(0, 6)
    residuals, scaled = working_y - solution.intercepts[0] - X @ coefs, coefs * X.std(axis=0)
    # The KKT conditions, with the training set's own deviations and count of rows.
    neg_gradient = (weights * residuals) @ X / (len(y) * X.std(axis=0)) - alpha * (1 - l1_ratio) * scaled
    is_active = coefs != 0
    assert is_active.sum() >= 3
    assert_allclose(neg_gradient[is_active], alpha * l1_ratio * np.sign(coefs[is_active]), atol=1e-9)
    assert np.all(np.abs(neg_gradient[~is_active]) <= alpha * l1_ratio)
