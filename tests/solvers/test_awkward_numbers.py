"""Numbers that break other solvers."""

import re

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import fastreg as fr
from tests.loops import errors_by_loop, pairs_of
from tests.problems import STORAGES, correlated
from tests.referee import Referee, as_dense, gap_of
from tests.routes import route

FIXED = [fr.Ridge(), fr.Lasso(0.05), fr.ElasticNet(0.05)]
SEARCHES = [
    fr.RidgeCV(20, cv=3),
    fr.RidgeCV(20, cv="loo"),
    fr.LassoCV(20, cv=3),
    fr.ElasticNetCV(alphas=20, cv=3),
]
X, Y = correlated(60, 4, 0.3)


@pytest.fixture(params=FIXED + SEARCHES, ids=repr)
def model(request):
    return clone(request.param)


@pytest.fixture(params=FIXED, ids=repr)
def fixed(request):
    return clone(request.param)


@pytest.fixture(params=["moments", "rows"])
def either_route(request):
    # Bad data reaches no solver, and leave-one-out on tall data always takes the Gram matrix.
    with route(request.param, checked=not re.search("bad_data|loo", request.node.name)):
        yield


def slopes(model, *data):
    return model.fit(*data).coef_


def least_squares(X, y):
    spreads = X.std(axis=0)
    return np.linalg.lstsq((X - X.mean(axis=0)) / spreads, y - y.mean(), rcond=None)[0] / spreads


@pytest.mark.parametrize("unit", [1e7, 1e-7, 1e100, 1e-100])
def test_a_columns_unit_changes_only_its_own_coefficient(model, either_route, unit):
    units = np.array([1, unit, 1, 1])
    assert_allclose(slopes(model, X * units, Y) * units, slopes(model, X, Y), rtol=1e-7)


@pytest.mark.parametrize("cv", [3, "loo"])
def test_unstandardized_ridge_fits_spreads_of_1e7_and_1(either_route, cv):
    units = np.array([1, 1e7, 1, 1])
    model = fr.RidgeCV(cv=cv, standardize=False).fit(X * units, Y)
    assert_allclose(model.coef_ * units, least_squares(X, Y), atol=0.1)
    assert model.path_.df[-1] == pytest.approx(4, abs=1e-2)
    referee = Referee.of(model, X * units, Y)
    assert referee.path_gaps(model.path_).max() <= 1e-8
    if cv == "loo":
        assert_allclose(model.cv_results_["mse"], list(map(referee.leave_one_out, model.path_.alphas)))


@pytest.mark.parametrize("store", [np.asarray, scipy.sparse.csr_array])
def test_a_mean_of_1e9_costs_no_digits(model, either_route, store):
    shift = np.array([1e9, 0, 0, 0])
    shifted = X * (X > 0.5) + shift
    assert_allclose(slopes(model, store(shifted), Y), slopes(model, shifted - shift, Y), rtol=1e-6)


def test_a_mean_of_1e9_costs_no_digits_in_a_stream(fixed):
    table = pd.DataFrame(X + 1e9).assign(y=Y)
    chunks = (table[start : start + 7] for start in range(0, 60, 7))
    assert_allclose(slopes(fixed, chunks, "y"), slopes(fixed, X + 1e9 - 1e9, Y), rtol=1e-9)


def test_millions_of_whole_numbers_fit_the_same_in_float32():
    rng = np.random.default_rng(0)
    single = rng.integers(4990, 5010, (2_000_000, 2)).astype(np.float32)
    double = single.astype(float)
    y = double @ [1, -2] + rng.normal(size=len(single))
    assert_allclose(slopes(fr.Ridge(0), single, y), least_squares(double, y), rtol=1e-10)
    for model in (fr.Lasso(0.1), fr.ElasticNetCV()):
        assert_allclose(slopes(model, single, y), slopes(model, double, y), rtol=1e-12)


@pytest.mark.parametrize("storage", [*STORAGES, "memory-mapped"])
def test_storage_does_not_change_the_fit_nor_the_fit_the_data(model, either_route, storage, tmp_path):
    plain = np.round(8 * X) * (X > 0)
    np.save(tmp_path / "X.npy", plain)
    stored = STORAGES[storage](plain) if storage in STORAGES else np.load(tmp_path / "X.npy", mmap_mode="r")
    y, weights = Y.copy(), np.arange(60.0) % 3
    assert_allclose(slopes(model, stored, y, weights), slopes(model, plain, y, weights), rtol=1e-7)
    assert_array_equal(as_dense(stored), np.round(8 * X) * (X > 0))
    assert_array_equal([y, weights], [Y, np.arange(60) % 3])


@pytest.mark.parametrize("alpha", [0, 1e-12])
@pytest.mark.parametrize("standardize", [True, False])
def test_raw_powers_far_from_zero_get_the_least_squares_answer(fixed, either_route, alpha, standardize):
    x = np.linspace(100, 110, 200)
    powers, y = x[:, None] ** [1, 2, 3], np.sin(x / 2)
    fixed.set_params(alpha=alpha, standardize=standardize).fit(powers, y)
    cubic = np.polynomial.Polynomial.fit(x, y, 3)
    # Even 1e-12 shrinks coefficients this large by a few parts in 10,000.
    assert_allclose(fixed.coef_, cubic.convert().coef[1:], rtol=1e-3 if alpha else 1e-7)
    assert gap_of(fixed, powers, y) <= 1e-8


def test_a_cold_start_at_a_tiny_alpha_equals_the_end_of_a_path():
    X, y = correlated(100, 300, noise=0)
    alphas = fr.Lasso().path(X, y, 1).alphas[0] * np.geomspace(1, 1e-6, 60)
    cold = fr.Lasso(alphas[-1]).fit(X, y)
    assert_allclose(cold.coef_, fr.Lasso().path(X, y, alphas).coefs[-1], atol=1e-9)
    assert_allclose(cold.coef_, np.append([3, -2, 1.5, 1, -0.5], np.zeros(295)), atol=1e-4)


def test_a_constant_target_gives_the_intercept_alone(model, either_route):
    model.fit(X, np.full(60, 0.1), np.linspace(0.1, 3, 60))
    assert (model.intercept_, model.dual_gap_, list(model.coef_)) == (0.1, 0, [0] * 4)


def test_a_target_with_one_non_zero_value_is_fitted(model, either_route):
    y = np.arange(60) == 7
    assert gap_of(model.fit(X, y), X, y) <= 1e-8


@pytest.mark.parametrize("store", [np.asarray, scipy.sparse.csr_array])
def test_a_constant_column_gets_exactly_zero_under_random_weights(model, either_route, store):
    weights = np.random.default_rng(0).random(60)
    found = slopes(model, store(np.insert(X, 1, 0.1, axis=1)), Y, weights)
    assert found[1] == 0
    assert_allclose(np.delete(found, 1), slopes(model, X, Y, weights), rtol=1e-7)


@pytest.mark.parametrize("offset", [0, 5])
def test_ridge_splits_copies_evenly_and_the_lasso_shares_them_out(either_route, offset):
    copied = np.column_stack([X, X[:, 0] + offset])
    for alpha in (1, 1e-5, 0):
        ridge = slopes(fr.Ridge(alpha), copied, Y)
        assert ridge[0] == pytest.approx(ridge[4], rel=1e-7)
    lasso = slopes(fr.Lasso(0.01), copied, Y)
    assert_allclose([lasso[0] + lasso[4], *lasso[1:4]], slopes(fr.Lasso(0.01), X, Y), rtol=1e-8)


@pytest.mark.parametrize("shape", [(30, 1), (7, 6)])
def test_one_column_and_one_spare_row_are_fitted(model, shape):
    X, y = correlated(*shape)
    assert gap_of(model.fit(X, y), X, y) <= 1e-8


def test_one_row_gives_its_target(fixed):
    assert_array_equal(fixed.fit(X[:1], Y[:1]).predict(X[:3]), Y[[0, 0, 0]])


def test_a_zero_factor_frees_a_term_and_an_infinite_one_removes_it(model, either_route):
    model.set_params(penalty_factor=[0, 1, np.inf, 1]).fit(X, Y)
    assert model.coef_[2] == 0
    assert (Y - model.predict(X)) @ X[:, 0] == pytest.approx(0, abs=1e-8)
    assert max(model.dual_gap_, gap_of(model, X, Y)) <= 1e-8


def test_all_zero_factors_give_least_squares(model, either_route):
    assert_allclose(slopes(model.set_params(penalty_factor=[0] * 4), X, Y), least_squares(X, Y))


@pytest.mark.parametrize("search", [fr.RidgeCV, fr.LassoCV, fr.ElasticNetCV])
def test_whole_weights_equal_repeated_rows(search, either_route):
    weights, folds = np.arange(60) % 4, np.arange(60) % 5
    weighted = search(alphas=20, cv=folds).fit(X, Y, weights)
    repeated = search(alphas=20, cv=folds.repeat(weights)).fit(X.repeat(weights, axis=0), Y.repeat(weights))
    assert_allclose(
        weighted.cv_results_.drop(columns="nonzero"), repeated.cv_results_.drop(columns="nonzero")
    )
    assert_allclose(weighted.coefficients, repeated.coefficients)


@pytest.mark.parametrize("name", ["Ridge", "Lasso"])
@pytest.mark.parametrize("row", [0, 31])
def test_an_extreme_value_in_one_fold_spoils_no_other(either_route, name, row):
    spoilt, folds, alphas = X.copy(), np.arange(60) % 3, [50.0, 2.0, 0.1]
    spoilt[row, 3] = 1e12
    model = getattr(fr, f"{name}CV")(alphas, cv=folds).fit(spoilt, Y)
    mse, _ = errors_by_loop(getattr(fr, name)(), spoilt, Y, pairs_of(folds), alphas)
    assert_allclose(model.cv_results_["mse"], mse, rtol=1e-7)


def test_rows_sorted_by_the_target_do_not_mislead_the_default_folds():
    X, y = correlated(300, 4, noise=3)
    unsorted, X, y = fr.LassoCV().fit(X, y), X[y.argsort()], np.sort(y)
    models = (unsorted, fr.LassoCV().fit(X, y), fr.LassoCV(cv=np.arange(300) // 30).fit(X, y))
    honest, default, in_blocks = (model.cv_results_["mse"].min() for model in models)
    assert abs(default - honest) < (in_blocks - honest) / 5


@pytest.mark.parametrize("unit", [1e-3, 1e50, 1e-50])
def test_the_targets_unit_only_rescales_the_predictions(either_route, unit):
    dollars, other = (fr.ElasticNetCV([0, 0.5, 1], alphas=20, cv=3).fit(X, y) for y in (Y, Y * unit))
    assert_allclose(other.predict(X) / unit, dollars.predict(X))


@pytest.mark.parametrize("unit", [1e100, 1e-100])
def test_the_weights_unit_changes_nothing(either_route, unit):
    weights = np.linspace(0.1, 3, 60)
    for model in SEARCHES:
        assert_allclose(slopes(clone(model), X, Y, weights * unit), slopes(clone(model), X, Y, weights))


def with_value(values, value):
    spoilt = np.array(values, dtype=type(value))
    spoilt[(5, 2)[: spoilt.ndim]] = value
    return spoilt


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ((with_value(X, np.nan), Y), "X .*'x2' has NaN"),
        ((with_value(X, np.inf), Y), "X .*'x2' has infinity"),
        ((with_value(X, np.nan), Y, with_value(np.ones(60), 1e-300)), "X .*'x2' has NaN"),
        ((with_value(X, 1e200), Y), "too large"),
        ((X, with_value(Y, 1e200)), "y.* too large"),
        ((X, with_value(Y, np.nan)), "y has NaN"),
        ((X, with_value(Y, -np.inf)), "y has infinity"),
        ((X, Y, with_value(np.ones(60), np.nan)), "sample_weight has NaN"),
        ((X, Y, with_value(np.ones(60), -1.0)), "sample_weight is negative"),
        ((X, Y, np.zeros(60)), "sample_weight is zero in every row"),
        ((X, Y, np.ones(59)), "sample_weight has 59 rows, but X has 60"),
        ((X, Y[1:]), "y has 59 rows, but X has 60"),
        ((X[:0], Y[:0]), "X has no rows"),
        ((with_value(X, 1j), Y), "X holds complex"),
        ((X, with_value(Y, 1j)), "y holds complex"),
    ],
)
def test_bad_data_is_named(model, either_route, data, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*data)
