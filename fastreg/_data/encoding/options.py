"""An Encoder's parameters, checked and matched to the columns of a table."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from fastreg._base import Name, Parameterised, invalid, is_integer, quoted
from fastreg._data.tables.table import Header

BASES = ("orthogonal", "raw")
MISSING_POLICIES = ("error", "impute", "drop")
UNSEEN_POLICIES = ("error", "average", "nan")
HIGHEST_DEGREE = 100


class Coding(NamedTuple):
    """What a model without a penalty needs of its dummies, for its fit to be unique."""

    drop_first: bool = False  # whether each column's first level is a baseline, without a term
    known_pairs_only: bool = False  # whether a pair of labels that never occurred counts as unseen
    absorbed: tuple[Name, ...] = ()  # the columns whose levels are fitted, but are not terms


ALL_LEVELS = Coding()


@dataclass(frozen=True)
class Options:
    exclude: tuple[Name, ...] = ()
    categorical: tuple[Name, ...] = ()
    degree: int = 1
    column_degrees: tuple[tuple[Name, int], ...] = ()
    basis: str = "orthogonal"
    interactions: tuple[tuple[Name, Name], ...] = ()
    missing: str = "error"
    unseen: str = "error"
    absorbed: tuple[Name, ...] = ()

    @property
    def required(self) -> list[Name]:
        """The columns that the user asked to have as predictors."""
        paired = [name for pair in self.interactions for name in pair]
        return [*self.categorical, *self.absorbed, *dict(self.column_degrees), *paired]

    @property
    def needs_all_rows(self) -> bool:
        """Whether the values of one row's terms depend on the other rows."""
        highest = max([self.degree, *dict(self.column_degrees).values()])
        return self.missing == "impute" or (self.basis == "orthogonal" and highest > 1)

    def degree_of(self, name: Name) -> int:
        return dict(self.column_degrees).get(name, self.degree)

    def matched_to(self, header: Header) -> Options:
        """The same options with every column called as the table calls it."""
        if self is DEFAULT_OPTIONS:
            return self
        pairs: dict[frozenset[Name], tuple[Name, Name]] = {}
        for pair in self.interactions:
            first, second = (header.find(name, "named in interactions") for name in pair)
            if first == second:
                raise ValueError(f"interactions pairs {first!r} with itself. Use degree for its powers.")
            pairs.setdefault(frozenset((first, second)), (first, second))
        exclude = tuple(header.find(name, "named in exclude") for name in self.exclude)
        named = (header.find(name, "named in categorical") for name in self.categorical)
        absorbed = tuple(dict.fromkeys(header.find(name, "named in absorb") for name in self.absorbed))
        categorical = tuple(name for name in named if name not in exclude)
        degrees = tuple((header.find(name, "named in degree"), own) for name, own in self.column_degrees)
        matched = replace(self, exclude=exclude, categorical=categorical, column_degrees=degrees)
        return replace(matched, interactions=tuple(pairs.values()), absorbed=absorbed)


DEFAULT_OPTIONS = Options()


def read_options(encoder: Parameterised | None, absorbed: tuple[Name, ...] = ()) -> Options:
    """Check an Encoder's parameters. All that mean the defaults give the one object DEFAULT_OPTIONS."""
    if absorbed:
        return replace(read_options(encoder), absorbed=absorbed)
    if encoder is None:
        return DEFAULT_OPTIONS
    if not isinstance(encoder, Parameterised) or "unseen" not in (given := encoder.get_params(deep=False)):
        raise TypeError(f"encoder must be a fastreg.Encoder or None, not {encoder!r}.")
    by_column = given["degree"] if isinstance(given["degree"], Mapping) else None
    options = Options(
        exclude=column_names(given["exclude"], "exclude"),
        categorical=column_names(given["categorical"], "categorical"),
        degree=_degree(given["degree"]) if by_column is None else 1,
        column_degrees=tuple((name, _degree(degree)) for name, degree in (by_column or {}).items()),
        basis=_choice(given["basis"], "basis", BASES),
        interactions=_pairs(given["interactions"]),
        missing=_choice(given["missing"], "missing", MISSING_POLICIES),
        unseen=_choice(given["unseen"], "unseen", UNSEEN_POLICIES),
    )
    return DEFAULT_OPTIONS if options == DEFAULT_OPTIONS else options


def column_names(value: Any, parameter: str) -> tuple[Name, ...]:
    if isinstance(value, str | int):
        return (value,)
    if not isinstance(value, Iterable) or iter(value) is value:
        raise ValueError(f"{parameter} must be a list of column names, not {value!r}.")
    return tuple(value)


def _pairs(value: Any) -> tuple[tuple[Name, Name], ...]:
    pairs: tuple[Any, ...] = column_names(value, "interactions")
    if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
        raise ValueError(f"interactions must be a list of pairs, like [('price', 'store')], not {value!r}.")
    return tuple((first, second) for first, second in pairs)


def _degree(value: Any) -> int:
    if not is_integer(value) or not 1 <= int(value) <= HIGHEST_DEGREE:
        wanted = f"a whole number from 1 to {HIGHEST_DEGREE}, or a dict of them by column"
        raise invalid("degree", value, wanted)
    return int(value)


def _choice(value: Any, parameter: str, choices: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{parameter} must be one of {quoted(choices)}, not {value!r}.")
    return value
