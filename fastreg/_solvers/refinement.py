"""Iterative refinement from the rows, for a lasso or elastic net on nearly equal columns.

Their coefficients are huge and opposed, so a gradient from the Gram matrix is mostly rounding error, and
proves no gap. The Gram matrix still serves as the Hessian of a Newton step.
"""

from contextlib import suppress

import numpy as np

from fastreg._base import EVERYTHING, Floats, RowsGoneError, as_indices
from fastreg._kernels.lapack import solve_definite
from fastreg._kernels.path_solver import GRADIENT_ROUNDING
from fastreg._problem.forms import Problem
from fastreg._problem.penalty import Penalty, is_active
from fastreg._solvers import costs
from fastreg._solvers.solution import Solution

_MOST_STEPS = 6
_LEAST_CONDITIONING = 1e-15  # below it, the step has no good digit


def refine(problem: Problem, penalty: Penalty, tol: float, target: int, solution: Solution) -> None:
    """Improve in place each point that missed `tol` through cancellation."""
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
