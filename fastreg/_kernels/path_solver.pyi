from collections.abc import Sequence

from fastreg._base import Control, Floats
from fastreg._kernels.quadratic import Quadratic

CLOSE_FIT_SHARE: float
GRADIENT_ROUNDING: float

type _Fits = tuple[Floats, Floats, Floats, Floats]

class PathSolver:
    def __init__(
        self,
        quadratic: Quadratic,
        penalty: Sequence[Floats],
        stopping: tuple[float, int, bool],
        control: Control,
    ) -> None: ...
    def solve(self, alphas: Floats, known_alphas: Floats = ..., known_coefs: Floats = ...) -> _Fits: ...
    def refit(self, selected: Floats) -> _Fits: ...
