"""The pieces that error messages and warnings are made of."""

import difflib
from collections.abc import Callable, Iterable, Sequence
from typing import Any

_MOST_SHOWN = 10
_LONGEST_SHOWN = 60


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def joined(items: Sequence[Any], describe: Callable[[Any], str] = str) -> str:
    hidden = len(items) - _MOST_SHOWN
    return ", ".join(map(describe, items[:_MOST_SHOWN])) + (f" and {hidden:,} more" if hidden > 0 else "")


def quoted(values: Iterable[Any]) -> str:
    """The first few values, as Python would write them."""
    return joined(list(values), _shown)


def _shown(value: Any) -> str:
    text = "<NA>" if value is None else repr(value)
    return text if len(text) <= _LONGEST_SHOWN else text[:_LONGEST_SHOWN] + "..."


def suggestion(name: Any, candidates: Iterable[Any]) -> str:
    """A sentence that offers the nearest name, or else the names there are."""
    by_spelling = {str(candidate).casefold(): candidate for candidate in candidates}
    if nearest := difflib.get_close_matches(str(name).casefold(), by_spelling, n=1):
        return f"Did you mean {by_spelling[nearest[0]]!r}?"
    return f"The names are {quoted(by_spelling.values())}."


def invalid(name: str, value: Any, wanted: str) -> ValueError:
    return ValueError(f"{name} must be {wanted}, not {quoted([value])}.")
