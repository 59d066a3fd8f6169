"""scikit-learn's coordinate descent, with or without a precomputed Gram matrix, and its direct solvers."""

import numpy as np
import sklearn
from sklearn import linear_model
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from harness.problem import Fit, Problem
from harness.stopwatch import Run
from solvers._paths import implicit_centring, with_intercepts

VERSION = f"scikit-learn {sklearn.__version__}"


def path(problem: Problem, run: Run, precompute: bool = False) -> Fit:
    settings = _settings(problem, run, precompute) | implicit_centring(problem.X)

    def solve(X: np.ndarray, y: np.ndarray) -> np.ndarray:
        return linear_model.enet_path(X, y, alphas=problem.alphas, **settings)[1].T

    def solve_weighted() -> Fit:
        weights = problem.weights / problem.weights.sum()
        means, mean, roots = weights @ problem.X, weights @ problem.y, np.sqrt(weights * len(weights))
        coefs = solve((problem.X - means) * roots[:, None], (problem.y - mean) * roots)
        return Fit(problem.alphas, coefs, mean - coefs @ means)

    if problem.weights is not None:
        return run.time(solve_weighted)
    return with_intercepts(problem, run.time(lambda: solve(problem.X, problem.y)))


def cv(problem: Problem, run: Run, precompute: bool = False) -> Fit:
    model = linear_model.ElasticNetCV(
        alphas=problem.alphas, cv=problem.splits(), n_jobs=run.threads, **_settings(problem, run, precompute)
    )
    run.time(lambda: model.fit(problem.X, problem.y, sample_weight=problem.weights))
    return Fit(model.alpha_, model.coef_, model.intercept_)


def single(problem: Problem, run: Run, precompute: bool = False) -> Fit:
    return _fit(
        linear_model.ElasticNet(problem.alphas[0], **_settings(problem, run, precompute)), problem, run
    )


def ridge(problem: Problem, run: Run) -> Fit:
    return _fit(linear_model.Ridge(problem.alphas[0]), problem, run)


def least_squares(problem: Problem, run: Run) -> Fit:
    return _fit(linear_model.LinearRegression(), problem, run)


def ridge_loo(problem: Problem, run: Run) -> Fit:
    model = run.time(lambda: linear_model.RidgeCV(problem.alphas).fit(problem.X, problem.y))
    return Fit(model.alpha_, model.coef_, model.intercept_)


def groups(problem: Problem, run: Run) -> Fit:
    def fit_each() -> list[linear_model.Lasso]:
        alpha = problem.alphas[0]
        return [
            linear_model.Lasso(alpha).fit(problem.X[rows], problem.y[rows]) for rows in problem.group_rows()
        ]

    models = run.time(fit_each)
    return Fit(problem.alphas, [model.coef_ for model in models], [model.intercept_ for model in models])


def predict(problem: Problem, run: Run) -> Fit:
    table, new_rows = problem.table, problem.new_rows.frame()
    dummies = OneHotEncoder(categories=[table.labels(column) for column in table.codes])
    encoder = make_column_transformer(("passthrough", table.number_names), (dummies, list(table.codes)))
    pipeline = make_pipeline(encoder, linear_model.Lasso(problem.alphas[0])).fit(table.frame(), problem.y)
    predictions = run.time(lambda: pipeline.predict(new_rows))
    return Fit(problem.alphas, pipeline[-1].coef_, pipeline[-1].intercept_, predictions)


def _settings(problem: Problem, run: Run, precompute: bool) -> dict:
    settings = {"l1_ratio": problem.l1_ratio, "precompute": precompute, "positive": problem.bounds[0] == 0}
    return settings if run.tolerance is None else settings | {"tol": run.tolerance, "max_iter": 10**7}


def _fit(model: sklearn.base.BaseEstimator, problem: Problem, run: Run) -> Fit:
    run.time(lambda: model.fit(problem.X, problem.y, sample_weight=problem.weights))
    return Fit(problem.alphas, model.coef_, model.intercept_)
