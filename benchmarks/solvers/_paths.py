"""For peers whose path function has no intercept, or that cannot cross-validate on given folds and alphas."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from harness.problem import Fit, Problem

# (X, y, alphas) to coefficients, alphas by columns.
PathFunction = Callable[[Any, np.ndarray, np.ndarray], Any]


def column_means(X: Any) -> np.ndarray:
    return np.ravel(X.mean(axis=0))


def implicit_centring(X: Any) -> dict[str, np.ndarray]:
    """Keywords with which scikit-learn and celer centre sparse columns. Dense ones arrive centred."""
    return {"X_offset": column_means(X), "X_scale": np.ones(X.shape[1])} if sparse.issparse(X) else {}


def with_intercepts(problem: Problem, coefs: np.ndarray) -> Fit:
    return Fit(problem.alphas, coefs, problem.y.mean() - coefs @ column_means(problem.X))


def cross_validate(solve: PathFunction, problem: Problem) -> Fit:
    """Run a path on each centred training set, then on all rows down to the best alpha."""
    errors = np.zeros(len(problem.alphas))
    for train, test in problem.splits():
        X, y = problem.X.T.take(train, axis=1).T, problem.y[train]  # Stays in Fortran order.
        means = column_means(X)
        X -= means
        coefs = solve(X, y - y.mean(), problem.alphas)
        errors += ((problem.y[test] - y.mean() - coefs @ (problem.X[test] - means).T) ** 2).sum(axis=1)
    best = errors.argmin()
    return Fit(problem.alphas[best], solve(problem.X, problem.y, problem.alphas[: best + 1])[best])
