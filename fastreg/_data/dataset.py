"""The one record of training data, and the one rule for which rows it leaves out, as if deleted.

A row is left out if it is wholly empty, if its weight is 0, or, under missing="drop", if it has a gap in a
predictor or in any per-row argument.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastreg._base import EVERYTHING, Floats, Indices, Mask, Name, Selection, all_finite, joined, narrow, warn
from fastreg._base.indexing import as_indices
from fastreg._base.types import Sparse
from fastreg._data.arguments import Arguments
from fastreg._data.encoding.design import Design, to_stored_order
from fastreg._data.encoding.terms import Encoding
from fastreg._data.tables.arrays import require_finite_columns
from fastreg._data.tables.table import Table, precisions_of


@dataclass(frozen=True)
class LeftOut:
    """How many rows were left out, and why. Wholly empty rows are not counted."""

    n_weightless: int = 0
    n_dropped: int = 0
    # How many of the dropped rows have a gap in each column or argument.
    gaps: Counter[Name] = field(default_factory=Counter)

    def merge(self, other: LeftOut) -> LeftOut:
        counts = (self.n_weightless + other.n_weightless, self.n_dropped + other.n_dropped)
        return LeftOut(*counts, self.gaps + other.gaps)

    def require_rows(self, n_kept: int) -> None:
        if n_kept:
            return
        if self.n_dropped:
            raise ValueError(
                f'Every one of the {self.n_dropped:,} rows has a missing value, so missing="drop" leaves '
                f"none. {self._advice()}"
            )
        if self.n_weightless:
            raise ValueError("sample_weight is zero in every row. At least one weight must be positive.")
        raise ValueError("X has no rows (0 samples), and at least 1 is required.")

    def warn_if_most(self, n_kept: int) -> None:
        if self.n_dropped > n_kept:
            warn(f'missing="drop" leaves {n_kept:,} of {n_kept + self.n_dropped:,} rows. {self._advice()}')

    def _advice(self) -> str:
        columns = joined([f"{name!r} ({count:,})" for name, count in self.gaps.most_common()])
        return f'The most gaps are in {columns}. Exclude such columns, or use missing="impute".'


NONE_LEFT_OUT = LeftOut()


def choose_rows(
    table: Table | None, arguments: Arguments, missing: str, gaps: Mapping[Name, Mask] | None = None
) -> tuple[Indices | None, LeftOut]:
    """The positions of the rows that count, or None if all do. `gaps` are those of the predictors.

    `table` may be None if it is known to have no empty row.
    """
    weights = arguments.weights
    if table is None and missing != "drop" and (weights is None or weights.all()):
        return None, NONE_LEFT_OUT
    kept = np.ones(len(arguments.targets), dtype=bool) if table is None else ~arguments.empty_rows(table)
    n_filled = np.count_nonzero(kept)
    if weights is not None:
        kept &= weights != 0
    n_weighted, counts = np.count_nonzero(kept), Counter[Name]()
    if missing == "drop":
        gaps = {**(gaps or {}), **arguments.gaps()}
        counts.update({name: int(np.count_nonzero(rows & kept)) for name, rows in gaps.items()})
        for rows in gaps.values():
            kept &= ~rows
    left_out = LeftOut(int(n_filled - n_weighted), int(n_weighted - np.count_nonzero(kept)), +counts)
    return None if kept.all() else np.flatnonzero(kept), left_out


@dataclass(slots=True)
class Provenance:
    """The input that a dataset was read from."""

    X: Any = None
    arguments: Arguments | None = None  # for all of the input's rows, as a splitter must see them
    kept: Indices | None = None  # the positions in the input of the rows that count, unless all do
    left_out: LeftOut = NONE_LEFT_OUT


@dataclass(slots=True)
class Dataset:
    """Some `rows` of a design and its arguments. Their targets are finite, and their weights positive.

    Folds, groups and blocks of rows are datasets too. They share the arrays, and differ only in `rows`.
    """

    design: Design
    arguments: Arguments
    encoding: Encoding
    provenance: Provenance = field(default_factory=Provenance)
    rows: Selection = field(default_factory=lambda: EVERYTHING)
    absorbed: tuple[Indices, ...] = ()  # each row's level in each absorbed column. Such rows are never cut
    n_rows: int = field(init=False)
    n_targets: int = field(init=False)

    def __post_init__(self) -> None:
        rows, self.n_targets = self.rows, self.arguments.targets.shape[1]
        self.n_rows = len(range(self.design.n_rows)[rows] if isinstance(rows, slice) else rows)

    @property
    def weight(self) -> float:
        return float(self.n_rows if self.arguments.weights is None else self.values("sample_weight").sum())

    def values(self, argument: str) -> NDArray[Any]:
        """A per-row argument's values in these rows."""
        return self.arguments.values[argument][self.rows]

    def sparse_block(self) -> Sparse | None:
        """The design's sparse columns in these rows."""
        sparse = self.design.sparse
        return sparse if sparse is None or self.rows is EVERYTHING else sparse[self.rows]

    def precisions(self) -> Floats | float:
        """The machine epsilon of each stored column that came from one narrower than float64, else 0."""
        by_column = precisions_of(self.provenance.X)
        if not by_column:
            return 0.0
        return to_stored_order(self.encoding.term_precisions(by_column), self.design.positions)

    def take(self, rows: Selection) -> Dataset:
        rows = narrow(self.rows, rows, self.design.n_rows)
        return Dataset(self.design, self.arguments, self.encoding, self.provenance, rows)

    def copied(self) -> Dataset:
        """These rows with their targets and weights, side by side in memory of their own."""
        rows, sparse = as_indices(self.rows, self.design.n_rows), self.design.sparse
        design = Design(
            self.design.dense[rows], None if sparse is None else sparse[rows], self.design.positions
        )
        values = {name: own[rows] for name, own in self.arguments.values.items() if name == "sample_weight"}
        return Dataset(design, Arguments(self.arguments.targets[rows], values=values), self.encoding)

    def require_finite(self, squares: Floats) -> None:
        """Say why sums of squares are not finite. A dense array is not searched for NaN until then."""
        if all_finite(squares):
            return
        design = self.design
        terms = to_stored_order(np.array(self.encoding.terms, object), design.positions)
        require_finite_columns(dense := design.dense[self.rows], terms.item)
        sizes = np.maximum(dense.max(axis=0, initial=0), -dense.min(axis=0, initial=0))
        if design.sparse is not None:
            magnitudes: Any = abs(design.sparse)
            sizes = np.append(sizes, magnitudes.max(axis=0).toarray())
        raise ValueError(
            "X, y or sample_weight has values too large to square. The largest in X is "
            f"{sizes.max():.3g}, in column {terms[sizes.argmax()]!r}. Rescale the data."
            if len(sizes)
            else "y or sample_weight has values too large to square. Rescale the data."
        )
