"""Time against the number of rows. Ten times the rows should cost at most about ten times the time."""

import pytest

from contenders import FASTREG, PEER
from harness.data import Dense
from harness.job import Job
from harness.session import entries

JOBS = [
    Job(f"{task}_{rows}", task, Dense(rows, 100), baseline=f"{task}_{rows // 10}")
    for task in ("path", "cv")
    for rows in (1000, 10_000, 100_000, 1_000_000)
]


@pytest.mark.parametrize(("job", "contender"), entries(JOBS, [FASTREG, PEER["sklearn_gram"], PEER["glmnet"]]))
def test_scaling(compare, job, contender):
    compare(job, contender, limit=30)
