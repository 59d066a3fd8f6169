"""Time against accuracy: each solver is made to reach several gaps."""

import pytest

from contenders import FASTREG, PEER
from harness.data import COLLINEAR, WIDE
from harness.job import Job
from harness.session import entries

JOBS = [Job("lasso_path_collinear", "path", COLLINEAR), Job("lasso_path_wide", "path", WIDE)]
TUNABLE = [FASTREG, *(PEER[name] for name in ("glmnet", "sklearn", "sklearn_gram", "adelie", "celer"))]
CONTENDERS = [
    *(contender.at(gap) for contender in TUNABLE for gap in (1e-2, 1e-4, 1e-6, 1e-8)),
    PEER["sklearn_lars"],
]


@pytest.mark.parametrize(("job", "contender"), entries(JOBS, CONTENDERS))
def test_accuracy(compare, job, contender):
    compare(job, contender, limit=8)
