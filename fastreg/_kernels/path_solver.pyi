from fastreg._base import Control, Floats
from fastreg._kernels.quadratic import Quadratic

CLOSE_FIT_SHARE: float
GRADIENT_ROUNDING: float

class PathSolver:
    def __init__(
        self,
        quadratic: Quadratic,
        l1: Floats,
        l2: Floats,
        lower: Floats,
        upper: Floats,
        tol: float,
        max_rounds: int,
        control: Control,
    ) -> None: ...
    def solve(
        self, alphas: Floats, known_alphas: Floats | None = None, known_coefs: Floats | None = None
    ) -> tuple[Floats, Floats, Floats, Floats]: ...
    def refit(self, selected: Floats) -> tuple[Floats, Floats, Floats, Floats]: ...
