import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import nnls
from sklearn import metrics

import fastreg as fr
from tests.problems import correlated
from tests.referee import Referee, gap_of
from tests.routes import ROUTES, route

X, Y = correlated(80, 12, 0.5)
TABLE = pd.DataFrame({"price": X[:, 0], "store": np.array(list("abc"))[np.arange(80) % 3], "size": X[:, 1]})


@pytest.mark.parametrize("shape", [(80, 12), (40, 400)])
def test_relaxing_blends_in_least_squares_on_the_selected_terms(shape):
    X, y = correlated(*shape)
    plain = fr.Lasso(0.6).fit(X, y).coefficients.to_numpy()
    refit, selected = np.zeros(len(plain)), plain != 0
    refit[selected] = np.linalg.lstsq(np.insert(X, 0, 1, axis=1)[:, selected], y, rcond=None)[0]
    for share in (0.3, 1):
        assert_allclose(fr.Lasso(0.6, relax=share).fit(X, y).coefficients, plain + share * (refit - plain))


@pytest.mark.parametrize("name", ROUTES)
def test_relaxing_more_terms_than_rows_stays_finite_and_interpolates(name):
    for seed in range(10):
        X, y = correlated(14, 100, seed=seed)
        with route(name):
            model = fr.ElasticNet(0.01, 0.2, relax=1).fit(X, y)
        assert np.count_nonzero(model.coef_) > 14
        assert_allclose(model.predict(X), y, atol=1e-6)


@pytest.mark.parametrize("shape", [(80, 12), (20, 300)])
@pytest.mark.parametrize("name", ["Ridge", "Lasso", "ElasticNet", "RidgeCV", "LassoCV", "ElasticNetCV"])
def test_several_targets_equal_separate_fits(name, shape):
    X, y = correlated(*shape)
    targets = np.column_stack([y, np.ones(len(y)), 100 * X[:, 7] - y])
    model = getattr(fr, name)(**{"alphas": 10, "cv": 3} if "CV" in name else {"alpha": 0.1})
    separate = [model.fit(X, target).predict(X) for target in targets.T]
    assert_allclose(model.fit(X, targets).predict(X).T, separate, rtol=1e-7)
    assert model.coef_.shape == (3, shape[1])


@pytest.mark.parametrize("name", ROUTES)
def test_a_warm_start_reaches_the_same_fit_in_fewer_rounds(name):
    with route(name):
        cold = fr.Lasso(0.1).fit(X, Y)
        warm = fr.Lasso(0.11, warm_start=True).fit(X, Y)
        assert not warm.coef_.all()
        warm.set_params(alpha=0.1).fit(X, Y)
    assert gap_of(warm, X, Y) <= 1e-8
    assert warm.n_iter_ < cold.n_iter_


def test_a_warm_start_survives_new_columns_bounds_and_scales():
    model = fr.Lasso(0.1, warm_start=True).fit(X, Y)
    for columns, y, bounds in [(X[:, :5], Y, None), (X[:, 5:10], Y, (0, 0.1)), (X[:, :5] * 1e12, Y, None)]:
        assert gap_of(model.set_params(bounds=bounds).fit(columns, y), columns, y) <= 1e-8


def test_positive_bounds_without_a_penalty_give_non_negative_least_squares():
    model = fr.Lasso(0, bounds=(0, None), fit_intercept=False).fit(X, Y)
    assert_allclose(model.coef_, nnls(X, Y)[0], atol=1e-10)


def test_factors_and_bounds_by_name_cover_all_of_a_columns_terms():
    model = fr.ElasticNet(0.1, penalty_factor={"store": 0.01, "size": 0}, bounds={"price": (0, 1)}).fit(
        TABLE, Y
    )
    terms = np.column_stack([X[:, 0], np.eye(3)[np.arange(80) % 3], X[:, 1]])
    bounds = ([0, *[-np.inf] * 4], [1, *[np.inf] * 4])
    referee = Referee(terms, Y, l1_ratio=0.5, penalty_factor=[1, 0.01, 0.01, 0.01, 0], bounds=bounds)
    assert referee.gap(0.1, model.coef_, model.intercept_) <= 1e-8
    assert model.coefficients["price"] == 1


def test_a_path_has_every_alpha_asked_for_in_falling_order():
    path = fr.Lasso().path(X, Y, [0.1, 0, 1e6, 0.1, 1])
    assert_array_equal(path.alphas, [1e6, 1, 0.1, 0.1, 0])
    assert_allclose(path.coefs, [fr.Lasso(alpha).fit(X, Y).coef_ for alpha in path.alphas], atol=1e-9)


def test_metrics_equal_scikit_learns():
    model, weights = fr.Lasso(0.1).fit(X, Y), np.arange(80) % 3
    scores = (metrics.mean_squared_error, metrics.root_mean_squared_error, metrics.mean_absolute_error)
    expected = [score(Y, model.predict(X), sample_weight=weights) for score in (*scores, metrics.r2_score)]
    assert_allclose(model.evaluate(X, Y, weights)[["mse", "rmse", "mae", "r2"]], expected)


@pytest.mark.parametrize(
    "call",
    [
        lambda X, y: fr.Lasso(1e-3, max_iter=1).fit(X, y),
        lambda X, y: fr.Lasso(1e-3, max_iter=1).fit(X, np.column_stack([y, -y])),
        lambda X, y: fr.Lasso(max_iter=1).path(X, y, [1e-2, 1e-3]),
        lambda X, y: fr.ElasticNetCV([0.9, 1], alphas=[1e-2, 1e-3], max_iter=1).fit(X, y),
    ],
    ids=["fit", "targets", "path", "cv"],
)
@pytest.mark.parametrize("name", ROUTES)
def test_missing_tol_warns_once_with_both_numbers(call, name):
    with route(name), pytest.warns(fr.ConvergenceWarning, match=r"gap of \d.*tol=1e-08") as caught:
        call(*correlated(30, 200, 0.9))
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("name", ROUTES)
def test_the_reported_gap_bounds_the_distance_from_the_minimum(name):
    X, y = correlated(30, 200, 0.9)

    def objective(model):
        return np.mean((y - model.predict(X)) ** 2) / 2 + 0.01 * abs(model.coef_) @ X.std(axis=0)

    with route(name), pytest.warns(fr.ConvergenceWarning):
        early = fr.Lasso(0.01, max_iter=1).fit(X, y)
    assert early.dual_gap_ >= (objective(early) - objective(fr.Lasso(0.01).fit(X, y))) / (y.var() / 2) > 1e-8


@pytest.mark.parametrize(
    ("estimator", "name", "values"),
    [
        (fr.Lasso, "alpha", [-1, np.nan, np.inf, "1", None, True, [], [1, 2]]),
        (fr.ElasticNet, "l1_ratio", [-0.1, 1.1, np.nan, [0.5]]),
        (fr.ElasticNetCV, "l1_ratio", [[], [0.5, 2], "all"]),
        (fr.LassoCV, "alphas", [0, 0.5, [], [1, -1], [np.nan], [[1]]]),
        (fr.LassoCV, "select", ["best", None]),
        (fr.LassoCV, "random_state", [-1, 0.5]),
        (fr.Lasso, "relax", [2, [0, 1]]),
        (fr.Lasso, "tol", [-1, np.nan]),
        (fr.Lasso, "max_iter", [0, 1.5]),
        (
            fr.Lasso,
            "bounds",
            [1, (1, 2), (0, 1, 2), (np.nan, 1), ([0, 0], 1), {"prise": (0, 1)}, {"size": 1}],
        ),
        (fr.Ridge, "penalty_factor", [-1, [1, 1], np.full(5, np.nan), {"prise": 1}, "high", [1j] * 5]),
        (fr.Ridge, "fit_intercept", ["no", None]),
        (fr.Ridge, "standardize", ["no"]),
        (fr.Ridge, "n_jobs", [0, 1.5]),
        (fr.Ridge, "encoder", ["impute"]),
    ],
)
def test_a_bad_parameter_is_named_and_leaves_the_earlier_fit(estimator, name, values):
    model = estimator().fit(TABLE, Y)
    before = model.coef_.copy()
    for value in values:
        with pytest.raises(ValueError, match=name):
            model.set_params(**{name: value}).fit(TABLE, Y)
        assert_array_equal(model.coef_, before)


@pytest.mark.parametrize("alpha", [1e308, 1e-308])
@pytest.mark.parametrize("name", ROUTES)
@pytest.mark.parametrize("estimator", [fr.Ridge, fr.Lasso, fr.ElasticNet])
def test_alphas_at_the_ends_of_the_floats_give_the_limiting_fits(estimator, name, alpha):
    with route(name):
        model = estimator(alpha).fit(X, Y)
    assert_allclose(model.coef_, fr.Ridge(0).fit(X, Y).coef_ * (alpha < 1), atol=1e-6)


def test_arrays_of_parameters_are_not_changed():
    given = {"alphas": np.array([0.1, 1.0]), "penalty_factor": np.append(np.inf, np.ones(11))}
    lower, upper = np.full(12, -1.0), np.full(12, 1.0)
    for array in (*given.values(), lower, upper):
        array.flags.writeable = False
    assert gap_of(fr.LassoCV(bounds=(lower, upper), **given).fit(X, Y), X, Y) <= 1e-8


def test_predicting_before_fitting_is_an_error():
    with pytest.raises(fr.NotFittedError, match="Call fit first"):
        fr.LassoCV().predict(X)
