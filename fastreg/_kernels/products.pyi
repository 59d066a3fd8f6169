from typing import Any

from numpy.typing import NDArray

from fastreg._base import Control, Floats, Indices

class CentredBlock:
    def __init__(
        self,
        dense: NDArray[Any],
        rows: Indices | slice,
        columns: Indices | slice,
        centres: Floats,
        root_weights: Floats | None,
        control: Control,
    ) -> None: ...
    def to_array(self) -> Floats: ...
    def combine(self, coefs: Floats, out: Floats) -> None: ...
    def correlate(self, vectors: Floats, out: Floats, squares: Floats | None = None) -> None: ...
    def last_gram_rows(self, count: int) -> Floats: ...
    def row_gram(self, scales: Floats) -> Floats: ...

def store_gram_rows(gram: Floats, slots: Indices, rows: Floats) -> None: ...
def correlate_columns(
    starts: NDArray[Any],
    rows: NDArray[Any],
    values: Floats,
    centres: Floats,
    vectors: Floats,
    sums: Floats,
    out: Floats,
) -> None: ...
