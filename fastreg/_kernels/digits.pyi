from fastreg._data.design import Floats

def points_below(
    share: float, residual_squares: Floats, target_squares: float, term_squares: Floats, coefs: Floats
) -> list[int]: ...
