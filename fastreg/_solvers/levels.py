"""Least squares on levels alone, and the problem that it leaves for the other terms."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from fastreg._base import (
    EVERYTHING,
    READ_COST,
    ConvergenceWarning,
    Floats,
    Item,
    Workers,
    require_memory,
    warn,
)
from fastreg._data.arguments import Arguments
from fastreg._data.dataset import Dataset
from fastreg._data.encoding.design import Design
from fastreg._data.encoding.terms import Encoding
from fastreg._kernels.accumulator import CONSTANT_SHARE
from fastreg._kernels.blas import matmul
from fastreg._kernels.schur import SchurComplement
from fastreg._kernels.schur_solver import SchurSolver
from fastreg._problem.centred import CentredRows
from fastreg._problem.moments import moments_of
from fastreg._problem.sparse_gram import SparseGram
from fastreg._problem.within import WithinProblem, WithinRows
from fastreg._solvers import costs

if TYPE_CHECKING:
    from scipy.sparse import csc_array, csr_array

_LEAST_GAIN = 1e-20  # of a column's squares: where an iterative solve stops
_SOLVED_SHARE = 1e-8  # of a column's norm: what such a solve may leave that the levels explain
_MOSTLY_EXPLAINED = 1e-4  # a column with less of its squares left is swept again, to keep its digits

_Solve: TypeAlias = Callable[[Floats, float], Floats]  # a column's sums by level and squares, to its effects


class Levels:
    """Weighted dummies of one label column, or of several. None is empty."""

    def __init__(self, matrix: "csr_array", is_disjoint: bool, workers: Workers) -> None:
        self.matrix, self.workers, self._gram = matrix, workers, None
        self.squares = np.bincount(matrix.indices, np.square(matrix.data), matrix.shape[1])
        if not is_disjoint:
            design = Design(np.empty((matrix.shape[0], 0)), matrix)
            border = np.column_stack([np.zeros(len(self.squares)), self.squares])
            self._gram = SparseGram.of(design, np.ones(design.n_rows), np.zeros((1, 1)), border, workers)

    @property
    def accuracy(self) -> float:
        return 0.0 if self._gram is None else _SOLVED_SHARE

    def sweep_out(self, columns: list[Floats]) -> Floats:
        """Take the levels' effects out of each column, in place. Returns them, levels by columns."""
        return self._for_each(self._sweep_out, columns)

    def explain(self, sparse: "csc_array") -> tuple[Any, Floats]:
        """The effects in some sparse columns, levels by columns, and the cross-products that they explain."""
        sides = (self.matrix.T @ sparse).tocsc()
        if (gram := self._gram) is None:
            effects = sides.multiply(1 / self.squares[:, None]).tocsr()
            return effects, (sides.T @ effects).toarray()
        purpose = f"The absorbed effects in {sides.shape[1]:,} dummies"
        require_memory(32.0 * sides.shape[0] * sides.shape[1], purpose, "Absorb their columns too.")
        sides, squares = sides.T.toarray(), sparse.power(2).sum(axis=0)
        effects = self._for_each(lambda solve, own: solve(*own), list(zip(sides, squares, strict=True)))
        # With this correction, the solves' errors count only in their squares.
        missed = sides - gram.times(EVERYTHING, effects.T)
        return effects, matmul(sides, effects) + matmul(effects.T, missed.T)

    def _for_each(self, task: Callable[[_Solve, Item], Floats], items: list[Item]) -> Floats:
        def run_share(share: slice) -> list[Floats]:
            solve = self._solver()
            return [task(solve, item) for item in items[share]]

        cost = len(items) * self.matrix.nnz * READ_COST * (5.0 if self._gram is None else 50.0)
        return np.concatenate(self.workers.map(run_share, self.workers.split(len(items), cost), cost)).T

    def _sweep_out(self, solve: _Solve, column: Floats) -> Floats:
        total, squares = np.zeros(len(self.squares)), _squares(column)
        for _ in range(2):
            effects = solve(self.matrix.T @ column, squares)
            total += effects
            column -= self.matrix @ effects
            if (squares * _MOSTLY_EXPLAINED) <= (squares := _squares(column)):
                break
        return total

    def _solver(self) -> _Solve:
        """For one thread."""
        if (gram := self._gram) is None:
            return lambda side, _: side / self.squares
        solver = SchurSolver(SchurComplement(gram, *costs.core_and_runs(gram, False)), self.workers.control)
        solver.free_every_term()

        def solve(side: Floats, squares: float) -> Floats:
            effects, gain = solver.least_squares(side, _LEAST_GAIN * squares)
            if not (gain <= _SOLVED_SHARE**2 * squares or self.workers.control.cancelled):
                warn(
                    "The absorbed effects did not converge: the levels are weakly linked.", ConvergenceWarning
                )
            return effects

        return solve


class Within(NamedTuple):
    """A problem without some levels, and the levels' effects in each of its columns."""

    problem: WithinProblem
    in_dense: Floats
    in_sparse: Any  # None if there are no sparse terms
    in_targets: Floats

    def effects_in(self, coefs: Floats) -> Floats:
        """In the combinations of the terms that the columns of `coefs` give."""
        effects = matmul(self.in_dense, coefs[: (n_dense := self.in_dense.shape[1])])
        return effects if self.in_sparse is None else effects + self.in_sparse @ coefs[n_dense:]


def within(
    levels: Levels, dense: Floats, sparse: "csc_array | None", targets: Floats, rounding: Floats
) -> Within:
    """From weighted columns, of which the dense ones and the targets are overwritten.

    A term counts as explained if no more is left of it than the norm of its `rounding`.
    """
    n_dense, workers, rounding = dense.shape[1], levels.workers, rounding.copy()
    swept, data = levels.sweep_out([*dense.T, *targets]), _dataset(dense, sparse, targets.T)
    moments, in_sparse = moments_of(data, workers).about_zero(), None
    products, squares = moments.products, moments.squares[: data.design.n_terms]
    rounding += levels.accuracy * np.sqrt(squares)
    least, rows = np.square(rounding), CentredRows(data, moments.origin, workers)
    if sparse is not None:
        in_sparse, explained = levels.explain(sparse)
        least[n_dense:] += CONSTANT_SHARE * squares[n_dense:]
        products[n_dense : len(squares), n_dense:] -= explained
        squares[n_dense:] -= explained.diagonal()
        rows = WithinRows(data, levels.matrix, in_sparse, workers)
    lost = np.flatnonzero(squares <= least)
    squares[lost] = products[lost] = products[:, lost] = dense[:, lost[lost < n_dense]] = 0
    return Within(WithinProblem(moments, rows, rounding), swept[:, :n_dense], in_sparse, swept[:, n_dense:])


def _dataset(dense: Floats, sparse: Any, targets: Floats) -> Dataset:
    return Dataset(design := Design(dense, sparse), Arguments(targets), Encoding(range(design.n_terms)))


def _squares(column: Floats) -> float:
    return float(np.einsum("i,i", column, column))
