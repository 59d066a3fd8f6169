"""Least squares: Cholesky on the Gram matrix where that is safe, and QR where it is not."""

from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from fastreg._base.indexing import row_blocks
from fastreg._base.types import EVERYTHING, Floats, Indices
from fastreg._kernels.blas import matmul
from fastreg._problem.batch import ProblemBatch
from fastreg._problem.centred_rows import BLOCK_ROWS
from fastreg._problem.forms import Problem
from fastreg._solvers import costs
from fastreg._solvers.basis import (
    AS_GOOD_AS_QR,
    Basis,
    InverseFactor,
    Scaled,
    basis_by_cholesky,
    basis_by_qr,
    batch_by_cholesky,
)

INTERCEPT = -1

# Residual squares below this share of the sums that they are a difference of have under 8 good digits.
_LEAST_RESIDUAL_SHARE = 1e-7
_MOST_UNREFINED = 1e4  # the variance inflation up to which Cholesky alone keeps 11 digits


class LeastSquares(NamedTuple):
    """The arrays have a row for each target."""

    coefs: Floats  # in stored order
    intercepts: Floats
    residuals: Floats | None  # weighted. None after a stream
    residual_squares: Floats
    factor: InverseFactor
    aliased: Any  # as `parents_of_aliased` gives them; for a batch, a list of those


def least_squares(problem: Problem, positions: Indices | None) -> LeastSquares:
    if isinstance(problem, ProblemBatch):
        return _for_batch(problem, positions)
    basis = find_basis(problem, positions)
    scaled, coefs, aliased = (
        basis.scaled,
        np.zeros(problem.correlations.shape),
        parents_of_aliased(problem, basis),
    )
    coefs[:, scaled.columns[basis.kept]] = basis.solve(basis.target_coordinates).T / scaled.norms[basis.kept]
    if not problem.has_all_rows:
        intercepts = problem.intercepts(EVERYTHING, EVERYTHING, coefs)
        return LeastSquares(coefs, intercepts, None, _residual_squares(problem, basis), basis, aliased)
    if costs.extended_precision_is_cheap(problem):
        return LeastSquares(*_refined_in_extended_precision(problem, basis, coefs), basis, aliased)
    if basis.residual_squares is None and basis.inflation.max(initial=1) > AS_GOOD_AS_QR:
        # One step of iterative refinement wins back the digits that the Gram matrix lost.
        parts = (block.neg_gradient(EVERYTHING, EVERYTHING, coefs)[0] for block in problem.rows.blocks())
        coefs += basis.solve_normal(reduce(np.add, parts))
    return _measured(problem, coefs, basis, aliased)


def _for_batch(problem: ProblemBatch, positions: Indices | None) -> LeastSquares:
    """Only constant terms are aliased here. Any other dependence leaves its problem unsettled."""
    scaled = Scaled.of(problem, positions)
    inverse = batch_by_cholesky(problem, scaled)
    problem.is_settled &= inverse.is_accurate(_MOST_UNREFINED) & (scaled.varies.sum(axis=1) < problem.n_rows)
    aliased: list[dict[int, list[int]]] = [{} for _ in scaled.varies]
    for member, term in np.argwhere(~scaled.varies).tolist():
        aliased[member][term] = [INTERCEPT] if scaled.means[member, term] else []
    fit = _measured(problem, inverse.solve_normal(problem.correlations), inverse, aliased)
    problem.is_settled &= np.isfinite(fit.intercepts).all(axis=0)
    return fit


def _measured(problem: Problem, coefs: Floats, inverse: InverseFactor, aliased: Any) -> LeastSquares:
    intercepts = problem.intercepts(EVERYTHING, EVERYTHING, coefs)
    return LeastSquares(coefs, intercepts, *problem.all_residuals(coefs), inverse, aliased)


def find_basis(problem: Problem, positions: Indices | None) -> Basis:
    scaled = Scaled.of(problem, positions)
    basis = basis_by_cholesky(problem, scaled) if problem.n_terms < problem.n_rows else None
    return basis if basis is not None and _is_as_good_as_qr(problem, basis) else basis_by_qr(problem, scaled)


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


def _is_as_good_as_qr(problem: Problem, basis: Basis) -> bool:
    has_suspects, inflation = len(basis.kept) < basis.scaled.varies.sum(), basis.inflation.max(initial=1)
    if not problem.has_all_rows:
        parts = np.square(basis.solve(basis.target_coordinates)).sum(axis=0)
        least = _LEAST_RESIDUAL_SHARE * (problem.target_squares + parts)
        has_digits = inflation <= _MOST_UNREFINED and (_residual_squares(problem, basis) >= least).all()
        return bool(has_digits) and not has_suspects
    if costs.qr_is_cheap(problem) and inflation > AS_GOOD_AS_QR:
        return False
    return not has_suspects or _rows_confirm_aliases(problem, basis)


def _rows_confirm_aliases(problem: Problem, basis: Basis) -> bool:
    """Moments cannot tell an exact dependence from one that holds to eight digits."""
    scaled, varies = basis.scaled, basis.scaled.varies[basis.aliased]
    suspects, coefs = basis.aliased[varies], basis.alias_coefs(varies)
    combinations = np.zeros((len(suspects), problem.n_terms))
    combinations[:, scaled.columns[basis.kept]] = coefs.T / scaled.norms[basis.kept]
    combinations[np.arange(len(suspects)), scaled.columns[suspects]] = -1 / scaled.norms[suspects]
    blocks = problem.rows.blocks(max(1024, BLOCK_ROWS // len(suspects)))
    squares = sum(np.square(block.design.combine(combinations)).sum(axis=1) for block in blocks)
    return bool((np.sqrt(squares) <= scaled.rounding_left(suspects, basis.kept, coefs)).all())


def _refined_in_extended_precision(
    problem: Problem, basis: Basis, coefs: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """The first fields of `LeastSquares`. Large residuals cost even QR some digits, which this restores."""
    data, n_terms = problem.rows.data, problem.n_terms
    blocks = [data.design.dense[data.rows], data.arguments.targets[data.rows]]
    if (sparse := data.design.sparse) is not None:
        blocks.insert(1, (sparse if data.rows is EVERYTHING else sparse[data.rows]).toarray())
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
    return coefs + step, intercepts.astype(np.float64), rounded, np.einsum("ij,ij->i", rounded, rounded)


def _residual_squares(problem: Problem, basis: Basis) -> Floats:
    if basis.residual_squares is not None:
        return basis.residual_squares
    return problem.target_squares - np.square(basis.target_coordinates).sum(axis=0)
