"""The numeric form that every input is reduced to."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from scipy.sparse import csc_array, csr_array

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Sparse: TypeAlias = "csr_array | csc_array"


@dataclass(slots=True)
class Design:
    """A dense block of columns beside a sparse one. Both may be the caller's memory: never write to them."""

    # float32 or float64, aligned and in native byte order, with any strides. It may have no columns.
    dense: NDArray[Any]
    # float64 and finite, with valid, sorted indices and no duplicate entries.
    sparse: "Sparse | None" = None
    # The term that each stored column holds, dense columns first. None when they are in term order.
    positions: Indices | None = None

    @property
    def n_rows(self) -> int:
        return self.dense.shape[0]

    @property
    def n_terms(self) -> int:
        return self.dense.shape[1] + (0 if self.sparse is None else self.sparse.shape[1])

    def to_term_order(self, by_column: NDArray[Any]) -> NDArray[Any]:
        """Reorder the last axis from stored columns to terms."""
        return by_column if self.positions is None else by_column[..., np.argsort(self.positions)]
