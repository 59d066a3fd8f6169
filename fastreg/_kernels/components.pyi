from typing import Any

from fastreg._base import Indices

def connected_sets(first: Any, second: Any) -> tuple[Indices, Indices]: ...
