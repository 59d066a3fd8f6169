"""The referee is checked too: against scikit-learn's tight solutions, and against known suboptimality."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, sparse
from sklearn.linear_model import ElasticNet, LinearRegression, Ridge

from harness.gap import worst_gap
from harness.problem import Fit, Problem

RNG = np.random.default_rng(0)
X = RNG.standard_normal((60, 8)) + 2
Y = X @ RNG.standard_normal(8) + RNG.standard_normal(60)
WEIGHTS = RNG.uniform(0.5, 2, 60)
ALPHA = 0.1
TIGHT = {"alpha": ALPHA, "tol": 1e-14, "max_iter": 100_000}


@pytest.mark.parametrize("storage", [np.asarray, sparse.csc_matrix])
@pytest.mark.parametrize(
    ("model", "settings"),
    [
        (ElasticNet(l1_ratio=1, **TIGHT), {}),
        (ElasticNet(l1_ratio=0.5, **TIGHT), {"l1_ratio": 0.5}),
        (ElasticNet(l1_ratio=1, positive=True, **TIGHT), {"bounds": (0, np.inf)}),
        (Ridge(ALPHA), {"task": "ridge"}),
        (LinearRegression(), {"task": "least_squares"}),
    ],
)
def test_gap_vanishes_only_at_the_optimum(model, settings, storage):
    model.fit(X, Y, sample_weight=WEIGHTS)
    problem = Problem(X if "task" in settings else storage(X), Y, weights=WEIGHTS, **settings)
    assert worst_gap(problem, Fit(ALPHA, model.coef_, model.intercept_)) < 1e-11
    assert worst_gap(problem, Fit(ALPHA, model.coef_ * 1.01, model.intercept_)) > 1e-6
    # Moving the intercept by d adds d^2 / 2 to the objective.
    shifted = worst_gap(problem, Fit(ALPHA, model.coef_, model.intercept_ + 0.1))
    assert shifted == pytest.approx(0.1**2 / np.cov(Y, aweights=WEIGHTS, bias=True))


def test_gap_honours_factors_and_bounds():
    factors = np.linspace(0.5, 2, 8)
    # For coefficients that cannot be negative, the penalty is linear and folds into a bounded least squares.
    centred = X - X.mean(axis=0)
    target = Y - Y.mean() - len(Y) * ALPHA * np.linalg.pinv(centred).T @ factors
    coefs = optimize.lsq_linear(centred, target, bounds=(0, 0.3), method="bvls").x
    fit = Fit(ALPHA, coefs, Y.mean() - X.mean(axis=0) @ coefs)
    problem = Problem(X, Y, factors=factors, bounds=(0, 0.3))
    assert worst_gap(problem, fit) < 1e-11
    assert worst_gap(replace(problem, bounds=(0, 1)), fit) > 1e-6
    assert worst_gap(replace(problem, bounds=(0, 0.2)), fit) == np.inf


def test_gap_of_an_answer_with_nan_is_infinite():
    assert worst_gap(Problem(X, Y), Fit(ALPHA, np.full(8, np.nan))) == np.inf
