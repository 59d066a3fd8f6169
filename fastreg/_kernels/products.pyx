"""Products with centred, weighted columns, dense or sparse, which are never copied whole."""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t

from fastreg._kernels.blas cimport (
    Matrix, add_gram, add_product, as_matrix, entry, mirror_lower, part, transposed,
)
from fastreg._base.control cimport Control, Scratch, prefetch
from fastreg._kernels.tiles cimport (
    Strided, Span, add_column_squares, as_places, as_strided, as_span, load_tile, subspan, tile_capacity,
)

cdef Py_ssize_t TILE_SIZE = 16384  # elements, sized for the second-level cache
cdef Py_ssize_t LONGEST_LINE = 1024
cdef Py_ssize_t GRAM_DEPTH = 256  # BLAS reaches full speed on sums of this length
cdef Py_ssize_t AHEAD = 24  # entries, whose rows are fetched early

ctypedef fused Index:
    int32_t
    int64_t


@cython.final
cdef class CentredBlock:
    """Z = (dense[selections] - centres) * root_weights[:, None]. One thread uses it at a time."""

    cdef Strided source
    cdef Span rows, columns
    cdef const double[::1] centres, root_weights
    cdef object owners
    cdef Control control
    cdef Scratch scratch
    cdef double* buffer
    cdef Py_ssize_t tile_rows, tile_columns, tiles_across, n_tiles
    cdef Py_ssize_t top, left  # where in Z the last loaded tile lies

    def __init__(self, dense, selections, centres, root_weights, Control control):
        rows, columns = as_places(selections[0]), as_places(selections[1])
        self.owners = dense, rows, columns
        self.source = as_strided(dense)
        self.rows, self.columns = as_span(rows, dense.shape[0]), as_span(columns, dense.shape[1])
        self.centres, self.root_weights, self.control = centres, root_weights, control

    cdef int cut(self, Py_ssize_t rows, Py_ssize_t columns) except -1:
        self.tile_rows = max(1, min(rows, self.rows.size))
        self.tile_columns = max(1, min(columns, self.columns.size))
        self.tiles_across = (self.columns.size + self.tile_columns - 1) // self.tile_columns
        self.n_tiles = self.tiles_across * ((self.rows.size + self.tile_rows - 1) // self.tile_rows)
        self.scratch = Scratch()
        self.buffer = self.scratch.doubles(tile_capacity(self.tile_rows, self.tile_columns))
        return 0

    cdef int cut_along_memory(self) except -1:
        cdef Py_ssize_t line = self.columns.size if self.source.row_major else self.rows.size
        line = max(1, min(line, LONGEST_LINE))
        if self.source.row_major:
            return self.cut(TILE_SIZE // line, line)
        return self.cut(line, TILE_SIZE // line)

    cdef Matrix load(self, Py_ssize_t tile) noexcept nogil:
        self.top = tile // self.tiles_across * self.tile_rows
        self.left = tile % self.tiles_across * self.tile_columns
        return load_tile(
            self.source,
            subspan(self.rows, self.top, 0 if self.control.cancelled else self.tile_rows),
            subspan(self.columns, self.left, 0 if self.control.cancelled else self.tile_columns),
            &self.centres[self.left],
            NULL if self.root_weights is None else &self.root_weights[self.top],
            self.buffer,
        )

    def to_array(self):
        """Z, in Fortran order."""
        array = np.empty((self.rows.size, self.columns.size), order="F")
        cdef double[::1, :] out = array
        cdef Matrix tile
        cdef Py_ssize_t index, i, j
        self.cut(128, 128)
        with nogil:
            for index in range(self.n_tiles):
                tile = self.load(index)
                for j in range(tile.columns):
                    for i in range(tile.rows):
                        out[self.top + i, self.left + j] = entry(tile, i, j)[0]
        return array

    def combine(self, const double[:, :] coefs, double[:, :] out):
        """out += coefs @ Z.T"""
        cdef Matrix factors = as_matrix(coefs), result = as_matrix(out), tile
        cdef Py_ssize_t index, count = factors.rows
        self.cut_along_memory()
        with nogil:
            for index in range(self.n_tiles):
                tile = self.load(index)
                add_product(part(result, 0, self.top, count, tile.rows),
                            part(factors, 0, self.left, count, tile.columns), transposed(tile))

    def correlate(self, const double[:, :] vectors, double[:, :] out, double[::1] squares=None):
        """out += vectors @ Z, and in the same pass squares += (Z ** 2).sum(axis=0)"""
        cdef Matrix factors = as_matrix(vectors), result = as_matrix(out), tile
        cdef Py_ssize_t index, count = factors.rows
        self.cut_along_memory()
        with nogil:
            for index in range(self.n_tiles):
                tile = self.load(index)
                add_product(part(result, 0, self.left, count, tile.columns),
                            part(factors, 0, self.top, count, tile.rows), tile)
                if squares is not None:
                    add_column_squares(tile, &squares[self.left])

    def last_gram_rows(self, Py_ssize_t count):
        """Z[:, -count:].T @ Z"""
        cdef Py_ssize_t index, known = self.columns.size - count
        products = np.zeros((count, self.columns.size))
        cdef Matrix result = as_matrix(products), tile, new
        self.cut(GRAM_DEPTH, self.columns.size)
        with nogil:
            for index in range(self.n_tiles):
                tile = self.load(index)
                new = part(tile, 0, known, tile.rows, count)
                add_product(part(result, 0, 0, count, known), transposed(new),
                            part(tile, 0, 0, tile.rows, known))
                add_gram(part(result, 0, known, count, count), 1, new)
            mirror_lower(part(result, 0, known, count, count))
        return products

    def row_gram(self, const double[::1] scales):
        """(Z * scales) @ (Z * scales).T"""
        products = np.zeros((self.rows.size, self.rows.size))
        cdef Matrix result = as_matrix(products), tile
        cdef Py_ssize_t index
        self.cut(self.rows.size, GRAM_DEPTH)
        with nogil:
            for index in range(self.n_tiles):
                tile = self.load(index)
                scale_columns(tile, &scales[self.left])
                add_gram(result, 1, transposed(tile))
            mirror_lower(result)
        return products


cdef void scale_columns(Matrix tile, const double* scales) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef double scale
    if tile.row_major:
        for i in range(tile.rows):
            for j in range(tile.columns):
                tile.data[i * tile.leading + j] *= scales[j]
    else:
        for j in range(tile.columns):
            scale = scales[j]
            for i in range(tile.rows):
                tile.data[j * tile.leading + i] *= scale


def store_gram_rows(double[:, ::1] gram, places, const double[:, ::1] rows):
    """Write the last rows of a symmetric matrix, and so its last columns, to gram[places][:, places]."""
    cdef const Py_ssize_t[::1] slots = as_places(places)
    cdef Py_ssize_t strip, i, j, known = rows.shape[1] - rows.shape[0]
    with nogil:
        for strip in range(0, rows.shape[1], 8):
            for i in range(rows.shape[0]):
                for j in range(strip, min(strip + 8, rows.shape[1])):
                    gram[slots[known + i], slots[j]] = gram[slots[j], slots[known + i]] = rows[i, j]


def correlate_columns(
    const Index[::1] starts, const Index[::1] rows, const double[::1] values, const double[::1] centres,
    const double[:, ::1] vectors, const double[::1] sums, double[:, :] out,
):
    """out = vectors.T @ columns - outer(sums, centres), for a run of CSC columns."""
    cdef Py_ssize_t column, k, i, count = vectors.shape[1]
    cdef Scratch scratch = Scratch()
    cdef double* totals = scratch.doubles(count)
    cdef const double* row
    cdef double value
    with nogil:
        for column in range(centres.shape[0]):
            if count == 1:  # the total stays in a register
                value = -sums[0] * centres[column]
                for k in range(starts[column], starts[column + 1]):
                    value += values[k] * vectors[rows[k], 0]
                out[0, column] = value
                continue
            for i in range(count):
                totals[i] = -sums[i] * centres[column]
            for k in range(starts[column], starts[column + 1]):
                row = &vectors[rows[min(k + AHEAD, rows.shape[0] - 1)], 0]
                prefetch(row)
                prefetch(row + count - 1)
                row, value = &vectors[rows[k], 0], values[k]
                for i in range(count):
                    totals[i] += value * row[i]
            for i in range(count):
                out[i, column] = totals[i]
