from fastreg._base import Floats, Sparse
from fastreg._base.types import Compressed
from fastreg._kernels.factor import CholeskyFactor

type _Statistics = tuple[Floats, float, Floats]

def compressed(matrix: Sparse) -> Compressed: ...

class Quadratic:
    size: int

class GramQuadratic(Quadratic):
    def __init__(
        self, products: Floats, squares: Floats, target: int, factor: CholeskyFactor = ...
    ) -> None: ...

class ResidualQuadratic(Quadratic):
    def __init__(
        self, dense: Floats, sparse: Sparse, statistics: _Statistics, target: Floats, root_weights: Floats
    ) -> None: ...
