"""glum, which takes category columns as they are."""

from typing import Any

import glum
import pandas as pd

from harness.problem import Fit, Problem, Table
from harness.stopwatch import Run

VERSION = f"glum {glum.__version__}"


def path(problem: Problem, run: Run) -> Fit:
    model = glum.GeneralizedLinearRegressor(
        alpha=list(problem.alphas), alpha_search=True, **_settings(problem, run)
    )
    run.time(lambda: model.fit(problem.X, problem.y))
    return Fit(problem.alphas, model.coef_path_, model.intercept_path_)


def single(problem: Problem, run: Run) -> Fit:
    model = glum.GeneralizedLinearRegressor(alpha=problem.alphas[0], **_settings(problem, run))
    run.time(lambda: model.fit(problem.X, problem.y))
    return Fit(problem.alphas, model.coef_, model.intercept_)


def cv(problem: Problem, run: Run) -> Fit:
    model = glum.GeneralizedLinearRegressorCV(
        alphas=problem.alphas, cv=problem.splits(), **_settings(problem, run)
    )
    X = problem.table.frame() if problem.table else problem.X
    run.time(lambda: model.fit(_categorised(X, problem.table), problem.y))
    return Fit(model.alpha_, model.coef_, model.intercept_)


def predict(problem: Problem, run: Run) -> Fit:
    model = glum.GeneralizedLinearRegressor(alpha=problem.alphas[0], **_settings(problem, run))
    model.fit(_categorised(problem.table.frame(), problem.table), problem.y)
    new_rows = problem.new_rows.frame()
    predictions = run.time(lambda: model.predict(_categorised(new_rows, problem.table)))
    return Fit(problem.alphas, model.coef_, model.intercept_, predictions)


def _settings(problem: Problem, run: Run) -> dict[str, Any]:
    return {"family": "normal", "l1_ratio": problem.l1_ratio, **run.tolerance_as("gradient_tol")}


def _categorised(X: Any, table: Table | None) -> Any:
    """glum does not take text, so converting it is part of the job."""
    if table is None or table.form == "category":
        return X
    return X.astype({column: pd.CategoricalDtype(table.labels(column)) for column in table.codes})
