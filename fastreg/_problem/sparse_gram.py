"""The squared error as a sparse Gram matrix, which suits tall tables with many levels."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
lazy from scipy.sparse import csr_array

from fastreg._base import EVERYTHING, Floats, Indices, RowsGoneError, Selection, Workers, require_memory
from fastreg._base.indexing import as_indices
from fastreg._base.types import Compressed
from fastreg._data.dataset import Dataset
from fastreg._data.encoding.design import Design
from fastreg._kernels.accumulator import CONSTANT_SHARE
from fastreg._kernels.sparse_sums import GramWriter, sum_border
from fastreg._problem.centred import CentredRows
from fastreg._problem.forms import Context, GramProblem, Problem
from fastreg._problem.moments import Moments, moments_of, pass_cost


@dataclass
class SparseGram:
    """The cross-products of the terms and then the intercept, whose own are 0 if there is none.

    Dense terms are centred, and sparse ones are not. The matrix lacks the columns of the disjoint terms,
    which symmetry and `diagonal` give.
    """

    arrays: Compressed
    diagonal: Floats
    means: Floats  # what centring would still take from each term
    disjoint: slice
    run_edges: Indices  # of all the runs of disjoint terms. The dense terms come before them

    @classmethod
    def of(cls, design: Design, weights: Floats, corner: Floats, border: Floats, workers: Workers) -> Self:
        """`corner` and `border` are as `GramWriter` takes them, with the sparse terms' squares at the end."""
        n_dense, weight, capacity = design.n_dense, corner[-1, -1], most_entries(design)
        require_memory(
            12.0 * capacity, f"The cross-products of {design.n_terms:,} terms", "Use fewer columns."
        )
        writer = GramWriter(n_dense, design.n_sparse, design.disjoint, capacity)
        given = design.by_row, design.by_column, weights, corner, border, workers.control
        values, columns, starts = workers.run(lambda: writer.write(*given), 100 * design.n_pairs)
        diagonal = np.concatenate([corner.diagonal()[:-1], border[:, -1], [weight]])
        means = np.concatenate([np.zeros(n_dense), border[:, -2] / (weight or 1), [0]])
        disjoint = slice(n_dense + design.disjoint.start, n_dense + design.disjoint.stop)
        return cls((starts, columns, values), diagonal, means, disjoint, n_dense + design.run_edges)

    @property
    def n_terms(self) -> int:
        return len(self.diagonal) - 1

    @property
    def n_entries(self) -> int:
        return len(self.arrays[2])

    @cached_property
    def others(self) -> Indices:
        """The intercept, and then the terms that are not disjoint."""
        return np.r_[self.n_terms, : self.disjoint.start, self.disjoint.stop : self.n_terms]

    @cached_property
    def matrix(self) -> csr_array:
        # A copy, because SciPy may sort the entries in place.
        return csr_array(self.arrays[::-1], shape=(self.n_terms + 1,) * 2, copy=True)

    def take(self, columns: Selection) -> SparseGram:
        """Of some terms, in rising order."""
        if isinstance(columns, slice):
            return self
        kept = np.append(columns, self.n_terms)
        matrix = self.matrix[kept][:, kept]
        disjoint = slice(*columns.searchsorted([self.disjoint.start, self.disjoint.stop]).tolist())
        arrays = matrix.indptr.astype(np.intp), matrix.indices.astype(np.intc), matrix.data
        return SparseGram(
            arrays, self.diagonal[kept], self.means[kept], disjoint, columns.searchsorted(self.run_edges)
        )

    def centred(self, columns: Selection) -> Floats:
        """Z[:, columns].T @ Z[:, columns], as a dense matrix."""
        columns = as_indices(columns, self.n_terms)
        gram, means = self.matrix[columns][:, columns].toarray(), self.means[columns]
        is_disjoint = (self.disjoint.start <= columns) & (columns < self.disjoint.stop)
        gram[:, is_disjoint] = gram[is_disjoint].T
        np.fill_diagonal(gram, self.diagonal[columns])
        gram -= np.outer(means, means * self.diagonal[-1])
        return gram

    def times(self, columns: Selection, coefs: Floats) -> Floats:
        """coefs @ Z[:, columns].T @ Z"""
        full, disjoint = np.zeros((self.n_terms + 1, len(coefs))), self.disjoint
        full[:-1][columns] = coefs.T
        full[-1] = -np.einsum("i,ij->j", self.means, full)
        products = self.matrix.T @ full
        products[disjoint] = (self.matrix @ full)[disjoint] + self.diagonal[disjoint, None] * full[disjoint]
        return products[:-1].T


def most_entries(design: Design) -> int:
    """A bound on the entries of a design's `SparseGram`."""
    n_dense_entries, n_cells = _layout(design)
    return n_dense_entries + int(min(design.n_pairs, n_cells))


def expected_entries(design: Design) -> float:
    """As if sparse terms met at random, in proportion to their entries. Like counts are taken together."""
    counts = design.entries_by_column
    octaves, is_other = np.frexp(counts)[1], np.ones(len(counts))
    is_other[design.disjoint] = 0
    sizes, others = np.bincount(octaves), np.bincount(octaves, is_other)
    typical, n_entries = np.bincount(octaves, counts) / np.maximum(sizes, 1), max(float(counts.sum()), 1)
    meetings = np.outer(typical, typical) * (max(design.n_pairs - n_entries, 0) / n_entries**2)
    return _layout(design)[0] + others.sum() - (np.outer(sizes, others) * np.expm1(-meetings)).sum()


def _layout(design: Design) -> tuple[int, int]:
    """The entries that involve a dense term or the intercept, and the places for pairs of sparse terms."""
    n_others = design.n_sparse - design.n_disjoint
    return (design.n_dense + 1) * (design.n_terms + 1 + n_others), design.n_sparse * n_others


class SparseGramProblem(Problem):
    """Its size grows with the pairs of levels that occur together, and not with the square of the levels."""

    def __init__(self, data: Dataset, context: Context) -> None:
        design, n_dense, arguments = data.design, data.design.n_dense, data.arguments
        dense = moments_of(replace(data, design=Design(design.dense)), context.workers)
        dense = dense if context.fit_intercept else dense.about_zero()
        arrays = design.dense, arguments.targets, arguments.weights
        given = design.by_row, design.n_sparse, arrays, data.rows
        border = context.workers.run(lambda: sum_border(*given, dense.origin), pass_cost(data))
        data.require_finite(raw := border[:, -1])
        weight, sums = float(dense.weight), border[:, -2]
        sums *= context.fit_intercept
        border[:, :-2] -= np.outer(sums, dense.offset)
        squares = raw - sums * (sums / weight)
        squares[squares <= CONSTANT_SHARE * raw] = 0

        corner = np.zeros((n_dense + 1, n_dense + 1))
        corner[:-1, :-1], corner[-1, -1] = dense.products[:n_dense], weight * context.fit_intercept
        own_border = np.delete(border, np.s_[n_dense:-2], axis=1)
        self.gram = SparseGram.of(design, _weights_in(data), corner, own_border, context.workers)
        self._data = data
        means = np.insert(dense.means, n_dense, sums / weight)
        squares = np.insert(dense.squares, n_dense, squares)
        correlations = np.hstack([dense.products[n_dense:], border[:, n_dense:-2].T])
        super().__init__(weight, data.n_rows, means, squares, correlations, context)

    @cached_property
    def rows(self) -> CentredRows:
        return CentredRows(self._data, self.means, self.workers)

    def detached(self) -> Callable[[Workers], Problem]:
        """Without the rows."""
        gram, weight, n_rows = self.gram, self.weight, self.n_rows
        squares, correlations = self.squares, self.correlations

        def no_rows() -> Dataset:
            raise RowsGoneError

        def as_dense(workers: Workers) -> Problem:
            zeros, products = np.zeros(len(squares)), np.vstack([gram.centred(EVERYTHING), correlations])
            moments = Moments(np.array(weight), zeros, zeros, squares, products)
            return GramProblem(moments, n_rows, Context(True, workers), no_rows)

        return as_dense

    def gram_on(self, columns: Selection) -> Floats:
        return self.gram.centred(columns)

    def neg_gradient(self, target: int, columns: Selection, coefs: Floats) -> tuple[Floats, Floats]:
        neg_gradient = self.correlations[target] - self.gram.times(columns, coefs)
        return neg_gradient, self.residual_squares(target, columns, coefs, neg_gradient[:, columns])


def _weights_in(data: Dataset) -> Floats:
    """The weight that each row of the design has in a dataset, which may have it twice or not at all."""
    n_rows, weights = data.design.n_rows, data.arguments.weights
    if data.rows is EVERYTHING:
        return np.ones(n_rows) if weights is None else weights
    counts = np.bincount(as_indices(data.rows, n_rows), minlength=n_rows)
    return counts.astype(np.float64) if weights is None else counts * weights
