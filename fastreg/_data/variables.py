"""What was learned about one column, and how new values of it are read."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from fastreg._data.columns import Label, Labels
from fastreg._data.design import Floats, Indices
from fastreg._data.names import Name
from fastreg._data.polynomials import Recurrence

UNSEEN = -1


@dataclass(frozen=True)
class Number:
    """A column of numbers or booleans."""

    name: Name
    degree: int = 1
    # None for plain powers.
    recurrence: Recurrence | None = None
    # What stands in for a missing value, when they are imputed.
    fill: float | None = None

    def basis(self, values: Floats) -> list[Floats]:
        if self.recurrence is not None:
            return self.recurrence.evaluate(values)
        powers = [values]
        for _ in range(1, self.degree):  # far quicker than pow
            powers.append(powers[-1] * values)
        return powers


class Coded(NamedTuple):
    """A column of labels matched to levels: row i has level `levels[codes[i]]`, which may be UNSEEN."""

    codes: Indices
    levels: Indices


@dataclass(frozen=True)
class Factor:
    """A column of labels."""

    name: Name
    levels: tuple[Label, ...]
    # The level that has no term, if one was dropped.
    baseline: int | None = None
    # Each level's share of the training weight, when unseen labels are averaged.
    shares: tuple[float, ...] | None = None

    @cached_property
    def _positions(self) -> dict[Label, int]:
        return {level: position for position, level in enumerate(self.levels)}

    @cached_property
    def _positions_by_meaning(self) -> dict[tuple[bool, Label], int]:
        positions: dict[tuple[bool, Label], int] = {}
        for position, level in enumerate(self.levels):
            key = (isinstance(level, str), _meaning(level))
            positions[key] = UNSEEN if key in positions else position
        return positions

    def match(self, column: Labels) -> Coded:
        return Coded(
            column.codes, np.array([self._position(label) for label in column.labels], dtype=np.intp)
        )

    def _position(self, label: Label) -> int:
        position = self._positions.get(label)
        if position is not None:
            return position
        # A CSV reader gives 20 in a file where the column is all digits, and "20" in one where it is not.
        return self._positions_by_meaning.get((not isinstance(label, str), _meaning(label)), UNSEEN)


def _meaning(label: Label) -> Label:
    """What a CSV reader would make of this label in a column of its like."""
    if not isinstance(label, str):
        return label
    if label.lower() in ("true", "false"):
        return label.lower() == "true"
    try:
        return int(label) if label.isdecimal() else float(label)
    except ValueError:
        return label


Variable: TypeAlias = Number | Factor
