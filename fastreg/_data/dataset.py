"""The one record of training data: the design and every per-row argument."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastreg._base.indexing import narrow
from fastreg._base.types import EVERYTHING, Floats, Indices, Selection
from fastreg._data.arguments import Arguments
from fastreg._data.encoding.design import Design, to_stored_order
from fastreg._data.encoding.terms import Encoding
from fastreg._data.rows import NONE_LEFT_OUT, LeftOut
from fastreg._data.tables.arrays import all_finite, require_finite_columns
from fastreg._data.tables.table import precisions_of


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
    n_rows: int = field(init=False)

    def __post_init__(self) -> None:
        rows = self.rows
        self.n_rows = len(range(self.design.n_rows)[rows] if isinstance(rows, slice) else rows)

    @property
    def n_targets(self) -> int:
        return self.arguments.targets.shape[1]

    @property
    def weight(self) -> float:
        return float(self.n_rows if self.arguments.weights is None else self.values("sample_weight").sum())

    def values(self, argument: str) -> NDArray[Any]:
        """A per-row argument's values in these rows."""
        return self.arguments.values[argument][self.rows]

    def precisions(self) -> Floats | float:
        """The machine epsilon of each stored column that came from one narrower than float64, else 0."""
        by_column = precisions_of(self.provenance.X)
        return (
            to_stored_order(self.encoding.term_precisions(by_column), self.design.positions)
            if by_column
            else 0.0
        )

    def take(self, rows: Selection) -> "Dataset":
        rows = narrow(self.rows, rows, self.design.n_rows)
        return Dataset(self.design, self.arguments, self.encoding, self.provenance, rows)

    def require_finite(self, squares: Floats) -> None:
        """Say why sums of squares are not finite. A dense array is not searched for NaN until then."""
        if all_finite(squares):
            return
        design, terms = (
            self.design,
            to_stored_order(np.array(self.encoding.terms, object), self.design.positions),
        )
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
