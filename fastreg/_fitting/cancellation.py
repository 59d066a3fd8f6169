"""Residual squares that keep their digits.

From moments, they are a difference of the target's squares and those of each term's part in the fit. A
dominant term, or a nearly equal pair, makes those so large that rounding is all that is left.
"""

from collections.abc import Callable

import numpy as np

from fastreg._data.design import Floats
from fastreg._fitting.centred import CentredDesign, as_indices, row_blocks
from fastreg._fitting.sample import Selection
from fastreg._kernels.blas import matmul
from fastreg._kernels.digits import points_below

# Shares of those sums. Above the first, a difference has about eight good digits; above the second, four.
AMPLE_SHARE, _LEAST_SHARE = 1e-8, 1e-12


class RowsGoneError(ValueError):
    """The fit needs rows that were seen only in passing, and cannot be read again."""


def repaired(
    residual_squares: Floats,
    target_squares: float,
    term_squares: Floats,
    coefs: Floats,
    exactly: Callable[[np.ndarray], Floats],
) -> bool:
    """Replace the residual squares that are short of digits. False if some could only be made NaN."""
    if not (short := points_below(AMPLE_SHARE, residual_squares, target_squares, term_squares, coefs)):
        return True
    try:
        residual_squares[short] = exactly(np.array(short))
    except RowsGoneError:
        lost = points_below(_LEAST_SHARE, residual_squares, target_squares, term_squares, coefs)
        residual_squares[lost] = np.nan
        return not lost
    return True


def squares_from_rows(
    design: CentredDesign, values: Floats | float, columns: Selection, coefs: Floats
) -> Floats:
    """|values - Z[:, columns] @ b|^2 for each row b of `coefs`."""
    design = design.take(as_indices(columns, design.n_terms))
    sums = [
        np.square(design.combine(coefs[points]) - values).sum(axis=1)
        for points in row_blocks(len(coefs), design.n_rows, least_rows=10)
    ]
    return np.concatenate(sums)


def squares_from_root(
    root: Floats, n_terms: int, target: int | None, columns: Selection, coefs: Floats
) -> Floats:
    """The same from the QR triangle of [Z y]. Without a target, the values are zero."""
    values = 0.0 if target is None else root[:, n_terms + target]
    return np.square(matmul(coefs, root[:, :n_terms][:, columns].T) - values).sum(axis=1)
