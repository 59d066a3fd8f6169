"""Figures as text, the same in the terminal and in the report."""

import math
from collections.abc import Iterable
from itertools import pairwise

from harness.results import Measurement, Record


def figure(value: float) -> str:
    """Three significant digits, without an exponent."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def duration(seconds: float) -> str:
    return f"{figure(seconds)} s" if seconds >= 1 else f"{figure(seconds * 1000)} ms"


def size(n_bytes: float) -> str:
    return f"{n_bytes / 1e6:,.1f} MB"


def gap(one: Measurement) -> str:
    if one.gap is None:
        return ""
    return "<1e-15" if one.gap < 1e-15 else f"{one.gap:.1e}"


def outcome(one: Measurement) -> str:
    match one.status:
        case "ok":
            return duration(one.seconds)
        case "inexact":
            return f"{duration(one.seconds)}, short of the gap"
        case "timeout":
            return f"over {figure(one.limit)} s"
    return one.status


def quotient(numerator: float, denominator: float) -> str:
    return f"{figure(numerator / denominator)}x" if math.isfinite(numerator + denominator) else ""


def speed_ratio(record: Record, within: float = math.inf) -> str:
    """The fastest peer's time over ours, among the peers whose gap is `within` a bound."""
    ours = record.seconds("ours")
    if peer := record.fastest_peer(within):
        return quotient(record.measurements[peer].seconds, ours)
    limits = [one.limit for one in record.measurements.values() if one.status == "timeout"]
    return f"over {quotient(min(limits), ours)}" if limits and math.isfinite(ours) else ""


def verdict(record: Record) -> str:
    ours, peer = record.seconds("ours"), record.seconds("peer")
    if not math.isfinite(ours + peer):
        return "not compared"
    if peer < ours:
        return "SLOWER"
    return "met" if peer / ours >= (record.goal or 1) else "MISSED"


def memory_verdict(record: Record) -> str:
    if not (record.memory_goal and (ours := record.finished("ours").get("fastreg"))):
        return ""
    return f"{size(record.memory_goal)}: {'met' if ours.memory <= record.memory_goal else 'MISSED'}"


def against_baseline(record: Record, section: dict[str, Record]) -> str:
    if record.baseline not in section:
        return ""
    times = quotient(record.seconds("ours"), section[record.baseline].seconds("ours"))
    return times and f"{times} {record.baseline}"


def is_cliff(before: float, after: float) -> bool:
    return not before / 2 < after < 2 * before


def sweep(record: Record) -> dict[str, str]:
    """Of a record whose measurements are named by their sizes."""
    sizes, seconds = (
        list(map(int, record.measurements)),
        [one.seconds for one in record.measurements.values()],
    )
    steps = [
        (after / before, size) for (before, after), size in zip(pairwise(seconds), sizes[1:], strict=True)
    ]

    def step(ratio: float, size: int) -> str:
        return f"{ratio:.2f}x at {size:,}" + " (CLIFF)" * is_cliff(1, ratio)

    return {
        "First": f"{duration(seconds[0])} at {sizes[0]:,}",
        "Last": f"{duration(seconds[-1])} at {sizes[-1]:,}",
        "Largest step": step(*max(steps)),
        "Smallest step": step(*min(steps)),
    }


def terminal_lines(name: str, section: dict[str, Record]) -> list[str]:
    record = section[name]
    if len(record.measurements) > 1 and all(map(str.isdecimal, record.measurements)):
        return [name, *(f"    {label:20}{text}" for label, text in sweep(record).items())]
    figures = {
        "ratio": speed_ratio(record),
        "goal": record.goal and f"{record.goal:g}x: {verdict(record)}",
        "from dsyrk": quotient(record.seconds("ours"), record.seconds("floor")),
        "time": against_baseline(record, section),
        "memory goal": memory_verdict(record),
    }
    headline = [f"{name} ({record.data})", *(f"{label} {text}" for label, text in figures.items() if text)]
    lines = ["   ".join(headline)]
    for solver, one in sorted(record.measurements.items(), key=lambda item: item[1].seconds):
        details = [
            gap(one) and f"gap {gap(one):7}",
            one.figures and f"first figure {one.figures[0]:.6g}",
            one.threads and f"threads {one.threads}",
            one.role == "ours" and one.memory is not None and f"adds {size(one.memory)}",
            one.note.partition("\n")[0][:100],
        ]
        lines.append(f"    {solver:20}{outcome(one):>12}   {'   '.join(filter(None, details))}".rstrip())
    return lines


def markdown_table(rows: Iterable[dict[str, str]]) -> str:
    """Markdown, without the columns that are empty throughout."""
    rows = list(rows)
    columns = list(dict.fromkeys(column for row in rows for column in row))
    columns = [column for column in columns if any(row.get(column) for row in rows)]
    lines = [
        columns,
        ["---"] * len(columns),
        *([row.get(column) or "" for column in columns] for row in rows),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
