from typing import Any

from numpy.typing import NDArray

from fastreg._data.design import Floats

def correlate_columns(
    starts: NDArray[Any],
    rows: NDArray[Any],
    values: Floats,
    centres: Floats,
    vectors: Floats,
    sums: Floats,
    out: Floats,
) -> None: ...
