"""The one entrance to every penalised fit: grids, paths and relaxed refits."""

from functools import cached_property, partial
from typing import Self

import numpy as np

from fastreg._base import Floats, require_memory
from fastreg._data.dataset import Dataset
from fastreg._kernels.lapack import solve_definite
from fastreg._problem.batch import ProblemBatch
from fastreg._problem.forms import Context, GramProblem, Problem, RowProblem, repair_squares
from fastreg._problem.moments import moments_of
from fastreg._problem.penalty import Penalty, PenaltySpec
from fastreg._problem.sparse_gram import SparseGramProblem
from fastreg._solvers import costs
from fastreg._solvers.costs import Method
from fastreg._solvers.dependence import NullSpace
from fastreg._solvers.lasso import LassoSolver, refine
from fastreg._solvers.linalg import reciprocal
from fastreg._solvers.ridge import RidgeSolver
from fastreg._solvers.ridge_system import WELL_CONDITIONED, RidgeSystem
from fastreg._solvers.solution import Solution, Stopping, join

_COPIES, _FIGURES = 3, 8  # of a path's coefficients; and the numbers beside them, for each alpha
_LEAST_RIDGE = 1e-9  # as a share of a term's squares. Below it, descent cannot tell how to split a dependence


def problem_of(data: Dataset, context: Context, form: Method) -> Problem:
    costs.ran(form)
    if form is Method.GRAM:
        return GramProblem(moments_of(data, context.workers), data.n_rows, context, lambda: data)
    return RowProblem(data, context) if form is Method.ROWS else SparseGramProblem(data, context)


class Solver:
    """Minimises one problem plus one frozen penalty, for any target and alpha."""

    def __init__(self, problem: Problem, penalty: Penalty, stopping: Stopping) -> None:
        self.problem, self.penalty, self.stopping = problem, penalty, stopping
        self.for_leverages = False  # whether ridge's spectrum must serve leave-one-out too
        self._last_lasso: LassoSolver | None = None

    @classmethod
    def of(cls, problem: Problem, spec: PenaltySpec, stopping: Stopping) -> Self:
        """With the penalty frozen for this training set."""
        penalty = spec.freeze(problem.weight, problem.term_squares, problem.target_squares)
        return cls(problem, penalty, stopping)

    @cached_property
    def ridge(self) -> RidgeSolver:
        return RidgeSolver(self.problem, self.penalty, self.stopping, self.for_leverages)

    def lasso(self, target: int) -> LassoSolver:
        if (solver := self._last_lasso) is None or solver.target != target:
            solver = self._last_lasso = LassoSolver(self.problem, self.penalty, self.stopping, target)
        return solver

    def path(self, target: int, alphas: Floats, known: Solution | None = None) -> Solution:
        """Solve at falling alphas."""
        spec, most = self.penalty.spec, self._most_linear_alpha(target)
        if most == np.inf or alphas[0] <= most:
            return self._linear_path(target, alphas)
        if alphas[-1] <= most:
            strong, weak = alphas[alphas > most], alphas[alphas <= most]
            return join([self.path(target, strong, known), self.path(target, weak)])
        solution = self.lasso(target).path(alphas, known)
        if max(solution.gaps.tolist()) > self.stopping.tol:
            self._refine(target, solution)
        return solution if spec.factors is None else self._least_norm(target, solution)

    def refit(self, target: int, solution: Solution) -> Solution:
        """At each point, least squares on the selected terms."""
        if not solution.coefs.any():
            return solution
        return self._least_norm(target, self.lasso(target).refit(solution))

    def relaxed(self, target: int, solution: Solution, relax: float) -> Solution:
        """The solution as it is reported: blended with its refit, and with accurate residual squares."""
        problem = self.problem
        if relax:
            solution = solution.blend(self.refit(target, solution), relax)
            solution.residual_squares = problem.neg_gradient(target, solution.columns, solution.coefs)[1]
        sums = problem.target_squares[target], problem.term_squares[..., solution.columns], solution.coefs
        exactly = partial(problem.exact_squares, target, solution.columns, solution.coefs)
        repair_squares(solution.residual_squares, sums, exactly)
        return solution

    def grid(self, target: int, count: int) -> Floats:
        if (spec := self.penalty.spec).l1_ratio:
            # When no alpha lets any term in, every grid gives the same fits.
            largest = self.lasso(target).largest_alpha() or 1.0
            depth = 1e-2 if self.problem.n_terms > self.problem.n_rows else 1e-4
            if self.problem.has_many_levels and spec.standardize is True and spec.is_dummy is not None:
                # Scaled by 1/2, rare levels enter long after the numbers, and the error is level until then.
                depth = min(depth, self.lasso(target).median_entry_alpha(spec.is_dummy) / (100 * largest))
        else:
            largest, smallest = self.ridge.alpha_range(target)
            depth = smallest / largest
        return largest * depth ** (np.arange(count) / max(count - 1, 1))

    def require_room(self, n_alphas: int, n_paths: int = 1, figures: int = 0) -> None:
        """For so many paths at once, each with its temporary copies, and further figures for each alpha."""
        width = _COPIES * n_paths * (costs.most_active_terms(self.problem) + _FIGURES) + figures
        require_memory(8.0 * n_alphas * width, f"A path of {n_alphas:,} alphas", "Ask for fewer alphas.")

    @cached_property
    def null_space(self) -> NullSpace | None:
        """Of the terms without a penalty or a bound."""
        if self.penalty.spec.factors is None:
            return None
        is_free = self.penalty.movable(self.problem.term_squares) & self.penalty.is_unconstrained
        return NullSpace.of(self.problem, np.flatnonzero(is_free))

    def _most_linear_alpha(self, target: int) -> float:
        """Up to this alpha a fit is left to the linear solves of ridge, and above it, to descent."""
        spec, problem = self.penalty.spec, self.problem
        if spec.is_bounded:
            return -1
        if spec.factors is not None and not spec.factors.any():
            return np.inf
        if spec.l1_ratio or not isinstance(problem, SparseGramProblem):
            return 0 if spec.l1_ratio else np.inf
        largest = (self.penalty.l2(target) * reciprocal(problem.term_squares)).max()
        return _LEAST_RIDGE / largest if largest else np.inf

    def _linear_path(self, target: int, alphas: Floats) -> Solution:
        return self.ridge.path(target, alphas)

    def _refine(self, target: int, solution: Solution) -> None:
        refine(self.problem, self.penalty, self.stopping.tol, target, solution)

    def _least_norm(self, target: int, solution: Solution) -> Solution:
        return self.null_space.least_norm(self.problem, target, solution) if self.null_space else solution


class BatchSolver(Solver):
    """The same at one alpha for a batch. A problem that needs any fallback is marked as unsettled instead."""

    problem: ProblemBatch

    def _linear_path(self, target: int, alphas: Floats) -> Solution:
        problem, system = self.problem, RidgeSystem(self.problem, self.penalty)
        columns, strengths = system.columns, alphas * self.penalty.ridge_scales[target]
        coefs, conditioning = system.by_cholesky(strengths, problem.correlations[target][:, columns])
        _, gaps, squares = system.checked(target, strengths, coefs)
        problem.is_settled &= (conditioning > WELL_CONDITIONED) & (gaps == 0)
        intercepts = problem.intercepts(target, columns, coefs)
        return Solution(alphas, columns, coefs, intercepts, gaps, squares, np.ones(len(gaps), dtype=int))

    def relaxed(self, target: int, solution: Solution, relax: float) -> Solution:
        solution = super().relaxed(target, solution, relax)
        self.problem.is_settled &= (solution.gaps <= self.stopping.tol) & np.isfinite(solution.intercepts)
        return solution

    def _refine(self, target: int, solution: Solution) -> None:
        """Left to the problem's own fit."""

    def _least_norm(self, target: int, solution: Solution) -> Solution:
        if len(columns := np.flatnonzero(self.penalty.is_unconstrained)) > 1:
            grams = self.problem.gram_on(columns)
            self.problem.is_settled &= solve_definite(grams, np.zeros_like(grams[:, :1])) > WELL_CONDITIONED
        return solution
