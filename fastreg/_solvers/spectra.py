"""Reductions that solve ridge, |y - Z b|^2 + strength * sum(weights * b^2), for any number of strengths.

A term of weight zero is unpenalised. Each reduction first projects those out, and scales the rest to
weight one.
"""

from functools import cached_property

import numpy as np

from fastreg._base import Floats, Indices, fits_in_memory, require_memory, row_blocks
from fastreg._kernels.blas import matmul
from fastreg._kernels.lapack import Tridiagonal, solve_definite
from fastreg._problem.forms import Problem
from fastreg._solvers import costs, linalg
from fastreg._solvers.linalg import ColumnSpace, Elimination, reciprocal, significant
from fastreg._solvers.ridge_system import RidgeFits, RidgeSystem

_WIDEST_GRADING = 1e-7


class PrimalSpectrum:
    """Of the Gram matrix. It finds eigenvectors only for leverages and for terms of very unequal sizes."""

    def __init__(self, problem: Problem, system: RidgeSystem, for_leverages: bool) -> None:
        self._problem, self._system, columns, weights = problem, system, system.columns, system.weights
        unpenalised, penalised = columns[weights == 0], columns[weights > 0]
        self._elimination = Elimination(problem, problem.products[unpenalised][:, columns], weights)
        self.n_unpenalised, self._tridiagonal = len(self._elimination.overlap), None
        sizes = problem.squares[penalised] / weights[weights > 0]
        others = np.append(penalised, np.arange(problem.n_terms, len(problem.squares)))
        fitted = problem.products[others[:, None], unpenalised], problem.squares[others]
        self._lacks_digits = len(unpenalised) > 1 and self._elimination.loses_digits(*fitted)
        gram = self._elimination.reduced(problem.gram_on(penalised))
        if self._lacks_digits:
            self.values, self._vectors, rank = system.singular.values**2, system.singular.right, len(sizes)
        elif for_leverages or _is_graded(sizes, len(sizes)):
            self.values, self._vectors, rank = self._diagonalise(gram, sizes)
        else:
            self._tridiagonal = _tridiagonal_of(problem, gram)
            self.values = np.maximum(self._tridiagonal.values, 0)
            rank = significant(self.values, sizes.max(initial=0)).sum()
        self.significant_values = np.sort(self.values)[len(sizes) - rank :]
        if for_leverages and _is_graded(self.significant_values, rank):
            # Leave-one-out divides by 1 - leverage, which needs the digits that the moments have lost.
            self.values, self._vectors = system.singular.values**2, system.singular.right

    def _diagonalise(self, gram: Floats, sizes: Floats) -> tuple[Floats, Floats, int]:
        """Eigenvalues, eigenvectors and rank. `sizes` is the diagonal before the projection."""
        if not _is_graded(sizes, len(sizes)):
            values, vectors = linalg.eigen_of(self._problem, gram)
            return np.maximum(values, 0), vectors, significant(values, sizes.max(initial=0)).sum()
        norms = np.sqrt(sizes)[:, None]
        values, vectors = linalg.eigen_of(self._problem, gram / norms / norms.T)
        kept = significant(values, 1.0)
        vectors, roots, _ = linalg.svd_of(self._problem, norms * vectors * np.sqrt(values * kept))
        return roots**2, vectors, kept.sum()

    def fits(self, target: int, strengths: Floats) -> RidgeFits:
        def solve(side: Floats) -> Floats:
            if self._tridiagonal is not None:
                return self._tridiagonal.solve(side, strengths)
            gains = reciprocal(self.values + strengths[:, None])
            return matmul(matmul(side[None], self._vectors) * gains, self._vectors.T)

        if self._lacks_digits:
            coefs = np.array([self._system.singular.coefs(target, strength) for strength in strengths])
        else:
            coefs = self._elimination.coefs(self._problem.correlations[target, self._system.columns], solve)
        return self._system.checked(target, strengths, coefs)

    def leave_one_out(self, target: int, strengths: Floats) -> Floats:
        """By strength: sum(w e^2) and sum(w e^4) of the leave-one-out errors e, and min(1 - leverage)."""
        problem, basis = self._problem, self._basis()
        gains = reciprocal(self.values[:, None] + strengths)
        gains = np.vstack([np.ones((self.n_unpenalised, len(strengths))), gains])
        design, values = problem.rows.design.take(self._system.columns), problem.rows.targets(target)
        shrunk = matmul(problem.correlations[target, self._system.columns][None], basis).T * gains

        def block_sums(rows: slice) -> Floats:
            rotated, roots = matmul(design.to_array(rows), basis), design.root_weights[rows, None]
            errors = matmul(rotated, shrunk)
            errors -= values[rows, None]
            margins = matmul(np.square(rotated, out=rotated), gains)
            np.subtract(1 - problem.fit_intercept * roots**2 / problem.weight, margins, out=margins)
            return _error_sums(errors, margins, roots)

        width = len(basis) + len(strengths)
        blocks = row_blocks(design.n_rows, 2 * width)
        sums = np.array(problem.workers.map(block_sums, blocks, 4.0 * design.n_rows * width**2))
        return np.vstack([sums[:, :2].sum(axis=0), sums[:, 2].min(axis=0)])

    def _basis(self) -> Floats:
        """Columns of coefficients in which both Z.T @ Z and the penalty are diagonal."""
        completed, count = self._elimination.completed, self.n_unpenalised
        unpenalised = completed(np.zeros((count, len(self._vectors))), np.eye(count))
        return np.vstack([unpenalised, completed(self._vectors.T)]).T


class DualSpectrum:
    """From Z @ Z.T, for more columns than rows. Its unknowns, the duals, are residual / strength."""

    def __init__(self, problem: Problem, columns: Indices, weights: Floats, for_leverages: bool) -> None:
        purpose = f"The cross-products of {problem.n_rows:,} rows"
        require_memory(costs.spectrum_bytes(problem.n_rows), purpose, "Use k-fold cross-validation.")
        self._problem, self._columns, self._unpenalised = problem, columns, weights == 0
        self._for_leverages = for_leverages
        self._inverse_weights = np.zeros(problem.n_terms)
        self._inverse_weights[columns] = reciprocal(weights)
        design = problem.rows.design
        unpenalised = [design.take(columns[self._unpenalised]).to_array()]
        unpenalised += [design.root_weights[:, None]] * problem.fit_intercept
        self._span = ColumnSpace(problem, np.hstack(unpenalised))
        self.n_unpenalised = self._span.basis.shape[1] - problem.fit_intercept
        kernel = design.row_gram(np.sqrt(self._inverse_weights))
        project = self._span.remove_from
        self._kernel = project(project(kernel).T) if self.n_unpenalised else kernel
        self._typical_value = float(np.trace(kernel)) / len(kernel) or 1.0
        self._targets = self._span.remove_from(problem.rows.targets())
        self._sizes = (sizes := problem.term_squares * self._inverse_weights)[sizes > 0]

    def _kernel_with_span_at(self, value: float) -> Floats:
        """The projected-out directions have eigenvalue zero, which would look like ill-conditioning."""
        return self._kernel + matmul(self._span.basis * value, self._span.basis.T)

    @cached_property
    def _tridiagonal(self) -> Tridiagonal | None:
        """None where eigenvectors are needed."""
        if self._for_leverages or _is_graded(self._sizes, len(self._kernel)):
            return None
        return _tridiagonal_of(self._problem, self._kernel_with_span_at(self._typical_value))

    @cached_property
    def _eigen(self) -> tuple[Floats, Floats, np.ndarray]:
        """Beyond the span: the eigenvalues, the eigenvectors, and which are significant."""
        problem, (n_rows, n_projected) = self._problem, self._span.basis.shape
        if _is_graded(self._sizes, n_rows) and fits_in_memory(40.0 * n_rows * problem.n_terms):
            return self._graded_eigen(np.sqrt(self._sizes.sum()))
        values, vectors = linalg.eigen_of(problem, self._kernel_with_span_at(-self._typical_value))
        values = np.maximum(values[n_projected:], 0)
        return values, vectors[:, n_projected:], significant(values, self._typical_value)

    def _graded_eigen(self, norm: float) -> tuple[Floats, Floats, np.ndarray]:
        """By an SVD of the terms. The span's basis is added at a larger norm, so its values come first."""
        n_rows, n_projected = self._span.basis.shape
        scaled = self._problem.rows.design.to_array() * np.sqrt(self._inverse_weights)
        terms = self._span.remove_from(scaled.T)
        padding = np.zeros((max(n_rows - len(terms), 0), n_rows))
        stacked = np.vstack([2 * norm * self._span.basis.T, terms, padding])
        _, roots, vectors = linalg.svd_of(self._problem, stacked)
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

    def duals(self, target: int, strengths: Floats) -> Floats:
        if self._tridiagonal is not None:
            return self._span.remove_from(self._tridiagonal.solve(self._targets[target], strengths))
        values, vectors, _ = self._eigen
        coordinates = matmul(self._targets[target, None], vectors)
        return matmul(coordinates * reciprocal(values + strengths[:, None]), vectors.T)

    def duals_by_cholesky(self, strength: float) -> tuple[Floats, float]:
        """The duals of every target, and the system's reciprocal condition number."""
        system, duals = self._kernel_with_span_at(self._typical_value), self._targets.copy()
        system[np.diag_indices(len(system))] += strength
        return duals, linalg.factor(self._problem, solve_definite, system[None], duals[None])[0]

    def fits(self, target: int, strengths: Floats, duals: Floats | None = None) -> RidgeFits:
        problem, duals = self._problem, self.duals(target, strengths) if duals is None else duals
        coefs = (problem.rows.design.correlate(duals) * self._inverse_weights)[:, self._columns]
        if self._unpenalised.any():
            span_coefs = self._span.coefs_for(problem.rows.residuals(target, self._columns, coefs))
            coefs[:, self._unpenalised] = span_coefs[:, : self._unpenalised.sum()]
        residuals = self._targets[target] - matmul(duals, self._kernel)
        gaps = np.square(residuals - strengths[:, None] * duals).sum(axis=1) / 2
        return RidgeFits(coefs, gaps, np.square(residuals).sum(axis=1))

    def leave_one_out(self, target: int, strengths: Floats) -> Floats:
        values, vectors, _ = self._eigen
        margins = matmul(np.square(vectors), reciprocal(values + strengths[:, None]).T)
        # Residuals and margins both lack a factor strength, which cancels. This one keeps the margins near 1.
        scale = reciprocal(margins.max(axis=0))
        roots = self._problem.rows.design.root_weights[:, None]
        return _error_sums(self.duals(target, strengths).T * scale, margins * scale, roots)


def _error_sums(residuals: Floats, margins: Floats, roots: Floats) -> Floats:
    """From weighted residuals and 1 - leverage, both rows by strengths and both overwritten."""
    np.maximum(margins, linalg.NEGLIGIBLE, out=margins)
    squared = np.square(np.divide(residuals, margins, out=residuals), out=residuals)
    sums = squared.sum(axis=0)
    fourth_powers = matmul(reciprocal(roots**2).T, np.square(squared, out=squared))[0]
    return np.array([sums, fourth_powers, margins.min(axis=0)])


def _is_graded(sizes: Floats, n_rows: int) -> bool:
    """Whether terms that matter are so unequal in size that an eigensolver would lose the small ones."""
    largest = np.sort(sizes)[-n_rows:]
    return len(largest) > 0 and largest[0] < _WIDEST_GRADING * largest[-1]


def _tridiagonal_of(problem: Problem, matrix: Floats) -> Tridiagonal:
    linalg.require_spectrum_room(matrix)
    return problem.workers.run_lapack(lambda: Tridiagonal(matrix), 4.0 * len(matrix) ** 3)
