"""Every estimator gives one answer, whatever form its table arrives in."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import fastreg as fr

ESTIMATORS = [fr.LinearRegression, fr.Ridge, fr.Lasso, fr.ElasticNet, fr.RidgeCV, fr.LassoCV, fr.ElasticNetCV]
FORMS = {
    "nullable": lambda table: table.convert_dtypes(),
    "arrow dtypes": lambda table: table.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda table: table.astype(object),
    "polars": pl.from_pandas,
    "arrow": pa.table,
    "chunks": lambda table: [table[:1], pl.from_pandas(table[1:50]), pa.table(table[50:])],
    "dask": lambda table: dd.from_pandas(table, 3),
}
ENCODER = fr.Encoder(
    degree={"1st $": 2}, interactions=[("1st $", "<b>")], missing="impute", unseen="average", exclude=["day"]
)


def flats():
    rng = np.random.default_rng(0)
    area, town = rng.uniform(20, 90, 120), rng.choice(["Köln", "東京", "a[b]", None], 120)
    return pd.DataFrame(
        {
            "1st $": np.where(rng.random(120) < 0.1, np.nan, area),
            "<b>": town,
            "day": pd.date_range("2024-01-01", periods=120),
            "lift": rng.random(120) < 0.5,
            "weight": rng.integers(0, 4, 120),
            "rent": 9 * area + 80 * (town == "東京") + rng.normal(0, 20, 120),
        }
    )


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_the_form_of_a_table_changes_neither_fit_nor_saved_predictions(estimator, form, tmp_path):
    table, new = flats(), flats().replace({"Köln": "Bonn"})
    expected = estimator(encoder=ENCODER).fit(table, "rent", "weight")
    model = estimator(encoder=ENCODER).fit(FORMS[form](table), "rent", "weight")
    assert model.terms_ == expected.terms_
    model.save(tmp_path / "model.json")
    assert_allclose(fr.load(tmp_path / "model.json").predict(FORMS[form](new)), expected.predict(new))


@pytest.mark.parametrize("form", ["nullable", "polars", "arrow"])
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_group_in_any_form_equals_a_plain_fit(estimator, form):
    table = flats().drop(columns="weight")
    result = fr.fit_groups(estimator(encoder=ENCODER), FORMS[form](table), "rent", by="lift")
    rows = table[table["lift"]].drop(columns="lift")
    expected = estimator(encoder=ENCODER).fit(rows, "rent").predict(rows)
    assert_allclose(result.predict(FORMS[form](table))[table["lift"]], expected)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["2,5", "7,25"], "'odd' holds numbers that arrived as text"),
        (["3 May 2021", "4 May 2021"], "'odd' holds dates"),
        ([1.5, np.inf], "'odd' has infinity"),
        ([1.5, np.nan], "missing numbers.*'odd'"),
    ],
)
def test_a_fault_is_named_in_every_form(form, values, message):
    table = flats()[["lift", "rent"]].assign(odd=values * 60)
    with np.errstate(invalid="ignore"):  # pandas tries infinity as an integer
        table = FORMS[form](table)
    with pytest.raises(ValueError, match=message):
        fr.LassoCV().fit(table, "rent")
