"""What was learned about one column, and how new values of it are read."""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, TypeAlias

import numpy as np

from fastreg._base import Floats, Indices, Name, lazy
from fastreg._data.encoding.polynomials import Recurrence
from fastreg._data.tables.columns import Label, Labels, merged_labels

UNSEEN = -1

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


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

    @lazy
    def positions(self) -> dict[Label, int]:
        return {level: position for position, level in enumerate(self.levels)}

    @lazy
    def _positions_by_meaning(self) -> dict[tuple[bool, Hashable], int]:
        positions: dict[tuple[bool, Hashable], int] = {}
        for position, level in enumerate(self.levels):
            key = (isinstance(level, str), _meaning(level))
            positions[key] = UNSEEN if key in positions else position
        return positions

    @lazy
    def _have_zones(self) -> set[bool]:
        """For the levels that are times, whether they have a time zone."""
        meanings = (meaning for _, meaning in self._positions_by_meaning)
        return {time.tzinfo is not None for time in meanings if isinstance(time, datetime)}

    def match(self, column: Labels) -> Coded:
        return Coded(column.codes, np.array(list(map(self._position, column.labels)), dtype=np.intp))

    def require_one_zone(self) -> None:
        """Chunks in different time zones would make two levels of one instant."""
        is_zoned = isinstance(time := _meaning(self.levels[0]), datetime) and time.tzinfo is not None
        if is_zoned and UNSEEN in self._positions_by_meaning.values():
            raise ValueError(
                f"Column {self.name!r} has the same instants in several time zones. Convert it to one."
            )

    def _position(self, label: Label) -> int:
        position = self.positions.get(label)
        if position is not None:
            return position
        meaning = _meaning(label)
        if not isinstance(meaning, datetime):
            # A CSV reader gives 20 in a file where the column is all digits, and "20" in one where it is not.
            return self._positions_by_meaning.get((not isinstance(label, str), meaning), UNSEEN)
        if self._have_zones == {meaning.tzinfo is None}:
            raise ValueError(
                f"Column {self.name!r} has a time zone in the training data or in these rows, but not in "
                f"both, so {label!r} cannot be matched. Add or remove it with tz_localize."
            )
        return self._positions_by_meaning.get((True, meaning), UNSEEN)


def with_one_spelling(column: Labels) -> Labels:
    """Where text and other labels are mixed, as in two files joined, all become text: 1 and "1" are one."""
    if str not in (kinds := set(map(type, column.labels))) or kinds <= {str, type(None)}:
        return column
    texts = Factor("", tuple(label for label in column.labels if isinstance(label, str)))
    labels = [
        label if label is None else str(label) if level == UNSEEN else texts.levels[level]
        for label, level in zip(column.labels, texts.match(column).levels.tolist(), strict=True)
    ]
    return merged_labels(column.codes, labels, column.origin)


def _meaning(label: Label) -> Hashable:
    """What a CSV reader would make of this label in a column of its like."""
    if not isinstance(label, str):
        return label
    if label.lower() in ("true", "false"):
        return label.lower() == "true"
    try:
        if _ISO_DATE.match(label):
            return datetime.fromisoformat(label)
        return int(label) if label.isdecimal() else float(label)
    except ValueError:
        return label


Variable: TypeAlias = Number | Factor
