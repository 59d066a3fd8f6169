"""Pictures of a model against rows of data."""

import numpy as np

from fastreg._base import Floats, counted
from fastreg._reports import canvas
from fastreg._reports.canvas import BLUE, NAME_SIZE, RED, Axes
from fastreg._results.partial_dependence import PartialDependence

_MOST_BINS, _FEWEST_BIN_ROWS = 20, 30
_MOST_VECTOR_POINTS = 5_000  # more are rasterised, to keep SVG and PDF files small
_MODEL = "model, all else equal"
_GOLDEN_RATIO = (1 + 5**0.5) / 2


def draw_residuals(ax: Axes | None, predictions: Floats, residuals: Floats, target: str) -> Axes:
    """Residuals against predictions, with a line through local means that shows any bend."""
    ax = canvas.axes_for(ax)
    _scatter(ax, predictions, residuals)
    ax.axhline(0, color="black", linewidth=0.8)
    if (n_bins := min(len(residuals) // _FEWEST_BIN_ROWS, _MOST_BINS)) > 2:
        # Equal predictions share a bin, or rows sorted by the target would fake a trend.
        edges = np.quantile(predictions, np.arange(1, n_bins) / n_bins)
        bins = np.unique(edges.searchsorted(predictions), return_inverse=True)[1]
        means = [np.bincount(bins, values) / np.bincount(bins) for values in (predictions, residuals)]
        ax.plot(*means, color=RED, linewidth=1.8, label="local mean")
        _legend(ax)
    title = f"{counted(len(residuals), 'row')}, RMSE {canvas.number_label(np.sqrt(np.mean(residuals**2)))}"
    return canvas.add_titles(ax, title, f"Predicted {canvas.short_labels([target])[0]}", "Residual")


def draw_curve(ax: Axes | None, model: PartialDependence, targets: Floats, target: str) -> Axes:
    """The target against a column of numbers, and the model's curve."""
    rows, grid, curve = ~np.isnan(model.values), model.grid, model.means
    values, targets = model.values[rows], targets[rows]
    ax = canvas.axes_for(ax)
    _scatter(ax, values, targets)
    ax.plot(grid, curve, color=RED, linewidth=2, marker="o" if len(grid) <= 2 else "", label=_MODEL)
    # A polynomial can swing so far between the rows that they would be squeezed into a line.
    if len(targets) and 0 < (reach := np.ptp(targets) / 2) < np.ptp(curve) / 4:
        ax.set_ylim(targets.min() - reach, targets.max() + reach)
    _legend(ax)
    return canvas.add_titles(ax, counted(len(values), "row"), *canvas.short_labels([model.column, target]))


def draw_levels(ax: Axes | None, model: PartialDependence, targets: Floats, target: str) -> Axes:
    """A strip of targets for each of the commonest labels, and the model's value."""
    rows, labels = np.isin(model.values, model.grid), model.labels or []
    places = model.grid.searchsorted(model.values[rows])
    n_labels = int(np.isfinite(np.unique(model.values)).sum())
    ax = canvas.axes_for(ax, len(labels))
    jitter = np.arange(len(places)) * _GOLDEN_RATIO % 1 - 0.5
    _scatter(ax, targets[rows], places + 0.6 * jitter)
    ax.plot(model.means, range(len(labels)), "D", color=RED, markeredgecolor="white", label=_MODEL)
    canvas.name_rows(ax, labels)
    _legend(ax)
    title = counted(n_labels, "label")
    title = title if len(labels) == n_labels else f"Commonest {len(labels)} of {title}"
    return canvas.add_titles(ax, title, *canvas.short_labels([target, model.column]))


def _scatter(ax: Axes, x: Floats, y: Floats) -> None:
    # Fainter and smaller in a crowd, but never so faint that an outlier is lost.
    weight = float(np.clip(12 / np.sqrt(max(len(x), 1)), 0.25, 0.7))
    rasterized = len(x) > _MOST_VECTOR_POINTS
    ax.plot(x, y, "o", color=BLUE, alpha=weight, markersize=2 + 4 * weight, mew=0, rasterized=rasterized)


def _legend(ax: Axes) -> None:
    # Above the axes, where it hides no row; a search for the emptiest corner is slow on many.
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0, frameon=False, fontsize=NAME_SIZE)
