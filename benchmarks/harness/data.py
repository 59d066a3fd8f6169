"""Seeded data sets. Columns and y are standardised here, so that every solver meets the same objective."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from harness.problem import Problem, Table

SIGNAL_TO_NOISE = 3
LEVELS = (("region", 3), ("channel", 10), ("brand", 30), ("city", 100), ("store", 500))


def standardised(values: np.ndarray) -> np.ndarray:
    """Centre and scale each column, in place."""
    values -= values.mean(axis=0)
    values /= np.sqrt(np.einsum("i...,i...->...", values, values) / len(values))
    return values


def gaussian(
    rng: np.random.Generator, rows: int, columns: int, correlation: float = 0.5, equicorrelated: bool = False
) -> np.ndarray:
    """Standardised columns in Fortran order, each correlated with the one before or with all the others."""
    X = rng.standard_normal((columns, rows)).T
    if equicorrelated:
        X += np.sqrt(correlation / (1 - correlation)) * rng.standard_normal((rows, 1))
    else:
        for column in range(1, columns):
            X[:, column] = correlation * X[:, column - 1] + np.sqrt(1 - correlation**2) * X[:, column]
    return standardised(X)


def response(rng: np.random.Generator, X: np.ndarray | sparse.spmatrix, true_terms: int) -> np.ndarray:
    rows, columns = X.shape
    support = rng.permutation(columns)[:true_terms]
    truth = np.zeros(columns)
    truth[support] = rng.standard_normal(len(support))
    signal = X @ truth
    return standardised(signal + rng.normal(scale=np.sqrt(signal.var() / SIGNAL_TO_NOISE), size=rows))


@dataclass(frozen=True)
class Data:
    rows: int
    columns: int

    def scaled(self, scale: float) -> "Data":
        """Shrink or grow each dimension, except that none is shrunk below 100."""
        rows, columns = (max(round(size * scale), min(size, 100)) for size in (self.rows, self.columns))
        return replace(self, rows=rows, columns=columns)

    def build(self, rng: np.random.Generator) -> Problem:
        raise NotImplementedError

    def __str__(self) -> str:
        return f"{self.rows:,} x {self.columns:,}"


@dataclass(frozen=True)
class Dense(Data):
    true_terms: int = 20
    correlation: float = 0.5
    equicorrelated: bool = False
    order: str = "F"
    dtype: str = "float64"
    targets: int = 1

    def build(self, rng: np.random.Generator) -> Problem:
        X = gaussian(rng, self.rows, self.columns, self.correlation, self.equicorrelated)
        y = np.column_stack([response(rng, X, self.true_terms) for _ in range(self.targets)]).squeeze()
        return Problem(np.asarray(X, dtype=self.dtype, order=self.order), y)


@dataclass(frozen=True)
class Sparse(Data):
    """Gaussian entries at random places, neither centred nor scaled."""

    per_column: int = 10
    true_terms: int = 200

    def build(self, rng: np.random.Generator) -> Problem:
        entries = self.per_column * self.columns
        places = rng.integers(self.rows, size=entries), rng.integers(self.columns, size=entries)
        X = sparse.csc_matrix((rng.standard_normal(entries), places), shape=(self.rows, self.columns))
        return Problem(X, response(rng, X, self.true_terms))


@dataclass(frozen=True)
class Labelled(Data):
    """A table of numbers and label columns. Its dummies stay 0 or 1."""

    form: str = "category"
    levels: tuple[tuple[str, int], ...] = LEVELS
    new_rows: int = 0

    def scaled(self, scale: float) -> "Data":
        return replace(super().scaled(scale), new_rows=int(np.ceil(self.new_rows * min(scale, 1))))

    def build(self, rng: np.random.Generator) -> Problem:
        levels = dict(self.levels)
        codes = {name: rng.permutation(self.rows) % count for name, count in levels.items()}
        table = Table(gaussian(rng, self.rows, self.columns), codes, levels, self.form)
        X = table.dummies()
        y = standardised(response(rng, X[:, : self.columns], 10) + response(rng, X[:, self.columns :], 190))
        drawn = rng.integers(self.rows, size=self.new_rows)
        new_rows = Table(
            table.numbers[drawn], {name: codes[name][drawn] for name in codes}, levels, self.form
        )
        return Problem(X, y, table=table, new_rows=new_rows)

    def __str__(self) -> str:
        rows = self.new_rows or self.rows
        return f"{rows:,} x ({self.columns} numbers, {sum(count for _, count in self.levels):,} levels)"


@dataclass(frozen=True)
class Grouped(Data):
    """Shuffled groups, each with its own coefficients.

    Each group is centred, because polars-ols would penalise an intercept.
    """

    group_size: int = 200

    def build(self, rng: np.random.Generator) -> Problem:
        groups = rng.permutation(self.rows) % max(self.rows // self.group_size, 1)
        problem = Problem(gaussian(rng, self.rows, self.columns), np.empty(self.rows), groups=groups)
        for rows in problem.group_rows():
            problem.X[rows] = X = standardised(problem.X[rows])
            problem.y[rows] = response(rng, X, self.columns // 2)
        return problem


@dataclass(frozen=True)
class Real(Data):
    """The complete rows of a CSV file under $FASTREG_SHARED/data, as standardised dense dummies."""

    file: str = ""
    target: str = ""
    separator: str = ","
    exclude: tuple[str, ...] = ()

    def scaled(self, scale: float) -> "Data":
        return self

    def build(self, rng: np.random.Generator) -> Problem:
        frame = pd.read_csv(Path(os.environ["FASTREG_SHARED"], "data", self.file), sep=self.separator)
        frame = frame.drop(columns=list(self.exclude)).dropna()
        y = frame.pop(self.target).to_numpy(dtype=float, copy=True)
        X = np.array(pd.get_dummies(frame), dtype=float, order="F")
        return Problem(standardised(X), standardised(y))


SMALL = Dense(500, 20, true_terms=8)
TALL = Dense(100_000, 100)
MID = Dense(10_000, 1000, true_terms=100)
COLLINEAR = Dense(2000, 500, true_terms=50, correlation=0.95)
EQUICORRELATED = Dense(1000, 5000, true_terms=50, equicorrelated=True)
WIDE = Dense(200, 20_000)
SPARSE = Sparse(10_000, 50_000)
TABLE = Labelled(100_000, 10)
