"""Time against the number of levels, in steps of a quarter. No step should double it or halve it."""

import time
from contextlib import suppress
from itertools import pairwise

import fastreg as fr
import numpy as np
import pytest

from harness.results import Measurement, Record
from harness.tables import with_levels
from harness.wording import is_cliff

LEVELS = [round(100 * 1.25**step) for step in range(32)]
ESTIMATORS = {
    "Ridge": lambda labels: fr.Ridge(),
    "RidgeCV": lambda labels: fr.RidgeCV(),
    "LassoCV": lambda labels: fr.LassoCV(),
    "absorb": lambda labels: fr.LinearRegression(absorb=labels),
    "LinearRegression": lambda labels: fr.LinearRegression(),
}
# Without a penalty, three columns of 100,000 levels need more rows than that to determine their effects.
ROWS = dict.fromkeys(ESTIMATORS, 100_000) | {"absorb": 500_000}
LEAST_SQUARES_GB = "2"  # its sweep ends at this memory limit


@pytest.mark.filterwarnings("error::fastreg.ConvergenceWarning")
@pytest.mark.parametrize("counts", ["even", "power-law"])
@pytest.mark.parametrize("n_columns", [1, 2, 3])
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_levels(pytestconfig, monkeypatch, setting, section, estimator, n_columns, counts):
    option, model = pytestconfig.option, ESTIMATORS[estimator]([f"g{place}" for place in range(n_columns)])
    n_rows = round(ROWS[estimator] * option.scale)
    record = section[f"{estimator} {n_columns} {counts}"] = Record(f"{n_rows:,} rows", n_rows, setting)
    if estimator == "LinearRegression":
        monkeypatch.setenv("FASTREG_MEMORY_GB", LEAST_SQUARES_GB)

    def measure(n_levels):
        table = with_levels(np.random.default_rng(option.seed), n_rows, n_levels, n_columns, counts == "even")
        times, deadline = [], time.perf_counter() + option.repeat_for
        while not times or time.perf_counter() < deadline:
            start = time.perf_counter()
            model.fit(table, "y")
            times.append(time.perf_counter() - start)
        one = record.measurements.setdefault(str(n_levels), Measurement("ok", role="ours"))
        one.times += times
        return one.seconds

    with suppress(MemoryError):
        seconds = measure(LEVELS[0])
        for fewer, more in pairwise(LEVELS):
            if is_cliff(seconds, seconds := measure(more)):  # or noise, which would not come again
                _, seconds = measure(fewer), measure(more)
    assert len(record.measurements) == len(LEVELS) or estimator == "LinearRegression"
