"""Unpenalised terms that depend on each other, or span a penalised one."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastreg as fr
from tests.chunked import cut
from tests.routes import route


def stores(n_rows=120):
    """A dozen stores have one row each, so every fold lacks some."""
    rng = np.random.default_rng(0)
    store = np.append(rng.integers(4, size=n_rows - 12), 4 + np.arange(12))
    table = pd.DataFrame(rng.normal(size=(n_rows, 5))).add_prefix("x")
    y = table["x0"] + 3 * rng.normal(size=16)[store] + rng.normal(size=n_rows)
    return table.assign(store=pd.Categorical(store), y=y)


def reverse_levels(table):
    return table.assign(store=table["store"].cat.reorder_categories(table["store"].cat.categories[::-1]))


@pytest.mark.parametrize("name", ["natural", "rows", "iterative"])
@pytest.mark.parametrize(
    ("kind", "settings"),
    [(fr.LassoCV, {}), (fr.LassoCV, {"relax": 0.5}), (fr.ElasticNetCV, {}), (fr.RidgeCV, {})],
)
def test_the_order_of_unpenalised_levels_changes_nothing(kind, settings, name):
    with route(name):
        first, second = (
            kind(alphas=20, tol=1e-14, penalty_factor={"store": 0}, **settings).fit(table, "y")
            for table in (stores(), reverse_levels(stores()))
        )
    assert first.alpha_ == pytest.approx(second.alpha_)
    assert_allclose(first.cv_results_["mse"], second.cv_results_["mse"], rtol=1e-6)
    assert_allclose(first.coefficients, second.coefficients[first.coefficients.index], atol=1e-6)


def test_unpenalised_levels_have_the_least_norm_in_every_form():
    table, model = stores().assign(chain=np.arange(120) % 3), fr.Lasso(0.1, penalty_factor={"store": 0})
    dummies = pd.get_dummies(table["store"])
    for rows in table, cut(table, 50):
        effects = model.fit(rows, "y").coefficients.filter(like="store")
        assert effects.to_numpy() @ dummies.var().to_numpy() == pytest.approx(0, abs=1e-10)
    common = table[:108]
    for chain, found in fr.fit_groups(model, common, "y", "chain").items():
        assert_allclose(found.coef_, model.fit(common[chain::3].drop(columns="chain"), "y").coef_, atol=1e-9)


@pytest.mark.parametrize("n_regions", [2, 40])
def test_nested_unpenalised_labels_get_the_same_coefficients_from_rows_as_from_moments(n_regions):
    store = np.arange(600) % 120
    table = stores(600).assign(store=pd.Categorical(store), region=pd.Categorical(store % n_regions))
    model = fr.Lasso(0.1, penalty_factor={"store": 0, "region": 0, "x0": 0})
    expected = model.fit(table, "y").coef_
    with route("rows"):
        assert_allclose(model.fit(table, "y").coef_, expected, atol=1e-7)


def test_dependent_unpenalised_levels_count_once_in_the_degrees_of_freedom():
    assert fr.Lasso(penalty_factor={"store": 0}).path(stores(), "y", [100]).df[0] == 15


@pytest.mark.parametrize("mean", [1e2, 1e4, 1e6])
@pytest.mark.parametrize("free", [[], ["store[a]", "store[b]", "store[c]"]], ids=["slopes", "and levels"])
@pytest.mark.parametrize("form", [lambda table: table, cut, lambda table: iter(cut(table))])
def test_a_term_that_unpenalised_interactions_span_gets_zero(mean, free, form):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(mean, 0.08, 200), "store": rng.choice(list("abc"), 200)})
    table["y"] = 15 * (table["x"] - mean) + rng.normal(size=200)
    settings = {
        "penalty_factor": dict.fromkeys([*free, "x:store[a]", "x:store[b]", "x:store[c]"], 0),
        "encoder": fr.Encoder(interactions=[("x", "store")]),
    }
    assert_allclose(fr.Ridge(**settings).path(form(table), "y").coefs[:, 0], 0, atol=1e-6)
    assert fr.Ridge(1e-3, **settings).fit(form(table), "y").coefficients["x"] == pytest.approx(0, abs=1e-4)
    model = fr.RidgeCV(**settings).fit(form(table), "y")
    assert model.coefficients["x"] == pytest.approx(0, abs=1e-6)
    assert model.cv_results_["mse"].min() < 1.2
