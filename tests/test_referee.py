import numpy as np
import pytest
from scipy.optimize import lsq_linear

from tests.problems import correlated
from tests.referee import Referee

# Orthogonal columns of mean 0 and standard deviation 1, so each coefficient has a closed form.
X = np.array([[1.0, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])
Y = 10 + X @ [3, -2, 0.25]

KNOWN_ANSWERS = {
    "lasso": ({}, 0.5, [2.5, -1.5, 0]),
    "least squares": ({}, 0, [3, -2, 0.25]),
    "ridge": ({"l1_ratio": None}, 4, [1.5, -1, 0.125]),
    "elastic net": ({"l1_ratio": 0.5, "standardize": False}, 2, [1, -0.5, 0]),
    "factors": ({"penalty_factor": [2, np.inf, 0]}, 0.5, [2, 0, 0.25]),
    "bounds": ({"bounds": (-1, np.inf)}, 0.5, [2.5, -1, 0]),
}


@pytest.mark.parametrize("name", KNOWN_ANSWERS)
def test_the_known_answer_passes_and_every_neighbour_fails(name):
    settings, alpha, coefs = KNOWN_ANSWERS[name]
    referee, coefs = Referee(X, Y, **settings), np.array(coefs, dtype=float)
    assert referee.gap(alpha, coefs, 10) < 1e-14
    assert referee.gap(alpha, coefs, 10.001) > 1e-8
    for step in 1e-3 * np.vstack([np.eye(3), -np.eye(3)]):
        assert referee.gap(alpha, coefs + step, 10) > 1e-8
    assert referee.gap(alpha, coefs * np.nan, 10) == np.inf


def test_standardizing_penalises_the_coefficient_times_the_spread():
    scaled, coefs = X * [100, 1, 1], np.array([0.025, -1.5, 0])
    assert Referee(scaled, Y).gap(0.5, coefs, 10) < 1e-14
    assert Referee(scaled, Y, standardize=False).gap(0.5, coefs, 10) > 1e-3


def test_without_an_intercept_only_zero_will_do_for_it():
    referee, coefs = Referee(X, Y, fit_intercept=False), np.array([2.5, -1.5, 0])
    assert referee.gap(0.5, coefs, 0) < 1e-14
    assert referee.gap(0.5, coefs, 10) > 0.1


def test_the_gap_is_never_below_the_distance_from_scipys_weighted_bounded_minimum():
    X, y = correlated(30, 6, 0.9)
    rng = np.random.default_rng(1)
    weights = rng.integers(0, 4, 30)
    rows, values = np.repeat(X, weights, axis=0), np.repeat(y, weights)
    best = lsq_linear(rows, values, (-1, 2), method="bvls", tol=1e-14)
    referee = Referee(X, y, weights, fit_intercept=False, bounds=(-1, 2))
    assert referee.gap(0, best.x, 0) < 1e-12
    for size in 10.0 ** np.arange(-3, 2):
        coefs = np.clip(best.x + size * rng.normal(size=6), -1, 2)
        distance = (np.square(values - rows @ coefs).sum() - 2 * best.cost) / (values @ values)
        assert referee.gap(0, coefs, 0) >= distance * (1 - 1e-6) > 0
