import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import fastreg as fr
from tests.loops import errors_by_loop, pairs_of
from tests.referee import dummies_of, gap_of

SALES = "Item_Outlet_Sales"


@pytest.fixture
def shops():
    rng = np.random.default_rng(0)
    store, price = rng.integers(4, size=90), rng.normal(size=90)
    columns = {"store": pd.Categorical.from_codes(store, list("abcd")), "price": price, "open": price > 1}
    return pd.DataFrame(columns).assign(y=store**2 + price + rng.normal(size=90))


def terms_of(shops):
    return np.column_stack([pd.get_dummies(shops["store"]), shops["price"], shops["open"]]).astype(float)


@pytest.mark.parametrize("estimator", [fr.RidgeCV, fr.LassoCV, fr.ElasticNetCV])
def test_a_table_fits_as_its_dummies_do(shops, estimator):
    model = estimator().fit(shops, "y")
    assert model.terms_ == ["store[a]", "store[b]", "store[c]", "store[d]", "price", "open"]
    assert gap_of(model, terms_of(shops), shops["y"], dummies=range(4)) <= 1e-8
    assert_allclose(model.predict(shops), terms_of(shops) @ model.coef_ + model.intercept_)


def test_a_rows_prediction_does_not_depend_on_how_it_arrives(shops):
    model = fr.ElasticNet(0.1).fit(shops, "y")
    expected = model.predict(shops)
    as_text = shops.astype({"store": object})
    for table in (
        shops[["open", "price", "store"]].assign(extra="x"),
        shops.assign(store=shops["store"].cat.reorder_categories(list("dbca"))),
        as_text,
        pl.DataFrame(as_text.to_dict("list")),
    ):
        assert_allclose(model.predict(table), expected)
        assert_allclose(model.predict(table[7:8]), expected[7:8])
    with pytest.raises(ValueError, match=r"'price'.*'prise'|'prise'.*'price'"):
        model.predict(shops.rename(columns={"price": "prise"}))


def test_a_missing_label_is_a_term_only_if_training_had_one(shops):
    gaps = shops.assign(store=shops["store"].where(shops.index > 9))
    model = fr.Ridge().fit(gaps, "y")
    assert "store[<NA>]" in model.terms_
    assert_allclose(model.predict(shops)[10:], model.predict(gaps)[10:])
    model = fr.Ridge(encoder=fr.Encoder(unseen="nan")).fit(shops, "y")
    assert list(np.isnan(model.predict(gaps))) == [True] * 10 + [False] * 80


@pytest.mark.parametrize("name", ["Ridge", "ElasticNet"])
def test_a_level_in_one_row_gets_zero_in_the_fold_that_lacks_it(shops, name):
    shops["store"] = shops["store"].cat.add_categories("e").where(shops.index != 4, "e")
    folds, alphas = np.arange(90) % 3, [1.0, 0.01]
    model = getattr(fr, f"{name}CV")(alphas=alphas, cv=folds, standardize="all").fit(shops, "y")
    plain, y = getattr(fr, name)(), shops["y"].to_numpy()
    assert_allclose(
        model.cv_results_["mse"], errors_by_loop(plain, terms_of(shops), y, pairs_of(folds), alphas)[0]
    )
    assert plain.fit(terms_of(shops)[folds != 1], y[folds != 1]).coef_[4] == 0


def test_empty_rows_and_columns_change_no_fit(shops):
    shops = shops.drop(columns="open")
    padded = shops.reindex([*range(40), -1, *range(40, 90), -2])
    padded.insert(1, "blank", np.nan)
    assert_allclose(fr.LassoCV().fit(padded, "y").coefficients, fr.LassoCV().fit(shops, "y").coefficients)


def test_a_reordered_target_is_refused(shops):
    with pytest.raises(ValueError, match="index"):
        fr.Lasso().fit(shops.drop(columns="y"), shops["y"].sort_values())


def test_odd_names_reach_coefficients_factors_and_bounds(shops):
    odd = shops.rename(columns={"store": "a[b]", "price": 7, "open": "цена $"})
    model = fr.Lasso(0.01, penalty_factor={"a[b]": np.inf}, bounds={7: (0, 0.25), "цена $": (0, 0)})
    assert model.fit(odd, "y").coefficients[1:].to_dict() == dict.fromkeys(model.terms_, 0) | {"7": 0.25}


def test_degree_22_predicts_new_rows_as_a_chebyshev_fit_does():
    x, new = np.linspace(1985, 2009, 300), np.linspace(1986, 2008, 37)
    model = fr.Ridge(0, encoder=fr.Encoder(degree=22)).fit(pd.DataFrame({"year": x}), np.sin(x) ** 3)
    expected = np.polynomial.Chebyshev.fit(x, np.sin(x) ** 3, 22)(new)
    assert_allclose(model.predict(pd.DataFrame({"year": new})), expected, atol=1e-9)


def test_ames_fits_in_one_call(ames):
    encoder = fr.Encoder(missing="impute", exclude=["Id"], categorical=["MSSubClass"])
    model = fr.ElasticNetCV(encoder=encoder).fit(ames, "SalePrice")
    labels = ames.drop(columns=["Id", "SalePrice"]).astype({"MSSubClass": str})
    numbers = labels.select_dtypes("number")
    terms = {name: numbers[name].fillna(numbers[name].mean()) for name in numbers}
    for name in labels.columns.difference(numbers.columns):
        terms |= pd.get_dummies(labels[name].fillna("<NA>")).add_prefix(f"{name}[").add_suffix("]").items()
    assert (
        gap_of(model, pd.DataFrame(terms)[model.terms_], ames["SalePrice"], dummies=dummies_of(model)) <= 1e-8
    )
    assert model.score(ames, "SalePrice") > 0.8


@pytest.mark.filterwarnings("ignore:Some labels differ only in letter case")
def test_big_mart_predicts_its_test_file_or_names_the_unseen_outlets(shared, bigmart, bigmart_complete):
    test = pd.read_csv(shared / "data" / "bigmart_test.csv")
    model = fr.ElasticNetCV(encoder=fr.Encoder(missing="impute", exclude=["Item_Identifier"])).fit(
        bigmart, SALES
    )
    predictions = model.predict(test)
    assert predictions.shape == (5681,)
    assert predictions.mean() == pytest.approx(bigmart[SALES].mean(), rel=0.02)
    model = fr.Lasso(10, encoder=fr.Encoder(missing="impute")).fit(bigmart_complete, SALES)
    with pytest.raises(ValueError, match="Outlet_Identifier") as error:
        model.predict(test)
    assert all(outlet in str(error.value) for outlet in ("OUT010", "OUT017", "OUT019", "OUT027", "OUT045"))
