"""Joins small chunks, because reading a chunk has a cost that does not depend on its length."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from fastreg._data.tables.arrays import as_array
from fastreg._data.tables.sparse import is_sparse, read_sparse
from fastreg._data.tables.table import is_columnar, is_instance, take_rows

Pieces: TypeAlias = tuple[Any, ...]  # X, and perhaps y and the weights

_ENOUGH_ROWS = 4096
_MOST_POOLED = 512  # chunks


def pooled(chunks: Iterable[Pieces]) -> Iterator[Pieces]:
    """Only neighbours with the same columns and dtypes are joined, so no value changes its meaning."""
    pool: list[Pieces] = []
    pool_form, pool_rows = None, 0
    for chunk in chunks:
        if (n_rows := chunk[0].shape[0]) == 0:
            continue
        form = _chunk_form(chunk, n_rows) if 2 * n_rows < _ENOUGH_ROWS else None
        if pool and (form != pool_form or pool_rows >= _ENOUGH_ROWS or len(pool) == _MOST_POOLED):
            yield tuple(map(_joined, zip(*pool, strict=True)))
            pool, pool_rows = [], 0
        if form is None:
            yield chunk
        else:
            pool.append(tuple(map(copied, chunk)))
            pool_form, pool_rows = form, pool_rows + n_rows
    if pool:
        yield tuple(map(_joined, zip(*pool, strict=True)))


def _chunk_form(chunk: Pieces, n_rows: int) -> list[Any] | None:
    forms = [_form(piece) for piece in chunk]
    if not all(forms) or any(piece.shape[:1] != (n_rows,) for piece in chunk):
        return None
    # Whether pieces with different indexes belong together has to be judged before they are joined.
    indexes = [piece.index for piece in chunk if isinstance(piece, pd.DataFrame | pd.Series)]
    return forms if all(index.equals(indexes[0]) for index in indexes[1:]) else None


def _form(piece: Any) -> tuple[Any, ...] | None:
    """What two pieces must share to be joined. None if this one cannot be."""
    if type(piece) is np.ndarray or is_sparse(piece):
        return type(piece), piece.dtype, piece.shape[1:]
    if isinstance(piece, pd.DataFrame):
        return pd.DataFrame, piece.columns.tolist(), piece.dtypes.tolist()
    if isinstance(piece, pd.Series):
        return pd.Series, piece.name, piece.dtype
    return (type(piece), piece.schema) if is_columnar(piece) else None


def copied(piece: Any) -> Any:
    """A table, matrix or column in memory of its own, because a reader may fill the same buffer again."""
    if is_sparse(piece):
        return read_sparse(piece).copy()
    if is_columnar(piece) or _holds_arrow(piece):
        # Their own copies share memory, even with NumPy, and so may a selection of all rows in order.
        backwards = np.arange(len(piece))[::-1]
        return take_rows(take_rows(piece, np.append(backwards, 0)), backwards)
    return piece.copy() if isinstance(piece, pd.DataFrame | pd.Series) else as_array(piece, "chunk").copy()


def _holds_arrow(piece: Any) -> bool:
    is_pandas = isinstance(piece, pd.DataFrame | pd.Series)
    return is_pandas and any(isinstance(dtype, pd.ArrowDtype) for dtype in np.ravel([piece.dtypes]))


def _joined(pieces: Sequence[Any]) -> Any:
    first = pieces[0]
    if len(pieces) == 1:
        return first
    if isinstance(first, np.ndarray):
        return np.concatenate(pieces)
    if isinstance(first, pd.DataFrame | pd.Series):
        are_default = all(piece.index.equals(pd.RangeIndex(len(piece))) for piece in pieces)
        return pd.concat(pieces, ignore_index=are_default)
    if is_sparse(first):
        from scipy.sparse import vstack

        return vstack(pieces)
    if is_instance(first, "pyarrow", "Table"):
        import pyarrow

        return pyarrow.concat_tables(map(pyarrow.table, pieces))
    import narwhals as nw

    return nw.concat(map(nw.from_native, pieces)).to_native()
