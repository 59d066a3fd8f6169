"""The types that the package passes around, and those of its public arguments."""

import os
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray
lazy from scipy.sparse import csc_array, csr_array

type Floats = NDArray[np.float64]
type Indices = NDArray[np.intp]
type Mask = NDArray[np.bool_]
# A dataclass's fields use these names, because it would import SciPy's to read their types.
type ByRow = csr_array
type ByColumn = csc_array
type Sparse = ByRow | ByColumn
# The starts, indices and values of a CSR or CSC matrix, as the kernels take them.
type Compressed = tuple[Indices, NDArray[np.intc], Floats]
type Name = Hashable  # of a column
type Selection = Indices | slice  # of rows or columns
EVERYTHING = slice(None)


class Shaped(Protocol):
    """A pandas, polars or Arrow table or column, a sparse matrix, a Dask collection or a DuckDB query."""

    @property
    def shape(self) -> tuple[Any, ...]: ...


class Splitter(Protocol):
    """As scikit-learn's `KFold` and the like."""

    def split(self, X: Any, y: Any, groups: Any, /) -> Iterable[tuple[ArrayLike, ArrayLike]]: ...


type ColumnName = str | int | tuple[Hashable, ...]
type InMemoryData = ArrayLike | Shaped
type Chunks = Iterable[InMemoryData | tuple[InMemoryData | None, ...]]
type Data = InMemoryData | Chunks | Callable[[], Chunks]
# A value for each row, or the name of the column of X that has them. For y, also a list of names.
type RowValues = InMemoryData | ColumnName | Sequence[ColumnName] | None
type Folds = float | InMemoryData | Splitter | Iterable[tuple[ArrayLike, ArrayLike]]
type Seed = int | np.random.Generator | np.random.RandomState | None
type PerTerm = ArrayLike | Mapping[Any, float] | None
type Bounds = tuple[PerTerm, PerTerm] | Mapping[Any, tuple[float | None, float | None]] | None
type Standardize = bool | Literal["all"]
type ShowProgress = bool | Literal["auto"]
type FilePath = str | os.PathLike[str]
