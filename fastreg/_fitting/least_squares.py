"""Least squares: Cholesky on the moments where that is safe, and QR where it is not."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from fastreg._data.design import Floats, Indices
from fastreg._fitting.basis import AS_GOOD_AS_QR, Basis, Scaled, basis_by_cholesky, basis_by_qr
from fastreg._fitting.centred import row_blocks
from fastreg._fitting.problem import Problem
from fastreg._fitting.sample import EVERYTHING
from fastreg._kernels.blas import matmul

INTERCEPT = -1

_FEW_CELLS = 2**14
_CHEAP_QR = 1e7  # rows times terms squared
# Residual squares below this share of the sums that they are a difference of have under 8 good digits.
_LEAST_RESIDUAL_SHARE = 1e-7
_MOST_UNREFINED = 1e4  # variance inflation, when there are no rows to refine the answer with
_RUN_ROWS = 2**17
_QUARTILES = np.linspace(0, 1, 5)


@dataclass(slots=True)
class LeastSquares:
    """Arrays are in term order, with a row for each target."""

    coefs: Floats
    intercepts: Floats
    residual_squares: Floats
    residual_quantiles: Floats | None
    unit_errors: Floats  # shared by the targets, with the intercept first
    aliased: dict[int, list[int]]


class _Estimates(NamedTuple):
    """The first fields of `LeastSquares`, with the coefficients still in stored order."""

    coefs: Floats
    intercepts: Floats
    residual_squares: Floats
    residual_quantiles: Floats | None


def least_squares(problem: Problem, positions: Indices | None) -> LeastSquares:
    basis = find_basis(problem, positions)
    coefs = _coefs_at(basis, basis.target_coordinates)
    if problem.find_rows is None:
        found = _Estimates(coefs, _intercepts(problem, coefs), _residual_squares(problem, basis), None)
    elif problem.sample.n_rows * len(problem.means) <= _FEW_CELLS:
        found = _polished(problem, basis, coefs)
    else:
        found = _checked_on_rows(problem, basis, coefs)
    errors, aliased = _unit_errors(problem, basis), parents_of_aliased(problem, basis)
    return LeastSquares(found.coefs.take(basis.scaled.columns, 1), *found[1:], errors, aliased)


def find_basis(problem: Problem, positions: Indices | None) -> Basis:
    scaled = Scaled.of(problem, positions)
    basis = basis_by_cholesky(problem, scaled) if problem.n_terms < problem.n_rows else None
    return basis if basis is not None and _will_do(problem, basis) else basis_by_qr(problem, scaled)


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


def _will_do(problem: Problem, basis: Basis) -> bool:
    """Whether a basis from Cholesky can stand in for QR's."""
    has_suspects, inflation = len(basis.kept) < len(basis.scaled.varying), basis.inflation.max(initial=1)
    if problem.find_rows is None:
        parts = np.square(basis.solve(basis.target_coordinates)).sum(axis=0)
        least = _LEAST_RESIDUAL_SHARE * (problem.squares[problem.n_terms :] + parts)
        has_digits = inflation <= _MOST_UNREFINED and (_residual_squares(problem, basis) >= least).all()
        return bool(has_digits) and not has_suspects
    if problem.n_rows * problem.n_terms**2 <= _CHEAP_QR and inflation > AS_GOOD_AS_QR:
        return False
    return not has_suspects or _rows_confirm_aliases(problem, basis)


def _rows_confirm_aliases(problem: Problem, basis: Basis) -> bool:
    """Moments cannot tell an exact dependence from one that holds to eight digits."""
    scaled, varies = basis.scaled, np.isin(basis.aliased, basis.scaled.varying)
    suspects, coefs = basis.aliased[varies], basis.alias_coefs(varies)
    combinations = np.zeros((len(suspects), problem.n_terms))
    combinations[:, scaled.columns[basis.kept]] = coefs.T / scaled.norms[basis.kept]
    combinations[np.arange(len(suspects)), scaled.columns[suspects]] = -1 / scaled.norms[suspects]
    squares = np.zeros(len(suspects))
    for run in _runs(problem, max(1024, _RUN_ROWS // len(suspects))):
        squares += np.square(run.design.combine(combinations)).sum(axis=1)
    return bool((np.sqrt(squares) <= scaled.rounding_left(suspects, basis.kept, coefs)).all())


def _runs(problem: Problem, length: int) -> Iterator[Problem]:
    for start in range(0, problem.sample.n_rows, length):
        yield problem.on_rows(slice(start, start + length))


def _coefs_at(basis: Basis, coordinates: Floats) -> Floats:
    """A row of coefficients on the stored, unscaled columns for each column of coordinates."""
    scaled = basis.scaled
    coefs = np.zeros((coordinates.shape[1], len(scaled.columns)))
    coefs[:, scaled.columns[basis.kept]] = basis.solve(coordinates).T / scaled.norms[basis.kept]
    return coefs


def _correction(basis: Basis, slopes: Floats) -> Floats:
    """One step of iterative refinement, from Z.T @ residuals."""
    scaled = slopes.take(basis.scaled.columns[basis.kept], 1) / basis.scaled.norms[basis.kept]
    return _coefs_at(basis, matmul(scaled, basis.inverse).T)


def _intercepts(problem: Problem, coefs: np.ndarray) -> np.ndarray:
    return problem.means[problem.n_terms :] - np.einsum("ij,j->i", coefs, problem.means[: problem.n_terms])


def _polished(problem: Problem, basis: Basis, coefs: Floats) -> _Estimates:
    """Refined in extended precision, which small data can afford: large residuals cost even QR digits."""
    sample, n_terms = problem.sample, problem.n_terms
    dense, sparse = sample.design.dense, sample.design.sparse
    blocks = [dense[sample.rows], sample.targets[sample.rows]]
    if sparse is not None:
        blocks.insert(1, (sparse if sample.rows is EVERYTHING else sparse[sample.rows]).toarray())
    cells = np.concatenate(blocks, axis=1, dtype=np.longdouble)
    weights = np.ones(len(cells)) if sample.weights is None else sample.weights[sample.rows]
    cells -= problem.means
    terms = cells[:, :n_terms]
    residuals = cells[:, n_terms:].T - np.dot(coefs, terms.T)
    shifts = np.dot(residuals, weights) * (problem.fit_intercept / problem.weight)
    residuals -= shifts[:, None]
    step = _correction(basis, np.dot(residuals * weights, terms).astype(np.float64))
    residuals -= np.dot(step, terms.T)
    refined = coefs.astype(np.longdouble) + step
    intercepts = _intercepts(problem, refined) + shifts
    rounded = residuals.astype(np.float64) * np.sqrt(weights)
    squares = np.einsum("ij,ij->i", rounded, rounded)
    return _Estimates(coefs + step, intercepts.astype(np.float64), squares, _quartiles(rounded))


def _checked_on_rows(problem: Problem, basis: Basis, coefs: Floats) -> _Estimates:
    """One pass for the residuals, after one more to win back any digits that the moments lost."""
    if basis.residual_squares is None and basis.inflation.max(initial=1) > AS_GOOD_AS_QR:
        runs = _runs(problem, _RUN_ROWS)
        slopes = (run.design.correlate(run.residuals(EVERYTHING, EVERYTHING, coefs)) for run in runs)
        coefs = coefs + _correction(basis, reduce(np.add, slopes))
    residuals, sums, end = np.empty((len(coefs), problem.n_rows)), np.zeros(len(coefs)), 0
    for run in _runs(problem, _RUN_ROWS):
        own, roots = run.residuals(EVERYTHING, EVERYTHING, coefs), run.design.root_weights
        sums += np.einsum("ij,j->i", own, roots)
        start, end = end, end + own.shape[1]
        residuals[:, start:end] = own
    squares = np.einsum("ij,ij->i", residuals, residuals)
    if problem.fit_intercept:
        # Means are rounded, which shifts all residuals alike: by 1e-7, if a mean is 1e9.
        squares = np.maximum(squares - sums * (sums / problem.weight), 0)
    return _Estimates(coefs, _intercepts(problem, coefs), squares, _quartiles(residuals))


def _residual_squares(problem: Problem, basis: Basis) -> Floats:
    if basis.residual_squares is not None:
        return basis.residual_squares
    return problem.squares[problem.n_terms :] - np.square(basis.target_coordinates).sum(axis=0)


def _quartiles(residuals: Floats) -> Floats:
    """As np.quantile, whose overhead would show in a small fit. Reorders each row."""
    last = residuals.shape[1] - 1
    places = _QUARTILES * last
    below = places.astype(np.intp)
    above = np.minimum(below + 1, last)
    residuals.partition(np.concatenate([below, above]))
    lower, upper = residuals.take(below, 1), residuals.take(above, 1)
    return lower + (places - below) * (upper - lower)


def _unit_errors(problem: Problem, basis: Basis) -> Floats:
    errors = np.full(problem.n_terms + 1, np.nan)
    errors[basis.kept + 1] = np.sqrt(basis.inflation) / basis.scaled.norms[basis.kept]
    if problem.fit_intercept:
        errors[0] = np.sqrt(1 / problem.weight + np.square(basis.intercept_row()).sum())
    return errors
