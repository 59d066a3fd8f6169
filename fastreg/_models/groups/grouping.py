"""A table, read once and cut into groups of rows."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from fastreg._data.arguments import Arguments, read_arguments
from fastreg._data.arrays import missing_numbers_error
from fastreg._data.columns import Column, Labels
from fastreg._data.dataset import Dataset, check_last_row, numeric_dataset, sample_dataset
from fastreg._data.design import Design, Indices
from fastreg._data.effects import occurring_pairs
from fastreg._data.encoding import Encoding
from fastreg._data.names import Header, Name
from fastreg._data.options import read_options
from fastreg._data.parts import ReadOnce, TablePart
from fastreg._data.rows import NONE_LEFT_OUT
from fastreg._data.sample import Sample, feature_names, keep_usable_rows, read_sample, usable_rows
from fastreg._data.survey import survey_sample
from fastreg._data.table import Table
from fastreg._fitting.splits import Partition
from fastreg._fitting.workers import READ_COST
from fastreg._models.groups.keys import lacks_key, learn_keys
from fastreg._models.training.request import Request

_MOST_COMPARED_CELLS = 2**26  # groups times labels


class Grouping:
    """What concerns the whole table is raised here. What concerns one group waits for its `dataset`."""

    def __init__(self, table: Table, by: Any, request: Request) -> None:
        self._table, self._request = ReadOnce(table), request
        names = _key_names(table.header, by)
        labels = None if request.splitting is None else request.splitting.labels
        arguments = read_arguments(table, table.n_rows, request.y, request.sample_weight, labels)
        arguments.sources += names
        self.arguments = arguments
        options = read_options(request.encoder).matched_to(table.header)
        features = feature_names(self._table, arguments, options)
        self._sample = sample = read_sample(self._table, features, arguments, options)
        self._header = Header(features)
        self._labels = {
            name: column
            for name, column in sample.columns.items()
            if isinstance(column, Labels) and name not in sample.blank
        }
        self._diagnose()
        self._divide(names)

    @property
    def table(self) -> Table:
        return self._table

    @property
    def n_columns(self) -> int:
        return len(self._sample.columns)

    def rows(self, group: int) -> Indices:
        """All of the group's rows, whether they count or not."""
        return self._partition.test(group)

    def part(self, rows: Indices) -> TablePart:
        return TablePart(self._table, rows, self._header)

    def dataset(self, group: int) -> Dataset:
        """What a plain fit makes of the group's rows, given what the whole table says of each column."""
        rows, options = self.rows(group), self._sample.options
        part, names, given = self.part(rows), list(self._header.names), self.arguments.take(rows)
        if (dataset := numeric_dataset(part, names, given, options)) is not None:
            return dataset
        sample = read_sample(part, names, given, options)
        if self.sizes[group]:
            self._require_values(sample)
        sample = keep_usable_rows(part, sample, is_whole=True)
        survey = survey_sample(sample, is_whole=True)
        return sample_dataset(
            sample, survey.learn(self._request.drop_first, self._request.known_pairs_only), given
        )

    def alike(self) -> list[Indices]:
        """Sets of groups that have the same labels among their rows of positive weight."""
        columns = [(column.codes, len(column.labels)) for column in self._labels.values()]
        for pair in self._sample.options.interactions:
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
        numbers = self._sample.columns.keys() - self._labels.keys() - self._sample.blank
        for group in alike.tolist():
            try:
                dataset = self.dataset(group)
            except ValueError:
                continue
            encoding = dataset.encoding
            # Whether a group has enough distinct values for a power is its own affair.
            if encoding.depends_on_rows or any(getattr(part, "degree", 1) > 1 for part in encoding.variables):
                return None
            if dataset.n_rows == self.sizes[group] and numbers <= set(encoding.columns):
                return encoding
        return None

    def stack(self, groups: Indices, encoding: Encoding) -> Dataset:
        """The groups' rows of positive weight, one group after another. No value is checked."""
        stops = self.sizes.cumsum()[groups]
        runs = map(slice, (stops - self.sizes[groups]).tolist(), stops.tolist())
        rows = np.concatenate([self._weighted_rows[run] for run in runs])
        given = self.arguments.take(rows)
        if encoding.learned is None and (matrix := self.part(rows).matrix(encoding.columns)) is not None:
            arrays = (Design(matrix), given.targets, given.weights)
            return Dataset(*arrays, {}, encoding, None, given.single_target, None, NONE_LEFT_OUT)
        columns = {name: self._sample.columns[name].take(rows) for name in encoding.columns}
        return sample_dataset(replace(self._sample, columns=columns, arguments=given), encoding)

    def _diagnose(self) -> None:
        """Only the whole table can show that it was misread."""
        sample = self._sample
        kept, left_out = usable_rows(self._table, sample, is_whole=True)
        left_out.require_rows(self._table.n_rows if kept is None else len(kept))
        check_last_row(sample, kept)
        # What is wrong with numbers or arguments concerns one group only.
        rows = slice(None) if kept is None else kept
        texts: dict[Name, Column] = {
            name: column.take(rows) for name, column in sample.columns.items() if isinstance(column, Labels)
        }
        no_targets = Arguments(np.empty((self._table.n_rows, 0))[rows], None, False)
        options = replace(sample.options, interactions=())
        labels = replace(sample, columns=texts, arguments=no_targets, options=options, left_out=left_out)
        survey = survey_sample(labels, is_whole=True)
        survey.check_text()
        survey.warn()

    def _divide(self, names: list[Name]) -> None:
        """`sizes` count the rows of positive weight."""
        stray = self.arguments.empty_rows(self._table)
        if self._sample.options.missing == "drop":
            stray = stray | lacks_key(self._table, names)
        kept = np.flatnonzero(~stray) if stray.any() else None
        table = self._table if kept is None else TablePart(self._table, kept, self._table.header)
        NONE_LEFT_OUT.require_rows(table.n_rows)
        self.keys, codes = learn_keys(table, names)
        self._partition = partition = Partition.from_codes(codes)
        if kept is not None:
            partition.rows = kept[partition.rows]
        self._weighted_rows, self.sizes = partition.rows, np.diff(partition.edges)
        if (weights := self.arguments.weights) is not None and not weights.all():
            has_weight = weights[partition.rows] != 0
            self._weighted_rows = partition.rows[has_weight]
            self.sizes = np.add.reduceat(has_weight, partition.edges[:-1], dtype=np.intp)

    def _require_values(self, sample: Sample) -> None:
        """A column that other groups have is not empty in this one, but missing in each row."""
        lacking = sample.blank - self._sample.blank
        if sample.options.missing == "drop":
            sample.blank.difference_update(lacking)
        elif sample.options.missing == "error" and (numbers := lacking - self._labels.keys()):
            raise missing_numbers_error(
                dict.fromkeys(sorted(numbers, key=str), len(sample.arguments.targets))
            )

    def _marks(self, codes: Indices, n_labels: int) -> np.ndarray:
        """Groups by labels: whether the label occurs in a row of positive weight."""
        marks = np.zeros((len(self.sizes), n_labels), dtype=bool)
        marks[np.repeat(np.arange(len(self.sizes)), self.sizes), codes[self._weighted_rows]] = True
        return marks


def reading_cost(n_rows: Any, width: int) -> Any:
    """Of gathering rows from the table and taking their moments, in the units of `Workers`."""
    return n_rows * float(width * (width + 5 * READ_COST))


def _key_names(header: Header, by: Any) -> list[Name]:
    is_several = isinstance(by, list) or (isinstance(by, tuple) and by not in header.positions)
    given = list(by) if is_several else [by]
    if not given or len(given) > len(header.names) or not all(isinstance(name, Hashable) for name in given):
        raise ValueError("by must be a column name, or a list of them. Add the keys to the table as columns.")
    return list(dict.fromkeys(header.find(name, "given as by") for name in given))
