"""polars-ols. The data arrive centred, so it fits no intercept, which it would penalise."""

from importlib.metadata import version
from typing import Any

import polars as pl
import polars_ols

from harness.problem import Fit, Problem
from harness.stopwatch import Run

VERSION = f"polars-ols {version('polars-ols')} on polars {pl.__version__}"


def groups(problem: Problem, run: Run) -> Fit:
    table, fit = _query(problem, alpha=float(problem.alphas[0]), l1_ratio=1.0)
    table = table.with_columns(group=problem.groups)
    found = run.time(lambda: table.group_by("group").agg(fit)).sort("group")
    return Fit(problem.alphas, found["coefficients"].struct.unnest().to_numpy())


def ridge(problem: Problem, run: Run) -> Fit:
    table, fit = _query(problem, alpha=float(problem.alphas[0]), l1_ratio=0.0)
    return Fit(problem.alphas, run.time(lambda: table.select(fit))["coefficients"].struct.unnest().to_numpy())


least_squares = ridge


def _query(problem: Problem, **settings: Any) -> tuple[pl.DataFrame, pl.Expr]:
    predictors = pl.from_numpy(problem.X, orient="row")
    fit = polars_ols.compute_least_squares(
        "y", *predictors.columns, mode="coefficients", ols_kwargs=polars_ols.OLSKwargs(**settings)
    )
    return predictors.with_columns(y=problem.y), fit
