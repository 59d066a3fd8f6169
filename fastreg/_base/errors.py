"""The pieces that error messages and warnings are made of."""

import difflib
import functools
import inspect
import sys
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

_MOST_SHOWN = 10
_LONGEST_SHOWN = 60


class NotFittedError(ValueError, AttributeError):
    """An estimator or encoder was used before `fit`."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _not_fitted_error, self.args


class ConvergenceWarning(UserWarning):
    """A fit ended with a duality gap above `tol`."""


class RowsGoneError(ValueError):
    """The fit needs rows that were seen only in passing, and cannot be read again."""


def not_fitted(unfitted: object) -> NotFittedError:
    return _not_fitted_error(f"This {type(unfitted).__name__} is not fitted yet. Call fit first.")


def _not_fitted_error(message: str) -> NotFittedError:
    """Code that has loaded scikit-learn expects to catch scikit-learn's class."""
    exceptions = sys.modules.get("sklearn.exceptions")
    return (NotFittedError if exceptions is None else _joined_with(exceptions.NotFittedError))(message)


@functools.cache
def _joined_with(other: type) -> type[NotFittedError]:
    return type("NotFittedError", (NotFittedError, other), {"__module__": __name__})


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line of the user's code that called the package."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("fastreg."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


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
