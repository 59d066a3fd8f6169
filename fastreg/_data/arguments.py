"""y and the other per-row arguments, each given as values or as the names of columns of X."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import infer_dtype

from fastreg._base import Floats, Indices, Mask, Name, all_finite, counted, quoted
from fastreg._data.encoding.cells import numbers_of
from fastreg._data.encoding.effects import with_one_spelling
from fastreg._data.tables.arrays import as_array, as_numbers, describe_non_finite, require_finite_targets
from fastreg._data.tables.columns import is_tuple_name, read_column, read_labels
from fastreg._data.tables.shuffles import require_same_order
from fastreg._data.tables.sparse import is_sparse
from fastreg._data.tables.table import Table, as_table, in_memory, is_query, unwrapped


@dataclass(slots=True)
class Arguments:
    """The values of every per-row argument, for the same rows."""

    targets: Floats  # rows by targets, with any strides
    target_names: list[Any] | None = None
    single_target: bool = False  # whether y was one-dimensional
    values: dict[str, NDArray[Any]] = field(default_factory=dict)  # by name, as in ROW_ARGUMENTS
    sources: list[Name] = field(default_factory=list)  # the columns of X that any of them came from

    @property
    def weights(self) -> Floats | None:
        return self.values.get("sample_weight")

    def take(self, rows: Indices) -> Arguments:
        values = {argument: own[rows] for argument, own in self.values.items()}
        return Arguments(self.targets[rows], self.target_names, self.single_target, values, self.sources)

    def gaps(self) -> dict[Name, Mask]:
        """The rows in which each argument is missing."""
        gaps: dict[Name, Mask] = {argument: pd.isna(own) for argument, own in self.values.items()}
        missing = np.isnan(self.targets)
        if self.target_names is None:
            return gaps | {"y": np.asarray(missing.any(axis=1))}
        return gaps | dict(zip(self.target_names, missing.T, strict=False))

    def empty_rows(self, table: Table) -> Mask:
        """The rows with no value at all, here or in the table. One gap alone is a missing value."""
        if self.targets.shape[1] == 0 and len(table.header.names) == 1:
            return np.zeros(table.n_rows, dtype=bool)
        return table.empty_rows(np.asarray(np.isnan(self.targets).all(axis=1)))

    def checked(self, rows: Indices | None) -> Arguments:
        """The values of these rows, or of all, which must be usable."""
        own = self if rows is None else self.take(rows)
        require_finite_targets(own.targets, own.target_names)
        for argument, values in own.values.items():
            ROW_ARGUMENTS[argument].check(values, argument)
        return own


def read_arguments(table: Table | None, n_rows: int, given: Mapping[str, Any]) -> Arguments:
    """Read `given`, which has the arguments by name. Their values are checked once the rows are chosen.

    It has no "y" where there is no target by design. A y of None is a user's mistake.
    """
    arguments = _read_targets(table, n_rows, given["y"]) if "y" in given else Arguments(np.empty((n_rows, 0)))
    for argument, value in given.items():
        if argument == "y" or value is None:
            continue
        if argument == "sample_weight" and isinstance(value, float | int | np.number):
            value = _constant_weights(table, n_rows, value)
        values = ROW_ARGUMENTS[argument].read(_resolve(table, value, argument, arguments.sources), argument)
        require_length(values, n_rows, argument)
        arguments.values[argument] = np.ascontiguousarray(values)
    return arguments


def _constant_weights(table: Table | None, n_rows: int, weight: Any) -> Floats:
    if table is not None and isinstance(weight, int | np.integer) and weight in table.header.positions:
        raise ValueError(
            f"sample_weight={weight} could be a weight for every row or the name of a column. Pass "
            f"{float(weight)} for the first, or {str(weight)!r} for the second."
        )
    return np.full(n_rows, weight)


def _labels(given: Any, argument: str) -> NDArray[Any]:
    """As one type, so that 7 and "7" are one group, or one fold."""
    labels = as_array(given, argument)
    if labels.dtype != object or labels.ndim != 1 or not infer_dtype(labels, skipna=True).startswith("mixed"):
        return labels
    column = with_one_spelling(read_labels(labels, argument))
    return np.array(column.labels, dtype=object)[column.codes]


def _read_targets(table: Table | None, n_rows: int, y: Any) -> Arguments:
    if type(y) is np.ndarray:
        return _shaped(as_numbers(y, "y").astype(np.float64, copy=False), n_rows, None)
    if y is None:
        raise ValueError(
            "fit requires y to be passed, but the target y is None. Give values or a column name."
        )
    if _is_name(table, y) or _is_list_of_names(table, y):
        single = _is_name(table, y)
        names = [_find(table, name, "y") for name in ([y] if single else y)]
        assert table is not None
        return Arguments(_number_columns(table, names), names, single, sources=list(names))
    y = _aligned(table, y, "y")
    if (own_table := as_table(y)) is not None:
        names = list(own_table.header.names)
        return _shaped(_number_columns(own_table, names), n_rows, names)
    name = getattr(y, "name", None)
    values = _numbers(y.toarray() if is_sparse(y) else y, "y")
    return _shaped(values, n_rows, None if name in (None, "") else [name])


def _shaped(values: Floats, n_rows: int, names: list[Any] | None) -> Arguments:
    require_length(values, n_rows, "y", most_axes=2)
    return Arguments(values[:, None] if values.ndim == 1 else values, names, values.ndim == 1)


def _number_columns(table: Table, names: list[Name]) -> Floats:
    columns = [numbers_of(table.column(name), name) for name in names]
    return columns[0][:, None] if len(columns) == 1 else np.array(columns).reshape(len(names), table.n_rows).T


def _numbers(values: Any, argument: str) -> Floats:
    if isinstance(values, pd.Series):
        name = argument if values.name is None else values.name
        return numbers_of(read_column(unwrapped(values), name), name)
    return as_numbers(values, argument).astype(np.float64, copy=False)


def _is_name(table: Table | None, given: Any) -> bool:
    if isinstance(given, tuple):
        return table is not None and is_tuple_name(given, table.header.positions)
    return isinstance(given, str) or (table is not None and isinstance(given, int | np.integer))


def _is_list_of_names(table: Table | None, given: Any) -> bool:
    if table is None or not isinstance(given, list | tuple | pd.Index) or len(given) == 0:
        return False
    if len(given) == table.n_rows and isinstance(given[0], str):
        return given[0] in table.header.positions
    if len(given) == table.n_rows or not table.header.named:
        return False
    has_name = table.header.positions.__contains__
    return all(isinstance(name, str) or (_is_name(table, name) and has_name(name)) for name in given)


def _find(table: Table | None, name: Name, argument: str) -> Name:
    if table is None:
        raise ValueError(
            f"{argument}={name!r} names a column, but X is not a table. Pass the values instead."
        )
    return table.header.find(name, f"given as {argument}")


def _resolve(table: Table | None, given: Any, argument: str, sources: list[Name]) -> Any:
    """The values of an argument. If it names a column, that column is added to `sources`."""
    if not _is_name(table, given):
        return _aligned(table, given, argument)
    sources.append(_find(table, given, argument))
    assert table is not None
    return pd.Series(table.values(sources[-1]), name=sources[-1], copy=False)


def _aligned(table: Table | None, given: Any, argument: str) -> Any:
    """Values whose rows can be paired with those of X by position."""
    if type(given) is np.ndarray:
        return given
    if is_query(given):
        raise ValueError(
            f"{argument} is a query, whose rows have no fixed order. Name a column of X instead."
        )
    given = in_memory(given)
    require_same_order(None, given, argument)
    _check_index(table, given, argument)
    return given


def _check_index(table: Table | None, given: Any, argument: str) -> None:
    """Two indexes that pair the rows otherwise are a mistake."""
    if table is None or table.index is None or not isinstance(given, pd.Series | pd.DataFrame):
        return
    ours, theirs = table.index, given.index
    if len(ours) != len(theirs) or ours.equals(theirs):
        return
    reordered = ours.nlevels == theirs.nlevels and ours.isin(theirs).all() and theirs.isin(ours).all()
    # A default index says nothing about which row is which.
    if not reordered and any(index.equals(pd.RangeIndex(len(index))) for index in (ours, theirs)):
        return
    raise ValueError(
        f"The index of {argument} {'is a reordering of' if reordered else 'differs from'} the index of X "
        f"({quoted(theirs[:3].tolist())} against {quoted(ours[:3].tolist())}), so the wrong rows could be "
        f"paired. Use {argument}.loc[X.index] to pair them by index, or {argument}.to_numpy() by position."
    )


def _require_weights(weights: Floats, argument: str) -> None:
    if not all_finite(weights):
        raise ValueError(f"{argument} has {describe_non_finite(weights)}. Weights must be finite.")
    if n_negative := np.count_nonzero(weights < 0):
        raise ValueError(
            f"{argument} is negative in {counted(int(n_negative), 'row')}, down to {weights.min():g}. "
            "Weights must be 0 or more."
        )


def _require_labels(labels: NDArray[Any], argument: str) -> None:
    if n_missing := int(pd.isna(labels).sum()):
        raise ValueError(f"{argument} is missing in {counted(n_missing, 'row')}. Fill or drop them.")


class RowArgument(NamedTuple):
    read: Callable[[Any, str], NDArray[Any]]
    check: Callable[[NDArray[Any], str], None]  # on the rows that count


# An entry here is all that it takes to carry an argument through tables, chunks, folds and groups.
ROW_ARGUMENTS = {
    "sample_weight": RowArgument(_numbers, _require_weights),
    "cv": RowArgument(_labels, _require_labels),
    "groups": RowArgument(_labels, _require_labels),
    "clusters": RowArgument(_labels, _require_labels),
}


def require_length(values: NDArray[Any], n_rows: int, argument: str, most_axes: int = 1) -> None:
    if not 1 <= values.ndim <= most_axes or 0 in values.shape[1:]:
        wanted = "one value" if most_axes == 1 else "one value, or one row of values,"
        raise ValueError(f"{argument} must have {wanted} for each row of X, but its shape is {values.shape}.")
    if len(values) != n_rows:
        raise ValueError(f"{argument} has {counted(len(values), 'row')}, but X has {n_rows:,}.")
