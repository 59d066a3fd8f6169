import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn import linear_model

import fastreg as fr
from tests.problems import correlated
from tests.referee import Referee, gap_of
from tests.routes import ROUTES, route


def with_duplicates():
    X, y = correlated(80, 12, 0.3)
    return np.column_stack([X, X[:, :3], 5 - 2 * X[:, 1]]), y


def full_dummies():
    rng = np.random.default_rng(0)
    X = np.hstack([np.eye(size)[rng.integers(size, size=300)] for size in (2, 5, 20)])
    return X, X @ rng.normal(size=27) + rng.normal(size=300)


DESIGNS = {
    "tall": lambda: correlated(1000, 30),
    "wide": lambda: correlated(40, 500),
    "collinear": lambda: correlated(150, 60, 0.99),
    "wide and collinear": lambda: correlated(30, 250, 0.99),
    "duplicates": with_duplicates,
    "full dummies": full_dummies,
}


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize(
    "model", [fr.Lasso(), fr.ElasticNet(), fr.ElasticNet(l1_ratio=0), fr.Ridge()], ids=repr
)
def test_every_point_of_a_path_is_optimal(design, model):
    X, y = DESIGNS[design]()
    path = model.path(X, y)
    assert len(path) == 100
    assert path.gaps.max() <= 1e-8
    assert Referee.of(model, X, y).path_gaps(path).max() <= 1e-8


@pytest.mark.parametrize(("shape", "depth"), [((50, 10), 1e-4), ((10, 50), 1e-2)])
@pytest.mark.parametrize("factors", [None, {0: 0}])
def test_the_grid_starts_where_the_first_penalised_term_enters(shape, depth, factors):
    X, y = correlated(*shape, 0.5)
    model = fr.ElasticNet(penalty_factor=factors)
    alphas, first = model.path(X, y).alphas, 1 if factors else 0
    assert alphas[-1] / alphas[0] == pytest.approx(depth)
    coefs = model.path(X, y, [alphas[0], 0.999 * alphas[0]]).coefs[:, first:]
    assert list(np.count_nonzero(coefs, axis=1)) == [0, 1]


@pytest.mark.parametrize("shape", [(100, 15), (25, 200)])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
@pytest.mark.parametrize("name", ["Ridge", "Lasso", "ElasticNet"])
def test_unstandardized_fits_equal_scikit_learns(name, shape, fit_intercept, weighted):
    X, y = correlated(*shape, 0.3)
    X, weights = X * np.linspace(0.5, 3, shape[1]) + 1, np.arange(len(y)) % 4 if weighted else None
    settings = {"alpha": 0.2, "fit_intercept": fit_intercept}
    ours = getattr(fr, name)(standardize=False, **settings).fit(X, y, weights)
    theirs = getattr(linear_model, name)(tol=1e-14, max_iter=10**6, **settings).fit(X, y, weights)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-8)
    assert ours.intercept_ == pytest.approx(theirs.intercept_, abs=1e-8)


@pytest.mark.parametrize("correlation", [0.5, 0.99])
def test_a_cold_start_at_a_small_alpha_converges_on_wide_correlated_data(correlation):
    X, y = correlated(35, 1300, correlation)
    alpha = 1e-4 * fr.Lasso().path(X, y, 1).alphas[0]
    assert gap_of(fr.Lasso(alpha, max_iter=300).fit(X, y), X, y) <= 1e-8


@pytest.mark.parametrize("name", ROUTES)
@pytest.mark.parametrize("model", [fr.Lasso, fr.ElasticNet, fr.Ridge])
def test_unpenalised_terms_that_fit_exactly_leave_the_others_at_zero(name, model):
    for seed in range(10):
        X, y = correlated(7, 40, seed=seed)
        with route(name):
            path = model(penalty_factor=np.arange(40) >= 10).path(X, y, 8)
        assert_allclose(path.predict(X), np.tile(y[:, None], 8), atol=1e-6)
        assert_allclose(path.coefs[:, 10:], 0, atol=1e-6)


@pytest.mark.parametrize("model", [fr.Lasso(0.002), fr.ElasticNet(0.002), fr.Ridge(50)], ids=repr)
def test_a_large_sparse_problem_is_solved_without_cross_products(model):
    rng = np.random.default_rng(0)
    X = scipy.sparse.random_array((3100, 3300), density=0.001, random_state=rng, format="csr")
    y = X @ rng.normal(size=3300) + rng.normal(size=3100)
    model.fit(X, y)
    assert np.count_nonzero(model.coef_) > 1500
    assert gap_of(model, X, y) <= 1e-8


def test_nearly_equal_unpenalised_terms_never_pass_for_solved():
    X, y = correlated(200, 3)
    near, nearer = (np.column_stack([X[:, :2], X[:, 1] + share * X[:, 2]]) for share in (1e-7, 1e-9))
    assert gap_of(fr.Lasso(0.1, penalty_factor=[1, 0, 0]).fit(near, y), near, y) <= 1e-8
    with pytest.warns(fr.ConvergenceWarning):
        model = fr.Lasso(0.1, penalty_factor=[1, 0, 0]).fit(nearer, y)
    assert np.isfinite(model.coef_).all()
