"""A table's groups: their keys, and their rows, which are read once for all of them."""

import functools
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fastreg._base import EVERYTHING, Indices, Mask, Name, Parameterised
from fastreg._data.arguments import Arguments
from fastreg._data.column_stats import column_stats_of
from fastreg._data.dataset import NONE_LEFT_OUT, Dataset, Provenance
from fastreg._data.encoding.design import Design
from fastreg._data.encoding.effects import UNSEEN, Factor, occurring_pairs, with_one_spelling
from fastreg._data.encoding.options import DEFAULT_OPTIONS, Coding, read_options
from fastreg._data.encoding.per_column import summarise_labels
from fastreg._data.encoding.terms import Encoding
from fastreg._data.frame import ModelFrame, Predictors
from fastreg._data.reading import numeric_dataset
from fastreg._data.splits import Partition
from fastreg._data.tables.arrays import missing_numbers_error
from fastreg._data.tables.columns import Column, Label, Labels, Numbers, read_labels
from fastreg._data.tables.table import Header, Table

_MOST_COMPARED_CELLS = 2**26  # groups times labels
_USUAL_KEYS = 1024  # a hash table sized for the rows would not stay in cache


class Grouping:
    """What concerns the whole table is raised here. What concerns one group waits for its `dataset`."""

    def __init__(
        self, table: Table, by: Any, given: Mapping[str, Any], encoder: Parameterised | None, coding: Coding
    ) -> None:
        self._table, self._coding, names = ReadOnce(table), coding, _key_names(table.header, by)
        predictors = Predictors.of(self._table, given, read_options(encoder, coding.absorbed), names)
        self._frame = frame = predictors.read()
        self._arguments, self._header = predictors.arguments, Header(predictors.names)
        self._texts = {name: own for name, own in frame.columns.items() if isinstance(own, Labels)}
        self._labels = {name: own for name, own in self._texts.items() if name not in frame.blank}
        self._diagnose()
        self._divide(names)

    @property
    def n_columns(self) -> int:
        return len(self._frame.columns)

    def rows(self, group: int) -> Indices:
        """All of the group's rows, whether they count or not."""
        return self._partition.test(group)

    def dataset(self, group: int) -> Dataset:
        """What a plain fit makes of the group's rows, given what the whole table says of each column."""
        rows, names, options = self.rows(group), list(self._header.names), self._frame.options
        part = TablePart(self._table, rows, self._header)
        predictors = Predictors(part, names, self._arguments.take(rows), options)
        if (dataset := numeric_dataset(predictors)) is not None:
            return dataset
        frame = predictors.read()
        if self.sizes[group]:
            self._require_values(frame)
        frame = frame.usable(is_whole=True)
        return frame.encoded(column_stats_of(frame, is_whole=True).learn(self._coding))

    def alike(self) -> list[Indices]:
        """Sets of groups that have the same labels among their rows of positive weight."""
        columns = [(column.codes, len(column.labels)) for column in self._labels.values()]
        for pair in self._frame.options.interactions:
            if all(name in self._labels for name in pair):
                first, second = (self._labels[name] for name in pair)
                codes, occurring, _ = occurring_pairs(first.codes, second.codes, len(second.labels))
                columns.append((codes, len(occurring)))
        if not columns:
            return [np.flatnonzero(self.sizes)]
        if len(self.sizes) * sum(width for _, width in columns) > _MOST_COMPARED_CELLS:
            return []
        marks = np.hstack([self._marks(codes, width) for codes, width in columns])
        sets: dict[bytes, list[int]] = {}
        for group in np.flatnonzero(self.sizes).tolist():
            sets.setdefault(marks[group].tobytes(), []).append(group)
        return list(map(np.array, sets.values()))

    def shared_encoding(self, alike: Indices) -> Encoding | None:
        """The encoding that each of these groups would learn, unless it has gaps. None if they differ."""
        numbers = self._frame.columns.keys() - self._labels.keys() - self._frame.blank
        for group in alike.tolist():
            try:
                dataset = self.dataset(group)
            except ValueError:
                continue
            encoding = dataset.encoding
            # A group may have too few distinct values for a power, which only its own fit can tell.
            if encoding.depends_on_rows or any(getattr(part, "degree", 1) > 1 for part in encoding.variables):
                return None
            if dataset.n_rows == self.sizes[group] and numbers <= set(encoding.columns):
                return encoding
        return None

    def batch(self, groups: Indices, encoding: Encoding) -> Dataset:
        """The groups' rows of positive weight, one group after another. No value is checked."""
        stops = self.sizes.cumsum()[groups]
        runs = map(slice, (stops - self.sizes[groups]).tolist(), stops.tolist(), strict=True)
        rows = np.concatenate([self._weighted_rows[run] for run in runs])
        arguments, provenance = self._arguments.take(rows), Provenance(self._table)
        part = TablePart(self._table, rows, self._header)
        if encoding.learned is None and (matrix := part.matrix(encoding.columns)) is not None:
            return Dataset(Design(matrix), arguments, encoding, provenance)
        columns = {name: self._frame.columns[name].take(rows) for name in encoding.columns}
        frame = replace(self._frame, columns=columns, arguments=arguments, provenance=provenance)
        return frame.encoded(encoding)

    def _diagnose(self) -> None:
        """Only the whole table can show that it was misread."""
        frame = self._frame
        kept, left_out = frame.usable_rows(is_whole=True)
        left_out.require_rows(self._table.n_rows if kept is None else len(kept))
        frame.check_last_row(kept)
        # What is wrong with numbers or arguments concerns one group only.
        rows = EVERYTHING if kept is None else kept
        texts: dict[Name, Column] = {name: column.take(rows) for name, column in self._texts.items()}
        labels = replace(frame, columns=texts, arguments=Arguments(np.empty((self._table.n_rows, 0))[rows]))
        labels.options = replace(frame.options, interactions=())
        stats = replace(column_stats_of(labels, is_whole=True), left_out=left_out)
        stats.check_text()
        stats.warn()

    def _divide(self, names: list[Name]) -> None:
        """`sizes` count the rows of positive weight."""
        stray = self._arguments.empty_rows(self._table)
        if self._frame.options.missing == "drop":
            stray = stray | lacks_key(self._table, names)
        kept = np.flatnonzero(~stray) if stray.any() else None
        table = self._table if kept is None else TablePart(self._table, kept, self._table.header)
        NONE_LEFT_OUT.require_rows(table.n_rows)
        self.keys, codes = learn_keys(table, names)
        self._partition = partition = Partition.from_codes(codes)
        if kept is not None:
            partition.rows = kept[partition.rows]
        self._weighted_rows, self.sizes = partition.rows, np.diff(partition.edges)
        if (weights := self._arguments.weights) is not None and not weights.all():
            has_weight = weights[partition.rows] != 0
            self._weighted_rows = partition.rows[has_weight]
            self.sizes = np.add.reduceat(has_weight, partition.edges[:-1], dtype=np.intp)

    def _require_values(self, frame: ModelFrame) -> None:
        """A column that other groups have is not empty in this one, but missing in each row."""
        lacking = frame.blank - self._frame.blank
        if frame.options.missing == "drop":
            frame.blank.difference_update(lacking)
        elif frame.options.missing == "error" and (numbers := lacking - self._labels.keys()):
            n_rows = len(frame.arguments.targets)
            raise missing_numbers_error(dict.fromkeys(sorted(numbers, key=str), n_rows))

    def _marks(self, codes: Indices, n_labels: int) -> np.ndarray:
        """Groups by labels: whether the label occurs in a row of positive weight."""
        marks = np.zeros((len(self.sizes), n_labels), dtype=bool)
        marks[np.repeat(np.arange(len(self.sizes)), self.sizes), codes[self._weighted_rows]] = True
        return marks


def _key_names(header: Header, by: Any) -> list[Name]:
    is_several = isinstance(by, list) or (isinstance(by, tuple) and by not in header.positions)
    given = list(by) if is_several else [by]
    if not given or len(given) > len(header.names) or not all(isinstance(name, Hashable) for name in given):
        raise ValueError("by must be a column name, or a list of them. Add the keys to the table as columns.")
    return list(dict.fromkeys(header.find(name, "given as by") for name in given))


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
        return int(self._match(list(map(_labels, values, self.names, strict=True)))[0])

    def of_rows(self, table: Table) -> Indices:
        """Each row's group, or UNSEEN."""
        return self._match(self._columns(table))

    def occurring(self, table: Table) -> list[Any]:
        """The distinct keys of these rows, known or not."""
        return list(map(_shown, _distinct(self._columns(table))[1]))

    def index(self, groups: Indices) -> pd.Index[Any]:
        labels = [self.labels[group] for group in groups.tolist()]
        if len(self.names) > 1:
            return pd.MultiIndex.from_tuples(labels, names=self.names)
        return pd.Index([label for (label,) in labels], name=self.names[0])

    @cached_property
    def _groups(self) -> dict[tuple[Label, ...], int]:
        return {labels: group for group, labels in enumerate(self.labels)}

    @cached_property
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


class ReadOnce(Table):
    """A table that remembers the columns that it has read. Its header may leave some out."""

    def __init__(self, table: Table, hidden: Sequence[Name] = ()) -> None:
        self.header = Header([name for name in table.header.names if name not in hidden])
        self._table, self.n_rows, self.index = table, table.n_rows, table.index
        self.stored_index = table.stored_index
        self._values, self._column = functools.cache(table.values), functools.cache(table.column)
        self._precisions = functools.cache(table.precisions)

    def values(self, name: Name) -> Any:
        return self._values(name)

    def column(self, name: Name, as_labels: bool = False) -> Column:
        return self._column(name, as_labels)

    def matrix(self, names: Sequence[Name]) -> NDArray[Any] | None:
        return self._table.matrix(names)

    def precisions(self) -> dict[Name, float]:
        return self._precisions()


class TablePart(Table):
    """Some rows of a table, and the columns in `header`."""

    def __init__(self, whole: ReadOnce, rows: Indices, header: Header) -> None:
        self.header, self.n_rows = header, len(rows)
        self._whole, self._rows = whole, rows

    def values(self, name: Name) -> Any:
        return self._whole.values(name)[self._rows]

    def column(self, name: Name, as_labels: bool = False) -> Column:
        column = self._whole.column(name, as_labels).take(self._rows)
        if isinstance(column, Labels) and len(column.labels) > self.n_rows:
            # Work on each label would otherwise cost the square of the number of parts.
            used, codes = np.unique(column.codes, return_inverse=True)
            return Labels(codes, [column.labels[code] for code in used.tolist()], column.origin)
        return column

    def matrix(self, names: Sequence[Name]) -> NDArray[Any] | None:
        matrix = np.empty((len(names), self.n_rows))
        for name, line in zip(names, matrix, strict=True):
            if not isinstance(column := self._whole.column(name), Numbers):
                return None
            # The default mode would copy the result once more, to check rows that are known to be valid.
            column.values.take(self._rows, out=line, mode="wrap")
        return matrix.T

    def precisions(self) -> dict[Name, float]:
        return self._whole.precisions()
