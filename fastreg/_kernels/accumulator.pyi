from typing import Any

from numpy.typing import NDArray

from fastreg._base import Control, Floats, Indices

CONSTANT_SHARE: float

def origin_of(dense: NDArray[Any], rows: Indices | slice, weights: Floats | None) -> Floats: ...
def sum_moments(
    dense: NDArray[Any],
    sparse: tuple[Any, ...] | None,
    targets: Floats,
    weights: Floats | None,
    rows: Indices | slice,
    edges: Indices,
    control: Control,
) -> tuple[Floats, Floats, Floats, Floats, Floats]: ...
def merge_products(first: Floats, second: Floats, sign: float, gap: Floats, scale: float) -> Floats: ...
