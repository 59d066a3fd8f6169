import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

import fastreg as fr
from tests.problems import correlated


def generalised(terms, own):
    """Fox and Monette's ratio of three determinants."""
    correlations, det = np.corrcoef(terms, rowvar=False), np.linalg.det
    return det(correlations[own][:, own]) * det(correlations[~own][:, ~own]) / det(correlations)


@pytest.fixture
def table():
    X, _ = correlated(300, 4, 0.6)
    store = pd.cut(X[:, 0], 4, labels=list("ABCD"))
    return pd.DataFrame({"store": store, "price": X[:, 1], "area": 1e6 * X[:, 2], "open": X[:, 3] > 0})


def test_wine_matches_r(wine, r_reference):
    result = fr.vif(wine, fr.Encoder(exclude=["quality"]))
    assert result["vif"].to_dict() == pytest.approx(r_reference["wine_vif"], rel=1e-7)
    assert (result["df"] == 1).all()


@pytest.mark.parametrize("correlation", [0.5, 1 - 1e-10])
@pytest.mark.parametrize("storage", [np.asarray, scipy.sparse.csr_array])
def test_vif_comes_from_regressing_each_column_on_the_others(correlation, storage):
    X, _ = correlated(100, 5, correlation)
    X[X[:, 0] < 1, 2] = 0
    Z = X - X.mean(axis=0)
    left = [np.linalg.lstsq(np.delete(Z, j, axis=1), Z[:, j], rcond=None)[1].item() for j in range(5)]
    assert_allclose(fr.vif(storage(X))["vif"], np.square(Z).sum(axis=0) / left, rtol=1e-8)


@pytest.mark.parametrize("basis", ["orthogonal", "raw"])
def test_labels_polynomials_and_interactions_get_the_generalised_factor(table, basis):
    result = fr.vif(table, fr.Encoder(degree={"price": 3}, basis=basis, interactions=[("area", "open")]))
    dummies = pd.get_dummies(table["store"]).iloc[:, 1:]
    powers = [table["price"] ** power for power in (1, 2, 3)]
    terms = np.column_stack([dummies, *powers, table["area"], table["open"], table["area"] * table["open"]])
    owners = np.repeat(range(5), [3, 3, 1, 1, 1])
    assert result["df"].to_dict() == {"store": 3, "price": 3, "area": 1, "open": 1, "area:open": 1}
    assert_allclose(result["vif"], [generalised(terms, owners == block) for block in range(5)], rtol=1e-9)
    assert_allclose(result["vif_per_df"] ** result["df"], result["vif"])


def test_an_exact_dependence_is_infinite_and_named(table):
    result = fr.vif(table.assign(total=table["price"] + 1e-6 * table["area"] + 1, flat=7.0))
    assert result["dependent_on"].to_dict() == {
        "store": (),
        "price": ("area", "total"),
        "area": ("price", "total"),
        "open": (),
        "total": ("price", "area"),
        "flat": ("Intercept",),
    }
    assert (result["vif"].drop(["store", "open"]) == np.inf).all()
    assert_allclose(result["vif"][["store", "open"]], fr.vif(table)["vif"][["store", "open"]], rtol=1e-10)


def test_labels_nested_in_other_labels_are_dependent(table):
    result = fr.vif(table.assign(region=np.where(table["store"].isin(["A", "C"]), "north", "south")))
    assert result.loc[result["vif"] == np.inf, "dependent_on"].to_dict() == {
        "store": ("region",),
        "region": ("store",),
    }


def test_ames_names_its_two_sums(ames):
    result = fr.vif(ames.select_dtypes("number"), fr.Encoder(missing="impute", exclude=["Id", "SalePrice"]))
    assert (result["vif"] == np.inf).sum() == 8
    assert result.loc["TotalBsmtSF", "dependent_on"] == ("BsmtFinSF1", "BsmtFinSF2", "BsmtUnfSF")
    assert result.loc["1stFlrSF", "dependent_on"] == ("2ndFlrSF", "LowQualFinSF", "GrLivArea")


def test_chunks_that_pass_once_give_the_same_factors(table):
    table = table.assign(copy=table["price"])
    pd.testing.assert_frame_equal(fr.vif(iter([table[:100], table[100:]])), fr.vif(table))


def test_with_more_columns_than_rows_all_are_dependent():
    assert (fr.vif(correlated(10, 40)[0])["vif"] == np.inf).all()


def test_a_lone_column_is_not_inflated(table):
    assert fr.vif(table[["store"]])["vif"].item() == pytest.approx(1)


def test_a_missing_value_is_named():
    with pytest.raises(ValueError, match="x1"):
        fr.vif(np.array([[1, 2], [3, np.nan], [4, 4]]))
