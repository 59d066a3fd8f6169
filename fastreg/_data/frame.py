"""The columns and rows of a table that a fit uses: what R calls the model frame."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from fastreg._base import EVERYTHING, Floats, Indices, Name
from fastreg._data.arguments import Arguments, read_arguments
from fastreg._data.dataset import Dataset, LeftOut, Provenance, choose_rows
from fastreg._data.encoding.cells import filled, numbers_of
from fastreg._data.encoding.design import assemble
from fastreg._data.encoding.effects import Number, with_one_spelling
from fastreg._data.encoding.options import Options
from fastreg._data.encoding.terms import Encoding
from fastreg._data.tables.columns import Column, Labels, Numbers
from fastreg._data.tables.diagnosis import check_headerless, check_totals, is_headerless
from fastreg._data.tables.table import Table

_FEWEST_ROWS = 4  # fewer often fall into the same order by chance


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
                asking = "absorb names" if name in options.absorbed else "The Encoder asks for terms of"
                raise ValueError(
                    f"{asking} column {name!r}, but it is not a predictor: it is excluded, or is the target, "
                    "the weights, the groups or the clusters."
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

    def read(self) -> ModelFrame:
        """With every row, usable or not."""
        table, options, weights = self.table, self.options, self.arguments.weights
        weighted = EVERYTHING if weights is None or weights.all() else np.flatnonzero(weights)
        columns: dict[Name, Column] = {}
        blank = set()
        names = [name for name in self.names if name not in options.exclude]
        labels = {*options.categorical, *options.absorbed}
        for name, column in zip(names, table.columns(names, labels), strict=True):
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

    def usable(self, is_whole: bool) -> ModelFrame:
        """With only the rows that count."""
        kept, left_out = self.usable_rows(is_whole)
        arguments, columns = self.arguments.checked(kept), self.columns
        if kept is not None:
            columns = {name: column.take(kept) for name, column in columns.items()}
        provenance = Provenance(self.table, self.arguments, kept, left_out)
        return replace(self, columns=columns, arguments=arguments, provenance=provenance)

    def encoded(self, encoding: Encoding) -> Dataset:
        cells: dict[Name, Any] = {}
        for variable in encoding.with_absorbed.variables:
            column = self.columns[variable.name]
            if isinstance(variable, Number):
                cells[variable.name] = filled(variable, numbers_of(column, variable.name))
            else:
                assert isinstance(column, Labels)
                cells[variable.name] = variable.match(column)
        design = assemble(encoding.effects, cells, len(self.arguments.targets))
        coded = (cells[factor.name] for factor in encoding.absorbed)
        absorbed = tuple(levels.take(codes) for codes, levels in coded)
        return Dataset(design, self.arguments, encoding, self.provenance, absorbed=absorbed)

    def check_last_row(self, kept: Indices | None) -> None:
        columns = self.columns.items()
        numbers = {name: own.values[:, None] for name, own in columns if isinstance(own, Numbers)}
        check_last_row(list(numbers), list(numbers.values()), self.arguments, kept)


def check_last_row(names: list[Name], blocks: list[Any], given: Arguments, kept: Indices | None) -> None:
    """Refuse a totals row. It sums the rows that are left out too, and is harmless if it is one of them."""
    end = None if kept is None else kept.max(initial=-1) + 1
    targets = given.target_names or ["y"] * given.targets.shape[1]
    check_totals([*names, *targets], [block[:end] for block in (*blocks, given.targets)])


def refuse_leaked_target(table: Table, arguments: Arguments, predictors: Container[Name]) -> None:
    """A Series keeps its name through np.log and the like, so only a column of that name is compared."""
    for name, target in zip(arguments.target_names or [], arguments.targets.T, strict=False):
        if name in predictors and table.n_rows > 1 and _determines(table.column(name), target):
            raise ValueError(
                f"y is also column {name!r} of X, or was made from it, so it would predict itself. Drop the "
                f"column from X, or pass y={name!r}. If y is another quantity, give it another name."
            )


def _determines(column: Column, target: Floats) -> bool:
    """Whether the target is a recoding of the labels, or rises or falls with the numbers throughout."""
    values = column.values if isinstance(column, Numbers) else column.codes
    if isinstance(column, Numbers) and np.array_equal(values, target, equal_nan=True):
        return True
    present = ~column.missing() & np.isfinite(target)
    values, target = values[present], target[present]
    order = values.argsort()
    steps, is_tie = np.diff(target[order]), np.diff(values[order]) == 0
    if len(values) < _FEWEST_ROWS or not steps.any() or steps[is_tie].any():
        return False
    if not isinstance(column, Numbers):
        return bool(is_tie.any())
    is_monotonic = bool(steps.min() >= 0 or steps.max() <= 0)
    return is_monotonic and not (_leads(target, values) or _leads(values, target))


def _leads(later: np.ndarray, earlier: np.ndarray) -> bool:
    """Whether one series is the other some rows on. Under a steady trend, that keeps its order too."""
    lag = int(np.argmax(earlier == later[0]))
    return 0 < lag < len(later) - 1 and np.array_equal(later[:-lag], earlier[lag:])
