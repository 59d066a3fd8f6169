"""Tables and matrices as other libraries hand them over."""

from decimal import Decimal

import dask.dataframe as dd
import duckdb
import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import fastreg as fr
from tests.chunked import assert_same_fit, cut, matrix
from tests.data.helpers import assert_same_dataset, encode, shop


class Frame(pl.DataFrame):
    pass


@pytest.mark.parametrize(
    "wrap",
    [
        lambda table: Frame(pl.from_pandas(table)),
        nw.from_native,
        lambda table: nw.from_native(pl.from_pandas(table)),
        lambda table: nw.from_native(pa.table(table)),
        duckdb.from_df,
    ],
)
@pytest.mark.parametrize("columns", [["price", "units", "sales"], list(shop())])
def test_subclasses_wrappers_and_queries_are_tables(wrap, columns):
    table = shop()[columns]
    model, expected = fr.Ridge().fit(wrap(table), "sales"), fr.Ridge().fit(table, "sales")
    assert_same_fit(model, expected)
    assert_same_fit(fr.Ridge().fit([wrap(table[:30]), wrap(table[30:])], "sales"), expected)
    assert_allclose(model.predict(wrap(table[columns[-2::-1]])), expected.predict(table))
    assert model.score(wrap(table), "sales") == pytest.approx(expected.score(table, "sales"))


def test_a_query_is_run_once_and_never_paired_with_another():
    query = duckdb.sql("select x, 3 * x as y, x % 2 as side from range(200) as numbers(x) order by random()")
    model = fr.LinearRegression().fit(query, "y")
    assert model.score(query, "y") == pytest.approx(1)
    assert_allclose(fr.fit_groups(model, query, "y", "side").coefficients["x"], 3)
    with pytest.raises(ValueError, match="Name a column"):
        model.fit(query.select("x"), query.select("y"))


@pytest.mark.parametrize("index_type", ["int8", "uint8", "uint32"])
@pytest.mark.parametrize(
    "form",
    [lambda table: table, lambda table: table.to_pandas(types_mapper=pd.ArrowDtype), pa.Table.to_batches],
)
def test_arrow_dictionaries_may_hold_anything(index_type, form):
    codes, entries = [0, 1, 2, 3, None, 4] * 5, [["a", None, "b", "a", "c"], ["c", "b", "b", None, "a"]]
    column = pa.chunked_array(
        pa.DictionaryArray.from_arrays(pa.array(codes, index_type), own) for own in entries
    )
    table = pa.table({"store": column, "price": shop()["price"], "sales": shop()["sales"]})
    plain = shop()[["price", "sales"]].assign(store=column.to_pylist())[table.column_names]
    model, expected = fr.Ridge().fit(form(table), "sales"), fr.Ridge().fit(plain, "sales")
    assert_allclose(model.predict(form(table)), expected.predict(plain))
    assert_allclose(model.predict(form(table.slice(2, 1))), expected.predict(plain[2:3]))
    assert list(fr.fit_groups(fr.Ridge(), table, "sales", "store")) == ["a", "b", "c", None]


@pytest.mark.parametrize("index", [["row"], ["row", "size"]])
def test_a_named_index_that_came_through_arrow_is_no_predictor(index):
    table = shop().assign(row=np.arange(60) ** 2).set_index(index)
    assert_same_dataset(encode(pa.table(table)), encode(table))
    assert_same_fit(fr.Ridge().fit(pa.table(table).to_batches(25), "sales"), fr.Ridge().fit(table, "sales"))
    assert "row[4]" in encode(pa.table(table), categorical=["row"]).encoding.terms


@pytest.mark.parametrize("dtype", [bool, np.uint8])
@pytest.mark.parametrize("layout", ["coo", "csr"])
def test_repeated_sparse_entries_add_up_as_in_toarray(dtype, layout):
    rng = np.random.default_rng(0)
    values, columns, y = np.full(200, 200).astype(dtype), rng.integers(6, size=200), rng.normal(size=40)
    if layout == "coo":
        X = sparse.coo_array((values, (np.arange(200) // 5, columns)))
    else:
        X = sparse.csr_array((values, columns, np.arange(41) * 5))
    model, expected = fr.Ridge().fit(X, y), fr.Ridge().fit(X.toarray(), y)
    assert_same_fit(model, expected)
    assert_allclose(model.predict(X), expected.predict(X.toarray()))


def test_a_weight_that_is_also_a_column_name_is_refused_with_both_ways_out():
    X, y = matrix()
    table = pd.DataFrame(np.abs(X))
    with pytest.raises(ValueError, match=r"Pass 1\.0 for the first, or '1' for the second"):
        fr.Ridge().fit(table, y, sample_weight=1)
    assert_same_fit(fr.Ridge().fit(table, y, 1.0), fr.Ridge().fit(table, y))
    assert_same_fit(fr.Ridge().fit(table, y, "1"), fr.Ridge().fit(table.drop(columns=1), y, table[1]))


@pytest.mark.parametrize("form", [cut, lambda table: dd.from_pandas(table, npartitions=3)])
def test_tuples_name_columns_of_chunks(form):
    table = shop(300)[["price", "units", "promo", "sales"]].assign(week=np.arange(300) % 9)
    table.columns = pd.MultiIndex.from_product([["shop"], table.columns])
    names = ("shop", "sales"), ("shop", "units"), ("shop", "week")
    assert_same_fit(fr.RidgeCV(5, cv=3).fit(form(table), *names), fr.RidgeCV(5, cv=3).fit(table, *names))


@pytest.mark.parametrize(
    "wrap",
    [
        lambda x, y: pl.DataFrame({"x": x, "y": y}),
        lambda x, y: pa.table({"x": x, "y": y}),
        lambda x, y: pa.record_batch({"x": x, "y": y}),
        lambda x, y: pa.table({"x": x, "y": y}).to_pandas(types_mapper=pd.ArrowDtype),
        lambda x, y: nw.from_native(pl.DataFrame({"x": x, "y": y})),
        lambda x, y: pd.DataFrame({"x": x, "y": y}, copy=False),
    ],
)
@pytest.mark.parametrize("size", [1, 50])
def test_a_reader_may_refill_one_buffer(wrap, size):
    X, y = matrix(200, 3)

    def chunks():
        buffer = np.empty((2, size))
        for buffer[0], buffer[1] in zip(cut(X[:, 0], size), cut(y, size), strict=True):
            yield wrap(*buffer)

    for model in fr.Ridge(), fr.LassoCV(5):
        expected = model.fit(X[:, :1], y).coef_
        assert_allclose(model.fit(chunks(), "y").coef_, expected)


def test_a_number_and_its_text_are_one_label():
    table = pd.DataFrame({"k": [1, 2, "1", "X"], "y": [0, 5, 2, 9]})
    model = fr.LinearRegression(encoder=fr.Encoder(categorical=["k"]))
    for rows in table, cut(table, 2), table.astype({"k": "category"}):
        assert_allclose(model.fit(rows, "y").predict(table), [1, 5, 1, 9])
    models = fr.fit_groups(fr.Ridge(), table.assign(x=0), "y", "k")
    assert_allclose(models.predict(table.assign(x=0)), [1, 5, 1, 9])
    assert models[1].intercept_ == models["1"].intercept_ == 1


def test_a_number_joins_the_text_that_a_reader_would_take_for_it():
    table = pd.DataFrame({"k": [7, "007", 2.5, "2.50", True, "True", "X"], "sales": np.arange(7)})
    assert encode(table, categorical=["k"]).encoding.terms == ["k[007]", "k[2.50]", "k[True]", "k[X]"]


def days(zone):
    return shop().assign(day=np.resize(pd.date_range("2024-03-30", periods=3, tz=zone), 60))


@pytest.mark.parametrize("form", [lambda table: table, pl.from_pandas])
def test_date_labels_match_by_their_instant(form):
    table = days("Europe/Paris")
    moved = form(table.assign(day=pd.to_datetime(table["day"], utc=True).dt.tz_convert("Asia/Tokyo")))
    model = fr.Ridge(encoder=fr.Encoder(categorical=["day"], unseen="average")).fit(table, "sales")
    assert_allclose(model.predict(moved), model.predict(table))
    models = fr.fit_groups(fr.Ridge(), table, "sales", "day")
    assert_allclose(models.predict(moved), models.predict(table))
    with pytest.raises(ValueError, match="tz_localize"):
        model.predict(days(None))
    with pytest.raises(ValueError, match="several time zones"):
        model.fit([table, moved], "sales")


def test_a_date_matches_its_midnight():
    table = days(None)
    model = fr.Ridge(encoder=fr.Encoder(categorical=["day"])).fit(table, "sales")
    assert_allclose(model.predict(table.assign(day=table["day"].dt.date)), model.predict(table))


def test_gaps_filled_with_zero_leave_booleans_and_decimals_numbers():
    table = shop()[["store", "sales"]].sort_values("store")
    joined = pd.concat([pd.get_dummies(table[:30]), pd.get_dummies(table[30:])]).fillna(0)
    assert_same_dataset(encode(joined), encode(pd.get_dummies(table)))
    assert_same_fit(fr.Ridge().fit(cut(joined, 10), "sales"), fr.Ridge().fit(joined, "sales"))
    for zero in 0, 0.0:
        prices = pd.Series([Decimal("1.5"), None, Decimal("2.25")] * 20).fillna(zero)
        assert_same_dataset(
            encode(shop().assign(price=prices)), encode(shop().assign(price=[1.5, 0, 2.25] * 20))
        )
