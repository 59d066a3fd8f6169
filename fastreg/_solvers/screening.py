"""Working sets: a path on wide data solves a few alphas on likely columns, then checks all the others.

A term's entry alpha is the one below which it would leave zero. A term at zero whose entry alpha is not
above alpha meets its KKT condition, and adds nothing to the duality gap. So a solution that passes the
check has the same gap over all the columns as over its working set.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fastreg._base import Floats, Indices, Selection, as_indices, union
from fastreg._problem.forms import Problem
from fastreg._solvers.quadratics import Quadratics
from fastreg._solvers.solution import Solution, join

_SHORTEST_BATCH, _LONGEST_BATCH = 4, 12
_WIDEST_BATCH = 0.4  # the last alpha of a batch is at least this share of the first
_MARGIN = 0.93  # terms forecast to come this close to entering join the working set
_LAST_MARGIN = 0.8  # the same for a lone alpha, where no later pass shares the cost of a miss
_LEAST_SPARSE_PASS = 400_000  # the entries that could be read while SciPy sets up a pass
_MOST_ENTRANTS = 150  # at one time, unless the working set is already larger
_MOST_FAILURES = 12  # at one alpha; after these the working set only grows, so the search ends


class Screenable(Protocol):
    """What screening needs of a solver."""

    problem: Problem
    quadratics: Quadratics

    @property
    def unpenalised(self) -> Indices: ...
    def solve_on(self, columns: Selection, alphas: Floats, known: Solution | None) -> Solution: ...
    def entry_alphas(self, solution: Solution | None) -> Floats: ...
    def entry_rounding(self, solution: Solution) -> Floats: ...


class ScreenedPath:
    def __init__(self, solver: Screenable, known: Solution | None) -> None:
        self._solver, self._design = solver, solver.problem.rows.design
        # A small sparse pass costs what a larger one would, as if it had further dense columns.
        n_entries = self._design.n_entries
        self._padding = 0 if self._design.sparse is None else max(_LEAST_SPARSE_PASS - n_entries, 0)
        self._accepted: list[Solution] = []
        self._failures = 0
        # Where the next solve starts, and the columns that it must have besides.
        self._start, self._required = known and known.compact(), solver.unpenalised
        entry_alphas = solver.entry_alphas(self._start)[-1]
        alpha = entry_alphas.max() if self._start is None else self._start.alphas[-1]
        self._forecast = _Forecast(alpha, entry_alphas)

    def solve(self, alphas: Floats) -> Solution:
        done = 0
        while done < len(alphas):
            done += self._attempt(alphas[done:])
        return join(self._accepted).compact()

    def _attempt(self, alphas: Floats) -> int:
        """Try the first few alphas, and return how many of them passed."""
        batch, columns = self._plan(alphas)
        trial = self._solver.solve_on(columns, batch, self._start).compact()
        entry_alphas = self._solver.entry_alphas(trial)
        self._forecast = self._forecast.updated(batch[-1], entry_alphas[-1].copy())
        entry_alphas[:, columns] = 0
        # A copy of an active column is always about to enter, to within rounding.
        failed = np.flatnonzero(entry_alphas.max(axis=1) > batch + self._solver.entry_rounding(trial))
        passed = int(failed[0]) if len(failed) else len(batch)
        self._solver.problem.workers.advance(passed - len(batch))
        if passed:
            self._accepted.append(trial.part(slice(passed)))
            recent = self._accepted[-1] if passed > 1 else join(self._accepted[-2:])
            self._start, self._failures = recent.part(slice(-2, None)).compact(), 0
        else:
            self._start, self._failures = trial.part(slice(1)), self._failures + 1
        self._required = self._solver.unpenalised if self._failures < _MOST_FAILURES else columns
        if len(failed):
            self._require_violators(trial, entry_alphas[failed] - batch[failed, None])
        return passed

    def _plan(self, alphas: Floats) -> tuple[Floats, Indices]:
        """The next batch of alphas, and its working set."""
        columns = self._required
        if self._start is not None:
            columns = union(columns, as_indices(self._start.columns, 0))
        # A longer batch saves passes but needs more spare columns, and a solve costs the square of those.
        length = 2 * (self._design.n_entries + self._padding) ** 0.5 / (len(columns) + 1)
        batch = alphas[: int(min(max(length, _SHORTEST_BATCH), _LONGEST_BATCH))]
        batch = batch[batch >= _WIDEST_BATCH * batch[0]]
        # These guard against a poor forecast, and cost little beside one more pass.
        width = self._design.n_dense + self._padding / self._design.n_rows
        spare = min(int(2 * width**0.5), 400) if len(batch) > 1 else 0
        threshold = batch[-1] * (_MARGIN if len(alphas) > 1 else _LAST_MARGIN)
        columns = _with_entrants(columns, self._forecast.entry_alphas_at(batch[-1]), threshold, spare)
        continues = bool(self._accepted or self._failures)
        return batch, self._solver.quadratics.working_set(columns, continues=continues)

    def _require_violators(self, trial: Solution, excesses: Floats) -> None:
        """Add the terms that failed the check to the working set, starting with those of the first alpha."""
        scores = excesses.max(axis=0)
        scores[excesses[0] > 0] += scores.max()
        self._required = _with_entrants(union(self._required, as_indices(trial.columns, 0)), scores, 0)


@dataclass(slots=True)
class _Forecast:
    """Extrapolates each term's entry alpha linearly in alpha, as a strong rule does."""

    alpha: float
    entry_alphas: Floats
    trend: Floats | float = 0.0

    def updated(self, alpha: float, entry_alphas: Floats) -> _Forecast:
        if alpha >= self.alpha:
            return _Forecast(alpha, entry_alphas, self.trend)
        return _Forecast(alpha, entry_alphas, (entry_alphas - self.entry_alphas) / (self.alpha - alpha))

    def entry_alphas_at(self, alpha: float) -> Floats:
        return self.entry_alphas + self.trend * max(self.alpha - alpha, 0)


def _with_entrants(columns: Indices, scores: Floats, threshold: float, fewest: int = 0) -> Indices:
    """Add the best columns above the threshold, or near it if those are few, at most doubling a large set."""
    scores[columns] = -np.inf
    entrants = np.flatnonzero(scores > threshold)
    room = max(_MOST_ENTRANTS, len(columns), fewest)
    if len(entrants) < fewest:
        entrants, room = np.flatnonzero(scores > threshold / 2), fewest
    if len(entrants) > room:
        entrants = entrants[np.argpartition(scores[entrants], -room)[-room:]]
    # The solver needs a column to hold, even when none can enter.
    return union(columns, entrants) if len(columns) + len(entrants) else np.zeros(1, dtype=np.intp)
