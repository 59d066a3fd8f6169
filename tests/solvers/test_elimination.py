"""Penalised fits on a sparse Gram matrix, with the largest label column eliminated."""

import numpy as np
import pytest

import fastreg as fr
from tests.label_tables import drawn_table, dummies_for
from tests.referee import Referee, dummies_of
from tests.routes import route


def drawn_model(seed, table):
    rng, first = np.random.default_rng([seed, 3]), "g0"
    settings = {
        "standardize": [True, True, "all", False][rng.integers(4)],
        "fit_intercept": rng.random() < 0.85,
    }
    if (l1_ratio := [None, 1, 1, 0.5, 0][rng.integers(5)]) is None:
        model = fr.Ridge(**settings)
    else:
        bounds = (-0.3, np.inf) if rng.random() < 0.2 else None
        model = fr.ElasticNet(l1_ratio=l1_ratio, bounds=bounds, **settings)
    terms = fr.Encoder().fit(table, "y").terms_
    if rng.random() < 0.3:
        column = rng.choice([first, *table.columns.drop("y")])
        model.penalty_factor = [rng.choice([0, 0, 3]) if term.startswith(column) else 1 for term in terms]
    return model


@pytest.mark.parametrize("seed", range(60))
def test_every_point_of_a_path_is_optimal(seed):
    table, weights = drawn_table(seed)
    model = drawn_model(seed, table)
    with route("sparse Gram"):
        path = model.path(table, "y", 12, weights)
        model.set_params(alpha=path.alphas[seed % 12]).fit(table, "y", weights)
    referee = Referee.of(model, dummies_for(model, table), table["y"], weights, dummies_of(model))
    assert referee.path_gaps(path).max() <= 1e-8
    assert referee.gap(model.alpha, model.coef_, model.intercept_) <= 1e-8
