"""Whether alphas far below the end of a path would fit clearly better.

The error of cross-validation cannot tell. It stays level for decades while a term of small scale, or the
difference of two nearly equal ones, waits to enter. The training residuals show such a term at once.
"""

from contextlib import suppress

import numpy as np

from fastreg._base import EVERYTHING, Floats, Indices, RowsGoneError
from fastreg._kernels.path_solver import GRADIENT_ROUNDING
from fastreg._problem.forms import AMPLE_SHARE, Problem
from fastreg._problem.penalty import PenaltySpec
from fastreg._problem.sparse_gram import SparseGramProblem
from fastreg._solvers import costs
from fastreg._solvers.dependence import Dependence
from fastreg._solvers.krylov import NormalEquations
from fastreg._solvers.lasso import LassoSolver
from fastreg._solvers.solution import Solution, Stopping
from fastreg._solvers.solver import Solver

_LEAST_GAIN = 1e-3  # as a share of the best error so far
_CHANCE_GAIN = 10  # in squared errors of one row. A term of pure noise hardly ever gains this much
_NO_PENALTY = PenaltySpec(l1_ratio=0, standardize=False)
_ROUGH = Stopping(tol=1e-8, max_iter=2)


def has_headroom(solver: Solver, target: int, end: Solution, best: float) -> bool:
    """`end` is the path's last point, and `best` the least held-out mean squared error so far."""
    problem, n_rows, n_terms = solver.problem, solver.problem.n_rows, solver.problem.n_terms
    coefs, norms = end.full_coefs(0, n_terms), np.sqrt(problem.term_squares)
    neg_gradient, rounding = _neg_gradient(problem, target, end, coefs)
    is_blocked = coefs == np.where(neg_gradient > 0, solver.penalty.upper, solver.penalty.lower)
    columns = np.flatnonzero((norms > 0) & ~is_blocked)
    neg_gradient = neg_gradient[columns]
    steepest = np.abs(neg_gradient / norms[columns]).max(initial=0)
    if steepest <= rounding:
        return False
    row_squares = best * problem.weight / n_rows
    least_gain = max(_LEAST_GAIN * n_rows, _CHANCE_GAIN) * row_squares
    # The best of p noise terms gains about 2 log(p).
    if steepest**2 > least_gain + 2 * np.log(n_terms) * row_squares:
        return True
    if len(columns) >= n_rows - 1:
        return False
    if isinstance(problem, SparseGramProblem):
        gain = _gain_by_descent(problem, target, columns, end)
    elif costs.prefers_products(problem):
        gain = NormalEquations(problem, columns, np.zeros(len(columns))).newton_decrement(neg_gradient)
    else:
        gain = _newton_decrement(problem, columns, neg_gradient, rounding)
    if gain <= least_gain:
        return False
    # Generalised cross-validation estimates the error of least squares.
    left = solver.relaxed(target, end, 0).residual_squares[0] - gain
    return not left / (1 - len(columns) / n_rows) ** 2 >= best * problem.weight


def _neg_gradient(problem: Problem, target: int, end: Solution, coefs: Floats) -> tuple[Floats, float]:
    """Z.T @ residuals, and the rounding in them for a term of norm 1."""
    total = problem.target_squares[target]
    magnitude = problem.magnitudes(target, end.columns, end.coefs)[0]
    if AMPLE_SHARE * magnitude**2 > total:
        with suppress(RowsGoneError):
            exact = problem.rows.neg_gradient(target, EVERYTHING, coefs[None])[0][0]
            return exact, GRADIENT_ROUNDING * total**0.5
    return problem.neg_gradient(target, end.columns, end.coefs)[0][0], GRADIENT_ROUNDING * magnitude


def _gain_by_descent(problem: SparseGramProblem, target: int, columns: Indices, end: Solution) -> float:
    own = EVERYTHING if len(columns) == problem.n_terms else columns
    penalty = _NO_PENALTY.freeze(problem.weight, problem.term_squares, problem.target_squares)
    fit = LassoSolver(problem, penalty, _ROUGH, target).solve_on(own, np.zeros(1), None)
    return float(end.residual_squares[0] - fit.residual_squares[0])


def _newton_decrement(problem: Problem, columns: Indices, neg_gradient: Floats, rounding: float) -> float:
    """How far least squares on these columns would lower the residual squares, given Z.T @ residuals."""
    dependence = Dependence.of(problem, columns)
    gain = float(np.square(dependence.coordinates(neg_gradient[None])).sum())
    # A combination that still has a gradient is no exact dependence, but only the rows know its size.
    combinations = dependence.combinations / dependence.norms
    along = np.einsum("ij,j->i", combinations, neg_gradient)
    is_real = np.abs(along) > rounding * np.abs(dependence.combinations).sum(axis=1)
    if not is_real.any():
        return gain
    try:
        squares = problem.rows.residual_squares(None, columns, combinations[is_real])
    except RowsGoneError:
        return np.inf
    gains = np.divide(along[is_real] ** 2, squares, out=np.zeros(len(squares)), where=squares > 0)
    return gain + float(gains.max())
