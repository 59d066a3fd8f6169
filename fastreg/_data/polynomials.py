"""Orthonormal polynomials on a weighted set of points, as R's poly() makes them."""

from dataclasses import dataclass

import numpy as np

from fastreg._data.design import Floats
from fastreg._data.memory import require_memory

_TOLERATED_DRIFT = 1e-5


@dataclass(frozen=True)
class Recurrence:
    """With u = (x - centre) / scale: p[0] = 1 / norms[0], and

    norms[k + 1] p[k + 1] = (u - shifts[k]) p[k] - norms[k] p[k - 1].
    """

    centre: float
    scale: float
    shifts: tuple[float, ...]
    norms: tuple[float, ...]

    def evaluate(self, values: Floats) -> list[Floats]:
        """The polynomials of degree 1 and up."""
        unit = (values - self.centre) / self.scale
        basis = [np.zeros_like(unit), np.full_like(unit, 1 / self.norms[0])]
        for shift, norm, next_norm in zip(self.shifts, self.norms, self.norms[1:], strict=False):
            basis.append(((unit - shift) * basis[-1] - norm * basis[-2]) / next_norm)
        return basis[2:]


@dataclass(frozen=True)
class Points:
    """Distinct values in rising order, each with a positive weight."""

    values: Floats
    weights: Floats

    @classmethod
    def gather(cls, values: Floats, weights: Floats | None) -> "Points":
        distinct, positions = np.unique(values, return_inverse=True)
        totals = np.bincount(positions, weights, len(distinct)).astype(np.float64)
        return cls(distinct[totals > 0], totals[totals > 0])

    def merge(self, other: "Points") -> "Points":
        return Points.gather(np.append(self.values, other.values), np.append(self.weights, other.weights))

    def compressed(self, degree: int) -> "Points":
        """The Gauss quadrature of degree + 1 points, which has the same polynomials up to that degree."""
        if len(self.values) <= degree + 1:
            return self
        from scipy.linalg import eigh_tridiagonal

        recurrence, _ = self._lanczos(degree)
        nodes, vectors = eigh_tridiagonal(recurrence.shifts, recurrence.norms[1:])
        weights = (recurrence.norms[0] * vectors[0]) ** 2
        return Points.gather(recurrence.centre + recurrence.scale * nodes, weights)

    def recurrence(self, degree: int) -> tuple[Recurrence, int]:
        """The polynomials, and the highest degree at which the recurrence reproduces them accurately.

        At a far outlier a polynomial of high degree is so steep that rounding decides its value.
        """
        found, vectors = self._lanczos(degree)
        recurrence = Recurrence(found.centre, found.scale, found.shifts[:-1], found.norms)
        with np.errstate(all="ignore"):
            drift = np.abs(np.sqrt(self.weights) * recurrence.evaluate(self.values) - vectors[1:]).max(axis=1)
        return recurrence, int(np.cumprod(drift < _TOLERATED_DRIFT).sum())

    def _lanczos(self, degree: int) -> tuple[Recurrence, Floats]:
        """Lanczos' iteration on diag(values). Row k of the vectors is sqrt(weights) * p[k]."""
        n_points = len(self.values)
        require_memory(24 * n_points * degree, f"A polynomial of degree {degree}", "Lower the degree.")
        centre, scale = self.values[0] / 2 + self.values[-1] / 2, self.values[-1] / 2 - self.values[0] / 2
        unit = (self.values - centre) / scale
        vectors = np.empty((degree + 1, n_points))
        vector, shifts, norms = np.sqrt(self.weights), [], []
        for order in range(degree + 1):
            # Orthogonalising twice is enough (Kahan). einsum, because NumPy's BLAS would wake its threads.
            for _ in range(2):
                vector -= np.einsum("k,ki->i", np.einsum("ki,i->k", vectors[:order], vector), vectors[:order])
            norms.append(max(float(np.sqrt(np.square(vector).sum())), np.finfo(float).tiny))
            vectors[order] = vector / norms[-1]
            vector = unit * vectors[order]
            shifts.append(float((vector * vectors[order]).sum()))
        return Recurrence(float(centre), float(scale), tuple(shifts), tuple(norms)), vectors
