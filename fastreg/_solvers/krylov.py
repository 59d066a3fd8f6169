"""Ridge from products with Z.T @ Z alone, for problems too large to factor."""

from collections.abc import Callable
from functools import partial

import numpy as np
lazy from scipy.sparse.linalg import LinearOperator, cg

from fastreg._base import EVERYTHING, Floats, Indices, row_blocks
from fastreg._kernels.blas import matmul
from fastreg._kernels.lapack import solve_tridiagonal
from fastreg._problem.forms import Problem
from fastreg._solvers import costs
from fastreg._solvers.linalg import Elimination

_VECTORS_AT_ONCE = 16
_TRIAL_STEPS = 300  # of conjugate gradients, for side questions where a rough answer will do
type _Accuracy = tuple[float, float]  # a relative and an absolute residual, either of which will do


class NormalEquations:
    """(Z.T @ Z + strength * diag(weights)) @ coefs = Z.T @ y, on some of a problem's columns."""

    def __init__(self, problem: Problem, columns: Indices, weights: Floats) -> None:
        self._problem, self._columns, self._weights = problem, columns, weights
        self._design = problem.rows.design.take(EVERYTHING if len(columns) == problem.n_terms else columns)
        self.steps = 0  # of the last solve

    def times(self, coefs: Floats) -> Floats:
        """coefs @ Z.T @ Z"""
        design = self._design
        blocks = row_blocks(len(coefs), design.n_rows, _VECTORS_AT_ONCE)
        return np.vstack([coefs[:0], *(design.correlate(design.combine(coefs[rows])) for rows in blocks)])

    def neg_gradient(self, target: int, coefs: Floats) -> tuple[Floats, Floats]:
        """As `Problem.neg_gradient`, on these columns alone."""
        residuals = self._problem.rows.targets(target) - self._design.combine(coefs)
        return self._design.correlate(residuals), np.einsum("ij,ij->i", residuals, residuals)

    def solve(self, target: int, strength: float, start: Floats, accuracy: float, max_steps: int) -> Floats:
        side = self._problem.correlations[target, self._columns]
        return self._conjugate_gradients(side, strength, start, accuracy, max_steps)

    def newton_decrement(self, neg_gradient: Floats) -> float:
        """At least how far least squares would lower the residual squares, given Z.T @ residuals."""
        step = self._conjugate_gradients(neg_gradient, 0.0, np.zeros(len(neg_gradient)), 1e-6, _TRIAL_STEPS)
        return _dot(step, 2 * neg_gradient - self._step(step))

    def null_part(self, coefs: Floats) -> Floats:
        """These coefficients, less those of least standardised norm that give the same fit."""
        zeros = np.zeros(len(coefs))
        return coefs - self._conjugate_gradients(self._step(coefs), 0.0, zeros, 1e-13, _TRIAL_STEPS)

    def _conjugate_gradients(
        self, side: Floats, strength: float, start: Floats, accuracy: float, max_steps: int
    ) -> Floats:
        ridge, size = strength * self._weights, len(self._columns)
        # With more columns than rows, scaling by the penalty keeps the iterates in the row space.
        by_penalty = size > self._design.n_rows and ridge.all()
        scales = (self._weights if by_penalty else self._problem.squares[self._columns] + ridge) ** -0.5
        self.steps = 0

        def multiply(vector: Floats) -> Floats:
            coefs = vector * scales
            return (self._step(coefs) + ridge * coefs) * scales

        operator = LinearOperator((size, size), matvec=multiply, dtype=np.float64)
        return scales * cg(operator, side * scales, start / scales, rtol=accuracy, maxiter=max_steps)[0]

    def solve_all(self, target: int, strengths: Floats, accuracy: _Accuracy, max_steps: int) -> Floats:
        """A row for each positive strength. If the basis outgrows its room, the last rows are only rough."""
        unpenalised = np.flatnonzero(self._weights == 0)
        units = (unpenalised[:, None] == np.arange(len(self._columns))).astype(np.float64)
        elimination = Elimination(self._problem, self.times(units), self._weights)
        max_steps = min(max_steps, costs.most_lanczos_steps(len(self._columns)))
        self.steps = 0

        def multiply(vector: Floats) -> Floats:
            coefs = elimination.completed(vector[None])[0]
            return self._step(coefs)[elimination.penalised] * elimination.scales

        solve = partial(_lanczos, multiply, strengths, accuracy, max_steps)
        return elimination.coefs(self._problem.correlations[target, self._columns], solve)

    def _step(self, coefs: Floats) -> Floats:
        self.steps += 1
        # As a task, so that an interrupted fit stops here.
        return self._problem.workers.run(lambda: self.times(coefs[None])[0], 0)


def _lanczos(
    multiply: Callable[[Floats], Floats], shifts: Floats, accuracy: _Accuracy, max_steps: int, side: Floats
) -> Floats:
    """inv(A + shift * I) @ side for each shift. All share one Krylov basis, in which A is tridiagonal."""
    length, least = _dot(side, side) ** 0.5, shifts.min()
    solutions = np.zeros((len(shifts), len(side)))
    if length == 0:
        return solutions
    enough = max(accuracy[0], accuracy[1] / length)
    basis, diagonal, beside = [side / length], [], []
    pivot, residual, coupling = 1.0, 1.0, 0.0  # of the least shift, which is the last to converge
    while True:
        vector = multiply(basis[-1]) - coupling * basis[max(len(basis) - 2, 0)]
        diagonal.append(_dot(vector, basis[-1]))
        vector -= diagonal[-1] * basis[-1]
        pivot = diagonal[-1] + least - coupling**2 / pivot
        beside.append(coupling := _dot(vector, vector) ** 0.5)
        if pivot <= 0 or (residual := residual * coupling / pivot) <= enough or len(basis) == max_steps:
            break
        basis.append(vector / coupling)
    first = length * np.eye(1, len(basis))[0]
    coordinates = solve_tridiagonal(np.array(diagonal), np.array(beside), first, shifts)
    for steps in row_blocks(len(basis), len(side), least_rows=64):
        solutions += matmul(coordinates[:, steps], np.array(basis[steps]))
    return solutions


def _dot(left: Floats, right: Floats) -> float:
    return float(np.einsum("i,i", left, right))
