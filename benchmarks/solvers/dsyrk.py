"""The floor for tall jobs: X'X once, on every core."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from threadpoolctl import threadpool_limits

from harness import CORES
from harness.problem import Problem
from harness.stopwatch import Run

VERSION = ""


def path(problem: Problem, run: Run) -> None:
    """Split the rows over `run.threads` threads, and leave the remaining cores to BLAS."""
    blocks = np.array_split(problem.X, run.threads)
    with threadpool_limits(CORES // run.threads), ThreadPoolExecutor(run.threads) as pool:
        # NumPy hands a matrix times its own transpose to dsyrk, and releases the GIL.
        run.time(lambda: sum(pool.map(lambda block: block.T @ block, blocks)))


cv = single = ridge = ridge_loo = least_squares = path
