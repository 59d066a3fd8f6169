"""Small helpers for arrays. A selection of rows or columns stays a slice for as long as it can."""

from math import isfinite
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastreg._base.types import Indices, Selection

LEAST_BLOCK_ROWS = 256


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


def as_indices(columns: Selection, size: int) -> Indices:
    return np.arange(size)[columns] if isinstance(columns, slice) else columns


def row_blocks(n_rows: int, width: int, least_rows: int = LEAST_BLOCK_ROWS) -> list[slice]:
    """Runs of rows small enough to form densely in cache."""
    step = max(least_rows, 2**17 // max(width, 1))
    return [slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]


def all_finite(values: NDArray[Any]) -> bool:
    # The overhead of ndarray.all would show in a small fit, or in predicting one row.
    return isfinite(values.item()) if values.size == 1 else False not in np.isfinite(values).tobytes("A")
