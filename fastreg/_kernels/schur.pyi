from collections.abc import Sequence
from typing import Any

from fastreg._base import Indices

class SchurComplement:
    def __init__(self, gram: Any, core: Indices, runs: Sequence[slice]) -> None: ...
