"""What weights, penalty factors, bounds and many targets cost, next to the plain fit."""

from dataclasses import replace

import pytest

from contenders import FASTREG
from harness.data import COLLINEAR, TALL, WIDE
from harness.job import Job
from harness.session import entries

PLAIN = [
    Job("path_tall", "path", TALL),
    Job("path_collinear", "path", COLLINEAR),
    Job("path_wide", "path", WIDE),
    Job("cv_tall", "cv", TALL),
]
OPTIONS = {
    "plain": {},
    "weights": {"weighted": True},
    "factors": {"factors": True},
    "bounds": {"bounds": (-0.1, 0.1)},  # Tight enough to hold the largest coefficients.
}
JOBS = [
    *(
        replace(
            job, name=f"{job.name}_{name}", baseline=f"{job.name}_plain" if settings else None, **settings
        )
        for job in PLAIN
        for name, settings in OPTIONS.items()
    ),
    Job("ridge_1_target", "ridge", TALL),
    Job("ridge_50_targets", "ridge", replace(TALL, targets=50), baseline="ridge_1_target"),
]


@pytest.mark.parametrize(("job", "contender"), entries(JOBS, [FASTREG]))
def test_options(compare, job, contender):
    compare(job, contender)
