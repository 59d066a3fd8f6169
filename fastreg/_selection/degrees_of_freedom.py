"""The effective degrees of freedom along a path."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fastreg._base.types import Floats, Mask
from fastreg._kernels.blas import matmul
from fastreg._kernels.lapack import solve_definite
from fastreg._solvers import costs
from fastreg._solvers.ridge import RidgeSolver
from fastreg._solvers.solution import Solution
from fastreg._solvers.solver import Solver


def degrees_of_freedom(solver: Solver, target: int, path: Solution, relax: float) -> Callable[[], Floats]:
    """They can cost more than the path, so this only keeps what is needed to find them later."""
    problem, penalty, columns, unknown = (
        solver.problem,
        solver.penalty,
        path.columns,
        np.full(len(path.alphas), np.nan),
    )
    if penalty.spec.is_ridge:
        return (_ridge_df(solver.ridge, target, path.alphas) if solver.ridge.spectrum_size else unknown).copy
    find_active = partial(_is_active, path.coefs, penalty.lower[columns], penalty.upper[columns])
    if penalty.spec.l1_ratio == 1:
        null_space = None if penalty.spec.factors is None else solver.null_space
        n_dependent = 0 if null_space is None else len(null_space.directions)
        return partial(_lasso_df, find_active, n_dependent, problem.n_rows - problem.fit_intercept)
    if not costs.keeps_columns_for_df(problem, n_columns := path.coefs.shape[1]):
        return unknown.copy
    is_gram = n_columns <= costs.most_active_terms(problem)
    kept = problem.gram_on(columns) if is_gram else problem.rows.design.take(columns).to_array()
    ridges = path.alphas, penalty.l2(target)[columns]
    return partial(_elastic_net_df, find_active, kept, is_gram, ridges, relax, problem.n_rows)


def _ridge_df(ridge: RidgeSolver, target: int, alphas: Floats) -> Floats:
    values, strengths = ridge.spectrum.significant_values, alphas[:, None] * ridge.scales[target]
    return ridge.spectrum.n_unpenalised + (values / (values + strengths)).sum(axis=1)


def _is_active(coefs: Floats, lower: Floats, upper: Floats) -> Mask:
    return (coefs != 0) & (lower < coefs) & (coefs < upper)


def _lasso_df(find_active: Callable[[], Mask], n_dependent: int, most: int) -> Floats:
    """The number of active terms (Zou, Hastie and Tibshirani, 2007)."""
    return np.clip(find_active().sum(axis=1) - n_dependent, 0, most).astype(float)


def _elastic_net_df(
    find_active: Callable[[], Mask],
    kept: Floats,
    is_gram: bool,
    ridges: tuple[Floats, Floats],
    relax: float,
    n_rows: int,
) -> Floats:
    """The trace of the hat matrix of ridge on the active terms. `kept` is Z.T @ Z, or else Z."""
    (alphas, l2), df = ridges, np.zeros(len(ridges[0]))
    for point, active in enumerate(find_active()):
        if not active.any():
            continue
        ridge = alphas[point] * l2[active]
        if is_gram:
            gram = kept[np.ix_(active, active)]
            ridge = ridge + 1e-12 * gram.diagonal()
        else:
            columns = kept[:, active] / np.sqrt(ridge + 1e-12 * np.square(kept[:, active]).sum(axis=0))
            gram, ridge = matmul(columns, columns.T), np.ones(len(kept))
        solve_definite((gram + np.diag(ridge))[None], gram[None])
        df[point] = (1 - relax) * np.trace(gram) + relax * min(active.sum(), n_rows)
    return df
