"""Data that arrives in chunks, and one pass over them in order."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set, Sized
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
lazy import narwhals as nw
lazy from scipy.sparse import vstack

from fastreg._base import Workers, counted
from fastreg._data.tables.arrays import as_array
from fastreg._data.tables.columns import is_tuple_name
from fastreg._data.tables.shuffles import is_dask, require_same_order
from fastreg._data.tables.sparse import is_sparse, read_sparse
from fastreg._data.tables.table import in_memory, is_columnar, is_instance, is_query, take_rows

_TUPLE_FIELDS = ("y", "sample_weight")
_FORMS = "a table, a 2-D array, a sparse matrix, or a tuple (X, y) or (X, y, sample_weight)"
type Pieces = tuple[Any, ...]  # X, and perhaps y and the weights

_ENOUGH_ROWS = 4096
_MOST_POOLED = 512  # chunks


class Chunk(NamedTuple):
    X: Any
    given: dict[str, Any]  # each per-row argument: the name of a column of X, or values for these rows

    def copy(self) -> Chunk:
        """One that stays valid if the reader refills its buffers."""
        own = {name: copied(value) for name, value in self.given.items() if is_per_row(name, value, self.X)}
        return Chunk(copied(self.X), {**self.given, **own})


type Tasks[Result] = Iterable[Callable[[Chunk], Result]]
type Merge[Result] = Callable[[Result, Result], Result]


class Source(ABC):
    can_reread = False

    @abstractmethod
    def reduce[Result](self, tasks: Tasks[Result], merge: Merge[Result], workers: Workers) -> Result | None:
        """Give each chunk to the next task and merge the results, keeping their order. None without rows."""


class Stream(Source):
    """Chunks that are read one after another."""

    def __init__(self, chunks: Any, arguments: dict[str, Any]) -> None:
        for name, value in arguments.items():
            require_same_order(None, value, name)
        self._chunks, self._arguments = chunks, arguments
        self.can_reread = not isinstance(chunks, Iterator)

    def reduce[Result](self, tasks: Tasks[Result], merge: Merge[Result], workers: Workers) -> Result | None:
        workers.begin_stage(None, "rows")
        total, start = None, 0
        for chunk, task in zip(self, tasks, strict=False):
            stop = start + chunk.X.shape[0]
            try:
                total = task(chunk) if total is None else merge(total, task(chunk))
            except ValueError as error:
                error.add_note(f"This was found in rows {start:,} to {stop - 1:,} of the chunks.")
                raise
            workers.advance(stop - start)
            start = stop
        return total

    def __iter__(self) -> Iterator[Chunk]:
        """Without the empty chunks, and with small ones joined."""
        items = self._chunks if isinstance(self._chunks, Iterable) else self._chunks()
        if hasattr(items, "shape") or not isinstance(items, Iterable):
            raise TypeError(f"X is a function, so it must return chunks, not one {type(items).__name__}.")
        whole, start = {}, 0
        for X, *own in pooled(map(self._unpacked, items)):
            whole = {name: value for name, value in self._arguments.items() if is_per_row(name, value, X)}
            rows = slice(start, start := start + X.shape[0])
            arguments = self._arguments | {name: cut(value, rows, name) for name, value in whole.items()}
            carried = zip(_TUPLE_FIELDS, own, strict=False)
            yield Chunk(X, arguments | {name: value for name, value in carried if value is not None})
        for name, value in whole.items():
            require_used_up(value, start, name)

    def _unpacked(self, item: Any) -> tuple[Any, ...]:
        if not _is_chunk(item):
            raise TypeError(f"Each chunk must be {_FORMS}, but one is of type {type(item).__name__}.")
        X, *others = item if isinstance(item, tuple | list) else (item,)
        pieces = (in_memory(X), *others)
        for name, piece in zip(_TUPLE_FIELDS, pieces[1:], strict=False):
            if piece is not None and self._arguments.get(name) is not None:
                raise ValueError(f"The chunks are tuples that hold {name}, so leave out the argument {name}.")
        return pieces


class Single(Source):
    """One chunk, in any form that a fit in memory takes."""

    def __init__(self, X: Any, given: dict[str, Any]) -> None:
        self._chunk = Chunk(in_memory(X), given)

    def reduce[Result](self, tasks: Tasks[Result], merge: Merge[Result], workers: Workers) -> Result:
        workers.begin_stage(None, "rows")
        return next(iter(tasks))(self._chunk)


def is_chunked(X: Any) -> bool:
    """Whether X is a Dask collection, chunks or a function that returns them. A list of rows is not."""
    if type(X) is np.ndarray or isinstance(X, pd.DataFrame):
        return False
    if is_dask(X):
        return True
    if isinstance(X, Sequence):
        return len(X) > 0 and _is_chunk(X[0])
    if is_query(X) or hasattr(X, "shape") or hasattr(X, "__array__") or isinstance(X, Mapping | Set):
        return False
    return callable(X) or isinstance(X, Iterable)


def _is_chunk(item: Any) -> bool:
    X = item[0] if isinstance(item, tuple | list) and 1 <= len(item) <= 3 else item
    return is_query(X) or (not is_dask(X) and len(getattr(X, "shape", ())) == 2)


def is_per_row(name: str, value: Any, X: Any) -> bool:
    """Whether an argument has a value for each row, rather than naming columns of X, which is any chunk."""
    has_tuples = isinstance(value, list | tuple | pd.Index) and (is_dask(X) or isinstance(X, pd.DataFrame))
    columns = list(getattr(X, "columns", ())) if has_tuples else []
    if is_tuple_name(value, columns):
        return False
    if name == "y" and isinstance(value, list | tuple | pd.Index):
        return not all(isinstance(entry, str) or is_tuple_name(entry, columns) for entry in value)
    return isinstance(value, Sized) and not isinstance(value, str)


def cut(values: Any, rows: slice, name: str) -> Any:
    if rows.stop > len(values):
        raise _length_error(values, f"at least {rows.stop:,}", name)
    return getattr(values, "iloc", values)[rows]


def require_used_up(values: Any, n_rows: int, name: str) -> None:
    # A source without any rows has an error of its own.
    if n_rows and n_rows != len(values):
        raise _length_error(values, f"{n_rows:,}", name)


def no_rows() -> ValueError:
    return ValueError(
        "X has no rows (0 samples) in any chunk, and at least 1 is required. An iterator that has been read "
        "is empty: make a new one."
    )


def _length_error(values: Any, n_rows: str, name: str) -> ValueError:
    return ValueError(
        f"{name} has {counted(len(values), 'row')}, but the chunks of X have {n_rows}. Give a value for each "
        "row or the name of a column, or make each chunk a tuple (X, y) or (X, y, sample_weight)."
    )


def pooled(chunks: Iterable[Pieces]) -> Iterator[Pieces]:
    """Join small chunks, because reading one has a cost that does not depend on its length.

    Only neighbours with the same columns and dtypes are joined, so no value changes its meaning.
    """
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
        return vstack(pieces)
    if is_instance(first, "pyarrow", "Table"):
        import pyarrow

        return pyarrow.concat_tables(map(pyarrow.table, pieces))
    return nw.concat(map(nw.from_native, pieces)).to_native()
