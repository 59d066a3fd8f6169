"""Lasso and elastic-net paths: the path solver on all the moments, or on working sets of the data."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastreg._data.design import Floats, Indices
from fastreg._fitting.centred import as_indices
from fastreg._fitting.losses import Losses, has_sparse_gram
from fastreg._fitting.objective import Objective, Solution, join
from fastreg._fitting.problem import Problem
from fastreg._fitting.sample import EVERYTHING, Selection, union
from fastreg._kernels.loss import Loss
from fastreg._kernels.path import PathSolver
from fastreg._kernels.screening import to_entry_alphas

_BATCH = (4, 12)  # the fewest and most alphas that share one pass over the data
_WIDEST_BATCH = 0.4  # the last alpha of a batch is at least this share of the first
_MARGIN = 0.93  # terms forecast to come this close to entering join the working set
_FEWEST_NEWCOMERS = 150
_MOST_SETBACKS = 12  # at one alpha; after these the working set only grows, so the search ends
_NO_SLOPE = 1e-10  # a correlation this small is what rounding leaves of one that is zero

_Task = Callable[[PathSolver], tuple[Floats, ...]]


class LassoSolver:
    """For one target of one problem."""

    def __init__(self, problem: Problem, objective: Objective, target: int) -> None:
        self.problem, self.objective, self.target = problem, objective, target
        self.l1, self.l2 = objective.prices(problem.weight, problem.squares[None], target)
        self._losses = Losses(problem)

    def largest_alpha(self) -> float:
        """The smallest alpha at which every penalised term is zero."""
        squares, levels = self.problem.squares, self._first_levels
        greatest_slopes = np.sqrt(squares[: len(levels)]) * np.sqrt(squares[len(levels) + self.target])
        largest = float(levels.max(where=levels * self.l1[0] > _NO_SLOPE * greatest_slopes, initial=0))
        # Levels that rest on a solve are inexact, and must not let a speck of a coefficient in.
        return largest * (1 + 1e-9) if len(self._unpenalised) else largest

    def path(self, alphas: Floats, known: Solution | None = None) -> Solution:
        """Solve at falling alphas, continuing from any known solutions."""
        if self.problem.products is not None or has_sparse_gram(self.problem.design):
            return self.solve_on(EVERYTHING, alphas, known)
        return self._path_on_working_sets(alphas, known)

    def refit(self, solution: Solution) -> Solution:
        """At each alpha, least squares on the selected terms."""
        selected = np.ascontiguousarray(solution.coefs)[None]
        if not selected.any():
            return solution
        return self._run(solution.columns, solution.alphas, lambda solver: solver.refit(selected))

    def solve_on(self, columns: Selection, alphas: Floats, known: Solution | None) -> Solution:
        if known is None:
            return self._run(columns, alphas, lambda solver: solver.solve(alphas))
        start = np.ascontiguousarray(known.coefs_on(as_indices(columns, self.problem.n_terms)))
        return self._run(columns, alphas, lambda solver: solver.solve(alphas, known.alphas, start))

    def _run(self, columns: Selection, alphas: Floats, task: _Task) -> Solution:
        """Iterative descent can crawl on nearly dependent terms. Then it gives way to factoring."""
        loss, most_rounds = self._losses.on(columns, self.target), self.objective.max_iter
        rounds = min(self._losses.patience_with(loss), most_rounds)
        solution = self._run_on(loss, rounds, columns, alphas, task)
        if rounds == most_rounds or solution.gaps.max() <= self.objective.tol:
            return solution
        self._losses.prefers_factoring = True
        self.problem.workers.advance(-len(alphas))
        return self._run(columns, alphas, task)

    def _run_on(
        self, loss: Loss, most_rounds: int, columns: Selection, alphas: Floats, task: _Task
    ) -> Solution:
        problem, objective, workers = self.problem, self.objective, self.problem.workers
        prices = (self.l1[0, columns][None], self.l2[0, columns][None])
        bounds = (objective.lower[columns], objective.upper[columns])
        solver = PathSolver(loss, *prices, *bounds, objective.tol, most_rounds, workers.control)
        coefs, gaps, squares, rounds = workers.run(lambda: task(solver), path_cost(loss.size, len(alphas)))
        intercepts = problem.intercepts(self.target, columns, coefs[0])
        return Solution(alphas, columns, coefs[0], intercepts, gaps[0], squares[0], rounds[0])

    @cached_property
    def _movable(self) -> np.ndarray:
        varies = self.problem.squares[: self.problem.n_terms] > 0
        return varies & (self.objective.lower < self.objective.upper)

    @cached_property
    def _unpenalised(self) -> Indices:
        return np.flatnonzero(self._movable & (self.l1[0] == 0))

    @cached_property
    def _reciprocal_prices(self) -> tuple[Floats, Floats]:
        """Of rising and of falling. 0 for a term that a bound blocks, or that has no l1 price to overcome."""
        l1 = self.l1[0]
        reciprocals = np.divide(1.0, l1, out=np.zeros(len(l1)), where=self._movable & (l1 > 0))
        return reciprocals * (self.objective.upper > 0), -reciprocals * (self.objective.lower < 0)

    @cached_property
    def _first_levels(self) -> Floats:
        """The alpha at which each term would enter the model of the unpenalised terms."""
        if len(self._unpenalised) == 0:
            return self._levels(self.problem.correlations[self.target, None].copy())[0]
        return self._levels_at(self.solve_on(self._unpenalised, np.zeros(1), None))[0]

    def _levels(self, slopes: Floats) -> Floats:
        """Turn slopes, in place, into the alphas below which terms now at zero would move."""
        to_entry_alphas(slopes, *self._reciprocal_prices)
        return slopes

    def _levels_at(self, solution: Solution) -> Floats:
        return self._levels(self.problem.slopes(self.target, solution.columns, solution.coefs)[0])

    def _path_on_working_sets(self, alphas: Floats, known: Solution | None) -> Solution:
        """Solve a batch of alphas on likely columns, then check every other column in one pass.

        A term at zero with no pull adds nothing to the duality gap, so the gap of a solution that
        passes this check is its gap over all columns.
        """
        if known is None:
            forecast = _Forecast(self.largest_alpha(), self._first_levels)
        else:
            known = known.compact()
            forecast = _Forecast(known.alphas[-1], self._levels_at(known)[-1])
        accepted: list[Solution] = []
        required, done, setbacks = self._unpenalised, 0, 0
        while done < len(alphas):
            if known is not None:
                required = union(required, as_indices(known.columns, 0))
            batch = self._next_batch(alphas[done:], len(required))
            spare = self._spare_columns if len(batch) > 1 else 0
            columns = _with_newcomers(required, forecast.levels_at(batch[-1]), _MARGIN * batch[-1], spare)
            columns = self._losses.working_set(columns, continues=done + setbacks > 0)
            trial = self.solve_on(columns, batch, known).compact()
            levels = self._levels_at(trial)
            forecast = forecast.updated(batch[-1], levels[-1].copy())
            levels[:, columns] = 0
            failed = np.flatnonzero(levels.max(axis=1) > batch)
            passed = int(failed[0]) if len(failed) else len(batch)
            self.problem.workers.advance(passed - len(batch))
            if passed:
                accepted.append(trial.part(slice(passed)))
                known = join(accepted[-2:]).part(slice(-2, None)).compact()
                required, done, setbacks = self._unpenalised, done + passed, 0
            else:
                known, setbacks = trial.part(slice(1)), setbacks + 1
                required = self._unpenalised if setbacks < _MOST_SETBACKS else columns
            if len(failed):
                violations = (levels[failed] - batch[failed, None]).max(axis=0)
                violations[levels[passed] > batch[passed]] += violations.max()
                required = union(required, as_indices(trial.columns, 0))
                required = _with_newcomers(required, violations, 0)
        return join(accepted).compact()

    @property
    def _spare_columns(self) -> int:
        """To guard against a poor forecast. This many cost little beside one more pass."""
        return min(int(2 * self.problem.design.n_dense**0.5), 400)

    def _next_batch(self, alphas: Floats, n_columns: int) -> Floats:
        """A longer batch saves passes but needs more spare columns, and solves cost the square of those."""
        length = 2 * self.problem.design.n_entries**0.5 / (n_columns + 1)
        batch = alphas[: int(min(max(length, _BATCH[0]), _BATCH[1]))]
        return batch[batch >= _WIDEST_BATCH * batch[0]]


@dataclass(slots=True)
class _Forecast:
    """Extends each term's entry level along a straight line in alpha."""

    alpha: float
    levels: Floats
    trend: Floats | float = 0.0

    def updated(self, alpha: float, levels: Floats) -> "_Forecast":
        if alpha >= self.alpha:
            return _Forecast(alpha, levels, self.trend)
        return _Forecast(alpha, levels, (levels - self.levels) / (self.alpha - alpha))

    def levels_at(self, alpha: float) -> Floats:
        return self.levels + self.trend * max(self.alpha - alpha, 0)


def _with_newcomers(columns: Indices, scores: Floats, threshold: float, fewest: int = 0) -> Indices:
    """Add the best columns above the threshold, or near it if those are few, at most doubling a large set."""
    scores[columns] = -np.inf
    newcomers = np.flatnonzero(scores > threshold)
    room = max(_FEWEST_NEWCOMERS, len(columns), fewest)
    if len(newcomers) < fewest:
        newcomers, room = np.flatnonzero(scores > threshold / 2), fewest
    if len(newcomers) > room:
        newcomers = newcomers[np.argpartition(scores[newcomers], -room)[-room:]]
    # The solver needs a column to hold, even when none can enter.
    return union(columns, newcomers) if len(columns) + len(newcomers) else np.zeros(1, dtype=np.intp)


def path_cost(n_terms: int, n_alphas: int) -> float:
    return (n_alphas + 10.0) * n_terms * (20 * n_terms + 1000)
