"""The report's pictures."""

from collections import defaultdict
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from harness.results import Record

# For each panel, the points of each solver.
Panels = dict[str, dict[str, list[tuple[float, float]]]]


def plot_accuracy(section: dict[str, Record], file: Path) -> None:
    panels: Panels = defaultdict(lambda: defaultdict(list))
    for job, record in section.items():
        for name, one in record.measurements.items():
            if one.times:
                panels[f"{job} ({record.data})"][name.partition("@")[0]].append(
                    (max(one.gap, 1e-16), one.seconds)
                )
    figure = _draw(panels, "Worst relative gap (more accurate to the right)")
    for axes in figure.axes:
        axes.invert_xaxis()
    figure.savefig(file, dpi=110)


def plot_scaling(section: dict[str, Record], file: Path) -> None:
    panels: Panels = defaultdict(lambda: defaultdict(list))
    for job, record in section.items():
        for name, one in record.measurements.items():
            if one.times:
                panels[f"lasso {job.rpartition('_')[0]}"][name].append((record.rows, one.seconds))
    _draw(panels, "Rows").savefig(file, dpi=110)


def plot_levels(section: dict[str, Record], file: Path) -> None:
    panels: Panels = defaultdict(dict)
    for job, record in section.items():
        estimator, n_columns, counts = job.split()
        points = [(int(size), one.seconds) for size, one in record.measurements.items()]
        panels[estimator][f"{n_columns} {counts}"] = points
    figure = _draw(panels, "Levels in each column", marker=".")
    figure.set_figwidth(15)
    figure.savefig(file, dpi=90)


def _draw(panels: Panels, x_label: str, marker: str = "o") -> Figure:
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    names = dict.fromkeys(name for panel in panels.values() for name in panel)
    styles = {
        name: {"color": "black", "linewidth": 2.5} if name == "fastreg" else {"color": f"C{place}"}
        for place, name in enumerate(names)
    }
    for place, (title, panel) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(1, len(panels), place, title=title, xlabel=x_label, ylabel="Seconds")
        for name, points in panel.items():
            axes.loglog(*zip(*sorted(points), strict=True), marker=marker, **styles[name])
        axes.grid(alpha=0.3)
    handles = [Line2D([], [], marker=marker, label=name, **style) for name, style in styles.items()]
    figure.legend(handles=handles, loc="outside lower center", ncols=len(handles), frameon=False)
    return figure
