from scipy.sparse import csc_array

from fastreg._data.design import Floats

class Loss:
    @property
    def size(self) -> int: ...

class GramLoss(Loss):
    def __init__(self, products: Floats, squares: Floats, target: int) -> None: ...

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
