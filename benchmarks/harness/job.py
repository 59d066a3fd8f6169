"""A job: a task, its data and its settings."""

from dataclasses import dataclass, replace

import numpy as np

from harness.data import Data, Dense
from harness.problem import UNBOUNDED, Problem

FOLDS = 10
GRID_POINTS = 100
RIDGE_ALPHA = 10.0


@dataclass(frozen=True)
class Job:
    name: str
    task: str  # The name of the function that a solver's module has for it.
    data: Data
    goal: float | None = None  # The fastest peer's time divided by ours.
    favourites: tuple[str, ...] = ()  # The peers known to be fastest. They run first and set the time limit.
    favourites_only: bool = False
    l1_ratio: float = 1.0
    depth: float | None = None  # The smallest alpha as a share of the largest.
    gap: float | None = None  # What everybody must reach, in place of their default tolerances.
    weighted: bool = False
    factors: bool = False
    bounds: tuple[float, float] = UNBOUNDED
    absorbed: tuple[str, ...] = ()
    clusters: str | None = None
    threads: int | None = None
    baseline: str | None = None  # The job that this one's time is compared with.
    memory_goal: float | None = None  # Bytes.

    @property
    def is_tall(self) -> bool:
        return isinstance(self.data, Dense) and self.data.rows >= max(10_000, 10 * self.data.columns)

    def build(self, seed: int, scale: float) -> Problem:
        rng = np.random.default_rng(seed)
        problem = self.data.scaled(scale).build(rng)
        rows, columns = problem.X.shape
        problem = replace(
            problem,
            task=self.task,
            l1_ratio=self.l1_ratio,
            folds=rng.permutation(rows) % FOLDS if self.task in ("cv", "default_cv") else None,
            weights=rng.uniform(0.5, 1.5, rows) if self.weighted else None,
            factors=rng.uniform(0.5, 1.5, columns) if self.factors else None,
            bounds=self.bounds,
            absorbed=self.absorbed,
            clusters=self.clusters,
        )
        return replace(problem, alphas=self._alphas(problem))

    def _alphas(self, problem: Problem) -> np.ndarray | None:
        rows, columns = problem.X.shape
        match self.task:
            case "default_cv" | "absorb":
                return None
            case "least_squares":
                return np.zeros(1)
            case "ridge":
                return np.array([RIDGE_ALPHA])
            case "ridge_loo":
                return np.geomspace(rows, rows * 1e-6, GRID_POINTS)
            case "groups":
                return np.array([0.03])  # About a twentieth of a typical group's largest alpha.
        largest = np.abs(problem.X.T @ problem.y).max() / (rows * self.l1_ratio)
        if self.task in ("single", "predict"):
            return np.array([largest / 20])
        return largest * np.geomspace(1, self.depth or (1e-2 if columns > rows else 1e-3), GRID_POINTS)
