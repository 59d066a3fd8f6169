"""The numeric form that every input is reduced to."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastreg._base.limits import fits_in_memory
from fastreg._base.types import Indices, Sparse

_MOSTLY_FILLED = 2 / 3


@dataclass(slots=True)
class Design:
    """A dense block of columns beside a sparse one. Both may be the caller's memory: never write to them."""

    # float32 or float64, aligned and in native byte order, with any strides. It may have no columns.
    dense: NDArray[Any]
    # float64 and finite, with valid, sorted indices and no duplicate entries.
    sparse: "Sparse | None" = None
    # The term that each stored column holds, dense columns first. None when they are in term order.
    positions: Indices | None = None

    @property
    def n_rows(self) -> int:
        return self.dense.shape[0]

    @property
    def n_terms(self) -> int:
        return self.dense.shape[1] + (0 if self.sparse is None else self.sparse.shape[1])

    @property
    def entries_per_row(self) -> float:
        return self.dense.shape[1] + (0 if self.sparse is None else self.sparse.nnz / max(self.n_rows, 1))


def to_term_order(by_column: Any, positions: Indices | None) -> Any:
    """Reorder the last axis from stored columns to terms. `positions` are those of a `Design`."""
    return by_column if positions is None else by_column[..., np.argsort(positions)]


def to_stored_order(by_term: NDArray[Any], positions: Indices | None) -> NDArray[Any]:
    return by_term if positions is None else by_term.take(positions, -1)


def densify_filled(design: Design, among: NDArray[np.bool_] | None = None) -> Design:
    """Move mostly filled columns to the dense block, which is centred explicitly.

    Implicit centring cancels away a column whose mean dwarfs its spread, and only a mostly filled
    column can be like that. `among` marks the columns of the sparse block that may move.
    """
    matrix = design.sparse
    assert matrix is not None
    filled = _entries_by_column(matrix) > _MOSTLY_FILLED * design.n_rows
    if among is not None:
        filled &= among
    moved, staying = np.flatnonzero(filled), np.flatnonzero(~filled)
    n_cells = design.n_rows * len(moved)
    if n_cells == 0 or (n_cells > 2 * matrix.nnz and not fits_in_memory(8 * n_cells)):
        return design
    n_dense = design.dense.shape[1]
    order = np.concatenate([np.arange(n_dense), n_dense + moved, n_dense + staying])
    dense = matrix[:, moved].toarray()
    return Design(
        np.hstack([design.dense, dense]) if n_dense else dense,
        matrix[:, staying] if len(staying) else None,
        order if design.positions is None else design.positions[order],
    )


def _entries_by_column(matrix: Sparse) -> NDArray[Any]:
    if matrix.format == "csc":
        return np.diff(matrix.indptr)
    counts = np.zeros(matrix.shape[1], dtype=np.intp)
    np.add.at(counts, matrix.indices, 1)
    return counts
