"""Algebra on the centred, weighted design, which is never formed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastreg._base import EVERYTHING, READ_COST, Floats, Selection, Workers, narrow
from fastreg._data.dataset import Dataset
from fastreg._kernels.blas import matmul
from fastreg._kernels.products import CentredBlock, correlate_columns

if TYPE_CHECKING:
    from scipy.sparse import csc_array


@dataclass(slots=True)
class CentredDesign:
    """Z = (X - centres) * root_weights[:, None]. Vectors and coefficients come and go as rows."""

    dense: NDArray[Any]
    rows: Selection
    dense_columns: Selection
    sparse: "csc_array | None"  # already cut to the rows and weighted, but not centred
    centres: Floats
    root_weights: Floats
    weighted: bool
    workers: Workers

    @classmethod
    def of(cls, data: Dataset, centres: Floats, workers: Workers) -> "CentredDesign":
        weighted, sparse = data.arguments.weights is not None, data.design.sparse
        roots = np.sqrt(data.values("sample_weight")) if weighted else np.ones(data.n_rows)
        block = None if sparse is None else (sparse if data.rows is EVERYTHING else sparse[data.rows]).tocsc()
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

    def take(self, columns: Selection) -> "CentredDesign":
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
            self._correlate_sparse(self.sparse, vectors, out[:, self.n_dense :])
        return out

    def last_gram_rows(self, n_last: int) -> Floats:
        """Z[:, -n_last:].T @ Z, over the dense columns."""

        def sum_share(rows: slice) -> Floats:
            return self._block(rows, EVERYTHING).last_gram_rows(n_last)

        return reduce(np.add, self._share(sum_share, self.n_rows, n_last, 8.0 * n_last * self.n_dense))

    def sparse_gram(self) -> "csc_array":
        """Z.T @ Z + weight * outer(sparse_centres): sparse when rows have few entries."""
        from scipy.sparse import block_array, csc_array

        if self.sparse is None:
            return csc_array(self.gram())
        corner = self.sparse.T @ self.sparse
        if self.n_dense == 0:
            return corner.tocsc()
        border = self.sparse.T @ self.dense_array()
        return block_array([[self.last_gram_rows(self.n_dense), border.T], [border, corner]], format="csc")

    def gram(self) -> Floats:
        """Z.T @ Z"""
        if self.sparse is None:
            return self.last_gram_rows(self.n_dense)
        gram, centres = self.sparse_gram().toarray(order="C"), self.sparse_centres
        weight = np.square(self.root_weights).sum()
        gram[self.n_dense :, self.n_dense :] -= np.outer(centres, centres * weight)
        return gram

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

    def _correlate_sparse(self, block: "csc_array", vectors: Floats, out: Floats) -> None:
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
