"""The solver's shortcuts start at sizes that most tests do not reach. None may change an answer."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastreg as fr
from fastreg._base.workers import Workers
from fastreg._data.reading import read_dataset
from fastreg._problem.moments import all_but_one, moments_by_set, moments_of
from tests.problems import correlated
from tests.referee import Referee


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("n_columns", [1, 7, 8, 9, 33, 128, 129, 256, 257])
def test_cross_products_are_right_at_every_width_of_strip(n_columns, order):
    X, y = correlated(1100, n_columns, 0.5)
    with Workers() as workers:
        moments = moments_of(read_dataset(np.asarray(X, order=order), {"y": y}), workers)
    expected = 1100 * np.cov(X, y, rowvar=False, bias=True)
    assert_allclose(moments.products, expected[:, :-1], atol=1e-9)


@pytest.mark.parametrize("outlier", [0, 1e9])
def test_training_moments_keep_their_digits_whatever_a_fold_holds(outlier):
    X, y = correlated(600, 4)
    X[0, 1] += outlier
    with Workers() as workers:
        folds = moments_by_set(read_dataset(X, {"y": y}), np.arange(0, 601, 100), workers)
    others = all_but_one(folds)[0](0)
    assert_allclose(others.products[:4], 500 * np.cov(X[100:], rowvar=False, bias=True), atol=1e-10)
    assert_allclose(others.means[:4], X[100:].mean(axis=0), atol=1e-7 if outlier else 1e-14)


@pytest.mark.parametrize("shape", [(330, 300), (250, 1500)], ids=["moments", "working sets"])
@pytest.mark.parametrize(
    "settings", [{"l1_ratio": 1}, {"l1_ratio": 0.3}, {"l1_ratio": 1, "bounds": (-0.2, 0.3)}], ids=str
)
def test_a_path_with_hundreds_of_competing_terms_is_optimal(shape, settings):
    X, y = correlated(*shape, 0.6, noise=3)
    path = fr.ElasticNet(**settings).path(X, y, np.geomspace(3, 2e-3, 25))
    assert np.count_nonzero(path.coefs[-1]) > 200
    assert (
        max(map(Referee(X, y, **settings).gap, path.alphas, path.coefs, path.intercepts, strict=True)) <= 1e-8
    )


def test_a_label_that_never_varies_gets_exactly_zero_under_weighted_folds():
    X, y = correlated(400, 2)
    weights = np.random.default_rng(1).uniform(size=400)
    table = pd.DataFrame(X, columns=["a", "b"]).assign(site="only", kind=np.resize(list("pqrstuvwxyz"), 400))
    with_site = fr.RidgeCV().fit(table, y, weights)
    without = fr.RidgeCV().fit(table.drop(columns="site"), y, weights)
    assert with_site.coefficients["site[only]"] == 0
    assert_allclose(with_site.cv_results_["mse"], without.cv_results_["mse"])


def test_fold_errors_survive_huge_coefficients_that_cancel():
    X, y = correlated(200, 3)
    X[:, 2] = X[:, 1] + 1e-7 * X[:, 2]
    folds = np.arange(200) % 4
    errors = [
        fr.LinearRegression()
        .fit(X[folds != fold], y[folds != fold])
        .evaluate(X[folds == fold], y[folds == fold])["mse"]
        for fold in range(4)
    ]
    for rows in X, [X[:90], X[90:]]:
        assert_allclose(fr.RidgeCV([0], cv=folds).fit(rows, y).cv_results_["mse"], np.mean(errors), rtol=1e-6)


def test_many_cores_do_not_multiply_large_results():
    with Workers(64) as workers:
        assert len(workers.split(10**6, 1e12)) == 64
        assert len(workers.split(10**6, 1e12, bytes_each=8 * 4000**2)) == 2
