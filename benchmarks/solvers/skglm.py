"""skglm, compiled before anything is timed."""

from typing import Any

import numpy as np
import skglm
from scipy import sparse

from harness.problem import Fit, Problem
from harness.stopwatch import Run

VERSION = f"skglm {skglm.__version__}"


def path(problem: Problem, run: Run) -> Fit:
    coefs = run.time(
        lambda: _solve(problem.X, problem.y, problem.alphas, problem.l1_ratio, run.tolerance_as("tol"))
    )
    columns = problem.X.shape[1]
    return Fit(problem.alphas, coefs[:columns].T, coefs[columns] if sparse.issparse(problem.X) else 0)


single = path


def _solve(X: Any, y: np.ndarray, alphas: np.ndarray, l1_ratio: float, settings: dict) -> np.ndarray:
    # Dense columns arrive centred.
    model = skglm.ElasticNet(l1_ratio=l1_ratio, fit_intercept=sparse.issparse(X), **settings)
    return model.path(X, y, alphas)[1]


def _compile() -> None:
    X = np.random.default_rng(0).standard_normal((30, 50)).T
    for stored in (X, sparse.csc_matrix(X)):
        _solve(stored, X.sum(axis=1), np.array([0.1, 0.01]), 1.0, {})


_compile()
