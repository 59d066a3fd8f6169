import tracemalloc

import numpy as np
import pytest
import scipy.sparse

import fastreg as fr
from fastreg._solvers.costs import Method
from tests.problems import correlated
from tests.referee import gap_of
from tests.routes import route


@pytest.fixture
def small_budget(monkeypatch):
    monkeypatch.setenv("FASTREG_MEMORY_GB", "0.02")


@pytest.fixture(scope="module")
def square():
    """Its cross-products, by rows or by columns, take 18 MB a copy."""
    return correlated(1600, 1500)


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "model", [fr.LassoCV([1, 0.3, 0.1], cv=3), fr.ElasticNet(0.2), fr.Ridge(3000)], ids=repr
)
def test_a_fit_whose_moments_exceed_the_budget_works_from_the_rows(small_budget, square, model):
    assert peak_bytes(lambda: model.fit(*square)) < 10e6
    assert gap_of(model, *square) <= 1e-8


def test_a_working_set_too_large_to_factor_is_solved_iteratively(small_budget):
    X, y = correlated(100, 1200)
    model = fr.ElasticNet(1, 0.002)
    assert peak_bytes(lambda: model.fit(X, y)) < 20e6
    assert np.count_nonzero(model.coef_) > 900
    assert gap_of(model, X, y) <= 1e-8


@pytest.mark.parametrize(
    ("call", "remedy"),
    [
        (lambda X, y: fr.RidgeCV(cv="loo").fit(X, y), "k-fold"),
        (lambda X, y: fr.Ridge().path(X, y, np.arange(5000)), "fewer alphas"),
        (lambda X, y: fr.Lasso().path(X, y, 10**12), "fewer alphas"),
        (lambda X, y: fr.LassoCV(10**12).fit(X, y), "fewer alphas"),
        (lambda X, y: fr.Lasso().fit(scipy.sparse.coo_array((1600, 10**12)), y), "empty part"),
    ],
)
def test_what_cannot_fit_is_refused_before_it_is_allocated(small_budget, square, call, remedy):
    def refused():
        with pytest.raises(MemoryError, match=f"would need .* GB.*{remedy}"):
            call(*square)

    assert peak_bytes(refused) < 5e6


def test_leave_one_out_uses_the_smaller_cross_products_even_when_a_plain_fit_would_not(small_budget):
    X, y = correlated(3000, 20)
    with route("rows", checked=False) as ran:
        model = fr.RidgeCV([10.0], cv="loo").fit(X, y)
    assert Method.ROWS not in ran
    assert model.cv_results_.equals(fr.RidgeCV([10.0], cv="loo").fit(X, y).cv_results_)


@pytest.mark.parametrize(
    "fit",
    [
        lambda alphas, *data: fr.LassoCV(alphas).fit(*data),
        lambda alphas, *data: fr.LassoCV(np.geomspace(1, 1e-3, alphas), cv=50, relax=[0, 1]).fit(*data),
        lambda alphas, *data: fr.RidgeCV(alphas).fit(*data),
        lambda alphas, *data: fr.RidgeCV(alphas, cv="loo").fit(*data),
        lambda alphas, *data: fr.ElasticNet().path(*data, alphas),
    ],
)
def test_any_number_of_alphas_stays_within_the_budget_or_is_refused(small_budget, fit):
    data, outcomes = correlated(600, 10), set()

    def attempt():
        try:
            outcomes.add(fit(alphas, *data) is not None)
        except MemoryError:
            outcomes.add(False)

    for alphas in 4 ** np.arange(4, 10):
        assert peak_bytes(attempt) < 20e6, alphas
    assert outcomes == {True, False}
