"""A table, read once and cut into groups of rows."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from fastreg._data.arguments import Arguments, read_arguments
from fastreg._data.arrays import require_rows
from fastreg._data.columns import Labels
from fastreg._data.dataset import Dataset, prepare, sample_dataset
from fastreg._data.design import Design, Indices
from fastreg._data.effects import occurring_pairs
from fastreg._data.encoder import Encoder
from fastreg._data.encoding import Encoding
from fastreg._data.names import Header, Name
from fastreg._data.options import DEFAULT_OPTIONS, read_options
from fastreg._data.parts import ReadOnce, TablePart
from fastreg._data.sample import read_all_rows
from fastreg._data.survey import survey_sample
from fastreg._data.table import Table
from fastreg._fitting.splits import Partition
from fastreg._fitting.workers import READ_COST
from fastreg._models.groups.keys import learn_keys
from fastreg._models.training.request import Request

_MOST_COMPARED_CELLS = 2**26  # groups times labels


class Grouping:
    """What concerns the whole table is raised here. What concerns one group waits for its `dataset`."""

    def __init__(self, table: Table, by: Any, request: Request) -> None:
        self._table, self._drop_first = ReadOnce(table), request.drop_first
        names = _key_names(table.header, by)
        labels = None if request.splitting is None else request.splitting.labels
        arguments = read_arguments(table, table.n_rows, request.y, request.sample_weight, labels)
        arguments.sources += names
        self.arguments = arguments
        self._sample = read_all_rows(self._table, arguments, read_options(request.encoder), is_whole=True)
        self._header = Header(list(self._sample.features))
        self._labels = {
            name: column
            for name, column in self._sample.columns.items()
            if isinstance(column, Labels) and name not in self._sample.blank
        }
        self._diagnose_labels()
        self._encoder = self._encoder_for_parts(request.encoder or Encoder())
        self._divide(names, arguments.empty_rows(table))

    @property
    def n_columns(self) -> int:
        return len(self._sample.columns)

    def rows(self, group: int) -> Indices:
        return self._partition.rows[self._partition.edges[group] : self._partition.edges[group + 1]]

    def dataset(self, group: int) -> Dataset:
        """What a plain fit makes of the group's rows."""
        rows = self.rows(group)
        given = self._arguments(rows)
        dataset = prepare(
            TablePart(self._table, rows, self._header),
            given.targets[:, 0] if given.single_target else given.targets,
            encoder=self._encoder,
            drop_first=self._drop_first,
            sample_weight=given.weights,
            labels=given.labels,
        )
        dataset.target_names = given.target_names
        return dataset

    def alike(self) -> list[Indices]:
        """Sets of groups that have the same labels, and the same ones among their rows of any weight."""
        columns = [(column.codes, len(column.labels)) for column in self._labels.values()]
        for pair in self._sample.options.interactions:
            if all(name in self._labels for name in pair):
                first, second = (self._labels[name] for name in pair)
                codes, occurring, _ = occurring_pairs(first.codes, second.codes, len(second.labels))
                columns.append((codes, len(occurring)))
        if not columns:
            return [np.arange(len(self.sizes))]
        if len(self.sizes) * sum(width for _, width in columns) > _MOST_COMPARED_CELLS:
            return []
        marks = np.hstack([self._marks(codes, width) for codes, width in columns])
        sets: dict[bytes, list[int]] = {}
        for group, line in enumerate(marks):
            sets.setdefault(line.tobytes(), []).append(group)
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
            if dataset.kept is None and numbers <= set(encoding.columns):
                return encoding
        return None

    def stack(self, groups: Indices, encoding: Encoding) -> Dataset:
        """The groups' rows, one group after another. No value is checked."""
        everyone, edges = self._partition.rows, self._partition.edges
        runs = map(slice, edges[groups].tolist(), edges[groups + 1].tolist())
        rows = np.concatenate([everyone[run] for run in runs])
        part, given = TablePart(self._table, rows, self._header), self._arguments(rows)
        if encoding.learned is None and (matrix := part.matrix(encoding.columns)) is not None:
            return Dataset(
                Design(matrix), given.targets, given.weights, {}, encoding, None, given.single_target
            )
        columns = {name: self._sample.columns[name].take(rows) for name in encoding.columns}
        return sample_dataset(replace(self._sample, columns=columns, arguments=given), encoding)

    def _divide(self, names: list[Name], empty: np.ndarray) -> None:
        """Wholly empty rows belong to no group."""
        kept = np.flatnonzero(~empty) if empty.any() else None
        table = self._table if kept is None else TablePart(self._table, kept, self._table.header)
        require_rows(table.n_rows, has_weight=True)
        self.keys, codes = learn_keys(table, names)
        self._partition = Partition.from_codes(codes)
        if kept is not None:
            self._partition.rows = kept[self._partition.rows]
        self.sizes = np.diff(self._partition.edges)

    def _arguments(self, rows: Indices) -> Arguments:
        arguments = replace(self.arguments)
        arguments.take(rows)
        return arguments

    def _marks(self, codes: Indices, n_labels: int) -> np.ndarray:
        """Groups by labels: 0 if absent, 1 if only in rows without weight, else 2."""
        rows, weights = self._partition.rows, self.arguments.weights
        cells = np.repeat(np.arange(len(self.sizes)) * n_labels, self.sizes) + codes[rows]
        marks = np.zeros(len(self.sizes) * n_labels, dtype=np.uint8)
        marks[cells] = 1
        marks[cells if weights is None else cells[weights[rows] > 0]] = 2
        return marks.reshape(-1, n_labels)

    def _diagnose_labels(self) -> None:
        """Only the whole table can show that text is really numbers, dates or identifiers."""
        if self._labels:
            options = replace(self._sample.options, interactions=())
            no_targets = Arguments(np.empty((self._table.n_rows, 0)), None, False)
            labels = replace(self._sample, columns=dict(self._labels), arguments=no_targets, options=options)
            survey_sample(labels, is_whole=True).learn(drop_first=False)

    def _encoder_for_parts(self, encoder: Encoder) -> Encoder | None:
        """For parts that hold only the features, and whose labels need no second diagnosis."""
        options = self._sample.options
        changes: dict[str, Any] = {
            "exclude": [name for name in options.exclude if name in self._header.positions],
            "categorical": list(self._labels),
        }
        encoder = Encoder(**encoder.get_params(deep=False) | changes)
        return None if read_options(encoder) is DEFAULT_OPTIONS else encoder


def reading_cost(n_rows: Any, width: int) -> Any:
    """Of gathering rows from the table and taking their moments, in the units of `Workers`."""
    return n_rows * float(width * (width + 5 * READ_COST))


def _key_names(header: Header, by: Any) -> list[Name]:
    is_several = isinstance(by, list) or (isinstance(by, tuple) and by not in header.positions)
    given = list(by) if is_several else [by]
    if not given or len(given) > len(header.names) or not all(isinstance(name, Hashable) for name in given):
        raise ValueError("by must be a column name, or a list of them. Add the keys to the table as columns.")
    return list(dict.fromkeys(header.find(name, "given as by") for name in given))
