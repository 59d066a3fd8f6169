import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

import fastreg as fr
from fastreg._solvers.costs import Method
from fastreg._solvers.ridge import RIDGE_METHODS
from tests.base.test_memory_budget import peak_bytes
from tests.problems import correlated
from tests.routes import route

ALPHAS = np.geomspace(1e3, 1e-2, 8)


def by_normal_equations(X, y, alpha, factors=1.0):
    dense = X.toarray() if scipy.sparse.issparse(X) else X
    centred = dense - dense.mean(axis=0)
    return np.linalg.solve(centred.T @ centred + np.diag(alpha * factors * dense.var(axis=0)), centred.T @ y)


def sparse_data(n_rows, n_terms, density):
    rng = np.random.default_rng(0)
    X = scipy.sparse.random_array((n_rows, n_terms), density=density, random_state=rng, format="csr")
    return X, X @ rng.normal(size=n_terms) + rng.normal(size=n_rows)


@pytest.mark.parametrize("n_free", [0, 3])
@pytest.mark.parametrize("shape", [(600, 40), (60, 150)])
def test_one_krylov_basis_serves_every_alpha(shape, n_free):
    X, y = sparse_data(*shape, 0.2)
    factors = np.append(np.zeros(n_free), np.linspace(0.5, 2, shape[1] - n_free))
    expected = [by_normal_equations(X, y, alpha, factors) for alpha in ALPHAS]
    with route("iterative") as ran:
        path = fr.Ridge(penalty_factor=factors).path(X, y, ALPHAS)
    assert Method.LANCZOS in ran
    assert Method.CONJUGATE_GRADIENTS not in ran
    assert_allclose(path.coefs, expected, atol=1e-7)


def test_conjugate_gradients_finish_what_a_short_basis_leaves(monkeypatch):
    X, y = sparse_data(100, 80, 0.2)
    monkeypatch.setenv("FASTREG_MEMORY_GB", str(4 * 8 * 80 * 3 / 1e9))  # room for three vectors
    with route("iterative") as ran:
        path = fr.Ridge().path(X, y, ALPHAS[3:])
    assert ran[-2:] == [Method.LANCZOS, Method.CONJUGATE_GRADIENTS]
    assert_allclose(path.coefs, [by_normal_equations(X, y, alpha) for alpha in ALPHAS[3:]], atol=1e-6)


@pytest.mark.parametrize("is_easy", [True, False])
def test_a_sparse_ridge_iterates_only_while_that_is_cheaper_than_cholesky(is_easy):
    X, y = sparse_data(8000, 1100, 0.004)
    if not is_easy:
        X = X @ scipy.sparse.diags_array([1.0, 1.0], offsets=[0, 1], shape=(1100, 1100))
    model = fr.Ridge(0.01).fit(X, y)
    assert (model.n_iter_ > 1) == is_easy
    assert_allclose(model.coef_, by_normal_equations(X, y, 0.01), atol=1e-9)


@pytest.mark.parametrize(("cv", "count"), [(3, 4), ("loo", 1)])
def test_targets_share_their_spectra(cv, count):
    X, y = correlated(300, 110)
    targets = np.column_stack([y, X[:, 0] - 5 * y, np.sin(y)])
    with route("natural") as ran:
        model = fr.RidgeCV(cv=cv).fit(X, targets)
    assert ran.count(Method.REDUCTION) == count
    assert_allclose(model.coef_, [fr.RidgeCV(cv=cv).fit(X, target).coef_ for target in targets.T], atol=1e-10)


@pytest.mark.parametrize("repeats", [1, 2])
def test_wide_ridge_without_a_penalty_has_the_least_standardised_norm(repeats):
    X, y = correlated(30, 90)
    X, y = np.tile(X * np.geomspace(1e-4, 1e4, 90), (repeats, 1)), np.tile(y, repeats)
    expected = np.linalg.pinv((X - X.mean(axis=0)) / X.std(axis=0), 1e-10) @ y
    assert_allclose(fr.Ridge(0).fit(X, y).coef_ * X.std(axis=0), expected, atol=1e-11)


@pytest.mark.parametrize("alpha", [0, 1e-12, 1e-8])
@pytest.mark.parametrize("source", [list, iter])
def test_a_negligible_penalty_on_chunks_keeps_the_digits_of_a_fit_in_memory(alpha, source):
    x = np.linspace(100, 110, 1000)
    X, y = np.column_stack([x, x**2, x**3]), np.sin(x)
    chunks = source([(X[start::4], y[start::4]) for start in range(4)])
    assert_allclose(fr.Ridge(alpha).fit(chunks).coef_, fr.Ridge(alpha).fit(X, y).coef_, rtol=1e-9)


def test_chunks_that_kept_no_factor_still_give_the_answer_of_their_moments():
    x = np.linspace(100, 110, 100_000)
    X, y = np.column_stack([x, x**2, x**3]), np.sin(x)
    expected = fr.Ridge(2e-4).fit(X, y).coef_
    assert_allclose(fr.Ridge(2e-4).fit(iter([(X, y)])).coef_, expected, rtol=1e-5)
    assert_allclose(fr.Ridge(2e-4).fit([(X, y)]).coef_, expected, rtol=1e-9)


def test_ill_conditioned_least_squares_adds_under_a_quarter_of_the_data():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1_000_000, 10)), rng.normal(size=1_000_000)
    X[:, 9] = X[:, 0] + 1e-6 * X[:, 9]
    assert peak_bytes(lambda: fr.LinearRegression(n_jobs=2).fit(X, y)) < X.nbytes / 4


@pytest.mark.parametrize("name", ["natural", "rows"])
def test_every_l1_ratio_and_relax_scores_as_separate_fits_do_on_wide_data(name):
    X, y = correlated(200, 300)
    labels = np.arange(200) % 3
    with route(name):
        results = fr.ElasticNetCV([0, 0.5, 1], alphas=20, relax=[0, 1], cv=labels).fit(X, y).cv_results_
    assert np.isfinite(results["mse"]).all()
    for (l1_ratio, relax), curve in results.groupby(["l1_ratio", "relax"]):
        assert curve["mse"].min() < y.var()
        if (l1_ratio, relax) == (0, 1):
            continue  # least squares on 300 terms and 133 rows has many solutions
        best, errors = curve.loc[curve["mse"].idxmin()], np.empty(200)
        for fold in range(3):
            held = labels == fold
            model = fr.ElasticNet(best["alpha"], l1_ratio, relax=relax).fit(X[~held], y[~held])
            errors[held] = y[held] - model.predict(X[held])
        assert best["mse"] == pytest.approx(np.mean(errors**2), rel=1e-9)


@pytest.mark.parametrize(
    ("shape", "gap", "alphas", "expected"),
    [
        ((60, 5), 1, ALPHAS, [Method.SPECTRUM]),
        ((60, 5), 1, [1.0], [Method.CHOLESKY]),
        ((60, 5), 1, [*ALPHAS, 0], [Method.SPECTRUM, Method.CHOLESKY]),
        ((60, 5), 1e-7, [*ALPHAS, 0], [Method.SPECTRUM, Method.CHOLESKY, Method.SVD]),
        ((20, 50), 1, [1.0], [Method.DUAL_CHOLESKY]),
    ],
)
def test_a_method_runs_only_for_alphas_that_earlier_ones_left(shape, gap, alphas, expected):
    X, y = correlated(*shape)
    X[:, 1] = X[:, 0] + gap * X[:, 1]
    with route("natural") as ran:
        path = fr.Ridge().path(X, y, alphas)
    assert [method for method in ran if method in RIDGE_METHODS] == expected
    assert path.gaps.max() <= 1e-8
