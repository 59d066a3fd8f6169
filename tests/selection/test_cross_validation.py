import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GroupKFold, KFold, PredefinedSplit, ShuffleSplit, TimeSeriesSplit

import fastreg as fr
from tests.loops import errors_by_loop, pairs_of
from tests.problems import correlated
from tests.referee import Referee, gap_of
from tests.routes import route

ALPHAS = [2.0, 0.5, 0.1, 0.02]
X, Y = correlated(60, 8, 0.5)
FOLDS = np.arange(60) % 4


def search(cv, X=X, groups=None, **settings):
    return fr.LassoCV(ALPHAS, cv=cv, **settings).fit(X, Y, groups=groups)


def assert_equals_loop(model, plain, X, y, pairs, weights=None):
    mse, se = errors_by_loop(plain, X, y, pairs, model.cv_results_["alpha"], weights)
    assert_allclose(model.cv_results_["mse"], mse, rtol=1e-7)
    assert_allclose(model.cv_results_["se"], se, rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("Ridge", {}),
        ("Ridge", {"standardize": False, "fit_intercept": False}),
        ("Lasso", {}),
        ("Lasso", {"relax": 0.5, "bounds": (-1, 2)}),
        ("ElasticNet", {"fit_intercept": False}),
        ("ElasticNet", {"l1_ratio": 0, "penalty_factor": {0: 0, 1: np.inf}}),
    ],
    ids=str,
)
@pytest.mark.parametrize("shape", [(60, 8), (32, 200)])
@pytest.mark.parametrize("store", [np.asarray, scipy.sparse.csr_array])
def test_cross_validation_equals_a_loop_of_plain_fits(name, settings, shape, store):
    X, y = correlated(*shape, 0.5)
    X, folds = store(X * (X > 0)), np.arange(len(y)) % 3
    weights = None if "relax" in settings else np.resize([1, 2, 0, 0.5], len(y))
    model = getattr(fr, f"{name}CV")(alphas=ALPHAS, cv=folds, **settings).fit(X, y, weights)
    plain = getattr(fr, name)(**settings)
    assert_equals_loop(model, plain, X, y, pairs_of(folds), weights)
    assert_allclose(model.coef_, plain.set_params(alpha=model.alpha_).fit(X, y, weights).coef_, atol=1e-8)


@pytest.mark.parametrize(
    "cv",
    [
        FOLDS,
        list(FOLDS),
        np.array(list("abcd"))[FOLDS],
        pd.Series(FOLDS / 2),
        PredefinedSplit(FOLDS),
        pairs_of(FOLDS),
        [(fold != FOLDS, fold == FOLDS) for fold in range(4)],
    ],
    ids=["array", "list", "text", "series", "splitter", "pairs", "masks"],
)
def test_every_way_of_giving_the_same_folds_agrees(cv):
    assert_equals_loop(search(cv), fr.Lasso(), X, Y, pairs_of(FOLDS))


def test_folds_may_be_a_generator_or_a_column_that_is_then_no_predictor():
    table = pd.DataFrame(X).add_prefix("x").assign(fold=FOLDS)
    for model in (search(iter(pairs_of(FOLDS))), search("fold", table)):
        assert_equals_loop(model, fr.Lasso(), X, Y, pairs_of(FOLDS))


@pytest.mark.parametrize(
    "splitter", [KFold(3), TimeSeriesSplit(3), ShuffleSplit(3, random_state=0)], ids=type
)
@pytest.mark.parametrize("name", ["natural", "rows"])
def test_a_splitter_need_not_share_out_the_rows(splitter, name):
    with route(name):
        model = search(splitter)
    assert_equals_loop(model, fr.Lasso(), X, Y, list(splitter.split(X)))


def test_a_count_shuffles_reproducibly():
    first, again, other = (search(5, random_state=seed).cv_results_["mse"] for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert not np.allclose(first, other)
    assert_equals_loop(search(60), fr.Lasso(), X, Y, pairs_of(np.arange(60)))


def test_a_fraction_holds_out_that_share_once():
    """An intercept-only model of a lone 1 errs by 1 on that row, so the error counts the rows held out."""
    results = [fr.LassoCV([9.0], cv=0.25).fit(X[:20], spike).cv_results_.iloc[0] for spike in np.eye(20)]
    assert_allclose(sorted(result["mse"] for result in results), [1 / 15**2] * 15 + [1 / 5] * 5)
    assert np.isnan(results[0]["se"])


@pytest.mark.parametrize("cv", [4, GroupKFold(4)], ids=["count", "splitter"])
def test_groups_are_held_out_whole(cv):
    groups = np.array(list("wxyz"))[np.arange(60) // 15]
    assert_equals_loop(search(cv, groups=groups), fr.Lasso(), X, Y, pairs_of(groups))


@pytest.mark.parametrize(
    ("cv", "groups", "message"),
    [
        (61, None, "more folds than"),
        (5, FOLDS, "only 4 groups"),
        (KFold(3), FOLDS, "splits the groups"),
        (np.zeros(60), None, "one fold"),
        (FOLDS[1:], None, "59 rows"),
        ([(np.arange(30), np.arange(30, 61))], None, "row positions from 0 to 59"),
        ([([], np.arange(30))], None, "no training rows"),
        (1, None, "cv must be"),
        (1.5, None, "cv must be"),
    ],
)
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_unusable_folds_are_refused(cv, groups, message):
    with pytest.raises(ValueError, match=message):
        search(cv, groups=groups)


def test_one_standard_error_picks_the_strongest_penalty_within_it():
    model = fr.LassoCV(select="1se").fit(X, Y)
    results = model.cv_results_
    best = results.loc[results["mse"].idxmin()]
    assert model.alpha_ == results["alpha"][results["mse"] <= best["mse"] + best["se"]].max() > best["alpha"]
    assert gap_of(model, X, Y) <= 1e-8
    assert_array_equal(results["nonzero"], np.count_nonzero(model.path_.coefs, axis=1))


@pytest.mark.parametrize("shape", [(60, 8), (60, 300)])
def test_the_grid_grows_only_while_its_end_is_best(shape):
    X, y = correlated(*shape, noise=1e-5)
    folds = np.arange(60) % 3
    model = fr.LassoCV(10, cv=folds).fit(X, y)
    alphas = model.path_.alphas
    assert model.alpha_ < alphas[9]
    assert_allclose(alphas[1:] / alphas[:-1], alphas[1] / alphas[0])
    mse, _ = errors_by_loop(fr.Lasso(), X, y, pairs_of(folds), alphas)
    assert_allclose(model.cv_results_["mse"], mse, rtol=1e-6, atol=1e-13)
    assert len(fr.LassoCV(10, cv=folds).fit(*correlated(*shape, noise=5)).path_) == 10
    assert len(fr.LassoCV(alphas[:3], cv=folds).fit(X, y).path_) == 3


def test_relax_is_chosen_from_a_list():
    model = search(FOLDS, relax=[0, 0.5, 1])
    results = model.cv_results_
    for share, part in results.groupby("relax"):
        mse, _ = errors_by_loop(fr.Lasso(relax=share), X, Y, pairs_of(FOLDS), ALPHAS)
        assert_allclose(part["mse"], mse, rtol=1e-8)
    assert (model.alpha_, model.relax_) == tuple(results.loc[results["mse"].idxmin(), ["alpha", "relax"]])
    assert_allclose(model.coef_, fr.Lasso(model.alpha_, relax=model.relax_).fit(X, Y).coef_, atol=1e-9)


@pytest.mark.parametrize("shape", [(25, 6), (20, 60)], ids=["primal", "dual"])
@pytest.mark.parametrize("store", [np.asarray, scipy.sparse.csc_array])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "settings", [{}, {"fit_intercept": False}, {"penalty_factor": {0: 0, 1: 3}}], ids=str
)
def test_leave_one_out_equals_brute_force(shape, store, weighted, settings):
    X, y = correlated(*shape)
    X, weights = store(X * (X > 0)), np.resize([1, 2, 0, 0.5], len(y)) if weighted else None
    settings = settings | {"standardize": False}
    model = fr.RidgeCV([30, 1, 0.01], cv="loo", **settings).fit(X, y, weights)
    pairs = [pair for pair in pairs_of(np.arange(len(y))) if not weighted or weights[pair[1]].all()]
    assert_equals_loop(model, fr.Ridge(**settings), X, y, pairs, weights)


def test_leave_one_out_refuses_a_row_that_is_always_fitted_exactly():
    with pytest.raises(ValueError, match="Leave-one-out is undefined"):
        fr.RidgeCV(cv="loo", penalty_factor={8: 0}).fit(np.column_stack([X, np.arange(60) == 0]), Y)


def test_leave_one_outs_own_grid_stops_before_it_loses_its_digits():
    spiked = np.column_stack([X, 1e7 * (np.arange(60) == 0)])
    model = fr.RidgeCV(20, cv="loo", standardize=False).fit(spiked, Y)
    assert 1 < len(model.path_) < 20
    assert_equals_loop(model, fr.Ridge(standardize=False), spiked, Y, pairs_of(np.arange(60)))


def test_leave_one_out_keeps_its_digits_on_nearly_dependent_terms():
    powers, y = np.linspace(1, 2, 14)[:, None] ** np.arange(1, 8), Y[:14]
    model = fr.RidgeCV([1e-8, 1e-12], cv="loo", standardize=False).fit(powers, y)
    expected = map(Referee.of(model, powers, y).leave_one_out, [1e-8, 1e-12])
    assert_allclose(model.cv_results_["mse"], list(expected), rtol=1e-6)
