"""The terms that least squares can estimate, chosen in term order, and their triangular factor.

A term is aliased when what earlier terms leave of it is no more than the rounding in that combination.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fastreg._base import EVERYTHING, Floats, Indices, Mask, require_memory
from fastreg._data.encoding.design import to_term_order
from fastreg._kernels import lapack
from fastreg._kernels.blas import matmul
from fastreg._problem.centred import BLOCK_ROWS
from fastreg._problem.forms import Problem
from fastreg._solvers import costs
from fastreg._solvers.linalg import factor

# A column is trusted to these shares of its spread (our arithmetic) and of its mean (15 digits in a file).
_SPREAD_ROUNDING = 1e-12
_MEAN_ROUNDING = 1e-14
# Variance inflation factors. Cholesky loses as many digits as one has, and QR half as many.
AS_GOOD_AS_QR = 1e2
_MOST_INFLATION = 1e6
_PANEL = 64
# Residual squares below this share of the sums that they are a difference of have under 8 good digits.
_LEAST_RESIDUAL_SHARE = 1e-7
_MOST_UNREFINED = 1e4  # the variance inflation up to which Cholesky alone keeps 11 digits


def rounding_norms(problem: Problem) -> Floats:
    """For each term, the norm of what may be rounding error in it."""
    mean_norms = np.abs(problem.means[..., : problem.n_terms]) * np.sqrt(problem.weight)[..., None]
    rounding = _SPREAD_ROUNDING * np.sqrt(problem.term_squares) + _MEAN_ROUNDING * mean_norms
    return rounding + problem.storage_rounding()


@dataclass(slots=True)
class Scaled:
    """The terms in term order, each divided by its norm."""

    columns: Indices  # where each is stored
    norms: Floats
    means: Floats
    rounding: Floats
    varies: Mask

    @classmethod
    def of(cls, problem: Problem, positions: Indices | None) -> Scaled:
        columns = to_term_order(np.arange(problem.n_terms), positions)
        squares, means = problem.squares.take(columns, -1), problem.means.take(columns, -1)
        norms, varies, root = np.sqrt(squares), squares > 0, np.sqrt(problem.weight)[..., None]
        if not varies.all():
            norms = np.where(varies, norms, np.where(means == 0, 1, np.abs(means) * root))
        means = means / norms
        rounding = np.maximum(rounding_norms(problem).take(columns, -1) / norms, _SPREAD_ROUNDING)
        return cls(columns, norms, means, rounding, varies)

    def rounding_left(self, terms: Indices, parents: Indices, coefs: Floats) -> Floats:
        """How much rounding alone leaves of each term, after its column of `coefs` times the parents."""
        return np.hypot(self.rounding[terms], _lengths(coefs * self.rounding[parents, None]))


@dataclass(slots=True)
class InverseFactor:
    """All that inference needs: inverse @ inverse.T is the inverse Gram matrix of the kept, scaled terms."""

    scaled: Scaled
    kept: Indices
    inverse: Floats
    inflation: Floats  # the variance inflation factor of each kept term

    def intercept_row(self) -> Floats:
        """The row that the intercept would add above `inverse`, without its own entry and up to sign."""
        return np.einsum("...i,...ij->...j", self.scaled.means.take(self.kept, -1), self.inverse)

    def unit_errors(self, problem: Problem) -> Floats:
        """As `Inference` has them."""
        errors = np.full((*self.scaled.norms.shape[:-1], problem.n_terms + 1), np.nan)
        errors[..., self.kept + 1] = np.sqrt(self.inflation) / self.scaled.norms[..., self.kept]
        errors[..., 1:][~self.scaled.varies] = np.nan
        if problem.fit_intercept:
            errors[..., 0] = np.sqrt(1 / problem.weight + np.square(self.intercept_row()).sum(axis=-1))
        return errors

    def is_accurate(self, most_inflation: float = _MOST_UNREFINED) -> Any:
        """Whether no kept term is too nearly dependent on the others, or within rounding of being so."""
        is_clear = _is_clear(self.scaled.rounding.take(self.kept, -1), self.inverse)
        return (is_clear & (self.inflation <= most_inflation)).all(axis=-1)

    def solve_normal(self, sides: Floats) -> Floats:
        """inv(Z.T @ Z) @ side over the kept terms, for each row of `sides`. Both are in stored order."""
        columns, norms = self.scaled.columns[self.kept], self.scaled.norms.take(self.kept, -1)
        coordinates = np.einsum("...i,...ij->...j", sides.take(columns, -1) / norms, self.inverse)
        solved = np.zeros(sides.shape)
        solved[..., columns] = np.einsum("...ij,...j->...i", self.inverse, coordinates) / norms
        return solved


@dataclass(slots=True)
class Basis(InverseFactor):
    """The scaled terms that are kept equal Q @ triangle, for an orthonormal Q that is never formed."""

    triangle: Floats
    aliased: Indices
    aliased_coordinates: Floats  # Q.T @ aliased terms
    target_coordinates: Floats  # Q.T @ targets
    # What Q leaves of each target, squared. None from Cholesky, where it would be a difference.
    residual_squares: Floats | None

    def solve(self, coordinates: Floats) -> Floats:
        return lapack.solve_upper(self.triangle, coordinates)

    def unexplained(self, problem: Problem) -> Floats:
        """Each target's residual squares."""
        explained = np.square(self.target_coordinates).sum(axis=0)
        return problem.target_squares - explained if self.residual_squares is None else self.residual_squares

    def alias_coefs(self, some: slice | np.ndarray) -> Floats:
        """A column for each of some aliased terms: its coefficients on the kept terms before it."""
        return self.solve(self.aliased_coordinates[:, some] * (self.kept[:, None] < self.aliased[some]))


def find_basis(problem: Problem, positions: Indices | None) -> Basis:
    scaled = Scaled.of(problem, positions)
    basis = _basis_by_cholesky(problem, scaled) if problem.n_terms < problem.n_rows else None
    return basis if basis is not None and _is_as_good_as_qr(problem, basis) else _basis_by_qr(problem, scaled)


def _is_as_good_as_qr(problem: Problem, basis: Basis) -> bool:
    has_suspects, inflation = len(basis.kept) < basis.scaled.varies.sum(), basis.inflation.max(initial=1)
    if not problem.has_all_rows:
        parts = np.square(basis.solve(basis.target_coordinates)).sum(axis=0)
        least = _LEAST_RESIDUAL_SHARE * (problem.target_squares + parts)
        has_digits = inflation <= _MOST_UNREFINED and (basis.unexplained(problem) >= least).all()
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


def _basis_by_cholesky(problem: Problem, scaled: Scaled) -> Basis | None:
    """None unless the kept terms are far from dependent. Rows must confirm the aliased ones that vary."""
    gram = _scaled_gram(problem, scaled)
    np.einsum("ii->i", gram)[~scaled.varies] = 0
    triangle, kept = factor(problem, lapack.skipping_cholesky, gram, 1 / _MOST_INFLATION)
    inverse, inflation = _invert(problem, triangle)
    if not InverseFactor(scaled, kept, inverse, inflation).is_accurate(_MOST_INFLATION):
        return None
    aliased = _others(kept, problem.n_terms)
    correlations = problem.correlations.take(scaled.columns[kept], 1) / scaled.norms[kept]
    sides = (gram.take(aliased, 1).take(kept, 0), correlations.T)
    overlaps, coordinates = (lapack.solve_upper(triangle, side, transpose=True) for side in sides)
    return Basis(scaled, kept, inverse, inflation, triangle, aliased, overlaps, coordinates, None)


def batch_by_cholesky(problem: Problem, positions: Indices | None) -> InverseFactor:
    """For a batch, which keeps every term. A constant one stands alone in the factor, and solves to zero."""
    grams = _scaled_gram(problem, scaled := Scaled.of(problem, positions))
    np.einsum("gii->gi", grams)[~scaled.varies] = 1
    inverses = lapack.inverse_factors(grams) * scaled.varies[..., None]
    return InverseFactor(scaled, np.arange(problem.n_terms), inverses, np.square(inverses).sum(axis=-1))


def _basis_by_qr(problem: Problem, scaled: Scaled) -> Basis:
    n_terms, width = problem.n_terms, len(problem.means)
    _require_room(problem, 64.0 * width * min(width, problem.n_rows))
    matrix = np.asfortranarray(problem.rows.root()[:, np.append(scaled.columns, np.arange(n_terms, width))])
    matrix[:, :n_terms] /= scaled.norms
    most, pending = min(len(matrix), problem.n_rows - problem.fit_intercept), np.flatnonzero(scaled.varies)
    kept = pending[:0]
    while len(pending) and len(kept) < most:
        panel = pending[: min(_PANEL, most - len(kept))]
        cost = 4.0 * matrix.size * len(panel)
        taken = problem.workers.run(partial(_eliminate, matrix, scaled, kept, panel), cost)
        kept, pending = np.append(kept, taken), pending[len(panel) :]
    top, aliased = matrix[: len(kept)], _others(kept, n_terms)
    triangle, squares = np.triu(top[:, kept]), _lengths(matrix[len(kept) :, n_terms:]) ** 2
    inverse, inflation = _invert(problem, triangle)
    coordinates = top[:, aliased], top[:, n_terms:]
    return Basis(scaled, kept, inverse, inflation, triangle, aliased, *coordinates, squares)


def _eliminate(matrix: Floats, scaled: Scaled, kept: Indices, panel: Indices) -> Indices:
    """The terms of a panel that are not aliased. Their Householder reflections are applied to the matrix."""
    rank = len(kept)
    coefs = lapack.solve_upper(matrix[:rank, kept], matrix[:rank, panel])
    is_new = _lengths(matrix[rank:, panel]) > scaled.rounding_left(panel, kept, coefs)
    panel, coefs = panel[is_new], coefs[:, is_new]
    corner = lapack.qr_triangle(matrix[rank:, panel])
    while (count := _count_clear(scaled, kept, panel, coefs, corner)) < len(panel):
        panel, coefs = np.delete(panel, count), np.delete(coefs, count, axis=1)
        corner = lapack.qr_triangle(np.delete(corner, count, axis=1))
    if len(panel):
        lapack.reflect(matrix[rank:, panel], matrix[rank:, panel[0] :])
    return panel


def _count_clear(scaled: Scaled, kept: Indices, panel: Indices, coefs: Floats, corner: Floats) -> int:
    """The terms before the panel's first aliased one. `corner` is R of what the kept terms leave."""
    count = _leading(np.abs(corner.diagonal()) > scaled.rounding[panel])
    inverse = lapack.solve_upper(corner[:count, :count], np.eye(count))
    combinations = np.vstack([matmul(coefs[:, :count], inverse), inverse])
    return _leading(_is_clear(scaled.rounding[np.append(kept, panel[:count])], combinations))


def _is_clear(rounding: Floats, inverse: Floats) -> np.ndarray:
    """Each column of the inverse is a combination of terms that has norm 1. Is its rounding below 1?"""
    return np.einsum("...i,...ij,...ij->...j", rounding * rounding, inverse, inverse) < 1


def _require_room(problem: Problem, n_bytes: float) -> None:
    remedy = "Absorb or leave out columns with very many labels, or use Ridge or Lasso."
    require_memory(n_bytes, f"Least squares on {problem.n_terms:,} terms", remedy)


def _scaled_gram(problem: Problem, scaled: Scaled) -> Floats:
    _require_room(problem, 40.0 * problem.n_terms**2)
    gram = problem.gram_on(EVERYTHING).take(scaled.columns, -2).take(scaled.columns, -1)
    gram /= scaled.norms[..., None, :]
    gram /= scaled.norms[..., None]
    return gram


def _invert(problem: Problem, triangle: Floats) -> tuple[Floats, Floats]:
    """The inverse, and the squared lengths of its rows."""
    inverse = factor(problem, lapack.invert_upper, triangle)
    return inverse, np.einsum("ij,ij->i", inverse, inverse)


def _lengths(columns: Floats) -> Floats:
    return np.sqrt(np.einsum("ij,ij->j", columns, columns))


def _leading(flags: np.ndarray) -> int:
    return len(flags) if flags.all() else int(flags.argmin())


def _others(kept: Indices, n_terms: int) -> Indices:
    return kept[:0] if len(kept) == n_terms else np.delete(np.arange(n_terms), kept)
