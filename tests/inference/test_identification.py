"""Least squares reports nothing that depends on the order of levels, or on digits that a column lacks."""

import itertools

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fastreg as fr
from tests.chunked import cut

PAIRED = [("store", "size")]


def panel(n_people=80):
    """Schooling is constant for each person, whose effects are strong."""
    rng = np.random.default_rng(0)
    person = np.arange(n_people).repeat(6)
    educ, union = rng.integers(8, 17, n_people)[person], rng.random(len(person)) < 0.3
    wage = 0.1 * educ + 0.05 * union + 3 * rng.normal(size=n_people)[person] + rng.normal(size=len(person))
    return pd.DataFrame({"educ": educ, "union": union, "person": pd.Categorical(person), "wage": wage})


@pytest.mark.parametrize("form", [lambda table: table, cut])
def test_terms_that_cost_a_column_some_levels_have_no_tests(form, tmp_path):
    fr.LinearRegression().fit(form(panel()), "wage").save(tmp_path / "model.json")
    summary = fr.load(tmp_path / "model.json").summary()
    assert summary.table.loc[["Intercept", "educ"], "std_error":].isna().all(axis=None)
    assert "No standard error or p-value is given for Intercept, educ, person[" in summary.to_text()
    without = fr.LinearRegression().fit(panel().drop(columns="educ"), "wage").summary().table
    tested = summary.table.dropna()
    assert "union" in tested.index
    assert_allclose(tested, without.loc[tested.index], rtol=1e-7)


def test_a_whole_column_that_is_aliased_costs_no_other_its_tests():
    summary = fr.LinearRegression().fit(panel()[["person", "educ", "union", "wage"]], "wage").summary()
    assert (list(summary.aliased), summary.unidentified) == (["educ"], [])
    assert summary.table.drop("educ").notna().all(axis=None)


def test_the_wage_panel_has_no_test_of_schooling_and_shows_its_number_columns(shared):
    table = pd.read_csv(shared / "data" / "wagepan.csv")[["educ", "union", "married", "nr", "lwage"]]
    summary = fr.LinearRegression(encoder=fr.Encoder(categorical=["nr"])).fit(table, "lwage").summary()
    assert summary.table["p_value"][["educ", "union", "married"]].isna().tolist() == [True, False, False]
    assert all(f"\n{name} " in summary.to_text() for name in ("educ", "union", "married"))


@pytest.mark.parametrize("model", [fr.LinearRegression(), fr.Ridge()], ids=repr)
def test_levels_do_not_crowd_number_columns_out_of_a_summary(model):
    summary = model.fit(panel(200).drop(columns="educ"), "wage").summary()
    assert "\nunion " in summary.to_text()
    assert ">union<" in summary.to_html(max_terms=1)
    assert summary.to_text().count("\nperson[") == 49


def parts_and_total(dtype, mean=0.0):
    rng = np.random.default_rng(0)
    a, b = rng.normal(mean, 1, (2, 600)).astype(dtype)
    return pd.DataFrame({"a": a, "b": b, "total": a + b}), a + 2.0 * b.astype(float) + rng.normal(size=600)


@pytest.mark.parametrize(("dtype", "mean"), [("float32", 0), ("float32", 1e4), ("float16", 0)])
@pytest.mark.parametrize(
    "form",
    [
        lambda X: X,
        lambda X: X.to_numpy(),
        lambda X: X.assign(wide=np.arange(600.0) % 7, kind=["u", "v"] * 300),
        lambda X: iter(cut(X)),
        lambda X: cut(X.to_numpy()),
    ],
)
def test_a_total_is_aliased_to_the_precision_of_its_dtype(dtype, mean, form):
    X, y = parts_and_total(dtype, mean)
    model = fr.LinearRegression().fit(form(X), y)
    assert_allclose(model.coef_[:3], [1, 2, 0], atol=0.15)
    assert list(model.summary().aliased) == [model.terms_[2]]


@pytest.mark.parametrize(
    "form", [pl.from_pandas, pa.table, sparse.csr_array, lambda X: X.astype("Float32"), lambda X: X]
)
def test_every_library_and_method_knows_the_precision_of_float32(form):
    X, y = parts_and_total("float32")
    assert fr.LinearRegression().fit(form(X), y).coef_[2] == 0
    assert np.abs(fr.Ridge(0).fit(form(X), y).coef_).max() < 3
    assert np.isinf(fr.vif(form(X))["vif"]).all()


def test_a_float32_total_is_aliased_in_each_group():
    X, y = parts_and_total("float32")
    models = fr.fit_groups(fr.LinearRegression(), X.assign(group=np.arange(600) % 4), y, "group")
    assert_array_equal(models.coefficients["total"], 0)


def test_raw_powers_of_a_float32_column_are_not_aliased():
    years = pd.DataFrame({"year": np.arange(2000, 2020, dtype="float32")})
    model = fr.LinearRegression(encoder=fr.Encoder(degree=3, basis="raw"))
    assert model.fit(years, (np.arange(20.0) - 9) ** 3).coef_[2] == pytest.approx(1, rel=1e-6)


def crossed_tables():
    """Store B has no large size. The same rows, under each order of the levels."""
    table = pd.DataFrame({"store": list("AAAABBCCCC"), "size": list("ssLLssssLL"), "y": np.arange(10.0) ** 2})
    for stores, sizes in itertools.product(["ABC", "BCA", "CAB"], ["sL", "Ls"]):
        yield table.astype(
            {"store": pd.CategoricalDtype(list(stores)), "size": pd.CategoricalDtype(list(sizes))}
        )


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("form", [lambda table: table, lambda table: cut(table, 3)])
def test_a_pair_of_labels_that_never_occurred_follows_unseen(fit_intercept, form, tmp_path):
    rows = pd.DataFrame({"store": ["B", "A", "new", "new"], "size": ["L", "L", "L", "s"]})

    def fitted(table, unseen):
        encoder = fr.Encoder(interactions=PAIRED, unseen=unseen)
        model = fr.LinearRegression(fit_intercept=fit_intercept, encoder=encoder).fit(form(table), "y")
        model.save(tmp_path / "model.json")
        return fr.load(tmp_path / "model.json")

    for table in crossed_tables():
        with pytest.raises(ValueError, match=r"'store:size' has 1 label that was not.*\('B', 'L'\)"):
            fitted(table, "error").predict(rows[:2])
        assert_allclose(fitted(table, "nan").predict(rows), [np.nan, 6.5, np.nan, np.nan])
        small = 0.4 * 0.5 + 0.2 * 20.5 + 0.4 * 42.5
        assert_allclose(fitted(table, "average").predict(rows), [28.5, 6.5, 28.5, small])


def test_a_pair_that_its_own_group_lacks_follows_unseen():
    table = pd.concat([next(crossed_tables()).assign(chain=chain) for chain in range(3)])
    model = fr.LinearRegression(encoder=fr.Encoder(interactions=PAIRED, unseen="nan"))
    rows = pd.DataFrame({"store": ["B", "A"], "size": "L", "chain": 1})
    assert_allclose(fr.fit_groups(model, table, "y", "chain").predict(rows), [np.nan, 6.5])
