"""Clustered standard errors, against the sandwich written out on dense dummies."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import fastreg as fr
from tests.label_tables import dummies_for, label_table

TABLE = label_table(600, [40, 7, 3])
WEIGHTS = np.resize([0.5, 1, 4], 600)


def sandwich(X, y, weights, clusters, n_estimates):
    """The estimates, and their covariance."""
    roots = np.sqrt(np.ones(len(y)) if weights is None else weights)
    X, y = X * roots[:, None], np.asarray(y) * roots
    estimates, bread = np.linalg.lstsq(X, y, rcond=1e-10)[0], np.linalg.pinv(X.T @ X, 1e-12)
    scores = pd.DataFrame(X * (y - X @ estimates)[:, None]).groupby(np.asarray(clusters)).sum().to_numpy()
    factor = len(scores) / (len(scores) - 1) * (len(y) - 1) / (len(y) - n_estimates)
    return estimates, factor * bread @ scores.T @ scores @ bread


@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_errors_and_tests_of_a_plain_fit(weights, fit_intercept):
    table = TABLE.drop(columns="g2")
    model = fr.LinearRegression(fit_intercept=fit_intercept).fit(table, "y", weights, clusters="g0")
    X, summary, terms = dummies_for(model, table), model.summary(), slice(int(fit_intercept), None)
    X = np.column_stack([np.ones(600), X]) if fit_intercept else X
    estimates, covariance = sandwich(X, table["y"], weights, table["g0"], X.shape[1])
    errors = np.sqrt(covariance.diagonal())
    assert_allclose(summary.table["std_error"], errors, rtol=1e-9)
    assert_allclose(summary.table["p_value"], 2 * stats.t.sf(abs(estimates / errors), 39), rtol=1e-6)
    wald = estimates[terms] @ np.linalg.solve(covariance[terms, terms], estimates[terms])
    assert summary.f == pytest.approx(wald / len(model.terms_))
    assert (summary.n_clusters, summary.df_tests) == (40, 39)


@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize(
    ("absorbed", "clusters", "n_effects"),
    [
        (["g0"], TABLE["g0"], 1),
        (["g0"], TABLE["g0"].astype(int) // 2, 1),
        (["g0", "g1"], TABLE["g0"], 7),
        (["g0", "g1"], np.arange(600) % 25, 46),
    ],
)
def test_effects_nested_in_the_clusters_cost_no_degrees_of_freedom(absorbed, clusters, n_effects, weights):
    model = fr.LinearRegression(absorb=absorbed).fit(TABLE, "y", weights, clusters=np.asarray(clusters))
    X, count = np.hstack([dummies_for(model, TABLE), pd.get_dummies(TABLE[absorbed])]), len(model.terms_)
    _, covariance = sandwich(X, TABLE["y"], weights, clusters, count + n_effects)
    assert_allclose(model.summary().table["std_error"], np.sqrt(covariance.diagonal()[:count]), rtol=1e-7)


def test_an_aliased_term_has_no_error_and_changes_no_other():
    plain = fr.LinearRegression().fit(TABLE, "y", clusters="g0").summary().table
    table = fr.LinearRegression().fit(TABLE.assign(twice=2 * TABLE["x0"]), "y", clusters="g0").summary().table
    assert table.loc["twice"].isna().all()
    assert_allclose(table.drop("twice"), plain, rtol=1e-7)


def test_too_few_clusters_for_all_the_terms_give_no_f():
    assert np.isnan(fr.LinearRegression().fit(TABLE, "y", clusters="g2").summary().f)


@pytest.mark.parametrize("absorb", [None, "g0"])
@pytest.mark.parametrize(
    ("column", "message"), [("a", "one cluster"), (TABLE["g0"].where(TABLE.index > 0), "clusters.*missing")]
)
def test_unusable_clusters_are_refused(absorb, column, message):
    with pytest.raises(ValueError, match=message):
        fr.LinearRegression(absorb=absorb).fit(TABLE.assign(g0=column), "y", clusters="g0")


def test_chunks_and_two_columns_are_refused():
    with pytest.raises(ValueError, match="clusters needs all the rows"):
        fr.LinearRegression().fit([TABLE, TABLE], "y", clusters="g0")
    with pytest.raises(ValueError, match="one column's name"):
        fr.LinearRegression().fit(TABLE, "y", clusters=["g0", "g1"])
