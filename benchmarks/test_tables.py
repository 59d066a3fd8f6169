"""Default estimators on real tables, each with its own grid, and absorbed effects."""

from dataclasses import replace

import pytest
from numpy.testing import assert_allclose

from contenders import FASTREG, PEER
from harness.job import Job
from harness.session import entries
from harness.tables import Panel, Source, public

RATINGS = public(Source("lme4/InstEval", "y", "s d studage lectage dept", labels="s d studage lectage dept"))
FLIGHT_COLUMNS = "dep_delay distance hour month air_time origin dest tailnum"
FLIGHTS = public(Source("nycflights13/flights", "arr_delay", f"{FLIGHT_COLUMNS} carrier"))
FEWER_FLIGHTS = public(Source("nycflights13/flights", "arr_delay", FLIGHT_COLUMNS))
GRANT_LABELS = "sponsor_code contract_value_band category_code month weekday"
GRANTS = public(Source("modeldata/grants_other", "class", without=GRANT_LABELS))
MEATS = public(Source("modeldata/meats", "fat", without="water protein"))
AIRCRAFT = {"absorbed": ("origin", "dest", "tailnum"), "clusters": "tailnum"}
PANEL = {"absorbed": ("worker", "firm", "year"), "clusters": "firm"}

JOBS = [
    Job("ridge_cv_ratings", "default_cv", RATINGS, 5, l1_ratio=0),
    Job("lasso_cv_ratings", "default_cv", RATINGS, 3),
    Job("ridge_cv_flights", "default_cv", FLIGHTS, 10, l1_ratio=0),
    Job("lasso_cv_flights", "default_cv", FLIGHTS, 50),
    Job("lasso_cv_grants", "default_cv", GRANTS, 5),
    Job("lasso_cv_meats", "default_cv", MEATS, 10),
    Job("absorb_flights", "absorb", FLIGHTS, 2, **AIRCRAFT),
    Job("absorb_flights_without_carrier", "absorb", FEWER_FLIGHTS, 2, **AIRCRAFT),
    Job("absorb_workers", "absorb", Panel(1_000_000, 5), 2, **PANEL),
    Job("absorb_workers_at_random", "absorb", Panel(1_000_000, 5, moving=1), **PANEL),
]

# The goals are for glmnet's own objective.
CONTENDERS = [
    replace(FASTREG, tasks=("default_cv",), options={"standardize": "all"}),
    replace(FASTREG, tasks=("default_cv",), name="fastreg_default_scale", role="variant"),
    replace(FASTREG, tasks=("absorb",)),
    PEER["glmnet"],
    PEER["fixest"],
]


@pytest.mark.parametrize(("job", "contender"), entries(JOBS, CONTENDERS))
def test_tables(compare, job, contender):
    measured = compare(job, contender, limit=600).measurements
    if contender.role == "peer" and "fastreg" in measured:
        ours, theirs = measured["fastreg"].figures, measured[contender.name].figures
        if job.task == "absorb":
            assert_allclose(ours, theirs, rtol=1e-5)
        else:
            assert ours[0] <= theirs[0] * (1 + 1e-4)  # the grids have other points
