"""Runs a solver in R. The data cross as binary files beforehand, and the clock is R's own."""

import subprocess
from collections.abc import Callable
from pathlib import Path

import numpy as np

from harness import PEERS
from harness.stopwatch import Run

RSCRIPT = PEERS / "r/bin/Rscript"


def version_of(package: str) -> str:
    code = f'cat("{package}", format(packageVersion("{package}")), "on R", format(getRversion()))'
    try:
        return subprocess.check_output([RSCRIPT, "-e", code], text=True)
    except (FileNotFoundError, subprocess.CalledProcessError) as error:
        raise ModuleNotFoundError("run benchmarks/install_peers.sh") from error


class Session:
    """A running script, which solves the problem once for each line that it reads."""

    def __init__(self, script: str, task: str, folder: Path) -> None:
        command = [RSCRIPT, script, task, folder]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(command, cwd=Path(__file__).parent, text=True, bufsize=1, **pipes)
        self.elapsed = 0.0
        self._reply()

    def solve(self) -> None:
        print(file=self.process.stdin)
        self.elapsed += float(self._reply())

    def _reply(self) -> str:
        if line := self.process.stdout.readline():
            return line
        raise RuntimeError("R stopped with an error")


def time_in_r(script: str, task: str, inputs: dict[str, object], run: Run) -> Callable[[str], np.ndarray]:
    """Returns a reader of the script's outputs. An input of None is left out."""
    for name, values in inputs.items():
        if values is not None:
            np.asarray(values, dtype=float).ravel(order="F").tofile(run.folder / name)
    session = Session(script, task, run.folder)
    run.time(session.solve, clock=lambda: session.elapsed)
    session.process.communicate()
    return lambda name: np.fromfile(run.folder / name)
