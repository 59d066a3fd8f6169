import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import exceptions
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from fastreg._base.errors import NotFittedError
from fastreg._base.parameterised import Parameterised
from fastreg._data.encoder import Encoder
from tests.data.helpers import dense, encode, shop


class Holder(Parameterised):
    def __init__(self, encoder=None, alpha=1.0):
        self.encoder = encoder
        self.alpha = alpha


def test_parameters_come_back_exactly_as_given():
    exclude = ["id"]
    encoder = Encoder(exclude=exclude, degree=2)
    assert encoder.get_params()["exclude"] is exclude
    assert repr(clone(encoder)) == "Encoder(exclude=['id'], degree=2)"


def test_a_nested_parameter_is_set_without_changing_the_given_encoder():
    encoder = Encoder(missing="drop")
    holder = Holder().set_params(encoder__degree=3, encoder=encoder)
    assert repr(holder) == "Holder(encoder=Encoder(degree=3, missing='drop'))"
    assert (holder.get_params()["encoder__degree"], encoder.degree) == (3, 1)
    with pytest.raises(ValueError, match="Did you mean 'alpha'"):
        holder.set_params(alpah=2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"missing": "mean"}, "missing must be one of"),
        ({"unseen": None}, "unseen must be one of"),
        ({"basis": "spline"}, "basis must be one of"),
        ({"degree": 0}, "degree must be a whole number"),
        ({"degree": {"price": 2.5}}, "degree must be a whole number"),
        ({"degree": {"store": 2}}, "only numbers have powers"),
        ({"exclude": None}, "exclude must be a list"),
        ({"interactions": ("price", "store")}, "list of pairs"),
        ({"interactions": [("price", "price")]}, "with itself"),
        ({"interactions": [("price", "sales")]}, "'sales', but it is not a predictor"),
    ],
)
def test_bad_parameters_are_refused_at_fit(options, message):
    encoder = Encoder(**options)
    with pytest.raises(ValueError, match=message):
        encoder.fit(shop(), "sales")


def test_use_before_fit_raises_our_error_and_scikit_learns():
    with pytest.raises(NotFittedError, match="Encoder is not fitted") as caught:
        Encoder().transform(shop())
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), exceptions.NotFittedError)


def test_it_works_in_a_pipeline():
    table = shop()
    y = table.pop("sales")
    terms = dense(encode(table, y).design)
    pipeline = make_pipeline(Encoder(), Ridge(tol=1e-14)).fit(table, y)
    np.testing.assert_allclose(pipeline.predict(table), Ridge().fit(terms, y).predict(terms), rtol=1e-6)
    assert pipeline[:-1].get_feature_names_out()[1] == "store[A]"


@pytest.mark.parametrize("columns", [["price", "units"], ["price", "store"]])
def test_transform_marks_left_out_rows_and_keeps_their_place(columns):
    table = shop()[columns]
    table.loc[1, "price"] = np.nan
    first_term = Encoder(missing="drop").fit_transform(table)[:, [0]].sum(axis=1)
    np.testing.assert_array_equal(first_term, table["price"])


@pytest.mark.filterwarnings("ignore:Estimator Encoder does not inherit")
def test_it_passes_scikit_learns_checks():
    check_estimator(Encoder(), on_skip=None)


def test_a_pipeline_can_ask_for_pandas_output():
    table = shop().set_axis(range(100, 160))
    X, y = table.drop(columns="sales"), table["sales"]
    pipeline = clone(make_pipeline(Encoder(), StandardScaler()).set_output(transform="pandas"))
    terms = pd.get_dummies(X, prefix_sep="[", dtype=float).rename(
        columns=lambda name: name + "]" * ("[" in name)
    )
    expected = (terms - terms.mean()) / terms.std(ddof=0)
    pd.testing.assert_frame_equal(pipeline.fit_transform(X, y), expected, check_like=True)
    with pytest.raises(ValueError, match="not 'arrow'"):
        Encoder().set_output(transform="arrow")
