"""Absorbed effects give the fit of the same columns as dummies."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastreg as fr
from tests.label_tables import drawn_table


def within_by_numpy(table, absorbed, terms, weights):
    """The weighted terms and target less their projection on the dummies, and the dummies' rank."""
    roots = np.sqrt(np.ones(len(table)) if weights is None else weights)[:, None]
    dummies = pd.get_dummies(table[absorbed].astype(str)).to_numpy(float) * roots
    columns = np.column_stack([terms, table["y"]])
    columns = (columns - columns.mean(axis=0)) * roots
    effects, _, rank, _ = np.linalg.lstsq(dummies, columns, rcond=1e-10)
    return columns - dummies @ effects, rank


@pytest.mark.parametrize("seed", range(60))
def test_absorbing_equals_dummies_that_come_first(seed):
    table, weights = drawn_table(seed, most_levels=40)
    absorbed = sorted(table.filter(regex="^g"))[: 1 + seed % 3]
    model = fr.LinearRegression(absorb=absorbed).fit(table, "y", weights)
    plain = fr.LinearRegression().fit(table[[*absorbed, *table.columns.drop(absorbed)]], "y", weights)
    summary, expected = model.summary(), plain.summary()
    assert_allclose(model.predict(table), plain.predict(table), atol=1e-7)
    assert list(summary.aliased) == [term for term in expected.aliased if term in model.terms_]
    assert summary.df_resid == expected.df_resid
    assert_allclose(summary.table["estimate"], expected.table["estimate"][model.terms_], atol=1e-7)
    errors = expected.table["std_error"][model.terms_].dropna()
    assert_allclose(summary.table["std_error"][errors.index], errors, rtol=1e-7)
    assert_allclose([summary.r2, summary.adj_r2], [expected.r2, expected.adj_r2])
