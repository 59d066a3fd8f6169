import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fastreg as fr
from tests.chunked import assert_same_fit, cut, matrix, sales, tuples

ESTIMATORS = {
    "least squares": fr.LinearRegression,
    "ridge": fr.Ridge,
    "lasso": lambda **options: fr.Lasso(0.05, tol=1e-12, **options),
    "elastic net": lambda **options: fr.ElasticNet(0.05, tol=1e-12, warm_start=True, **options),
}
each_estimator = pytest.mark.parametrize("make", ESTIMATORS.values(), ids=ESTIMATORS)


@each_estimator
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_every_call_equals_a_fit_on_the_rows_so_far(make, fit_intercept):
    table, model = sales().assign(weight=np.arange(600) % 3), make(fit_intercept=fit_intercept)
    for chunk in cut(table):
        model = pickle.loads(pickle.dumps(model.partial_fit(chunk, "sales", "weight")))
        so_far = table.loc[: chunk.index[-1]]
        expected = make(fit_intercept=fit_intercept).fit(so_far, "sales", "weight")
        assert model.terms_ == expected.terms_
        np.testing.assert_allclose(model.predict(so_far), expected.predict(so_far), atol=1e-6)


@pytest.mark.parametrize("make", [fr.LinearRegression, fr.Ridge, lambda: fr.Ridge(0.0)])
def test_rows_may_come_one_at_a_time_from_fewer_than_the_columns(make):
    (X, y), model = matrix(15), make()
    for row in range(15):
        model.partial_fit(X[row : row + 1].tolist(), y[row : row + 1])
        assert_same_fit(model, make().fit(X[: row + 1], y[: row + 1]))


@each_estimator
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_partial_fit_goes_on_from_a_fit_on_numbers(make, form):
    X, y = matrix()
    X[::2, 1] = 0
    model = make().fit(form(X[:150]), y[:150]).partial_fit(form(X[150:]), y[150:])
    assert_same_fit(model, make().fit(form(X), y))


def test_partial_fit_goes_on_from_a_table_of_numbers_and_booleans():
    table = sales().drop(columns=["store", "size"])
    model = fr.Ridge().fit(table[:200], "sales")
    with pytest.raises(ValueError, match="'units' holds numbers in one chunk and text"):
        model.partial_fit(table[200:].assign(units="many"), "sales")
    assert_same_fit(model.partial_fit(table[200:], "sales"), fr.Ridge().fit(table, "sales"))


def test_a_repeated_row_after_a_fit_is_not_taken_for_a_totals_row():
    table = sales().drop(columns=["store", "size"]).iloc[[*range(50), 50, 50]]
    model = fr.Ridge().fit(table[:50], "sales").partial_fit(table[50:], "sales")
    assert_same_fit(model, fr.Ridge().fit(table, "sales"))


@pytest.mark.parametrize("make", [fr.LinearRegression, fr.Ridge])
def test_partial_fit_goes_on_from_chunks_and_takes_chunks(make):
    table = sales()
    model = make().fit(iter(cut(table[:300])), "sales").partial_fit(cut(table[300:]), "sales")
    assert_same_fit(model, make().fit(table, "sales"))


def test_fit_forgets_the_earlier_rows():
    X, y = matrix()
    model = fr.Ridge().partial_fit(X, -y).fit(X[:100], y[:100]).partial_fit(X[100:], y[100:])
    assert_same_fit(model, fr.Ridge().fit(X, y))


def test_a_model_without_moments_refuses_rather_than_start_again(tmp_path):
    table = sales()
    fr.Ridge().partial_fit(table, "sales").save(tmp_path / "model.json")
    for model in (
        fr.load(tmp_path / "model.json"),
        fr.Ridge().partial_fit(table, "sales").fit(table, "sales"),
        fr.Lasso().path(table, "sales").select("bic"),
    ):
        with pytest.raises(ValueError, match="did not keep the moments"):
            model.partial_fit(table, "sales")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X, y: (X[:, :2], y), "X has 2 features, but fastreg is expecting 6"),
        (lambda X, y: (X * np.inf, y), "infinity"),
        (lambda X, y: (X, np.column_stack([y, y])), "y must be the same"),
        (lambda X, y: (X, y, -np.ones(len(y))), "negative"),
        (lambda X, y: ([(X, y), (X, y * np.nan)],), "NaN"),
    ],
)
@pytest.mark.parametrize("first_call", ["fit", "partial_fit"])
def test_a_call_that_fails_adds_nothing_and_loses_nothing(first_call, spoil, message):
    X, y = matrix()
    model = getattr(fr.Ridge(), first_call)(X[:200], y[:200])
    with pytest.raises(ValueError, match=message):
        model.partial_fit(*spoil(X, y))
    assert_same_fit(model.partial_fit(X[200:], y[200:]), fr.Ridge().fit(X, y))


def test_a_failure_in_the_solver_adds_nothing():
    X, y = matrix()
    model = fr.Ridge().partial_fit(X[:200], y[:200])
    with pytest.raises(ValueError, match="penalty_factor has 2 values"):
        model.set_params(penalty_factor=[1, 1]).partial_fit(X[200:], y[200:])
    model.set_params(penalty_factor=None).partial_fit(X[200:], y[200:])
    assert_same_fit(model, fr.Ridge().fit(X, y))


def test_rows_without_weight_and_empty_chunks_change_nothing():
    X, y = matrix()
    model = fr.LinearRegression().partial_fit(X, y).partial_fit(X[:0], y[:0]).partial_fit(X, -y, 0 * y)
    assert_same_fit(model, fr.LinearRegression().fit(X, y))


def test_the_penalty_and_the_intercept_may_change_between_calls_but_not_the_encoder():
    table = sales()
    model = fr.Ridge().partial_fit(table[:300], "sales").set_params(alpha=50.0, fit_intercept=False)
    assert_same_fit(
        model.partial_fit(table[300:], "sales"), fr.Ridge(50.0, fit_intercept=False).fit(table, "sales")
    )
    with pytest.raises(ValueError, match="Encoder's parameters changed"):
        model.set_params(encoder=fr.Encoder(exclude=["size"])).partial_fit(table, "sales")


def test_options_that_need_two_passes_are_refused():
    with pytest.raises(ValueError, match=r"two passes.*partial_fit allows one"):
        fr.Ridge(encoder=fr.Encoder(missing="impute")).partial_fit(sales(), "sales")


def test_a_warning_is_not_repeated_by_later_calls():
    table = sales().replace("A", "b")
    with pytest.warns(UserWarning, match="'B' / 'b'"):
        model = fr.Ridge().partial_fit(table, "sales")
    assert model.partial_fit(table, "sales").terms_.count("store[b]") == 1


def test_the_state_does_not_grow_with_the_rows():
    model = fr.LinearRegression()
    sizes = [len(pickle.dumps(model.partial_fit(*chunk))) for chunk in tuples(*matrix(3000))]
    assert sizes[-1] < sizes[1] + 50


def test_cross_validated_estimators_have_no_partial_fit():
    assert not any(hasattr(kind, "partial_fit") for kind in (fr.RidgeCV, fr.LassoCV, fr.ElasticNetCV))
