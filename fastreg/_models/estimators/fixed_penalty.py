"""Ridge, the lasso and the elastic net, at a given penalty or along a path of them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastreg._data.encoder import Encoder
from fastreg._data.errors import counted
from fastreg._fitting.objective import Solution
from fastreg._fitting.paths import Solver
from fastreg._fitting.workers import Workers
from fastreg._models.estimators.incremental import Incremental
from fastreg._models.estimators.penalised import Penalised, count_or_falling
from fastreg._models.fitted import Fitted, TargetFit
from fastreg._models.parameters import check
from fastreg._models.path import Path
from fastreg._models.training.base import Training
from fastreg._models.training.reading import read_training
from fastreg._models.training.request import PenaltyPlan, Request
from fastreg._models.training.splitting import Splitting


def plan_of(estimator: Penalised, alphas: Any, mixes: Sequence[float | None]) -> PenaltyPlan:
    return PenaltyPlan(alphas, mixes, estimator.standardize and estimator.penalty_factor is None)


class FixedPenalty(Penalised, Incremental):
    alpha: Any

    def path(self, X: Any, y: Any = None, alphas: Any = 100, sample_weight: Any = None) -> Any:
        """A `Path` of fits at many alphas; for a 2-D y, a list of them. The estimator is not changed."""
        check("alphas", alphas)
        request, wanted = self._request(y, sample_weight), count_or_falling(alphas)
        request.penalty = plan_of(self, wanted, [self._mix])
        with Workers(self.n_jobs, self.progress) as workers:
            training = read_training(X, request, workers)
            solver = self._solver(training, few_terms=False)
            facts, paths = training.facts(solver.problem), []
            n_targets = len(facts.target_squares)
            workers.begin_stage(n_targets * (wanted if isinstance(wanted, int) else len(wanted)), "alphas")
            for target in range(n_targets):
                grid = solver.grid(target, wanted) if isinstance(wanted, int) else wanted
                solution = solver.finished(target, solver.path(target, grid), self._relax)
                penalty = self._penalty(training, solver.objective, grid[0], self._relax)
                paths.append(Path(solution, training.positions, facts, target, penalty, self))
        self._check_gap(np.array([path.gaps for path in paths]).max())
        return paths[0] if facts.single_target else paths

    @property
    def _mix(self) -> float | None:
        return None

    @property
    def _relax(self) -> float:
        return float(getattr(self, "relax", 0))

    def _request(self, y: Any, sample_weight: Any, splitting: Splitting | None = None) -> Request:
        request = super()._request(y, sample_weight, splitting)
        request.penalty = plan_of(self, [self.alpha], [self._mix])
        return request

    def _solver(self, training: Training, few_terms: bool) -> Solver:
        objective = self._objective(training, self._mix)
        return Solver(training.problem(whole_gram=objective.is_ridge, few_terms=few_terms), objective)

    def _solve(self, training: Training) -> Fitted:
        solver, relax = self._solver(training, few_terms=True), self._relax
        facts, fits = training.facts(solver.problem), []
        for target, alpha in enumerate(self._alphas(len(facts.target_squares))):
            alphas = np.array([alpha])
            solution = solver.path(target, alphas, self._earlier_solution(training, target, alphas))
            solution = solver.relaxed(target, solution, relax)
            coefs = training.to_term_order(solution.full_coefs(0, solver.problem.n_terms))
            penalty = self._penalty(training, solver.objective, alpha, relax)
            fits.append(TargetFit(coefs, *solution.figures(0), penalty))
        self._check_gap(fits[0].gap if len(fits) == 1 else np.max([fit.gap for fit in fits]))
        return Fitted(facts, fits)

    def _alphas(self, n_targets: int) -> list[float]:
        if isinstance(self.alpha, float) or np.ndim(self.alpha) == 0:
            return [float(self.alpha)] * n_targets
        if len(self.alpha) != n_targets:
            raise ValueError(
                f"alpha has {counted(len(self.alpha), 'value')}, but y has {counted(n_targets, 'target')}. "
                "To try several alphas, use path() or a CV estimator."
            )
        return [float(alpha) for alpha in self.alpha]

    def _earlier_solution(self, training: Training, target: int, alphas: np.ndarray) -> Solution | None:
        if self._state is None or not getattr(self, "warm_start", False) or target >= len(self._state.fits):
            return None
        coefs = self._state.fits[target].coefs
        if len(coefs) != training.encoding.n_terms:
            return None
        return Solution.guess(alphas, training.to_stored_order(coefs))


class Ridge(FixedPenalty):
    """Least squares with a penalty on squared coefficients.

    Minimises ``sum(w r^2) + alpha * sum(f b^2)``, where b are the standardised coefficients.
    """

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        standardize: bool = True,
        penalty_factor: Any = None,
        tol: float = 1e-8,
        max_iter: int = 10_000,
        encoder: Encoder | None = None,
        n_jobs: int | None = None,
        progress: bool | str = "auto",
    ) -> None:
        self._store(locals())


class Lasso(FixedPenalty):
    """Least squares with a penalty on absolute coefficients, which sets many of them to zero.

    Minimises ``sum(w r^2) / (2 sum(w)) + alpha * sum(f |b|)``, where b are the standardised coefficients.
    """

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        standardize: bool = True,
        penalty_factor: Any = None,
        bounds: Any = None,
        relax: float = 0.0,
        tol: float = 1e-8,
        max_iter: int = 10_000,
        warm_start: bool = False,
        encoder: Encoder | None = None,
        n_jobs: int | None = None,
        progress: bool | str = "auto",
    ) -> None:
        self._store(locals())

    @property
    def _mix(self) -> float:
        return 1.0


class ElasticNet(FixedPenalty):
    """A mix of the lasso and ridge penalties, which keeps correlated terms together.

    Minimises ``sum(w r^2) / (2 sum(w)) + alpha * sum(f (l1_ratio |b| + (1 - l1_ratio) b^2 / (2 sd(y))))``,
    where b are the standardised coefficients.
    """

    l1_ratio: float

    def __init__(
        self,
        alpha: Any = 1.0,
        l1_ratio: float = 0.5,
        *,
        fit_intercept: bool = True,
        standardize: bool = True,
        penalty_factor: Any = None,
        bounds: Any = None,
        relax: float = 0.0,
        tol: float = 1e-8,
        max_iter: int = 10_000,
        warm_start: bool = False,
        encoder: Encoder | None = None,
        n_jobs: int | None = None,
        progress: bool | str = "auto",
    ) -> None:
        self._store(locals())

    @property
    def _mix(self) -> float:
        return float(self.l1_ratio)
