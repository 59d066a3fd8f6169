from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from fastreg._base import Control, Floats, Indices, Selection

CONSTANT_SHARE: float

def origin_of(dense: NDArray[Any], rows: Indices | slice, weights: Floats | None) -> Floats: ...
def sum_moments(
    data: Sequence[Any], rows: Selection, edges: Indices | list[int], control: Control
) -> Sequence[Floats]: ...
def merge_products(first: Floats, second: Floats, sign: float, gap: Floats, scale: float) -> Floats: ...
