"""Orthonormal polynomials on a weighted set of points, as R's poly() makes them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
lazy from scipy.linalg import eigh_tridiagonal

from fastreg._base import Floats, require_memory

_TOLERATED_DRIFT = 1e-5
_MANY_POINTS = 1000  # well above the highest degree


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
        basis: list[Any] = [0.0, 1 / self.norms[0]]
        for shift, norm, next_norm in zip(self.shifts, self.norms, self.norms[1:], strict=False):
            column = unit - shift
            column *= basis[-1]
            column -= norm * basis[-2]
            column /= next_norm
            basis.append(column)
        return basis[2:]


@dataclass(frozen=True)
class Points:
    """Values, each with a positive weight. Some may repeat, but only if very many are distinct."""

    values: Floats
    weights: Floats

    @classmethod
    def gather(cls, values: Floats, weights: Floats | None) -> Points:
        if len(pd.unique(values[: 2 * _MANY_POINTS])) > _MANY_POINTS:
            # Merging the few equal values would cost more than it saves.
            return cls(values, np.ones(len(values)) if weights is None else weights)
        positions, distinct = pd.factorize(values)
        order = np.argsort(distinct)
        return cls(distinct[order], np.bincount(positions, weights, len(distinct))[order].astype(np.float64))

    def merge(self, other: Points) -> Points:
        return Points.gather(np.append(self.values, other.values), np.append(self.weights, other.weights))

    def compressed(self, degree: int) -> Points:
        """The Gauss quadrature of degree + 1 points, which has the same polynomials up to that degree."""
        if len(self.values) <= degree + 1:
            return self
        recurrence, _ = self._lanczos(degree)
        nodes, vectors = eigh_tridiagonal(recurrence.shifts, recurrence.norms[1:])
        weights = (recurrence.norms[0] * vectors[0]) ** 2
        values = recurrence.centre + recurrence.scale * nodes
        return Points.gather(values[weights > 0], weights[weights > 0])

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
        low, high = self.values.min() / 2, self.values.max() / 2
        centre, scale = low + high, high - low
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
