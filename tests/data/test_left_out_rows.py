"""A row of weight zero, or with a gap under missing="drop", is as good as deleted, in every method."""

import tracemalloc

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, GroupKFold, LeaveOneOut

import fastreg as fr
from tests.chunked import assert_same_fit, cut, matrix, sales

DROP = fr.Encoder(missing="drop")
ESTIMATORS = [fr.LinearRegression(), fr.Ridge(), fr.LassoCV(10), fr.RidgeCV(10, cv=0.3)]
FORMS = {
    "pandas": lambda table: table,
    "polars": pl.from_pandas,
    "Arrow": pa.table,
    "chunks": lambda table: iter(cut(table, 70)),
    "Dask": lambda table: dd.from_pandas(table, npartitions=3),
}


def spoilt(table):
    """Every seventh row has no weight, a label of its own and a gap."""
    weightless = np.arange(len(table)) % 7 == 0
    return table.assign(
        weight=np.where(weightless, 0, table["units"]),
        store=table["store"].mask(weightless, "closed"),
        price=table["price"].mask(weightless),
        sales=table["sales"].mask(weightless, np.inf),
    )


@pytest.mark.parametrize("model", [fr.LinearRegression(), fr.Ridge(1e-9), fr.Lasso(1e-9)], ids=repr)
@pytest.mark.parametrize("form", FORMS)
def test_a_label_in_weightless_rows_alone_is_unseen(model, form):
    table = pd.DataFrame({"store": ["a", "b", "c"], "y": [0.0, 10, 99], "weight": [1, 1, 0]})

    def predict(unseen):
        return (
            model.set_params(encoder__unseen=unseen).fit(FORMS[form](table), "y", "weight").predict(table[2:])
        )

    assert predict("average") == pytest.approx(5)
    assert np.isnan(predict("nan"))
    with pytest.raises(ValueError, match="not in the training data, in 1 row: 'c'"):
        predict("error")


@pytest.mark.parametrize("model", ESTIMATORS, ids=repr)
@pytest.mark.parametrize("form", FORMS)
def test_zero_weight_equals_deleting_the_row(model, form):
    table = spoilt(sales())
    rest = table[table["weight"] > 0]
    found, expected = (clone(model).fit(rows, "sales", "weight") for rows in (FORMS[form](table), rest))
    assert_same_fit(found, expected)
    assert found.summary().n_rows == len(rest)
    assert_allclose(
        found.evaluate(FORMS[form](table), "sales", "weight"), found.evaluate(rest, "sales", "weight")
    )


@pytest.mark.parametrize("model", [*ESTIMATORS, fr.Lasso(0.1)], ids=repr)
@pytest.mark.parametrize(
    "store", [np.asarray, sparse.csc_array, pd.DataFrame, lambda X: da.from_array(X, 90)]
)
def test_zero_weight_equals_deleting_the_row_of_a_matrix(model, store):
    (X, y), weights = matrix(), np.arange(400) % 3
    X[weights == 0, 0], y[weights == 0] = np.nan, np.nan
    rest = X[weights > 0], y[weights > 0], weights[weights > 0]
    found, expected = clone(model).fit(store(X), y, weights), clone(model).fit(*rest)
    assert_allclose(found.coef_, expected.coef_, rtol=1e-8, atol=1e-12)
    assert found.score(store(X), y, weights) == pytest.approx(expected.score(*rest))


def test_zero_weights_cause_no_copy_of_an_array():
    X, y = matrix(40_000, 100)
    tracemalloc.start()
    fr.LassoCV(5).fit(X, y, np.arange(len(y)) % 3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4


@pytest.mark.parametrize("model", [*ESTIMATORS, fr.Lasso(0.1)], ids=repr)
def test_zero_weight_equals_deleting_the_row_of_a_group(model):
    table = spoilt(sales()).assign(chain=np.arange(600) % 4)
    found, expected = (
        fr.fit_groups(model, rows, "sales", "chain", "weight").coefficients
        for rows in (table, table[table["weight"] > 0])
    )
    pd.testing.assert_frame_equal(found, expected)


def test_a_row_without_a_target_is_not_scored_or_drawn():
    table = pd.DataFrame({"x": [1, 2, 3, 4], "y": [1, 2, 4, np.nan]})
    model = fr.LinearRegression(encoder=DROP).fit(table, "y")
    for form in FORMS.values():
        assert model.score(form(table), "y") == pytest.approx(27 / 28)
    assert model.evaluate(table[["x"]].to_numpy(), table["y"].to_numpy())["n"] == 3
    for kind in "residuals", "fit":
        assert len(model.plot(kind, Figure().subplots(), X=table, y="y").lines[0].get_xdata()) == 3


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("cv", "groups"), [(4, None), (4, "week"), ("week", None)])
def test_dropping_equals_dropna_for_every_per_row_argument(form, cv, groups):
    rows = np.arange(600)
    table = sales().assign(
        weight=np.where(rows % 11, 1 + rows % 3, np.nan),
        week=np.where(rows % 13, rows // 100, np.nan),
        sales=lambda table: table["sales"].mask(rows % 17 == 0),
    )
    rest = table.dropna()
    found = fr.LassoCV(10, cv=cv, encoder=DROP).fit(FORMS[form](table), "sales", "weight", groups)
    expected = fr.LassoCV(10, cv=cv).fit(rest, "sales", "weight", groups)
    assert_allclose(found.cv_results_, expected.cv_results_, rtol=1e-7)
    assert found.n_dropped_ == len(table) - len(rest)
    scored = table.dropna(subset=["sales", "weight", *({"week"} & set(found.terms_))])
    assert_allclose(
        found.evaluate(FORMS[form](table), "sales", "weight"), expected.evaluate(scored, "sales", "weight")
    )


def test_dropping_leaves_out_rows_without_a_key():
    table = sales().assign(store=lambda table: table["store"].mask(np.arange(600) % 9 == 0))
    models = fr.fit_groups(fr.Ridge(encoder=DROP), table, "sales", "store")
    assert list(models) == list("ABCD")
    assert_array_equal(np.isnan(models.predict(table)), table["store"].isna())


class Splitter:
    """Trains on the first four rows and tests on the fifth."""

    def split(self, X, y, groups):
        self.given = X
        yield np.arange(4), np.array([4])


@pytest.mark.parametrize("form", [lambda table: table, pl.from_pandas])
@pytest.mark.parametrize("cause", ["gap", "weight"])
def test_a_splitter_sees_the_callers_own_table_and_positions(form, cause):
    table = form(pd.DataFrame({"x": [np.nan, 1, 2, 3, 4, 5, 6], "y": [0.0, 1, 2, 3, 4, 15, 6]}))
    settings, weights = ({"encoder": DROP}, None) if cause == "gap" else ({}, np.arange(7) > 0)
    model = fr.RidgeCV([0], cv=Splitter(), **settings).fit(table, "y", weights)
    assert model.cv_results_["mse"].item() == pytest.approx(0, abs=1e-20)
    assert model.cv.given is table


def test_a_splitter_is_not_upset_by_gaps_in_rows_that_are_dropped():
    table = sales().assign(week=np.arange(600) // 100 * 1.0)
    table.loc[5, "sales"] = table.loc[150, "week"] = np.nan
    found = fr.RidgeCV(5, cv=GroupKFold(6), encoder=DROP).fit(table, "sales", groups="week")
    assert_allclose(found.cv_results_, fr.RidgeCV(5, cv="week").fit(table.dropna(), "sales").cv_results_)


@pytest.mark.parametrize(
    "fit",
    [
        *(lambda model, table, form=form: model.fit(form(table), "sales") for form in FORMS.values()),
        lambda model, table: model.path(table, "sales"),
        lambda model, table: fr.fit_groups(model, table, "sales", "promo"),
    ],
)
def test_dropping_most_rows_gives_one_warning_that_names_the_columns(fit):
    rows = np.arange(600)
    table = sales().assign(pool=np.where(rows % 5, np.nan, rows), fence=np.where(rows % 2, np.nan, rows % 7))
    with pytest.warns(UserWarning, match=r"leaves 60 of 600 rows.*'pool' \(480\), 'fence' \(300\)") as caught:
        fit(fr.Ridge(encoder=DROP), table)
    assert len(caught) == 1


@pytest.mark.parametrize("form", FORMS)
def test_scoring_a_minority_of_the_rows_gives_their_count_and_a_warning(form):
    table = sales()
    model = fr.Ridge(encoder=fr.Encoder(unseen="nan")).fit(table, "sales")
    assert model.evaluate(FORMS[form](table), "sales")["n"] == 600
    table.loc[200:, "store"] = "new"
    with pytest.warns(UserWarning, match="Only 200 of 600 rows"):
        assert model.evaluate(FORMS[form](table), "sales")["n"] == 200
    with pytest.warns(UserWarning, match="Only 200 of 600 rows"):
        assert model.score(FORMS[form](table), "sales") == pytest.approx(model.score(table[:200], "sales"))


def test_one_row_has_no_r2():
    X, y = matrix(8)
    model = fr.Ridge().fit(X, y)
    assert np.isnan(model.score(X[:1], y[:1]))
    assert np.isnan(model.score(X, y, np.arange(8) == 3))
    with pytest.warns(UserWarning, match="non-finite"):
        GridSearchCV(model, {"alpha": [1e6, 1]}, cv=LeaveOneOut()).fit(X, y)


@pytest.mark.parametrize("model", [fr.Ridge(), fr.LassoCV(5, cv=3), fr.Ridge(encoder=DROP)], ids=repr)
@pytest.mark.parametrize("columns", [["price"], ["price", "units", "size"]])
def test_a_group_that_lacks_a_whole_column_fails(model, columns):
    table = sales()[[*columns, "store", "sales"]]
    table.loc[table["store"] == "B", "price"] = np.nan
    with pytest.warns(UserWarning, match="1 of 4 groups could not be fitted.*For 'B'.*'price'") as caught:
        assert list(fr.fit_groups(model, table, "sales", "store").failures) == ["B"]
    assert len(caught) == 1
