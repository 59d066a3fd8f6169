"""Ridge, the lasso and the elastic net, at a given penalty or along a path of them."""

from typing import Any

import numpy as np

from fastreg._data.design import Floats
from fastreg._data.encoder import Encoder
from fastreg._data.errors import counted
from fastreg._fitting.objective import Objective, Solution
from fastreg._fitting.paths import Solver
from fastreg._fitting.workers import Workers
from fastreg._models.estimators.incremental import Incremental
from fastreg._models.estimators.penalised import Penalised, count_or_falling, penalty_of
from fastreg._models.fitted import Fitted, PathFit, Penalty, TargetFit
from fastreg._models.parameters import check
from fastreg._models.path import Path
from fastreg._models.training.base import Training
from fastreg._models.training.reading import read_training
from fastreg._models.training.request import Request


class FixedPenalty(Penalised, Incremental):
    alpha: Any

    def path(self, X: Any, y: Any = None, alphas: Any = 100, sample_weight: Any = None) -> Any:
        """A `Path` of fits at many alphas; for a 2-D y, a list of them. The estimator is not changed."""
        check("alphas", alphas)
        request, wanted = self._request(y, sample_weight), count_or_falling(alphas)
        request.penalty = self._plan(wanted, [self._mix])
        with Workers(self.n_jobs, self.progress) as workers:
            training = read_training(X, request, workers)
            solver = _solver(training, self._objective(training, self._mix), few_terms=False)
            facts, targets = training.facts(solver.problem), range(training.targets.count)
            n_alphas = wanted if isinstance(wanted, int) else len(wanted)
            solver.require_room(n_alphas, len(targets))
            workers.begin_stage(len(targets) * n_alphas, "alphas")
            fits = [self._fit_path(training, solver, target, wanted) for target in targets]
        self._check_gap(_worst([fit.solution.gaps.max() for fit in fits]))
        paths = [Path(fit, facts, target) for target, fit in enumerate(fits)]
        return paths[0] if facts.single_target else paths

    @property
    def _mix(self) -> float | None:
        """The objective's `l1_ratio`. None is Ridge."""
        return None

    @property
    def _relax(self) -> float:
        return float(getattr(self, "relax", 0))

    def _request(self, y: Any, sample_weight: Any) -> Request:
        request = super()._request(y, sample_weight)
        request.penalty = self._plan([self.alpha], [self._mix])
        return request

    def _penalties(self, training: Training) -> tuple[Objective, list[Penalty]]:
        """What is minimised, and each target's penalty."""
        objective, relax = self._objective(training, self._mix), self._relax
        alphas = self._alphas(training.targets.count)
        return objective, [penalty_of(training, objective, alpha, relax) for alpha in alphas]

    def _solve(self, training: Training) -> Fitted:
        objective, penalties = self._penalties(training)
        solver, fits = _solver(training, objective, few_terms=True), []
        for target, penalty in enumerate(penalties):
            alphas = np.array([penalty.alpha])
            solution = solver.path(target, alphas, self._earlier_solution(training, target, alphas))
            solution = solver.relaxed(target, solution, penalty.relax)
            coefs = training.to_term_order(solution.full_coefs(0, solver.problem.n_terms))
            fits.append(TargetFit(coefs, *solution.figures(0), penalty))
        return Fitted(training.facts(solver.problem), fits, _worst([fit.gap for fit in fits]))

    def _fit_path(self, training: Training, solver: Solver, target: int, wanted: int | Floats) -> PathFit:
        alphas = solver.grid(target, wanted) if isinstance(wanted, int) else wanted
        solution = solver.finished(target, solver.path(target, alphas), self._relax)
        penalty = penalty_of(training, solver.objective, alphas[0], self._relax)
        return PathFit(training.by_term(solution), penalty, self._template())

    def _alphas(self, n_targets: int) -> list[float]:
        if isinstance(self.alpha, float) or np.ndim(self.alpha) == 0:
            return [float(self.alpha)] * n_targets
        if len(self.alpha) != n_targets:
            raise ValueError(
                f"alpha has {counted(len(self.alpha), 'value')}, but y has {counted(n_targets, 'target')}. "
                "To try several alphas, use path() or a CV estimator."
            )
        return [float(alpha) for alpha in self.alpha]

    def _earlier_solution(self, training: Training, target: int, alphas: Floats) -> Solution | None:
        if self._state is None or not getattr(self, "warm_start", False) or target >= len(self._state.fits):
            return None
        coefs = self._state.fits[target].coefs
        if len(coefs) != training.encoding.n_terms:
            return None
        return Solution.guess(alphas, training.to_stored_order(coefs))


def _worst(gaps: list[float]) -> float:
    # Unlike max, np.max keeps a NaN; but it is slow for one number.
    return gaps[0] if len(gaps) == 1 else np.max(gaps)


def _solver(training: Training, objective: Objective, *, few_terms: bool) -> Solver:
    return Solver(training.problem(whole_gram=objective.is_ridge, few_terms=few_terms), objective)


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
