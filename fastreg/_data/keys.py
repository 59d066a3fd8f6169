"""The keys of groups: which rows have which, and which one a user means."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fastreg._base import Indices, Mask, Name, lazy
from fastreg._data.encoding.options import DEFAULT_OPTIONS
from fastreg._data.encoding.per_column import summarise_labels
from fastreg._data.encoding.variables import UNSEEN, Factor, with_one_spelling
from fastreg._data.tables.columns import Label, Labels, read_labels
from fastreg._data.tables.table import Table

_USUAL_KEYS = 1024  # a hash table sized for the rows would not stay in cache


@dataclass(frozen=True)
class Keys:
    """Groups are numbered by their place in `labels`, which has a label for each key column."""

    names: tuple[Name, ...]
    labels: list[tuple[Label, ...]]

    def __getitem__(self, group: int) -> Any:
        return _shown(self.labels[group])

    def find(self, key: Any) -> int:
        """The group's number, or UNSEEN. A date or a NumPy scalar is read as it was in the table."""
        parts = key if isinstance(key, tuple) else (key,)
        if parts in self._groups or len(parts) != len(self.names):
            return self._groups.get(parts, UNSEEN)
        values = [np.fromiter([part], dtype=object) for part in parts]
        return int(self._match(list(map(_labels, values, self.names)))[0])

    def of_rows(self, table: Table) -> Indices:
        """Each row's group, or UNSEEN."""
        return self._match(self._columns(table))

    def occurring(self, table: Table) -> list[Any]:
        """The distinct keys of these rows, known or not."""
        return list(map(_shown, _distinct(self._columns(table))[1]))

    def index(self, groups: Indices) -> "pd.Index[Any]":
        labels = [self.labels[group] for group in groups.tolist()]
        if len(self.names) > 1:
            return pd.MultiIndex.from_tuples(labels, names=self.names)
        return pd.Index([label for (label,) in labels], name=self.names[0])

    @lazy
    def _groups(self) -> dict[tuple[Label, ...], int]:
        return {labels: group for group, labels in enumerate(self.labels)}

    @lazy
    def _factors(self) -> list[Factor]:
        by_column = zip(self.names, zip(*self.labels, strict=True), strict=True)
        return [Factor(name, tuple(dict.fromkeys(labels))) for name, labels in by_column]

    def _columns(self, table: Table) -> list[Labels]:
        names = (table.header.find(name, "which says the group") for name in self.names)
        return [_labels(table.values(name), name) for name in names]

    def _match(self, columns: list[Labels]) -> Indices:
        for column, factor in zip(columns, self._factors, strict=True):
            levels = zip(factor.match(column).levels.tolist(), column.labels, strict=True)
            column.labels = [label if level == UNSEEN else factor.levels[level] for level, label in levels]
        codes, labels = _distinct(columns)
        return np.array([self._groups.get(key, UNSEEN) for key in labels], dtype=np.intp)[codes]


def learn_keys(table: Table, names: Sequence[Name]) -> tuple[Keys, Indices]:
    """The keys, ordered as the levels of a column of labels are, and each row's group."""
    codes, labels = _distinct([_labels(table.values(name), name, merges=True) for name in names])
    return Keys(tuple(names), labels), codes


def lacks_key(table: Table, names: Sequence[Name]) -> Mask:
    return np.logical_or.reduce([table.gaps(name) for name in names])


def _shown(labels: tuple[Label, ...]) -> Any:
    return labels[0] if len(labels) == 1 else labels


def _labels(values: Any, name: Name, merges: bool = False) -> Labels:
    """With only the labels that occur, in order. Each distinct value is read once, as dates are slow."""
    codes, distinct = pd.factorize(values, size_hint=_USUAL_KEYS)
    if len(codes) and codes.min() < 0:
        distinct = pd.api.extensions.take(distinct, np.append(np.arange(len(distinct)), -1), allow_fill=True)
    column = with_one_spelling(read_labels(distinct, name)) if merges else read_labels(distinct, name)
    factor = summarise_labels(column, None).variable(name, DEFAULT_OPTIONS, drop_first=False)
    return Labels(factor.match(column).levels[column.codes][codes], list(factor.levels), "ordered")


def _distinct(columns: list[Labels]) -> tuple[Indices, list[tuple[Label, ...]]]:
    """Each row's place among the combinations of labels that occur, and those combinations in order."""
    codes = columns[0].codes
    labels: list[tuple[Label, ...]] = [(label,) for label in columns[0].labels]
    for column in columns[1:]:
        width = len(column.labels)
        codes, pairs = pd.factorize(codes * width + column.codes, sort=True)
        labels = [(*labels[pair // width], column.labels[pair % width]) for pair in pairs.tolist()]
    return codes, labels
