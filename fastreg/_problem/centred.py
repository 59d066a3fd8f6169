"""Algebra on the centred, weighted rows, which are never formed as a matrix.

Residuals from the rows keep the digits that cross-products lose by squaring.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastreg._base import EVERYTHING, READ_COST, Floats, Selection, Workers, narrow, require_memory
from fastreg._base.indexing import row_blocks
from fastreg._base.types import ByColumn, ByRow
from fastreg._data.dataset import Dataset
from fastreg._kernels.blas import matmul
from fastreg._kernels.lapack import qr_triangle
from fastreg._kernels.products import CentredBlock, correlate_columns

BLOCK_ROWS = 2**17


_CHEAP_PRODUCT = 1e7  # multiplications that take less time than setting up a sparse product


@dataclass(slots=True)
class CentredDesign:
    """Z = (X - centres) * root_weights[:, None]. Vectors and coefficients come and go as rows."""

    dense: NDArray[Any]
    rows: Selection
    dense_columns: Selection
    sparse: ByColumn | None  # already cut to the rows and weighted, but not centred
    centres: Floats
    root_weights: Floats
    weighted: bool
    workers: Workers

    @classmethod
    def of(cls, data: Dataset, centres: Floats, workers: Workers) -> CentredDesign:
        weighted, sparse = data.arguments.weights is not None, data.sparse_block()
        roots = np.sqrt(data.values("sample_weight")) if weighted else np.ones(data.n_rows)
        block = None if sparse is None else sparse.tocsc()
        if block is not None and weighted:
            values = block.data * roots[block.indices]
            block = type(block)((values, block.indices, block.indptr), shape=block.shape)
        return cls(data.design.dense, data.rows, EVERYTHING, block, centres, roots, weighted, workers)

    @property
    def n_rows(self) -> int:
        return len(self.root_weights)

    @property
    def n_terms(self) -> int:
        return len(self.centres)

    @property
    def n_dense(self) -> int:
        return self.n_terms - (0 if self.sparse is None else self.sparse.shape[1])

    @property
    def n_entries(self) -> int:
        return self.n_rows * self.n_dense + self.n_sparse_entries

    @property
    def n_sparse_entries(self) -> int:
        return 0 if self.sparse is None else self.sparse.nnz

    @property
    def sparse_centres(self) -> Floats:
        return self.centres[self.n_dense :]

    def take(self, columns: Selection) -> CentredDesign:
        """Some columns, of which the dense ones must come first."""
        if isinstance(columns, slice):
            return self
        in_dense = columns < self.n_dense
        dense_columns = narrow(self.dense_columns, columns[in_dense], self.dense.shape[1])
        sparse = None
        if self.sparse is not None and not in_dense.all():
            sparse = self.sparse[:, columns[~in_dense] - self.n_dense]
        return replace(self, dense_columns=dense_columns, sparse=sparse, centres=self.centres[columns])

    def dense_array(self, rows: slice = EVERYTHING) -> Floats:
        return self._block(rows, EVERYTHING).to_array()

    def to_array(self, rows: slice = EVERYTHING) -> Floats:
        if self.sparse is None:
            return self.dense_array(rows)
        centred = self.sparse[rows].toarray() - np.outer(self.root_weights[rows], self.sparse_centres)
        return np.hstack([self.dense_array(rows), centred])

    def combine(self, coefs: Floats) -> Floats:
        """coefs @ Z.T"""
        coefs = np.ascontiguousarray(coefs)
        out = np.zeros((len(coefs), self.n_rows))

        def combine_share(rows: slice) -> None:
            self._block(rows, EVERYTHING).combine(coefs[:, : self.n_dense], out[:, rows])

        self._share(combine_share, self.n_rows, len(coefs))
        if self.sparse is not None:
            sparse_coefs = coefs[:, self.n_dense :]
            out += (self.sparse @ sparse_coefs.T).T
            out -= matmul(sparse_coefs, self.sparse_centres[:, None]) * self.root_weights
        return out

    def correlate(self, vectors: Floats, dense_squares: Floats | None = None) -> Floats:
        """vectors @ Z. The same pass can add each dense column's sum of squares to `dense_squares`."""
        vectors = np.ascontiguousarray(vectors)
        out = np.zeros((len(vectors), self.n_terms))

        def correlate_share(columns: slice) -> None:
            squares = None if dense_squares is None else dense_squares[columns]
            self._block(EVERYTHING, columns).correlate(vectors, out[:, columns], squares)

        self._share(correlate_share, self.n_dense, len(vectors))
        if self.sparse is not None:
            self._correlate_columns(self.sparse, vectors, out[:, self.n_dense :])
        return out

    def correlate_sparse(self, vectors: ByRow) -> Floats:
        """vectors @ Z over the sparse columns, for vectors that are sparse too."""
        assert self.sparse is not None
        return (vectors @ self.sparse).toarray() - np.outer(vectors @ self.root_weights, self.sparse_centres)

    def last_gram_rows(self, n_last: int) -> Floats:
        """Z[:, -n_last:].T @ Z, over the dense columns."""

        def sum_share(rows: slice) -> Floats:
            return self._block(rows, EVERYTHING).last_gram_rows(n_last)

        return reduce(np.add, self._share(sum_share, self.n_rows, n_last, 8.0 * n_last * self.n_dense))

    def gram(self) -> Floats:
        """Z.T @ Z"""
        if self.sparse is None:
            return self.last_gram_rows(self.n_dense)
        if self.n_rows * self.n_terms**2 <= _CHEAP_PRODUCT:
            return matmul((columns := self.to_array()).T, columns)
        corner, centres = (self.sparse.T @ self.sparse).toarray(order="C"), self.sparse_centres
        corner -= np.outer(centres, centres * np.square(self.root_weights).sum())
        if self.n_dense == 0:
            return corner
        border = self.sparse.T @ self.dense_array()
        return np.block([[self.last_gram_rows(self.n_dense), border.T], [border, corner]])

    def row_gram(self, scales: Floats) -> Floats:
        """(Z * scales) @ (Z * scales).T"""

        def sum_share(columns: slice) -> Floats:
            return self._block(EVERYTHING, columns).row_gram(scales[columns])

        gram = reduce(np.add, self._share(sum_share, self.n_dense, self.n_rows // 2, 8.0 * self.n_rows**2))
        if self.sparse is not None:
            scaled = self.sparse.multiply(scales[self.n_dense :]).tocsr()
            centres = self.sparse_centres * scales[self.n_dense :]
            overlap = scaled @ centres - np.square(centres).sum() / 2 * self.root_weights
            gram += (scaled @ scaled.T).toarray()
            gram -= np.outer(overlap, self.root_weights)
            gram -= np.outer(self.root_weights, overlap)
        return gram

    def _correlate_columns(self, block: ByColumn, vectors: Floats, out: Floats) -> None:
        starts = np.ascontiguousarray(block.indptr, np.result_type(block.indptr, block.indices, np.int32))
        entries = np.ascontiguousarray(block.indices, dtype=starts.dtype), np.ascontiguousarray(block.data)
        by_row, sums = np.ascontiguousarray(vectors.T), np.einsum("ij,j->i", vectors, self.root_weights)

        def correlate_share(columns: slice) -> None:
            own_starts, centres = starts[columns.start : columns.stop + 1], self.sparse_centres[columns]
            correlate_columns(own_starts, *entries, centres, by_row, sums, out[:, columns])

        cost = block.nnz * READ_COST * (2.0 + len(vectors))
        self.workers.map(correlate_share, self.workers.split(block.shape[1], cost), cost)

    def _share(
        self, task: Callable[[slice], Any], size: int, n_vectors: int, bytes_each: float = 0.0
    ) -> list[Any]:
        cost = self.n_rows * self.n_dense * (READ_COST + 2.0 * n_vectors)
        return self.workers.map(task, self.workers.split(size, cost, bytes_each), cost)

    def _block(self, rows: slice, columns: slice) -> CentredBlock:
        roots = self.root_weights[rows] if self.weighted else None
        stored_rows, centres = narrow(self.rows, rows, len(self.dense)), self.centres[: self.n_dense][columns]
        stored_columns = narrow(self.dense_columns, columns, self.dense.shape[1])
        return CentredBlock(self.dense, (stored_rows, stored_columns), centres, roots, self.workers.control)


class CentredRows:
    """[Z y] = ([X y] - centres) * root_weights[:, None], for the rows of a dataset.

    Any matrix with the same cross-products gives the same residual squares and gradients. So the QR
    triangle of a stream's rows stands in for them, once they are gone.
    """

    is_stored = True  # whether the dataset holds the terms themselves

    def __init__(self, data: Dataset, centres: Floats, workers: Workers) -> None:
        self.data, self.centres, self.workers, self.n_terms = data, centres, workers, data.design.n_terms

    @cached_property
    def design(self) -> CentredDesign:
        return CentredDesign.of(self.data, self.centres[: self.n_terms], self.workers)

    def targets(self, which: int | slice = EVERYTHING) -> Floats:
        """One target, or several as rows."""
        centred = self.data.arguments.targets[self.data.rows, which] - self.centres[self.n_terms :][which]
        return np.ascontiguousarray(centred.T * self.design.root_weights)

    def part(self, rows: slice) -> CentredRows:
        is_whole = rows.start == 0 and rows.stop >= self.data.n_rows
        return self if is_whole else self._of(self.data.take(rows))

    def blocks(self, length: int = BLOCK_ROWS) -> Iterator[CentredRows]:
        """Consecutive rows, few enough at a time that a pass needs little memory."""
        return (self.part(slice(start, start + length)) for start in range(0, self.data.n_rows, length))

    def residuals(self, target: int | slice, columns: Selection, coefs: Floats) -> Floats:
        """Weighted residuals, a row for each row of coefficients."""
        return self.targets(target) - self.design.take(columns).combine(coefs)

    def neg_gradient(self, target: int | slice, columns: Selection, coefs: Floats) -> tuple[Floats, Floats]:
        """As `Problem.neg_gradient`."""
        residuals = self.residuals(target, columns, coefs)
        return self.design.correlate(residuals), np.square(residuals).sum(axis=1)

    def residual_squares(self, target: int | None, columns: Selection, coefs: Floats) -> Floats:
        """For each row of coefficients. A target of None is all zeros."""
        design = self.design.take(columns)
        values = 0.0 if target is None else self.targets(target)
        blocks = row_blocks(len(coefs), design.n_rows, least_rows=10)
        residuals = (np.subtract(fits := design.combine(coefs[own]), values, out=fits) for own in blocks)
        return np.concatenate([np.einsum("ij,ij->i", own, own) for own in residuals])

    @cached_property
    def triangle(self) -> Floats:
        """R of the QR factorisation of [Z y]."""
        n_rows, width = self.data.n_rows, len(self.centres)
        blocks, cost = row_blocks(n_rows, width, least_rows=4 * width), 4.0 * n_rows * width**2
        self._require_room(min(n_rows, blocks[0].stop + width))

        def absorb(triangle: Floats, rows: slice) -> Floats:
            return joint_triangle(self.workers, triangle, self.part(rows)._to_array())

        def factor_share(share: slice) -> Floats:
            return reduce(absorb, blocks[share], np.empty((0, width)))

        shares = self.workers.map(factor_share, self.workers.split(len(blocks), cost), cost)
        return shares[0] if len(shares) == 1 else joint_triangle(self.workers, *shares)

    def root(self) -> Floats:
        """A short matrix with the cross-products of [Z y]: the triangle, unless the rows are as few."""
        if self.data.n_rows > len(self.centres):
            return self.triangle
        self._require_room(self.data.n_rows)
        return self._to_array()

    def _of(self, data: Dataset) -> CentredRows:
        return CentredRows(data, self.centres, self.workers)

    def _to_array(self) -> Floats:
        return np.hstack([self.design.to_array(), self.targets().T])

    def _require_room(self, n_rows: int) -> None:
        purpose = f"A QR factorisation of {self.n_terms:,} nearly dependent terms"
        remedy = "Remove redundant columns, or use a larger ridge penalty."
        require_memory(24.0 * len(self.centres) * n_rows, purpose, remedy)


def joint_triangle(workers: Workers, *blocks: Floats) -> Floats:
    """R of the QR factorisation of these blocks of rows together."""
    stacked = np.vstack(blocks)
    return workers.run_lapack(partial(qr_triangle, stacked), 2.0 * stacked.size * stacked.shape[1])
