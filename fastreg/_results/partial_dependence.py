"""Partial dependence: a model's mean prediction over some rows, with one column set to a chosen value."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastreg._base import Floats, Name, quoted
from fastreg._data.encoding.cells import numbers_of
from fastreg._data.encoding.effects import UNSEEN, Coded, Factor
from fastreg._data.encoding.linear_predictor import effects_product
from fastreg._data.encoding.terms import Encoding
from fastreg._data.tables.columns import title
from fastreg._data.tables.table import Header, Table

_GRID_POINTS = 300


@dataclass(slots=True)
class PartialDependence:
    column: str
    # The column's value in each row that has a prediction; NaN if it is missing or an unseen label.
    values: Floats
    grid: Floats
    means: Floats  # at each point of the grid
    # For a column of labels, the label at each point of the grid. Values and grid are then level numbers.
    labels: list[str] | None = None


def partial_dependence(
    encoding: Encoding, coefs: Floats, X: Any, predictions: Floats, column: Any, most_labels: int
) -> PartialDependence:
    """`predictions` are the model's for those rows of X that get one."""
    named = encoding.feature_names is not None
    name = _predictor(Header(encoding.columns, named), column)
    terms, source = encoding.terms_of(name), encoding.read(X)
    if isinstance(source, Table):
        return _in_table(encoding, coefs[terms], source, predictions, name, most_labels)
    stored = source[:, terms]
    values = np.asarray(stored if isinstance(stored, np.ndarray) else stored.toarray(), np.float64).ravel()
    grid = _grid(values)
    means = predictions.mean() + coefs[terms] * (grid - values.mean())
    return PartialDependence(title(name, named), values, grid, means)


def _predictor(predictors: Header, column: Any) -> Name:
    if column is not None:
        return predictors.find(column, "among the predictors")
    if len(predictors.names) != 1:
        raise ValueError(f'plot("fit") needs column, which is one of {quoted(predictors.names)}.')
    return predictors.names[0]


def _in_table(
    encoding: Encoding, own_coefs: Floats, table: Table, predictions: Floats, name: Name, most_labels: int
) -> PartialDependence:
    place, (cells, kept) = encoding.columns.index(name), encoding.cells(table)
    variable, caption = encoding.variables[place], title(name, encoding.feature_names is not None)
    effects = [effect for effect in encoding.effects if name in effect.names]

    def own_share(cell: Any, n_rows: int) -> float:
        return effects_product(effects, {**cells, name: cell}, n_rows, own_coefs[None], None).mean()

    rest = predictions.mean() - own_share(cells[name], len(predictions))
    # Without an interaction, the column's share is the same in every row.
    n_rows = len(predictions) if len(effects) > 1 else 1
    if isinstance(variable, Factor):
        levels = cells[name].levels[cells[name].codes]
        seen, counts = np.unique(levels[levels != UNSEEN], return_counts=True)
        commonest = np.sort(seen[np.argsort(-counts, kind="stable")[:most_labels]])
        shares = [own_share(Coded(np.zeros(n_rows, np.intp), level), n_rows) for level in commonest[:, None]]
        labels = ["<NA>" if (label := variable.levels[level]) is None else str(label) for level in commonest]
        values = np.where(levels == UNSEEN, np.nan, levels)
        return PartialDependence(caption, values, commonest.astype(float), rest + np.array(shares), labels)
    # Read again, because the cells hold imputed means where the table has gaps.
    values = numbers_of(table.column(encoding.sources(table)[place]), name)
    values = values if kept is None else values[kept]
    grid = _grid(values)
    shares = [own_share(np.full(n_rows, value), n_rows) for value in grid]
    return PartialDependence(caption, values, grid, rest + np.array(shares))


def _grid(values: Floats) -> Floats:
    """Even steps across the values, or the values themselves for a column such as a boolean."""
    distinct = np.unique(values[~np.isnan(values)])
    return distinct if len(distinct) <= 2 else np.linspace(distinct[0], distinct[-1], _GRID_POINTS)
