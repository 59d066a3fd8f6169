"""Rows of data to fit."""

from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from fastreg._data.arrays import all_finite
from fastreg._data.design import Design, Floats, Indices

Selection: TypeAlias = Indices | slice
EVERYTHING = slice(None)


class NonFiniteError(ValueError):
    """A pass over the dense block met NaN or infinity. The caller knows the columns' names."""


def require_finite(squares: Floats) -> None:
    if not all_finite(squares):
        raise NonFiniteError("X holds NaN, infinity, or values too large to square.")


def count(selection: Selection, size: int) -> int:
    if selection is EVERYTHING:
        return size
    return len(range(size)[selection]) if isinstance(selection, slice) else len(selection)


def union(*places: Indices) -> Indices:
    """np.union1d, which hashes, takes ten times as long on runs that are already sorted."""
    merged = np.sort(np.concatenate(places), kind="stable")
    is_first = np.ones(len(merged), dtype=bool)
    np.not_equal(merged[1:], merged[:-1], out=is_first[1:])
    return merged[is_first]


def narrow(selection: Selection, part: Selection, size: int) -> Selection:
    """selection[part], where `selection` picks from `size` places."""
    if not isinstance(selection, slice):
        return selection[part]
    places = range(size)[selection]
    if isinstance(part, slice):
        return slice(places[part].start, places[part].stop)
    return part + places.start


@dataclass(slots=True)
class Sample:
    """Some rows of a design with its targets (rows by targets) and positive weights, none of them copied."""

    design: Design
    targets: Floats
    weights: Floats | None = None
    rows: Selection = field(default_factory=lambda: EVERYTHING)
    n_rows: int = field(init=False)
    entries_per_row: float = field(init=False)

    def __post_init__(self) -> None:
        (n_stored, n_dense), sparse = self.design.dense.shape, self.design.sparse
        self.n_rows = count(self.rows, n_stored)
        self.entries_per_row = n_dense + (0 if sparse is None else sparse.nnz / max(n_stored, 1))

    @property
    def weight(self) -> float:
        return float(self.n_rows if self.weights is None else self.weights[self.rows].sum())

    def take(self, rows: Selection) -> "Sample":
        return Sample(self.design, self.targets, self.weights, narrow(self.rows, rows, self.design.n_rows))
