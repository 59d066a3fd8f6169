"""Cross-validating a generated stream. Time should follow its length, and memory should not."""

import time

import fastreg as fr
import numpy as np
import pandas as pd
import pytest

from harness.results import Measurement, Record
from harness.stopwatch import with_added_memory

CHUNK_ROWS = 100_000
TRUTH = np.where(np.arange(20) % 2, 0.0, np.linspace(-2, 2, 20))
SHORT, LONG = 10_000_000, 100_000_000


def chunks(count, seed):
    """Uniform columns, which are the cheapest to draw. The time includes drawing them."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        X = rng.random((len(TRUTH), CHUNK_ROWS)).T
        y = 3 + np.einsum("ij,j->i", X, TRUTH) + rng.standard_normal(CHUNK_ROWS)
        yield pd.DataFrame(X, copy=False).add_prefix("x").assign(y=y)


@pytest.mark.parametrize("rows", [SHORT, LONG])
def test_stream_recovers_the_true_coefficients(pytestconfig, setting, section, keep, rows):
    count = max(round(rows * pytestconfig.option.scale / CHUNK_ROWS), 1)
    name, streamed = f"cv_{rows}", count * CHUNK_ROWS
    start = time.perf_counter()
    model, memory = with_added_memory(lambda: fr.LassoCV().fit(chunks(count, pytestconfig.option.seed), "y"))
    seconds = time.perf_counter() - start

    baseline = f"cv_{SHORT}" if rows == LONG else None
    section[name] = Record(
        f"{streamed:,} x {len(TRUTH)}", streamed, setting, baseline=baseline, memory_goal=1e9
    )
    keep(name, "fastreg", Measurement("ok", [seconds], memory=memory, role="ours"))

    # A uniform column's standard deviation turns both the noise and the lasso's shrinkage into its units.
    allowed = (5 / np.sqrt(streamed) + model.alpha_) * np.sqrt(12)
    assert np.abs(model.coef_ - TRUTH).max() < allowed
    assert model.alpha_ < 0.01
