"""Groups of terms: a column's main effect, or the interaction of two columns."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from itertools import repeat
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from fastreg._base import Floats, Indices, Mask, Name, lazy
from fastreg._data.encoding.variables import UNSEEN, Coded, Factor, Number, Variable
from fastreg._data.tables.columns import Label

# By column name: Floats for a Number, Coded for a Factor.
Cells: TypeAlias = Mapping[Name, Any]

NO_TERM = -1


class _OfVariables:
    variables: tuple[Variable, ...]

    @property
    def names(self) -> tuple[Name, ...]:
        return tuple(variable.name for variable in self.variables)


@dataclass(frozen=True)
class NumberTerms(_OfVariables):
    """A number's polynomial, or the product of two numbers. Its terms are dense."""

    variables: tuple[Number, ...]

    @lazy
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
    # The level of each slot, for each factor.
    levels: list[Indices]
    # The term of each slot, or NO_TERM.
    terms: Indices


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

    @lazy
    def factors(self) -> list[Factor]:
        return [variable for variable in self.variables if isinstance(variable, Factor)]

    @lazy
    def multiplier(self) -> Number | None:
        return next((variable for variable in self.variables if isinstance(variable, Number)), None)

    @lazy
    def _levels(self) -> list[Indices]:
        """The level of each term, for each factor."""
        if self.combinations is not None:
            return list(np.divmod(np.array(self.combinations, dtype=np.intp), len(self.factors[1].levels)))
        factor = self.factors[0]
        return [np.delete(np.arange(len(factor.levels)), [] if factor.baseline is None else factor.baseline)]

    @lazy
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

    @lazy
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


Effect: TypeAlias = NumberTerms | Dummies


def effect_of(variables: tuple[Variable, ...]) -> Effect:
    numbers = tuple(variable for variable in variables if isinstance(variable, Number))
    return NumberTerms(numbers) if len(numbers) == len(variables) else Dummies(variables)
