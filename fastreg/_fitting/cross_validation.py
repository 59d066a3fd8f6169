"""Scores a grid of penalties on held-out rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fastreg._data.design import Floats
from fastreg._data.memory import fits_in_memory
from fastreg._fitting.centred import LEAST_BLOCK_ROWS
from fastreg._fitting.folds import Fold
from fastreg._fitting.headroom import has_headroom
from fastreg._fitting.lasso import path_cost
from fastreg._fitting.objective import Solution, join
from fastreg._fitting.paths import Solver
from fastreg._fitting.problem import Problem
from fastreg._fitting.ridge import RidgeSolver, spectrum_fits
from fastreg._fitting.workers import READ_COST

_STILL_IMPROVING = 1e-3  # the relative fall in error, for each factor of e in alpha, that extends a grid
_PERFECT = 1e-26  # beside the grid's first error, one this small is the rounding of y
_MOST_EXTENSIONS = 30  # each of one decade
_LEAST_KEPT_SPECTRUM = 100  # a smaller one is as quick to find again
_LEAST_MARGIN, _AMPLE_MARGIN = 1e-11, 1e-6  # of a row's leverage from 1


@dataclass(slots=True)
class Curve:
    """One mix's errors, a row for each `relax`, and the unrelaxed path on all the rows."""

    path: Solution
    mse: Floats
    se: Floats
    worst_gap: float

    def best(self) -> tuple[int, int]:
        """The row and the point of the least error; of equals, the first."""
        row, point = np.unravel_index(self.mse.argmin(), self.mse.shape)
        return int(row), int(point)

    def within_one_se(self) -> int:
        row, point = self.best()
        return int(np.argmax(self.mse[row] <= self.mse[row, point] + np.fmax(self.se[row, point], 0)))

    def extended(self, more: "Curve") -> "Curve":
        mse, se = np.hstack([self.mse, more.mse]), np.hstack([self.se, more.se])
        return Curve(join([self.path, more.path]), mse, se, max(self.worst_gap, more.worst_gap))


def cross_validate(
    solver: Solver, folds: Sequence[Fold] | None, target: int, alphas: int | Floats, relax: Sequence[float]
) -> Curve:
    """Without folds, ridge's leave-one-out. A count of alphas makes a grid that grows while it helps."""
    if folds is None:
        score = _leave_one_out(solver, target, own_grid=isinstance(alphas, int))
    else:
        score = _k_fold(solver, folds, target, relax, may_continue=isinstance(alphas, int))
    if not isinstance(alphas, int):
        _require_room(solver, folds, len(alphas), relax)
        return score(alphas)
    _require_room(solver, folds, alphas, relax)
    curve = score(solver.grid(target, alphas))
    for _ in range(_MOST_EXTENSIONS):
        if not _wants_smaller_alphas(solver, target, curve):
            break
        grid = curve.path.alphas
        ratio = grid[1] / grid[0]
        count = int(np.ceil(np.log(0.1) / np.log(ratio)))
        _require_room(solver, folds, len(grid) + count, relax)
        more = score(grid[-1] * ratio ** np.arange(1, count + 1))
        # Leave-one-out stops short when it runs out of digits. The path solver stops proving anything.
        is_spent = len(more.path.alphas) < count or (more.worst_gap > 1 and more.mse.min() >= curve.mse.min())
        curve = curve.extended(more)
        if is_spent:
            break
    return curve


def _require_room(
    solver: Solver, folds: Sequence[Fold] | None, n_alphas: int, relax: Sequence[float]
) -> None:
    """Each thread holds a path, and each fold's errors are kept. Leave-one-out holds blocks of rows."""
    n_tasks = LEAST_BLOCK_ROWS if folds is None else len(folds)
    n_threads = solver.problem.workers.threads_for(n_tasks * _fold_cost(solver, n_alphas))
    n_errors = 2 * n_threads * LEAST_BLOCK_ROWS if folds is None else 4 * len(relax) * len(folds)
    solver.require_room(n_alphas, 1 + min(n_threads, n_tasks), n_errors)


def _wants_smaller_alphas(solver: Solver, target: int, curve: Curve) -> bool:
    row, point = curve.best()
    errors, alphas = curve.mse[row], curve.path.alphas
    if len(alphas) < 2 or errors[point] <= _PERFECT * errors[0]:
        return False
    is_last = point == len(alphas) - 1
    if is_last and np.log(errors[-2] / errors[-1]) > _STILL_IMPROVING * np.log(alphas[-2] / alphas[-1]):
        return True
    return has_headroom(
        solver.problem, solver.objective, target, curve.path.part(slice(-1, None)), errors[point]
    )


def _k_fold(
    solver: Solver, folds: Sequence[Fold], target: int, relax: Sequence[float], may_continue: bool
) -> Callable[[Floats], Curve]:
    """A scorer that can continue each fold's path from where its last call ended."""
    workers, weights = solver.problem.workers, np.array([fold.weight for fold in folds])
    # Splits that hold out the same rows again, as repeated k-fold does, add no new evidence.
    n_independent = len(folds) / max(1, round(weights.sum() / solver.problem.weight, 9))
    ends: dict[int, Solution] = {}
    keeps_solvers = _spectra_are_worth_keeping(solver, len(folds))

    def solve(index: int, own_solver: Solver, alphas: Floats) -> Solution:
        path = own_solver.path(target, alphas, ends.get(index))
        if may_continue:
            ends[index] = path.part(np.arange(len(alphas))[-2:])  # a slice would keep the whole path alive
        return path

    def score_fold(index: int, alphas: Floats) -> tuple[Floats, float]:
        own_solver = solver.of_folds.get(index) or Solver(folds[index].training(), solver.objective)
        if keeps_solvers:
            solver.of_folds[index] = own_solver
        path = solve(index, own_solver, alphas)
        refit = own_solver.refit(target, path) if any(relax) else path
        errors = [
            folds[index].errors(own_solver.problem, target, path.blend(refit, share)) for share in relax
        ]
        return np.array(errors), np.maximum(path.gaps, refit.gaps).max()

    def score(alphas: Floats) -> Curve:
        tasks: list[Callable[[], Any]] = [partial(solve, -1, solver, alphas)]
        tasks += [partial(score_fold, index, alphas) for index in range(len(folds))]
        workers.begin_stage(len(tasks) * len(alphas), "alphas")
        path, *scored = workers.map(lambda task: task(), tasks, len(tasks) * _fold_cost(solver, len(alphas)))
        errors, gaps = zip(*scored, strict=True)
        shares = (weights / weights.sum())[:, None, None]
        mse = (shares * errors).sum(axis=0)
        variance = (shares * np.square(errors - mse)).sum(axis=0)
        return Curve(path, mse, _standard_error(variance, n_independent), max(path.gaps.max(), *gaps))

    return score


def _spectra_are_worth_keeping(solver: Solver, n_folds: int) -> bool:
    """One spectrum of a fold serves all the targets."""
    if len(solver.problem.correlations) == 1 or not solver.objective.is_ridge:
        return False
    size = solver.ridge.spectrum_size
    return size >= _LEAST_KEPT_SPECTRUM and fits_in_memory(32.0 * (n_folds + 2) * size**2)


def _leave_one_out(solver: Solver, target: int, own_grid: bool) -> Callable[[Floats], Curve]:
    """The closed form divides by 1 - leverage. A grid of our own stops before that loses its digits."""
    if not solver.ridge.exact_spectrum:
        solver.ridge = RidgeSolver(_smaller_side(solver.problem), solver.objective, exact_spectrum=True)
    problem, ridge, widest = solver.problem, solver.ridge, 0.0

    def score(alphas: Floats) -> Curve:
        nonlocal widest
        squares, fourth_powers, margins = ridge.leave_one_out(target, alphas)
        widest = max(widest, margins.max())
        if (widest if own_grid else margins.min()) < _LEAST_MARGIN:
            raise ValueError(
                "Leave-one-out is undefined here: some row is fitted exactly whatever its target, by an "
                "unpenalised term or an alpha near zero. Use larger alphas, or k-fold cross-validation."
            )
        kept = margins >= (min(_AMPLE_MARGIN, widest) if own_grid else 0)
        mse, path = squares[None, kept] / problem.weight, solver.path(target, alphas[kept])
        variance = np.maximum(fourth_powers[kept] / problem.weight - mse**2, 0)
        return Curve(path, mse, _standard_error(variance, problem.n_rows), path.gaps.max(initial=0))

    return score


def _smaller_side(problem: Problem) -> Problem:
    """Leave-one-out needs a spectrum whatever it costs, so tall data goes to moments after all."""
    if problem.products is None and problem.n_terms < problem.n_rows and spectrum_fits(problem.n_terms):
        return problem.as_moments()
    return problem


def _standard_error(variance: Floats, n_folds: float) -> Floats:
    """As glmnet has it. A single hold-out split has none."""
    return np.sqrt(variance / (n_folds - 1)) if n_folds > 1 else np.full(variance.shape, np.nan)


def _fold_cost(solver: Solver, n_alphas: int) -> float:
    problem = solver.problem
    if problem.products is not None:
        return path_cost(problem.n_terms, n_alphas)
    return (
        path_cost(min(problem.n_terms, problem.n_rows), n_alphas)
        + 10.0 * READ_COST * problem.design.n_entries
    )
