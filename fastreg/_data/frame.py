"""The columns and rows of a table that a fit uses: what R calls the model frame."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from fastreg._base import EVERYTHING, Indices, Name
from fastreg._data.arguments import Arguments, read_arguments
from fastreg._data.dataset import Dataset, LeftOut, Provenance, choose_rows
from fastreg._data.encoding.cells import filled, numbers_of
from fastreg._data.encoding.design import assemble
from fastreg._data.encoding.options import Options
from fastreg._data.encoding.terms import Encoding
from fastreg._data.encoding.variables import Number, with_one_spelling
from fastreg._data.leaks import refuse_leaked_target
from fastreg._data.tables.columns import Column, Labels, Numbers
from fastreg._data.tables.diagnosis import check_headerless, check_totals, is_headerless
from fastreg._data.tables.table import Table


@dataclass(slots=True)
class Predictors:
    """A table whose arguments have been read, and whose other columns have not."""

    table: Table
    names: list[Name]  # the features: not the arguments' columns, nor those that saving to a file added
    arguments: Arguments
    options: Options

    @classmethod
    def of(cls, table: Table, given: Mapping[str, Any], options: Options, keys: Sequence[Name] = ()) -> Self:
        """`keys` are further columns that are not features."""
        arguments = read_arguments(table, table.n_rows, given)
        arguments.sources += keys
        options = options.matched_to(table.header)
        for name in (required := options.required):
            if name in arguments.sources or name in options.exclude:
                raise ValueError(
                    f"The Encoder asks for terms of column {name!r}, but it is not a predictor: it is "
                    "excluded, or is the target, the weights or the groups."
                )
        names = [name for name in table.header.names if name not in arguments.sources]
        ignored = [name for name in table.stored_index if name not in required]
        for name in filter(is_headerless, names):
            if name not in (*required, *ignored):
                ignored.append(name)
                if name not in options.exclude:
                    check_headerless(name, partial(table.column, name))
        names = [name for name in names if name not in ignored]
        refuse_leaked_target(table, arguments, set(names).difference(options.exclude))
        return cls(table, names, arguments, options)

    def read(self) -> "ModelFrame":
        """With every row, usable or not."""
        table, options, weights = self.table, self.options, self.arguments.weights
        weighted = EVERYTHING if weights is None or weights.all() else np.flatnonzero(weights)
        columns: dict[Name, Column] = {}
        blank = set()
        for name in (name for name in self.names if name not in options.exclude):
            column = table.column(name, name in options.categorical)
            if column.take(weighted).is_blank():
                # Its dtype says nothing. It has to be missing labels if other chunks hold text.
                column = Labels(np.zeros(table.n_rows, dtype=np.intp), [None], "declared")
                blank.add(name)
            columns[name] = with_one_spelling(column) if isinstance(column, Labels) else column
        features = tuple(self.names) if table.header.named else range(len(table.header.names))
        return ModelFrame(table, features, columns, blank, self.arguments, options)


@dataclass(slots=True)
class ModelFrame:
    table: Table
    features: Sequence[Name]
    columns: dict[Name, Column]
    blank: set[Name]  # the columns with no value in any row of positive weight, dropped rows included
    arguments: Arguments
    options: Options
    provenance: Provenance = field(default_factory=Provenance)

    def usable_rows(self, is_whole: bool) -> tuple[Indices | None, LeftOut]:
        """Only a whole table, and not a chunk, can show that a column is empty and so has no gaps."""
        missing, ignored = self.options.missing, self.blank if is_whole else ()
        names = [name for name in self.columns if missing == "drop" and name not in ignored]
        gaps = {name: self.columns[name].missing() for name in names}
        return choose_rows(self.table, self.arguments, missing, gaps)

    def usable(self, is_whole: bool) -> "ModelFrame":
        """With only the rows that count."""
        kept, left_out = self.usable_rows(is_whole)
        arguments, columns = self.arguments.checked(kept), self.columns
        if kept is not None:
            columns = {name: column.take(kept) for name, column in columns.items()}
        provenance = Provenance(self.table, self.arguments, kept, left_out)
        return replace(self, columns=columns, arguments=arguments, provenance=provenance)

    def encoded(self, encoding: Encoding) -> Dataset:
        cells: dict[Name, Any] = {}
        for variable in encoding.variables:
            column = self.columns[variable.name]
            if isinstance(variable, Number):
                cells[variable.name] = filled(variable, numbers_of(column, variable.name))
            else:
                assert isinstance(column, Labels)
                cells[variable.name] = variable.match(column)
        design = assemble(encoding.effects, cells, len(self.arguments.targets))
        return Dataset(design, self.arguments, encoding, self.provenance)

    def check_last_row(self, kept: Indices | None) -> None:
        columns = self.columns.items()
        numbers = {name: own.values[:, None] for name, own in columns if isinstance(own, Numbers)}
        check_last_row(list(numbers), list(numbers.values()), self.arguments, kept)


def check_last_row(names: list[Name], blocks: list[Any], given: Arguments, kept: Indices | None) -> None:
    """Refuse a totals row. It sums the rows that are left out too, and is harmless if it is one of them."""
    end = None if kept is None else kept.max(initial=-1) + 1
    targets = given.target_names or ["y"] * given.targets.shape[1]
    check_totals([*names, *targets], [block[:end] for block in (*blocks, given.targets)])
