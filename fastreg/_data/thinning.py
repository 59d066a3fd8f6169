"""Moves columns that are nearly all zeros, such as counts or ready-made dummies, to the sparse block."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from scipy.sparse import csr_array, hstack

from fastreg._base import READ_COST, Indices, Mask, Sparse, Workers, all_finite, row_blocks
from fastreg._data.encoding.design import Design, densify_filled

_FEWEST_COLUMNS = 128  # the cross-products of fewer cost no more than the search for their entries
_MOST_FILLED = 1 / 16
_LEAST_SHARE = 0.8  # of the dense columns that must move, since those that stay are copied
_SAMPLED_ROWS = 256


def is_thin(design: Design) -> bool:
    """Whether the sparse block has as many columns, and as few entries, as one that `thinned` makes."""
    n_entries = design.entries_per_row - design.n_dense
    return design.n_sparse >= _FEWEST_COLUMNS and n_entries <= _MOST_FILLED * design.n_sparse


def thinned(design: Design, workers: Workers) -> Design:
    """The same terms, or the design itself if too few of them would gain."""
    if design.n_dense < _FEWEST_COLUMNS or (moves := _nearly_empty(design.dense)) is None:
        return design
    moved, staying = np.flatnonzero(moves), np.flatnonzero(~moves)
    block: Any = _entries(design.dense, moves, workers)
    if not all_finite(block.data):  # the dense block's own check names the column
        return design
    if design.sparse is not None:
        block = hstack([block, design.sparse.tocsr()], format="csr")
    order = np.concatenate([staying, moved, np.arange(design.n_dense, design.n_terms)])
    positions = order if design.positions is None else design.positions[order]
    # The sample may have missed that a column is filled.
    return densify_filled(
        Design(design.dense[:, staying], block, positions), order[len(staying) :] < len(moves)
    )


def _nearly_empty(dense: NDArray[Any]) -> Mask | None:
    n_rows, n_columns = dense.shape
    glance = dense[:: max(n_rows // 8, 1), :: n_columns // 32]
    if 2 * np.count_nonzero(glance) >= glance.size:
        return None
    filled = (dense[:: max(n_rows // _SAMPLED_ROWS, 1)] != 0).mean(axis=0)
    moves = filled <= 4 * _MOST_FILLED
    is_enough = np.count_nonzero(moves) >= max(_FEWEST_COLUMNS, _LEAST_SHARE * n_columns)
    return moves if is_enough and filled[moves].mean() <= _MOST_FILLED else None


def _entries(dense: NDArray[Any], columns: Mask, workers: Workers) -> Sparse:
    """Some columns as a CSR array. SciPy's own conversion takes ten times as long."""
    is_by_column = abs(dense.strides[0]) < abs(dense.strides[1])
    lines = dense.T if is_by_column else dense
    wanted = np.broadcast_to(columns[:, None] if is_by_column else columns, lines.shape)

    def places_in(share: slice) -> Indices:
        def of_block(own: slice) -> Indices:
            return np.flatnonzero((lines[own] != 0) & wanted[own]) + own.start * lines.shape[1]

        return np.concatenate(list(map(of_block, blocks[share])))

    blocks, cost = row_blocks(len(lines), lines.shape[1] // 4, least_rows=1), dense.size * READ_COST
    places = np.divmod(
        np.concatenate(workers.map(places_in, workers.split(len(blocks), cost), cost)), lines.shape[1]
    )
    rows, own = places[::-1] if is_by_column else places
    values, shape = dense[rows, own].astype(np.float64), (len(dense), np.count_nonzero(columns))
    return csr_array((values, (rows, (columns.cumsum() - 1)[own])), shape=shape)
