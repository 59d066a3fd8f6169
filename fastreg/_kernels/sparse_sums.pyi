from typing import Any

from fastreg._base import Control, Floats, Indices, Selection
from fastreg._base.types import Compressed

def disjoint_runs(by_row: Compressed, n_columns: int) -> Indices: ...
def sum_border(
    by_row: Compressed, n_columns: int, data: tuple[Any, ...], rows: Selection, centres: Floats
) -> Floats: ...

class GramWriter:
    def __init__(self, n_dense: int, n_sparse: int, disjoint: slice, capacity: int) -> None: ...
    def write(
        self,
        by_row: Compressed,
        by_column: Compressed,
        weights: Floats,
        corner: Floats,
        border: Floats,
        control: Control,
    ) -> tuple[Floats, Any, Any]: ...
