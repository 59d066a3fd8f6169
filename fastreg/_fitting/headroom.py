"""Whether alphas far below the end of a path would fit clearly better.

The error of cross-validation cannot tell. It stays level for decades while a term of small scale, or the
difference of two nearly equal ones, waits to enter. The training residuals show such a term at once.
"""

from contextlib import suppress

import numpy as np

from fastreg._data.design import Floats, Indices
from fastreg._fitting.cancellation import AMPLE_SHARE, RowsGoneError
from fastreg._fitting.dependence import Dependence
from fastreg._fitting.krylov import NormalEquations
from fastreg._fitting.objective import Objective, Solution
from fastreg._fitting.problem import Problem
from fastreg._kernels.path import SLOPE_ROUNDING

_LEAST_GAIN = 1e-3  # as a share of the best error so far
_CHANCE_GAIN = 10  # in squared errors of one row: what a direction of pure noise hardly ever gains


def has_headroom(problem: Problem, objective: Objective, target: int, end: Solution, best: float) -> bool:
    """`end` is the path's last point, and `best` the least held-out mean squared error so far."""
    n_rows, n_terms, coefs = problem.n_rows, problem.n_terms, end.full_coefs(0, problem.n_terms)
    norms = np.sqrt(problem.squares[:n_terms])
    slopes, rounding = _slopes(problem, target, end, coefs)
    is_blocked = coefs == np.where(slopes > 0, objective.upper, objective.lower)
    columns = np.flatnonzero((norms > 0) & ~is_blocked)
    slopes = slopes[columns]
    steepest = np.abs(slopes / norms[columns]).max(initial=0)
    if steepest <= rounding:
        return False
    row_squares = best * problem.weight / n_rows
    least_gain = max(_LEAST_GAIN * n_rows, _CHANCE_GAIN) * row_squares
    # The best of p noise terms gains about 2 log(p).
    if steepest**2 > least_gain + 2 * np.log(n_terms) * row_squares:
        return True
    if len(columns) >= n_rows - 1:
        return False
    if problem.products is None:
        gain = NormalEquations(problem, columns, np.zeros(len(columns))).newton_decrement(slopes)
    else:
        gain = _newton_decrement(problem, columns, slopes, rounding)
    if gain <= least_gain:
        return False
    # Generalised cross-validation estimates the error of least squares.
    left = problem.with_exact_squares(target, end).residual_squares[0] - gain
    return not left / (1 - len(columns) / n_rows) ** 2 >= best * problem.weight


def _slopes(problem: Problem, target: int, end: Solution, coefs: Floats) -> tuple[Floats, float]:
    """Z.T @ residuals, and the rounding in them for a term of norm 1."""
    total = problem.squares[problem.n_terms + target]
    magnitude = problem.magnitudes(target, end.columns, end.coefs)[0]
    if AMPLE_SHARE * magnitude**2 > total:
        with suppress(RowsGoneError):
            return problem.exact_slopes(target, coefs), SLOPE_ROUNDING * total**0.5
    return problem.slopes(target, end.columns, end.coefs)[0][0], SLOPE_ROUNDING * magnitude


def _newton_decrement(problem: Problem, columns: Indices, slopes: Floats, rounding: float) -> float:
    """How far least squares on these columns would lower the residual squares, given Z.T @ residuals."""
    dependence = Dependence.of(problem, columns)
    gain = float(np.square(dependence.coordinates(slopes[None])).sum())
    # A combination that still has a slope is no exact dependence, but only the rows know its size.
    combinations = dependence.combinations / dependence.norms
    along = np.einsum("ij,j->i", combinations, slopes)
    is_real = np.abs(along) > rounding * np.abs(dependence.combinations).sum(axis=1)
    if not is_real.any():
        return gain
    try:
        squares = problem.exact_squares(None, columns, combinations[is_real])
    except RowsGoneError:
        return np.inf
    gains = np.divide(along[is_real] ** 2, squares, out=np.zeros(len(squares)), where=squares > 0)
    return gain + float(gains.max())
