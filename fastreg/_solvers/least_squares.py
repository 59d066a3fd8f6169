"""Least squares: Cholesky on the Gram matrix where that is safe, and QR where it is not."""

from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from fastreg._base import EVERYTHING, Floats, Indices, row_blocks
from fastreg._kernels.blas import matmul
from fastreg._problem.batch import ProblemBatch
from fastreg._problem.forms import Problem
from fastreg._solvers import costs
from fastreg._solvers.basis import AS_GOOD_AS_QR, Basis, InverseFactor, batch_by_cholesky, find_basis

INTERCEPT = -1


class LeastSquares(NamedTuple):
    """The arrays have a row for each target."""

    coefs: Floats  # in stored order
    intercepts: Floats
    residuals: Floats | None  # weighted. None after a stream
    residual_squares: Floats
    unit_errors: Floats  # as `Inference` has them
    factor: InverseFactor | None  # None if some terms were eliminated
    aliased: Any  # as `parents_of_aliased` gives them; for a batch, a list of those


def least_squares(problem: Problem, positions: Indices | None) -> LeastSquares:
    if isinstance(problem, ProblemBatch):
        return _for_batch(problem, positions)
    basis = find_basis(problem, positions)
    coefs, aliased = np.zeros(problem.correlations.shape), parents_of_aliased(problem, basis)
    columns, norms = basis.scaled.columns[basis.kept], basis.scaled.norms[basis.kept]
    coefs[:, columns] = basis.solve(basis.target_coordinates).T / norms
    if not problem.has_all_rows:
        intercepts = problem.intercepts(EVERYTHING, EVERYTHING, coefs)
        return LeastSquares(
            coefs, intercepts, None, basis.unexplained(problem), basis.unit_errors(problem), basis, aliased
        )
    if costs.extended_precision_is_cheap(problem) and problem.rows.is_stored:
        return _in_extended_precision(problem, basis, coefs, aliased)
    if basis.residual_squares is None and basis.inflation.max(initial=1) > AS_GOOD_AS_QR:
        # One step of iterative refinement wins back the digits that the Gram matrix lost.
        parts = (block.neg_gradient(EVERYTHING, EVERYTHING, coefs)[0] for block in problem.rows.blocks())
        coefs += basis.solve_normal(reduce(np.add, parts))
    return _measured(problem, coefs, basis, aliased)


def _for_batch(problem: ProblemBatch, positions: Indices | None) -> LeastSquares:
    """Only constant terms are aliased here. Any other dependence leaves its problem unsettled."""
    scaled = (inverse := batch_by_cholesky(problem, positions)).scaled
    problem.is_settled &= inverse.is_accurate() & (scaled.varies.sum(axis=1) < problem.n_rows)
    aliased: list[dict[int, list[int]]] = [{} for _ in scaled.varies]
    for member, term in np.argwhere(~scaled.varies).tolist():
        aliased[member][term] = [INTERCEPT] if scaled.means[member, term] else []
    fit = _measured(problem, inverse.solve_normal(problem.correlations), inverse, aliased)
    problem.is_settled &= np.isfinite(fit.intercepts).all(axis=0)
    return fit


def _measured(problem: Problem, coefs: Floats, inverse: InverseFactor, aliased: Any) -> LeastSquares:
    intercepts = problem.intercepts(EVERYTHING, EVERYTHING, coefs)
    return LeastSquares(
        coefs, intercepts, *problem.all_residuals(coefs), inverse.unit_errors(problem), inverse, aliased
    )


def parents_of_aliased(problem: Problem, basis: Basis) -> dict[int, list[int]]:
    """For each aliased term, the earlier terms whose part in it is more than rounding could explain."""
    if len(basis.aliased) == 0:
        return {}
    size = len(basis.kept) + 1
    # Row k holds the standard errors, for unit noise, of a fit on the intercept and the first k kept terms.
    errors = np.zeros((size, size))
    errors[0, 0], errors[1:, 0], errors[1:, 1:] = problem.weight**-0.5, basis.intercept_row(), basis.inverse.T
    np.sqrt(np.cumsum(np.square(errors, out=errors), axis=0, out=errors), out=errors)
    candidates, parents = np.append(INTERCEPT, basis.kept), {}
    # On wide data nearly all have the same parents, so equal lists are held once.
    lists: dict[bytes, list[int]] = {}
    for block in row_blocks(len(basis.aliased), size):
        has_part = problem.workers.run_lapack(partial(_parts, basis, errors, block), 256.0 * size**2)
        for term, flags in zip(basis.aliased[block].tolist(), has_part, strict=True):
            if (key := flags.tobytes()) not in lists:
                lists[key] = candidates[flags].tolist()
            parents[term] = lists[key]
    return parents


def _parts(basis: Basis, errors: Floats, block: slice) -> np.ndarray:
    """For some aliased terms, as rows: whether the intercept and each kept term has a part in it."""
    scaled, kept, aliased, coefs = basis.scaled, basis.kept, basis.aliased[block], basis.alias_coefs(block)
    constants = scaled.means[aliased] - matmul(scaled.means[None, kept], coefs)
    doubts = errors[kept.searchsorted(aliased)] * scaled.rounding_left(aliased, kept, coefs)[:, None]
    return np.abs(np.hstack([constants.T, coefs.T])) > doubts


def _in_extended_precision(problem: Problem, basis: Basis, coefs: Floats, aliased: Any) -> LeastSquares:
    """One step of iterative refinement, which restores the digits that large residuals cost even QR."""
    data, n_terms = problem.rows.data, problem.n_terms
    blocks = [data.design.dense[data.rows], data.arguments.targets[data.rows]]
    if (sparse := data.sparse_block()) is not None:
        blocks.insert(1, sparse.toarray())
    cells = np.concatenate(blocks, axis=1, dtype=np.longdouble)
    weights = np.ones(len(cells)) if data.arguments.weights is None else data.values("sample_weight")
    cells -= problem.means
    terms = cells[:, :n_terms]
    residuals = cells[:, n_terms:].T - np.dot(coefs, terms.T)
    shifts = np.dot(residuals, weights) * (problem.fit_intercept / problem.weight)
    residuals -= shifts[:, None]
    step = basis.solve_normal(np.dot(residuals * weights, terms).astype(np.float64))
    residuals -= np.dot(step, terms.T)
    intercepts = problem.intercepts(EVERYTHING, EVERYTHING, coefs.astype(np.longdouble) + step) + shifts
    rounded = residuals.astype(np.float64) * np.sqrt(weights)
    squares = np.einsum("ij,ij->i", rounded, rounded)
    return LeastSquares(
        coefs + step,
        intercepts.astype(np.float64),
        rounded,
        squares,
        basis.unit_errors(problem),
        basis,
        aliased,
    )
