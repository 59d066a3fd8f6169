"""What was learned about each column, and the terms that it and its interactions make."""

import math
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fastreg._base import Floats, Indices, Mask, Name
from fastreg._data.encoding.options import Coding
from fastreg._data.encoding.polynomials import Recurrence
from fastreg._data.tables.columns import Column, Label, Labels, Numbers, merged_labels

UNSEEN = -1

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
type Cells = Mapping[Name, Any]  # by column name: Floats for a Number, Coded for a Factor

NO_TERM = -1


@dataclass(frozen=True)
class Number:
    """A column of numbers or booleans."""

    name: Name
    degree: int = 1
    recurrence: Recurrence | None = None  # None for plain powers
    fill: float | None = None  # what stands in for a missing value, when they are imputed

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
    baseline: int | None = None  # the level that has no term, if one was dropped
    # Each level's share of the training weight, when unseen labels are averaged.
    shares: tuple[float, ...] | None = None

    @cached_property
    def positions(self) -> dict[Label, int]:
        return {level: position for position, level in enumerate(self.levels)}

    @cached_property
    def _positions_by_meaning(self) -> dict[tuple[bool, Hashable], int]:
        positions: dict[tuple[bool, Hashable], int] = {}
        for position, level in enumerate(self.levels):
            key = (isinstance(level, str), _meaning(level))
            positions[key] = UNSEEN if key in positions else position
        return positions

    @cached_property
    def _have_zones(self) -> set[bool]:
        """For the levels that are times, whether they have a time zone."""
        meanings = (meaning for _, meaning in self._positions_by_meaning)
        return {time.tzinfo is not None for time in meanings if isinstance(time, datetime)}

    def match(self, column: Labels) -> Coded:
        if len(column.labels) == len(self.levels) and tuple(column.labels) == self.levels:
            return Coded(column.codes, np.arange(len(self.levels)))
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


type Variable = Number | Factor


class _OfVariables:
    variables: tuple[Variable, ...]

    @property
    def names(self) -> tuple[Name, ...]:
        return tuple(variable.name for variable in self.variables)


@dataclass(frozen=True)
class NumberTerms(_OfVariables):
    """A number's polynomial, or the product of two numbers. Its terms are dense."""

    variables: tuple[Number, ...]

    @cached_property
    def width(self) -> int:
        return self.variables[0].degree if len(self.variables) == 1 else 1

    def terms(self, title: Callable[[Name], str]) -> list[str]:
        stem = ":".join(map(title, self.names))
        if self.width > 1 and self.variables[0].recurrence is not None:
            return [f"poly({stem})[{order}]" for order in range(1, self.width + 1)]
        return [stem, *(f"{stem}^{power}" for power in range(2, self.width + 1))]

    def keys(self) -> list[Hashable]:
        return [(self.names, power) for power in range(1, self.width + 1)]

    def columns(self, cells: Cells) -> list[Floats]:
        first, *others = self.variables
        return [cells[first.name] * cells[others[0].name]] if others else first.basis(cells[first.name])


class Slots(NamedTuple):
    """Rows grouped by their labels: row i is in slot `of_row[i]`."""

    of_row: Indices
    levels: list[Indices]  # the level of each slot, for each factor
    terms: Indices  # the term of each slot, or NO_TERM


class SeenPairs(NamedTuple):
    """The pairs of levels that occurred in training, baselines included, numbered as `combinations` are."""

    pairs: tuple[int, ...]
    # Each pair's share of the training weight, when unseen labels are averaged.
    shares: tuple[float, ...] | None


@dataclass(frozen=True)
class Dummies(_OfVariables):
    """One term for each level of a factor, or each combination of two, perhaps times a number."""

    variables: tuple[Variable, ...]
    # For two factors, the pairs of levels that have a term, each as first * n_second_levels + second, rising.
    combinations: tuple[int, ...] | None = None
    # Set if some pairs never occurred and there is no penalty. Their predictions would then depend on which
    # levels are the baselines, so they count as unseen.
    seen: SeenPairs | None = None

    @cached_property
    def factors(self) -> list[Factor]:
        return [variable for variable in self.variables if isinstance(variable, Factor)]

    @cached_property
    def multiplier(self) -> Number | None:
        return next((variable for variable in self.variables if isinstance(variable, Number)), None)

    @cached_property
    def _levels(self) -> list[Indices]:
        """The level of each term, for each factor."""
        if self.combinations is not None:
            return list(np.divmod(np.array(self.combinations, dtype=np.intp), len(self.factors[1].levels)))
        factor = self.factors[0]
        return [np.delete(np.arange(len(factor.levels)), [] if factor.baseline is None else factor.baseline)]

    @cached_property
    def _codes(self) -> Indices:
        """The combined level of each term, rising, and then one that matches nothing."""
        return np.append(self._combined(self._levels), np.iinfo(np.intp).max)

    @property
    def width(self) -> int:
        return len(self._levels[0])

    def _combined(self, levels: list[Indices]) -> Indices:
        """One code for each pair of levels, in which UNSEEN counts as one more level."""
        return levels[0] if len(levels) == 1 else levels[0] * (len(self.factors[1].levels) + 1) + levels[1]

    def _labels(self) -> Iterator[tuple[Label, ...]]:
        by_factor = zip(self.factors, self._levels, strict=True)
        return zip(*(map(factor.levels.__getitem__, own.tolist()) for factor, own in by_factor), strict=True)

    def terms(self, title: Callable[[Name], str]) -> list[str]:
        slots = ("[%s]" if isinstance(variable, Factor) else "" for variable in self.variables)
        template = ":".join(title(name).replace("%", "%%") + next(slots) for name in self.names)
        return [template % tuple("<NA>" if own is None else own for own in row) for row in self._labels()]

    def keys(self) -> list[Hashable]:
        return list(zip(repeat(self.names), self._labels()))

    def slots(self, cells: Cells) -> Slots:
        coded: list[Coded] = [cells[factor.name] for factor in self.factors]
        if len(coded) == 1:
            of_row, levels = coded[0].codes, [coded[0].levels]
        else:
            of_row, *codes = occurring_pairs(coded[0].codes, coded[1].codes, len(coded[1].levels))
            levels = [column.levels[code] for column, code in zip(coded, codes, strict=True)]
        wanted = self._combined(levels)
        nearest = self._codes.searchsorted(wanted)
        return Slots(of_row, levels, np.where(self._codes[nearest] == wanted, nearest, NO_TERM))

    def is_unseen_pair(self, slots: Slots) -> Mask:
        """The slots that need a pair which never occurred. An unseen label stands for all of its column."""
        assert self.seen is not None
        (first, second), (height, width) = slots.levels, (len(factor.levels) for factor in self.factors)
        rows, columns = np.divmod(self._seen_pairs, width)
        is_full_column = (second != UNSEEN) & (np.bincount(columns, minlength=width)[second] == height)
        is_full_row = np.bincount(rows, minlength=height)[first] == width
        is_seen = np.isin(first * width + second, self._seen_pairs)
        return ~np.select([first == UNSEEN, second == UNSEEN], [is_full_column, is_full_row], is_seen)

    @cached_property
    def _seen_pairs(self) -> Indices:
        return np.array(self.seen.pairs if self.seen else (), dtype=np.intp)

    def averages(self, slots: Slots) -> Iterator[tuple[Indices, Floats]]:
        """Groups of slots with an unseen label, and the values of all terms there: the training shares."""
        if self.factors[0].shares is None:
            return
        groups: dict[tuple[int, ...], list[int]] = {}
        for slot in np.flatnonzero(np.min(slots.levels, axis=0) == UNSEEN).tolist():
            groups.setdefault(tuple(levels[slot] for levels in slots.levels), []).append(slot)
        for group, members in groups.items():
            if self.seen is not None and group == (UNSEEN, UNSEEN):
                places = self._seen_pairs.searchsorted(self.combinations or ())
                yield np.array(members), np.array(self.seen.shares)[places]
                continue
            values = np.ones(self.width)
            for factor, level, term_levels in zip(self.factors, group, self._levels, strict=True):
                values *= np.array(factor.shares)[term_levels] if level == UNSEEN else term_levels == level
            yield np.array(members), values


def occurring_pairs(first: Indices, second: Indices, n_second: int) -> tuple[Indices, Indices, Indices]:
    """Each row's position among the distinct pairs of codes, and the two codes of each pair."""
    of_row, pairs = pd.factorize(first * n_second + second)
    return of_row, *np.divmod(pairs, max(n_second, 1))


type Effect = NumberTerms | Dummies


def effect_of(variables: tuple[Variable, ...]) -> Effect:
    numbers = tuple(variable for variable in variables if isinstance(variable, Number))
    return NumberTerms(numbers) if len(numbers) == len(variables) else Dummies(variables)


type PairWeights = Counter[tuple[Label, Label]]


def pair_weights(first: Column, second: Column, weights: Floats | None) -> PairWeights:
    if isinstance(first, Numbers) or isinstance(second, Numbers):
        return Counter()
    of_row, rows, columns = occurring_pairs(first.codes, second.codes, len(second.labels))
    pairs = ((first.labels[row], second.labels[column]) for row, column in zip(rows, columns, strict=True))
    return Counter(dict(zip(pairs, np.bincount(of_row, weights).tolist(), strict=True)))


def interaction_of(first: Variable, second: Variable, pairs: PairWeights, coding: Coding) -> Effect:
    """For two factors, only the `pairs` of labels that occur get a term."""
    if not (isinstance(first, Factor) and isinstance(second, Factor)):
        return effect_of((first, second))
    width, seen = len(second.levels), None
    weights = {first.positions[a] * width + second.positions[b]: weight for (a, b), weight in pairs.items()}
    codes = tuple(sorted(weights))
    if coding.known_pairs_only and len(codes) < len(first.levels) * width:
        total = math.fsum(weights.values())
        seen = SeenPairs(codes, first.shares and tuple(weights[code] / total for code in codes))
    terms = (code for code in codes if code // width != first.baseline and code % width != second.baseline)
    return Dummies((first, second), tuple(terms), seen)
