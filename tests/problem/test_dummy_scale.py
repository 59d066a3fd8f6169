"""The penalty scales dummies by 1/2, whichever way the rows arrive."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastreg as fr
from tests.label_tables import label_table

TABLE = label_table(500, [12, 3], is_uneven=True).assign(flag=lambda table: table["x1"] > 1)
CROSSED = fr.Encoder(interactions=[("g0", "g1"), ("x0", "g1")])


def test_only_levels_and_their_pairs_are_scaled_by_a_half():
    model = fr.Ridge(30, encoder=CROSSED).fit(TABLE, "y")
    X = fr.Encoder(**CROSSED.get_params()).fit_transform(TABLE, "y").toarray()
    scales = np.where([term.startswith("g") for term in model.terms_], 0.5, X.std(axis=0))
    X -= X.mean(axis=0)
    assert_allclose(model.coef_, np.linalg.solve(X.T @ X + np.diag(30 * scales**2), X.T @ TABLE["y"]))


def test_all_treats_dummies_as_numbers():
    model = fr.ElasticNet(0.05, standardize="all").fit(TABLE, "y")
    on_numbers = fr.ElasticNet(0.05).fit(fr.Encoder().fit_transform(TABLE, "y"), TABLE["y"])
    assert_allclose(model.coef_, on_numbers.coef_, atol=1e-9)


@pytest.mark.parametrize("model", [fr.Ridge(30), fr.ElasticNet(0.05)], ids=repr)
def test_chunks_and_groups_use_the_same_scale(model):
    expected = model.fit(TABLE, "y").coefficients
    assert_allclose(model.fit([TABLE[:90], TABLE[90:]], "y").coefficients, expected, atol=1e-9)
    copies = TABLE.loc[TABLE.index.repeat(3)].assign(copy=np.resize([0, 1, 2], 1500))
    assert_allclose(fr.fit_groups(model, copies, "y", by="copy").coefficients, [expected] * 3, atol=1e-9)


def test_rare_levels_overfit_less():
    table = label_table(6000, [2000], is_uneven=True)
    errors = [
        fr.RidgeCV(standardize=scale).fit(table, "y").cv_results_["mse"].min() for scale in (True, "all")
    ]
    assert errors[0] < 0.98 * errors[1]
