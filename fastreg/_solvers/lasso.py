"""Paths by the compiled path solver, on all the terms or on working sets of them."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numpy as np

from fastreg._base import EVERYTHING, Floats, Indices, Mask, RowsGoneError, Selection, as_indices
from fastreg._kernels.checks import to_entry_alphas
from fastreg._kernels.lapack import solve_definite
from fastreg._kernels.path_solver import GRADIENT_ROUNDING, PathSolver
from fastreg._kernels.quadratic import GramQuadratic
from fastreg._problem.forms import Problem
from fastreg._problem.penalty import Penalty, is_active
from fastreg._solvers import costs
from fastreg._solvers.costs import Method
from fastreg._solvers.quadratics import Quadratics
from fastreg._solvers.screening import ScreenedPath
from fastreg._solvers.solution import Solution, Stopping

_NO_CORRELATION = 1e-13  # a correlation this small is what rounding leaves of one that is zero
_MOST_STEPS = 6
_LEAST_CONDITIONING = 1e-15  # below it, the step has no good digit


class LassoSolver:
    """For one target of one problem."""

    def __init__(self, problem: Problem, penalty: Penalty, stopping: Stopping, target: int) -> None:
        self.problem, self.penalty, self.stopping, self.target = problem, penalty, stopping, target
        self.quadratics, self._l2 = Quadratics(problem, target), penalty.l2(target)

    def path(self, alphas: Floats, known: Solution | None = None) -> Solution:
        """Solve at falling alphas, continuing from any known solutions."""
        if costs.prefers_screening(self.problem):
            return ScreenedPath(self, known).solve(alphas)
        return self.solve_on(EVERYTHING, alphas, known)

    def solve_on(self, columns: Selection, alphas: Floats, known: Solution | None) -> Solution:
        """With every other coefficient held at zero."""
        if known is None:
            return self._descend(columns, alphas, PathSolver.solve, alphas)
        start = np.ascontiguousarray(known.coefs_on(as_indices(columns, self.problem.n_terms)))
        return self._descend(columns, alphas, PathSolver.solve, alphas, known.alphas, start)

    def refit(self, solution: Solution) -> Solution:
        """At each point, least squares on the selected terms."""
        alphas, coefs = solution.alphas, np.ascontiguousarray(solution.coefs)
        by_problem = coefs.reshape(-1, len(alphas), coefs.shape[1])
        return self._descend(solution.columns, alphas, PathSolver.refit, by_problem)

    def _descend(self, columns: Selection, alphas: Floats, method: Any, *given: Floats) -> Solution:
        """Call a method of the kernel. If iterative descent is slow to converge, start again and factor."""
        problem, penalty, (tol, max_iter, polishes) = self.problem, self.penalty, self.stopping
        quadratic, rounds, workers = self.quadratics.on(columns), max_iter, problem.workers
        if isinstance(quadratic, GramQuadratic):
            costs.ran(Method.FACTORED_DESCENT)
        elif not self.quadratics.must_factor:
            rounds = min(costs.rounds_before_factoring(problem, quadratic.size), max_iter)
        arrays: Sequence[Floats] = penalty.l1, self._l2, penalty.lower, penalty.upper
        arrays = arrays if isinstance(columns, slice) else [own.take(columns, -1) for own in arrays]
        task = partial(
            method, PathSolver(quadratic, arrays, (tol, rounds, polishes), workers.control), *given
        )
        coefs, gaps, squares, n_iter = workers.run(
            task, costs.descent_cost(problem, quadratic.size, len(alphas))
        )
        if rounds < max_iter and not gaps.max() <= tol:
            self.quadratics.must_factor = True
            workers.advance(-len(alphas))
            return self._descend(columns, alphas, method, *given)
        intercepts = problem.intercepts(self.target, columns, coefs)
        return Solution(alphas, columns, coefs, intercepts, gaps, squares, n_iter)

    def largest_alpha(self) -> float:
        """The smallest alpha at which every penalised term is zero."""
        largest = float(self._first_entry_alphas.max(where=self._can_enter(), initial=0))
        # With unpenalised terms it rests on an inexact solve, and must still let no other term in.
        return largest * (1 + 1e-9) if len(self.unpenalised) else largest

    def median_entry_alpha(self, among: Mask) -> float:
        """Of some terms, each beside the unpenalised ones alone. Infinite if none would ever enter."""
        entry_alphas = self._first_entry_alphas[among & self._can_enter()]
        return float(np.median(entry_alphas)) if len(entry_alphas) else np.inf

    def _can_enter(self) -> Mask:
        norms = np.sqrt(self.problem.term_squares) * np.sqrt(self.problem.target_squares[self.target])
        return self._first_entry_alphas * self.penalty.l1 > _NO_CORRELATION * norms

    def entry_alphas(self, solution: Solution | None) -> Floats:
        """For each point and term: the alpha below which the term would leave zero, given that point."""
        if solution is None:
            return self._first_entry_alphas[None]
        neg_gradients, _ = self.problem.neg_gradient(self.target, solution.columns, solution.coefs)
        return self._to_entry_alphas(neg_gradients)

    def entry_rounding(self, solution: Solution) -> Floats:
        """For each point, the least that the kernel allows for rounding in any term's entry alpha."""
        return self._rounding_share * self.problem.magnitudes(self.target, solution.columns, solution.coefs)

    @cached_property
    def _rounding_share(self) -> float:
        rising, falling = self._reciprocal_l1
        shares = np.sqrt(self.problem.term_squares) * np.maximum(rising, -falling)
        return GRADIENT_ROUNDING * shares.min(where=shares > 0, initial=shares.max())

    @cached_property
    def _first_entry_alphas(self) -> Floats:
        """Given the model of the unpenalised terms alone."""
        if len(self.unpenalised) == 0:
            return self._to_entry_alphas(self.problem.correlations[self.target, None].copy())[0]
        return self.entry_alphas(self.solve_on(self.unpenalised, np.zeros(1), None))[0]

    @cached_property
    def unpenalised(self) -> Indices:
        return np.flatnonzero(self.penalty.movable(self.problem.term_squares) & (self.penalty.l1 == 0))

    @cached_property
    def _reciprocal_l1(self) -> tuple[Floats, Floats]:
        """For a rising and for a falling coefficient. It is 0 where a bound is in the way, or l1 is 0."""
        l1, is_movable = self.penalty.l1, self.penalty.movable(self.problem.term_squares)
        reciprocals = np.divide(1.0, l1, out=np.zeros(len(l1)), where=is_movable & (l1 > 0))
        return reciprocals * (self.penalty.upper > 0), -reciprocals * (self.penalty.lower < 0)

    def _to_entry_alphas(self, neg_gradients: Floats) -> Floats:
        to_entry_alphas(neg_gradients, *self._reciprocal_l1)
        return neg_gradients


def refine(problem: Problem, penalty: Penalty, tol: float, target: int, solution: Solution) -> None:
    """Improve in place each point that missed `tol` through cancellation, by iterative refinement.

    Nearly equal columns get huge, opposed coefficients, so a gradient from the Gram matrix is mostly rounding
    error, and proves no gap. The rows give the gradient, and the Gram matrix still serves as the Hessian.
    """
    columns, total = as_indices(solution.columns, problem.n_terms), problem.target_squares[target]
    cancels = GRADIENT_ROUNDING * problem.magnitudes(target, columns, solution.coefs) ** 2 > tol * total
    with suppress(RowsGoneError):
        for point in np.flatnonzero(cancels & (solution.gaps > tol)).tolist():
            coefs = solution.full_coefs(point, problem.n_terms)
            gap = _newton_steps(problem, penalty, tol, target, coefs, solution.alphas[point])
            if gap < solution.gaps[point]:
                solution.coefs[point], solution.gaps[point] = coefs[columns], gap
    solution.intercepts = problem.intercepts(target, columns, solution.coefs)


def _newton_steps(
    problem: Problem, penalty: Penalty, tol: float, target: int, coefs: Floats, alpha: float
) -> float:
    """Move the active coefficients in place. Returns the relative gap, or infinity if none is proved.

    The residuals after a Newton step are a dual point, if they leave every other term where it is. Its
    gap is half the Newton decrement.
    """
    lower, upper, total = penalty.lower, penalty.upper, problem.target_squares[target]
    l1, l2 = alpha * penalty.l1, alpha * penalty.l2(target)
    can_move = is_active(coefs, lower, upper)
    active, signs = np.flatnonzero(can_move), np.sign(coefs)
    if not costs.can_factor(len(active)):
        return np.inf
    hessian = problem.gram_on(active) + np.diag(l2[active])
    for _ in range(_MOST_STEPS):
        neg_gradient = problem.rows.neg_gradient(target, EVERYTHING, coefs[None])[0][0] - l2 * coefs
        violations = (neg_gradient - l1 * signs)[active]
        step = violations[None, None].copy()
        if solve_definite(hessian[None].copy(), step)[0] < _LEAST_CONDITIONING:
            return np.inf
        if (gap := float((violations * step).sum()) / total) <= tol / 10:
            break
        coefs[active] += step[0, 0]
    else:
        return np.inf
    neg_gradient += problem.neg_gradient(target, active, step[0])[0][0] - problem.correlations[target]
    rounding = GRADIENT_ROUNDING * np.sqrt(total * problem.term_squares)
    would_rise = (neg_gradient - np.where(coefs < 0, -l1, l1) > rounding) & (coefs < upper)
    would_fall = (neg_gradient + np.where(coefs > 0, -l1, l1) < -rounding) & (coefs > lower)
    is_feasible = (lower <= coefs) & (coefs <= upper) & ((np.sign(coefs) == signs) | (l1 == 0))
    return gap if is_feasible.all() and not ((would_rise | would_fall) & ~can_move).any() else np.inf
