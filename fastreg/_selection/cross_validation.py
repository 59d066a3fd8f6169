"""Scores a grid of penalties on held-out rows."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from operator import call
from typing import Any, TypeAlias

import numpy as np

from fastreg._base import LEAST_BLOCK_ROWS, Floats
from fastreg._selection.folds import Fold
from fastreg._selection.headroom import has_headroom
from fastreg._solvers import costs
from fastreg._solvers.solution import Solution, join
from fastreg._solvers.solver import Solver

_STILL_IMPROVING = 1e-3  # the relative fall in error, for each factor of e in alpha, that extends a grid
_PERFECT = 1e-26  # beside the grid's first error, one this small is the rounding of y
_MOST_EXTENSIONS = 30  # each of one decade
_LEAST_MARGIN, _AMPLE_MARGIN = 1e-11, 1e-6  # of a row's leverage from 1


@dataclass(slots=True)
class CVCurve:
    """One l1_ratio's errors, a row for each `relax`, and the unrelaxed path on all the rows."""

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

    def extended(self, more: "CVCurve") -> "CVCurve":
        mse, se = np.hstack([self.mse, more.mse]), np.hstack([self.se, more.se])
        return CVCurve(join([self.path, more.path]), mse, se, max(self.worst_gap, more.worst_gap))


_Scorer: TypeAlias = Callable[[Floats], CVCurve]


def cross_validate(
    solver: Solver, folds: Sequence[Fold] | None, alphas: int | Floats, relax: Sequence[float]
) -> Iterator[CVCurve]:
    """A curve for each target in turn. Without folds, it is ridge's leave-one-out."""
    problem, spec = solver.problem, solver.penalty.spec

    def fold_solver(index: int) -> Solver:
        return Solver.of((folds or ())[index].training(), spec, solver.stopping)

    if folds and spec.is_ridge and costs.keeps_fold_spectra(problem, len(folds)):
        fold_solver = functools.cache(fold_solver)
    for target in range(len(problem.target_squares)):
        if folds is None:
            score = _leave_one_out(solver, target, own_grid=isinstance(alphas, int))
        else:
            score = _k_fold(solver, folds, fold_solver, target, relax)
        yield _search(solver, target, alphas, score, partial(_require_room, solver, folds, len(relax)))


def _search(
    solver: Solver, target: int, alphas: int | Floats, score: _Scorer, require_room: Callable[[int], None]
) -> CVCurve:
    """A count of alphas makes a grid, which then grows for as long as that helps."""
    if not isinstance(alphas, int):
        require_room(len(alphas))
        return score(alphas)
    require_room(alphas)
    curve = score(solver.grid(target, alphas))
    for _ in range(_MOST_EXTENSIONS):
        if not _wants_smaller_alphas(solver, target, curve):
            break
        grid = curve.path.alphas
        ratio = grid[1] / grid[0]
        count = int(np.ceil(np.log(0.1) / np.log(ratio)))
        require_room(len(grid) + count)
        more = score(grid[-1] * ratio ** np.arange(1, count + 1))
        # Out of digits, leave-one-out returns fewer points, and the path solver a meaningless gap.
        is_spent = len(more.path.alphas) < count or (more.worst_gap > 1 and more.mse.min() >= curve.mse.min())
        curve = curve.extended(more)
        if is_spent:
            break
    return curve


def _require_room(solver: Solver, folds: Sequence[Fold] | None, n_relaxes: int, n_alphas: int) -> None:
    """Each thread holds a path, and each fold's errors are kept. Leave-one-out holds blocks of rows."""
    n_tasks = LEAST_BLOCK_ROWS if folds is None else len(folds)
    n_threads = solver.problem.workers.threads_for(n_tasks * costs.fold_cost(solver.problem, n_alphas))
    n_errors = 2 * n_threads * LEAST_BLOCK_ROWS if folds is None else 4 * n_relaxes * len(folds)
    solver.require_room(n_alphas, 1 + min(n_threads, n_tasks), n_errors)


def _wants_smaller_alphas(solver: Solver, target: int, curve: CVCurve) -> bool:
    row, point = curve.best()
    errors, alphas = curve.mse[row], curve.path.alphas
    if len(alphas) < 2 or errors[point] <= _PERFECT * errors[0]:
        return False
    is_last = point == len(alphas) - 1
    if is_last and np.log(errors[-2] / errors[-1]) > _STILL_IMPROVING * np.log(alphas[-2] / alphas[-1]):
        return True
    return has_headroom(solver, target, curve.path.part(slice(-1, None)), errors[point])


def _k_fold(
    solver: Solver, folds: Sequence[Fold], fold_solver: Callable[[int], Solver], target: int, relax: Any
) -> _Scorer:
    """A scorer that can continue each fold's path from where its last call ended."""
    workers, weights = solver.problem.workers, np.array([fold.weight for fold in folds])
    # Splits that hold out the same rows again, as repeated k-fold does, add no new evidence.
    n_independent = len(folds) / max(1, round(weights.sum() / solver.problem.weight, 9))
    ends: dict[int, Solution] = {}

    def solve(index: int, own_solver: Solver, alphas: Floats) -> Solution:
        path = own_solver.path(target, alphas, ends.get(index))
        ends[index] = path.part(np.arange(len(alphas))[-2:])  # a slice would keep the whole path alive
        return path

    def score_fold(index: int, alphas: Floats) -> tuple[Floats, float]:
        path = solve(index, own_solver := fold_solver(index), alphas)
        refit = own_solver.refit(target, path) if any(relax) else path
        errors = [folds[index].errors(own_solver.problem, target, path.blend(refit, own)) for own in relax]
        return np.array(errors), np.maximum(path.gaps, refit.gaps).max()

    def score(alphas: Floats) -> CVCurve:
        tasks: list[Callable[[], Any]] = [partial(solve, -1, solver, alphas)]
        tasks += [partial(score_fold, index, alphas) for index in range(len(folds))]
        workers.begin_stage(len(tasks) * len(alphas), "alphas")
        path, *scored = workers.map(call, tasks, len(tasks) * costs.fold_cost(solver.problem, len(alphas)))
        errors, gaps = zip(*scored, strict=True)
        shares = (weights / weights.sum())[:, None, None]
        mse = (shares * errors).sum(axis=0)
        variance = (shares * np.square(errors - mse)).sum(axis=0)
        return CVCurve(path, mse, _standard_error(variance, n_independent), max(path.gaps.max(), *gaps))

    return score


def _leave_one_out(solver: Solver, target: int, own_grid: bool) -> _Scorer:
    """The closed form divides by 1 - leverage. A grid of our own stops before that loses its digits."""
    solver.for_leverages = True
    problem, ridge, widest = solver.problem, solver.ridge, 0.0

    def score(alphas: Floats) -> CVCurve:
        nonlocal widest
        squares, fourth_powers, margins = ridge.spectrum.leave_one_out(target, alphas * ridge.scales[target])
        widest = max(widest, margins.max())
        if (widest if own_grid else margins.min()) < _LEAST_MARGIN:
            raise ValueError(
                "Leave-one-out is undefined here: some row is fitted exactly whatever its target, by an "
                "unpenalised term or an alpha near zero. Use larger alphas, or k-fold cross-validation."
            )
        kept = margins >= (min(_AMPLE_MARGIN, widest) if own_grid else 0)
        mse, path = squares[None, kept] / problem.weight, solver.path(target, alphas[kept])
        variance = np.maximum(fourth_powers[kept] / problem.weight - mse**2, 0)
        return CVCurve(path, mse, _standard_error(variance, problem.n_rows), path.gaps.max(initial=0))

    return score


def _standard_error(variance: Floats, n_folds: float) -> Floats:
    """As glmnet has it. A single hold-out split has none."""
    return np.sqrt(variance / (n_folds - 1)) if n_folds > 1 else np.full(variance.shape, np.nan)
