from fastreg._data.design import Floats
from fastreg._kernels.control import Control
from fastreg._kernels.loss import Loss

CLOSE_FIT_SHARE: float
SLOPE_ROUNDING: float

class PathSolver:
    def __init__(
        self,
        loss: Loss,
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
