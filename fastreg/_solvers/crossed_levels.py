"""Least squares on the levels of several label columns. The largest is eliminated, and the rest iterated."""

from typing import Any

import numpy as np
lazy from scipy.sparse import csc_array, csr_array

from fastreg._base import EVERYTHING, ConvergenceWarning, Floats, Workers, require_memory, warn
from fastreg._data.encoding.design import Design
from fastreg._kernels.blas import matmul
from fastreg._kernels.schur import SchurComplement
from fastreg._kernels.schur_solver import SchurSolver
from fastreg._kernels.singletons import Singletons
from fastreg._problem.sparse_gram import SparseGram
from fastreg._solvers import costs
from fastreg._solvers.levels import Levels, Solve

_LEAST_GAIN = 1e-20  # of a column's squares: where an iterative solve stops


class CrossedLevels(Levels):
    """Every row has one level of each column."""

    accuracy, _passes = 1e-8, 50.0

    def __init__(self, matrix: csr_array, squares: Floats, workers: Workers) -> None:
        super().__init__(matrix, squares, workers)
        n_rows, n_levels = matrix.shape
        self.singletons = Singletons(matrix.indices.astype(np.intc, copy=False).reshape(n_rows, -1), n_levels)
        self._own_weights = np.square(matrix.data[matrix.indptr[self.singletons.rows]])
        is_left = np.ones(n_rows)
        if len(self._own_weights):
            is_left[self.singletons.rows] = 0
            squares = matrix.power(2).T @ is_left
        design, border = Design(np.empty((n_rows, 0)), matrix), np.column_stack([np.zeros(n_levels), squares])
        self._gram = SparseGram.of(design, is_left, np.zeros((1, 1)), border, workers)

    def explain(self, sparse: csc_array) -> tuple[Any, Floats]:
        purpose = f"The absorbed effects in {sparse.shape[1]:,} dummies"
        require_memory(32.0 * len(self.squares) * sparse.shape[1], purpose, "Absorb their columns too.")
        sides, squares = (sparse.T @ self.matrix).toarray(), sparse.power(2).sum(axis=0)
        effects = self._for_each(lambda solve, own: solve(*own), list(zip(sides, squares, strict=True)))
        # With this correction, the solves' errors count only in their squares.
        aside = self.matrix[self.singletons.rows]
        missed = sides.T - self._gram.times(EVERYTHING, effects.T).T - (aside.T @ aside) @ effects
        return effects, matmul(sides, effects) + matmul(effects.T, missed)

    def _solver(self) -> Solve:
        gram, control = self._gram, self.workers.control
        solver = SchurSolver(SchurComplement(gram, *costs.core_and_runs(gram, False)), control)
        solver.free_every_term()

        def solve(side: Floats, squares: float) -> Floats:
            own_parts = self.singletons.set_aside(side := side.copy())
            effects, gain = solver.least_squares(side, _LEAST_GAIN * squares)
            if not (gain <= self.accuracy**2 * squares or control.cancelled):
                warn("Absorbed effects did not converge: the levels are weakly linked.", ConvergenceWarning)
            self.singletons.fit(own_parts / self._own_weights, effects)
            return effects

        return solve
