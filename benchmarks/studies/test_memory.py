"""Peak added memory: large sparse fits, dense fits in every layout, and a label column with many levels."""

from dataclasses import replace

import numpy as np
import pytest

from contenders import FASTREG
from harness.data import Dense, Labelled, Sparse
from harness.job import FOLDS, Job
from harness.session import entries

HUGE = Sparse(100_000, 1_000_000)
MANY_LEVELS = Labelled(1_000_000, 10, levels=(("store", 5000),))


def dense_job(task: str, order: str, dtype: str) -> Job:
    """A dense fit may add a quarter of X, plus the moments: one set, or one for each fold."""
    data = Dense(500_000, 100, order=order, dtype=dtype)
    moments = 8 * (data.columns + 1) ** 2 * (FOLDS if task == "cv" else 1)
    goal = data.rows * data.columns * np.dtype(dtype).itemsize / 4 + moments
    return Job(f"dense_{task}_{order}_{dtype}", task, data, memory_goal=goal)


JOBS = [
    Job("sparse_path", "path", HUGE, depth=0.05, memory_goal=2e9),
    Job("sparse_ridge", "ridge", HUGE, memory_goal=2e9),
    *(
        dense_job(task, order, dtype)
        for task in ("single", "cv")
        for order in "CF"
        for dtype in ("float32", "float64")
    ),
    *(Job(f"many_levels_cv_{form}", "cv", replace(MANY_LEVELS, form=form)) for form in ("category", "text")),
]


@pytest.mark.parametrize(("job", "contender"), entries(JOBS, [FASTREG]))
def test_memory(compare, job, contender):
    compare(job, contender, limit=600)
