"""The terms that least squares can estimate, chosen in term order, and their triangular factor.

A term is aliased when what earlier terms leave of it is no more than the rounding in that combination.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from fastreg._data.design import Floats, Indices
from fastreg._data.memory import require_memory
from fastreg._fitting.problem import Problem
from fastreg._kernels.blas import matmul
from fastreg._kernels.lapack import cholesky_upper, invert_upper, qr_triangle, reflect, solve_upper

# A column is trusted to these shares of its spread (our arithmetic) and of its mean (15 digits in a file).
_SPREAD_ROUNDING = 1e-12
_MEAN_ROUNDING = 1e-14
# Variance inflation factors. Cholesky loses their digits, and QR half as many.
AS_GOOD_AS_QR = 1e2
_MOST_INFLATION = 1e6
_NUDGE = 1e-11  # on the diagonal, to carry Cholesky past dependent terms
_PANEL = 64


@dataclass(slots=True)
class Scaled:
    """The terms in term order, each divided by its norm."""

    columns: Indices  # where each is stored
    norms: Floats
    means: Floats
    rounding: Floats
    varying: Indices

    @classmethod
    def of(cls, problem: Problem, positions: Indices | None) -> "Scaled":
        columns = np.arange(problem.n_terms) if positions is None else np.argsort(positions)
        squares, means, root = problem.squares[columns], problem.means[columns], problem.weight**0.5
        norms, varying = np.sqrt(squares), squares.nonzero()[0]
        if len(varying) < len(columns):
            norms = np.where(squares > 0, norms, np.where(means == 0, 1, np.abs(means) * root))
        means = means / norms
        rounding = _SPREAD_ROUNDING + _MEAN_ROUNDING * root * np.abs(means)
        return cls(columns, norms, means, rounding + problem.storage_rounding()[columns] / norms, varying)

    def rounding_left(self, terms: Indices, parents: Indices, coefs: Floats) -> Floats:
        """How much rounding alone leaves of each term, after its column of `coefs` times the parents."""
        return np.hypot(self.rounding[terms], _lengths(coefs * self.rounding[parents, None]))


@dataclass(slots=True)
class Basis:
    """The scaled terms that are kept equal Q @ triangle, for an orthonormal Q that is never formed."""

    scaled: Scaled
    kept: Indices
    triangle: Floats
    inverse: Floats
    inflation: Floats  # the variance inflation factor of each kept term
    aliased: Indices
    aliased_coordinates: Floats  # Q.T @ aliased terms
    target_coordinates: Floats  # Q.T @ targets
    # What Q leaves of each target, squared. None from Cholesky, where it would be a difference.
    residual_squares: Floats | None

    def solve(self, coordinates: Floats) -> Floats:
        return solve_upper(self.triangle, coordinates)

    def alias_coefs(self, some: slice | np.ndarray) -> Floats:
        """A column for each of some aliased terms: its coefficients on the kept terms before it."""
        return self.solve(self.aliased_coordinates[:, some] * (self.kept[:, None] < self.aliased[some]))

    def intercept_row(self) -> Floats:
        """The row that the intercept would add above `inverse`, without its own entry and up to sign."""
        return matmul(self.scaled.means[None, self.kept], self.inverse)[0]


def basis_by_cholesky(problem: Problem, scaled: Scaled) -> Basis | None:
    """None unless the kept terms are far from dependent. Rows must confirm the aliased ones that vary."""
    gram, kept = _scaled_gram(problem, scaled), scaled.varying
    triangle = _cholesky(problem, gram) if len(kept) == problem.n_terms else None
    if triangle is None or triangle.diagonal().min(initial=1) ** 2 < 1 / _MOST_INFLATION:
        nudged = gram[np.ix_(kept, kept)]
        np.fill_diagonal(nudged, 1 + _NUDGE)
        if (triangle := _cholesky(problem, nudged)) is None:
            return None
        kept = kept[triangle.diagonal() ** 2 >= 1 / _MOST_INFLATION]
        if (triangle := _cholesky(problem, gram[np.ix_(kept, kept)])) is None:
            return None
    inverse, inflation = _invert(problem, triangle)
    if inflation.max(initial=1) > _MOST_INFLATION or not _is_clear(scaled.rounding[kept], inverse).all():
        return None
    aliased = _others(kept, problem.n_terms)
    correlations = problem.correlations.take(scaled.columns[kept], 1) / scaled.norms[kept]
    sides = (gram.take(aliased, 1).take(kept, 0), correlations.T)
    overlaps, coordinates = (solve_upper(triangle, side, transpose=True) for side in sides)
    return Basis(scaled, kept, triangle, inverse, inflation, aliased, overlaps, coordinates, None)


def basis_by_qr(problem: Problem, scaled: Scaled) -> Basis:
    n_terms, width = problem.n_terms, len(problem.means)
    _require_room(problem, 64.0 * width * min(width, problem.n_rows))
    matrix = np.asfortranarray(problem.root()[:, np.append(scaled.columns, np.arange(n_terms, width))])
    matrix[:, :n_terms] /= scaled.norms
    most, pending = min(len(matrix), problem.n_rows - problem.fit_intercept), scaled.varying
    kept = pending[:0]
    while len(pending) and len(kept) < most:
        panel = pending[: min(_PANEL, most - len(kept))]
        cost = 4.0 * matrix.size * len(panel)
        taken = problem.workers.run(partial(_eliminate, matrix, scaled, kept, panel), cost)
        kept, pending = np.append(kept, taken), pending[len(panel) :]
    top, aliased = matrix[: len(kept)], _others(kept, n_terms)
    triangle, squares = np.triu(top[:, kept]), _lengths(matrix[len(kept) :, n_terms:]) ** 2
    inverse, inflation = _invert(problem, triangle)
    return Basis(
        scaled, kept, triangle, inverse, inflation, aliased, top[:, aliased], top[:, n_terms:], squares
    )


def _eliminate(matrix: Floats, scaled: Scaled, kept: Indices, panel: Indices) -> Indices:
    """The terms of a panel that are not aliased. Their Householder reflections are applied to the matrix."""
    rank = len(kept)
    coefs = solve_upper(matrix[:rank, kept], matrix[:rank, panel])
    is_new = _lengths(matrix[rank:, panel]) > scaled.rounding_left(panel, kept, coefs)
    panel, coefs = panel[is_new], coefs[:, is_new]
    corner = qr_triangle(matrix[rank:, panel])
    while (count := _count_clear(scaled, kept, panel, coefs, corner)) < len(panel):
        panel, coefs = np.delete(panel, count), np.delete(coefs, count, axis=1)
        corner = qr_triangle(np.delete(corner, count, axis=1))
    if len(panel):
        reflect(matrix[rank:, panel], matrix[rank:, panel[0] :])
    return panel


def _count_clear(scaled: Scaled, kept: Indices, panel: Indices, coefs: Floats, corner: Floats) -> int:
    """The terms before the panel's first aliased one. `corner` is R of what the kept terms leave."""
    count = _leading(np.abs(corner.diagonal()) > scaled.rounding[panel])
    inverse = solve_upper(corner[:count, :count], np.eye(count))
    combinations = np.vstack([matmul(coefs[:, :count], inverse), inverse])
    return _leading(_is_clear(scaled.rounding[np.append(kept, panel[:count])], combinations))


def _is_clear(rounding: Floats, inverse: Floats) -> np.ndarray:
    """Each column of the inverse is a combination of terms that has norm 1. Is its rounding less?"""
    return np.einsum("i,ij,ij->j", rounding * rounding, inverse, inverse) < 1


def _require_room(problem: Problem, n_bytes: float) -> None:
    remedy = "Leave out columns with very many labels, or use Ridge or Lasso."
    require_memory(n_bytes, f"Least squares on {problem.n_terms:,} terms", remedy)


def _scaled_gram(problem: Problem, scaled: Scaled) -> Floats:
    _require_room(problem, 40.0 * problem.n_terms**2)
    stored = problem.design.gram() if problem.products is None else problem.gram
    gram = stored.take(scaled.columns, 0).take(scaled.columns, 1)
    gram /= scaled.norms
    gram /= scaled.norms[:, None]
    return gram


def _cholesky(problem: Problem, gram: Floats) -> Floats | None:
    return problem.workers.run_lapack(lambda: cholesky_upper(gram), len(gram) ** 3 / 3)


def _invert(problem: Problem, triangle: Floats) -> tuple[Floats, Floats]:
    """The inverse, and the squared lengths of its rows."""
    inverse = problem.workers.run_lapack(lambda: invert_upper(triangle), len(triangle) ** 3 / 3)
    return inverse, np.einsum("ij,ij->i", inverse, inverse)


def _lengths(columns: Floats) -> Floats:
    return np.sqrt(np.einsum("ij,ij->j", columns, columns))


def _leading(flags: np.ndarray) -> int:
    return len(flags) if flags.all() else int(flags.argmin())


def _others(kept: Indices, n_terms: int) -> Indices:
    return kept[:0] if len(kept) == n_terms else np.delete(np.arange(n_terms), kept)
