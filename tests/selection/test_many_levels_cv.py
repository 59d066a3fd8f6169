"""Cross-validation and paths on many levels, and on numbers that are nearly all zeros."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastreg as fr
from fastreg._base import Workers
from fastreg._data.encoding.design import Design
from fastreg._data.thinning import thinned
from tests.label_tables import label_table
from tests.referee import gap_of
from tests.routes import route

TABLE = label_table(1500, [300, 80, 4], is_uneven=True)
FOLDS = np.arange(1500) % 5


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("weights", [None, np.resize([1, 0, 2.5], 1500)])
def test_the_method_changes_neither_grid_nor_errors_nor_degrees_of_freedom(l1_ratio, weights):
    models = []
    for name in "moments", "sparse Gram":
        with route(name):
            models.append(fr.ElasticNetCV(l1_ratio, alphas=30, cv=FOLDS).fit(TABLE, "y", weights))
    dense, sparse = models
    # Levels that occur only together can share a lasso's coefficient in any way.
    assert_allclose(sparse.cv_results_["alpha"], dense.cv_results_["alpha"], rtol=1e-8)
    assert_allclose(sparse.cv_results_["mse"], dense.cv_results_["mse"], rtol=1e-6 if l1_ratio < 1 else 1e-2)
    if l1_ratio < 1:
        assert_allclose(sparse.path_.df, dense.path_.df, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("seed", range(4))
def test_a_grid_that_ends_early_holds_the_minimum_of_the_whole_one(l1_ratio, seed):
    table = label_table(1500, [300, 80], seed)
    table["y"] += np.random.default_rng(seed).normal(0, 2, 1500)
    model = fr.ElasticNetCV(l1_ratio).fit(table, "y")
    alphas = model.path_.alphas
    assert len(alphas) < 100
    whole = alphas[0] * (alphas[1] / alphas[0]) ** np.arange(100)
    assert fr.ElasticNetCV(l1_ratio, alphas=whole).fit(table, "y").alpha_ == pytest.approx(model.alpha_)


def test_a_grid_does_not_end_before_a_small_difference_of_columns_enters():
    rng = np.random.default_rng(0)
    table = label_table(3000, [100], n_numbers=0)
    table["start"] = rng.normal(0, 1e3, 3000)
    table["end"] = table["start"] + rng.normal(size=3000)
    table["y"] = 3 * (table["end"] - table["start"]) + rng.normal(size=3000)
    assert fr.LassoCV().fit(table, "y").cv_results_["mse"].min() < 1.2


@pytest.mark.parametrize("n_levels", [1500, 2500])
def test_a_grid_reaches_rare_levels_also_when_they_outnumber_the_rows(n_levels):
    table = label_table(3000, [n_levels] * 2)
    table["y"] += 5 * table["x0"]
    on_numbers = fr.LassoCV().fit(table[["x0", "x1", "y"]], "y").cv_results_["mse"].min()
    assert fr.LassoCV().fit(table, "y").cv_results_["mse"].min() < 0.93 * on_numbers


def counts(order):
    rng = np.random.default_rng(0)
    X = rng.poisson(0.02, (1200, 200)).astype(float)
    X[:, 7] = 1e6 + rng.normal(size=1200)
    return np.asarray(X, order=order), X[:, :20].sum(axis=1) + rng.normal(size=1200)


@pytest.mark.parametrize("order", "CF")
def test_columns_that_are_nearly_all_zeros_are_stored_sparsely(order):
    X, _ = counts(order)
    with Workers() as workers:
        design = thinned(Design(X), workers)
    assert (design.n_dense, design.n_sparse) == (1, 199)
    assert (np.hstack([design.dense, design.sparse.toarray()]) == X[:, design.positions]).all()


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame])
def test_such_columns_keep_their_order_and_their_options(form):
    X, y = counts("F")
    factors = np.linspace(0.5, 2, 200)
    model = fr.LassoCV(penalty_factor=factors, bounds=(0, np.inf)).fit(form(X), y)
    assert gap_of(model, X, y) <= 1e-8
    centred = X - X.mean(axis=0)
    expected = np.linalg.lstsq(centred, y - y.mean(), rcond=None)[0]
    assert_allclose(fr.LinearRegression().fit(form(X), y).coef_, expected, atol=1e-8)


def test_a_gap_among_such_columns_is_named():
    X, y = counts("C")
    X[5, 150] = np.nan
    with pytest.raises(ValueError, match="x150"):
        fr.Lasso().fit(X, y)
