"""Terms times coefficients, without building dummies.

`coefs` has a row for each model. The result has a column for each, or, given `model_of_row`, is flat.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastreg._base import Floats, Indices, Sparse, all_finite
from fastreg._data.encoding.effects import Cells, Dummies, Effect, NumberTerms
from fastreg._data.tables.arrays import require_finite_columns

_CELLS_IN_CACHE = 2**16
_FEWEST_BLOCK_ROWS = 256


def dense_product(
    matrix: NDArray[Any], coefs: Floats, model_of_row: Indices | None, name_of: Callable[[int], Any]
) -> Floats:
    """Work on blocks of rows, so that checking and converting them needs no second pass over memory."""
    result = np.empty((len(matrix), len(coefs)) if model_of_row is None else len(matrix))
    step = max(_CELLS_IN_CACHE // matrix.shape[1], _FEWEST_BLOCK_ROWS)
    for start in range(0, len(matrix), step):
        rows = slice(start, start + step)
        block = matrix[rows]
        if not all_finite(block):
            require_finite_columns(matrix, name_of)
        if model_of_row is None:
            result[rows] = block @ coefs.T
        else:
            result[rows] = np.einsum("ij,ij->i", block, coefs[model_of_row[rows]])
    return result


def sparse_product(matrix: Sparse, coefs: Floats, model_of_row: Indices | None) -> Floats:
    if model_of_row is None:
        return matrix @ coefs.T
    entries = matrix.tocoo()
    products = entries.data * coefs[model_of_row[entries.row], entries.col]
    return np.bincount(entries.row, products, matrix.shape[0]).astype(np.float64, copy=False)


def effects_product(
    effects: Sequence[Effect], cells: Cells, n_rows: int, coefs: Floats, model_of_row: Indices | None
) -> Floats:
    # Models by rows, so that every step runs along the rows.
    result = np.zeros((len(coefs), n_rows) if model_of_row is None else n_rows)
    start = 0
    for effect in effects:
        own = coefs[:, start : start + effect.width]
        start += effect.width
        if isinstance(effect, NumberTerms):
            for term, column in enumerate(effect.columns(cells)):
                result += column * (own[:, term, None] if model_of_row is None else own[model_of_row, term])
        elif effect.width:
            result += _looked_up(effect, cells, own, model_of_row)
    return result.T


def _looked_up(effect: Dummies, cells: Cells, coefs: Floats, model_of_row: Indices | None) -> Floats:
    slots = effect.slots(cells)
    by_slot = np.where(slots.terms >= 0, coefs[:, slots.terms], 0.0)
    for members, shares in effect.averages(slots):
        by_slot[:, members] = (coefs @ shares)[:, None]
    of_row = slots.of_row
    by_row = by_slot.take(of_row, axis=1) if model_of_row is None else by_slot[model_of_row, of_row]
    return by_row if effect.multiplier is None else by_row * cells[effect.multiplier.name]
