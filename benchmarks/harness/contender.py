"""How a solver is entered in the comparison."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from harness import CORES
from harness.job import Job


@dataclass(frozen=True)
class Contender:
    name: str
    module: str  # In solvers/, with a function for each task.
    tasks: tuple[str, ...]
    environment: str | None = None  # A virtual environment in the peers' folder; None is the running Python.
    threads: tuple[int, ...] = (CORES, 1)  # The counts to try, the likeliest first.
    tolerance: Callable[[float, Job], float] | None = None  # A first guess at the setting that reaches a gap.
    suits: Callable[[Job], bool] = lambda job: True
    options: dict[str, Any] = field(default_factory=dict)  # Keywords for the module's functions.
    role: str = "peer"  # Or "ours", "variant" (ours with other settings) or "floor".
    gap: float | None = None

    def enters(self, job: Job) -> bool:
        invited = self.role != "peer" or not job.favourites_only or self.name in job.favourites
        return invited and job.task in self.tasks and self.suits(job)

    def at(self, gap: float) -> "Contender":
        """The same solver, made to reach a gap."""
        return replace(self, name=f"{self.name}@{gap:.0e}", gap=gap)
