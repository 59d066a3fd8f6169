from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from tests.data.helpers import assert_same_dataset, coefficients, dense, encode, frame, predict, shop

PAIRS = [("price", "store"), ("store", "size"), ("price", "units"), ("size", "promo")]


@pytest.mark.parametrize("drop_first", [False, True])
def test_terms_equal_pandas_dummies_in_column_order(drop_first):
    table = shop()
    before = table.copy()
    actual = frame(encode(table, drop_first=drop_first))
    expected = pd.get_dummies(table.drop(columns="sales"), drop_first=drop_first, prefix_sep="[", dtype=float)
    expected = expected.rename(columns=lambda name: name + "]" if "[" in name else name)
    assert list(dict.fromkeys(term.split("[")[0] for term in actual)) == list(table)[:-1]
    pd.testing.assert_frame_equal(actual, expected.astype(float), check_like=True)
    pd.testing.assert_frame_equal(table, before)


def test_levels_follow_the_category_order_and_unused_ones_have_no_term():
    table = shop()
    table["store"] = pd.Categorical(table["store"], ["C", "Z", "A", "B"])
    assert encode(table).encoding.terms[1:4] == ["store[C]", "store[A]", "store[B]"]


@pytest.mark.parametrize("n_rows", [10, 60])
@pytest.mark.parametrize(
    "dtypes",
    [
        {"price": "Float64", "units": "UInt8", "promo": "boolean", "store": "string"},
        {"price": object, "units": object, "promo": object, "store": object},
        {"price": "Sparse[float]", "units": "Sparse[int]", "promo": "Sparse[bool]", "store": "category"},
        {
            "price": "double[pyarrow]",
            "units": "int8[pyarrow]",
            "promo": "bool[pyarrow]",
            "store": "string[pyarrow]",
        },
    ],
)
def test_every_dtype_gives_the_same_terms(dtypes, n_rows):
    if "pyarrow" in str(dtypes):
        pytest.importorskip("pyarrow")
    table = shop(n_rows)
    assert_same_dataset(encode(table.astype(dtypes)), encode(table))
    table.loc[2, ["price", "store"]] = np.nan
    assert_same_dataset(encode(table.astype(dtypes), missing="impute"), encode(table, missing="impute"))


def test_decimals_are_numbers_and_intervals_are_labels():
    table = shop()
    assert_same_dataset(encode(table.assign(units=[Decimal(int(x)) for x in table.units])), encode(table))
    assert "units[(0, 25]]" in encode(table.assign(units=pd.cut(table.units, [0, 25, 50]))).encoding.terms


def converted(table, form):
    values = table.astype(object).where(table.notna(), None).to_dict("list")
    if form.startswith("polars"):
        pl = pytest.importorskip("polars")
        dtype = {"polars": pl.String, "polars category": pl.Categorical, "polars enum": pl.Enum(list("ABC"))}
        return pl.DataFrame(values).cast({"store": dtype[form]})
    pa = pytest.importorskip("pyarrow")
    if form.endswith("dictionary"):
        values["store"] = pa.array(table["store"].astype("category"))
    arrow = pa.record_batch(values) if form == "arrow batch" else pa.table(values)
    return arrow.to_pandas(types_mapper=pd.ArrowDtype) if form.startswith("pandas") else arrow


@pytest.mark.parametrize("n_rows", [20, 700])
@pytest.mark.parametrize(
    "form",
    [
        "polars",
        "polars category",
        "polars enum",
        "arrow",
        "arrow batch",
        "arrow dictionary",
        "pandas arrow",
        "pandas dictionary",
    ],
)
def test_polars_and_arrow_equal_pandas(form, n_rows):
    table = shop(n_rows).astype({"promo": "boolean", "units": "Int64"})
    table.loc[2, ["price", "store", "units", "promo"]] = None
    other, expected = converted(table, form), encode(table, missing="impute")
    assert_same_dataset(encode(other, missing="impute"), expected)
    np.testing.assert_allclose(predict(expected.encoding, other), predict(expected.encoding, table))
    assert encode(other, missing="drop", labels={"groups": "size"}).values("groups")[0] == table["size"][0]


def test_a_rows_prediction_does_not_depend_on_the_table_around_it():
    table = shop().astype({"store": "category"})
    dataset = encode(table, degree={"price": 3}, interactions=PAIRS)
    expected = dense(dataset.design) @ coefficients(dataset.encoding)[0] + 0.5
    for changed in (
        table,
        table[table.columns[::-1]].assign(extra=pd.Timestamp("2020-01-01")),
        table.assign(store=table.store.cat.reorder_categories(["C", "B", "A"])),
        table.astype({"store": str, "size": "category"}),
    ):
        np.testing.assert_allclose(predict(dataset.encoding, changed), expected)
        np.testing.assert_allclose(predict(dataset.encoding, changed[7:8]), expected[7:8])
        assert predict(dataset.encoding, changed[:0]).shape == (0,)


def test_each_row_can_have_its_own_model():
    table = shop()
    encoding = encode(table, interactions=PAIRS, unseen="nan").encoding
    table.loc[4, "store"] = "new"
    coefs, intercepts, models = coefficients(encoding, 3), np.arange(3.0), np.arange(60) % 3
    expected = encoding.predict(table, coefs, intercepts)[np.arange(60), models]
    np.testing.assert_allclose(encoding.predict(table, coefs, intercepts, models), expected)


def test_interactions_are_products_of_their_columns():
    dataset = encode(shop(), interactions=PAIRS)
    terms = frame(dataset)
    products = [term for term in terms if ":" in term]
    assert len(products) == 3 + 6 + 1 + 2
    for term in products:
        np.testing.assert_array_equal(terms[term], terms[term.split(":")].prod(axis=1))
    assert list(terms.columns[dataset.encoding.terms_of("units")]) == ["units", "price:units"]
    assert len(encode(shop(), interactions=PAIRS, drop_first=True).encoding.blocks["store:size"]) == 2


def test_missing_numbers_are_named_and_counted():
    table = shop().astype({"units": float})
    encoding = encode(table).encoding
    table.loc[:2, "price"] = table.loc[5, "units"] = np.nan
    for attempt in (lambda: encode(table), lambda: predict(encoding, table)):
        with pytest.raises(ValueError, match=r"'price' \(3 rows\), 'units' \(1 row\).*impute"):
            attempt()


@pytest.mark.parametrize("missing", ["error", "impute", "drop"])
def test_infinity_is_an_error_under_every_policy(missing):
    table = shop()
    encoding = encode(table, missing=missing).encoding
    table.loc[0, "price"] = np.inf
    for attempt in (lambda: encode(table, missing=missing), lambda: predict(encoding, table)):
        with pytest.raises(ValueError, match="'price' has infinity in 1 row"):
            attempt()


def test_drop_leaves_out_rows_with_any_gap_and_predicts_nan_for_them():
    table = shop()
    table.loc[0, "price"] = table.loc[1, "store"] = table.loc[2, "sales"] = np.nan
    dataset = encode(table, missing="drop")
    assert (dataset.provenance.left_out.n_dropped, dataset.provenance.kept.tolist()) == (
        3,
        list(range(3, 60)),
    )
    pd.testing.assert_frame_equal(frame(dataset), frame(encode(table.dropna())))
    assert np.flatnonzero(np.isnan(predict(dataset.encoding, table))).tolist() == [0, 1]


def test_weights_act_like_repeated_rows_on_what_is_learned():
    table, weights = shop(), np.arange(60) % 4
    table.loc[:5, "price"] = np.nan
    options = {"missing": "impute", "unseen": "average", "degree": {"price": 4}}
    weighted = encode(table, sample_weight=weights, **options).encoding
    repeated = encode(table.loc[table.index.repeat(weights)], **options).encoding
    new = table.assign(store="new")
    np.testing.assert_allclose(predict(weighted, new), predict(repeated, new))
    imputed = frame(encode(table, sample_weight=weights, missing="impute"))["price"][0]
    assert imputed == pytest.approx(np.average(table.price[6:], weights=weights[6:]))


def test_a_constant_column_stays_constant_when_imputed():
    table = shop().assign(price=[np.nan] + [0.1] * 59)
    assert set(frame(encode(table, sample_weight="units", missing="impute"))["price"]) == {0.1}


def test_a_missing_label_is_a_level_if_it_was_in_training_and_unseen_otherwise():
    complete, gappy = shop(), shop()
    gappy.loc[3, "store"] = None
    encoding = encode(gappy).encoding
    assert encoding.terms[1:5] == ["store[A]", "store[B]", "store[C]", "store[<NA>]"]
    assert np.isfinite(predict(encoding, complete)).all()
    with pytest.raises(ValueError, match="in 1 row: <NA>"):
        predict(encode(complete).encoding, gappy)


def test_unseen_labels_are_named_or_give_nan():
    table = shop()
    new = table[:4].assign(store=["A", "Y", "Z", "Z"])
    with pytest.raises(ValueError, match=r"'store' has 2 labels that were not .* in 3 rows: 'Y', 'Z'"):
        predict(encode(table).encoding, new)
    assert np.isnan(predict(encode(table, unseen="nan").encoding, new)).tolist() == [False, True, True, True]


@pytest.mark.parametrize("drop_first", [False, True])
@pytest.mark.parametrize("columns", [["store"], ["size"], ["store", "size"]])
def test_an_unseen_label_gets_the_average_over_the_training_labels(columns, drop_first):
    table = shop(100)[:47]
    encoding = encode(table, unseen="average", interactions=PAIRS, drop_first=drop_first).encoding
    new = table[:5].assign(**dict.fromkeys(columns, "new"))
    crossed = new.drop(columns=columns)
    for column in columns:
        crossed = crossed.merge(table[[column]], how="cross")
    expected = predict(encoding, crossed).reshape(5, -1).mean(axis=1)
    np.testing.assert_allclose(predict(encoding, new), expected)
    np.testing.assert_allclose(dense(encoding.design(new)[0]) @ coefficients(encoding)[0] + 0.5, expected)
    assert encoding.depends_on_rows


def test_digit_labels_match_whether_they_were_read_as_text_or_as_numbers():
    table = shop().assign(store=["20", "60", "3+"] * 20)
    encoding = encode(table).encoding
    for store in ([20, 60], [20.0, 60.0]):
        np.testing.assert_array_equal(
            predict(encoding, table[:2].assign(store=store)), predict(encoding, table[:2])
        )


@pytest.mark.parametrize("options", [{}, {"missing": "impute"}, {"missing": "drop"}])
def test_empty_rows_and_columns_change_nothing(options):
    table = shop()
    padded = table.reindex([-1, *range(30), -2, *range(30, 60)]).reset_index(drop=True)
    padded = padded.assign(notes=None, **{"Unnamed: 7": np.nan})
    dataset = encode(padded, sample_weight="units", **options)
    assert_same_dataset(dataset, encode(table, sample_weight="units", **options))
    assert np.flatnonzero(np.isnan(predict(dataset.encoding, padded))).tolist() == [0, 31]


def test_any_names_work_and_terms_stay_unique():
    table = shop().set_axis(["store[A]", "store", 7, "Intercept", "<b>价格 %s$", "sales"], axis=1)
    encoding = encode(table).encoding
    assert encoding.terms == [
        *["store[A]", "store[A] (2)", "store[B]", "store[C]", "7", "Intercept (2)"],
        *["<b>价格 %s$[large]", "<b>价格 %s$[small]"],
    ]
    assert encode(table, 7).arguments.target_names == [7]


def test_a_misspelt_column_suggests_the_nearest_name():
    table = shop()
    encoding = encode(table).encoding
    for attempt in (
        lambda: encode(table, "prise"),
        lambda: encode(table, exclude=["prise"]),
        lambda: encoding.terms_of("prise"),
        lambda: predict(encode(table.rename(columns={"price": "prise"})).encoding, table),
    ):
        with pytest.raises(ValueError, match=r"'prise'.*Did you mean 'price'"):
            attempt()


def test_terms_beyond_the_memory_budget_are_refused(monkeypatch):
    monkeypatch.setenv("FASTREG_MEMORY_GB", "0.02")
    with pytest.raises(MemoryError, match="GB"):
        encode(shop(100_000), degree={"price": 60}, basis="raw")


def test_ames_encodes_without_alarms(ames):
    dataset = encode(ames, "SalePrice", missing="impute", exclude=["Id"], categorical=["MSSubClass"])
    labels = [name for name in ames if ames[name].dtype.kind == "O" or name == "MSSubClass"]
    assert dataset.design.sparse.shape == (1460, ames[labels].nunique(dropna=False).sum())
    assert dataset.design.dense.shape == (1460, 79 - len(labels))


def test_big_mart_predicts_its_test_rows_and_names_unseen_outlets(shared, bigmart, bigmart_complete):
    test = pd.read_csv(shared / "data" / "bigmart_test.csv")
    with pytest.warns(UserWarning, match="'Low Fat' / 'low fat'") as caught:
        encoding = encode(bigmart, "Item_Outlet_Sales", missing="impute").encoding
    assert len(caught) == 1
    assert np.isfinite(predict(encoding, test)).sum() == 5681
    encoding = encode(bigmart_complete, "Item_Outlet_Sales", categorical=["Item_Fat_Content"]).encoding
    with pytest.raises(ValueError, match="'OUT010', 'OUT017', 'OUT019', 'OUT027', 'OUT045'"):
        predict(encoding, test)
