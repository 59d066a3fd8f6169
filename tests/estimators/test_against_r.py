"""Real data, against fixest, sandwich, and glmnet at a convergence threshold of 1e-24."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastreg as fr
from tests.referee import dummies_of, gap_of

SALES = "Item_Outlet_Sales"

pytestmark = pytest.mark.filterwarnings("ignore:Some labels differ only in letter case")


def wine_weights(wine):
    return np.resize([1, 2, 0, 0.5], len(wine))


def assert_same_search(reference, table, y, weights=None):
    settings = {"alphas": reference["alphas"], "cv": np.arange(len(table)) % 10, "standardize": "all"}
    model = fr.ElasticNetCV(reference["l1_ratio"], **settings).fit(table, y, weights)
    assert_allclose(model.cv_results_["mse"], reference["mse"], rtol=1e-6)
    assert_allclose(model.cv_results_["se"], reference["se"], rtol=1e-6)
    assert model.alpha_ == pytest.approx(reference["alpha_min"], rel=1e-12)
    model.set_params(select="1se").fit(table, y, weights)
    assert model.alpha_ == pytest.approx(reference["alpha_1se"], rel=1e-12)


@pytest.mark.parametrize("case", range(3))
def test_big_mart_predictions_at_alpha_10(bigmart_complete, r_reference, case):
    reference = r_reference["bigmart_alpha_10"][case]
    model = fr.ElasticNet(10, reference["l1_ratio"], standardize="all").fit(bigmart_complete, SALES)
    assert model.terms_ == list(reference["coefficients"])[1:]
    assert_allclose(model.predict(bigmart_complete[:10]), reference["first_predictions"], rtol=1e-5)


@pytest.mark.parametrize("case", range(2))
def test_big_mart_cross_validation(bigmart_complete, r_reference, case):
    assert_same_search(r_reference["bigmart_cv"][case], bigmart_complete, SALES)


def test_big_mart_chooses_among_mixes(bigmart_complete):
    model = fr.ElasticNetCV(l1_ratio=[0, 0.5, 1]).fit(bigmart_complete, SALES)
    results = model.cv_results_
    assert list(results["l1_ratio"].unique()) == [0, 0.5, 1]
    assert (model.l1_ratio_, model.alpha_) == tuple(
        results.loc[results["mse"].idxmin(), ["l1_ratio", "alpha"]]
    )
    terms = pd.get_dummies(bigmart_complete, prefix_sep="[").rename(
        columns=lambda name: name + "]" * ("[" in name)
    )
    assert gap_of(model, terms[model.terms_], bigmart_complete[SALES], dummies=dummies_of(model)) <= 1e-8


def test_riboflavin_lasso(shared, r_reference):
    reference = r_reference["riboflavin_lasso"]
    genes = pd.read_csv(shared / "data" / "riboflavin.csv.gz").drop(columns="sample")
    model = fr.Lasso(reference["alpha"]).fit(genes, "y")
    selected = model.coefficients[model.coefficients != 0]
    assert list(selected.index[1:]) == list(reference["coefficients"])[1:]
    assert_allclose(selected, list(reference["coefficients"].values()), rtol=1e-5)
    assert_allclose(model.predict(genes[:10]), reference["first_predictions"], rtol=1e-5)


def test_weighted_wine_cross_validation(wine, r_reference):
    assert_same_search(r_reference["wine_weighted_cv"], wine, "quality", wine_weights(wine))


def test_wine_with_factors_and_bounds(wine, r_reference):
    reference = r_reference["wine_factors_and_bounds"]
    factors = {"fixed acidity": 0, "volatile acidity": 2}
    model = fr.ElasticNet(0.02, 0.7, penalty_factor=factors, bounds=(-0.5, 0.5))
    model.fit(wine, "quality", wine_weights(wine))
    assert_allclose(model.coefficients, list(reference["coefficients"].values()), rtol=1e-6)


def test_big_mart_errors_by_degree(bigmart_complete, r_reference):
    bent = bigmart_complete.query("not (Item_MRP > 150 and Item_Outlet_Sales < 2000)")[["Item_MRP", SALES]]
    for degree, rmse in r_reference["bigmart_rmse_by_degree"].items():
        model = fr.Ridge(0, encoder=fr.Encoder(degree=int(degree))).fit(bent, SALES)
        assert model.evaluate(bent, SALES)["rmse"] == pytest.approx(rmse, rel=1e-9)


@pytest.mark.parametrize(("errors", "clusters"), [("classical", None), ("by_nr", "nr")])
def test_wages_with_people_and_years_absorbed(wages, r_models, errors, clusters):
    reference = r_models["wages_absorbed"]
    table = wages[[*reference["terms"], "nr", "year", "lwage"]]
    model = fr.LinearRegression(absorb=["nr", "year"]).fit(table, "lwage", clusters=clusters)
    summary = model.summary()
    assert list(summary.table.index) == reference["terms"]
    assert_allclose(summary.table["estimate"], reference["estimate"], rtol=1e-9)
    assert_allclose(summary.table["std_error"], reference["std_error"][errors], rtol=1e-9)
    assert_allclose([summary.r2, summary.within_r2], [reference["r2"], reference["within_r2"]], rtol=1e-9)
    assert_allclose(model.predict(table[:5]), reference["first_predictions"], rtol=1e-9)


def test_pooled_wages_clustered_by_person(wages, r_models):
    table = wages[["educ", "black", "expersq", "union", "married", "year", "nr", "lwage"]]
    model = fr.LinearRegression(encoder=fr.Encoder(categorical=["year"])).fit(table, "lwage", clusters="nr")
    expected = r_models["wages_pooled"]["std_error"]["by_nr"]
    assert_allclose(model.summary().table["std_error"], expected, rtol=1e-9)
