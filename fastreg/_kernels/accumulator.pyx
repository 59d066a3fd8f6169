"""Weighted means and centred cross-products of [X y], in one pass over the rows.

Dense columns and targets are shifted to an origin near their mean while in cache, so a mean of 1e9
costs no digits and a constant column comes out as exact zeros. Sparse columns stay where they are.
"""

import numpy as np

cimport cython
from libc.math cimport isfinite, sqrt
from libc.string cimport memset

from fastreg._kernels.blas cimport (
    Matrix, add_gram, add_product, as_matrix, entry, mirror_lower, part, transposed,
)
from fastreg._base.control cimport Control, Scratch
from fastreg._kernels.tiles cimport (
    Strided, Span, add_column_squares, as_places, as_strided, as_span, load_tile, place, subspan,
    tile_capacity,
)

cdef Py_ssize_t ORIGIN_ROWS = 8
# Centring a sparse column that is constant leaves rounding error of up to this share of its squares.
cdef double SPARSE_ROUNDING = 1e-11
CONSTANT_SHARE = SPARSE_ROUNDING


cdef Py_ssize_t heaviest_row(Span rows, const double* weights) noexcept nogil:
    cdef Py_ssize_t i, heaviest = 0
    if weights != NULL:
        for i in range(rows.size):
            if weights[place(rows, i)] > weights[place(rows, heaviest)]:
                heaviest = i
    return heaviest


cdef void find_origin(
    Strided source, Span rows, Span columns, const double* weights, double* origin, double* buffer
) noexcept nogil:
    """The weighted mean of the heaviest row and a few others. `origin` starts as zeros."""
    cdef Py_ssize_t i, j, heaviest = heaviest_row(rows, weights)
    cdef double weight, total
    cdef Matrix tile
    tile = load_tile(source, subspan(rows, heaviest, 1), columns, origin, NULL, buffer)
    for j in range(columns.size):
        origin[j] = entry(tile, 0, j)[0]
    tile = load_tile(source, subspan(rows, 0, ORIGIN_ROWS), columns, origin, NULL, buffer)
    total = 1 if weights == NULL else weights[place(rows, heaviest)]
    if total > 0:
        total *= ORIGIN_ROWS
        for i in range(tile.rows):
            weight = (1 if weights == NULL else weights[place(rows, i)]) / total
            for j in range(columns.size):
                origin[j] += weight * entry(tile, i, j)[0]


def origin_of(dense, rows, const double[::1] weights):
    """A point near the weighted mean of these rows that equals every constant column exactly."""
    origin, rows = np.zeros(dense.shape[1]), as_places(rows)
    cdef double[::1] out = origin
    cdef Strided source = as_strided(dense)
    cdef Span row_span = as_span(rows, dense.shape[0]), columns
    cdef Scratch scratch = Scratch()
    cdef double* buffer = scratch.doubles(tile_capacity(ORIGIN_ROWS, 4096))
    cdef const double* weight = NULL if weights is None else &weights[0]
    cdef Py_ssize_t start
    with nogil:
        for start in range(0, out.shape[0], 4096):
            columns = Span(NULL, start, min(4096, out.shape[0] - start))
            find_origin(source, row_span, columns, weight, &out[start], buffer)
    return origin


@cython.final
cdef class Accumulator:
    """Sums sets of rows. Columns are numbered dense first, then sparse, then targets."""

    cdef Strided dense, targets
    cdef Py_ssize_t n_dense, n_terms, n_targets, tile_rows
    cdef const double* weights
    cdef const Py_ssize_t[::1] row_starts
    cdef const int[::1] sparse_columns
    cdef const double[::1] sparse_values
    cdef double* dense_buffer
    cdef double* target_buffer
    cdef double* roots
    cdef Scratch scratch
    cdef double[::1] set_weights
    cdef double[:, :, ::1] set_vectors, set_products
    # Where the current set's results go.
    cdef double* origin
    cdef double* sums
    cdef double* squares
    cdef Matrix products

    def __init__(self, dense, sparse, targets, const double[::1] weights):
        self.dense, self.targets = as_strided(dense), as_strided(targets)
        self.n_dense = self.n_terms = dense.shape[1]
        self.n_targets = targets.shape[1]
        self.weights = NULL if weights is None else &weights[0]
        if sparse is not None:
            self.row_starts, self.sparse_columns, self.sparse_values, n_sparse = sparse
            self.n_terms += n_sparse
        self.tile_rows = min(max(384, 16384 // max(self.n_dense + self.n_targets, 1)), dense.shape[0])
        self.scratch = Scratch()
        self.dense_buffer = self.scratch.doubles(tile_capacity(self.tile_rows, self.n_dense))
        self.target_buffer = self.scratch.doubles(tile_capacity(self.tile_rows, self.n_targets))
        self.roots = self.scratch.doubles(self.tile_rows)

    cdef tuple sum_sets(self, Span rows, const Py_ssize_t[::1] edges, Control control):
        cdef Py_ssize_t n_sets = edges.shape[0] - 1, width = self.n_terms + self.n_targets, i, start = 0
        cdef bint unfinished = True
        cdef Span own
        weights, vectors = np.zeros(n_sets), np.zeros((3, n_sets, width))
        products = np.zeros((n_sets, width, self.n_terms))
        self.set_weights, self.set_vectors, self.set_products = weights, vectors, products
        with nogil:
            # The sets take turns. Shuffled folds share cache lines, which then leave memory only once.
            while unfinished:
                unfinished = False
                for i in range(n_sets):
                    own = subspan(rows, edges[i], edges[i + 1] - edges[i])
                    if start < own.size and not control.cancelled:
                        unfinished |= self.continue_set(i, own, start)
                start += self.tile_rows
        return weights, vectors[0], vectors[1], vectors[2], products

    cdef bint continue_set(self, Py_ssize_t i, Span rows, Py_ssize_t start) noexcept nogil:
        """Add one tile of a set's rows. True while there are more."""
        cdef Py_ssize_t p = self.n_terms
        self.origin, self.sums = &self.set_vectors[0, i, 0], &self.set_vectors[1, i, 0]
        self.squares = &self.set_vectors[2, i, 0]
        self.products = as_matrix(self.set_products[i])
        if start == 0:
            find_origin(self.dense, rows, Span(NULL, 0, self.n_dense), self.weights,
                        self.origin, self.dense_buffer)
            find_origin(self.targets, rows, Span(NULL, 0, self.n_targets), self.weights,
                        self.origin + p, self.target_buffer)
        self.set_weights[i] += self.add_tile(subspan(rows, start, self.tile_rows))
        if start + self.tile_rows < rows.size:
            return True
        self.centre(self.set_weights[i])
        if p > self.n_dense:
            self.settle_constants(place(rows, heaviest_row(rows, self.weights)))
        mirror_lower(part(self.products, 0, 0, p, p))
        return False

    cdef double add_tile(self, Span rows) noexcept nogil:
        cdef Py_ssize_t i, p = self.n_terms
        cdef double weight = rows.size
        cdef const double* roots = NULL
        if self.weights == NULL:
            for i in range(rows.size):
                self.roots[i] = 1
        else:
            roots, weight = self.roots, 0
            for i in range(rows.size):
                weight += self.weights[place(rows, i)]
                self.roots[i] = sqrt(self.weights[place(rows, i)])
        cdef Matrix x = load_tile(
            self.dense, rows, Span(NULL, 0, self.n_dense), self.origin, roots, self.dense_buffer
        )
        cdef Matrix y = load_tile(
            self.targets, rows, Span(NULL, 0, self.n_targets), self.origin + p, roots, self.target_buffer
        )
        cdef Matrix root_row = Matrix(self.roots, 1, rows.size, rows.size, True)
        add_product(Matrix(self.sums, 1, x.columns, x.columns, True), root_row, x)
        add_product(Matrix(self.sums + p, 1, y.columns, y.columns, True), root_row, y)
        add_product(part(self.products, p, 0, y.columns, x.columns), transposed(y), x)
        add_gram(self.products, 1, x)
        add_column_squares(y, self.squares + p)
        if p > self.n_dense:
            for i in range(rows.size):
                self.add_sparse_row(place(rows, i), self.roots[i], part(x, i, 0, 1, x.columns),
                                    part(y, i, 0, 1, y.columns))
        return weight

    cdef inline void add_sparse_row(self, Py_ssize_t row, double root, Matrix x, Matrix y) noexcept nogil:
        cdef Py_ssize_t first = self.row_starts[row], k, earlier, j, term
        cdef double value
        cdef double* line
        for k in range(first, self.row_starts[row + 1]):
            term = self.n_dense + self.sparse_columns[k]
            line = entry(self.products, term, 0)
            value = self.sparse_values[k] * root
            for j in range(x.columns):
                line[j] += value * entry(x, 0, j)[0]
            for j in range(y.columns):
                entry(self.products, self.n_terms + j, term)[0] += value * entry(y, 0, j)[0]
            value *= root
            self.sums[term] += value
            for earlier in range(first, k + 1):
                line[self.n_dense + self.sparse_columns[earlier]] += value * self.sparse_values[earlier]

    cdef void centre(self, double weight) noexcept nogil:
        """Move from the origin to the mean, and turn `sums` into the mean's offset from the origin."""
        cdef Py_ssize_t i, j, p = self.n_terms
        cdef double raw, total
        cdef double* line
        for i in range(p + self.n_targets):
            line = entry(self.products, i, 0)
            raw = line[i] if i < p else self.squares[i]
            total = self.sums[i]
            self.sums[i] = total / weight if weight > 0 else 0
            for j in range(min(i + 1, p)):
                line[j] -= total * self.sums[j]
            self.squares[i] = raw - total * self.sums[i]
            if self.n_dense <= i < p and self.squares[i] <= SPARSE_ROUNDING * raw and isfinite(raw):
                self.squares[i] = -1

    cdef void settle_constants(self, Py_ssize_t row) noexcept nogil:
        """Give each constant sparse column exact zeros, and as its mean, exactly its value in this row."""
        cdef Py_ssize_t k, term
        for k in range(self.row_starts[row], self.row_starts[row + 1]):
            term = self.n_dense + self.sparse_columns[k]
            if self.squares[term] < 0:
                self.origin[term] = self.sparse_values[k]
        for term in range(self.n_dense, self.n_terms):
            if self.squares[term] < 0:
                self.make_constant(term)

    cdef void make_constant(self, Py_ssize_t term) noexcept nogil:
        cdef Py_ssize_t i
        self.squares[term] = self.sums[term] = 0
        memset(entry(self.products, term, 0), 0, term * sizeof(double))
        for i in range(term, self.products.rows):
            entry(self.products, i, term)[0] = 0


def sum_moments(data, rows, edges, Control control):
    """The moments of each set rows[edges[i]:edges[i + 1]], stacked along a first axis.

    `data` is the dense block, the sparse one, the targets and the weights. The sparse block is None, or the
    (row starts, columns, values, column count) of a CSR array. Returns the fields of `Moments`.
    """
    cdef Accumulator accumulator = Accumulator(*data)
    rows = as_places(rows)
    return accumulator.sum_sets(as_span(rows, len(data[0])), as_places(edges), control)


def merge_products(
    const double[:, ::1] first, const double[:, ::1] second, double sign, const double[::1] gap, double scale
):
    """first + sign * second + scale * outer(gap, gap), without temporaries."""
    merged = np.empty((first.shape[0], first.shape[1]))
    cdef double[:, ::1] out = merged
    cdef Py_ssize_t i, j
    with nogil:
        for i in range(first.shape[0]):
            for j in range(first.shape[1]):
                out[i, j] = first[i, j] + sign * second[i, j] + gap[i] * gap[j] * scale
    return merged
