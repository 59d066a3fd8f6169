"""Degrees of freedom and information criteria, which choose a point on a path without holding out rows."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fastreg._base import Floats, Mask
from fastreg._kernels.blas import matmul
from fastreg._kernels.lapack import solve_definite
from fastreg._problem.penalty import is_active
from fastreg._solvers import costs
from fastreg._solvers.solution import Solution
from fastreg._solvers.solver import Solver

_MOST_USED = 0.75  # of the rows' degrees of freedom: past it, the residuals say too little about the noise


def information_criterion(
    name: str, residual_squares: Floats, df: Floats, n_rows: int, n_terms: int, is_relaxed: bool
) -> Floats:
    """A measure of the training error plus a penalty for each degree of freedom. Lower is better."""
    # The extended BIC is Chen and Chen's (2008) with gamma = 1, and p^df for their count of models.
    penalties = {"aic": 2.0, "bic": np.log(n_rows), "ebic": np.log(n_rows) + 2 * np.log(max(n_terms, 1))}
    if name not in penalties:
        raise ValueError(f'The criterion must be "aic", "bic" or "ebic", not {name!r}.')
    if np.isnan(df).any():
        raise ValueError("This problem is too large to count degrees of freedom. Use cross-validation.")
    if np.isnan(residual_squares).any():
        raise ValueError(
            "This path fits y too closely for one pass over the chunks to measure its errors. Give path a "
            "list of chunks or a function that returns them."
        )
    squares = np.maximum(residual_squares, n_rows * np.finfo(float).tiny)
    scores = n_rows * np.log(squares / n_rows) + penalties[name] * df
    if df.max() <= n_rows / 2 and n_terms < n_rows:
        return scores
    # Here a fit can pass through every row, which sends the logarithm to minus infinity.
    is_sound = df <= (0.5 if is_relaxed else _MOST_USED) * (n_rows - 1)
    if not is_sound.any() or (is_relaxed and name != "ebic"):
        raise ValueError(
            f"With {n_terms:,} terms for {n_rows:,} rows, this path's residuals cannot tell the size of the "
            f"noise, which {name!r} needs. Use cross-validation: RidgeCV, LassoCV or ElasticNetCV."
        )
    if not is_relaxed:
        noise = _noise_variance(squares[is_sound], n_rows - 1 - df[is_sound])
        scores = squares / noise + penalties[name] * df
    return np.where(is_sound, scores, np.inf)


def _noise_variance(residual_squares: Floats, residual_df: Floats) -> float:
    """Reid, Tibshirani and Friedman's (2016) estimate, at the point of least generalised cross-validation."""
    variances = residual_squares / np.maximum(residual_df, 1)
    return float(variances[np.argmin(variances / np.maximum(residual_df, 1))])


def degrees_of_freedom(solver: Solver, target: int, path: Solution, relax: float) -> Callable[[], Floats]:
    """They can cost more than the path, so this only keeps what is needed to find them later."""
    problem, penalty, columns = solver.problem, solver.penalty, path.columns
    if penalty.spec.is_ridge and solver.ridge.spectrum_size:
        spectrum, strengths = solver.ridge.spectrum, path.alphas[:, None] * penalty.ridge_scales[target]
        shrinkage = spectrum.significant_values / (spectrum.significant_values + strengths)
        return (spectrum.n_unpenalised + shrinkage.sum(axis=1)).copy
    find_active = partial(is_active, path.coefs, penalty.lower[columns], penalty.upper[columns])
    if penalty.spec.l1_ratio == 1:
        n_dependent = len(solver.null_space.directions) if solver.null_space else 0
        return partial(_lasso_df, find_active, n_dependent, problem.n_rows - problem.fit_intercept)
    if penalty.spec.is_ridge or not costs.keeps_columns_for_df(problem, path.coefs.shape[1]):
        return partial(np.full, len(path.alphas), np.nan)
    is_gram = path.coefs.shape[1] <= costs.most_active_terms(problem)
    kept = problem.gram_on(columns) if is_gram else problem.rows.design.take(columns).to_array()
    trace = partial(_hat_trace, kept, is_gram, penalty.l2(target)[columns])
    return partial(_elastic_net_df, find_active, trace, path.alphas, relax, problem.n_rows)


def _lasso_df(find_active: Callable[[], Mask], n_dependent: int, most: int) -> Floats:
    """The number of active terms (Zou, Hastie and Tibshirani, 2007)."""
    return np.clip(find_active().sum(axis=1) - n_dependent, 0, most).astype(float)


def _elastic_net_df(
    find_active: Callable[[], Mask], trace: Callable[..., float], alphas: Floats, relax: float, n_rows: int
) -> Floats:
    traces = np.array(list(map(trace, active := find_active(), alphas)))
    return (1 - relax) * traces + relax * np.minimum(active.sum(axis=1), n_rows)


def _hat_trace(kept: Floats, is_gram: bool, l2: Floats, active: Mask, alpha: float) -> float:
    """Of ridge on the active terms. `kept` is Z.T @ Z, or else Z."""
    if is_gram:
        gram = kept[np.ix_(active, active)]
        ridge = alpha * l2[active] + 1e-12 * gram.diagonal()
    else:
        columns = kept[:, active]
        columns /= np.sqrt(alpha * l2[active] + 1e-12 * np.square(columns).sum(axis=0))
        gram, ridge = matmul(columns, columns.T), np.ones(len(kept))
    solve_definite((gram + np.diag(ridge))[None], gram[None])
    return np.trace(gram)
