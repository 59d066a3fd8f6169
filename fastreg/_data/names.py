"""Column names: finding the one a user means, and writing it in a term."""

import re
from collections.abc import Container, Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any, TypeAlias

from fastreg._data.errors import quoted, suggestion

Name: TypeAlias = Hashable

_PADDING = " \t\r\n\u00a0\ufeff"
_HEADERLESS = re.compile(r"(Unnamed: \d+(\.\d+)?|_duplicated_\d+|__index_level_\d+__)?")
_SEPARATORS = ";\t|,"


def title(name: Name, named: bool = True) -> str:
    """A column's name as it appears in terms. An array's columns are x0, x1 and so on."""
    return str(name).strip(_PADDING) if named else f"x{name}"


def is_headerless(name: Name) -> bool:
    """Whether this is the name that a reader gives to a column, or Arrow to a pandas index, that had none."""
    return isinstance(name, str) and _HEADERLESS.fullmatch(title(name)) is not None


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


class Header:
    """The names of a table's columns, or the positions of an array's."""

    def __init__(self, names: Sequence[Any], named: bool = True) -> None:
        self.names = names
        self.named = named
        self.positions = {name: position for position, name in enumerate(names)}
        if len(self.positions) < len(names):
            repeated = {name: None for position, name in enumerate(names) if self.positions[name] != position}
            raise ValueError(
                f"X has duplicate column names: {quoted(repeated)}. Rename or drop the extra columns."
            )

    @cached_property
    def _by_title(self) -> dict[str, list[Name]]:
        matches: dict[str, list[Name]] = {}
        for name in self.names:
            matches.setdefault(title(name, self.named), []).append(name)
        return matches

    def find(self, name: Name, role: str) -> Name:
        """The column called `name`, whatever padding a file left around either."""
        if name in self.positions:
            return self.names[self.positions[name]]
        matches = self._by_title.get(title(name), [])
        if len(matches) != 1:
            raise ValueError(f"There is no column {name!r} ({role}). {self._hint(name)}")
        return matches[0]

    def _hint(self, wanted: Name) -> str:
        for name in self.names:
            for separator in _SEPARATORS:
                if title(wanted) in [title(part).strip('"') for part in str(name).split(separator)]:
                    return f"The header {quoted([name])} was not split: read the file with sep={separator!r}."
        hint = suggestion(wanted, self.names if self.named else self._by_title)
        if len(self.names) == 1 or sum(map(is_headerless, self.names)) >= len(self.names) / 2:
            hint += " If the file has lines above its header, read it with skiprows."
        return hint
