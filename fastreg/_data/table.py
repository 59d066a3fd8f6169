"""pandas, polars and Arrow tables, and arrays treated as tables, behind one interface."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fastreg._data.arrays import as_array, require_matrix_shape
from fastreg._data.columns import Column, Labels, Mask, read_column
from fastreg._data.names import Header, Name
from fastreg._data.sparse import is_sparse

_FEW_ROWS = 500


class Table(ABC):
    header: Header
    n_rows: int
    index: "pd.Index[Any] | None" = None

    @abstractmethod
    def values(self, name: Name) -> Any:
        """One column as a NumPy or pandas array."""

    @abstractmethod
    def matrix(self, names: Sequence[Name]) -> NDArray[Any] | None:
        """The columns as one float array, a view if possible. None unless all have a simple number dtype."""

    def column(self, name: Name, as_labels: bool = False) -> Column:
        return read_column(self.values(name), name, as_labels)

    def empty_rows(self, candidates: Mask) -> Mask:
        """Those of the candidate rows that have no value in any column."""
        for name in self.header.names:
            if not candidates.any():
                break
            candidates = candidates & np.asarray(pd.isna(self.values(name)))
        return candidates


class _PandasTable(Table):
    def __init__(self, frame: pd.DataFrame, named: bool = True) -> None:
        self._frame = frame
        self.header = Header(frame.columns.tolist(), named)
        self.n_rows = len(frame)
        self.index = frame.index if named else None

    def values(self, name: Name) -> Any:
        return unwrapped(self._frame[name])

    def matrix(self, names: Sequence[Name]) -> NDArray[Any] | None:
        positions = [self.header.positions[name] for name in names]
        all_dtypes = self._frame.dtypes.to_numpy()
        dtypes = set(all_dtypes[positions])
        if not all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
            return None
        precision = np.float32 if dtypes == {np.dtype(np.float32)} else np.float64
        run = slice(positions[0], positions[-1] + 1)
        is_run = names == self.header.names[run]
        if is_run and 2 * len(names) > len(all_dtypes) and set(all_dtypes) == dtypes:
            # Selecting columns costs pandas more than converting the few extra ones.
            matrix = self._frame.to_numpy(dtype=precision)[:, run]
        else:
            matrix = self._frame.iloc[:, run if is_run else positions].to_numpy(dtype=precision)
        return np.require(matrix, requirements="A")


class _PandasRow(_PandasTable):
    """A lone row to predict, read in one step. Taking each column from pandas costs five times as much."""

    @cached_property
    def _cells(self) -> tuple[NDArray[Any], NDArray[Any]]:
        return self._frame.iloc[0].to_numpy(), self._frame.dtypes.to_numpy()

    def values(self, name: Name) -> Any:
        (row, dtypes), position = self._cells, self.header.positions[name]
        if row.dtype != object:  # pandas has converted the cells to one type
            return super().values(name)
        cell, dtype = row[position : position + 1], dtypes[position]
        return cell.astype(dtype) if isinstance(dtype, np.dtype) and dtype.kind in "biuf" else cell


class _NarwhalsTable(Table):
    def __init__(self, frame: Any) -> None:
        self._frame = frame
        self.header = Header(frame.columns)
        self.n_rows = len(frame)

    def values(self, name: Name) -> Any:
        import narwhals as nw

        series = self._frame.get_column(name)
        dtype = series.dtype
        if dtype == nw.Categorical and series.implementation.is_pyarrow():
            return series.to_native().to_pandas().array
        if dtype in (nw.String, nw.Categorical, nw.Enum):
            text = series.cast(nw.String)
            # polars' Categorical has no order of its own: its codes depend on what the process saw before.
            labels = (
                list(dtype.categories) if dtype == nw.Enum else sorted(text.drop_nulls().unique().to_list())
            )
            return pd.Categorical.from_codes(_codes(text, labels), pd.Index(labels, dtype=object))
        if dtype.is_float() or dtype.is_decimal():
            return series.cast(nw.Float64).to_numpy()
        if (dtype.is_integer() or dtype == nw.Boolean) and not series.null_count():
            return series.to_numpy()
        return np.fromiter(series.to_list(), dtype=object, count=self.n_rows)

    def column(self, name: Name, as_labels: bool = False) -> Column:
        import narwhals as nw

        column = super().column(name, as_labels)
        if isinstance(column, Labels) and self._frame.get_column(name).dtype == nw.String:
            column.origin = "declared" if as_labels else "text"
        return column

    def matrix(self, names: Sequence[Name]) -> NDArray[Any] | None:
        schema = self._frame.schema
        if not all(schema[name].is_float() or schema[name].is_integer() for name in names):
            return None
        return np.array([self._frame.get_column(name).to_numpy() for name in names], dtype=np.float64).T


def _codes(text: Any, labels: list[str]) -> NDArray[Any]:
    import narwhals as nw

    if len(text) <= _FEW_ROWS or not labels:
        positions = {label: code for code, label in enumerate(labels)}
        return np.array([positions.get(label, -1) for label in text.to_list()], dtype=np.intp)
    return (
        text.replace_strict(labels, list(range(len(labels))), return_dtype=nw.Int32).fill_null(-1).to_numpy()
    )


def unwrapped(series: "pd.Series[Any]") -> Any:
    """A Series' own array, without a copy."""
    return series.values if isinstance(series.dtype, np.dtype) else series.array


def as_table(X: Any) -> Table | None:
    """X as a table, or None if it is not one."""
    if isinstance(X, pd.DataFrame):
        return _PandasTable(X)
    if isinstance(X, Table):
        return X
    library = type(X).__module__.partition(".")[0]
    if library not in ("polars", "pyarrow") or not hasattr(X, "columns" if library == "pyarrow" else "lazy"):
        return None
    import narwhals as nw

    if library == "pyarrow":
        Header(X.column_names)
        X = sys.modules["pyarrow"].table(X)
    frame = nw.from_native(X)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError("X is a lazy frame. Call collect() on it first.")
    return _NarwhalsTable(frame)


def as_table_to_predict(X: Any) -> Table | None:
    return _PandasRow(X) if isinstance(X, pd.DataFrame) and len(X) == 1 else as_table(X)


def array_as_table(X: Any) -> Table:
    """A dense array, with its columns called by position."""
    if is_sparse(X):
        raise ValueError(
            "X is a sparse matrix, whose columns are used as they are. An Encoder's options need a table or "
            "a dense array."
        )
    array = as_array(X, "X")
    require_matrix_shape(array.shape)
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    return _PandasTable(
        pd.DataFrame(array, dtype=object if array.dtype == object else None, copy=False), False
    )
