"""Least squares with fixed effects: label columns whose levels are fitted, but are not terms."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
lazy from scipy.sparse import csr_array

from fastreg._base import Floats, Indices, require_memory
from fastreg._kernels.components import connected_sets
from fastreg._problem.forms import Problem
from fastreg._solvers.basis import rounding_norms
from fastreg._solvers.crossed_levels import CrossedLevels
from fastreg._solvers.least_squares import LeastSquares, least_squares
from fastreg._solvers.levels import Levels, within

_NO_ROWS = np.empty(0, np.intp)


class LabelColumn(NamedTuple):
    codes: Indices  # each row's level. Every level occurs
    n_levels: int

    def without(self, rows: Indices) -> LabelColumn:
        codes = np.delete(self.codes, rows)
        occurs = np.bincount(codes, minlength=self.n_levels) > 0
        return LabelColumn((occurs.cumsum() - 1)[codes], int(occurs.sum()))

    def is_nested_in(self, other: LabelColumn) -> bool:
        # With every level of the other in a set of its own, no level of this one links two of them.
        return self is other or connected_sets(self, other)[1].max() + 1 == other.n_levels


class AbsorbedFit(NamedTuple):
    problem: Problem  # of what the effects leave
    fit: LeastSquares
    effects: Floats  # targets by the levels of each column in turn
    rank: int  # of the levels' dummies


def absorb(problem: Problem, columns: Sequence[LabelColumn], positions: Indices | None) -> AbsorbedFit:
    """`problem` has the terms, and an intercept, which the effects take over."""
    design, n_dense = problem.rows.design, problem.rows.design.n_dense
    n_bytes = problem.n_rows * (8.0 * (n_dense + 2 * len(problem.target_squares)) + 40 * len(columns))
    require_memory(n_bytes, f"Absorbing effects in {problem.n_rows:,} rows", "Use fewer columns or rows.")
    weights = problem.rows.data.arguments.weights
    level_weights = [np.bincount(column.codes, weights).astype(np.float64) for column in columns]
    dummies = _dummies(columns, design.root_weights)
    kind = Levels if len(columns) == 1 else CrossedLevels
    levels = kind(dummies, np.concatenate(level_weights), problem.workers)
    left = within(
        levels, design.dense_array(), design.sparse, problem.rows.targets(), rounding_norms(problem)
    )
    fit = least_squares(left.problem, positions)
    effects = (left.in_targets - left.effects_in(fit.coefs.T)).T.copy()
    constants = problem.intercepts(slice(None), slice(n_dense), fit.coefs[:, :n_dense])
    edges = np.cumsum([column.n_levels for column in columns])[:-1]
    by_column = np.split(effects, edges, axis=1)
    by_column[0] += constants[:, None]
    _centre(by_column, columns, level_weights)
    # Each of these rows adds exactly 1 to the rank, and the rest then has fewer three-way dependences.
    aside = levels.singletons.rows if isinstance(levels, CrossedLevels) and len(columns) > 2 else _NO_ROWS
    rest = [column.without(aside) for column in columns] if len(aside) else columns
    return AbsorbedFit(left.problem, fit, effects, len(aside) + rank_of(rest))


def rank_of(columns: Sequence[LabelColumn]) -> int:
    """Of their dummies. A column loses whatever is constant on the sets that connect it with a larger one."""
    columns, rank = sorted(columns, key=lambda column: -column.n_levels), 0
    for place, column in enumerate(columns):
        sets = [connected_sets(larger, column)[1] for larger in columns[:place]]
        rank += column.n_levels - rank_of([LabelColumn(own, int(own.max(initial=-1)) + 1) for own in sets])
    return min(rank, len(columns[0].codes)) if columns else 0


def _centre(effects: list[Floats], columns: Sequence[LabelColumn], weights: list[Floats]) -> None:
    """Only the sum of a row's effects is determined. Move each connected set's mean to an earlier column."""
    for later in range(len(columns) - 1, 0, -1):
        for earlier in range(later - 1, -1, -1):
            takers, givers = connected_sets(columns[earlier], columns[later])
            totals = [np.bincount(givers, own * weights[later]) for own in effects[later]]
            means = totals / np.bincount(givers, weights[later])
            effects[later] -= means[:, givers]
            effects[earlier] += means[:, takers]


def _dummies(columns: Sequence[LabelColumn], root_weights: Floats) -> csr_array:
    shape = len(root_weights), sum(column.n_levels for column in columns)
    index_type = np.int32 if shape[0] * len(columns) < 2**31 else np.int64
    indices, start = np.empty((shape[0], len(columns)), index_type), 0
    for place, column in enumerate(columns):
        np.add(column.codes, start, out=indices[:, place], casting="unsafe")
        start += column.n_levels
    starts = np.arange(0, indices.size + 1, len(columns), dtype=index_type)
    return csr_array((root_weights.repeat(len(columns)), indices.ravel(), starts), shape=shape)
