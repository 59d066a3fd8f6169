from fastreg._base import Indices

def connected_sets(
    first: Indices, second: Indices, n_first: int, n_second: int
) -> tuple[Indices, Indices]: ...
