"""Chooses and checks a plot of a fitted model."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastreg._base import Floats, invalid, is_integer, quoted
from fastreg._data.reading import read_scored_rows
from fastreg._data.tables.columns import title
from fastreg._data.tables.table import as_table, in_memory
from fastreg._reports.canvas import Axes
from fastreg._reports.coefficient_plots import draw_coefficients, draw_path, draw_search, mark_path
from fastreg._reports.row_plots import draw_curve, draw_levels, draw_residuals
from fastreg._results.partial_dependence import partial_dependence
from fastreg._results.prediction import wrong_target_count
from fastreg._results.records import Fitted, PathFit, TrainingInfo

# The arguments that each kind of plot takes, beside `ax` and `target`.
_ARGUMENTS = {
    "coefficients": ["top"],
    "cv": [],
    "path": ["top"],
    "residuals": ["X", "y"],
    "fit": ["X", "y", "column", "top"],
}
_NAMED_ROWS, _NAMED_LINES, _MOST_NAMES = 20, 10, 500


def plot_model(fitted: Fitted, kind: str | None, ax: Axes | None, target: Any, **given: Any) -> Axes:
    """`given` has X, y, column and top."""
    info, fit = fitted.info, fitted.fits[place := fitted.info.place_of(target)]
    kind = ("coefficients" if fit.search is None else "cv") if kind is None else kind
    _check_arguments(kind, given)
    if kind == "coefficients":
        return draw_coefficients(ax, fit, info, _most_names(given["top"], _NAMED_ROWS))
    if kind in ("residuals", "fit"):
        return _plot_rows(fitted, place, kind, ax, given)
    if fit.search is None:
        raise ValueError(
            f'plot("{kind}") needs a RidgeCV, LassoCV or ElasticNetCV. '
            "For a path without cross-validation, use, for example, Lasso().path(X, y).plot()."
        )
    if kind == "cv":
        return draw_search(ax, fit.search)
    return mark_path(plot_path(fit.search.path, info, ax, given["top"]), fit.search)


def plot_path(path: PathFit, info: TrainingInfo, ax: Axes | None, top: int | None) -> Axes:
    return draw_path(ax, path, info, _most_names(top, _NAMED_LINES))


def _plot_rows(fitted: Fitted, place: int, kind: str, ax: Axes | None, given: dict[str, Any]) -> Axes:
    info, fit = fitted.info, fitted.fits[place]
    X, targets = _observed(info, place, kind, in_memory(given["X"]), given["y"])
    encoding, coefs = info.encoding.with_absorbed, fit.all_coefs
    predictions = encoding.predict(X, coefs[None], np.array([fit.intercept]))[:, 0]
    if not (predicted := ~np.isnan(predictions)).any():
        raise ValueError("No row of X has a prediction: each has a missing value or a new label.")
    targets, predictions = targets[predicted], predictions[predicted]
    name = title(info.target_names[place]) if info.target_names else "y"
    if kind == "residuals":
        return draw_residuals(ax, predictions, targets - predictions, name)
    most_labels = _most_names(given["top"], _NAMED_ROWS)
    model = partial_dependence(encoding, coefs, X, predictions, given["column"], most_labels)
    return (draw_curve if model.labels is None else draw_levels)(ax, model, targets, name)


def _observed(info: TrainingInfo, place: int, kind: str, X: Any, y: Any) -> tuple[Any, Floats]:
    """The rows that count, and one target's values. y holds one target or all, or is None if X has them."""
    if y is None and info.target_names and (table := as_table(X)):
        y = info.target_names[place] if info.target_names[place] in table.header.positions else None
    if X is None or y is None:
        raise ValueError(f'A model keeps no rows, so this plot needs some: plot("{kind}", X=..., y=...).')
    X, given, left_out = read_scored_rows(X, {"y": y}, info.encoding.missing)
    left_out.require_rows(len(targets := given.targets))
    if targets.shape[1] not in (1, info.n_targets):
        raise wrong_target_count(targets.shape[1], info.n_targets)
    return X, targets[:, place if targets.shape[1] > 1 else 0]


def _check_arguments(kind: Any, given: Mapping[str, Any]) -> None:
    if not isinstance(kind, str) or kind not in _ARGUMENTS:
        raise invalid("kind", kind, f"one of {quoted(_ARGUMENTS)}")
    for name, value in given.items():
        if value is not None and name not in _ARGUMENTS[kind]:
            kinds = quoted(other for other, names in _ARGUMENTS.items() if name in names)
            raise ValueError(f'plot("{kind}") does not use {name}. The kinds that do are {kinds}.')


def _most_names(top: Any, default: int) -> int:
    if top is None:
        return default
    if not is_integer(top) or not 1 <= top <= _MOST_NAMES:
        raise invalid("top", top, f"a whole number from 1 to {_MOST_NAMES}")
    return int(top)
