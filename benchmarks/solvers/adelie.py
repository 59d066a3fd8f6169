"""adelie. Its own cross-validation draws its own folds and alphas, so the common loop is used."""

from functools import partial
from typing import Any

import adelie
import numpy as np
from scipy import sparse

from harness.problem import Fit, Problem
from harness.stopwatch import Run
from solvers._paths import cross_validate

VERSION = f"adelie {adelie.__version__}"


def path(problem: Problem, run: Run) -> Fit:
    state = run.time(lambda: _solve(problem, run, problem.X, problem.y, problem.alphas))
    return Fit(state.lmdas, state.betas, state.intercepts)


single = path


def cv(problem: Problem, run: Run) -> Fit:
    solve = partial(_solve, problem, run)
    return run.time(lambda: cross_validate(lambda *arguments: solve(*arguments).betas, problem))


def _solve(problem: Problem, run: Run, X: Any, y: np.ndarray, alphas: np.ndarray) -> Any:
    return adelie.grpnet(
        adelie.matrix.sparse(X, n_threads=run.threads) if sparse.issparse(X) else X,
        adelie.glm.gaussian(y),
        alpha=problem.l1_ratio,
        lmda_path=alphas,
        early_exit=False,
        n_threads=run.threads,
        progress_bar=False,
        **run.tolerance_as("tol"),
    )
