"""The types that the package passes around, and those of its public arguments."""

import os
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    from scipy.sparse import csc_array, csr_array

Item = TypeVar("Item")
Result = TypeVar("Result")

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Sparse: TypeAlias = "csr_array | csc_array"
# The starts, indices and values of a CSR or CSC matrix, as the kernels take them.
Compressed: TypeAlias = tuple[Indices, NDArray[np.intc], Floats]
Name: TypeAlias = Hashable  # of a column
Selection: TypeAlias = Indices | slice  # of rows or columns
EVERYTHING = slice(None)


class Shaped(Protocol):
    """A pandas, polars or Arrow table or column, a sparse matrix, a Dask collection or a DuckDB query."""

    @property
    def shape(self) -> tuple[Any, ...]: ...


class Splitter(Protocol):
    """As scikit-learn's `KFold` and the like."""

    def split(self, X: Any, y: Any, groups: Any, /) -> Iterable[tuple[ArrayLike, ArrayLike]]: ...


ColumnName: TypeAlias = str | int | tuple[Hashable, ...]
InMemoryData: TypeAlias = ArrayLike | Shaped
Chunks: TypeAlias = Iterable[InMemoryData | tuple[InMemoryData | None, ...]]
Data: TypeAlias = InMemoryData | Chunks | Callable[[], Chunks]
# A value for each row, or the name of the column of X that has them. For y, also a list of names.
RowValues: TypeAlias = InMemoryData | ColumnName | Sequence[ColumnName] | None
Folds: TypeAlias = float | InMemoryData | Splitter | Iterable[tuple[ArrayLike, ArrayLike]]
Seed: TypeAlias = "int | np.random.Generator | np.random.RandomState | None"
PerTerm: TypeAlias = ArrayLike | Mapping[Any, float] | None
Bounds: TypeAlias = tuple[PerTerm, PerTerm] | Mapping[Any, tuple[float | None, float | None]] | None
Standardize: TypeAlias = bool | Literal["all"]
ShowProgress: TypeAlias = bool | Literal["auto"]
FilePath: TypeAlias = str | os.PathLike[str]
