"""LinearRegression against the textbook formulas, on inputs that break other libraries."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.linalg
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import fastreg as fr
from tests.problems import STORAGES, correlated

# Few rows are refined in extended precision, many in runs, and between them is one pass.
SIZES = [60, 4000, 140_000]


def textbook(X, y, weights=None, intercept=True):
    """Estimates, standard errors, sigma and residual quartiles, from a QR of the whole matrix."""
    roots = np.ones(len(y)) if weights is None else np.sqrt(weights)
    matrix = (np.column_stack([np.ones(len(y))] * intercept + [X]) * roots[:, None])[roots > 0]
    q, r = scipy.linalg.qr(matrix, mode="economic")
    estimates = scipy.linalg.solve_triangular(r, q.T @ (y * roots)[roots > 0])
    residuals = (y * roots)[roots > 0] - matrix @ estimates
    sigma = np.linalg.norm(residuals) / np.sqrt(len(matrix) - len(estimates))
    errors = sigma * np.linalg.norm(scipy.linalg.inv(r), axis=1)
    return estimates, errors, sigma, np.quantile(residuals, [0, 0.25, 0.5, 0.75, 1])


def assert_textbook(summary, *arguments, rtol=1e-9):
    estimates, errors, sigma, quartiles = textbook(*arguments)
    table = summary.table.drop(list(summary.aliased))
    assert_allclose(table["estimate"] / errors, estimates / errors, rtol=rtol, atol=rtol)
    assert_allclose(table["std_error"], errors, rtol=rtol)
    assert_allclose(summary.sigma, sigma, rtol=rtol)
    assert_allclose(summary.residual_quantiles, quartiles, atol=100 * rtol * sigma)


def fit(X, y, sample_weight=None, **settings):
    return fr.LinearRegression(**settings).fit(X, y, sample_weight)


@pytest.mark.parametrize("n_rows", SIZES)
@pytest.mark.parametrize("correlation", [0, 0.9999, 1 - 1e-8])
@pytest.mark.parametrize(("weighted", "intercept"), [(False, True), (True, True), (True, False)])
def test_every_route_gives_the_textbook_answer(n_rows, correlation, weighted, intercept):
    X, y = correlated(n_rows, 8, correlation)
    weights = np.random.default_rng(1).integers(0, 4, n_rows) / 2 if weighted else None
    summary = fit(X, y, weights, fit_intercept=intercept).summary()
    assert summary.aliased == {}
    assert summary.n_rows == (np.count_nonzero(weights) if weighted else n_rows)
    assert_textbook(summary, X, y, weights, intercept)


def test_refinement_wins_back_the_digits_that_moments_lose():
    X, _ = correlated(140_000, 10, 1 - 1e-5)
    assert_allclose(fit(X, X @ np.arange(1.0, 11)).coef_, np.arange(1, 11), rtol=1e-13)


@pytest.mark.parametrize("n_rows", SIZES)
def test_a_unit_changes_only_its_own_coefficient(n_rows):
    X, y = correlated(n_rows, 4)
    units = np.array([1e7, 1, 1e-30, 1e30])
    assert_allclose(fit(X * units, y).coef_ * units, textbook(X, y)[0][1:], rtol=1e-11)


@pytest.mark.parametrize("n_rows", SIZES)
@pytest.mark.parametrize("storage", ["C", "CSR"])
@pytest.mark.parametrize("correlation", [0, 1 - 1e-7])
def test_a_mean_of_a_billion_does_not_move_the_slopes(n_rows, storage, correlation):
    X, y = correlated(n_rows, 3, correlation)
    X[:, 0] += 1e9
    estimates, errors, sigma, _ = textbook(X - [1e9, 0, 0], y)
    summary = fit(STORAGES[storage](X), y).summary()
    assert_allclose(summary.table["estimate"][1:], estimates[1:], rtol=1e-7)
    assert_allclose(summary.table["std_error"][1:], errors[1:], rtol=1e-7)
    assert_allclose(summary.sigma, sigma, rtol=1e-9)


def test_float32_is_summed_in_float64():
    rng = np.random.default_rng(0)
    X = rng.integers(4990, 5010, (2_000_000, 2)).astype(np.float32)
    y = X @ [2.0, -1.0] + rng.normal(size=len(X))
    assert_allclose(fit(X, y).coefficients, fit(X.astype(float), y).coefficients, rtol=1e-10)


@pytest.mark.parametrize("n_rows", SIZES[:2])
@pytest.mark.parametrize("storage", [*STORAGES, "mapped"])
def test_storage_does_not_matter_and_is_left_alone(n_rows, storage, tmp_path):
    X, y = correlated(n_rows, 6)
    X = np.round(X * 8) * (np.abs(X) > [1, 0, 1, 0, 1, 1])
    np.save(tmp_path / "X.npy", X)
    stored = (
        np.load(tmp_path / "X.npy", mmap_mode="r") if storage == "mapped" else STORAGES[storage](X.copy())
    )
    assert_textbook(fit(stored, y).summary(), X, y)
    assert_array_equal(stored.toarray() if scipy.sparse.issparse(stored) else stored, X)


@pytest.mark.parametrize("n_rows", SIZES)
def test_powers_of_a_narrow_range_get_the_least_squares_answer(n_rows):
    x = np.linspace(100, 110, n_rows)
    y, X = np.sin(x), np.column_stack([x, x**2, x**3])
    assert_allclose(fit(X, y).predict(X), np.polynomial.Legendre.fit(x, y, 3)(x), atol=1e-9)


@pytest.mark.parametrize("n_rows", SIZES)
@pytest.mark.parametrize("mean", [0, 1e9])
def test_a_nearly_perfect_fit_has_an_accurate_sigma(n_rows, mean):
    rng = np.random.default_rng(0)
    X, noise = rng.integers(-99, 99, (n_rows, 5)).astype(float), rng.integers(-4, 5, n_rows) / 2**22
    summary = fit(X + mean, X @ [3, -2, 1, 1, 5] + noise).summary()
    assert_allclose(summary.sigma, textbook(X, noise)[2], rtol=1e-6)


@pytest.mark.parametrize("n_rows", SIZES[:2])
def test_a_constant_target_gets_an_intercept_alone(n_rows):
    X, _ = correlated(n_rows, 5)
    model = fit(X, np.full(n_rows, 0.1))
    assert_array_equal(model.coefficients, [0.1, 0, 0, 0, 0, 0])
    assert model.summary().sigma == 0


@pytest.mark.parametrize("n_rows", SIZES[:2])
@pytest.mark.parametrize("storage", ["C", "CSR"])
def test_a_constant_column_is_as_if_absent(n_rows, storage):
    X, y = correlated(n_rows, 4)
    weights = np.random.default_rng(1).uniform(size=n_rows)
    model = fit(STORAGES[storage](np.insert(X, [1, 2], [0.1, 0], axis=1)), y, weights)
    assert model.coef_[1] == model.coef_[3] == 0
    assert model.summary().aliased == {"x1": ["Intercept"], "x3": []}
    assert_textbook(model.summary(), X, y, weights)


def test_a_column_that_varies_only_by_rounding_is_constant():
    X, y = correlated(50, 2)
    X[:, 1] = np.where(np.arange(50) % 2, 0.3, 0.1 + 0.2)
    assert fit(X, y).summary().aliased == {"x1": ["Intercept"]}


def test_without_an_intercept_a_constant_column_takes_its_place():
    X, y = correlated(50, 3)
    model = fit(np.insert(X, 0, 1, axis=1), y, fit_intercept=False)
    assert_allclose(model.coef_, textbook(X, y)[0], rtol=1e-12)
    assert model.intercept_ == 0


@pytest.mark.parametrize("n_rows", SIZES)
@pytest.mark.parametrize("correlation", [0, 1 - 1e-8])
def test_aliased_terms_are_named_with_their_parents(n_rows, correlation):
    X, y = correlated(n_rows, 4, correlation)
    a, b, c, d = X.T
    columns = {"a": a, "copy": a, "b": b, "plus": b + 5, "mix": 1e4 * a - b, "c": c, "far": c + 1e6, "d": d}
    model = fit(pd.DataFrame(columns), y)
    summary = model.summary()
    assert summary.aliased == {
        "copy": ["a"],
        "plus": ["Intercept", "b"],
        "mix": ["a", "b"],
        "far": ["Intercept", "c"],
    }
    assert summary.table.loc[list(summary.aliased)].isna().all(axis=None)
    assert not model.coefficients[list(summary.aliased)].any()
    assert_textbook(summary, X, y)


@pytest.mark.parametrize("n_rows", SIZES)
def test_a_dependence_that_holds_to_nine_digits_is_not_aliasing(n_rows):
    X, _ = correlated(n_rows, 6)
    y = X[:, 1].copy()
    X[:, 1] = X[:, 0] + 1e-9 * y
    assert_allclose(fit(X, y).coef_[:2], [-1e9, 1e9], rtol=1e-5)


def test_a_small_difference_of_large_columns_is_aliased():
    rng = np.random.default_rng(0)
    start, length = rng.uniform(0, 1e6, 200), rng.uniform(size=200)
    table = pd.DataFrame({"start": start, "end": start + length, "length": length})
    assert fit(table, rng.normal(size=200)).summary().aliased == {"length": ["start", "end"]}


@pytest.mark.parametrize("n_rows", SIZES)
def test_the_later_term_is_aliased_whichever_way_it_is_stored(n_rows):
    rng = np.random.default_rng(0)
    store, y = rng.integers(0, 3, n_rows), rng.normal(size=n_rows)
    table = pd.DataFrame({"store": pd.Categorical.from_codes(store, list("ABC")), "area": 10.0 + 3 * store})
    assert fit(table, y).summary().aliased == {"area": ["Intercept", "store[B]", "store[C]"]}
    reverse = fit(table[["area", "store"]], y).summary()
    assert reverse.aliased == {"store[C]": ["Intercept", "area", "store[B]"]}


def test_labels_lose_their_first_level_only_to_an_intercept():
    table, y = pd.DataFrame({"store": list("AABBCC")}), np.array([1.0, 3, 5, 7, 0, 2])
    assert fit(table, y).coefficients.to_dict() == pytest.approx(
        {"Intercept": 2, "store[B]": 4, "store[C]": -1}
    )
    assert_allclose(fit(table, y, fit_intercept=False).coef_, [2, 6, 1])


@pytest.mark.parametrize("seed", range(40))
def test_random_dependences_are_found_in_order(seed):
    rng = np.random.default_rng(seed)
    n_rows, n_terms = rng.choice([8, 90, 400]), rng.choice([5, 40, 150])
    intercept, X, kept, expected = bool(seed % 3), np.empty((n_rows, n_terms)), [], {}
    for term in range(n_terms):
        if kept and rng.uniform() < 0.3:
            parents = np.unique(rng.choice(kept, 3))
            shift = intercept * rng.integers(2)
            X[:, term] = X[:, parents] @ rng.uniform(0.5, 2, len(parents)) + shift
            expected[f"x{term}"] = ["Intercept"] * shift + [f"x{parent}" for parent in parents]
        else:
            X[:, term] = rng.normal(size=n_rows) + rng.normal()
            if len(kept) + intercept < n_rows:
                kept.append(term)
            else:
                expected[f"x{term}"] = ["Intercept"] * intercept + [f"x{parent}" for parent in kept]
    y, units = rng.normal(size=n_rows), 10.0 ** rng.integers(-6, 7, n_terms)
    model = fit(X * units, y, fit_intercept=intercept)
    assert model.summary().aliased == expected
    matrix = np.column_stack([np.ones(n_rows)] * intercept + [X[:, kept]])
    assert_allclose(model.predict(X * units), matrix @ np.linalg.lstsq(matrix, y, rcond=None)[0], atol=1e-9)


def test_one_column_is_simple_regression():
    X, y = correlated(30, 1)
    assert_allclose(fit(X, y).coefficients[::-1], np.polyfit(X[:, 0], y, 1), rtol=1e-12)


@pytest.mark.parametrize(("n_rows", "n_terms"), [(11, 10), (100, 300), (1, 3)])
def test_too_few_rows_are_fitted_exactly_and_nothing_is_tested(n_rows, n_terms):
    X, y = correlated(n_rows, n_terms)
    model = fit(X, y)
    summary = model.summary()
    assert_allclose(model.predict(X), y, atol=1e-10)
    assert list(summary.aliased) == model.terms_[n_rows - 1 :]
    assert summary.df_resid == 0
    assert summary.table.drop(columns="estimate").isna().all(axis=None)
    assert np.isnan([summary.sigma, summary.f, summary.adj_r2]).all()


@pytest.mark.parametrize("n_rows", SIZES)
def test_no_terms_leave_the_mean(n_rows):
    X, y = correlated(n_rows, 1)
    summary = fit(pd.DataFrame({"kind": pd.Categorical(["only"] * n_rows)}), y).summary()
    assert_textbook(summary, X[:, :0], y)
    assert summary.r2 == 0


@pytest.mark.parametrize(("correlation", "noise"), [(0, 1), (0, 1e-5), (1 - 1e-5, 1), (1 - 1e-9, 1)])
def test_chunks_give_the_same_inference_without_residual_quantiles(correlation, noise):
    X, y = correlated(300, 5, correlation, noise=noise)
    table = pd.DataFrame(X).assign(y=y)
    summary = fit(iter([table[:100], table[100:]]), "y").summary()
    estimates, errors, sigma, _ = textbook(X, y)
    assert_allclose(summary.table[["estimate", "std_error"]].T, [estimates, errors], rtol=1e-8)
    assert_allclose(summary.sigma, sigma, rtol=1e-9)
    assert summary.residual_quantiles is None


def test_whole_weights_equal_repeated_rows():
    X, y = correlated(80, 5)
    counts = np.random.default_rng(1).integers(0, 4, 80)
    repeated = fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(fit(X, y, counts).coefficients, repeated.coefficients, rtol=1e-12)


@pytest.mark.parametrize("n_rows", SIZES[:2])
def test_a_row_without_weight_has_no_say(n_rows):
    X, y = correlated(n_rows, 5)
    X[0], y[0] = 1e100, -1e100
    assert_textbook(fit(X, y, np.arange(n_rows) > 0).summary(), X[1:], y[1:])


@pytest.mark.parametrize("n_rows", SIZES[:2])
@pytest.mark.parametrize("correlation", [0, 0.9999, 1 - 1e-8])
def test_each_target_is_fitted_as_if_alone(n_rows, correlation):
    X, y = correlated(n_rows, 60 if n_rows > 100 else 5, correlation)
    targets = pd.DataFrame({"first": y, "second": 1e6 * y**2, "third": -y[::-1]})
    model = fit(X, targets)
    for name, column in targets.items():
        assert_textbook(model.summary(target=name), X, column.to_numpy(), rtol=1e-8)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda X, y: (np.where(np.arange(3) == 1, np.nan, X), y), "x1"),
        (lambda X, y: (np.where(np.arange(3) == 2, np.inf, X[:2]), y[:2]), "x2"),
        (lambda X, y: (X, np.append(y[1:], np.inf)), r"\by\b"),
        (lambda X, y: (X, y, np.append(np.ones(19), np.nan)), "sample_weight"),
        (lambda X, y: (X, y, -np.ones(20)), "negative"),
        (lambda X, y: (X, y, np.zeros(20)), "weight"),
        (lambda X, y: (X, y[1:]), "19"),
        (lambda X, y: (X[:0], y[:0]), "rows|sample"),
        (lambda X, y: (X * 1j, y), "[Cc]omplex"),
    ],
)
def test_bad_input_is_named(damage, message):
    with pytest.raises(ValueError, match=message):
        fit(*damage(*correlated(20, 3)))


@pytest.mark.parametrize("case", ["plain", "duplicate", "nearly dependent"])
def test_a_tall_fit_adds_under_a_quarter_of_its_data(case):
    X, y = correlated(100_000, 40, 1 - 1e-9 if case == "nearly dependent" else 0)
    if case == "duplicate":
        X[:, 1] = X[:, 0]
    tracemalloc.start()
    fit(X, y, n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4


@pytest.mark.parametrize("n_rows", [10_000, 100_000])
def test_too_many_terms_are_refused_before_allocating(monkeypatch, n_rows):
    monkeypatch.setenv("FASTREG_MEMORY_GB", "0.1")
    with pytest.raises(MemoryError, match="50,000 terms"):
        fit(scipy.sparse.diags_array([1.0, 2.0], offsets=[0, 1], shape=(n_rows, 50_000)), np.arange(n_rows))
