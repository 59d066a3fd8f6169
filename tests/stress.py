"""Fits generated problems and has the referee judge each one.

python -m tests.stress --count 20000
"""

import argparse
import faulthandler
import warnings
from collections import Counter

import numpy as np

import fastreg as fr
from tests.problems import STORAGES, pick, problem_from
from tests.referee import Referee, as_dense
from tests.routes import route

TOL = 1e-8
HANG_SECONDS = 600


class Trial:
    """One problem, one route and one use. Each use returns its worst fault, as a multiple of the limit."""

    def __init__(self, seed):
        self.problem = problem = problem_from(seed)
        self.rng = np.random.default_rng([seed, 1])
        self.X, self.y, self.weights = STORAGES[problem.storage](problem.X), problem.y, problem.weights
        self.mix = problem.settings["l1_ratio"]
        self.referee = Referee(problem.X, self.y, self.weights, **problem.settings)
        self.use = pick(self.rng, {"fit": 8, "path": 4, "warm_start": 1, "relax": 1, "targets": 1, "cv": 2})
        self.route = pick(self.rng, {"natural": 5, "rows": 3, "iterative": 1.5, "sparse Gram": 0.5})
        if problem.X.size > 1_000_000:
            self.use, self.route = "fit", "natural"
        elif (self.use == "cv" and len(self.y) < 6) or (self.use in ("warm_start", "relax") and not self.mix):
            self.use = "fit"
        elif self.use == "cv" and self.mix is None and max(problem.X.shape) < 300 and self.rng.random() < 0.6:
            self.use = "leave_one_out"
        if not self.mix and len(self.y) > 300:
            self.route = "natural"
        self.depth = pick(self.rng, {2: 1, 1: 1, 0.5: 3, 0.1: 5, 1e-2: 5, 1e-4: 3, 1e-6: 1, 1e-10: 0.5, 0: 1})
        self.alpha = self.depth * self._typical_alpha()

    def __str__(self):
        facts = [self.use, self.route, self.problem.X.shape, f"mix {self.mix}", f"depth {self.depth}"]
        return ", ".join(map(str, facts + self.problem.traits))

    def verdict(self):
        with warnings.catch_warnings(record=True) as caught, route(self.route):
            warnings.simplefilter("error")
            warnings.simplefilter("always", fr.ConvergenceWarning)
            self.fault = getattr(self, self.use)()
        if not np.array_equal(as_dense(self.X), self.problem.X):
            return "changed its input"
        return "warned" if caught else "right" if self.fault <= 1 else "wrong"

    def fit(self):
        return self._judge(self._estimator(self.alpha).fit(self.X, self.y, self.weights))

    def path(self):
        alphas = self.alpha * np.array([30, 9, 3, 3, 1.1, 1]) if self.rng.random() < 0.4 else 12
        path = self._estimator().path(self.X, self.y, alphas, self.weights)
        return self.referee.path_gaps(path).max() / TOL

    def warm_start(self):
        model = self._estimator(self._typical_alpha() * 10 ** self.rng.uniform(-2, 0.5), warm_start=True)
        model.fit(self.X, self.rng.permutation(self.y) if self.rng.random() < 0.3 else self.y, self.weights)
        model.alpha = self.alpha
        return self._judge(model.fit(self.X, self.y, self.weights))

    def relax(self):
        """A fully relaxed fit is least squares on the terms that the plain fit selects."""
        selected = self._estimator(self.alpha).fit(self.X, self.y, self.weights).coef_ != 0
        model = self._estimator(self.alpha, relax=1.0).fit(self.X, self.y, self.weights)
        settings = self.problem.settings | {"penalty_factor": np.where(selected, 0, np.inf)}
        referee = Referee(self.problem.X, self.y, self.weights, **settings)
        return referee.gap(0, model.coef_, model.intercept_) / TOL

    def targets(self):
        targets = np.column_stack([self.y[::-1], np.ones(len(self.y)), self.y])
        model = self._estimator(self.alpha).fit(self.X, targets, self.weights)
        return self.referee.gap(self.alpha, model.coef_[2], model.intercept_[2]) / TOL

    def cv(self):
        """The path on all rows is optimal, and the errors are those of a path on each fold's rows."""
        folds = np.arange(len(self.y)) % 3
        model = self._estimator(alphas=6, cv=folds).fit(self.X, self.y, self.weights)
        fault = self.referee.path_gaps(model.path_).max() / TOL
        # Without a ridge part the coefficients, and so the held-out errors, need not be unique.
        is_unique = self.mix != 1 and np.all(self.problem.settings.get("penalty_factor", 1))
        if not is_unique or self.route in ("iterative", "sparse Gram"):
            return fault
        weights = np.ones(len(self.y)) if self.weights is None else self.weights
        errors = np.zeros((len(self.y), len(model.path_)))
        for test in folds == np.arange(3)[:, None]:
            path = self._estimator().path(
                self.problem.X[~test], self.y[~test], model.path_.alphas, weights[~test]
            )
            errors[test] = (path.predict(self.problem.X[test]) - self.y[test, None]) ** 2
        return max(fault, self._judge_errors(model, np.average(errors, axis=0, weights=weights)))

    def leave_one_out(self):
        if not np.all(self.problem.settings.get("penalty_factor", 1)):
            return self.cv()
        model = self._estimator(alphas=6, cv="loo").fit(self.X, self.y, self.weights)
        expected = np.array([self.referee.leave_one_out(alpha) for alpha in model.path_.alphas])
        return self._judge_errors(model, expected)

    def _judge_errors(self, model, expected):
        limit = 1e-4 * expected + 1e-7 * expected.max() + 1e-20 * np.square(self.y).max()
        return (abs(model.cv_results_["mse"] - expected) / (limit + 1e-300)).max()

    def _estimator(self, *alpha, **more):
        settings = self.problem.settings | more
        if self.mix is None:
            del settings["l1_ratio"]
            return (fr.RidgeCV if "cv" in more else fr.Ridge)(*alpha, **settings)
        return (fr.ElasticNetCV if "cv" in more else fr.ElasticNet)(*alpha, **settings)

    def _typical_alpha(self):
        """About where the first term enters; for ridge, where a typical term is halved."""
        referee = self.referee
        if self.mix:
            levels = abs(referee.Z.T @ referee.y)[referee.l1 > 0] / referee.l1[referee.l1 > 0]
            return levels.max(initial=0) or 1.0
        return 1 / np.median(referee.l2[referee.l2 > 0]) if referee.l2.any() else 1.0

    def _judge(self, model):
        return self.referee.gap(self.alpha, model.coef_, model.intercept_) / TOL


def run(seeds):
    """Counts of each verdict. Prints every trial that is not simply right."""
    counts = Counter()
    for seed in seeds:
        faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
        trial = Trial(seed)
        try:
            verdict, detail = trial.verdict(), f"{trial.fault:.1g} times the limit"
        except Exception as error:
            verdict, detail = "raised", repr(error)
        counts[verdict] += 1
        if verdict != "right":
            print(f"{seed} {verdict} ({detail}): {trial}", flush=True)
    faulthandler.cancel_dump_traceback_later()
    return counts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    arguments = parser.parse_args()
    faulthandler.enable()
    counts = run(range(arguments.first, arguments.first + arguments.count))
    print(dict(counts))
    raise SystemExit(bool(counts.keys() - {"right", "warned"}))
