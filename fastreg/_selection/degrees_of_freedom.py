"""The effective number of terms at each point of a path: the trace of its hat matrix."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fastreg._base import Floats, Indices, Mask, RowsGoneError, Workers, as_indices
from fastreg._kernels.blas import matmul
from fastreg._kernels.lapack import inverse_factors, solve_definite
from fastreg._problem.forms import Problem
from fastreg._problem.penalty import Penalty, is_active
from fastreg._problem.sparse_gram import SparseGram, SparseGramProblem
from fastreg._solvers import costs
from fastreg._solvers.ridge import RidgeSolver
from fastreg._solvers.solution import Solution, Stopping
from fastreg._solvers.solver import Solver

_DAMPING = 1e-12  # a share of the diagonal, which lets dependent terms without a penalty be factored


def degrees_of_freedom(solver: Solver, target: int, path: Solution, relax: float) -> Callable[[], Floats]:
    """They can cost more than the path, so this only keeps what is needed to find them later."""
    problem, penalty, columns = solver.problem, solver.penalty, path.columns
    if penalty.spec.is_ridge and solver.ridge.spectrum_size:
        return _ridge_df(solver.ridge, target, path.alphas).copy
    find_active = partial(is_active, path.coefs, penalty.lower[columns], penalty.upper[columns])
    if penalty.spec.l1_ratio == 1:
        n_dependent = len(solver.null_space.directions) if solver.null_space else 0
        return partial(_lasso_df, find_active, n_dependent, problem.n_rows - problem.fit_intercept)
    if isinstance(problem, SparseGramProblem) and costs.prefers_sparse_traces(problem, penalty.spec, path):
        given = problem.gram, as_indices(columns, problem.n_terms), penalty.l2(target)[columns]
        return partial(
            _traces, find_active, partial(_sparse_hat_trace, *given), path.alphas, relax, problem.n_rows
        )
    if penalty.spec.is_ridge and costs.can_solve_directly(problem):
        return partial(_later_ridge_df, problem.detached(), penalty, solver.stopping, target, path.alphas)
    if penalty.spec.is_ridge or not costs.keeps_columns_for_df(problem, path.coefs.shape[1]):
        return partial(np.full, len(path.alphas), np.nan)
    is_gram = path.coefs.shape[1] <= costs.most_active_terms(problem)
    kept = problem.gram_on(columns) if is_gram else problem.rows.design.take(columns).to_array()
    trace = partial(_hat_trace, kept, is_gram, penalty.l2(target)[columns])
    return partial(_traces, find_active, trace, path.alphas, relax, problem.n_rows)


def _ridge_df(ridge: RidgeSolver, target: int, alphas: Floats) -> Floats:
    values, strengths = ridge.spectrum.significant_values, alphas[:, None] * ridge.scales[target]
    return ridge.spectrum.n_unpenalised + (values / (values + strengths)).sum(axis=1)


def _later_ridge_df(
    make_problem: Callable[[Workers], Problem],
    penalty: Penalty,
    stopping: Stopping,
    target: int,
    alphas: Floats,
) -> Floats:
    """For a path that needed no spectrum."""
    with Workers() as workers:
        try:
            return _ridge_df(RidgeSolver(make_problem(workers), penalty, stopping, False), target, alphas)
        except RowsGoneError:
            return np.full(len(alphas), np.nan)


def _lasso_df(find_active: Callable[[], Mask], n_dependent: int, most: int) -> Floats:
    """The number of active terms (Zou, Hastie and Tibshirani, 2007)."""
    return np.clip(find_active().sum(axis=1) - n_dependent, 0, most).astype(float)


def _traces(
    find_active: Callable[[], Mask], trace: Callable[..., float], alphas: Floats, relax: float, n_rows: int
) -> Floats:
    traces = np.array(list(map(trace, active := find_active(), alphas, strict=True)))
    return (1 - relax) * traces + relax * np.minimum(active.sum(axis=1), n_rows)


def _hat_trace(kept: Floats, is_gram: bool, l2: Floats, active: Mask, alpha: float) -> float:
    """Of ridge on the active terms. `kept` is Z.T @ Z, or else Z."""
    if is_gram:
        gram = kept[np.ix_(active, active)]
        ridge = alpha * l2[active] + _DAMPING * gram.diagonal()
    else:
        columns = kept[:, active]
        columns /= np.sqrt(alpha * l2[active] + _DAMPING * np.square(columns).sum(axis=0))
        gram, ridge = matmul(columns, columns.T), np.ones(len(kept))
    solve_definite((gram + np.diag(ridge))[None], gram[None])
    return float(np.trace(gram))


def _sparse_hat_trace(gram: SparseGram, columns: Indices, l2: Floats, active: Mask, alpha: float) -> float:
    """The same with the disjoint terms eliminated: the terms, less the trace of ridge / (gram + ridge)."""
    own, ridge = gram.take(columns[active]), np.append(alpha * l2[active], 0)
    ridge += 100 * _DAMPING * own.diagonal
    others, inverses = own.others[own.diagonal[own.others] > 0], 1 / (own.diagonal + ridge)[own.disjoint]
    border = own.matrix[own.disjoint][:, others]

    def explained(weights: Floats) -> Floats:
        return (border.T @ border.multiply(weights[:, None])).toarray()

    complement = own.matrix[others][:, others].toarray() + np.diag(ridge[others]) - explained(inverses)
    (root,), shrunk = inverse_factors(complement[None]), ridge[own.disjoint] * inverses
    pressure = np.diag(ridge[others]) + explained(shrunk * inverses)
    return np.count_nonzero(active) - shrunk.sum() - (matmul(pressure, root) * root).sum()
