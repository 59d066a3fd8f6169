"""fastreg, through its public interface and with its input checks."""

import warnings
from typing import Any

import fastreg as fr
import pandas as pd

from harness import CORES
from harness.problem import UNBOUNDED, Figures, Fit, Problem
from harness.stopwatch import Run

VERSION = f"fastreg {fr.__version__}"


def path(problem: Problem, run: Run) -> Fit:
    model = fr.ElasticNet(**_elastic_net(problem, run))
    found = run.time(lambda: model.path(problem.X, problem.y, problem.alphas, problem.weights))
    return Fit(found.alphas, found.coefs, found.intercepts)


def cv(problem: Problem, run: Run) -> Fit:
    model = _fit(
        fr.ElasticNetCV(alphas=problem.alphas, cv=problem.folds, **_elastic_net(problem, run)), problem, run
    )
    return Fit(model.alpha_, _coefficients(model, problem), model.intercept_)


def single(problem: Problem, run: Run) -> Fit:
    model = _fit(fr.ElasticNet(alpha=problem.alphas[0], **_elastic_net(problem, run)), problem, run)
    return Fit(problem.alphas, _coefficients(model, problem), model.intercept_)


def ridge(problem: Problem, run: Run) -> Fit:
    model = _fit(fr.Ridge(alpha=problem.alphas[0], standardize=False, **_threads(run)), problem, run)
    return Fit(problem.alphas, model.coef_, model.intercept_)


def ridge_loo(problem: Problem, run: Run) -> Fit:
    model = _fit(
        fr.RidgeCV(alphas=problem.alphas, cv="loo", standardize=False, **_threads(run)), problem, run
    )
    return Fit(model.alpha_, model.coef_, model.intercept_)


def least_squares(problem: Problem, run: Run) -> Fit:
    model = _fit(fr.LinearRegression(**_threads(run)), problem, run)
    return Fit(0, model.coef_, model.intercept_)


def groups(problem: Problem, run: Run) -> Fit:
    predictors = pd.DataFrame(problem.X).add_prefix("x")
    table = predictors.assign(y=problem.y, group=problem.groups)
    model = fr.Lasso(alpha=problem.alphas[0], standardize=False, **_threads(run))
    found = run.time(lambda: fr.fit_groups(model, table, "y", by="group").coefficients).sort_index()
    return Fit(problem.alphas, found[predictors.columns], found["Intercept"])


def predict(problem: Problem, run: Run) -> Fit:
    model = fr.Lasso(alpha=problem.alphas[0], standardize=False).fit(problem.table.frame(), problem.y)
    new_rows = problem.new_rows.frame()
    predictions = run.time(lambda: model.predict(new_rows))
    return Fit(problem.alphas, _coefficients(model, problem), model.intercept_, predictions)


def default_cv(problem: Problem, run: Run, **options: Any) -> Figures:
    estimator = {0: fr.RidgeCV, 0.5: fr.ElasticNetCV, 1: fr.LassoCV}[problem.l1_ratio]
    with warnings.catch_warnings(action="error", category=fr.ConvergenceWarning):
        model = _fit(estimator(cv=problem.folds, **options, **_threads(run)), problem, run)
    return Figures([model.cv_results_["mse"].min()])


def absorb(problem: Problem, run: Run) -> Figures:
    model, table = fr.LinearRegression(absorb=problem.absorbed, **_threads(run)), problem.table.frame()
    with warnings.catch_warnings(action="error", category=fr.ConvergenceWarning):
        run.time(lambda: model.fit(table, problem.y, clusters=problem.clusters))
    numbers = model.summary().table.loc[problem.table.number_names]
    return Figures([*numbers["estimate"], *numbers["std_error"]])


def _threads(run: Run) -> dict[str, Any]:
    return {"n_jobs": None if run.threads == CORES else run.threads}


def _elastic_net(problem: Problem, run: Run) -> dict[str, Any]:
    return {
        "l1_ratio": problem.l1_ratio,
        "standardize": False,
        "penalty_factor": problem.factors,
        "bounds": None if problem.bounds == UNBOUNDED else problem.bounds,
        **run.tolerance_as("tol"),
        **_threads(run),
    }


def _fit(model: Any, problem: Problem, run: Run) -> Any:
    X = problem.table.frame() if problem.table else problem.X
    if problem.table and problem.table.form == "polars":
        import polars as pl

        X = pl.from_pandas(X)
    return run.time(lambda: model.fit(X, problem.y, sample_weight=problem.weights))


def _coefficients(model: Any, problem: Problem) -> Any:
    if not (table := problem.table):
        return model.coef_
    dummies = [f"{column}[{label}]" for column in table.codes for label in table.labels(column)]
    return model.coefficients.reindex(table.number_names + dummies, fill_value=0.0)
