"""The numeric form that every input is reduced to, and how a table's effects are assembled into it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from scipy.sparse import csr_array

from fastreg._base import Floats, Indices, Sparse, fits_in_memory, require_memory
from fastreg._base.types import Compressed
from fastreg._data.encoding.effects import NO_TERM, Cells, Dummies, Effect, NumberTerms, Slots
from fastreg._kernels.quadratic import compressed
from fastreg._kernels.sparse_sums import disjoint_runs

_MOSTLY_FILLED = 2 / 3
_REMEDY = "Use fewer terms, or fit the table in chunks."


@dataclass
class Design:
    """A dense block of columns beside a sparse one. Both may be the caller's memory: never write to them."""

    # float32 or float64, aligned and in native byte order, with any strides. It may have no columns.
    dense: NDArray[Any]
    sparse: Sparse | None = None  # float64 and finite, with valid, sorted indices and no duplicate entries
    # The term that each stored column holds, dense columns first. None when they are in term order.
    positions: Indices | None = None
    n_rows: int = field(init=False)
    n_terms: int = field(init=False)
    entries_per_row: float = field(init=False)

    def __post_init__(self) -> None:
        self.n_rows, self.n_terms = self.dense.shape
        self.entries_per_row = self.n_terms
        if self.sparse is not None:
            self.n_terms += self.sparse.shape[1]
            self.entries_per_row += self.sparse.nnz / max(self.n_rows, 1)

    @property
    def n_dense(self) -> int:
        return self.dense.shape[1]

    @property
    def n_sparse(self) -> int:
        return self.n_terms - self.n_dense

    @cached_property
    def by_row(self) -> Compressed:
        return compressed(self._block.tocsr())

    @cached_property
    def by_column(self) -> Compressed:
        return compressed(self._block.tocsc())

    @property
    def _block(self) -> Sparse:
        return csr_array((self.n_rows, 0)) if self.sparse is None else self.sparse

    @cached_property
    def run_edges(self) -> Indices:
        """They cut the sparse block into runs of columns that share no row, as one column's dummies do."""
        return disjoint_runs(self.by_row, self.n_sparse)

    @cached_property
    def disjoint(self) -> slice:
        """The longest of those runs."""
        longest = np.diff(self.run_edges).argmax()
        return slice(*self.run_edges[longest : longest + 2].tolist())

    @cached_property
    def entries_by_column(self) -> NDArray[Any]:
        """Of the sparse block."""
        return _entries_by_column(self._block)

    @property
    def n_disjoint(self) -> int:
        return self.disjoint.stop - self.disjoint.start

    @cached_property
    def n_pairs(self) -> float:
        """The products of two sparse entries of a row, in either order, that a Gram matrix sums."""
        return float(np.square(np.diff(self.by_row[0]), dtype=np.float64).sum())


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


def assemble(effects: Sequence[Effect], cells: Cells, n_rows: int) -> Design:
    numbers = [effect for effect in effects if isinstance(effect, NumberTerms)]
    dummies = [effect for effect in effects if isinstance(effect, Dummies) and effect.width]
    n_dense = sum(effect.width for effect in numbers)
    require_memory(n_rows * (8 * n_dense + 24 * len(dummies)), f"The terms of {n_rows:,} rows", _REMEDY)
    dense = np.empty((n_rows, n_dense), order="F")
    # The kernels report a term that overflows.
    with np.errstate(over="ignore", invalid="ignore"):
        for position, column in enumerate(column for effect in numbers for column in effect.columns(cells)):
            dense[:, position] = column
    if not dummies:
        return Design(dense)
    is_sparse = _by_term(effects, [isinstance(effect, Dummies) for effect in effects])
    design = Design(dense, _dummy_block(dummies, cells, n_rows), np.argsort(is_sparse, kind="stable"))
    is_slope = _by_term(dummies, [effect.multiplier is not None for effect in dummies])
    return densify_filled(design, is_slope) if is_slope.any() else design


def _by_term(effects: Sequence[Effect], flags: list[bool]) -> NDArray[np.bool_]:
    return np.repeat(flags, [effect.width for effect in effects])


def _dummy_block(dummies: list[Dummies], cells: Cells, n_rows: int) -> Sparse:
    """A row has at most one entry for each effect, so a rows-by-effects grid already is the CSR layout."""
    starts = np.cumsum([0, *(effect.width for effect in dummies)]).tolist()
    index_type = np.int32 if max(n_rows * len(dummies), starts[-1]) < 2**31 else np.int64
    terms: NDArray[Any] = np.empty((n_rows, len(dummies)), dtype=index_type)
    values = np.ones(terms.shape)
    slots = [effect.slots(cells) for effect in dummies]
    for position, (effect, slot) in enumerate(zip(dummies, slots, strict=True)):
        term_of_slot = np.where(slot.terms == NO_TERM, NO_TERM, starts[position] + slot.terms)
        terms[:, position] = term_of_slot.astype(index_type).take(slot.of_row)
        if effect.multiplier is not None:
            values[:, position] = cells[effect.multiplier.name]
    pointers: NDArray[Any] = np.arange(n_rows + 1, dtype=index_type) * len(dummies)
    indices, data = terms.ravel(), values.ravel()
    if not (present := indices != NO_TERM).all():
        pointers[1:] = np.cumsum(present, dtype=index_type)[len(dummies) - 1 :: len(dummies)]
        indices, data = indices[present], data[present]
    block: Sparse = csr_array((data, indices, pointers), shape=(n_rows, starts[-1]))
    for position, (effect, slot) in enumerate(zip(dummies, slots, strict=True)):
        block = _with_averages(block, effect, slot, starts[position], values[:, position])
    return block


def _with_averages(block: Sparse, effect: Dummies, slots: Slots, start: int, multipliers: Floats) -> Sparse:
    entries, n_entries = [], 0
    for members, shares in effect.averages(slots):
        rows, terms = np.flatnonzero(np.isin(slots.of_row, members)), np.flatnonzero(shares)
        n_entries += len(rows) * len(terms)
        require_memory(48 * n_entries, "Averaging over the levels for unseen labels", "Pass fewer rows.")
        values = np.outer(multipliers[rows], shares[terms]).ravel()
        entries.append((values, np.repeat(rows, len(terms)), np.tile(start + terms, len(rows))))
    if not entries:
        return block
    values, rows, terms = map(np.concatenate, zip(*entries, strict=True))
    return block + csr_array((values, (rows, terms)), shape=block.shape)
