"""R's fixest, on a data frame of factors."""

import numpy as np

from harness.problem import Figures, Problem
from harness.stopwatch import Run
from solvers._r import time_in_r, version_of

VERSION = version_of("fixest")


def absorb(problem: Problem, run: Run) -> Figures:
    names = list(problem.table.codes)
    inputs = {
        "y": problem.y,
        "numbers": problem.table.numbers,
        "codes": np.column_stack(list(problem.table.codes.values())),
        "absorbed": list(map(names.index, problem.absorbed)),
        "clusters": names.index(problem.clusters),
        "threads": run.threads,
    }
    return Figures(time_in_r("fixest.R", problem.task, inputs, run)("figures").tolist())
