"""Turns a fitted model into the plain arrays that the plots are drawn from."""

from typing import TYPE_CHECKING, Any

import numpy as np

from fastreg._data.dataset import read_scored_rows
from fastreg._data.design import Floats
from fastreg._data.errors import quoted
from fastreg._data.names import title
from fastreg._data.table import as_table, in_memory
from fastreg._models.fitted import Facts, Fitted, PathFit, Penalty, Search
from fastreg._models.parameters import is_integer
from fastreg._models.reporting.dependence import Dependence, dependence
from fastreg._models.reporting.scoring import wrong_target_count
from fastreg._reports.plots import Terms, draw_coefficients, draw_path, draw_search, mark_path
from fastreg._reports.row_plots import draw_curve, draw_levels, draw_residuals

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The arguments that each kind of plot takes, beside `ax` and `target`.
_ARGUMENTS = {
    "coefficients": ["top"],
    "cv": [],
    "path": ["top"],
    "residuals": ["X", "y"],
    "fit": ["X", "y", "column", "top"],
}
_NAMED_ROWS, _NAMED_LINES, _MOST_NAMES = 20, 10, 500


def plot_model(
    fitted: Fitted,
    kind: str | None,
    ax: "Axes | None",
    *,
    X: Any,
    y: Any,
    column: Any,
    target: Any,
    top: int | None,
) -> "Axes":
    facts, place = fitted.facts, fitted.facts.place_of(target)
    fit = fitted.fits[place]
    if kind is None:
        kind = "coefficients" if fit.search is None else "cv"
    _check_arguments(kind, X=X, y=y, column=column, top=top)
    if kind == "coefficients":
        terms = _terms(facts, fit.penalty, slice(None))
        return draw_coefficients(ax, fit.coefs, terms, _most_names(top, _NAMED_ROWS))
    if kind in ("cv", "path"):
        return _plot_search(fit.search, facts, kind, ax, top)
    X, targets = _observed(facts, place, kind, in_memory(X), y)
    targets, predictions = _predicted_rows(fitted, place, X, targets)
    name = title(facts.target_names[place]) if facts.target_names else "y"
    if kind == "residuals":
        return draw_residuals(ax, predictions, targets - predictions, name)
    model = dependence(facts.encoding, fit.coefs, X, predictions, column, _most_names(top, _NAMED_ROWS))
    return _plot_dependence(model, targets, name, ax)


def plot_path(path: PathFit, facts: Facts, ax: "Axes | None", top: int | None) -> "Axes":
    solution = path.solution
    terms = _terms(facts, path.penalty, solution.columns)
    return draw_path(ax, solution.alphas, solution.coefs, terms, _most_names(top, _NAMED_LINES))


def _plot_dependence(model: Dependence, targets: Floats, name: str, ax: "Axes | None") -> "Axes":
    values = model.values
    if model.labels is None:
        rows = ~np.isnan(values)
        return draw_curve(ax, values[rows], targets[rows], model.grid, model.means, model.column, name)
    rows = np.isin(values, model.grid)
    places, n_labels = model.grid.searchsorted(values[rows]), int(np.isfinite(np.unique(values)).sum())
    return draw_levels(ax, places, targets[rows], model.labels, model.means, n_labels, model.column, name)


def _plot_search(
    search: Search | None, facts: Facts, kind: str, ax: "Axes | None", top: int | None
) -> "Axes":
    if search is None:
        raise ValueError(
            f'plot("{kind}") needs a RidgeCV, LassoCV or ElasticNetCV. '
            "For a path without cross-validation, use, for example, Lasso().path(X, y).plot()."
        )
    points = search.best, search.within_one_se, search.chosen
    if kind == "cv":
        return draw_search(ax, search.results, *points)
    return mark_path(plot_path(search.path, facts, ax, top), search.results, *points)


def _terms(facts: Facts, penalty: Penalty | None, columns: Any) -> Terms:
    """Raw coefficients would rank terms by their units, so they are drawn only if the penalty saw them."""
    standardised = penalty is None or penalty.standardize
    scales = facts.term_scales[columns] if standardised else None
    return Terms(facts.encoding.terms, np.arange(facts.encoding.n_terms)[columns], scales)


def _predicted_rows(fitted: Fitted, place: int, X: Any, targets: Floats) -> tuple[Floats, Floats]:
    """One target's values and predictions, in the rows that have a prediction."""
    facts, fit = fitted.facts, fitted.fits[place]
    predictions = facts.encoding.predict(X, fit.coefs[None], np.array([fit.intercept]))[:, 0]
    predicted = ~np.isnan(predictions)
    if not predicted.any():
        raise ValueError("No row of X has a prediction: each has a missing value or a new label.")
    return targets[predicted], predictions[predicted]


def _observed(facts: Facts, place: int, kind: str, X: Any, y: Any) -> tuple[Any, Floats]:
    """The rows that count, and one target's values. y holds one target or all, or is None if X has them."""
    if y is None and facts.target_names and (table := as_table(X)):
        y = facts.target_names[place] if facts.target_names[place] in table.header.positions else None
    if X is None or y is None:
        raise ValueError(f'A model keeps no rows, so this plot needs some: plot("{kind}", X=..., y=...).')
    X, given, left_out = read_scored_rows(X, y, None, facts.encoding.missing)
    left_out.require_rows(len(targets := given.targets))
    if targets.shape[1] not in (1, facts.n_targets):
        raise wrong_target_count(targets.shape[1], facts.n_targets)
    return X, targets[:, place if targets.shape[1] > 1 else 0]


def _check_arguments(kind: Any, **given: Any) -> None:
    if not isinstance(kind, str) or kind not in _ARGUMENTS:
        raise ValueError(f"kind must be one of {quoted(_ARGUMENTS)}, not {quoted([kind])}.")
    for name, value in given.items():
        if value is not None and name not in _ARGUMENTS[kind]:
            kinds = quoted(other for other, names in _ARGUMENTS.items() if name in names)
            raise ValueError(f'plot("{kind}") does not use {name}. The kinds that do are {kinds}.')


def _most_names(top: Any, default: int) -> int:
    if top is None:
        return default
    if not is_integer(top) or not 1 <= top <= _MOST_NAMES:
        raise ValueError(f"top must be a whole number from 1 to {_MOST_NAMES}, not {quoted([top])}.")
    return int(top)
