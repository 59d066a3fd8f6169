"""scikit-learn's LARS. Its knots are interpolated onto the common alphas, which is exact."""

import numpy as np
import sklearn
from sklearn.linear_model import LassoLars, lars_path

from harness.problem import Fit, Problem
from harness.stopwatch import Run
from solvers._paths import cross_validate

VERSION = f"scikit-learn {sklearn.__version__}"


def path(problem: Problem, run: Run) -> Fit:
    return Fit(problem.alphas, run.time(lambda: _solve(problem.X, problem.y, problem.alphas)))


def cv(problem: Problem, run: Run) -> Fit:
    return run.time(lambda: cross_validate(_solve, problem))


def single(problem: Problem, run: Run) -> Fit:
    model = LassoLars(problem.alphas[0], max_iter=_most_steps(problem.X), fit_path=False)
    run.time(lambda: model.fit(problem.X, problem.y))
    return Fit(problem.alphas, model.coef_, model.intercept_)


def _solve(X: np.ndarray, y: np.ndarray, alphas: np.ndarray) -> np.ndarray:
    rows, columns = X.shape
    gram = X.T @ X if rows > columns else None
    knots, _, coefs = lars_path(
        X, y, Gram=gram, method="lasso", alpha_min=alphas[-1], max_iter=_most_steps(X), copy_Gram=False
    )
    places = np.interp(-alphas, -knots, np.arange(len(knots)))
    before, after = np.floor(places).astype(int), np.ceil(places).astype(int)
    return (coefs[:, before] + (places - before) * (coefs[:, after] - coefs[:, before])).T


def _most_steps(X: np.ndarray) -> int:
    """The default of 500 would end the path early, and a huge limit allocates a huge array."""
    return 5 * min(X.shape)
