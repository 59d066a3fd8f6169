"""Fits generated problems and has the referee judge each one.

python -m tests.stress --count 20000
"""

import argparse
import faulthandler
import warnings
from collections import Counter

import numpy as np

import fastreg as fr
from fastreg._selection.splitting import Splitting
from tests.chunked import cut
from tests.problems import STORAGES, pick, problem_from
from tests.referee import Referee, as_dense
from tests.routes import route

TOL = 1e-8
ITERATIVE = ("iterative", "sparse Gram")
HANG_SECONDS = 600


class Trial:
    """One problem, one route and one use. Each use returns its worst fault, as a multiple of the limit."""

    def __init__(self, seed, use=None):
        self.problem = problem = problem_from(seed)
        self.rng = np.random.default_rng([seed, 1])
        self.X, self.y, self.weights = STORAGES[problem.storage](problem.X), problem.y, problem.weights
        self.l1_ratio = problem.settings["l1_ratio"]
        self.kind = {None: "ridge", 1: "lasso"}.get(self.l1_ratio, "elastic net")
        self.referee = Referee(problem.X, self.y, self.weights, **problem.settings)
        self.use = pick(self.rng, {"fit": 8, "path": 4, "warm_start": 1, "relax": 1, "targets": 1, "cv": 2})
        self.use = use or self.use
        self.route = pick(self.rng, {"natural": 5, "rows": 3, "iterative": 1.5, "sparse Gram": 1.5})
        if problem.X.size > 1_000_000:
            self.use, self.route = "fit", "natural"
        elif (self.use == "cv" and len(self.referee.y) < 6) or (
            self.use in ("warm_start", "relax") and not self.l1_ratio
        ):
            self.use = "fit"
        elif (
            self.use == "cv"
            and self.l1_ratio is None
            and max(problem.X.shape) < 300
            and self.rng.random() < 0.6
        ):
            self.use = "leave_one_out" if np.all(problem.settings.get("penalty_factor", 1)) else "cv"
        if not self.l1_ratio and len(self.y) > 300:
            self.route = "natural"
        self.depth = pick(self.rng, {2: 1, 1: 1, 0.5: 3, 0.1: 5, 1e-2: 5, 1e-4: 3, 1e-6: 1, 1e-10: 0.5, 0: 1})
        self.alpha = self.depth * self._typical_alpha()
        if problem.storage == "float32" and self.alpha == 0:
            self.referee.trust_columns_to(np.finfo(np.float32).eps)
        self.n_compared = 0  # alphas at which the held-out error equals the loop's to four digits

    def __str__(self):
        facts = [
            self.use,
            self.route,
            self.problem.X.shape,
            f"l1_ratio {self.l1_ratio}",
            f"depth {self.depth}",
        ]
        return ", ".join(map(str, facts + self.problem.traits))

    def verdict(self):
        # Cross-validation takes its route alone, and is compared with plain fits that take their own.
        with (
            warnings.catch_warnings(record=True) as caught,
            route("natural" if self.use == "cv" else self.route, checked=False) as self.ran,
        ):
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

    def cv(self, folds=None):
        """The path on all rows is optimal, and the errors are those of plain fits on each fold's rows."""
        weights = np.ones(len(self.y)) if self.weights is None else self.weights
        cv, folds = self._folds(weights) if folds is None else (folds, folds)
        # Held-out errors move with the root of the gap, where descent is not exact.
        model = self._estimator(alphas=6, cv=cv, tol=1e-12 if self.route in ITERATIVE else TOL)
        is_streamed = self.route == "natural" and self.problem.X.shape[1] < 50 and self.rng.random() < 0.4
        with route(self.route, checked=False) as self.ran, warnings.catch_warnings():
            if model.tol < TOL:
                warnings.simplefilter("ignore", fr.ConvergenceWarning)
            model.fit(cut(self.problem.X, 37) if is_streamed else self.X, self.y, self.weights)
        tests = [test for test in (folds == np.arange(3)[:, None]) & (weights > 0) if test.any()]
        points = model.cv_results_[["alpha", "mse"]].to_numpy()
        expected, leeways = np.transpose([self._loop(*point, tests, weights, model.tol) for point in points])
        fault = self._judge_errors(model, expected, leeways + 1e-12 * abs(self.y).max())
        return max(fault, self.referee.path_gaps(model.path_).max() / TOL)

    def _loop(self, alpha, claimed, tests, weights, tol):
        """The held-out error of plain fits; and if the claim differs, how far optimal predictions can."""
        X, y, (errors, leeways) = self.problem.X, self.y, np.zeros((2, len(self.y)))
        fits = [self._estimator(alpha).fit(X[~test], y[~test], weights[~test]) for test in tests]
        for test, plain in zip(tests, fits, strict=True):
            errors[test] = plain.predict(X[test]) - y[test]
        expected = np.average(errors**2, weights=weights)
        if abs(claimed - expected) <= 1e-4 * expected:
            self.n_compared += 1
            return expected, 0
        for test, plain in zip(tests, fits, strict=True):
            referee = Referee(X[~test], y[~test], weights[~test], **self.problem.settings)
            # Either fit may be off, in opposite directions.
            leeways[test] = 2 * referee.leeway(alpha, plain.coef_, X[test], tol if tol < TOL else 0)
        return expected, np.sqrt(np.average(leeways**2, weights=weights))

    def _folds(self, weights):
        """The argument `cv`, and each row's fold: in turn, in blocks, or as the package shuffles them."""
        counted, folds = np.flatnonzero(weights), np.zeros(len(weights), dtype=int)
        units, kind = np.arange(len(counted)), self.rng.integers(3)
        shuffled = Splitting.of(3, None, 0).deal(units, len(units))
        folds[counted] = (units % 3, units * 3 // len(units), shuffled)[kind]
        return 3 if kind == 2 else folds, folds

    def leave_one_out(self):
        model = self._estimator(alphas=6, cv="loo").fit(self.X, self.y, self.weights)
        expected = np.array([self.referee.leave_one_out(alpha) for alpha in model.path_.alphas])
        return self._judge_errors(model, expected, 1e-9 * abs(self.y).max())

    def _judge_errors(self, model, expected, leeway):
        """Each against itself, not against the largest: beside a dominant term, the small ones matter."""
        limit = 1e-4 * expected + leeway * (2 * np.sqrt(expected) + leeway)
        return (abs(model.cv_results_["mse"] - expected) / (limit + 1e-300)).max()

    def _estimator(self, *alpha, **more):
        settings = self.problem.settings | more
        if self.l1_ratio is None:
            del settings["l1_ratio"]
            return (fr.RidgeCV if "cv" in more else fr.Ridge)(*alpha, **settings)
        return (fr.ElasticNetCV if "cv" in more else fr.ElasticNet)(*alpha, **settings)

    def _typical_alpha(self):
        """About where the first term enters; for ridge, where a typical term is halved."""
        referee = self.referee
        if self.l1_ratio:
            levels = abs(referee.Z.T @ referee.y)[referee.l1 > 0] / referee.l1[referee.l1 > 0]
            return levels.max(initial=0) or 1.0
        return 1 / np.median(referee.l2[referee.l2 > 0]) if referee.l2.any() else 1.0

    def _judge(self, model):
        return self.referee.gap(self.alpha, model.coef_, model.intercept_) / TOL


def run(seeds, use=None):
    """Counts of each verdict. Prints every trial that is not simply right."""
    counts, compared = Counter(), Counter()
    for seed in seeds:
        faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
        trial = Trial(seed, use)
        try:
            verdict, detail = trial.verdict(), f"{trial.fault:.1g} times the limit"
        except Exception as error:
            verdict, detail = "raised", repr(error)
        counts[verdict] += 1
        if trial.n_compared:
            compared[trial.kind, trial.route] += 1
        if verdict != "right":
            print(f"{seed} {verdict} ({detail}): {trial}", flush=True)
    faulthandler.cancel_dump_traceback_later()
    print("Compared with a loop of plain fits:", dict(sorted(compared.items())))
    return counts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--use", help="make every trial of one kind, such as cv")
    arguments = parser.parse_args()
    faulthandler.enable()
    counts = run(range(arguments.first, arguments.first + arguments.count), arguments.use)
    print(dict(counts))
    raise SystemExit(bool(counts.keys() - {"right", "warned"}))
