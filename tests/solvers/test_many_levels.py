"""Least squares with its largest label column eliminated reports what it would without."""

import pytest
from numpy.testing import assert_allclose

import fastreg as fr
from fastreg._solvers import costs
from fastreg._solvers.costs import Method
from tests.label_tables import drawn_table


def summaries(model, *data):
    """Without elimination, and with it."""
    for eliminates in False, True:
        with costs.route({Method.ELIMINATION: eliminates}) as ran:
            yield model.fit(*data).summary()
        assert (Method.ELIMINATION in ran) == eliminates


def assert_same(plain, eliminated):
    assert eliminated.aliased == plain.aliased
    assert eliminated.df_resid == plain.df_resid
    assert_allclose(eliminated.table["estimate"], plain.table["estimate"], rtol=1e-7, atol=1e-7)
    if plain.df_resid:
        assert_allclose(eliminated.table["std_error"], plain.table["std_error"], rtol=1e-7)
        assert_allclose(eliminated.residual_quantiles, plain.residual_quantiles, atol=1e-7)
        assert eliminated.r2 == pytest.approx(plain.r2)


@pytest.mark.parametrize("seed", range(60))
def test_estimates_errors_and_aliased_terms_are_the_same(seed):
    table, weights = drawn_table(seed)
    assert_same(*summaries(fr.LinearRegression(fit_intercept=seed % 5 > 0), table, "y", weights))
