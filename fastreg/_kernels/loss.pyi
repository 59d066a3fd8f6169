from scipy.sparse import csc_array

from fastreg._data.design import Floats
from fastreg._kernels.factor import Factor

class Loss:
    @property
    def size(self) -> int: ...

class GramLoss(Loss):
    def __init__(
        self, products: Floats, squares: Floats, target: int, factor: Factor | None = None
    ) -> None: ...

class ResidualLoss(Loss):
    def __init__(
        self,
        dense: Floats,
        sparse: csc_array,
        means: Floats,
        weight: float,
        curvatures: Floats,
        target: Floats,
        root_weights: Floats,
    ) -> None: ...

class SparseGramLoss(Loss):
    def __init__(
        self,
        gram: csc_array,
        means: Floats,
        weight: float,
        curvatures: Floats,
        correlations: Floats,
        total_squares: float,
    ) -> None: ...
