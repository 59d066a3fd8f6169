"""Column names, as they are written in terms."""

from collections.abc import Container, Hashable, Iterable
from typing import Any

from fastreg._base.types import Name

_PADDING = " \t\r\n\u00a0\ufeff"


def title(name: Name, named: bool = True) -> str:
    """A column's name as it appears in terms. An array's columns are x0, x1 and so on."""
    return str(name).strip(_PADDING) if named else f"x{name}"


def is_tuple_name(given: Any, names: Container[Any]) -> bool:
    """Whether this is a tuple that names a column under a MultiIndex, and not one of values."""
    return isinstance(given, tuple) and all(isinstance(part, Hashable) for part in given) and given in names


def made_unique(texts: Iterable[str], reserved: Iterable[str] = ()) -> list[str]:
    taken, result = set(reserved), []
    for text in texts:
        candidate, copy = text, 1
        while candidate in taken:
            copy += 1
            candidate = f"{text} ({copy})"
        taken.add(candidate)
        result.append(candidate)
    return result
