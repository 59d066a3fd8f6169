"""R's glmnet. The data cross as binary files beforehand, and the clock is R's own."""

import subprocess
from pathlib import Path

import numpy as np
from scipy import sparse

from harness import PEERS
from harness.problem import Fit, Problem
from harness.stopwatch import Run

RSCRIPT = PEERS / "glmnet/bin/Rscript"
if not RSCRIPT.exists():
    raise ModuleNotFoundError("run benchmarks/install_peers.sh")
VERSION = subprocess.check_output(
    [RSCRIPT, "-e", 'cat("glmnet", format(packageVersion("glmnet")), "on R", format(getRversion()))'],
    text=True,
)


class Session:
    """A running glmnet.R, which solves the problem once for each line that it reads."""

    def __init__(self, task: str, folder: Path) -> None:
        command = [RSCRIPT, Path(__file__).with_suffix(".R"), task, folder]
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
        )
        self.elapsed = 0.0
        self._reply()

    def solve(self) -> None:
        print(file=self.process.stdin)
        self.elapsed += float(self._reply())

    def _reply(self) -> str:
        if line := self.process.stdout.readline():
            return line
        raise RuntimeError("R stopped with an error")


def path(problem: Problem, run: Run) -> Fit:
    for name, values in _inputs(problem, run).items():
        np.asarray(values, dtype=float).ravel(order="F").tofile(run.folder / name)
    session = Session(problem.task, run.folder)
    run.time(session.solve, clock=lambda: session.elapsed)
    session.process.communicate()
    alphas, coefs, intercepts = (np.fromfile(run.folder / name) for name in ("lambda", "beta", "a0"))
    return Fit(alphas, coefs.reshape(len(alphas), -1), intercepts)


cv = single = path


def _inputs(problem: Problem, run: Run) -> dict[str, object]:
    X = problem.X
    inputs = (
        {"values": X.data, "indices": X.indices, "starts": X.indptr} if sparse.issparse(X) else {"values": X}
    )
    inputs |= {
        "shape": X.shape,
        "y": problem.y,
        "alphas": problem.alphas,
        "l1_ratio": problem.l1_ratio,
        "bounds": problem.bounds,
        "folds": problem.folds,
        "weights": problem.weights,
        "tolerance": run.tolerance,
    }
    return {name: values for name, values in inputs.items() if values is not None}
