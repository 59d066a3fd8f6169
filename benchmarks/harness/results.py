"""Measurements, grouped by section and job, and their files."""

import json
import math
from dataclasses import asdict, dataclass, field
from pathlib import Path

from harness import ROOT

LATEST = ROOT / "results/latest.json"
SAVED = ROOT / "results/saved.json"
DEFAULT_GAP = 1e-8


@dataclass
class Measurement:
    status: str  # "ok", "inexact", "timeout", "failed" or "absent"
    times: list[float] = field(default_factory=list)
    gap: float | None = None
    memory: int | None = None
    threads: int | None = None
    tolerance: float | None = None
    limit: float | None = None
    note: str = ""
    version: str = ""
    role: str = "peer"
    figures: list[float] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        """The best round: noise only ever adds time."""
        return min(self.times, default=math.inf)


@dataclass
class Record:
    """One job in one run. Times from different runs are never mixed within a job."""

    data: str
    rows: int
    setting: dict[str, str]  # The command, the date, the hardware and the versions.
    goal: float | None = None
    baseline: str | None = None
    memory_goal: float | None = None
    measurements: dict[str, Measurement] = field(default_factory=dict)

    def finished(self, role: str) -> dict[str, Measurement]:
        return {
            name: one for name, one in self.measurements.items() if one.role == role and one.status == "ok"
        }

    def seconds(self, role: str) -> float:
        return min((one.seconds for one in self.finished(role).values()), default=math.inf)

    def fastest_peer(self, gap: float = math.inf) -> str | None:
        peers = {name: one.seconds for name, one in self.finished("peer").items() if (one.gap or 0) <= gap}
        return min(peers, key=peers.__getitem__, default=None)


Results = dict[str, dict[str, Record]]


def read(file: Path) -> Results:
    sections = json.loads(file.read_text()) if file.exists() else {}
    for jobs in sections.values():
        for name, record in jobs.items():
            measurements = {solver: Measurement(**one) for solver, one in record["measurements"].items()}
            jobs[name] = Record(**record | {"measurements": measurements})
    return sections


def write(results: Results, file: Path) -> None:
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps(results, default=asdict))


def merge(results: Results, file: Path) -> None:
    """Replace the jobs that were run, and keep the others."""
    saved = read(file)
    for section, jobs in results.items():
        saved.setdefault(section, {}).update(jobs)
    write(saved, file)
