"""celer, through `celer_path`: its cross-validating estimator does not run under scikit-learn 1.9."""

from functools import partial
from typing import Any

import celer
import numpy as np

from harness.problem import Fit, Problem
from harness.stopwatch import Run
from solvers._paths import cross_validate, implicit_centring, with_intercepts

VERSION = f"celer {celer.__version__}"


def path(problem: Problem, run: Run) -> Fit:
    return with_intercepts(
        problem, run.time(lambda: _solve(problem, run, problem.X, problem.y, problem.alphas))
    )


single = path


def cv(problem: Problem, run: Run) -> Fit:
    return run.time(lambda: cross_validate(partial(_solve, problem, run), problem))


def _solve(problem: Problem, run: Run, X: Any, y: np.ndarray, alphas: np.ndarray) -> np.ndarray:
    # The tolerance and the pruning that celer's estimators default to.
    settings = {"tol": run.tolerance or 1e-4, "prune": True, "max_iter": 100} | implicit_centring(X)
    return celer.celer_path(X, y, "lasso", alphas=alphas, l1_ratio=problem.l1_ratio, **settings)[1].T
