"""Reductions that solve ridge, |y - Z b|^2 + alpha * sum(weights * b^2), for any number of alphas.

A term of weight zero is unpenalised. Each reduction first projects those out, and scales the rest to
weight one.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from fastreg._data.design import Floats, Indices
from fastreg._data.memory import fits_in_memory, require_memory
from fastreg._fitting.centred import row_blocks
from fastreg._fitting.problem import Problem
from fastreg._kernels.blas import matmul
from fastreg._kernels.lapack import Tridiagonal, eigh, pivoted_qr, solve_definite, svd

_NEGLIGIBLE = 1e-13  # of the largest eigenvalue or singular value: rounding error
_WIDEST_GRADING = 1e-7
_MOST_AMPLIFIED = 1e6  # the squares of a fit on unpenalised terms that cancel, over those of what they fit
_EVEN_ROWS = 1e2  # the ratio of sizes that a plain SVD may lose in accuracy


def significant(values: Floats, size: float = 0.0) -> np.ndarray:
    """`size` is that of the matrix before any projection, which may leave nothing but rounding error."""
    return values > _NEGLIGIBLE * values.max(initial=size)


def _require_room(matrix: Floats) -> None:
    require_memory(40.0 * matrix.size, f"The spectrum of {len(matrix):,} terms or rows", "Try fewer alphas.")


def _eigh(problem: Problem, matrix: Floats) -> tuple[Floats, Floats]:
    _require_room(matrix)
    return problem.workers.run_lapack(lambda: eigh(matrix), 10.0 * len(matrix) ** 3)


def _tridiagonal(problem: Problem, matrix: Floats) -> Tridiagonal:
    _require_room(matrix)
    return problem.workers.run_lapack(lambda: Tridiagonal(matrix), 4.0 * len(matrix) ** 3)


def _is_graded(sizes: Floats, n_rows: int) -> bool:
    """Whether terms that matter are so unequal in size that an eigensolver would lose the small ones."""
    largest = np.sort(sizes)[-n_rows:]
    return len(largest) > 0 and largest[0] < _WIDEST_GRADING * largest[-1]


def _svd(problem: Problem, matrix: Floats) -> tuple[Floats, Floats, Floats]:
    """Accurate for rows of any sizes: uneven ones are taken largest first, with pivoting (Higham, 2000)."""

    def decompose() -> tuple[Floats, Floats, Floats]:
        sizes = np.abs(matrix).max(axis=1, initial=0)
        if sizes.max(initial=0) <= _EVEN_ROWS * sizes.min(initial=np.inf):
            return svd(matrix)
        order = np.argsort(-sizes)
        basis, triangle, pivots = pivoted_qr(matrix[order])
        right, values, left = svd(triangle.T, graded=True)
        return matmul(basis, left.T)[order.argsort()], values, right.T[:, pivots.argsort()]

    return problem.workers.run_lapack(decompose, 20.0 * matrix.size * min(matrix.shape))


class _Span:
    """The space of a few columns, which may depend on each other."""

    def __init__(self, problem: Problem, columns: Floats) -> None:
        self.basis, self._inverse = columns, np.empty((0, 0))
        if columns.shape[1]:
            norms = np.sqrt(np.square(columns).sum(axis=0))
            cost = 20.0 * columns.size * min(columns.shape)
            left, values, right = problem.workers.run_lapack(lambda: svd(columns / norms), cost)
            kept = significant(values)
            self.basis, self._inverse = left[:, kept], right[kept] / values[kept, None] / norms

    def remove_from(self, rows: Floats) -> Floats:
        return rows - matmul(matmul(rows, self.basis), self.basis.T)

    def coefs_for(self, rows: Floats) -> Floats:
        return matmul(matmul(rows, self.basis), self._inverse)


class Elimination:
    """Takes the unpenalised terms out of Z.T @ Z, given their rows of it, and scales the others."""

    def __init__(self, problem: Problem, free_rows: Floats, weights: Floats) -> None:
        self.free, self.penalised = np.flatnonzero(weights == 0), np.flatnonzero(weights)
        self.scales = weights[self.penalised] ** -0.5
        corner = free_rows[:, self.free]
        inverse_norms = _inverse(corner.diagonal()) ** 0.5
        values, vectors = _eigh(problem, corner * inverse_norms * inverse_norms[:, None])
        self._values, self._directions = values, vectors * inverse_norms[:, None]
        kept = significant(values)
        # Columns of coefficients that make the free terms orthonormal.
        self.free_basis = vectors[:, kept] * inverse_norms[:, None] / np.sqrt(values[kept])
        self.overlap = matmul(self.free_basis.T, free_rows[:, self.penalised]) * self.scales

    def loses_digits(self, products: Floats, squares: Floats) -> bool:
        """Whether the free terms need huge, opposed coefficients to fit columns with these products."""
        coefs = matmul(products, self._directions) / np.maximum(self._values, _NEGLIGIBLE)
        return bool((np.square(coefs).sum(axis=1) > _MOST_AMPLIFIED * squares).any())

    def reduced(self, penalised_gram: Floats) -> Floats:
        """The system that is left. Overwrites its argument."""
        penalised_gram *= self.scales
        penalised_gram *= self.scales[:, None]
        if len(self.overlap):
            penalised_gram -= matmul(self.overlap.T, self.overlap)
        return penalised_gram

    def completed(self, scaled: Floats, free_coordinates: Floats | float = 0.0) -> Floats:
        """Rows of the reduced system's unknowns, as coefficients on all the terms."""
        if len(self.free) == 0:
            return scaled * self.scales
        coefs = np.empty((len(scaled), len(self.free) + len(self.penalised)))
        coefs[:, self.penalised] = scaled * self.scales
        coefs[:, self.free] = matmul(free_coordinates - matmul(scaled, self.overlap.T), self.free_basis.T)
        return coefs

    def coefs(self, correlations: Floats, solve: Callable[[Floats], Floats]) -> Floats:
        """`solve` takes the reduced system's right-hand side to rows of solutions."""
        coordinates = matmul(correlations[None, self.free], self.free_basis)
        side = correlations[self.penalised] * self.scales - matmul(coordinates, self.overlap)[0]
        return self.completed(solve(side), coordinates)


class PrimalSpectrum:
    """From the moments. It finds eigenvectors only for leverages and for terms of very unequal sizes."""

    def __init__(self, problem: Problem, columns: Indices, weights: Floats, for_leverages: bool) -> None:
        self._problem, self._columns = problem, columns
        self._elimination = Elimination(problem, problem.gram[columns[weights == 0]][:, columns], weights)
        self.n_free, penalised = len(self._elimination.overlap), columns[weights > 0]
        sizes = problem.squares[penalised] / weights[weights > 0]
        self._tridiagonal: Tridiagonal | None = None
        self._singular: SingularSpectrum | None = None
        if len(self._elimination.free) > 1 and self._loses_digits(penalised, columns[weights == 0]):
            self._singular = singular = SingularSpectrum(problem, columns, weights)
            self.values = self.significant_values = singular.values**2
            self._vectors = singular.right
            return
        rest = self._elimination.reduced(problem.gram_on(penalised))
        if for_leverages or _is_graded(sizes, len(sizes)):
            self.values, self._vectors, rank = self._diagonalise(rest, sizes)
        else:
            self._tridiagonal = _tridiagonal(problem, rest)
            self.values = np.maximum(self._tridiagonal.values, 0)
            rank = significant(self.values, sizes.max(initial=0)).sum()
        self.significant_values = np.sort(self.values)[len(sizes) - rank :]
        if for_leverages and _is_graded(self.significant_values, rank):
            # Leave-one-out divides by 1 - leverage, which needs the digits that the moments have lost.
            singular = SingularSpectrum(problem, columns, weights)
            self.values, self._vectors = singular.values**2, singular.right

    def _loses_digits(self, penalised: Indices, free: Indices) -> bool:
        problem = self._problem
        assert problem.products is not None
        others = np.append(penalised, np.arange(problem.n_terms, len(problem.squares)))
        return self._elimination.loses_digits(problem.products[np.ix_(others, free)], problem.squares[others])

    def _diagonalise(self, gram: Floats, sizes: Floats) -> tuple[Floats, Floats, int]:
        """Eigenvalues, eigenvectors and rank. `sizes` is the diagonal before the projection."""
        if not _is_graded(sizes, len(sizes)):
            values, vectors = _eigh(self._problem, gram)
            return np.maximum(values, 0), vectors, significant(values, sizes.max(initial=0)).sum()
        norms = np.sqrt(sizes)[:, None]
        values, vectors = _eigh(self._problem, gram / norms / norms.T)
        kept = significant(values, 1.0)
        vectors, roots, _ = _svd(self._problem, norms * vectors * np.sqrt(values * kept))
        return roots**2, vectors, kept.sum()

    def coefs(self, target: int, alphas: Floats) -> Floats:
        if self._singular is not None:
            return np.array([self._singular.coefs(target, alpha) for alpha in alphas])

        def solve(side: Floats) -> Floats:
            if self._tridiagonal is not None:
                return self._tridiagonal.solve(side, alphas)
            gains = _inverse(self.values + alphas[:, None])
            return matmul(matmul(side[None], self._vectors) * gains, self._vectors.T)

        return self._elimination.coefs(self._problem.correlations[target, self._columns], solve)

    def leave_one_out(self, target: int, alphas: Floats) -> Floats:
        """For each alpha, sum(w e^2) and sum(w e^4) of the leave-one-out errors e, and min(1 - leverage)."""
        problem, basis = self._problem, self._basis()
        gains = np.vstack([np.ones((self.n_free, len(alphas))), _inverse(self.values[:, None] + alphas)])
        design, targets = problem.design.take(self._columns), problem.targets
        shrunk = matmul(problem.correlations[target, self._columns][None], basis).T * gains

        def block_sums(rows: slice) -> Floats:
            rotated, roots = matmul(design.to_array(rows), basis), design.root_weights[rows, None]
            errors = matmul(rotated, shrunk)
            errors -= targets[target, rows, None]
            remaining = matmul(np.square(rotated, out=rotated), gains)
            np.subtract(1 - problem.fit_intercept * roots**2 / problem.weight, remaining, out=remaining)
            return _error_sums(errors, remaining, roots)

        width = len(basis) + len(alphas)
        blocks = row_blocks(design.n_rows, 2 * width)
        sums = np.array(problem.workers.map(block_sums, blocks, 4.0 * design.n_rows * width**2))
        return np.vstack([sums[:, :2].sum(axis=0), sums[:, 2].min(axis=0)])

    def _basis(self) -> Floats:
        """Columns of coefficients in which both Z.T @ Z and the penalty are diagonal."""
        completed = self._elimination.completed
        free = completed(np.zeros((self.n_free, len(self._vectors))), np.eye(self.n_free))
        return np.vstack([free, completed(self._vectors.T)]).T


class DualSpectrum:
    """From Z @ Z.T, for more columns than rows. Its unknowns, the duals, are residual / alpha."""

    def __init__(self, problem: Problem, columns: Indices, weights: Floats, for_leverages: bool) -> None:
        self._problem, self._columns, self._free = problem, columns, weights == 0
        self._for_leverages = for_leverages
        self._inverse_weights = np.zeros(problem.n_terms)
        self._inverse_weights[columns] = _inverse(weights)
        design = problem.design
        unpenalised = [design.take(columns[self._free]).to_array()]
        unpenalised += [design.root_weights[:, None]] * problem.fit_intercept
        self._span = _Span(problem, np.hstack(unpenalised))
        self.n_free = self._span.basis.shape[1] - problem.fit_intercept
        kernel = design.row_gram(np.sqrt(self._inverse_weights))
        self._kernel = self._span.remove_from(self._span.remove_from(kernel).T) if self.n_free else kernel
        self._typical_value = np.trace(kernel) / len(kernel) or 1.0
        self._targets = self._span.remove_from(problem.targets)

    def _kernel_with_span_at(self, value: float) -> Floats:
        """The projected-out directions have eigenvalue zero, which would look like ill-conditioning."""
        return self._kernel + matmul(self._span.basis * value, self._span.basis.T)

    @cached_property
    def _sizes(self) -> Floats:
        sizes = self._problem.squares[: self._problem.n_terms] * self._inverse_weights
        return sizes[sizes > 0]

    @cached_property
    def _tridiagonal(self) -> Tridiagonal | None:
        """None where eigenvectors are needed."""
        if self._for_leverages or _is_graded(self._sizes, len(self._kernel)):
            return None
        return _tridiagonal(self._problem, self._kernel_with_span_at(self._typical_value))

    @cached_property
    def _eigen(self) -> tuple[Floats, Floats, np.ndarray]:
        """Beyond the span: the eigenvalues, the eigenvectors, and which are significant."""
        problem, (n_rows, n_projected) = self._problem, self._span.basis.shape
        if _is_graded(self._sizes, n_rows) and fits_in_memory(40.0 * n_rows * problem.n_terms):
            return self._graded_eigen(np.sqrt(self._sizes.sum()))
        values, vectors = _eigh(problem, self._kernel_with_span_at(-self._typical_value))
        values = np.maximum(values[n_projected:], 0)
        return values, vectors[:, n_projected:], significant(values, self._typical_value)

    def _graded_eigen(self, norm: float) -> tuple[Floats, Floats, np.ndarray]:
        """From the terms themselves, completed by the span, which is made to come first."""
        n_rows, n_projected = self._span.basis.shape
        terms = self._span.remove_from((self._problem.design.to_array() * np.sqrt(self._inverse_weights)).T)
        padding = np.zeros((max(n_rows - len(terms), 0), n_rows))
        _, roots, vectors = _svd(self._problem, np.vstack([2 * norm * self._span.basis.T, terms, padding]))
        roots = roots[n_projected:]
        return roots**2, vectors[n_projected:].T, significant(roots, norm)

    @property
    def values(self) -> Floats:
        if self._tridiagonal is None:
            return self._eigen[0]
        values = self._tridiagonal.values
        of_span = np.abs(values - self._typical_value).argsort()[: self._span.basis.shape[1]]
        return np.maximum(np.delete(values, of_span), 0)

    @property
    def significant_values(self) -> Floats:
        if self._tridiagonal is None:
            return self.values[self._eigen[2]]
        return self.values[significant(self.values, self._typical_value)]

    def duals(self, target: int, alphas: Floats) -> Floats:
        if self._tridiagonal is not None:
            return self._span.remove_from(self._tridiagonal.solve(self._targets[target], alphas))
        values, vectors, _ = self._eigen
        coordinates = matmul(self._targets[target, None], vectors)
        return matmul(coordinates * _inverse(values + alphas[:, None]), vectors.T)

    def duals_by_cholesky(self, alpha: float) -> tuple[Floats, float]:
        """The duals of every target, and the system's reciprocal condition number."""
        system, duals = self._kernel_with_span_at(self._typical_value), self._targets.copy()
        system[np.diag_indices(len(system))] += alpha
        run = self._problem.workers.run_lapack
        return duals, run(lambda: solve_definite(system[None], duals[None]), len(system) ** 3 / 3)[0]

    def fits(self, target: int, alphas: Floats, duals: Floats) -> tuple[Floats, Floats, Floats]:
        """Coefficients, absolute duality gaps and residual squares."""
        problem = self._problem
        coefs = (problem.design.correlate(duals) * self._inverse_weights)[:, self._columns]
        if self._free.any():
            free_coefs = self._span.coefs_for(problem.residuals(target, self._columns, coefs))
            coefs[:, self._free] = free_coefs[:, : self._free.sum()]
        residuals = self._targets[target] - matmul(duals, self._kernel)
        gaps = np.square(residuals - alphas[:, None] * duals).sum(axis=1) / 2
        return coefs, gaps, np.square(residuals).sum(axis=1)

    def leave_one_out(self, target: int, alphas: Floats) -> Floats:
        values, vectors, _ = self._eigen
        remaining = matmul(np.square(vectors), _inverse(values + alphas[:, None]).T)
        # Both parts of the ratio lack a factor alpha; this stand-in puts `remaining` on a scale of one.
        scale = _inverse(remaining.max(axis=0))
        roots = self._problem.design.root_weights[:, None]
        return _error_sums(self.duals(target, alphas).T * scale, remaining * scale, roots)


class SingularSpectrum:
    """From the SVD of the data or of its QR triangle: slower, but right when squaring would lose digits."""

    def __init__(
        self, problem: Problem, columns: Indices, weights: Floats, rounding: Floats | None = None
    ) -> None:
        """A combination of terms counts as zero if it is within their `rounding`."""
        self._free, self._scales = weights == 0, weights[weights > 0] ** -0.5
        root = problem.root()
        matrix, self._targets = root[:, columns], root[:, problem.n_terms :].T.copy()
        self._span, self._penalised = _Span(problem, matrix[:, self._free]), matrix[:, ~self._free]
        self._rest = self._span.remove_from(self._penalised.T) * self._scales[:, None]
        free_norms = np.sqrt(problem.squares[columns[self._free]])

        def projection_rounding(rows: Floats) -> Floats:
            """What is left of a row is no more exact than the parts that were taken from it."""
            return _NEGLIGIBLE * (np.abs(self._span.coefs_for(rows)) * free_norms).sum(axis=1)

        lengths = np.sqrt(np.square(self._rest).sum(axis=1))
        self._rest[lengths <= projection_rounding(self._penalised.T) * self._scales] = 0
        right, values, left = _svd(problem, self._rest)
        kept = significant(values, (np.abs(self._penalised) * self._scales).max(initial=0))
        kept &= values > projection_rounding(matmul(right.T * self._scales, self._penalised.T))
        if rounding is not None:
            kept &= values**2 > np.square(right.T * (self._scales * rounding[columns[~self._free]])).sum(
                axis=1
            )
        self._left, self.values, self.right = left[kept], values[kept], right[:, kept]

    def coefs(self, target: int, alpha: float) -> Floats:
        coefs, targets = np.zeros(len(self._free)), self._targets[target, None]
        projected, scaled = self._span.remove_from(targets), np.zeros((1, len(self._scales)))
        for _ in range(2):  # the second pass restores the digits that large terms lose beside small ones
            slopes = matmul(projected - matmul(scaled, self._rest), self._left.T) * self.values
            pulls = slopes - alpha * matmul(scaled, self.right)
            scaled += matmul(pulls / (self.values**2 + alpha), self.right.T)
        penalised = scaled * self._scales
        coefs[~self._free] = penalised[0]
        coefs[self._free] = self._span.coefs_for(targets - matmul(penalised, self._penalised.T))[0]
        return coefs


def _inverse(values: Floats) -> Floats:
    return np.divide(1.0, values, out=np.zeros(values.shape), where=values > 0)


def _error_sums(residuals: Floats, remaining: Floats, roots: Floats) -> Floats:
    """From weighted residuals and 1 - leverage, both rows by alphas and both overwritten."""
    np.maximum(remaining, _NEGLIGIBLE, out=remaining)
    squared = np.square(np.divide(residuals, remaining, out=residuals), out=residuals)
    sums = squared.sum(axis=0)
    fourth_powers = matmul(_inverse(roots**2).T, np.square(squared, out=squared))[0]
    return np.array([sums, fourth_powers, remaining.min(axis=0)])
