"""pandas, polars and Arrow tables, and arrays treated as tables, behind one interface."""

import sys
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Container, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import infer_dtype
lazy import narwhals as nw

from fastreg._base import Indices, Mask, Name, quoted
from fastreg._data.tables.arrays import as_array, require_matrix_shape
from fastreg._data.tables.columns import Column, Labels, from_dictionary, lone_category, read_column, title
from fastreg._data.tables.diagnosis import explain_missing_column
from fastreg._data.tables.sparse import is_sparse, read_sparse

_FEW_ROWS = 500
_NARROW_FLOATS = ("float16", "float32")
_MANY_COLUMNS, _MOST_COPIED_ROWS = 32, 10_000


class Header:
    """The names of a table's columns, or the positions of an array's."""

    def __init__(self, names: Sequence[Any], named: bool = True) -> None:
        self.names = names
        self.named = named
        self.positions = {name: position for position, name in enumerate(names)}
        if len(self.positions) < len(names):
            repeated = {name: None for position, name in enumerate(names) if self.positions[name] != position}
            raise ValueError(
                f"X has duplicate column names: {quoted(repeated)}. Rename or drop the extra columns."
            )

    @cached_property
    def _by_title(self) -> dict[str, list[Name]]:
        matches: dict[str, list[Name]] = {}
        for name in self.names:
            matches.setdefault(title(name, self.named), []).append(name)
        return matches

    def find(self, name: Name, role: str) -> Name:
        """The column called `name`, whatever padding a file left around either."""
        if name in self.positions:
            return self.names[self.positions[name]]
        matches = self._by_title.get(title(name), [])
        if len(matches) != 1:
            hint = explain_missing_column(name, self.names if self.named else list(self._by_title))
            raise ValueError(f"There is no column {name!r} ({role}). {hint}")
        return matches[0]


class Table(ABC):
    header: Header
    n_rows: int
    index: pd.Index[Any] | None = None
    stored_index: Sequence[Name] = ()  # the columns in which Arrow or Parquet stored a pandas index

    @abstractmethod
    def values(self, name: Name) -> Any:
        """One column as a NumPy or pandas array."""

    @abstractmethod
    def matrix(self, names: Sequence[Name]) -> NDArray[Any] | None:
        """The columns as one float array, a view if possible. None unless all have a simple number dtype."""

    @abstractmethod
    def precisions(self) -> dict[Name, float]:
        """The machine epsilon of each column that is held in a float narrower than float64."""

    def column(self, name: Name, as_labels: bool = False) -> Column:
        return read_column(self.values(name), name, as_labels)

    def columns(self, names: Sequence[Name], labels: Container[Name]) -> list[Column]:
        """`labels` are those to read as labels whatever their dtype."""
        return [self.column(name, name in labels) for name in names]

    def empty_rows(self, candidates: Mask) -> Mask:
        """Those of the candidate rows that have no value in any column."""
        for name in self.header.names:
            if not candidates.any():
                break
            candidates = candidates & self.gaps(name)
        return candidates

    def gaps(self, name: Name) -> Mask:
        values = self.values(name)
        if infer_dtype(values, skipna=True) in ("string", "categorical"):  # blank text is a gap too
            return read_column(values, name, as_labels=True).missing()
        return np.asarray(pd.isna(values))


class _PandasTable(Table):
    def __init__(self, frame: pd.DataFrame, named: bool = True) -> None:
        self._frame = frame
        self.header = Header(frame.columns.tolist(), named)
        self.n_rows = len(frame)
        self.index = frame.index if named else None

    def values(self, name: Name) -> Any:
        return unwrapped(self._frame[name])

    def columns(self, names: Sequence[Name], labels: Container[Name]) -> list[Column]:
        if len(names) < _MANY_COLUMNS or self.n_rows > _MOST_COPIED_ROWS:
            return super().columns(names, labels)
        # Copying short columns together costs less than asking pandas for each.
        dtypes, by_dtype = self._frame.dtypes.tolist(), defaultdict(list)
        for name in names:
            position = self.header.positions[name]
            by_dtype[dtypes[position]].append(position)
        arrays: dict[Name, Any] = {}
        for dtype, positions in by_dtype.items():
            if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
                block = self._frame.iloc[:, positions].to_numpy().T
                arrays.update(zip(map(self.header.names.__getitem__, positions), block, strict=True))
        values = (arrays[name] if name in arrays else self.values(name) for name in names)
        return [read_column(own, name, name in labels) for own, name in zip(values, names, strict=True)]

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

    def precisions(self) -> dict[Name, float]:
        dtypes = zip(self.header.names, self._frame.dtypes.tolist(), strict=True)
        return {name: precision for name, dtype in dtypes if (precision := _precision(dtype))}


class _PandasRow(_PandasTable):
    """A lone row to predict, read in one step. Taking each column from pandas costs five times as much."""

    @cached_property
    def _cells(self) -> tuple[NDArray[Any], NDArray[Any]] | None:
        """The cells and their columns' dtypes. None if pandas converts the cells to one type, or fails to."""
        try:
            row = self._frame.iloc[0]
        except ValueError:
            return None
        return (row.to_numpy(), self._frame.dtypes.to_numpy()) if row.dtype == object else None

    def values(self, name: Name) -> Any:
        if self._cells is None:
            return super().values(name)
        (row, dtypes), position = self._cells, self.header.positions[name]
        cell, dtype = row[position : position + 1], dtypes[position]
        if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
            return cell.astype(dtype)
        # What a date or an interval means depends on the dtype around it.
        return cell if isinstance(cell[0], str | int | float | np.number) else super().values(name)

    def column(self, name: Name, as_labels: bool = False) -> Column:
        values = self.values(name)
        if isinstance(values, pd.Categorical):
            return lone_category(values)
        return read_column(values, name, as_labels)


class _NarwhalsTable(Table):
    """Each call to narwhals costs more than converting a short column, so there are as few as possible."""

    def __init__(self, frame: Any, stored_index: Sequence[Name] = ()) -> None:
        self._frame = frame
        self.header = Header(frame.columns)
        self.n_rows = len(frame)
        self.stored_index = stored_index

    def values(self, name: Name) -> Any:
        series = self._frame.get_column(name)
        return _narwhals_values(series, series.dtype, self.n_rows)

    def column(self, name: Name, as_labels: bool = False) -> Column:
        series = self._frame.get_column(name)
        dtype = series.dtype
        if not as_labels and _has_numpy_type(dtype):  # as labels, whole numbers must not pass through floats
            return read_column(series.to_native().to_numpy(), name)
        column = read_column(_narwhals_values(series, dtype, self.n_rows), name, as_labels)
        if isinstance(column, Labels) and not _has_order(series, dtype):
            column.origin = "text" if type(dtype).__name__ == "String" and not as_labels else "declared"
        return column

    def matrix(self, names: Sequence[Name]) -> NDArray[Any] | None:
        columns = []
        for name in names:
            series = self._frame.get_column(name)
            if not _has_numpy_type(series.dtype):
                return None
            columns.append(series.to_native().to_numpy())
        return np.array(columns, dtype=np.float64).T

    def precisions(self) -> dict[Name, float]:
        kinds = {name: type(dtype).__name__.lower() for name, dtype in self._frame.schema.items()}
        return {name: _precision(np.dtype(kind)) for name, kind in kinds.items() if kind in _NARROW_FLOATS}

    def native_rows(self, rows: Indices) -> Any:
        return self._frame[rows].to_native()


def _precision(dtype: Any) -> float:
    """0 unless this is a NumPy or pandas dtype of floats narrower than float64."""
    plain = getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype))
    return float(np.finfo(plain).eps) if dtype.kind == "f" and plain.itemsize < 8 else 0.0


def _has_numpy_type(dtype: Any) -> bool:
    return bool(dtype.is_float() or (dtype.is_integer() and not type(dtype).__name__.endswith("128")))


def _has_order(series: Any, dtype: Any) -> bool:
    """polars' Categorical has no order of its own: its codes depend on what the process saw before."""
    kind = type(dtype).__name__
    return kind == "Enum" or (kind == "Categorical" and series.implementation.is_pyarrow())


def _narwhals_values(series: Any, dtype: Any, n_rows: int) -> Any:
    if dtype.is_float() or ((_has_numpy_type(dtype) or dtype == nw.Boolean) and not series.null_count()):
        return series.to_native().to_numpy()
    if dtype.is_decimal():
        return series.cast(nw.Float64).to_numpy()
    if _has_order(series, dtype) or (n_rows > _FEW_ROWS and isinstance(dtype, nw.String | nw.Categorical)):
        return _categorical(series, dtype)
    return np.fromiter(series.to_list(), dtype=object, count=n_rows)


def _categorical(series: Any, dtype: Any) -> pd.Categorical:
    if series.implementation.is_pyarrow():
        values = from_dictionary(series.to_native().dictionary_encode())
        is_text = isinstance(dtype, nw.String)
        return values.reorder_categories(sorted(values.categories)) if is_text else values
    if isinstance(dtype, nw.Enum):
        labels = list(dtype.categories)
    else:
        labels = sorted(label for label in series.unique().to_list() if label is not None)
    codes = series.cast(nw.Enum(labels)).to_native().to_physical().cast(int).fill_null(-1).to_numpy()
    return pd.Categorical.from_codes(codes, pd.Index(labels, dtype=object))


def unwrapped(series: pd.Series[Any]) -> Any:
    """A Series' own array, without a copy, unless it is an Arrow dictionary."""
    if isinstance(dtype := series.dtype, np.dtype):
        return series.values
    values: Any = series.array
    is_dictionary = isinstance(dtype, pd.ArrowDtype) and hasattr(dtype.pyarrow_dtype, "index_type")
    return from_dictionary(values.__arrow_array__()) if is_dictionary else values


def is_query(X: Any) -> bool:
    return type(X).__name__ == "DuckDBPyRelation"


def in_memory(X: Any) -> Any:
    """The frame inside a narwhals wrapper, or a DuckDB query's result: each run may order it differently."""
    if type(X) is np.ndarray:
        return X
    if type(X).__module__.startswith("narwhals."):
        X = X.to_native()
    return X.df() if is_query(X) else X


def as_table(X: Any) -> Table | None:
    """X as a table, or None if it is not one."""
    if isinstance(X, Table):
        return X
    if isinstance(X := in_memory(X), pd.DataFrame):
        return _PandasTable(X)
    if is_instance(X, "polars", "LazyFrame"):
        raise TypeError("X is a lazy frame. Call collect() on it first.")
    if not is_columnar(X):
        return None
    if is_instance(X, "polars", "DataFrame"):
        return _NarwhalsTable(nw.from_native(X))
    Header(X.column_names)
    # An index that only numbers the rows is described there by a dict, and has no column.
    index = (X.schema.pandas_metadata or {}).get("index_columns", ())
    frame = nw.from_native(sys.modules["pyarrow"].table(X))
    return _NarwhalsTable(frame, [name for name in index if isinstance(name, str)])


def is_columnar(X: Any) -> bool:
    """Whether X is a polars or Arrow table."""
    return is_instance(X, "polars", "DataFrame") or is_instance(X, "pyarrow", "Table", "RecordBatch")


def is_instance(X: Any, library: str, *classes: str) -> bool:
    # Nobody can hold an object of a library without having imported it.
    module = sys.modules.get(library)
    return module is not None and isinstance(X, tuple(getattr(module, name) for name in classes))


def take_rows(X: Any, rows: Indices) -> Any:
    """Some rows of a table or matrix, in its own library."""
    if isinstance(X, pd.DataFrame | pd.Series):
        return X.iloc[rows]
    if isinstance(table := as_table(X), _NarwhalsTable):
        return table.native_rows(rows)
    return read_sparse(X, rows) if is_sparse(X) else as_array(X, "X")[rows]


def precisions_of(X: Any) -> dict[Name, float]:
    """As `Table.precisions`, for a matrix too."""
    if (table := as_table(X)) is not None:
        return table.precisions()
    precision = _precision(X.dtype) if isinstance(X, np.ndarray) or is_sparse(X) else 0
    return dict.fromkeys(range(X.shape[1]), precision) if precision else {}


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
    frame = pd.DataFrame(array, dtype=object if array.dtype == object else None, copy=False)
    return _PandasTable(frame, named=False)
