"""Degrees of freedom along a path, and the choice of a point by an information criterion."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastreg as fr
from tests.problems import correlated

ESTIMATORS = [
    fr.Ridge(),
    fr.Ridge(penalty_factor={"x0": 0, "x1": np.inf, "x2": 3}),
    fr.Lasso(tol=1e-13),
    fr.Lasso(tol=1e-13, bounds=(-1, 1)),
    fr.Lasso(tol=1e-13, relax=0.5),
    fr.ElasticNet(tol=1e-13, standardize=False),
    fr.ElasticNet(tol=1e-13, standardize=False, relax=0.5, fit_intercept=False),
]


def divergence(estimator, X, y, alphas, weights=None):
    """Stein's definition: how much each prediction moves with its own target, summed over the rows."""
    step = 1e-6
    paths = estimator.path(X, y[:, None] + step * np.eye(len(y), len(y) + 1), alphas, weights)
    base = paths.pop().predict(X)
    moves = sum(path.predict(X)[row] - base[row] for row, path in enumerate(paths))
    return moves / step - estimator.fit_intercept


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@pytest.mark.parametrize(("shape", "weighted"), [((30, 8), False), ((30, 8), True), ((20, 200), False)])
def test_df_is_the_divergence_of_the_predictions(estimator, shape, weighted):
    X, y = correlated(*shape, 0.5)
    weights = np.resize([1, 2, 0, 0.5], len(y)) if weighted else None
    alphas = [3.0, 0.7, 0.2, 0.03]
    expected = divergence(estimator, X, y, alphas, weights)
    assert_allclose(estimator.path(X, y, alphas, weights).df, expected, atol=1e-3)


def test_lasso_df_does_not_count_dependent_terms_twice():
    X, y = correlated(60, 3)
    table = pd.DataFrame(
        {"a": X[:, 0], "copy": X[:, 0], "b": X[:, 1], "kind": np.where(X[:, 2] > 0, "u", "v")}
    )
    path = fr.Lasso().path(table, y, 30)
    terms = pd.get_dummies(table).to_numpy(float)
    terms -= terms.mean(axis=0)
    assert list(path.df) == [np.linalg.matrix_rank(terms * (coefs != 0)) for coefs in path.coefs]


def test_standardised_elastic_net_df_is_the_trace_of_its_hat_matrix():
    X, y = correlated(50, 10, 0.7)
    path, Z = fr.ElasticNet(l1_ratio=0.3).path(X, y, 10), (X - X.mean(axis=0)) / X.std(axis=0)
    for alpha, coefs, df in zip(path.alphas, path.coefs, path.df, strict=True):
        gram = Z[:, coefs != 0].T @ Z[:, coefs != 0]
        ridge = 50 * alpha * 0.7 / y.std() * np.eye(len(gram))
        assert df == pytest.approx(np.trace(np.linalg.solve(gram + ridge, gram)), abs=1e-8)


@pytest.mark.parametrize("estimator", [fr.Lasso(), fr.Ridge(), fr.ElasticNet(relax=0.5)], ids=repr)
@pytest.mark.parametrize("criterion", ["aic", "bic", "ebic"])
@pytest.mark.parametrize("weighted", [False, True])
def test_select_returns_the_fit_with_the_lowest_criterion(estimator, criterion, weighted):
    X, y = correlated(120, 30, 0.3, noise=3)
    weights = np.resize([1, 2, 0, 0.5], 120) if weighted else np.ones(120)
    path, n = estimator.path(X, y, sample_weight=weights), np.count_nonzero(weights)
    price = {"aic": 2, "bic": np.log(n), "ebic": np.log(n) + 2 * np.log(30)}[criterion]
    scores = n * np.log(weights @ (y[:, None] - path.predict(X)) ** 2 / n) + price * path.df
    chosen = path.select(criterion)
    assert chosen.alpha == path.alphas[scores.argmin()]
    refitted = type(estimator)(**chosen.get_params(deep=False)).fit(X, y, weights)
    assert_allclose(chosen.coefficients, refitted.coefficients, atol=1e-6)


def test_extended_bic_finds_the_true_terms_among_thousands():
    X, y = correlated(100, 2000, noise=0.3)
    assert sorted(fr.Lasso(relax=1).path(X, y).select("ebic").summary().selected) == [
        f"x{j}" for j in range(5)
    ]


def test_an_unknown_criterion_is_refused():
    with pytest.raises(ValueError, match='"aic", "bic" or "ebic", not \'cp\''):
        fr.Lasso().path(*correlated(20, 3)).select("cp")


@pytest.mark.parametrize("model", [fr.Lasso(), fr.ElasticNet(), fr.Ridge()], ids=repr)
@pytest.mark.parametrize("n_columns", [55, 500])
def test_criteria_do_not_reward_passing_through_every_row(model, n_columns):
    X, y = correlated(2060, n_columns, 0.3, noise=2)
    path = model.path(X[:60], y[:60])
    errors = np.mean((path.predict(X[60:]) - y[60:, None]) ** 2, axis=0)
    chosen = path.alphas == path.select("bic").alpha
    assert path.df[chosen] < 30
    assert errors[chosen] < 1.6 * errors.min()


def test_criteria_choose_a_sparse_model_on_riboflavin(shared):
    path = fr.Lasso().path(pd.read_csv(shared / "data" / "riboflavin.csv.gz", index_col="sample"), "y")
    n_kept = [np.count_nonzero(path.select(criterion).coef_) for criterion in ("ebic", "bic", "aic")]
    assert 5 <= n_kept[0] <= n_kept[1] <= n_kept[2] <= 40


@pytest.mark.parametrize(("model", "alphas"), [(fr.Lasso(relax=1), 100), (fr.Ridge(), [1e-3])], ids=repr)
def test_a_wide_path_that_says_nothing_of_the_noise_points_to_cross_validation(model, alphas):
    with pytest.raises(ValueError, match="Use cross-validation"):
        model.path(*correlated(40, 300), alphas).select()
