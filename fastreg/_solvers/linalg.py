"""Factorisations on a fit's workers, and the projections that take unpenalised terms out of ridge."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastreg._base import Floats, require_memory
from fastreg._kernels.blas import matmul
from fastreg._kernels.lapack import eigh, pivoted_qr, svd
from fastreg._problem.forms import Problem

NEGLIGIBLE = 1e-13  # of the largest eigenvalue or singular value: rounding error
_MOST_AMPLIFIED = 1e6  # the squares of unpenalised terms' parts in a fit, over the squares that they fit
_EVEN_ROWS = 1e2  # the ratio of sizes that a plain SVD may lose in accuracy


def factor[Result](problem: Problem, routine: Callable[..., Result], matrix: Floats, *others: Any) -> Result:
    """Call a routine that costs about as much as the Cholesky factor of its first argument."""
    return problem.workers.run_lapack(partial(routine, matrix, *others), matrix.size * matrix.shape[-1] / 3)


def significant(values: Floats, size: float = 0.0) -> np.ndarray:
    """`size` is that of the matrix before any projection, which may leave nothing but rounding error."""
    return values > NEGLIGIBLE * values.max(initial=size)


def reciprocal(values: Floats) -> Floats:
    return np.divide(1.0, values, out=np.zeros(values.shape), where=values > 0)


def eigen_of(problem: Problem, matrix: Floats) -> tuple[Floats, Floats]:
    require_spectrum_room(matrix)
    return problem.workers.run_lapack(lambda: eigh(matrix), 10.0 * len(matrix) ** 3)


def svd_of(problem: Problem, matrix: Floats) -> tuple[Floats, Floats, Floats]:
    """Accurate for rows of any sizes: uneven ones are taken largest first, with pivoting (Higham, 2000)."""

    def decompose() -> tuple[Floats, Floats, Floats]:
        sizes = np.abs(matrix).max(axis=1, initial=0)
        if sizes.max(initial=0) <= _EVEN_ROWS * sizes.min(initial=np.inf):
            return svd(matrix)
        order = np.argsort(-sizes)
        basis, triangle, pivots = pivoted_qr(matrix[order])
        right, values, left = svd(triangle.T, graded=True)
        return matmul(basis, left.T)[order.argsort()], values, right.T[:, pivots.argsort()]

    return problem.workers.run_lapack(decompose, 20.0 * matrix.size * min(matrix.shape))


def require_spectrum_room(matrix: Floats) -> None:
    require_memory(40.0 * matrix.size, f"The spectrum of {len(matrix):,} terms or rows", "Try fewer alphas.")


class ColumnSpace:
    """The space of a few columns, which may depend on each other."""

    def __init__(self, problem: Problem, columns: Floats) -> None:
        self.basis, self._inverse = columns, np.empty((0, 0))
        if columns.shape[1]:
            norms = np.sqrt(np.square(columns).sum(axis=0))
            cost = 20.0 * columns.size * min(columns.shape)
            left, values, right = problem.workers.run_lapack(lambda: svd(columns / norms), cost)
            kept = significant(values)
            self.basis, self._inverse = left[:, kept], right[kept] / values[kept, None] / norms

    def remove_from(self, rows: Floats) -> Floats:
        return rows - matmul(matmul(rows, self.basis), self.basis.T)

    def coefs_for(self, rows: Floats) -> Floats:
        return matmul(matmul(rows, self.basis), self._inverse)


class Elimination:
    """Takes the unpenalised terms out of Z.T @ Z, given their rows of it, and scales the others."""

    def __init__(self, problem: Problem, unpenalised_rows: Floats, weights: Floats) -> None:
        self.unpenalised, self.penalised = np.flatnonzero(weights == 0), np.flatnonzero(weights)
        self.scales = weights[self.penalised] ** -0.5
        corner = unpenalised_rows[:, self.unpenalised]
        inverse_norms = reciprocal(corner.diagonal()) ** 0.5
        values, vectors = eigen_of(problem, corner * inverse_norms * inverse_norms[:, None])
        self._values, self._directions = values, vectors * inverse_norms[:, None]
        kept = significant(values)
        # Columns of coefficients that make the unpenalised terms orthonormal.
        self.basis = vectors[:, kept] * inverse_norms[:, None] / np.sqrt(values[kept])
        self.overlap = matmul(self.basis.T, unpenalised_rows[:, self.penalised]) * self.scales

    def loses_digits(self, products: Floats, squares: Floats) -> bool:
        """Whether unpenalised terms need huge, opposed coefficients to fit columns with these products."""
        coefs = matmul(products, self._directions) / np.maximum(self._values, NEGLIGIBLE)
        return bool((np.square(coefs).sum(axis=1) > _MOST_AMPLIFIED * squares).any())

    def reduced(self, penalised_gram: Floats) -> Floats:
        """The system that is left. Overwrites its argument."""
        penalised_gram *= self.scales
        penalised_gram *= self.scales[:, None]
        if len(self.overlap):
            penalised_gram -= matmul(self.overlap.T, self.overlap)
        return penalised_gram

    def completed(self, scaled: Floats, coordinates: Floats | float = 0.0) -> Floats:
        """Rows of the reduced system's unknowns, as coefficients on all the terms."""
        if len(self.unpenalised) == 0:
            return scaled * self.scales
        coefs = np.empty((len(scaled), len(self.unpenalised) + len(self.penalised)))
        coefs[:, self.penalised] = scaled * self.scales
        coefs[:, self.unpenalised] = matmul(coordinates - matmul(scaled, self.overlap.T), self.basis.T)
        return coefs

    def coefs(self, correlations: Floats, solve: Callable[[Floats], Floats]) -> Floats:
        """`solve` takes the reduced system's right-hand side to rows of solutions."""
        coordinates = matmul(correlations[None, self.unpenalised], self.basis)
        side = correlations[self.penalised] * self.scales - matmul(coordinates, self.overlap)[0]
        return self.completed(solve(side), coordinates)
