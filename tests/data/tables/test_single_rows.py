"""A lone row takes a quicker way through the readers, which must change nothing."""

import re
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastreg as fr

DAYS = pd.to_datetime(pd.Series(["2020-01-01", "2020-01-02", "2020-01-03", None]))
VALUES = {
    (0.1, 2.0, 3.5, np.nan): ["float32", "Float64", object, "category", "Sparse[float]", "float[pyarrow]"],
    (1, 2, 3, 2): ["uint8", "Sparse[int]", "category"],
    (2**60 + 1, 2**60 + 2, 3, None): ["Int64", "int64[pyarrow]", object],
    (True, False, True, None): ["boolean", "bool[pyarrow]", object, "category"],
    ("a", "b", " ", None): ["string", object, "category", pd.ArrowDtype(pa.string())],
    ("1", "2", "3", None): [object, "category"],
    (Decimal("1.5"), Decimal(2), Decimal(3), None): [object],
    (1.0, 2.0, 3.0, np.inf): [float],
}
COLUMNS = [
    *(pd.Series(values, dtype=dtype) for values, dtypes in VALUES.items() for dtype in dtypes),
    pd.cut(pd.Series([1, 2, 3, 9]), [0, 1, 2, 3]),
    DAYS,
    DAYS.astype("category"),
]


def outcome(model, table):
    """The first row's prediction, or the error up to its sample values and without its row count."""
    try:
        return f"{model.predict(table)[0]:.12g}"
    except ValueError as error:
        return re.sub(r"[\d,]+ rows?", "", str(error).partition("such as")[0])


def models(table, missing, unseen):
    """One that takes the column as labels, and one that needs numbers there."""
    training, y = table.iloc[[0, 1, 2, 0, 1]], [1.0, 5.0, 2.0, 0.0, 7.0]
    for rows, labels in (training, ["c"]), (training.assign(c=[1.0, 4.0, 2.0, 0.0, 3.0]), []):
        yield fr.Ridge(encoder=fr.Encoder(categorical=labels, missing=missing, unseen=unseen)).fit(rows, y)


@pytest.mark.parametrize(("missing", "unseen"), [("error", "error"), ("impute", "average"), ("drop", "nan")])
@pytest.mark.parametrize("column", COLUMNS, ids=lambda column: f"{column.dtype} {column[0]}")
def test_a_row_predicts_or_fails_alone_as_among_others(column, missing, unseen):
    for neighbour in list("uvuv"), [0.5, 1.5, 4.0, 2.0]:
        table = pd.DataFrame({"c": column, "other": neighbour})
        for model in models(table, missing, unseen):
            for row in 0, 2, 3:
                assert outcome(model, table.iloc[[row]]) == outcome(model, table.iloc[[row] * 40])


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table])
@pytest.mark.parametrize(
    "column",
    [column for column in COLUMNS if str(column.dtype) in ("float32", "Int64", "boolean", "string")]
    + [pd.Series(["b", "a", "c", None], dtype="category")],
    ids=lambda column: str(column.dtype),
)
def test_polars_and_arrow_predict_as_pandas_at_any_length(column, convert):
    table = pd.DataFrame({"c": column, "other": list("uvuv")})
    for model in models(table, "impute", "average"):
        for rows in [0], [3], [1, 3], [1, 3] * 300, [3] * 600:
            assert outcome(model, convert(table.iloc[rows])) == outcome(model, table.iloc[rows])


@pytest.mark.parametrize("form", ["pandas", "polars", "arrow"])
def test_a_chunk_of_one_row_keeps_the_category_order(form):
    sizes, rng = ["small", "medium", "large"], np.random.default_rng(0)
    table = pd.DataFrame({"size": pd.Categorical(rng.choice(sizes, 3001), sizes), "y": rng.normal(size=3001)})
    if form != "pandas":
        table = pa.table(table) if form == "arrow" else pl.from_pandas(table).cast({"size": pl.Enum(sizes)})
    model = fr.LinearRegression().fit([table[:3000], table[3000:]], "y")
    assert model.terms_ == ["size[medium]", "size[large]"]
