"""Dask collections whose rows come in another order each time they are computed.

A shuffle lies behind merge, set_index, sort_values and others. It fills each partition in the order in
which its inputs happen to finish.
"""

import re
import sys
from typing import Any

import numpy as np
import pandas as pd

# The tasks that hand out a shuffle's partitions. Their names are the same wherever one shuffle is shared.
_SHUFFLE_OUTPUT = re.compile(
    r"(?i)(?!(?:group|split)-).*(?:(?:disk|task|simple|p2p)shuffle|hash.?join(?!.?transfer)|shuffle.p2p)"
)
_SORTING = ("SortValues", "SetIndex")


def is_dask(X: Any) -> bool:
    return "dask" in sys.modules and type(X).__module__.startswith("dask.")


def shuffles_of(collection: Any) -> set[str]:
    """The names of the shuffles that it depends on. Anything in memory has none."""
    if not is_dask(collection):
        return set()
    names = {key[0] for key in collection.__dask_graph__() if isinstance(key, tuple)}
    return set(filter(_SHUFFLE_OUTPUT.match, map(str, names)))


def require_same_order(X: Any, values: Any, argument: str) -> None:
    """Rows can be paired by position only if both sides come out of the very same shuffles, or of none."""
    if shuffles_of(X) != shuffles_of(values):
        raise ValueError(
            f"X and {argument} cannot be paired by position: after a Dask merge, shuffle, set_index or "
            f"sort_values, each computation may put the rows in another order. Keep {argument} as a column "
            "of the frame and pass the column's name, or persist the frame first."
        )


def is_sorted(collection: Any) -> bool:
    steps = collection.expr.walk() if hasattr(collection, "expr") else ()
    return any(type(step).__name__ in _SORTING for step in steps)


def lasting_order(pieces: list[Any], was_sorted: bool) -> np.ndarray:
    """An order for the rows of one partition that depends only on what they hold."""
    frame = pd.concat([pd.DataFrame(piece).reset_index(drop=True) for piece in pieces], axis=1)
    index = getattr(pieces[0], "index", None)
    keys = [column for _, column in frame.items()] + ([index] if index is not None and index.name else [])
    # Sorting on a key without ties has fixed the order already, to that of the same table in memory.
    in_order = (key for key in keys if key.is_monotonic_increasing or key.is_monotonic_decreasing)
    if was_sorted and any(key.is_unique for key in in_order):
        return np.arange(len(frame))
    return pd.util.hash_pandas_object(frame, index=False).to_numpy().argsort(kind="stable")
