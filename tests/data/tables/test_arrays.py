import numpy as np
import pandas as pd
import pytest

from fastreg._base.workers import Workers
from fastreg._data.reading import read_scored_rows
from fastreg._problem.moments import moments_of
from tests.data.helpers import coefficients, dense, encode, predict, shop

X = np.random.default_rng(0).normal(size=(12, 3))
Y = np.arange(12.0)


@pytest.mark.parametrize("matrix", [X, np.asfortranarray(X), X[:, ::2], X.astype(np.float32)])
def test_float_arrays_are_not_copied(matrix):
    dataset = encode(matrix, Y)
    assert dataset.design.dense is matrix
    assert np.shares_memory(dataset.arguments.targets, Y)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_frame_of_floats_is_not_copied(dtype):
    values = np.column_stack([X, Y]).astype(dtype)
    dataset = encode(pd.DataFrame(values, columns=list("abcy"), copy=False), "y")
    assert np.shares_memory(dataset.design.dense, values)
    assert dataset.encoding.terms == list("abc")


@pytest.mark.parametrize("dtype", [np.int8, np.uint64, bool, np.float16, np.longdouble, ">f8", object])
def test_other_real_dtypes_become_float64(dtype):
    design = encode((X > 0).astype(dtype), Y.tolist()).design
    assert design.dense.dtype == np.float64
    np.testing.assert_array_equal(design.dense, X > 0)


@pytest.mark.parametrize(
    ("matrix", "y", "weights", "message"),
    [
        (X, None, None, "requires y to be passed"),
        (X[:, 0], Y, None, "Reshape your data"),
        (X[:, :0], Y, None, r"0 feature\(s\) \(shape=\(12, 0\)\)"),
        (X[:0], Y[:0], None, "no rows"),
        (X + 1j, Y, None, "Complex data not supported: X"),
        (X, Y + 1j, None, "Complex data not supported: y"),
        (X.astype(str), Y, None, "X must hold real numbers"),
        (X.astype(str).astype(object), Y, None, "X must hold real numbers"),
        (X, Y.astype("datetime64[D]"), None, "y must hold real numbers"),
        ([[1, 2], [3]], [1, 2], None, "X is not rectangular"),
        (X, Y[1:], None, "y has 11 rows, but X has 12"),
        (X, "sales", None, "X is not a table"),
        (X, np.where(Y > 9, np.nan, Y), None, r"y has NaN \(missing\) in 2 rows"),
        (X, np.ma.masked_greater(Y, 10), None, r"y has NaN \(missing\) in 1 row"),
        (X, np.column_stack([Y, Y + np.inf]), None, r"y \(column 1\) has infinity in 12 rows"),
        (X, Y, Y - 2, "sample_weight is negative in 2 rows"),
        (X, Y, Y * 0, "sample_weight is zero in every row"),
        (X, Y, Y + np.inf, "sample_weight has infinity"),
        (X, Y, Y[1:], "sample_weight has 11 rows"),
        (X, Y, X, "sample_weight must have one value"),
    ],
)
def test_bad_input_names_the_argument_and_the_fault(matrix, y, weights, message):
    with pytest.raises(ValueError, match=message):
        encode(matrix, y, sample_weight=weights)


def test_non_finite_values_are_reported_by_column_and_count():
    faulty = X.copy()
    faulty[:2, 1], faulty[5, 2] = np.nan, np.inf
    dataset = encode(faulty, Y)
    message = r"'x1' has NaN \(missing\) in 2 rows, column 'x2' has infinity in 1 row"
    with pytest.raises(ValueError, match=message):
        moments_of(dataset, Workers())
    with pytest.raises(ValueError, match=message):
        dataset.encoding.predict(faulty, np.zeros((1, 3)), np.zeros(1))


def test_finite_values_that_overflow_are_reported_as_too_large():
    huge = encode(X * [1, 1e200, 1], X[:, 0])
    with pytest.raises(ValueError, match=r"too large to square.*'x1'"):
        moments_of(huge, Workers())


def test_prediction_on_an_array_is_the_matrix_product():
    encoding = encode(X, Y).encoding
    tall = np.tile(X, (4000, 1))
    coefs, intercepts, models = coefficients(encoding, 2), np.array([1.0, 2.0]), np.arange(len(tall)) % 2
    expected = tall @ coefs.T + intercepts
    np.testing.assert_allclose(encoding.predict(tall, coefs, intercepts), expected)
    np.testing.assert_allclose(
        encoding.predict(tall, coefs, intercepts, models), expected[np.arange(len(tall)), models]
    )
    with pytest.raises(ValueError, match=r"X has 2 features, but \w+ is expecting 3 features"):
        predict(encoding, X[:, :2])


def test_an_encoder_finds_an_arrays_columns_by_position():
    matrix = np.column_stack([X, Y % 2])
    dataset = encode(matrix, Y, exclude=[0], categorical=["x3"], degree={1: 2}, basis="raw")
    assert dataset.encoding.terms == ["x1", "x1^2", "x2", "x3[0]", "x3[1]"]
    expected = np.column_stack([X[:, 1], X[:, 1] ** 2, X[:, 2], 1 - Y % 2, Y % 2])
    np.testing.assert_array_equal(dense(dataset.design), expected)
    np.testing.assert_array_equal(dense(dataset.encoding.design(matrix)[0]), expected)
    assert dataset.encoding.terms_of(1).tolist() == dataset.encoding.terms_of("x1").tolist() == [0, 1]
    assert dataset.encoding.feature_names is None


def test_named_arguments_are_not_predictors():
    table = shop()
    dataset = encode(table, ["sales", "price"], sample_weight="units", labels={"groups": "store"})
    assert dataset.encoding.columns == ["promo", "size"]
    assert (dataset.arguments.target_names, dataset.arguments.single_target) == (["sales", "price"], False)
    np.testing.assert_array_equal(dataset.arguments.targets, table[["sales", "price"]])
    np.testing.assert_array_equal(dataset.arguments.weights, table["units"])
    assert dataset.values("groups").tolist() == table["store"].tolist()


def test_a_missing_group_is_an_error():
    with pytest.raises(ValueError, match="groups is missing in 1 row"):
        encode(X, Y, labels={"groups": ["a"] * 11 + [None]})


def test_a_series_with_another_index_is_never_paired_silently():
    table = shop()
    y = table.pop("sales")
    with pytest.raises(ValueError, match="index of y is a reordering"):
        encode(table, y.sort_values())
    with pytest.raises(ValueError, match="index of y is a reordering"):
        read_scored_rows(table.sort_values("price"), {"y": y}, "error")
    with pytest.raises(ValueError, match="index of sample_weight differs"):
        encode(table[1:31], y[1:31], sample_weight=y[30:])
    np.testing.assert_array_equal(
        encode(table[30:], pd.Series(y[30:].to_numpy())).arguments.targets[:, 0], y[30:]
    )


def test_targets_for_scoring_may_be_missing_only_in_empty_rows():
    table = shop().reindex(range(61))
    rows, given, _ = read_scored_rows(table, {"y": "sales", "sample_weight": "units"}, "error")
    assert rows.equals(table[:60])
    np.testing.assert_array_equal(given.weights, table["units"][:60])
    table.loc[3, "sales"] = np.nan
    with pytest.raises(ValueError, match=r"y \(column 'sales'\) has NaN"):
        read_scored_rows(table, {"y": "sales"}, "error")
