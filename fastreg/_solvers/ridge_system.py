"""The linear system of ridge, the check of an answer to it, and its most careful solution."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fastreg._base import Floats, Indices
from fastreg._kernels.blas import matmul
from fastreg._kernels.lapack import solve_definite
from fastreg._kernels.path_solver import GRADIENT_ROUNDING
from fastreg._problem.forms import Problem
from fastreg._problem.penalty import Penalty
from fastreg._solvers.linalg import NEGLIGIBLE, ColumnSpace, factor, significant, svd_of

# Reciprocal condition numbers. Above the first a solve is right to 8 digits; above the second, one
# correction from the rows makes it so.
WELL_CONDITIONED, CORRECTABLE = 1e-8, 1e-12


class RidgeFits(NamedTuple):
    """A row for each strength."""

    coefs: Floats
    gaps: Floats  # absolute
    residual_squares: Floats


class RidgeSystem:
    """(Z.T @ Z + strength * diag(weights)) @ coefs = Z.T @ y, on the terms that can move.

    A strength is an alpha times the target's ridge scale. A term of weight zero is unpenalised.
    """

    def __init__(self, problem: Problem, penalty: Penalty) -> None:
        self.problem, can_move = problem, penalty.movable(problem.term_squares)
        self.columns = np.flatnonzero(can_move if can_move.ndim == 1 else can_move.any(axis=0))
        self.squares = problem.term_squares.take(self.columns, -1)
        self.weights = penalty.ridge_weights.take(self.columns, -1)

    def by_cholesky(self, strength: float | Floats, sides: Floats) -> tuple[Floats, Floats]:
        """A solution for each row of `sides`, and each system's reciprocal condition number."""
        systems, solved = self.problem.gram_on(self.columns), np.array(sides, order="C")
        np.einsum("...ii->...i", systems)[...] += np.asarray(strength)[..., None] * self.weights
        # A batch has a system for each side.
        stacks = (systems, solved[:, None]) if systems.ndim == 3 else (systems[None], solved[None])
        return solved, factor(self.problem, solve_definite, *stacks)

    def measure(self, target: int, coefs: Floats) -> tuple[Floats, Floats]:
        neg_gradient, squares = self.problem.neg_gradient(target, self.columns, coefs)
        return neg_gradient.take(self.columns, 1), squares

    def checked(
        self, target: int, strengths: Floats, coefs: Floats, measured: tuple[Floats, Floats] | None = None
    ) -> RidgeFits:
        """With the residual as the dual point, the gap is sum(violation^2 / ridge) / 2.

        `measured` is the negative gradient on these columns and the residual squares, if they are known.
        """
        neg_gradient, squares = measured or self.measure(target, coefs)
        ridge = strengths[:, None] * self.weights
        magnitudes = self.problem.magnitudes(target, self.columns, coefs)[:, None]
        rounding = GRADIENT_ROUNDING * magnitudes * np.sqrt(self.squares)
        excess = np.abs(neg_gradient - ridge * coefs) - rounding
        with np.errstate(divide="ignore", over="ignore"):
            gaps = np.divide(excess**2, ridge, out=np.zeros(ridge.shape), where=excess > 0).sum(axis=1)
        # The dual point zero bounds the gap by the objective itself.
        return RidgeFits(coefs, np.minimum(gaps, squares + (ridge * coefs**2).sum(axis=1)) / 2, squares)

    @cached_property
    def singular(self) -> SingularSpectrum:
        return SingularSpectrum(self.problem, self.columns, self.weights)

    @cached_property
    def least_norm_singular(self) -> SingularSpectrum:
        """For strength 0, where weights only choose among equal fits. These make the choice free of units."""
        return SingularSpectrum(self.problem, self.columns, self.squares, self.problem.storage_rounding())


class SingularSpectrum:
    """From the SVD of the data or of its QR triangle: slower, but right when squaring would lose digits."""

    def __init__(self, problem: Problem, columns: Indices, weights: Floats, rounding: Any = None) -> None:
        """A combination of terms counts as zero if it is within their `rounding`."""
        self._unpenalised, self._scales = weights == 0, weights[weights > 0] ** -0.5
        root = problem.rows.root()
        matrix, self._targets = root[:, columns], root[:, problem.n_terms :].T.copy()
        self._span = ColumnSpace(problem, matrix[:, self._unpenalised])
        self._penalised = matrix[:, ~self._unpenalised]
        self._rest = self._span.remove_from(self._penalised.T) * self._scales[:, None]
        span_norms = np.sqrt(problem.squares[columns[self._unpenalised]])

        def projection_rounding(rows: Floats) -> Floats:
            """What is left of a row is no more exact than the parts that were taken from it."""
            return NEGLIGIBLE * (np.abs(self._span.coefs_for(rows)) * span_norms).sum(axis=1)

        lengths = np.sqrt(np.square(self._rest).sum(axis=1))
        self._rest[lengths <= projection_rounding(self._penalised.T) * self._scales] = 0
        right, values, left = svd_of(problem, self._rest)
        kept = significant(values, (np.abs(self._penalised) * self._scales).max(initial=0))
        kept &= values > projection_rounding(matmul(right.T * self._scales, self._penalised.T))
        if rounding is not None:
            scaled_rounding = self._scales * rounding[columns[~self._unpenalised]]
            kept &= values**2 > np.square(right.T * scaled_rounding).sum(axis=1)
        self._left, self.values, self.right = left[kept], values[kept], right[:, kept]

    def coefs(self, target: int, strength: float) -> Floats:
        coefs, targets = np.zeros(len(self._unpenalised)), self._targets[target, None]
        projected, scaled = self._span.remove_from(targets), np.zeros((1, len(self._scales)))
        for _ in range(2):  # the second pass restores the digits that large terms lose beside small ones
            neg_gradient = matmul(projected - matmul(scaled, self._rest), self._left.T) * self.values
            violations = neg_gradient - strength * matmul(scaled, self.right)
            scaled += matmul(violations / (self.values**2 + strength), self.right.T)
        penalised = scaled * self._scales
        coefs[~self._unpenalised] = penalised[0]
        coefs[self._unpenalised] = self._span.coefs_for(targets - matmul(penalised, self._penalised.T))[0]
        return coefs
