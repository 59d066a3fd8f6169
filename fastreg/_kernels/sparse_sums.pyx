"""The cross-products of tall, sparse terms, summed without densifying them.

The dummies of one label column never share a row, so their own block is diagonal. The longest run of such
terms is called disjoint. The intercept counts as a last term, because centring would fill that block in.
The matrix is stored by rows, and without the disjoint terms' columns.
"""

import numpy as np

cimport cython

from fastreg._base.control cimport Control, Scratch, prefetch
from fastreg._kernels.blas cimport Matrix, entry
from fastreg._kernels.quadratic cimport Compressed, as_compressed
from fastreg._kernels.tiles cimport (
    Span, Strided, as_places, as_span, as_strided, load_tile, place, subspan, tile_capacity,
)

cdef Py_ssize_t TILE_ROWS = 256
cdef Py_ssize_t AHEAD = 8  # entries, whose rows are fetched early


def disjoint_runs(by_row, Py_ssize_t n_columns):
    """The edges that cut the columns into runs, in each of which no two have an entry in the same row."""
    cdef Compressed matrix = as_compressed(by_row)
    cdef Py_ssize_t[::1] last_overlap = np.full(n_columns, -1, dtype=np.intp)
    cdef Py_ssize_t row, k, column, n_rows = len(by_row[0]) - 1
    with nogil:
        for row in range(n_rows):
            for k in range(matrix.starts[row] + 1, matrix.starts[row + 1]):
                column = matrix.indices[k]
                last_overlap[column] = max(last_overlap[column], matrix.indices[k - 1])
    edges = [0]
    for column in range(n_columns):
        if last_overlap[column] >= edges[len(edges) - 1]:
            edges.append(column)
    return np.array([*edges, n_columns], dtype=np.intp)


def sum_border(by_row, Py_ssize_t n_columns, data, rows, const double[::1] centres):
    """For each sparse column x: the sums of w x z for each centred dense column and target z, w x and w x^2.

    `data` is the dense block, the targets and the weights.
    """
    cdef Compressed matrix = as_compressed(by_row)
    cdef Strided dense = as_strided(data[0]), targets = as_strided(data[1])
    cdef const double[::1] weights = data[2]
    cdef Py_ssize_t n_dense = data[0].shape[1], n_targets = data[1].shape[1], width = n_dense + n_targets
    cdef Py_ssize_t start = 0, i, j, k, row
    rows, border = as_places(rows), np.zeros((n_columns, width + 2))
    cdef double[:, ::1] out = border
    cdef Span span = as_span(rows, len(data[0])), tile
    cdef Scratch scratch = Scratch()
    cdef double* dense_buffer = scratch.doubles(tile_capacity(TILE_ROWS, n_dense))
    cdef double* target_buffer = scratch.doubles(tile_capacity(TILE_ROWS, n_targets))
    cdef double* cells = scratch.doubles(width)
    cdef double* line
    cdef double weighted
    cdef Matrix x, y
    with nogil:
        while start < span.size:
            tile = subspan(span, start, TILE_ROWS)
            x = load_tile(dense, tile, Span(NULL, 0, n_dense), &centres[0], NULL, dense_buffer)
            y = load_tile(targets, tile, Span(NULL, 0, n_targets), &centres[n_dense], NULL, target_buffer)
            for i in range(tile.size):
                for j in range(n_dense):
                    cells[j] = entry(x, i, j)[0]
                for j in range(n_targets):
                    cells[n_dense + j] = entry(y, i, j)[0]
                row = place(tile, i)
                for k in range(matrix.starts[row], matrix.starts[row + 1]):
                    line = &out[matrix.indices[k], 0]
                    weighted = matrix.values[k] * (1 if weights is None else weights[row])
                    for j in range(width):
                        line[j] += weighted * cells[j]
                    line[width] += weighted
                    line[width + 1] += weighted * matrix.values[k]
            start += TILE_ROWS
    return border


@cython.final
cdef class GramWriter:
    """Writes the matrix row by row. `capacity` bounds its entries, and unused memory is not touched."""

    cdef Py_ssize_t[::1] starts
    cdef int[::1] indices
    cdef double[::1] values
    cdef Py_ssize_t[::1] places  # where each sparse column's entry was last written
    cdef Py_ssize_t size, n_dense, n_terms, first_disjoint, end_disjoint

    def __init__(self, Py_ssize_t n_dense, Py_ssize_t n_sparse, disjoint, Py_ssize_t capacity):
        self.n_dense, self.n_terms = n_dense, n_dense + n_sparse
        self.first_disjoint, self.end_disjoint = disjoint.start, disjoint.stop
        self.starts, self.places = np.zeros(self.n_terms + 2, np.intp), np.full(n_sparse, -1, np.intp)
        self.indices, self.values = np.empty(capacity, np.intc), np.empty(capacity)

    def write(
        self, by_row, by_column, const double[::1] weights, const double[:, :] corner,
        const double[:, :] border, Control control,
    ):
        """The values, columns and row starts. `weights` are 0 for the rows that do not count.

        `corner` and `border` have a column for each dense term and the intercept. Their rows are those
        same terms, and the sparse ones.
        """
        cdef Compressed rows = as_compressed(by_row), columns = as_compressed(by_column)
        cdef Py_ssize_t term, column
        cdef bint has_pairs = self.end_disjoint - self.first_disjoint < border.shape[0]
        with nogil:
            for term in range(self.n_terms + 1):
                column = term - self.n_dense
                if 0 <= column < border.shape[0]:
                    self.write_dense_part(border, column)
                    if has_pairs and not control.cancelled:
                        self.write_pairs(rows, columns, &weights[0], column)
                else:
                    self.write_dense_part(corner, min(term, self.n_dense))
                    for column in range(border.shape[0]):
                        if not self.first_disjoint <= column < self.end_disjoint:
                            self.append(self.n_dense + column, border[column, min(term, self.n_dense)])
                self.starts[term + 1] = self.size
        return np.asarray(self.values[:self.size]), np.asarray(self.indices[:self.size]), self.starts.base

    cdef inline void append(self, Py_ssize_t term, double value) noexcept nogil:
        self.indices[self.size], self.values[self.size] = term, value
        self.size += 1

    cdef inline void write_dense_part(self, const double[:, :] products, Py_ssize_t row) noexcept nogil:
        cdef Py_ssize_t term
        for term in range(self.n_dense):
            self.append(term, products[row, term])
        self.append(self.n_terms, products[row, self.n_dense])

    cdef void write_pairs(
        self, Compressed rows, Compressed columns, const double* weights, Py_ssize_t column
    ) noexcept nogil:
        """One sparse column's products with those that share a row with it (Gustavson, 1978)."""
        cdef Py_ssize_t k, at, row, other, first = self.size, last = columns.starts[self.places.shape[0]] - 1
        cdef double weighted
        for k in range(columns.starts[column], columns.starts[column + 1]):
            row = columns.indices[min(k + 2 * AHEAD, last)]
            prefetch(&rows.starts[row])
            prefetch(&weights[row])
            at = rows.starts[columns.indices[min(k + AHEAD, last)]]
            prefetch(&rows.indices[at])
            prefetch(&rows.values[at])
            row = columns.indices[k]
            if weights[row] == 0:
                continue
            weighted = weights[row] * columns.values[k]
            for at in range(rows.starts[row], rows.starts[row + 1]):
                other = rows.indices[at]
                if self.first_disjoint <= other < self.end_disjoint:
                    continue
                if self.places[other] < first:
                    self.places[other] = self.size
                    self.append(self.n_dense + other, weighted * rows.values[at])
                else:
                    self.values[self.places[other]] += weighted * rows.values[at]
