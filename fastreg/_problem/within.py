"""What is left of the terms and targets once the effects of some levels are taken out.

By the theorem of Frisch, Waugh and Lovell, least squares on that gives the terms' coefficients.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from fastreg._base import EVERYTHING, Floats, Selection, Workers
from fastreg._base.types import ByRow
from fastreg._data.dataset import Dataset
from fastreg._problem.centred import CentredDesign, CentredRows
from fastreg._problem.forms import Context, GramProblem
from fastreg._problem.moments import Moments


def as_dense(matrix: Any) -> Floats:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


@dataclass(slots=True)
class WithinDesign(CentredDesign):
    """Z = [dense, sparse - levels @ effects]. Taking the effects out of sparse columns would fill them in."""

    levels: ByRow
    effects: Floats | ByRow

    def take(self, columns: Selection) -> CentredDesign:
        if isinstance(columns, slice):
            return self
        own = CentredDesign.take(self, columns)
        effects = self.effects[:, columns[columns >= self.n_dense] - self.n_dense]
        return replace(own, effects=effects)  # type: ignore[call-arg]

    def to_array(self, rows: slice = EVERYTHING) -> Floats:
        array = CentredDesign.to_array(self, rows)
        array[:, self.n_dense :] -= as_dense(self.levels[rows] @ self.effects)
        return array

    def combine(self, coefs: Floats) -> Floats:
        explained = self.levels @ (self.effects @ coefs[:, self.n_dense :].T)
        return CentredDesign.combine(self, coefs) - explained.T

    def correlate(self, vectors: Floats, dense_squares: Floats | None = None) -> Floats:
        products = CentredDesign.correlate(self, vectors, dense_squares)
        products[:, self.n_dense :] -= (vectors @ self.levels) @ self.effects
        return products

    def correlate_sparse(self, vectors: ByRow) -> Floats:
        return CentredDesign.correlate_sparse(self, vectors) - as_dense(
            (vectors @ self.levels) @ self.effects
        )


class WithinRows(CentredRows):
    """Of a dataset whose rows are already weighted, and whose dense columns and targets are within."""

    is_stored = False

    def __init__(self, data: Dataset, levels: ByRow, effects: Any, workers: Workers) -> None:
        super().__init__(data, np.zeros(data.design.n_terms + data.n_targets), workers)
        self._levels, self._effects = levels, effects

    @cached_property
    def design(self) -> CentredDesign:
        stored = CentredDesign.of(self.data, self.centres[: self.n_terms], self.workers)
        levels = self._levels if self.data.rows is EVERYTHING else self._levels[self.data.rows]
        given = {field.name: getattr(stored, field.name) for field in fields(stored)}
        return WithinDesign(**given, levels=levels, effects=self._effects)

    def _of(self, data: Dataset) -> CentredRows:
        return WithinRows(data, self._levels, self._effects, self.workers)


class WithinProblem(GramProblem):
    """It has no intercept, and its terms are known only to within the `rounding` of what they were."""

    def __init__(self, moments: Moments, rows: CentredRows, rounding: Floats) -> None:
        super().__init__(moments, rows.data.n_rows, Context(False, rows.workers), lambda: rows.data)
        self.rows, self._rounding = rows, rounding

    def storage_rounding(self) -> Floats:
        return self._rounding
