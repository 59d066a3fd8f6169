"""Shapes and options beyond the main table, where a change of method could hide a cliff.

Peers run twice: at their default tolerance, and made to reach ours.
"""

import os
from dataclasses import replace

import numpy as np
import pytest

from contenders import FASTREG, PEER
from harness.data import COLLINEAR, MID, TABLE, TALL, WIDE, Dense, Real
from harness.job import Job
from harness.results import DEFAULT_GAP
from harness.session import entries

BIGMART = Real(4650, 38, "bigmart_train.csv", "Item_Outlet_Sales", exclude=("Item_Identifier",))
WINE = Real(1599, 11, "winequality-red.csv", "quality", separator=";")
RIBOFLAVIN = Real(71, 4088, "riboflavin.csv.gz", "y", exclude=("sample",))

JOBS = [
    Job("square_dense_solution", "path", Dense(1000, 1000, true_terms=1000)),
    Job("rows_just_above_columns", "path", Dense(1050, 1000, true_terms=100)),
    Job("rows_just_below_columns", "path", Dense(950, 1000, true_terms=100)),
    Job("square_cv", "cv", Dense(400, 400, true_terms=400)),
    Job("correlation_099_tall", "path", replace(COLLINEAR, correlation=0.99)),
    Job("correlation_099_wide", "path", replace(WIDE, correlation=0.99)),
    *(
        Job(f"mix_{mix}_{name}", "path", data, l1_ratio=mix)
        for mix in (0.01, 0.1)
        for name, data in (("collinear", COLLINEAR), ("wide", WIDE))
    ),
    *(
        job
        for name, data in (("tall", TALL), ("wide", WIDE))
        for job in (
            Job(f"c_order_{name}", "path", replace(data, order="C")),
            Job(f"float32_{name}", "path", replace(data, dtype="float32")),
            Job(f"weights_{name}", "path", data, weighted=True),
            Job(f"nonnegative_{name}", "path", data, bounds=(0, np.inf)),
            Job(f"one_thread_{name}", "path", data, threads=1),
        )
    ),
    Job("one_thread_mid", "path", MID, threads=1),
    Job("ten_times_the_rows", "path", replace(TALL, rows=1_000_000)),
    Job("text_columns_cv", "cv", replace(TABLE, rows=20_000, form="text")),
    Job("polars_cv", "cv", replace(TABLE, rows=20_000, form="polars")),
    Job("bigmart_cv", "cv", BIGMART),
    Job("wine_cv", "cv", WINE),
    Job("riboflavin_cv", "cv", RIBOFLAVIN),
]

DESCENT = [PEER[name] for name in ("glmnet", "sklearn_gram", "sklearn")]
CONTENDERS = [FASTREG, *DESCENT, PEER["sklearn_lars"], *(peer.at(DEFAULT_GAP) for peer in DESCENT)]


@pytest.mark.parametrize(("job", "contender"), entries(JOBS, CONTENDERS))
def test_shapes(compare, job, contender):
    if isinstance(job.data, Real) and "FASTREG_SHARED" not in os.environ:
        pytest.skip("FASTREG_SHARED does not name the folder of real data")
    compare(job, contender)
