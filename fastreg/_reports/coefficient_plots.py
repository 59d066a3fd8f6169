"""Pictures of coefficients, and of the search for a penalty."""

import numpy as np
lazy from scipy.optimize import isotonic_regression

from fastreg._base import EVERYTHING, Floats, Indices, Selection, as_indices, counted
from fastreg._reports import canvas
from fastreg._reports.canvas import BLUE, COLOURS, GREY, NAME_SIZE, RED, Axes
from fastreg._results.records import ChosenPenalty, CVResult, PathFit, TargetFit, TrainingInfo

_MOST_LINES = 500
_COUNT_TICKS = 8
_LOG_RANGE = 100  # errors that span more than this factor get a log axis


class DrawnTerms:
    """The terms that some coefficients belong to, and the scale on which they are drawn."""

    def __init__(self, info: TrainingInfo, penalty: ChosenPenalty | None, columns: Selection) -> None:
        self.names, self.positions = info.encoding.terms, as_indices(columns, info.encoding.n_terms)
        # Raw coefficients would rank terms by their units, so they are drawn only if the penalty saw them.
        self.scales = info.term_scales[columns] if penalty is None or penalty.spec.standardize else None

    @property
    def axis_label(self) -> str:
        return "Coefficient" if self.scales is None else "Standardised coefficient"

    def scaled(self, coefs: Floats, places: Indices | slice = slice(None)) -> Floats:
        return coefs[..., places] if self.scales is None else coefs[..., places] * self.scales[places]

    def named(self, places: Indices) -> list[str]:
        return [self.names[position] for position in self.positions[places]]


def draw_coefficients(ax: Axes | None, fit: TargetFit, info: TrainingInfo, top: int) -> Axes:
    coefs, terms = fit.coefs, DrawnTerms(info, fit.penalty, EVERYTHING)
    ranked = _ranked(np.abs(terms.scaled(coefs)))
    shown = ranked[:top]
    lengths = terms.scaled(coefs, shown)
    ax = canvas.axes_for(ax, len(shown))
    ax.barh(range(len(shown)), lengths, height=0.7, color=[BLUE if bar > 0 else RED for bar in lengths])
    ax.axvline(0, color="black", linewidth=0.8)
    canvas.name_rows(ax, terms.named(shown))
    ax.locator_params(axis="x", nbins=5)
    if terms.scales is not None and len(shown):
        values = ax.secondary_yaxis("right")
        values.set_ticks(range(len(shown)), list(map(canvas.number_label, coefs[shown])), fontsize=NAME_SIZE)
        values.set_ylabel("Coefficient in the term's own units")
        values.tick_params(length=0)
        values.spines["right"].set_visible(False)
    return canvas.add_titles(ax, _term_counts(len(shown), len(ranked), terms), terms.axis_label, "")


def draw_path(ax: Axes | None, path: PathFit, info: TrainingInfo, top: int) -> Axes:
    """Terms rank by the area under their lines, so early entry counts."""
    alphas, coefs = path.solution.alphas, path.solution.coefs
    terms = DrawnTerms(info, path.penalty, path.solution.columns)
    ranked = _ranked(sum((np.abs(terms.scaled(row)) for row in coefs), np.zeros(coefs.shape[1])))
    drawn = ranked[:_MOST_LINES]
    lines, names = terms.scaled(coefs, drawn), canvas.short_labels(terms.named(drawn[:top]))
    ax = canvas.axes_for(ax, len(names))
    marker = "o" if len(alphas) == 1 else ""
    for rank, line in enumerate(lines.T):
        if rank < top:
            ax.plot(alphas, line, color=_colour(rank), linewidth=1.6, marker=marker, zorder=3)
        else:
            ax.plot(alphas, line, color=GREY, linewidth=0.6, marker=marker, alpha=0.4)
    ax.axhline(0, color="black", linewidth=0.8)
    _scale_alphas(ax, alphas)
    _name_lines(ax, alphas[-1], lines[-1, :top], names)
    return canvas.add_titles(ax, _term_counts(len(drawn), len(ranked), terms), "alpha", terms.axis_label)


def draw_search(ax: Axes | None, search: CVResult) -> Axes:
    """A curve for each l1_ratio and relax. The one through the best point has the error bars."""
    results, best = search.results, search.best
    settings = np.column_stack([results["l1_ratio"], results["relax"]])
    curves = [np.flatnonzero((settings == setting).all(axis=1)) for setting in np.unique(settings, axis=0)]
    winner, *others = sorted(curves, key=lambda points: best not in points)
    varied = [name for name in ("l1_ratio", "relax") if np.ptp(results[name])]
    alphas, mse, se = results["alpha"], results["mse"], results["se"]

    def label(points: Indices) -> str:
        return ", ".join(f"{name} {results[name][points[0]]:.3g}" for name in varied)

    ax = canvas.axes_for(ax)
    ax.plot(alphas[winner], mse[winner], "o-", color=BLUE, markersize=2.5, label=label(winner), zorder=3)
    ax.vlines(alphas[winner], (mse - se)[winner], (mse + se)[winner], color=BLUE, linewidth=1, alpha=0.35)
    for rank, points in enumerate(others, 1):
        if len(curves) <= len(COLOURS):
            ax.plot(alphas[points], mse[points], color=_colour(rank), linewidth=1.1, label=label(points))
        else:
            caption = f"{len(others)} other settings" if rank == 1 else ""
            ax.plot(alphas[points], mse[points], color=GREY, linewidth=0.6, label=caption)
    _scale_alphas(ax, alphas)
    _scale_errors(ax, mse[best], (mse + np.nan_to_num(se))[winner].max())
    if results["l1_ratio"][best] > 0:
        _count_terms(ax, alphas[winner], results["nonzero"][winner])
    _mark_alphas(ax, search)
    ax.legend(loc="best", fontsize=NAME_SIZE, edgecolor="none")
    return canvas.add_titles(ax, "", "alpha", "Held-out mean squared error")


def mark_path(ax: Axes, search: CVResult) -> Axes:
    _mark_alphas(ax, search)
    # Under the axes, because a path seldom leaves a corner free.
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, 0), borderaxespad=4, frameon=False, fontsize=NAME_SIZE)
    return ax


def _mark_alphas(ax: Axes, search: CVResult) -> None:
    """Draw a line at the least error, and one at the strongest penalty within a standard error of it."""
    marks = [("least error", search.best, "--")]
    if not np.isnan(search.results["se"][search.best]):
        marks.append(("within 1 s.e.", search.within_one_se, ":"))
    for name, point, style in marks:
        alpha = search.results["alpha"][point]
        label = f"{name} at {canvas.number_label(alpha)}{' (chosen)' if point == search.chosen else ''}"
        ax.axvline(alpha, color="black", linestyle=style, linewidth=1, label=label)


def _ranked(sizes: Floats) -> Indices:
    """The positions of the non-zero sizes, largest first."""
    nonzero = np.flatnonzero(sizes)
    return nonzero[np.argsort(-sizes[nonzero], kind="stable")]


def _colour(rank: int) -> str:
    return COLOURS[rank % len(COLOURS)]


def _term_counts(n_drawn: int, n_nonzero: int, terms: DrawnTerms) -> str:
    if n_nonzero == 0:
        return "Every coefficient is zero"
    kept = counted(n_nonzero, "term" if n_nonzero == (n_terms := len(terms.names)) else "non-zero term")
    title = kept if n_drawn == n_nonzero else f"Largest {n_drawn} of {kept}"
    return title if n_nonzero == n_terms else f"{title} ({n_terms:,} in all)"


def _scale_alphas(ax: Axes, alphas: Floats) -> None:
    """A log axis on which the penalty weakens to the right, with room for an alpha of 0."""
    if alphas.min() > 0:
        ax.set_xscale("log")
    elif alphas.max() > 0:
        ax.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(alphas[alphas > 0].min())), linscale=0.5)
    ax.margins(x=0.01)
    ax.xaxis.set_inverted(True)


def _scale_errors(ax: Axes, least: float, greatest: float) -> None:
    """Fit the axis to the best curve's errors, so that a curve that blows up does not flatten it."""
    if 0 < _LOG_RANGE * least < greatest:
        ax.set_yscale("log")
    else:
        # An exponent in the corner would collide with the counts along the top.
        ax.yaxis.set_major_formatter(lambda error, _: f"{error:,.10g}" if error < 1e7 else f"{error:.4g}")
    if 0 < 2 * greatest < ax.get_ylim()[1]:
        ax.set_ylim(least / 2, 2 * greatest)


def _count_terms(ax: Axes, alphas: Floats, counts: Floats) -> None:
    """Write the number of non-zero terms along the top, at points that are well apart."""
    scale = ax.xaxis.get_transform()
    left, right = scale.transform(ax.get_xlim())
    spots, step = np.linspace(left, right, _COUNT_TICKS, retstep=True)
    distances = np.abs(scale.transform(alphas)[:, None] - spots)
    near = distances.min(axis=0) < abs(step) / 4
    points = np.unique(distances.argmin(axis=0)[near])
    top = ax.secondary_xaxis("top")
    top.set_ticks(alphas[points], [f"{count:,.0f}" for count in counts[points]], fontsize=NAME_SIZE)
    top.set_ticks([], minor=True)
    top.set_xlabel("Non-zero terms")


def _name_lines(ax: Axes, alpha: float, ends: Floats, names: list[str]) -> None:
    """Write each name to the right of the axes, as near to its line's end as the others allow."""
    low, high = ax.get_ylim()
    gap = min(1.35 * NAME_SIZE / 72 * ax.figure.dpi / ax.bbox.height, 1 / max(len(names), 1))
    heights, style = _spread((ends - low) / (high - low), gap), canvas.as_plain_text(names)
    for rank, name in enumerate(names):
        leader = {"arrowstyle": "-", "color": _colour(rank), "linewidth": 0.5, "relpos": (0, 0.5)}
        ax.annotate(
            name,
            (alpha, ends[rank]),
            (1.04, heights[rank]),
            textcoords="axes fraction",
            arrowprops=leader | {"patchA": None},
            color=_colour(rank),
            fontsize=NAME_SIZE,
            verticalalignment="center",
            **style,
        )


def _spread(wanted: Floats, gap: float) -> Floats:
    """The nearest heights between 0 and 1 that keep their order and are at least `gap` apart."""
    order, steps = np.argsort(wanted), gap * np.arange(len(wanted))
    # With the gaps taken out, heights only have to rise.
    rising = isotonic_regression(wanted[order] - steps).x
    return (np.clip(rising, gap / 2, 1 + gap / 2 - gap * len(wanted)) + steps)[np.argsort(order)]
