"""Refuses a target that is still among the predictors, as it stands or transformed."""

from collections.abc import Container

import numpy as np

from fastreg._base import Floats, Name
from fastreg._data.arguments import Arguments
from fastreg._data.tables.columns import Column, Numbers
from fastreg._data.tables.table import Table

_FEWEST_ROWS = 4  # fewer often fall into the same order by chance


def refuse_leaked_target(table: Table, arguments: Arguments, predictors: Container[Name]) -> None:
    """A Series keeps its name through np.log and the like, so only a column of that name is compared."""
    for name, target in zip(arguments.target_names or [], arguments.targets.T, strict=False):
        if name in predictors and table.n_rows > 1 and _determines(table.column(name), target):
            raise ValueError(
                f"y is also column {name!r} of X, or was made from it, so it would predict itself. Drop the "
                f"column from X, or pass y={name!r}. If y is another quantity, give it another name."
            )


def _determines(column: Column, target: Floats) -> bool:
    """Whether the target is a recoding of the labels, or rises or falls with the numbers throughout."""
    values = column.values if isinstance(column, Numbers) else column.codes
    if isinstance(column, Numbers) and np.array_equal(values, target, equal_nan=True):
        return True
    present = ~column.missing() & np.isfinite(target)
    values, target = values[present], target[present]
    order = values.argsort()
    steps, is_tie = np.diff(target[order]), np.diff(values[order]) == 0
    if len(values) < _FEWEST_ROWS or not steps.any() or steps[is_tie].any():
        return False
    if not isinstance(column, Numbers):
        return bool(is_tie.any())
    is_monotonic = bool(steps.min() >= 0 or steps.max() <= 0)
    return is_monotonic and not (_leads(target, values) or _leads(values, target))


def _leads(later: np.ndarray, earlier: np.ndarray) -> bool:
    """Whether one series is the other some rows on. Under a steady trend, that keeps its order too."""
    lag = int(np.argmax(earlier == later[0]))
    return 0 < lag < len(later) - 1 and np.array_equal(later[:-lag], earlier[lag:])
