"""Dominant terms and nearly equal columns: grids still reach the minimum, and errors keep their digits."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import fastreg as fr
from tests.chunked import tuples
from tests.loops import errors_by_loop, pairs_of
from tests.referee import gap_of
from tests.routes import route

VALIDATED = [fr.RidgeCV, fr.LassoCV, fr.ElasticNetCV]
FORMS = {
    "array": lambda X, y: (X, y),
    "sparse": lambda X, y: (sparse.csr_array(X), y),
    "chunks": lambda X, y: (tuples(X, y, size=300),),
    "iterator": lambda X, y: (iter(tuples(X, y, size=300)),),
}


def trips(spread=1e8, n_rows=5000):
    """The arrival is the start, give or take a few seconds."""
    rng = np.random.default_rng(0)
    start, km, rain = (
        rng.uniform(16, 17, n_rows) * spread,
        rng.uniform(0, 20, n_rows),
        rng.random(n_rows) < 0.3,
    )
    return np.column_stack([start, km, rain]), start + 2 * km + 5 * rain + rng.normal(size=n_rows)


def readings(seed, origin=1.7e9, spread=3e7, steps=(120, 3600), slope=0.01, n_noise=0):
    """Two nearly equal columns, and a target that follows their difference."""
    rng = np.random.default_rng(seed)
    start, step = origin + rng.uniform(0, spread, 200), rng.uniform(*steps, 200)
    X = np.column_stack([start, start + step, rng.normal(size=(200, n_noise))])
    return X, slope * step + rng.normal(size=200)


def dominated(size=1e8):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 10))
    return X, size * X[:, 0] + X[:, 1] + rng.normal(size=1000)


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


@pytest.mark.parametrize("kind", VALIDATED)
@pytest.mark.parametrize(("form", "spread"), [*((form, 1e8) for form in FORMS), ("array", 1e12)])
def test_a_grid_goes_on_though_the_error_is_small_beside_the_spread_of_y(kind, form, spread):
    X, y = trips(spread)
    model = kind().fit(*FORMS[form](X, y))
    assert rmse(model, X, y) == pytest.approx(rmse(fr.LinearRegression().fit(X, y), X, y), rel=2e-3)
    assert model.cv_results_["mse"].min() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("kind", VALIDATED)
@pytest.mark.parametrize("settings", [{"standardize": False}, {"cv": 0.3}, {"select": "1se"}], ids=str)
@pytest.mark.parametrize("name", ["natural", "iterative"])
def test_a_dominant_term_hides_no_other_under_any_setting(kind, settings, name):
    X, y = trips(n_rows=1000)
    with route(name):
        assert rmse(kind(alphas=30, **settings).fit(X, y), X, y) < 1.1


def test_leave_one_out_reaches_the_noise_beside_a_dominant_term():
    assert fr.RidgeCV(cv="loo").fit(*trips()).cv_results_["mse"].min() == pytest.approx(1, abs=0.05)


def test_a_dominant_term_hides_no_other_among_thousands_of_levels():
    X, y = trips()
    table = pd.DataFrame(X).assign(driver=pd.Categorical(np.arange(len(y)) % 2500))
    assert fr.LassoCV(30, cv=3).fit(table, y).cv_results_["mse"].min() < 1.1


@pytest.mark.parametrize("kind", VALIDATED)
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("n_noise", [0, 30])
def test_a_grid_crosses_the_plateau_before_a_nearly_equal_pair_enters(kind, form, n_noise):
    for seed in range(4):
        X, y = readings(seed, n_noise=n_noise)
        assert kind().fit(*FORMS[form](X, y)).score(X, y) > 0.985


@pytest.mark.parametrize("shape", [(300, 20), (100, 1000)])
def test_a_grid_crosses_the_plateau_before_columns_of_a_smaller_unit_enter(shape):
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape)
    y = 3 * X[:, 0] + 3 * X[:, 1] + rng.normal(size=len(X))
    X[:, 0] *= 1e9
    assert fr.LassoCV(standardize=False).fit(X, y).cv_results_["mse"].min() < 1.5


def test_ridge_finds_a_difference_that_moments_cannot_see():
    X, y = readings(0, spread=3e9, steps=(1, 60), slope=1, n_noise=10)
    assert rmse(fr.RidgeCV().fit(X, y), X, y) < 1.1


@pytest.mark.parametrize("kind", [fr.LassoCV, fr.ElasticNetCV])
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("spread", [2e5, 1e7])
def test_odometers_are_fitted_without_a_warning(kind, form, spread):
    X, y = readings(1, origin=0, spread=spread, steps=(1, 60), slope=1)
    model = kind().fit(*FORMS[form](X, y))
    assert rmse(model, X, y) < 1.1
    assert gap_of(model, X, y) <= 1e-8


def test_a_pair_too_close_for_the_lasso_gets_advice_that_helps():
    X, y = readings(0, spread=3e9, steps=(1, 60), slope=1)
    with pytest.warns(fr.ConvergenceWarning, match="replace one by their difference"):
        fr.LassoCV().fit(X, y)
    assert rmse(fr.LassoCV().fit(X - X[:, :1] * [0, 1], y), X - X[:, :1] * [0, 1], y) < 1.1


@pytest.mark.parametrize("model", [fr.Ridge(1e-9), fr.Lasso(0.01), fr.ElasticNet(0.01, relax=0.5)], ids=repr)
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("size", [1e5, 1e8, 1e11])
def test_the_training_error_is_that_of_the_predictions(model, form, size):
    X, y = dominated(size)
    model.fit(*FORMS[form](X, y))
    assert model.summary().rmse == pytest.approx(rmse(model, X, y), rel=1e-5)


def test_the_training_error_is_right_in_groups_and_after_partial_fit():
    X, y = dominated()
    table = pd.DataFrame(X).assign(y=y, group=np.arange(1000) % 4)
    running = fr.Lasso(0.01)
    for group, model in fr.fit_groups(fr.Lasso(0.01), table, "y", "group").items():
        assert model.summary().rmse == pytest.approx(rmse(model, X[group::4], y[group::4]), rel=1e-6)
        running.partial_fit(X[group::4], y[group::4])
    assert running.summary().rmse == pytest.approx(rmse(running, X, y), rel=1e-6)


def test_an_error_that_the_kept_moments_cannot_give_is_not_made_up(tmp_path):
    X, y = dominated()
    fr.Lasso(0.01).fit(X[:500], y[:500]).partial_fit(X[500:], y[500:]).save(tmp_path / "model.json")
    summary = fr.load(tmp_path / "model.json").summary()
    assert np.isnan(summary.rmse)
    assert "Too small, beside the spread of y" in summary.to_text()


@pytest.mark.parametrize("name", ["Ridge", "Lasso", "ElasticNet"])
@pytest.mark.parametrize("form", FORMS)
def test_fold_errors_beside_a_dominant_term_equal_a_loop(name, form):
    (X, y), folds, alphas = dominated(), np.arange(1000) % 5, [1, 0.1, 1e-2, 1e-6, 1e-9]
    model = getattr(fr, f"{name}CV")(alphas=alphas, cv=folds).fit(*FORMS[form](X, y))
    mse, se = errors_by_loop(getattr(fr, name)(), X, y, pairs_of(folds), alphas)
    assert_allclose(model.cv_results_["mse"], mse, rtol=1e-6)
    assert_allclose(model.cv_results_["se"], se, rtol=1e-4)


@pytest.mark.parametrize("form", FORMS)
def test_bic_beside_a_dominant_term_chooses_by_the_real_errors(form):
    X, y = dominated()
    path = fr.Lasso().path(*FORMS[form](X, y), alphas=np.geomspace(1, 1e-3, 30))
    scores = 1000 * np.log(np.mean((y[:, None] - path.predict(X)) ** 2, axis=0)) + np.log(1000) * path.df
    assert path.select("bic").alpha == path.alphas[scores.argmin()]
