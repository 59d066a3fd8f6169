"""Damaged input, and the runs that are too long for every day: FASTREG_SLOW=1 turns those on."""

import gc
import os
import sys
import tracemalloc
from itertools import cycle, islice

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

import fastreg as fr
from tests.problems import correlated
from tests.referee import gap_of

slow = pytest.mark.skipif(os.environ.get("FASTREG_SLOW") != "1", reason="FASTREG_SLOW is not 1")


@pytest.mark.parametrize("form", ["csr", "csc", "coo"])
def test_a_damaged_sparse_matrix_is_refused_or_fitted_as_it_reads(form):
    X, y = correlated(12, 5)
    rng, outcomes = np.random.default_rng(0), set()
    for _ in range(150):
        matrix = scipy.sparse.coo_array(X * (X > 0)).asformat(form)
        part = getattr(matrix, rng.choice(["row", "col"] if form == "coo" else ["indices", "indptr"]))
        part[rng.integers(len(part))] = rng.choice([-(2**31), -1, 0, 3, 5, 12, 40, 2**31 - 1])
        try:
            model = fr.Lasso(0.1).fit(matrix, y)
        except ValueError as error:
            outcomes.add(str(error).partition(":")[0])
        else:
            outcomes.add("fitted" if gap_of(model, matrix, y) <= 1e-8 else "wrong")
    assert outcomes == {"fitted", "X is a malformed sparse matrix"}


@slow
def test_memory_does_not_grow_over_100_000_fits():
    tall, wide = correlated(30, 5), correlated(8, 200)
    sparse = scipy.sparse.csr_array(wide[0] * (wide[0] > 1)), wide[1]
    jobs = [
        (model, data) for model in (fr.Lasso(1), fr.ElasticNet(1), fr.Ridge()) for data in [tall] * 8 + [wide]
    ]
    jobs += [(fr.Lasso(1), sparse), (fr.LassoCV(3, cv=2), tall), (fr.RidgeCV(3, cv="loo"), wide)]

    def usage_after(count):
        for model, data in islice(cycle(jobs), count):
            model.fit(*data)
        gc.collect()
        return np.array([tracemalloc.get_traced_memory()[0], sys.getallocatedblocks()])

    # The kernels allocate through Python, so their memory is traced too.
    tracemalloc.start()
    try:
        settled = usage_after(3000)
        assert np.all(usage_after(100_000) - settled < [200_000, 2000])
    finally:
        tracemalloc.stop()


@slow
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("shape", [(2**25 + 1000, 64), (2**13 + 4, 2**18)], ids=["tall", "wide"])
def test_elements_beyond_2_to_the_31_are_read(shape, order):
    """Zeros that are never written take no memory, and their rows act as one row of great weight."""
    X, y = np.zeros(shape, np.float32, order), np.zeros(shape[0])
    X[-50:, -5:], y[-50:] = correlated(50, 5)
    model = fr.Lasso(1e-4).fit(X, y)
    weights = np.append(shape[0] - 50, np.ones(50))
    assert_allclose(model.coef_[-5:], fr.Lasso(1e-4).fit(X[-51:, -5:], y[-51:], weights).coef_, rtol=1e-7)
    assert np.count_nonzero(model.coef_) == np.count_nonzero(model.coef_[-5:]) > 2
