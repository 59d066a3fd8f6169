"""A fitted model's answers depend on its fit alone, and it holds nothing of the caller's."""

import copy
import pickle
import struct

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastreg as fr
from tests.results.examples import fitted_examples, sales

KINDS = [fr.LinearRegression, fr.Ridge, fr.Lasso, fr.ElasticNet, fr.RidgeCV, fr.LassoCV, fr.ElasticNetCV]
each_estimator = pytest.mark.parametrize("kind", KINDS)


def numbers(n_rows=40, n_columns=4, seed=0):
    X = np.random.default_rng(seed).normal(size=(n_rows, n_columns))
    return X, 5 * X[:, 0] - 3 * X[:, 1] + np.random.default_rng(seed + 1).normal(size=n_rows)


def answers(model, X):
    return model.predict(X).tolist(), model.coefficients.to_dict(), str(model.summary(target=0))


@each_estimator
@pytest.mark.parametrize("n_targets", [1, 2])
def test_coefficients_can_be_neither_edited_nor_assigned(kind, n_targets):
    X, y = numbers()
    model = kind().fit(X, y if n_targets == 1 else np.column_stack([y, -y]))
    with pytest.raises(ValueError, match="read-only"):
        model.coef_[0] = 0
    with pytest.raises(AttributeError, match="coef_"):
        model.coef_ = np.zeros(4)


@pytest.mark.parametrize("name", ["alphas", "intercepts", "gaps", "df"])
def test_a_paths_arrays_cannot_be_edited(name):
    X, y = numbers()
    for path in (fr.Lasso().path(X, y, 5), fr.RidgeCV(5).fit(X, y).path_):
        with pytest.raises(ValueError, match="read-only"):
            getattr(path, name)[0] = 0


def test_editing_a_table_of_results_changes_no_model():
    X, y = numbers()
    plain, validated = fr.LinearRegression().fit(X, y), fr.LassoCV(5).fit(X, y)
    before = answers(plain, X), answers(validated, X), validated.path_.predict(X).tolist()
    summary = plain.summary()
    for table in (summary.residual_quantiles, summary.table, plain.coefficients, validated.cv_results_):
        table.iloc[:] = 0
    validated.path_.coefs[:] = 0
    assert (answers(plain, X), answers(validated, X), validated.path_.predict(X).tolist()) == before


@pytest.mark.parametrize("kind", [fr.Ridge, fr.ElasticNet, fr.RidgeCV, fr.ElasticNetCV])
@pytest.mark.parametrize("n_columns", [4, 300])
def test_overwriting_the_arguments_after_a_fit_changes_nothing(kind, n_columns):
    X, y = numbers(n_columns=n_columns)
    weights, factors, alphas = np.linspace(1, 2, 40), np.ones(n_columns), np.array([1000, 1, 0.1])

    def fit(X, y, weights, factors, alphas):
        if kind in (fr.RidgeCV, fr.ElasticNetCV):
            model = kind(alphas=alphas, penalty_factor=factors).fit(X, y, weights)
            return model, model.path_
        model = kind(0.1, penalty_factor=factors).fit(X, y, weights)
        return model, model.path(X, y, alphas, weights)

    expected, expected_path = fit(X, y, weights, factors, alphas)
    arguments = copy.deepcopy((X, y, weights, factors, alphas))
    model, path = fit(*arguments)
    for argument in arguments:
        argument[...] = 7
    assert answers(model, X) == answers(expected, X)
    assert_array_equal(path.df, expected_path.df)
    assert answers(path.select(), X) == answers(expected_path.select(), X)


def test_changing_the_list_of_targets_after_a_fit_changes_nothing():
    targets = ["sales", "ads"]
    model = fr.Ridge().fit(sales(), targets)
    targets.reverse()
    assert list(model.coefficients.columns) == ["sales", "ads"]


@pytest.mark.parametrize("kind", KINDS[1:])
def test_new_settings_change_no_answer_until_the_next_fit(kind):
    table, encoder = sales(), fr.Encoder(degree=2)
    model = kind(encoder=encoder).fit(table, "sales")
    before = answers(model, table)
    encoder.set_params(degree=3, unseen="nan")
    model.set_params(fit_intercept=False, standardize=False, penalty_factor={"ads": 0}, encoder=None)
    assert answers(model, table) == before


def test_paths_and_groups_keep_the_encoder_that_they_were_fitted_with():
    table, encoder = sales(), fr.Encoder(degree=2)
    path = fr.Lasso(encoder=encoder).path(table, "sales", 5)
    validated = fr.LassoCV(5, encoder=encoder).fit(table, "sales")
    groups = fr.fit_groups(fr.Ridge(encoder=encoder), table, "sales", "region")
    for other in (encoder, path.select().encoder, groups["north"].encoder):
        other.set_params(degree=3)
    models = (path.select(), validated.path_.select(), groups["south"])
    assert [model.encoder.degree for model in models] == [2, 2, 2]


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_learns_apart_from_its_original(duplicate):
    (X, y), (more_X, more_y) = numbers(), numbers(seed=5)
    model = fr.Lasso(0.1, warm_start=True).fit(X, y)
    before = answers(model, X)
    twin = duplicate(model).partial_fit(more_X, more_y)
    assert answers(model, X) == before
    assert answers(model.partial_fit(more_X, more_y), X) == answers(twin, X)


def test_a_deep_copy_of_any_model_predicts_the_same():
    table = sales().assign(cents=1.0)
    for model in fitted_examples().values():
        assert_array_equal(copy.deepcopy(model).predict(table), model.predict(table))


@each_estimator
@pytest.mark.parametrize("n_columns", [4, 300])
def test_a_pickle_holds_no_training_value(kind, n_columns):
    X, y = numbers(n_columns=n_columns)
    pickled = pickle.dumps(kind().fit(X, y))
    assert not [value for value in [*X[:, :4].ravel(), *y] if value.tobytes() in pickled]


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize("encoder", [None, fr.Encoder(degree=2, basis="raw")])
def test_a_pickle_after_chunks_holds_no_training_value(method, encoder):
    table = sales()
    pickled = pickle.dumps(getattr(fr.Ridge(encoder=encoder), method)([table[:30], table[30:]], "sales"))
    values = table[["price", "ads", "sales"]].to_numpy().ravel()
    # Arrays are pickled in the machine's byte order, and Python's floats big-endian.
    assert not [value for value in values for order in "<>" if struct.pack(f"{order}d", value) in pickled]


def test_a_pickled_path_of_wide_data_has_no_room_for_the_rows():
    X, y = numbers(100, 400)
    path = fr.ElasticNet(l1_ratio=0.01).path(X, y, alphas=[1e-3])
    assert len(pickle.dumps(path)) < X.nbytes / 10


class Shrunk(fr.Ridge):
    def __init__(self, strength=1):
        super().__init__(alpha=10 * strength)
        self.strength = strength


class Clipped(fr.Ridge):
    def predict(self, X):
        return np.maximum(super().predict(X), 0)


class Doubled(fr.RidgeCV):
    def fit(self, X, y):
        return super().fit(X, 2 * y)


def test_what_a_subclass_passes_up_is_checked():
    with pytest.raises(ValueError, match="alpha must be"):
        Shrunk(-1).fit(*numbers())


def test_a_subclass_with_other_parameters_selects_from_its_path():
    X, y = numbers()
    selected, expected = Shrunk().path(X, y).select(), fr.Ridge().path(X, y).select()
    assert (type(selected), selected.alpha) == (Shrunk, expected.alpha)
    assert_array_equal(selected.coef_, expected.coef_)


def test_a_subclass_is_scored_on_its_own_predictions():
    X, y = numbers()
    model = Clipped().fit(X, y)
    expected = np.mean((y - np.maximum(fr.Ridge().fit(X, y).predict(X), 0)) ** 2)
    assert_allclose(model.evaluate(X, y)["mse"], expected)
    assert_allclose(model.evaluate([(X[:9], y[:9]), (X[9:], y[9:])])["mse"], expected)


@pytest.mark.parametrize("kind", [Clipped, Doubled])
def test_groups_refuse_a_subclass_whose_methods_they_would_pass_over(kind):
    with pytest.raises(TypeError, match="of its own"):
        fr.fit_groups(kind(), sales(), "sales", "region")


def test_a_subclass_is_not_saved_as_its_namesake(tmp_path):
    class Ridge(Clipped):
        pass

    with pytest.raises(TypeError, match="subclass"):
        Ridge().fit(*numbers()).save(tmp_path / "model.json")
