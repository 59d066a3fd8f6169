"""The package's own errors and warnings."""

import functools
import inspect
import sys
import warnings
from typing import Any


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
