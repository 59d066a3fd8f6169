"""New rows, read against what was learned, under the policies for missing values and unseen labels."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fastreg._base import Floats, Indices, Mask, Name, all_finite, counted, quoted
from fastreg._data.encoding.effects import UNSEEN, Cells, Coded, Dummies, Factor, Number
from fastreg._data.tables.arrays import infinity_error, missing_numbers_error
from fastreg._data.tables.columns import Column, Labels, Numbers
from fastreg._data.tables.diagnosis import describe_text
from fastreg._data.tables.table import Table

_UNSEEN_REMEDY = (
    'Use Encoder(unseen="average") to predict them with the column\'s average effect, or unseen="nan".'
)


type ReadCells = tuple[Cells, Indices | None]


def numbers_of(column: Column, name: Name) -> Floats:
    """The values of a column that has to be numbers, whatever its dtype."""
    if isinstance(column, Numbers):
        return column.values
    occurring = [column.labels[code] for code in np.unique(column.codes)]
    if text := [label for label in occurring if isinstance(label, str)]:
        raise ValueError(describe_text({name: text}))
    values = [np.nan if label is None or isinstance(label, str) else label for label in column.labels]
    return np.array(values, dtype=np.float64)[column.codes]


def filled(variable: Number, values: Floats) -> Floats:
    return values if variable.fill is None else np.where(np.isnan(values), variable.fill, values)


class CellReader:
    """Notes the rows that cannot be encoded while it reads, so that one error can name every column."""

    def __init__(self, table: Table, missing: str, unseen: str) -> None:
        self._table, self._missing, self._unseen = table, missing, unseen
        self._skipped: list[Mask] = []
        self._gaps: dict[Name, Mask] = {}
        self._unseen_labels: dict[Name, tuple[Indices, Sequence[Any], Mask]] = {}

    def read(self, variables: Mapping[Name, Any], crossings: Sequence[Dummies]) -> ReadCells:
        """`variables` are by their column in the table. `crossings` are those with unseen pairs."""
        cells: dict[Name, Any] = {}
        for source, own in variables.items():
            cells[own.name] = (self._number if isinstance(own, Number) else self._factor)(own, source)
        # Averaging over one pair of columns makes their labels unseen in any other pair, so this repeats.
        for effect in [*crossings] * (len(crossings) if self._unseen == "average" else 1):
            self._pairs(effect, cells)
        if (kept := self._kept_rows()) is not None:
            for name, cell in cells.items():
                cells[name] = Coded(cell.codes[kept], cell.levels) if isinstance(cell, Coded) else cell[kept]
        return cells, kept

    def _number(self, variable: Number, source: Name) -> Floats:
        values = numbers_of(self._table.column(source), source)
        if all_finite(values):
            return values
        if np.isinf(values).any():
            raise infinity_error(source, values)
        if self._missing == "drop":
            self._skipped.append(np.isnan(values))
        elif variable.fill is None:
            self._gaps[source] = np.isnan(values)
        return filled(variable, values)

    def _factor(self, variable: Factor, source: Name) -> Coded:
        column = self._table.column(source, as_labels=True)
        assert isinstance(column, Labels)
        coded = variable.match(column)
        if UNSEEN not in coded.levels.tolist():
            return coded
        if self._missing == "drop":
            self._skipped.append(column.missing())
        if self._unseen == "nan":
            self._skipped.append((coded.levels == UNSEEN)[coded.codes])
        elif self._unseen == "error":
            self._unseen_labels[source] = column.codes, column.labels, (coded.levels == UNSEEN)[coded.codes]
        return coded

    def _pairs(self, effect: Dummies, cells: dict[Name, Any]) -> None:
        """A pair of labels that never occurred together is an unseen label of the two columns as one."""
        slots, (first, second) = effect.slots(cells), effect.factors
        is_unseen = effect.is_unseen_pair(slots)
        if self._unseen == "average":
            for factor in first, second:
                codes, levels = cells[factor.name]
                codes = np.where(is_unseen[slots.of_row], len(levels), codes)
                cells[factor.name] = Coded(codes, np.append(levels, UNSEEN))
        elif self._unseen == "nan":
            self._skipped.append(is_unseen[slots.of_row])
        # An unseen label has been noted already, under its own column.
        elif (is_unseen := is_unseen & (np.min(slots.levels, axis=0) != UNSEEN)).any():
            labels = [(first.levels[a], second.levels[b]) for a, b in zip(*slots.levels, strict=True)]
            self._unseen_labels[f"{first.name}:{second.name}"] = slots.of_row, labels, is_unseen[slots.of_row]

    def _kept_rows(self) -> Indices | None:
        faults = [*self._gaps.values(), *(rows for *_, rows in self._unseen_labels.values())]
        if not faults and not self._skipped:
            return None
        if faults and len(self._table.header.names) > 1:
            self._skipped.append(self._table.empty_rows(np.any(faults, axis=0)))
        kept = ~np.any(self._skipped, axis=0) if self._skipped else np.ones(self._table.n_rows, dtype=bool)
        reports = self._report_unseen(kept)
        if counts := {name: count for name, rows in self._gaps.items() if (count := (rows & kept).sum())}:
            reports.append(str(missing_numbers_error(counts)))
        if reports:
            raise ValueError("\n".join(reports))
        return None if kept.all() else np.flatnonzero(kept)

    def _report_unseen(self, kept: Mask) -> list[str]:
        reports = []
        for name, (of_row, all_labels, rows) in self._unseen_labels.items():
            if len(codes := of_row[rows & kept]):
                labels = sorted((all_labels[code] for code in np.unique(codes).tolist()), key=str)
                reports.append(
                    f"Column {name!r} has {counted(len(labels), 'label')} that "
                    f"{'was' if len(labels) == 1 else 'were'} not in the training data, "
                    f"in {counted(len(codes), 'row')}: {quoted(labels)}."
                )
        return [*reports, _UNSEEN_REMEDY] if reports else []
