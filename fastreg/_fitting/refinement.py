"""Iterative refinement from the rows, for a lasso or elastic net on nearly equal columns.

Their coefficients are huge and opposed, so slopes from the moments drown in rounding and prove no gap.
The moments still serve as the Hessian of a Newton step.
"""

from contextlib import suppress

import numpy as np

from fastreg._data.design import Floats
from fastreg._fitting.cancellation import RowsGoneError
from fastreg._fitting.centred import as_indices
from fastreg._fitting.objective import Objective, Solution
from fastreg._fitting.problem import Problem
from fastreg._fitting.working_set import can_factor
from fastreg._kernels.lapack import solve_definite
from fastreg._kernels.path import SLOPE_ROUNDING

_MOST_STEPS = 6
_LEAST_CONDITIONING = 1e-15  # below it, the step has no good digit


def refine(
    problem: Problem, objective: Objective, target: int, solution: Solution, l1: Floats, l2: Floats
) -> None:
    """Mend in place each point that missed `tol` through cancellation. `l1` and `l2` are at alpha 1."""
    columns, total = as_indices(solution.columns, problem.n_terms), problem.squares[problem.n_terms + target]
    cancels = (
        SLOPE_ROUNDING * problem.magnitudes(target, columns, solution.coefs) ** 2 > objective.tol * total
    )
    with suppress(RowsGoneError):
        for point in np.flatnonzero(cancels & (solution.gaps > objective.tol)).tolist():
            coefs, alpha = solution.full_coefs(point, problem.n_terms), solution.alphas[point]
            gap = _newton_steps(problem, objective, target, coefs, alpha * l1, alpha * l2)
            if gap < solution.gaps[point]:
                solution.coefs[point], solution.gaps[point] = coefs[columns], gap
    solution.intercepts = problem.intercepts(target, columns, solution.coefs)


def _newton_steps(
    problem: Problem, objective: Objective, target: int, coefs: Floats, l1: Floats, l2: Floats
) -> float:
    """Move the active coefficients in place. Returns the relative gap, or infinity if none is proved.

    The residuals after a Newton step are a dual point, if they leave every other term where it is. Its
    gap is half the Newton decrement.
    """
    lower, upper, total = objective.lower, objective.upper, problem.squares[problem.n_terms + target]
    is_active = (coefs != 0) & (lower < coefs) & (coefs < upper)
    active, signs = np.flatnonzero(is_active), np.sign(coefs)
    if not can_factor(len(active)):
        return np.inf
    hessian = problem.gram_on(active) + np.diag(l2[active])
    for _ in range(_MOST_STEPS):
        slopes = problem.exact_slopes(target, coefs) - l2 * coefs
        violations = (slopes - l1 * signs)[active]
        step = violations[None, None].copy()
        if solve_definite(hessian[None].copy(), step)[0] < _LEAST_CONDITIONING:
            return np.inf
        if (gap := float((violations * step).sum()) / total) <= objective.tol / 10:
            break
        coefs[active] += step[0, 0]
    else:
        return np.inf
    slopes += problem.slopes(target, active, step[0])[0][0] - problem.correlations[target]
    rounding = SLOPE_ROUNDING * np.sqrt(total * problem.squares[: problem.n_terms])
    would_rise = (slopes - np.where(coefs < 0, -l1, l1) > rounding) & (coefs < upper)
    would_fall = (slopes + np.where(coefs > 0, -l1, l1) < -rounding) & (coefs > lower)
    is_feasible = (lower <= coefs) & (coefs <= upper) & ((np.sign(coefs) == signs) | (l1 == 0))
    return gap if is_feasible.all() and not ((would_rise | would_fall) & ~is_active).any() else np.inf
