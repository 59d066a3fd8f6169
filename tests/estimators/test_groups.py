import datetime
import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import TimeSeriesSplit

import fastreg as fr
from fastreg._estimators.base import Estimator
from fastreg._solvers import costs
from fastreg._solvers.costs import Method

FIXED = [fr.LinearRegression(), fr.Ridge(2.0), fr.Lasso(0.05), fr.ElasticNet(0.05)]
VALIDATED = [fr.RidgeCV(8, cv=3), fr.LassoCV(8, cv=3), fr.ElasticNetCV([0, 0.5], alphas=8, cv=3)]


def shops(n_groups=6, size=30, labels=False, seed=0):
    rng = np.random.default_rng(seed)
    n_rows = n_groups * size
    table = pd.DataFrame({"shop": rng.permutation(n_rows) % n_groups, "price": rng.normal(5, 2, n_rows)})
    if labels:
        table["day"] = rng.choice(["mon", "tue", "wed"], n_rows)
    table["ads"], table["rain"] = rng.normal(size=n_rows), rng.random(n_rows) < 0.5
    table["sales"] = table["price"] * (table["shop"] % 5 - 2) + table["ads"] + rng.normal(size=n_rows)
    return table


def awkward_shops(labels):
    """A trouble in each group but the first four."""
    table = shops(22, labels=labels).assign(weight=lambda table: 1.0 + np.arange(len(table)) % 3)
    rows = [table.index[table["shop"] == shop] for shop in range(22)]
    table.loc[rows[4], "price"] = 0.1
    table.loc[rows[5], "ads"] = 0.0
    table.loc[rows[6], "ads"] = table.loc[rows[6], "price"] + 5
    table.loc[rows[7], "sales"] = 3.0
    table.loc[rows[8], "price"] += 1e9
    table.loc[rows[9][0], "price"] = np.nan
    table.loc[rows[10][0], "ads"] = np.inf
    table.loc[rows[11][0], "sales"] = np.nan
    table.loc[rows[12], "weight"] = 0.0
    table.loc[rows[13][:9], "weight"] = 0.0
    table.loc[rows[14][0], "weight"] = -1.0
    table.loc[rows[15], "price"] = np.nan
    table.loc[rows[16], "ads"] *= 1e200
    if labels:
        table.loc[table["shop"].isin([1, 2, 3, 4]) & (table["day"] == "mon"), "day"] = "tue"
        table.loc[table["shop"].isin([0, 13, 17]) & (table["day"] == "mon"), "weight"] = 0.0
        table.loc[rows[18][:3], "day"] = None
    return table.drop([*rows[19][1:], *rows[20][2:], *rows[21][4:]])


def assert_same_fit(found, plain):
    assert type(found) is type(plain)
    assert found.terms_ == plain.terms_
    assert found.n_dropped_ == plain.n_dropped_
    assert_array_equal(found.feature_names_in_, plain.feature_names_in_)
    assert_allclose(found.coefficients, plain.coefficients, rtol=1e-7, atol=1e-9)
    assert np.max(found.dual_gap_) <= 1e-8
    if hasattr(plain, "cv_results_"):
        pd.testing.assert_frame_equal(found.cv_results_, plain.cv_results_, rtol=1e-9)


def assert_equals_loop(estimator, table, y="sales", by="shop", **arguments):
    with warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", ".*could not be fitted")
        result = fr.fit_groups(estimator, table, y, by, **arguments)
    assert len(caught) == bool(result.failures)
    # A label that only rows without weight have is unseen.
    if "sample_weight" in arguments:
        predicted = (table["weight"] != 0).to_numpy()
    else:
        predicted = np.ones(len(table), dtype=bool)
    coefficients, predictions, failures = result.coefficients, np.full(table[y].shape, np.nan), {}
    predictions[predicted] = result.predict(table[predicted])
    for key, places in table.groupby(by).indices.items():
        rows = table.iloc[places].drop(columns=by)
        try:
            # A plain fit would take a column for empty that only this group lacks.
            if rows["price"].isna().all() and getattr(estimator.encoder, "missing", None) != "impute":
                raise ValueError
            plain = clone(estimator).fit(rows, y, **arguments)
        except ValueError:
            failures[key] = None
            assert np.isnan(predictions[places]).all()
            continue
        assert_same_fit(result[key], plain)
        own = coefficients.loc[key].T.dropna()
        assert len(own) == len(plain.coefficients)
        assert_array_equal(own[plain.coefficients.index] if own.ndim == 1 else own, result[key].coefficients)
        # A mean of 1e9 leaves seven decimals.
        rows, places = rows[predicted[places]], places[predicted[places]]
        assert_allclose(predictions[places], plain.predict(rows), rtol=1e-7, atol=1e-5 * (key == 8) + 1e-9)
    assert list(result.failures) == list(failures)
    assert len(result) + len(failures) == table.groupby(by).ngroups
    return result


@pytest.fixture
def methods():
    """Those that run during the test."""
    with costs.route({}) as ran:
        yield ran


@pytest.mark.parametrize("labels", [False, True])
@pytest.mark.parametrize("estimator", FIXED + VALIDATED, ids=repr)
def test_awkward_groups_equal_a_loop_of_plain_fits(estimator, labels):
    result = assert_equals_loop(estimator, awkward_shops(labels), sample_weight="weight")
    assert {9, 10, 11, 12, 14, 15, 16} <= set(result.failures)
    assert all(shop in result for shop in (*range(9), 13))


@pytest.mark.parametrize(
    "estimator",
    [
        fr.LinearRegression(fit_intercept=False),
        fr.Ridge(0.0),
        fr.Ridge(3.0, standardize=False, fit_intercept=False),
        fr.Ridge(3.0, penalty_factor={"price": 0, "ads": np.inf}),
        fr.Lasso(0.0),
        fr.Lasso(0.3, penalty_factor=0),
        fr.Lasso(0.3, relax=0.6, standardize=False),
        fr.Lasso(0.0, bounds=(-1, 0.5)),
        fr.Lasso(0.1, bounds={"price": (0, None)}, penalty_factor={"ads": 0, "rain": np.inf}),
        fr.ElasticNet(0.3, 0.0, relax=0.5),
        fr.ElasticNet(0.3, 0.0, bounds=(0, 1), fit_intercept=False),
    ],
    ids=repr,
)
def test_every_option_equals_a_loop_of_plain_fits(estimator):
    table = awkward_shops(labels=False)
    # Two or four rows, or a copied column, leave an unpenalised refit more than one answer.
    assert_equals_loop(estimator, table[~table["shop"].isin([6, 8, 20, 21])], sample_weight="weight")


@pytest.mark.parametrize("estimator", [fr.LinearRegression(), fr.ElasticNet(0.05)], ids=repr)
@pytest.mark.parametrize(
    "options",
    [
        {"missing": "drop"},
        {"missing": "impute"},
        {"unseen": "average"},
        {"degree": {"price": 2}},
        {"degree": {"price": 2}, "basis": "raw", "exclude": ["ads"]},
        {"categorical": ["rain"], "interactions": [("day", "rain"), ("price", "day"), ("price", "ads")]},
    ],
    ids=str,
)
def test_each_group_learns_its_own_encoding(estimator, options):
    table = awkward_shops(labels=True)
    estimator = clone(estimator).set_params(encoder=fr.Encoder(**options))
    assert_equals_loop(estimator, table[~table["shop"].isin([8, 16])], sample_weight="weight")


@pytest.mark.parametrize("estimator", FIXED, ids=repr)
def test_ordinary_groups_need_no_plain_fit_and_have_its_summary(estimator, methods, monkeypatch):
    monkeypatch.setattr(costs, "BATCH_CELLS", 1000)
    table = shops(8, 80, labels=True).iloc[:-100].assign(area=lambda table: table["shop"] * 1.5)
    table["weight"] = np.arange(len(table)) % 4 / 2
    result = assert_equals_loop(estimator, table, sample_weight="weight")
    assert methods.count(Method.BATCH) > 1
    assert Method.SINGLE_GROUP not in methods
    for shop, rows in table.groupby("shop"):
        found = result[shop].summary()
        plain = clone(estimator).fit(rows.drop(columns="shop"), "sales", "weight").summary()
        pd.testing.assert_frame_equal(found.table, plain.table, rtol=1e-8)
        assert found.r2 == pytest.approx(plain.r2, rel=1e-10)
        assert found.n_rows == plain.n_rows
        if isinstance(estimator, fr.LinearRegression):
            assert found.aliased == plain.aliased != {}
            assert_allclose(found.residual_quantiles, plain.residual_quantiles, atol=1e-10)


def test_least_squares_equals_numpy_on_threads_and_off():
    table = shops(500, 400)
    serial, threaded = (
        fr.fit_groups(fr.LinearRegression(n_jobs=n_jobs), table, "sales", "shop") for n_jobs in (1, 3)
    )
    pd.testing.assert_frame_equal(serial.coefficients, threaded.coefficients, check_exact=True)
    for shop in (0, 250, 499):
        rows = table[table["shop"] == shop]
        terms = np.column_stack([np.ones(len(rows)), rows[["price", "ads", "rain"]].astype(float)])
        expected = np.linalg.lstsq(terms, rows["sales"], rcond=None)[0]
        assert_allclose(serial.coefficients.loc[shop], expected, rtol=1e-9)


@pytest.mark.parametrize("estimator", FIXED, ids=repr)
def test_a_batch_may_hold_nothing_but_bad_groups(estimator, monkeypatch):
    monkeypatch.setattr(costs, "BATCH_CELLS", 1)
    table = shops(4)
    table.loc[table["shop"] == 2, "ads"] = np.inf
    assert list(assert_equals_loop(estimator, table).failures) == [2]


def test_a_row_with_nothing_but_its_key_is_empty():
    table = pd.concat([shops().drop(columns="rain"), pd.DataFrame({"shop": [2]})], ignore_index=True)
    result = assert_equals_loop(fr.Ridge(), table)
    assert np.flatnonzero(np.isnan(result.predict(table))).tolist() == [len(table) - 1]


def test_a_bound_on_a_level_fails_only_the_groups_that_lack_it():
    table = shops(labels=True)
    table = table[(table["shop"] < 3) | (table["day"] != "mon")]
    result = assert_equals_loop(fr.ElasticNet(0.1, bounds={"day[mon]": (0, 0)}), table)
    assert list(result.failures) == [3, 4, 5]


def test_large_groups_are_cross_validated_on_threads():
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 30))).add_prefix("x")
    assert_equals_loop(fr.LassoCV(5, cv=3, n_jobs=2), shops(3, 100).join(noise))


@pytest.mark.parametrize("estimator", [fr.LinearRegression(), fr.Lasso([0.1, 0.5]), VALIDATED[0]], ids=repr)
def test_several_targets_have_a_row_each(estimator):
    table = shops().assign(profit=lambda table: np.sin(table["sales"]))
    result = assert_equals_loop(estimator, table, ["sales", "profit"])
    assert result.coefficients.index[:2].tolist() == [(0, "sales"), (0, "profit")]


@pytest.mark.parametrize("cv", ["fold", 0.25, TimeSeriesSplit(3), [(range(20), range(20, 30))]], ids=str)
def test_folds_are_made_within_each_group(cv):
    table = shops(3).assign(fold=lambda table: np.arange(len(table)) % 4)
    assert_equals_loop(fr.LassoCV(8, cv=cv), table)


def test_leave_one_out_and_held_out_groups_work_within_each_group():
    table = shops(3).assign(week=lambda table: np.arange(len(table)) // 9)
    assert_equals_loop(fr.RidgeCV(8, cv="loo"), table)
    assert_equals_loop(fr.RidgeCV(8, cv=3), table, groups="week")


def test_values_for_each_row_equal_named_columns():
    table = shops().assign(
        fold=lambda table: np.arange(len(table)) % 4, weight=lambda table: table["price"] ** 2
    )
    named = fr.fit_groups(fr.LassoCV(8, cv="fold"), table, "sales", "shop", "weight")
    fold, sales, weight = (table.pop(name).to_numpy() for name in ("fold", "sales", "weight"))
    given = fr.fit_groups(fr.LassoCV(8, cv=fold), table, sales, "shop", weight)
    pd.testing.assert_frame_equal(given.coefficients, named.coefficients)


def test_one_bad_group_among_thousands_is_reported_with_its_reason(methods):
    table = shops(3000, 12)
    table.loc[table.index[table["shop"] == 0][3], "ads"] = np.nan
    with pytest.warns(UserWarning, match=r"1 of 3,000 groups could not be fitted.*For 0: .*'ads'"):
        result = fr.fit_groups(fr.Lasso(0.1), table, "sales", by="shop")
    assert methods.count(Method.SINGLE_GROUP) == 1
    assert list(result.failures) == [0]
    assert "'ads' (1 row)" in result.failures[0]
    assert list(result) == result.coefficients.index.tolist() == list(range(1, 3000))
    assert "2,999 groups fitted, 1 failed" in repr(result)
    assert_array_equal(np.isnan(result.predict(table)), table["shop"] == 0)
    assert 0 not in result
    with pytest.raises(KeyError, match=r"could not be fitted.*ads"):
        result[0]


@pytest.mark.parametrize(
    ("estimator", "changes", "message"),
    [
        (fr.Lasso(-1), {}, "alpha must be"),
        (fr.LassoCV(cv=1), {}, "cv must be"),
        (fr.LassoCV(cv=500), {}, "No group could be fitted.*more folds"),
        (fr.Lasso(), {"y": "sale"}, "Did you mean 'sales'"),
        (fr.Lasso(), {"by": "shops"}, "Did you mean 'shop'"),
        (fr.Lasso(), {"by": []}, "by must be"),
        (fr.Lasso(), {"by": np.arange(180)}, "by must be"),
        (fr.Lasso(), {"groups": "rain"}, "use by"),
        (fr.Lasso(), {"sample_weight": [1, 2]}, "2 rows"),
        (fr.Lasso(), {"table": shops().iloc[:0]}, "no rows"),
        (fr.Lasso(), {"table": shops().astype({"price": str})}, "numbers that arrived as text"),
        (fr.Lasso(penalty_factor={"prize": 1}), {}, "Did you mean 'price'"),
        (fr.LassoCV(cv=3, bounds={"prize": (0, 1)}), {}, "Did you mean 'price'"),
        (fr.Lasso(encoder=fr.Encoder(exclude=["prize"])), {}, "Did you mean 'price'"),
    ],
)
def test_a_fault_of_the_whole_call_is_raised(estimator, changes, message):
    with pytest.raises(ValueError, match=message):
        fr.fit_groups(estimator, **{"table": shops(), "y": "sales", "by": "shop"} | changes)


def test_an_array_and_a_foreign_estimator_are_refused():
    with pytest.raises(TypeError, match="pandas, polars or Arrow"):
        fr.fit_groups(fr.Lasso(), np.ones((5, 2)), np.ones(5), by=0)
    with pytest.raises(TypeError, match="one of fastreg's"):
        fr.fit_groups(fr.Lasso, shops(), "sales", by="shop")


@pytest.mark.parametrize(
    "estimator", [fr.Lasso(1e-4, max_iter=1), fr.LassoCV([1e-4], cv=3, max_iter=1)], ids=repr
)
def test_one_warning_speaks_for_every_group_that_missed_the_tolerance(estimator):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(200, 1)) + 0.05 * rng.normal(size=(200, 30))).add_prefix("x")
    with pytest.warns(fr.ConvergenceWarning, match="tol=1e-08 in 5 groups") as caught:
        fr.fit_groups(estimator, table.assign(shop=np.arange(200) % 5), rng.normal(size=200), "shop")
    assert [warning.filename for warning in caught] == [__file__]


def test_labels_are_judged_once_on_the_whole_table():
    table = shops(30, 8).assign(size=lambda table: (np.arange(len(table)) % 12).astype(str))
    table["day"] = np.where(np.arange(len(table)) % 2, "mon", "Mon")
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = fr.fit_groups(fr.Ridge(), table, "sales", "shop")
    assert ["letter case" in str(warning.message) for warning in caught] == [True]
    assert result.failures == {}


def test_terms_that_a_group_lacks_are_nan_and_keep_their_place():
    table = shops(3, labels=True)
    table = table[table["day"] != table["shop"].map({0: "wed", 1: "tue", 2: "mon"})]
    result = fr.fit_groups(fr.Ridge(), table, "sales", "shop")
    days = ["day[mon]", "day[tue]", "day[wed]"]
    assert result.coefficients.columns.tolist()[:2] == ["Intercept", "price"]
    assert sorted(result.coefficients.columns[2:5]) == days
    assert_array_equal(result.coefficients[days].isna(), np.eye(3)[::-1])
    with pytest.raises(ValueError, match=r"In the group 0: Column 'day'.*'wed'"):
        result.predict(table[table["shop"] == 0].assign(day="wed"))


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
@pytest.mark.parametrize("estimator", [fr.LinearRegression(), fr.RidgeCV(5, cv=TimeSeriesSplit(2))], ids=repr)
def test_polars_and_arrow_equal_pandas_with_two_key_columns(convert, estimator):
    table = shops(4, 90, labels=True).assign(
        region=lambda table: np.where(table["ads"] > 0, "north", "south")
    )
    expected = assert_equals_loop(estimator, table, by=["region", "shop"])
    found = fr.fit_groups(estimator, convert(table), "sales", ["region", "shop"])
    pd.testing.assert_frame_equal(found.coefficients, expected.coefficients)
    assert found.coefficients.index.names == ["region", "shop"]
    assert_allclose(expected.predict(convert(table)), found.predict(table), atol=1e-10)


@pytest.mark.parametrize("dtype", [float, "Int64", "category", object])
def test_a_missing_key_is_a_group_and_an_empty_row_is_not(dtype):
    table = shops().drop(columns="rain")
    expected = fr.fit_groups(fr.Ridge(), table, "sales", "shop")
    table["shop"] = table["shop"].where(table["shop"] != 5).astype(dtype)
    padded = table.reindex(range(-2, len(table)))
    result = fr.fit_groups(fr.Ridge(), padded, "sales", "shop")
    assert list(result) == [0, 1, 2, 3, 4, None]
    assert_allclose(result.coefficients, expected.coefficients, rtol=1e-12)
    assert_array_equal(result[np.nan].coef_, result[None].coef_)
    known = fr.fit_groups(fr.Ridge(), padded[padded["shop"].notna() | padded["ads"].isna()], "sales", "shop")
    assert (len(known), known.failures) == (5, {})
    for models in (result, known):
        assert np.isnan(models.predict(padded.iloc[:2])).all()


def test_keys_follow_the_category_order_and_are_found_in_any_form():
    table = shops(3)
    table["month"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(table["shop"] * 31, "D")
    table["shop"] = pd.Categorical(table["shop"], [2, 7, 0, 1])
    result = fr.fit_groups(fr.Ridge(), table, "sales", ["shop", "month"])
    assert [shop for shop, _ in result] == [2, 0, 1]
    assert (np.int64(0), pd.Timestamp("2024-01-01")) in result
    assert (0.0, datetime.datetime(2024, 1, 1)) in result
    assert not any(key in result for key in [0, (0, "2024"), (7, pd.Timestamp("2024-01-01"))])
    assert_array_equal(result.predict(table.astype({"shop": str})), result.predict(table))


def test_a_new_key_follows_the_policy_for_new_labels():
    table, new = shops(), shops(8)
    with pytest.raises(ValueError, match=r"2 new keys of 'shop', in 60 rows: 6, 7\."):
        fr.fit_groups(fr.Ridge(), table, "sales", "shop").predict(new)
    lenient = fr.fit_groups(
        fr.Ridge(encoder=fr.Encoder(exclude=["shop"], unseen="nan")), table, "sales", "shop"
    )
    assert_array_equal(np.isnan(lenient.predict(new)), new["shop"] > 5)
    assert lenient.predict(new.iloc[:0]).shape == (0,)


@pytest.mark.parametrize("estimator", [fr.LinearRegression(), fr.Lasso(0.1), VALIDATED[2]], ids=repr)
def test_a_pickled_result_is_the_same_and_holds_no_rows(estimator):
    table = shops(4, 3000, labels=True)
    result = fr.fit_groups(estimator, table, "sales", "shop")
    pickled = pickle.dumps(result)
    assert len(pickled) < 4 * len(table)
    assert_array_equal(pickle.loads(pickled).predict(table), result.predict(table))
    assert str(pickle.loads(pickled)[2].summary()) == str(result[2].summary())


def test_the_estimator_the_table_and_the_result_stay_apart():
    estimator, table = fr.Lasso(0.1), shops()
    result = fr.fit_groups(estimator, table, "sales", "shop")
    before = result.coefficients
    with pytest.raises(ValueError, match="read-only"):
        result[0].coef_[:] = 0
    result[1].set_params(alpha=9).fit(table, "sales")
    estimator.alpha = 5
    assert not hasattr(estimator, "coef_")
    assert result[1].alpha == 0.1
    pd.testing.assert_frame_equal(result.coefficients, before)
    pd.testing.assert_frame_equal(table, shops())


@pytest.mark.parametrize("says_so", [True, False])
def test_an_estimator_is_batched_only_if_it_says_so_and_always_by_its_own_solve(says_so, methods):
    class Doubled(fr.Lasso):
        _solves_batches = says_so

        def _solve(self, training):
            return fr.Lasso(2 * self.alpha)._solve(training)

    found = fr.fit_groups(Doubled(0.1), shops(), "sales", "shop").coefficients
    assert (Method.BATCH in methods, Method.SINGLE_GROUP in methods) == (says_so, not says_so)
    assert_allclose(found, fr.fit_groups(fr.Lasso(0.2), shops(), "sales", "shop").coefficients, atol=1e-12)


def test_a_new_estimator_is_not_batched_by_default(methods):
    class LeastSquares(Estimator):
        __module__ = "fastreg.new"

        def _solve(self, training):
            return fr.LinearRegression()._solve(training)

    assert len(fr.fit_groups(LeastSquares(), shops(), "sales", "shop")) == 6
    assert methods.count(Method.SINGLE_GROUP) == 6
