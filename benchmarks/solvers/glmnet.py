"""R's glmnet, on ready dummies."""

from scipy import sparse

from harness.problem import Figures, Fit, Problem
from harness.stopwatch import Run
from solvers._r import time_in_r, version_of

VERSION = version_of("glmnet")


def path(problem: Problem, run: Run) -> Fit:
    read = time_in_r("glmnet.R", problem.task, _inputs(problem, run), run)
    return Fit(alphas := read("lambda"), read("beta").reshape(len(alphas), -1), read("a0"))


cv = single = path


def default_cv(problem: Problem, run: Run) -> Figures:
    return Figures(time_in_r("glmnet.R", problem.task, _inputs(problem, run), run)("error").tolist())


def _inputs(problem: Problem, run: Run) -> dict[str, object]:
    X = problem.X
    inputs = (
        {"values": X.data, "indices": X.indices, "starts": X.indptr} if sparse.issparse(X) else {"values": X}
    )
    return inputs | {
        "shape": X.shape,
        "y": problem.y,
        "alphas": problem.alphas,
        "l1_ratio": problem.l1_ratio,
        "bounds": problem.bounds,
        "folds": problem.folds,
        "weights": problem.weights,
        "tolerance": run.tolerance,
    }
