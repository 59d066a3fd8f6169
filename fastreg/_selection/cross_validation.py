"""Scores a grid of penalties on held-out rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fastreg._base import LEAST_BLOCK_ROWS, Floats
from fastreg._selection.folds import Fold
from fastreg._selection.headroom import has_headroom
from fastreg._solvers import costs
from fastreg._solvers.solution import Solution, count_of, join
from fastreg._solvers.solver import Solver

_STILL_IMPROVING = 1e-3  # the relative fall in error, for each factor of e in alpha, that extends a grid
_ALL_ROWS = -1  # in place of a fold's index
_PERFECT = 1e-26  # beside the grid's first error, one this small is the rounding of y
_MOST_EXTENSIONS = 30  # each of one decade
_LEAST_MARGIN, _AMPLE_MARGIN = 1e-11, 1e-6  # of a row's leverage from 1
_CHECKPOINT = 4  # a grid may end early after any multiple of this many points
_RISING_SPAN = 1.5  # the factor in alpha, and at least three steps, over which errors must have risen
_CLEAR_RISE, _CLEAR_ERRORS = 1e-3, 3  # as a share of the least error, and in standard errors of the rise


@dataclass(slots=True)
class CVCurve:
    """One l1_ratio's errors, a row for each `relax`, and the unrelaxed path on all the rows."""

    path: Solution
    mse: Floats
    se: Floats
    worst_gap: float
    by_fold: Floats | None = None  # the errors whose mean `mse` is

    def best(self) -> tuple[int, int]:
        """The row and the point of the least error; of equals, the first."""
        row, point = np.unravel_index(self.mse.argmin(), self.mse.shape)
        return int(row), int(point)

    def within_one_se(self) -> int:
        row, point = self.best()
        return int(np.argmax(self.mse[row] <= self.mse[row, point] + np.fmax(self.se[row, point], 0)))

    def extended(self, more: CVCurve) -> CVCurve:
        mse, se = np.hstack([self.mse, more.mse]), np.hstack([self.se, more.se])
        by_fold = None
        if self.by_fold is not None and more.by_fold is not None:
            by_fold = np.dstack([self.by_fold, more.by_fold])
        return CVCurve(join([self.path, more.path]), mse, se, max(self.worst_gap, more.worst_gap), by_fold)

    def first(self, count: int) -> CVCurve:
        by_fold = None if self.by_fold is None else self.by_fold[..., :count]
        mse, se = self.mse[:, :count], self.se[:, :count]
        return CVCurve(self.path.part(slice(count)), mse, se, self.worst_gap, by_fold)

    def has_risen(self) -> bool:
        """Whether every row rose at each step over the last few alphas, and is clearly above the best."""
        (row, point), alphas = self.best(), self.path.alphas
        since = min(int((alphas >= _RISING_SPAN * alphas[-1]).sum()) - 1, len(alphas) - 4)
        if self.by_fold is None or since < point or not (np.diff(self.mse[:, since:]) > 0).all():
            return False
        # Folds differ far more than alphas do, so each is compared with itself.
        rises = self.by_fold[..., -1] - self.by_fold[:, row, point, None]
        doubt = _CLEAR_ERRORS * _standard_error(rises.var(axis=0), len(rises))
        return bool((rises.mean(axis=0) > np.maximum(doubt, _CLEAR_RISE * self.mse[row, point])).all())


class CrossValidation(ABC):
    """For one l1_ratio. A count of `alphas` makes a grid for each target, which grows while that helps."""

    def __init__(self, solver: Solver, alphas: int | Floats, n_folds: int) -> None:
        self.solver, self.problem, self.n_folds, self._alphas = solver, solver.problem, n_folds, alphas
        self._owns_grid = isinstance(alphas, int)
        self._has_ended = False  # whether the last grid was cut short

    def curve(self, target: int) -> CVCurve:
        alphas = self._alphas
        self._require_room(count_of(alphas))
        if not isinstance(alphas, int):
            return self._score(target, alphas)
        curve = self._score_grid(target, self.solver.grid(target, alphas))
        for _ in range(0 if self._has_ended else _MOST_EXTENSIONS):
            if not self._wants_smaller_alphas(target, curve):
                break
            ratio = (grid := curve.path.alphas)[1] / grid[0]
            self._require_room(len(grid) + (count := int(np.ceil(np.log(0.1) / np.log(ratio)))))
            more = self._score(target, grid[-1] * ratio ** np.arange(1, count + 1), continues=True)
            best, curve = curve.mse.min(), curve.extended(more)
            # Out of digits, leave-one-out returns fewer points, and the path solver a meaningless gap.
            if len(more.path.alphas) < count or (more.worst_gap > 1 and more.mse.min() >= best):
                break
        return curve

    def _score_grid(self, target: int, grid: Floats) -> CVCurve:
        return self._score(target, grid)

    @abstractmethod
    def _score(self, target: int, alphas: Floats, continues: bool = False) -> CVCurve:
        """`continues` says that these alphas follow those of the last call."""

    @abstractmethod
    def _require_room(self, n_alphas: int) -> None: ...

    def _wants_smaller_alphas(self, target: int, curve: CVCurve) -> bool:
        row, point = curve.best()
        errors, alphas = curve.mse[row], curve.path.alphas
        if len(alphas) < 2 or errors[point] <= _PERFECT * errors[0]:
            return False
        is_last = point == len(alphas) - 1
        if is_last and np.log(errors[-2] / errors[-1]) > _STILL_IMPROVING * np.log(alphas[-2] / alphas[-1]):
            return True
        return has_headroom(self.solver, target, curve.path.part(slice(-1, None)), errors[point])


class KFold(CrossValidation):
    def __init__(self, solver: Solver, alphas: int | Floats, folds: list[Fold], relaxes: list[float]) -> None:
        super().__init__(solver, alphas, len(folds))
        self._folds, self._relaxes, self._solvers = folds, relaxes, {_ALL_ROWS: solver}
        self._stopping = solver.stopping._replace(polishes=False)  # of the folds
        self._keeps = solver.penalty.spec.is_ridge and costs.keeps_fold_spectra(self.problem, len(folds))
        self._keeps |= costs.keeps_sparse_folds(self.problem, len(folds))

    def _score_grid(self, target: int, grid: Floats) -> CVCurve:
        """With many terms, the smallest alphas cost the most and only overfit. So the grid may end early."""
        self._has_ended = False
        if not costs.may_end_early(self.problem, self.solver.penalty.spec):
            return self._score(target, grid)
        self._begin_stage(len(grid))
        stride = _CHECKPOINT * costs.stretches_at_once(self.problem, self.solver.penalty.spec, _CHECKPOINT)
        curve = self._score_part(target, grid[:stride], continues=False)
        for count in range(_CHECKPOINT, len(grid), _CHECKPOINT):
            if (first := curve.first(count)).has_risen() and not self._wants_smaller_alphas(target, first):
                self._has_ended = True
                return first
            if count == len(curve.path.alphas):
                curve = curve.extended(self._score_part(target, grid[count : count + stride], continues=True))
        return curve

    def _score(self, target: int, alphas: Floats, continues: bool = False) -> CVCurve:
        self._begin_stage(len(alphas))
        return self._score_part(target, alphas, continues)

    def _begin_stage(self, n_alphas: int) -> None:
        self.problem.workers.begin_stage((self.n_folds + 1) * n_alphas, "alphas")

    def _score_part(self, target: int, alphas: Floats, continues: bool) -> CVCurve:
        if not continues:
            self._ends: dict[int, Solution] = {}  # of each path, for more alphas to start from
        indices, workers = range(_ALL_ROWS, self.n_folds), self.problem.workers
        cost = len(indices) * costs.fold_cost(self.problem, len(alphas))
        path, *scored = workers.map(partial(self._solve, target, alphas), indices, cost)
        (errors, gaps), weights = zip(*scored, strict=True), np.array([fold.weight for fold in self._folds])
        shares = (weights / weights.sum())[:, None, None]
        mse = (shares * (by_fold := np.array(errors))).sum(axis=0)
        variance = (shares * np.square(by_fold - mse)).sum(axis=0)
        # Splits that hold out the same rows again, as repeated k-fold does, add no new evidence.
        n_independent = self.n_folds / max(1, round(weights.sum() / self.problem.weight, 9))
        se, worst_gap = _standard_error(variance, n_independent), max(path.gaps.max(), *gaps)
        return CVCurve(path, mse, se, worst_gap, by_fold)

    def _solve(self, target: int, alphas: Floats, index: int) -> Any:
        """The path on all the rows; or a fold's errors for each relax, and its worst gap."""
        if (solver := self._solvers.get(index)) is None:
            solver = Solver.of(self._folds[index].training(), self.solver.penalty.spec, self._stopping)
            if self._keeps:
                self._solvers[index] = solver
        path = solver.path(target, alphas, self._ends.get(index))
        if self._owns_grid:
            self._ends[index] = path.part(np.arange(len(alphas))[-2:])  # a slice would keep the path alive
        if index == _ALL_ROWS:
            return path
        refit, fold = solver.refit(target, path) if any(self._relaxes) else path, self._folds[index]
        errors = [fold.errors(solver.problem, target, path.blend(refit, relax)) for relax in self._relaxes]
        return errors, np.maximum(path.gaps, refit.gaps).max()

    def _require_room(self, n_alphas: int) -> None:
        """Each thread holds a path, and each fold's errors are kept."""
        n_folds = self.n_folds
        n_threads = self.problem.workers.threads_for(n_folds * costs.fold_cost(self.problem, n_alphas))
        self.solver.require_room(n_alphas, 1 + min(n_threads, n_folds), 4 * len(self._relaxes) * n_folds)


class LeaveOneOut(CrossValidation):
    """Ridge's closed form divides by 1 - leverage. A grid of our own stops before that loses its digits."""

    def __init__(self, solver: Solver, alphas: int | Floats) -> None:
        super().__init__(solver, alphas, solver.problem.n_rows)
        solver.for_leverages, self._widest = True, 0.0

    def _score(self, target: int, alphas: Floats, continues: bool = False) -> CVCurve:
        ridge, weight = self.solver.ridge, self.problem.weight
        squares, fourth_powers, margins = ridge.spectrum.leave_one_out(target, alphas * ridge.scales[target])
        self._widest = max(self._widest if continues else 0.0, margins.max())
        if (self._widest if self._owns_grid else margins.min()) < _LEAST_MARGIN:
            raise ValueError(
                "Leave-one-out is undefined here: some row is fitted exactly whatever its target, by an "
                "unpenalised term or an alpha near zero. Use larger alphas, or k-fold cross-validation."
            )
        kept = margins >= (min(_AMPLE_MARGIN, self._widest) if self._owns_grid else 0)
        mse, path = squares[None, kept] / weight, self.solver.path(target, alphas[kept])
        variance = np.maximum(fourth_powers[kept] / weight - mse**2, 0)
        return CVCurve(path, mse, _standard_error(variance, self.n_folds), path.gaps.max(initial=0))

    def _require_room(self, n_alphas: int) -> None:
        """Each thread holds a block of rows."""
        cost = LEAST_BLOCK_ROWS * costs.fold_cost(self.problem, n_alphas)
        n_threads = self.problem.workers.threads_for(cost)
        self.solver.require_room(n_alphas, 1 + n_threads, 2 * n_threads * LEAST_BLOCK_ROWS)


def _standard_error(variance: Floats, n_folds: float) -> Floats:
    """As glmnet has it. A single hold-out split has none."""
    return np.sqrt(variance / (n_folds - 1)) if n_folds > 1 else np.full(variance.shape, np.nan)
