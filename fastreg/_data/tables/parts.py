"""Many sets of rows from one table, which is read only once."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastreg._base import Indices, Name
from fastreg._data.tables.columns import Column, Labels, Numbers
from fastreg._data.tables.table import Header, Table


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
