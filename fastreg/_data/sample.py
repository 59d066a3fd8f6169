"""The rows and columns of a table, or of one chunk of it, that a fit uses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fastreg._data.arguments import Arguments
from fastreg._data.columns import Column, Labels
from fastreg._data.design import Indices
from fastreg._data.diagnosis import check_headerless, looks_like_data
from fastreg._data.leaks import refuse_leaked_target
from fastreg._data.names import Name, is_headerless
from fastreg._data.options import Options
from fastreg._data.rows import NONE_LEFT_OUT, LeftOut, choose_rows
from fastreg._data.table import Table
from fastreg._data.variables import with_one_spelling


@dataclass(slots=True)
class Sample:
    features: Sequence[Name]
    columns: dict[Name, Column]
    # The columns with no value in any row of positive weight, including the rows that were dropped.
    blank: set[Name]
    arguments: Arguments
    options: Options
    # The last column, if it is blank beside an index that may really be the first.
    shifted: Name | None = None
    kept: Indices | None = None
    left_out: LeftOut = NONE_LEFT_OUT


def feature_names(table: Table, arguments: Arguments, options: Options) -> list[Name]:
    """The table's columns, less those that are arguments and those that saving it to a file added."""
    required = options.required
    for name in required:
        if name in arguments.sources or name in options.exclude:
            raise ValueError(
                f"The Encoder asks for terms of column {name!r}, but it is not a predictor: it is excluded, "
                "or is the target, the weights or the groups."
            )
    names = [name for name in table.header.names if name not in arguments.sources]
    ignored = [name for name in table.stored_index if name not in required]
    for name in filter(is_headerless, names):
        if name not in (*required, *ignored):
            ignored.append(name)
            # Arrow's name for an unnamed index outlives the metadata that says what it is.
            if name not in options.exclude and not str(name).startswith("__index_level_"):
                check_headerless(name, table.column(name))
    names = [name for name in names if name not in ignored]
    refuse_leaked_target(table, arguments, set(names).difference(options.exclude))
    return names


def read_sample(table: Table, names: list[Name], arguments: Arguments, options: Options) -> Sample:
    """Read the features, and leave every row in, usable or not."""
    columns = {
        name: table.column(name, name in options.categorical) for name in names if name not in options.exclude
    }
    weights = arguments.weights
    weighted = None if weights is None or weights.all() else np.flatnonzero(weights)
    blank = set()
    for name, column in columns.items():
        if (column if weighted is None else column.take(weighted)).is_blank():
            # Its dtype says nothing. Missing labels are what it has to be if other chunks hold text.
            columns[name] = Labels(np.zeros(table.n_rows, dtype=np.intp), [None], "declared")
            blank.add(name)
        elif isinstance(column, Labels):
            columns[name] = with_one_spelling(column)
    features = tuple(names) if table.header.named else range(len(table.header.names))
    last = next(reversed(table.header.names), None)
    shifted = last if last in blank and looks_like_data(table.index) else None
    return Sample(features, columns, blank, arguments, options, shifted)


def usable_rows(table: Table, sample: Sample, is_whole: bool) -> tuple[Indices | None, LeftOut]:
    """Only a whole table can show that a column is empty, and so has no gaps that count."""
    drops, ignored = sample.options.missing == "drop", sample.blank if is_whole else ()
    gaps = {
        name: column.missing() for name, column in sample.columns.items() if drops and name not in ignored
    }
    return choose_rows(table, sample.arguments, sample.options.missing, gaps)


def keep_usable_rows(table: Table, sample: Sample, is_whole: bool) -> Sample:
    kept, left_out = usable_rows(table, sample, is_whole)
    arguments, columns = sample.arguments.checked(kept), sample.columns
    if kept is not None:
        columns = {name: column.take(kept) for name, column in columns.items()}
    return replace(sample, columns=columns, arguments=arguments, kept=kept, left_out=left_out)
