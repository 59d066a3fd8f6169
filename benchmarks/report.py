"""Write the speed pages and their pictures from the saved results."""

import argparse
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path

import report_tables
from harness import ROOT, results, wording
from harness.plots import plot_accuracy, plot_levels, plot_scaling
from harness.results import DEFAULT_GAP, Measurement, Record, Results
from harness.wording import markdown_table

Section = dict[str, Record]

METHOD = """\
Everybody solves the same objective on the same data, alphas and folds. Dense data are standardised
beforehand and in Fortran order. Paths have 100 alphas, and cross-validation has 10 folds.

- **Time** is the best of the rounds that were run: many for a fast call, one for a slow call. fastreg is
  timed through its public interface, input checks included. Peers keep their default tolerance, except on
  the sparse path, where everybody must reach a gap of 1e-4. A peer that can use threads and is near the
  lead runs on all cores and on one, and keeps the better time. glmnet is timed inside R, on one thread
  and on ready dummies. Peers' bare path functions get centred data and are spared the intercept. LARS,
  adelie and celer are cross-validated by a loop over the same folds and alphas.
- **Gap** is the duality gap over the objective of the intercept-only model, computed by one NumPy
  function from each solver's coefficients: the worst over a path or over groups, and the final model's
  for cross-validation and prediction. It is an upper bound on the distance from the optimum.
- **Ratio** is the fastest peer's time over fastreg's, in the same run. Below 1x, fastreg is slower.
- **Memory** is how far fastreg's first call raises the process's resident set above its input.
- **From dsyrk** is fastreg's time over that of forming `X'X` once on all cores. A single fit that needs
  only a few of the columns can get below 1x.
- "Over N s" is a peer that was stopped at its time limit. An empty cell was not run."""


def cell(one: Measurement | None) -> str:
    if one is None:
        return ""
    return wording.outcome(one) + ("" if one.gap is None else f" (`{wording.gap(one)}`)")


def ours(name: str, record: Record) -> dict[str, str]:
    return {
        "Job": f"`{name}`",
        "Data": record.data,
        "fastreg (gap)": cell(record.measurements.get("fastreg")),
    }


def memory(record: Record) -> str:
    one = record.finished("ours").get("fastreg")
    return wording.size(one.memory) if one else ""


def rival(record: Record, within: float = float("inf")) -> str:
    peer = record.fastest_peer(within)
    return f"{peer.partition('@')[0]}: {cell(record.measurements[peer])}" if peer else ""


def every_solver(section: Section) -> str:
    return markdown_table(
        {"Job": f"`{name}`"} | {solver: cell(one) for solver, one in record.measurements.items()}
        for name, record in section.items()
    )


def speed(section: Section) -> list[str]:
    verdicts = {name: wording.verdict(record) for name, record in section.items()}
    counts = Counter(verdicts.values())
    words = {"met": "met", "MISSED": "**missed**", "SLOWER": "**slower**", "not compared": "not compared"}
    rows = (
        ours(name, record)
        | {
            "Fastest peer (gap)": rival(record),
            "Ratio": wording.speed_ratio(record),
            "Goal": f"{record.goal:g}x {words[verdicts[name]]}",
            "Memory": memory(record),
            "From dsyrk": wording.quotient(record.seconds("ours"), record.seconds("floor")),
        }
        for name, record in section.items()
    )
    headline = (
        f"Of {len(section)} jobs, fastreg meets its goal on {counts['met']}, is fastest but short of "
        f"its goal on {counts['MISSED']}, and is slower than a peer on {counts['SLOWER']}."
    )
    if counts["not compared"]:
        headline += f" On {counts['not compared']}, fastreg or every peer has no time."
    return [
        headline,
        markdown_table(rows),
        "## How it is measured",
        METHOD,
        "## Every solver",
        every_solver(section),
    ]


def alone(section: Section) -> list[str]:
    rows = (
        ours(name, record)
        | {
            "Time": wording.against_baseline(record, section),
            "Memory": memory(record),
            "Memory goal": wording.memory_verdict(record),
        }
        for name, record in section.items()
    )
    return [markdown_table(rows)]


def shapes(section: Section) -> list[str]:
    def ratio(record: Record, within: float) -> str:
        peer = record.fastest_peer(within)
        lost = peer and record.finished("ours") and record.measurements[peer].seconds < record.seconds("ours")
        return wording.speed_ratio(record, within) + (" **slower**" if lost else "")

    rows = (
        ours(name, record)
        | {
            "Fastest peer (gap)": rival(record),
            "Ratio": ratio(record, float("inf")),
            "Fastest to reach 1e-8 (gap)": rival(record, DEFAULT_GAP),
            "Ratio at 1e-8": ratio(record, DEFAULT_GAP),
        }
        for name, record in section.items()
    )
    return [markdown_table(rows)]


def scaling(section: Section) -> list[str]:
    return ["![Time against rows](images/scaling.png)", every_solver(section)]


def accuracy(section: Section) -> list[str]:
    rows: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for job, record in section.items():
        for name, one in record.measurements.items():
            solver, _, gap = name.partition("@")
            rows[job, solver] |= {"Job": f"`{job}`", "Solver": solver, gap or "Exact": cell(one)}
    return ["![Time against accuracy](images/accuracy.png)", markdown_table(rows.values())]


Parts = dict[str, tuple[str, str, Callable[[Section], list[str]]]]  # by section: title, introduction and body

STUDIES: Parts = {
    "accuracy": ("Time against accuracy", "Each tolerance is tightened until a gap is reached.", accuracy),
    "scaling": ("Scaling with rows", "Lasso on 100 columns. Peers keep their default tolerance.", scaling),
    "shapes": (
        "Other shapes",
        "Against glmnet and scikit-learn, both at their default tolerance and made to reach fastreg's.",
        shapes,
    ),
    "options": (
        "The cost of options",
        "The goals are about 1.5x the plain fit for weights, factors or bounds, and 3x one target for 50.",
        alone,
    ),
    "memory": (
        "Memory",
        "A dense fit may add a quarter of X plus the moments. The sparse matrix has ten million non-zeros.",
        alone,
    ),
    "stream": ("Streams", "`LassoCV` on generated chunks. The time includes generating them.", alone),
}

TABLE_STUDIES: Parts = {
    "more_tables": (
        "Thirty more tables",
        "The time of `cv.glmnet` over ours, at the default scale. In brackets, our error over its error.",
        report_tables.more_tables,
    ),
    "levels": (
        "Time against levels",
        "Five numbers and one to three label columns, whose levels grow by a quarter at each step. There are "
        "100,000 rows, or 500,000 for `absorb`. `LinearRegression` runs until it would pass a limit of 2 GB.",
        report_tables.levels,
    ),
}

# By its main section: each page's file, title, body and further parts.
PAGES = {
    "speed": ("speed.md", "Speed", speed, STUDIES),
    "tables": ("speed-tables.md", "Speed on real tables", report_tables.goals, TABLE_STUDIES),
}
PLOTS = {"accuracy": plot_accuracy, "scaling": plot_scaling, "levels": plot_levels}


def settings(saved: Results) -> list[str]:
    records = [record for section in saved.values() for record in section.values()]
    values: dict[str, dict[str, None]] = defaultdict(dict)
    for record in records:
        for label, value in record.setting.items():
            values[label][f"`{value}`" if label == "Command" else value] = None
        values["Solvers"] |= {one.version: None for one in record.measurements.values() if one.version}
    return [
        "\n".join(f"- {label}: {'; '.join(texts)}" for label, texts in values.items()),
        "`python benchmarks/report.py` writes this page from those runs. "
        "[benchmarks/README.md](../benchmarks/README.md) says how to repeat them and how to add a solver.",
    ]


def write_report(saved: Results, docs: Path) -> None:
    """A page whose main section is not among the results is left as it is."""
    (docs / "images").mkdir(parents=True, exist_ok=True)
    for main_section, (file, page_title, body, parts) in PAGES.items():
        if main_section not in saved:
            continue
        own = {name: saved[name] for name in (main_section, *parts) if name in saved}
        blocks = [f"# {page_title}", *body(own[main_section])]
        for name, (title, introduction, render) in parts.items():
            if name in own:
                blocks += [f"## {title}", introduction, *render(own[name])]
        blocks += ["## Command, versions and hardware", *settings(own)]
        (docs / file).write_text("\n\n".join(blocks) + "\n")
        for name in PLOTS.keys() & own.keys():
            PLOTS[name](own[name], docs / f"images/{name}.png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--merge", action="store_true", help="first merge the latest run into the saved results"
    )
    parser.add_argument("--docs", type=Path, default=ROOT.parent / "docs", help="the folder to write to")
    arguments = parser.parse_args()
    if arguments.merge:
        results.merge(results.read(results.LATEST), results.SAVED)
    saved = results.read(results.SAVED)
    if PAGES.keys().isdisjoint(saved):
        parser.error(
            "there are no saved results: run `pytest benchmarks --save`, or pass --merge after a run"
        )
    write_report(saved, arguments.docs)


if __name__ == "__main__":
    main()
