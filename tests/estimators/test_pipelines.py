"""The Encoder and the estimators among scikit-learn's other steps."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import fastreg as fr
from tests.chunked import sales

TABLE = sales()
X, Y = TABLE.drop(columns="sales"), TABLE["sales"]
CANDIDATES = pd.DataFrame({"empty": np.nan, "signal": X["price"], "noise": np.sin(np.arange(600))})


def selectors(model):
    return RFE(model, n_features_to_select=1), SelectFromModel(model, max_features=1)


def test_selectors_keep_the_right_column_of_an_array_with_an_empty_one():
    for selector in selectors(fr.Lasso(0.1, encoder=fr.Encoder(missing="impute"))):
        assert selector.fit(CANDIDATES.to_numpy(), Y).get_support().tolist() == [False, True, False]


def test_a_selector_on_a_table_is_told_of_its_empty_column():
    with pytest.raises(ValueError, match="'empty' is empty"):
        SelectFromModel(fr.Lasso(0.1)).fit(CANDIDATES, Y).get_support()


@pytest.mark.parametrize("encoder", [None, fr.Encoder(degree={"price": 3}, exclude=["units"])], ids=repr)
def test_a_selector_keeps_or_drops_whole_columns(encoder):
    selector = SelectFromModel(fr.Lasso(0.2, encoder=encoder)).fit(X, Y)
    assert list(selector.get_feature_names_out()) == ["price", "store", "promo"]
    assert selector.transform(X).shape == (600, 3)


def test_a_tree_takes_rows_with_averaged_labels():
    pipeline = make_pipeline(fr.Encoder(unseen="average"), DecisionTreeRegressor(random_state=0)).fit(X, Y)
    rows = X.assign(store=X["store"].mask(X.index < 100, "new"))
    assert_allclose(pipeline.predict(rows)[100:], Y[100:])


def test_a_list_of_class_names_is_not_a_list_of_columns():
    classes = np.where(Y > 5, "price", "low").tolist()
    assert make_pipeline(fr.Encoder(), DecisionTreeClassifier()).fit(X, classes).score(X, classes) == 1


@pytest.mark.parametrize(("output", "kind"), [("pandas", pd.DataFrame), ("polars", pl.DataFrame)])
def test_the_output_follows_the_encoders_own_setting_or_else_the_global_one(output, kind):
    encoder = fr.Encoder().fit(X)
    with sklearn.config_context(transform_output=output):
        by_global = encoder.transform(X)
        plain = encoder.set_output(transform="default").transform(X)
    for frame in by_global, encoder.set_output(transform=output).transform(X):
        assert (type(frame), list(frame.columns)) == (kind, encoder.terms_)
        assert_allclose(frame.to_numpy(), plain.toarray())


def test_input_features_name_an_arrays_columns_and_must_equal_a_tables():
    pipeline = make_pipeline(SimpleImputer(), fr.Encoder(degree=2, basis="raw")).fit(X[["price", "units"]])
    assert list(pipeline.get_feature_names_out()) == ["price", "price^2", "units", "units^2"]
    with pytest.raises(ValueError, match="should have length equal"):
        pipeline[-1].get_feature_names_out(["price"])
    with pytest.raises(ValueError, match="not equal to feature_names_in_"):
        fr.Encoder().fit(X).get_feature_names_out(X.columns[::-1])
    assert list(fr.Encoder().fit(CANDIDATES).get_feature_names_out(CANDIDATES.columns)) == ["signal", "noise"]
