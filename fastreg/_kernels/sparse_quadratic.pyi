from typing import Any

from fastreg._base import Floats
from fastreg._kernels.quadratic import Quadratic
from fastreg._kernels.schur import SchurComplement

class SparseGramQuadratic(Quadratic):
    def __init__(
        self, gram: Any, hessian: SchurComplement, squares: Floats, correlations: Floats
    ) -> None: ...
