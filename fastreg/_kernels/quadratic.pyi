from scipy.sparse import csc_array

from fastreg._base import Floats
from fastreg._kernels.factor import CholeskyFactor

class Quadratic:
    @property
    def size(self) -> int: ...

class GramQuadratic(Quadratic):
    def __init__(
        self, products: Floats, squares: Floats, target: int, factor: CholeskyFactor | None = None
    ) -> None: ...

class ResidualQuadratic(Quadratic):
    def __init__(
        self,
        dense: Floats,
        sparse: csc_array,
        means: Floats,
        weight: float,
        hessian_diagonal: Floats,
        target: Floats,
        root_weights: Floats,
    ) -> None: ...

class SparseGramQuadratic(Quadratic):
    def __init__(
        self,
        gram: csc_array,
        means: Floats,
        weight: float,
        hessian_diagonal: Floats,
        correlations: Floats,
        total_squares: float,
    ) -> None: ...
