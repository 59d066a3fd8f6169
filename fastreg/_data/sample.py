"""The rows and columns of a table, or of one chunk of it, that a fit uses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fastreg._data.arguments import Arguments
from fastreg._data.columns import Column, Labels, Numbers
from fastreg._data.design import Indices
from fastreg._data.diagnosis import Shift, check_copied_names, check_headerless, shift_error
from fastreg._data.names import Name, is_headerless
from fastreg._data.options import Options
from fastreg._data.table import Table


@dataclass(slots=True)
class Sample:
    features: Sequence[Name]
    columns: dict[Name, Column]
    # The columns with no value in any row of the input, including the rows that were dropped.
    blank: set[Name]
    arguments: Arguments
    options: Options
    kept: Indices | None
    n_dropped: int
    # The last column and the index's first values, if these rows look shifted by a trailing separator.
    shift: Shift | None = None


def feature_names(table: Table, arguments: Arguments, options: Options) -> list[Name]:
    """The table's columns, less those that are arguments and those that saving it to a file added."""
    check_copied_names(table.header.names, options.exclude)
    required = options.required
    for name in required:
        if name in arguments.sources or name in options.exclude:
            raise ValueError(
                f"The Encoder asks for terms of column {name!r}, but it is not a predictor: it is excluded, "
                "or is the target, the weights or the groups."
            )
    names = [name for name in table.header.names if name not in arguments.sources]
    _check_target_is_not_a_predictor(table, arguments, set(names).difference(options.exclude))
    ignored = [name for name in names if is_headerless(name) and name not in required]
    for name in ignored:
        if name not in options.exclude:
            check_headerless(name, table.column(name))
    return [name for name in names if name not in ignored]


def _check_target_is_not_a_predictor(table: Table, arguments: Arguments, predictors: set[Name]) -> None:
    for name, target in zip(arguments.target_names or [], arguments.targets.T, strict=False):
        column = table.column(name) if name in predictors and table.n_rows > 1 else None
        if isinstance(column, Numbers) and np.array_equal(column.values, target, equal_nan=True):
            raise ValueError(
                f"y is also column {name!r} of X, so it would predict itself. Pass y={name!r}, or drop "
                "the column from X."
            )


def read_all_rows(table: Table, arguments: Arguments, options: Options, is_whole: bool) -> Sample:
    """Read the predictors, and leave every row in, usable or not."""
    options = options.matched_to(table.header)
    names = feature_names(table, arguments, options)
    columns = {
        name: table.column(name, name in options.categorical) for name in names if name not in options.exclude
    }
    blank = {name for name, column in columns.items() if column.is_blank()}
    shift = _shift(table, is_whole) if table.n_rows and _ends_blank(table, blank, arguments) else None
    # A predictor that is blank in one chunk may have values in another, so that verdict has to wait.
    if shift and table.n_rows > 1 and (is_whole or shift.column not in blank):
        raise shift_error(shift)
    # A blank column's dtype says nothing. Missing labels are what it has to be if other chunks hold text.
    columns |= {name: Labels(np.zeros(table.n_rows, dtype=np.intp), [None], "declared") for name in blank}
    features = tuple(names) if table.header.named else range(len(table.header.names))
    return Sample(features, columns, blank, arguments, options, None, 0, shift)


def read_sample(table: Table, arguments: Arguments, options: Options, is_whole: bool) -> Sample:
    """Read the predictors and choose the rows. Only the whole table can show that a column is empty."""
    sample = read_all_rows(table, arguments, options, is_whole)
    columns, blank = sample.columns, sample.blank
    removed = arguments.empty_rows(table)
    n_empty = np.count_nonzero(removed)
    if options.missing == "drop":
        removed = removed | np.isnan(arguments.targets).any(axis=1)
        for name, column in columns.items():
            if not (is_whole and name in blank):
                removed |= column.missing()
    kept = np.flatnonzero(~removed) if removed.any() else None
    if kept is not None:
        columns = {name: column.take(kept) for name, column in columns.items()}
        arguments.take(kept)
    arguments.check()
    return replace(sample, columns=columns, kept=kept, n_dropped=int(np.count_nonzero(removed) - n_empty))


def _ends_blank(table: Table, blank: set[Name], arguments: Arguments) -> bool:
    return any(
        name in blank or (name in arguments.sources and bool(pd.isna(table.values(name)).all()))
        for name in table.header.names[-1:]
    )


def _shift(table: Table, is_whole: bool) -> Shift | None:
    """Given rows that end in a separator, pandas makes the first column the index and shifts the others."""
    index = table.index
    if index is None or index.names != [None] or index.dtype.kind in "mM" or _numbers_rows(index, is_whole):
        return None
    return Shift(table.header.names[-1], index[:3].tolist())


def _numbers_rows(index: "pd.Index[Any]", is_whole: bool) -> bool:
    """Whether this looks like a default index, or what filtering, shuffling or chunking leaves of one."""
    if index.dtype.kind not in "iu" or index.min() < 0:
        return False
    if index.is_unique:
        return 0 in index or not is_whole or len(index) < index.max() - index.min() + 1 < 100 * len(index)
    # Joined tables repeat their row numbers, but not as a column of counts or flags repeats its values.
    return 0 in index and bool(4 * index.nunique() > len(index) or np.mean(np.diff(index) == 1) > 0.5)
