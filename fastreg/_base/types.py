"""The types that the package passes around."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from scipy.sparse import csc_array, csr_array

Item = TypeVar("Item")
Result = TypeVar("Result")

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Sparse: TypeAlias = "csr_array | csc_array"
Name: TypeAlias = Hashable  # of a column
Selection: TypeAlias = Indices | slice  # of rows or columns
EVERYTHING = slice(None)
