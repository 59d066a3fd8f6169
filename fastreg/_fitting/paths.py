"""One entrance to every penalised fit: grids, paths, relaxed refits and degrees of freedom."""

from dataclasses import fields, replace
from functools import cached_property, partial

import numpy as np

from fastreg._data.design import Floats
from fastreg._data.memory import require_memory
from fastreg._fitting.centred import as_indices
from fastreg._fitting.lasso import LassoSolver
from fastreg._fitting.objective import Objective, Solution, join
from fastreg._fitting.problem import Problem
from fastreg._fitting.ridge import RidgeSolver
from fastreg._kernels.blas import matmul
from fastreg._kernels.lapack import solve_definite

_COPIES, _FIGURES = 3, len(fields(Solution))  # of a path's coefficients; beside them, for each alpha
_MOST_KEPT_BYTES = 2**28  # what a path may hold on to, to work out degrees of freedom later


class Solver:
    """Solves one objective on one problem, for any of its targets."""

    def __init__(self, problem: Problem, objective: Objective) -> None:
        self.problem, self.objective = problem, objective
        self._last_lasso: LassoSolver | None = None
        self.of_folds: dict[int, Solver] = {}  # those that cross-validation keeps for the next target

    @cached_property
    def ridge(self) -> RidgeSolver:
        return RidgeSolver(self.problem, self.objective)

    def lasso(self, target: int) -> LassoSolver:
        solver = self._last_lasso
        if solver is None or solver.target != target:
            solver = self._last_lasso = LassoSolver(self.problem, self.objective, target)
        return solver

    def require_room(self, n_alphas: int, n_paths: int = 1, figures: int = 0) -> None:
        """For so many paths at once, each with its temporary copies, and further figures for each alpha."""
        problem = self.problem
        n_columns = problem.n_terms if problem.products is not None else min(problem.n_terms, problem.n_rows)
        width = _COPIES * n_paths * (n_columns + _FIGURES) + figures
        require_memory(8.0 * n_alphas * width, f"A path of {n_alphas:,} alphas", "Ask for fewer alphas.")

    def grid(self, target: int, count: int) -> Floats:
        if self.objective.l1_ratio:
            # When no alpha lets any term in, every grid gives the same fits.
            largest = self.lasso(target).largest_alpha() or 1.0
            depth = 1e-2 if self.problem.n_terms > self.problem.n_rows else 1e-4
        else:
            largest, smallest = self.ridge.alpha_range(target)
            depth = smallest / largest
        return largest * depth ** (np.arange(count) / max(count - 1, 1))

    def path(self, target: int, alphas: Floats, known: Solution | None = None) -> Solution:
        """Solve at falling alphas. Whatever has neither an l1 penalty nor bounds is a linear solve."""
        objective = self.objective
        if objective.is_ridge or (not objective.bounded and _all_zero(objective.factors)):
            return self.ridge.path(target, alphas)
        if objective.bounded or alphas[-1] > 0:
            return self.lasso(target).path(alphas, known)
        penalised = [self.lasso(target).path(alphas[alphas > 0], known)] if alphas[0] > 0 else []
        return join([*penalised, self.ridge.path(target, alphas[alphas == 0])])

    def refit(self, target: int, solution: Solution) -> Solution:
        return self.lasso(target).refit(solution)

    def relaxed(self, target: int, solution: Solution, share: float) -> Solution:
        """The solution as it is reported."""
        if share:
            solution = solution.blend(self.refit(target, solution), share)
            solution.residual_squares = self.problem.slopes(target, solution.columns, solution.coefs)[1]
        return self.problem.with_exact_squares(target, solution)

    def finished(self, target: int, solution: Solution, relax: float) -> Solution:
        """Relax a path, and give it what it needs for its degrees of freedom."""
        if self.objective.is_ridge:
            degrees = partial(np.array, self.ridge.degrees_of_freedom(target, solution.alphas))
        else:
            solution = solution.compact() if self.problem.n_terms > self.problem.n_rows else solution
            degrees = self._lazy_degrees_of_freedom(target, solution, relax)
        return replace(self.relaxed(target, solution, relax), degrees_of_freedom=degrees)

    def _lazy_degrees_of_freedom(self, target: int, solution: Solution, relax: float) -> partial[Floats]:
        problem, objective, columns = self.problem, self.objective, solution.columns
        count = partial(_count_free, solution.coefs, objective.lower[columns], objective.upper[columns])
        if objective.l1_ratio == 1:
            return partial(
                _lasso_degrees, count, self.lasso(target).nullity, problem.n_rows - problem.fit_intercept
            )
        n_columns = solution.coefs.shape[1]
        is_gram = problem.products is not None or n_columns <= problem.n_rows
        if problem.products is not None:
            kept = problem.gram[columns][:, columns]
        elif 8 * n_columns * min(n_columns, problem.n_rows) <= _MOST_KEPT_BYTES:
            design = problem.design.take(as_indices(columns, problem.n_terms))
            kept = design.gram() if is_gram else design.to_array()
        else:
            return partial(np.full, len(solution.alphas), np.nan)
        l2 = self.lasso(target).l2[0, columns]
        return partial(_elastic_degrees, count, kept, is_gram, solution.alphas, l2, relax, problem.n_rows)


def _all_zero(factors: Floats | None) -> bool:
    return factors is not None and not factors.any()


def _count_free(coefs: Floats, lower: Floats, upper: Floats) -> np.ndarray:
    return (coefs != 0) & (lower < coefs) & (coefs < upper)


def _lasso_degrees(find_free: partial[np.ndarray], n_dependent: int, most: int) -> Floats:
    """The number of free terms (Zou, Hastie and Tibshirani, 2007)."""
    return np.clip(find_free().sum(axis=1) - n_dependent, 0, most).astype(float)


def _elastic_degrees(
    find_free: partial[np.ndarray],
    kept: Floats,
    is_gram: bool,
    alphas: Floats,
    l2: Floats,
    relax: float,
    n_rows: int,
) -> Floats:
    """The trace of the hat matrix of ridge on the free terms. `kept` is Z.T @ Z, or else Z."""
    degrees = np.zeros(len(alphas))
    for point, free in enumerate(find_free()):
        if not free.any():
            continue
        ridge = alphas[point] * l2[free]
        if is_gram:
            gram = kept[np.ix_(free, free)]
            ridge = ridge + 1e-12 * gram.diagonal()
        else:
            columns = kept[:, free] / np.sqrt(ridge + 1e-12 * np.square(kept[:, free]).sum(axis=0))
            gram, ridge = matmul(columns, columns.T), np.ones(len(kept))
        solve_definite((gram + np.diag(ridge))[None], gram[None])
        degrees[point] = (1 - relax) * np.trace(gram) + relax * min(free.sum(), n_rows)
    return degrees
