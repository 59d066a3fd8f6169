"""What a solver is given and what it hands back. Peers' environments import this: NumPy and SciPy only."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

UNBOUNDED = (-np.inf, np.inf)


@dataclass(frozen=True)
class Table:
    """Numbers and labels, which each solver receives as a frame or as ready dummies."""

    numbers: np.ndarray
    codes: dict[str, np.ndarray]
    levels: dict[str, int]
    form: str  # "category", "text" or "polars"

    @property
    def number_names(self) -> list[str]:
        return [f"x{column}" for column in range(self.numbers.shape[1])]

    def labels(self, column: str) -> list[str]:
        return [f"{column}-{level:04d}" for level in range(self.levels[column])]

    def frame(self) -> Any:
        import pandas as pd

        frame = pd.DataFrame(self.numbers, columns=self.number_names)
        for column, codes in self.codes.items():
            labels = pd.Categorical.from_codes(codes, self.labels(column))
            frame[column] = labels if self.form == "category" else pd.Series(labels).astype(str)
        return frame

    def dummies(self) -> sparse.csc_matrix:
        """The numbers, then every level of every label column."""
        blocks = [
            sparse.identity(self.levels[name], format="csr")[codes] for name, codes in self.codes.items()
        ]
        return sparse.hstack([sparse.csr_matrix(self.numbers), *blocks], format="csr").tocsc()


@dataclass(frozen=True)
class Problem:
    """A job's input. With `alphas`, the objective is scikit-learn's: a free intercept, and no rescaling."""

    X: Any
    y: np.ndarray
    task: str = "path"
    alphas: np.ndarray | None = None
    l1_ratio: float = 1.0
    folds: np.ndarray | None = None
    weights: np.ndarray | None = None
    factors: np.ndarray | None = None
    bounds: tuple[float, float] = UNBOUNDED
    groups: np.ndarray | None = None
    table: Table | None = None  # X before it was encoded
    new_rows: Table | None = None
    absorbed: tuple[str, ...] = ()
    clusters: str | None = None

    def splits(self) -> list[tuple[np.ndarray, np.ndarray]]:
        held_out = [self.folds == fold for fold in np.unique(self.folds)]
        return [(np.flatnonzero(~rows), np.flatnonzero(rows)) for rows in held_out]

    def group_rows(self) -> list[np.ndarray]:
        return np.split(np.argsort(self.groups, kind="stable"), np.cumsum(np.bincount(self.groups))[:-1])


class Figures(list[float]):
    """An answer that has no gap: a cross-validated error, or estimates and then their standard errors."""


class Fit:
    """An answer: one row of coefficients for each alpha of a path, each target or each group."""

    def __init__(self, alphas: Any, coefs: Any, intercepts: Any = 0.0, predictions: Any = None) -> None:
        self.coefs = sparse.csr_matrix(coefs if sparse.issparse(coefs) else np.atleast_2d(coefs), dtype=float)
        self.alphas = np.full(self.coefs.shape[0], np.ravel(alphas), dtype=float)
        self.intercepts = np.full(self.coefs.shape[0], np.ravel(intercepts), dtype=float)
        self.predictions = predictions
