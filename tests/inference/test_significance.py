"""LinearRegression against R, and against The Elements of Statistical Learning."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastreg as fr

SALES = "Item_Outlet_Sales"
DEGREES = {"Outlet_Establishment_Year": 4, "Item_MRP": 6, "Item_Weight": 3}


def assert_matches_r(summary, expected):
    table = summary.table.drop(list(summary.aliased))
    for column in ("estimate", "std_error", "p_value"):
        assert_allclose(table[column], expected[column], rtol=1e-7, atol=1e-300)
    for figure in ("r2", "adj_r2", "sigma", "f", "df_resid"):
        assert getattr(summary, figure) == pytest.approx(expected[figure], rel=1e-7)
    assert [term.replace("[", "").replace("]", "") for term in summary.aliased] == expected["aliased"]


@pytest.mark.parametrize(("name", "degree"), [("three_columns", 1), ("polynomial", DEGREES)])
def test_big_mart_numbers_match_r(bigmart_complete, r_reference, name, degree):
    model = fr.LinearRegression(encoder=fr.Encoder(degree=degree))
    model.fit(bigmart_complete[[*DEGREES, SALES]], SALES)
    assert_matches_r(model.summary(), r_reference[f"bigmart_ols_{name}"])


def test_big_mart_with_labels_matches_r(bigmart, r_reference):
    encoder = fr.Encoder(exclude=["Item_Identifier"], categorical=["Item_Fat_Content"], missing="drop")
    summary = fr.LinearRegression(encoder=encoder).fit(bigmart, SALES).summary()
    assert_matches_r(summary, r_reference["bigmart_ols_all_columns"])
    assert (summary.n_rows, summary.n_dropped) == (4650, 3873)


def test_weighted_wine_matches_r(wine, r_reference):
    model = fr.LinearRegression().fit(wine, "quality", np.resize([1, 2, 0, 0.5], len(wine)))
    assert_matches_r(model.summary(), r_reference["wine_weighted_ols"])


def test_big_mart_with_every_dummy_has_twelve_aliased_terms(bigmart_complete):
    X = pd.get_dummies(bigmart_complete.drop(columns=SALES))
    aliased = fr.LinearRegression().fit(X, bigmart_complete[SALES]).summary().aliased
    assert (X.shape[1], len(aliased)) == (38, 12)
    columns = X.assign(Intercept=1).astype(float)
    for term, parents in aliased.items():
        assert np.linalg.matrix_rank(columns[[*parents, term]]) == len(parents)
        for parent in parents:
            assert np.linalg.matrix_rank(columns[[*parents, term]].drop(columns=parent)) == len(parents)


@pytest.mark.parametrize("numbers_only", [True, False])
def test_the_two_sums_in_ames_are_named(ames, numbers_only):
    encoder = fr.Encoder(missing="impute", exclude=["Id"], categorical=["MSSubClass"])
    table = ames.select_dtypes("number") if numbers_only else ames
    aliased = fr.LinearRegression(encoder=encoder).fit(table, "SalePrice").summary().aliased
    assert aliased["TotalBsmtSF"] == ["BsmtFinSF1", "BsmtFinSF2", "BsmtUnfSF"]
    assert aliased["GrLivArea"] == ["1stFlrSF", "2ndFlrSF", "LowQualFinSF"]


@pytest.fixture
def prostate(shared):
    """The training and test rows, with predictors scaled on both together."""
    table = pd.read_csv(shared / "data" / "prostate.tsv", sep="\t", index_col="id")
    is_training, target = table.pop("train") == "T", table.pop("lpsa")
    table = ((table - table.mean()) / table.std()).assign(lpsa=target)
    return table[is_training], table[~is_training]


def test_table_3_2_of_the_elements_is_reproduced(shared, prostate):
    printed = pd.read_csv(shared / "reference" / "esl_table_3_2.csv", index_col="term")
    table = fr.LinearRegression().fit(prostate[0], "lpsa").summary().table
    assert list(table.index) == list(printed.index)
    assert_allclose(table[["estimate", "std_error", "t"]], printed, atol=0.005, rtol=0)


def test_the_lasso_of_table_3_3_of_the_elements_is_reproduced(prostate):
    model = fr.Lasso(alpha=0.20922).fit(prostate[0], "lpsa")
    kept = model.coefficients[model.coefficients != 0].round(3).to_dict()
    assert kept == {"Intercept": 2.468, "lcavol": 0.533, "lweight": 0.169, "lbph": 0.002, "svi": 0.094}
    assert round(model.evaluate(prostate[1], "lpsa")["mse"], 3) == 0.479
