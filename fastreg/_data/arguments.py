"""y, the weights and the row labels, each given as values or as the names of columns of X."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import infer_dtype

from fastreg._data.arrays import (
    as_array,
    as_numbers,
    require_finite_targets,
    require_length,
    require_valid_weights,
)
from fastreg._data.cells import numbers_of
from fastreg._data.columns import Mask, read_column, read_labels
from fastreg._data.design import Floats, Indices
from fastreg._data.errors import counted, quoted
from fastreg._data.graphs import require_same_order
from fastreg._data.names import Name, is_tuple_name
from fastreg._data.sparse import is_sparse
from fastreg._data.table import Table, as_table, in_memory, is_query, unwrapped
from fastreg._data.variables import with_one_spelling

# In place of y, where there is none by design. None is a user's mistake.
NO_TARGET: Any = object()


@dataclass(slots=True)
class Arguments:
    targets: Floats
    target_names: list[Any] | None
    single_target: bool
    weights: Floats | None = None
    labels: dict[str, NDArray[Any]] = field(default_factory=dict)
    # The columns of X that these came from.
    sources: list[Name] = field(default_factory=list)

    def take(self, rows: Indices) -> "Arguments":
        weights = None if self.weights is None else self.weights[rows]
        labels = {argument: values[rows] for argument, values in self.labels.items()}
        return replace(self, targets=self.targets[rows], weights=weights, labels=labels)

    def gaps(self) -> dict[Name, Mask]:
        """The rows in which each argument is missing."""
        gaps: dict[Name, Mask] = {argument: pd.isna(values) for argument, values in self.labels.items()}
        if self.weights is not None:
            gaps["sample_weight"] = np.isnan(self.weights)
        missing = np.isnan(self.targets)
        if self.target_names is None:
            return gaps | {"y": np.asarray(missing.any(axis=1))}
        return gaps | dict(zip(self.target_names, missing.T, strict=False))

    def empty_rows(self, table: Table) -> Mask:
        """The rows with no value at all, here or in the table. One gap alone is a missing value."""
        if self.targets.shape[1] == 0 and len(table.header.names) == 1:
            return np.zeros(table.n_rows, dtype=bool)
        return table.empty_rows(np.asarray(np.isnan(self.targets).all(axis=1)))

    def checked(self, rows: Indices | None) -> "Arguments":
        """The values of these rows, or of all, which must be usable."""
        own = self if rows is None else self.take(rows)
        require_finite_targets(own.targets, own.target_names)
        if own.weights is not None:
            require_valid_weights(own.weights)
        for argument, values in own.labels.items():
            if n_missing := int(pd.isna(values).sum()):
                raise ValueError(f"{argument} is missing in {counted(n_missing, 'row')}. Fill or drop them.")
        return own


def read_arguments(
    table: Table | None, n_rows: int, y: Any, sample_weight: Any, labels: Mapping[str, Any] | None
) -> Arguments:
    """Read everything and check its length. The values are checked once the rows to keep are known."""
    arguments = _read_targets(table, n_rows, y)
    if sample_weight is not None:
        if isinstance(sample_weight, float | int | np.number):
            sample_weight = _constant_weights(table, n_rows, sample_weight)
        weights = _numbers(
            _resolve(table, sample_weight, "sample_weight", arguments.sources), "sample_weight"
        )
        require_length(weights, n_rows, "sample_weight")
        arguments.weights = np.ascontiguousarray(weights)
    for argument, given in (labels or {}).items():
        if given is not None:
            values = as_array(_resolve(table, given, argument, arguments.sources), argument)
            require_length(values, n_rows, argument)
            arguments.labels[argument] = _as_one_kind(values, argument)
    return arguments


def _constant_weights(table: Table | None, n_rows: int, weight: Any) -> Floats:
    if table is not None and isinstance(weight, int | np.integer) and weight in table.header.positions:
        raise ValueError(
            f"sample_weight={weight} could be a weight for every row or the name of a column. Pass "
            f"{float(weight)} for the first, or {str(weight)!r} for the second."
        )
    return np.full(n_rows, weight)


def _as_one_kind(labels: NDArray[Any], argument: str) -> NDArray[Any]:
    """So that 7 and "7" are one group, or one fold."""
    if labels.dtype != object or not infer_dtype(labels, skipna=True).startswith("mixed"):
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
    if y is NO_TARGET:
        return Arguments(np.empty((n_rows, 0)), None, False)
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
    return all(
        isinstance(name, str) or (_is_name(table, name) and name in table.header.positions) for name in given
    )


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
