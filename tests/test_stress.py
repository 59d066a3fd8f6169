from itertools import product

import numpy as np
import pytest

import fastreg as fr
from tests.routes import ROUTES, was_taken
from tests.stress import Trial


@pytest.mark.parametrize("first", range(0, 1200, 200))
def test_generated_problems_are_solved(first):
    trials = {seed: Trial(seed) for seed in range(first, first + 200)}
    verdicts = {seed: trial.verdict() for seed, trial in trials.items()}
    exceptions = {seed: verdict for seed, verdict in verdicts.items() if verdict != "right"}
    assert not exceptions
    assert {trial.route for trial in trials.values() if was_taken(trial.route, trial.ran)} >= set(ROUTES) - {
        "moments"
    }


def test_cross_validation_equals_a_loop_for_every_estimator_and_route():
    trials = [Trial(seed, "cv") for seed in range(400)]
    assert {trial.verdict() for trial in trials} == {"right"}
    compared = {
        (trial.kind, trial.route)
        for trial in trials
        if trial.n_compared and was_taken(trial.route, trial.ran)
    }
    routes = ["natural", "rows", "iterative", "sparse Gram"]
    assert compared == set(product(["ridge", "lasso", "elastic net"], routes))


def test_a_solver_that_is_slightly_off_is_caught(monkeypatch):
    true_coefs = fr.ElasticNet.coef_
    monkeypatch.setattr(fr.ElasticNet, "coef_", property(lambda model: 1.001 * true_coefs.fget(model)))
    assert "wrong" in {Trial(seed).verdict() for seed in range(20)}


@pytest.mark.parametrize("seed", [10534, 19631])
def test_polishing_goes_on_while_a_term_wants_to_come_off_its_bound(seed):
    trial = Trial(seed)
    assert trial.cv(np.arange(len(trial.y)) % 3) <= 1
