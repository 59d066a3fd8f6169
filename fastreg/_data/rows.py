"""The one rule for which rows are left out. Every method treats them as if they had been deleted.

A row is left out if it is wholly empty, if its weight is 0, or, under missing="drop", if it has a gap in a
predictor or in any per-row argument.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from fastreg._base.errors import joined, warn
from fastreg._base.types import Indices, Mask, Name
from fastreg._data.arguments import Arguments
from fastreg._data.tables.table import Table


@dataclass(frozen=True)
class LeftOut:
    """How many rows were left out, and why. Wholly empty rows are not counted."""

    n_weightless: int = 0
    n_dropped: int = 0
    # How many of the dropped rows have a gap in each column or argument.
    gaps: Counter[Name] = field(default_factory=Counter)

    def merge(self, other: "LeftOut") -> "LeftOut":
        counts = (self.n_weightless + other.n_weightless, self.n_dropped + other.n_dropped)
        return LeftOut(*counts, self.gaps + other.gaps)

    def require_rows(self, n_kept: int) -> None:
        if n_kept:
            return
        if self.n_dropped:
            raise ValueError(
                f'Every one of the {self.n_dropped:,} rows has a missing value, so missing="drop" leaves '
                f"none. {self._advice()}"
            )
        if self.n_weightless:
            raise ValueError("sample_weight is zero in every row. At least one weight must be positive.")
        raise ValueError("X has no rows (0 samples), and at least 1 is required.")

    def warn_if_most(self, n_kept: int) -> None:
        if self.n_dropped > n_kept:
            warn(f'missing="drop" leaves {n_kept:,} of {n_kept + self.n_dropped:,} rows. {self._advice()}')

    def _advice(self) -> str:
        columns = joined([f"{name!r} ({count:,})" for name, count in self.gaps.most_common()])
        return f'The most gaps are in {columns}. Exclude such columns, or use missing="impute".'


NONE_LEFT_OUT = LeftOut()


def choose_rows(
    table: Table | None, arguments: Arguments, missing: str, gaps: Mapping[Name, Mask] | None = None
) -> tuple[Indices | None, LeftOut]:
    """The positions of the rows that count, or None if all do. `gaps` are those of the predictors.

    `table` may be None if it is known to have no empty row.
    """
    weights = arguments.weights
    if table is None and missing != "drop" and (weights is None or weights.all()):
        return None, NONE_LEFT_OUT
    kept = np.ones(len(arguments.targets), dtype=bool) if table is None else ~arguments.empty_rows(table)
    n_filled = np.count_nonzero(kept)
    if weights is not None:
        kept &= weights != 0
    n_weighted, counts = np.count_nonzero(kept), Counter[Name]()
    if missing == "drop":
        gaps = {**(gaps or {}), **arguments.gaps()}
        counts.update({name: int(np.count_nonzero(rows & kept)) for name, rows in gaps.items()})
        for rows in gaps.values():
            kept &= ~rows
    left_out = LeftOut(int(n_filled - n_weighted), int(n_weighted - np.count_nonzero(kept)), +counts)
    return None if kept.all() else np.flatnonzero(kept), left_out
