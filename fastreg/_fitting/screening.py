"""A path on wide data: solve a batch of alphas on likely columns, then check all others in one pass.

A term's level is the alpha below which it would leave zero. A term at zero whose level is not above alpha
adds nothing to the duality gap, so the gap of a solution that passes the check is its gap over all columns.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fastreg._data.design import Floats, Indices
from fastreg._fitting.centred import as_indices
from fastreg._fitting.objective import Solution, join
from fastreg._fitting.sample import union

if TYPE_CHECKING:
    from fastreg._fitting.lasso import LassoSolver

_SHORTEST_BATCH, _LONGEST_BATCH = 4, 12
_WIDEST_BATCH = 0.4  # the last alpha of a batch is at least this share of the first
_MARGIN = 0.93  # terms forecast to come this close to entering join the working set
_LAST_MARGIN = 0.8  # the same for a lone alpha, where no later pass shares the cost of a miss
_MOST_NEWCOMERS = 150  # at one time, unless the working set is already larger
_MOST_SETBACKS = 12  # at one alpha; after these the working set only grows, so the search ends


class ScreenedPath:
    def __init__(self, solver: "LassoSolver", known: Solution | None) -> None:
        self._solver, self._design = solver, solver.problem.design
        self._accepted: list[Solution] = []
        self._setbacks = 0
        # Where the next solve starts, and the columns that it must have besides.
        self._start, self._required = known and known.compact(), solver.unpenalised
        if self._start is None:
            self._forecast = _Forecast(solver.largest_alpha(), solver.first_levels)
        else:
            self._forecast = _Forecast(self._start.alphas[-1], solver.levels_at(self._start)[-1])

    def solve(self, alphas: Floats) -> Solution:
        done = 0
        while done < len(alphas):
            done += self._attempt(alphas[done:])
        return join(self._accepted).compact()

    def _attempt(self, alphas: Floats) -> int:
        """Try the first few alphas, and return how many of them passed."""
        batch, columns = self._plan(alphas)
        trial = self._solver.solve_on(columns, batch, self._start).compact()
        levels = self._solver.levels_at(trial)
        self._forecast = self._forecast.updated(batch[-1], levels[-1].copy())
        levels[:, columns] = 0
        failed = np.flatnonzero(levels.max(axis=1) > batch)
        passed = int(failed[0]) if len(failed) else len(batch)
        self._solver.problem.workers.advance(passed - len(batch))
        if passed:
            self._accepted.append(trial.part(slice(passed)))
            recent = trial.part(slice(passed)) if passed > 1 else join(self._accepted[-2:])
            self._start, self._setbacks = recent.part(slice(-2, None)).compact(), 0
        else:
            self._start, self._setbacks = trial.part(slice(1)), self._setbacks + 1
        self._required = self._solver.unpenalised if self._setbacks < _MOST_SETBACKS else columns
        if len(failed):
            self._require_violators(trial, levels[failed] - batch[failed, None])
        return passed

    def _plan(self, alphas: Floats) -> tuple[Floats, Indices]:
        """The next batch of alphas, and its working set."""
        columns = self._required
        if self._start is not None:
            columns = union(columns, as_indices(self._start.columns, 0))
        # A longer batch saves passes but needs more spare columns, and a solve costs the square of those.
        length = 2 * self._design.n_entries**0.5 / (len(columns) + 1)
        batch = alphas[: int(min(max(length, _SHORTEST_BATCH), _LONGEST_BATCH))]
        batch = batch[batch >= _WIDEST_BATCH * batch[0]]
        # These guard against a poor forecast, and cost little beside one more pass.
        spare = min(int(2 * self._design.n_dense**0.5), 400) if len(batch) > 1 else 0
        threshold = batch[-1] * (_MARGIN if len(alphas) > 1 else _LAST_MARGIN)
        columns = _with_newcomers(columns, self._forecast.levels_at(batch[-1]), threshold, spare)
        continues = bool(self._accepted or self._setbacks)
        return batch, self._solver.losses.working_set(columns, continues=continues)

    def _require_violators(self, trial: Solution, excesses: Floats) -> None:
        """Those of the first failed alpha come before all others."""
        scores = excesses.max(axis=0)
        scores[excesses[0] > 0] += scores.max()
        self._required = _with_newcomers(union(self._required, as_indices(trial.columns, 0)), scores, 0)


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
    room = max(_MOST_NEWCOMERS, len(columns), fewest)
    if len(newcomers) < fewest:
        newcomers, room = np.flatnonzero(scores > threshold / 2), fewest
    if len(newcomers) > room:
        newcomers = newcomers[np.argpartition(scores[newcomers], -room)[-room:]]
    # The solver needs a column to hold, even when none can enter.
    return union(columns, newcomers) if len(columns) + len(newcomers) else np.zeros(1, dtype=np.intp)
