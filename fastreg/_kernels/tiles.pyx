"""Reads dense data in place, one cache-sized tile at a time: centred, weighted and in float64."""

import numpy as np

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cython cimport floating

from fastreg._kernels.blas cimport dot, entry
from fastreg._base.control cimport prefetch

# Keeps the lines of a tile from all falling into the same cache sets.
cdef Py_ssize_t PADDING = 8


cdef Strided as_strided(array) except *:
    """The caller keeps `array` alive."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    cdef Py_ssize_t down = view.strides[0] // view.itemsize, across = view.strides[1] // view.itemsize
    cdef bint row_major = view.shape[1] > 1 and abs(across) < abs(down)
    cdef Strided source = Strided(view.buf, down, across, view.itemsize == 4, row_major)
    PyBuffer_Release(&view)
    return source


cdef as_places(places):
    """A slice, or indices as the kernels read them."""
    return places if isinstance(places, slice) else np.ascontiguousarray(places, dtype=np.intp)


cdef Span as_span(places, Py_ssize_t size) except *:
    """From the result of `as_places`, which the caller keeps alive, along an axis of `size` places."""
    cdef const Py_ssize_t[::1] listed
    if isinstance(places, slice):
        start, stop, _ = places.indices(size)
        return Span(NULL, start, stop - start)
    listed = places
    if listed.shape[0] == 0:
        return Span(NULL, 0, 0)
    return Span(&listed[0], 0, listed.shape[0])


cdef Py_ssize_t tile_capacity(Py_ssize_t rows, Py_ssize_t columns) noexcept nogil:
    return (rows + PADDING) * (columns + PADDING)


cdef Matrix load_tile(
    Strided source, Span rows, Span columns, const double* centres, const double* root_weights, double* buffer
) noexcept nogil:
    """(source[rows, columns] - centres) * root_weights[:, None], laid out like the source."""
    cdef Py_ssize_t line = columns.size if source.row_major else rows.size
    cdef Py_ssize_t leading = line + PADDING if line % 64 == 0 else line
    cdef Matrix tile = Matrix(buffer, rows.size, columns.size, leading, source.row_major)
    if source.single_precision:
        load(<const float*>source.data, source, rows, columns, centres, root_weights, tile)
    else:
        load(<const double*>source.data, source, rows, columns, centres, root_weights, tile)
    return tile


cdef void load(
    const floating* data, Strided source, Span rows, Span columns,
    const double* centres, const double* root_weights, Matrix tile,
) noexcept nogil:
    cdef Py_ssize_t i, j, ahead = lines_ahead(columns.size if tile.row_major else rows.size)
    cdef double* line
    cdef double root, centre
    if tile.row_major:
        for i in range(rows.size):
            line = entry(tile, i, 0)
            load_line(data + place(rows, i) * source.row_stride,
                      data + place(rows, min(i + ahead, rows.size - 1)) * source.row_stride,
                      source.column_stride, columns, centres, 1, line)
            if root_weights != NULL:
                root = root_weights[i]
                for j in range(columns.size):
                    line[j] *= root
    else:
        for j in range(columns.size):
            line, centre = entry(tile, 0, j), centres[j]
            load_line(data + place(columns, j) * source.column_stride,
                      data + place(columns, min(j + ahead, columns.size - 1)) * source.column_stride,
                      source.row_stride, rows, &centre, 0, line)
            if root_weights != NULL:
                for i in range(rows.size):
                    line[i] *= root_weights[i]


cdef inline Py_ssize_t lines_ahead(Py_ssize_t length) noexcept nogil:
    return 1 + 256 // (length + 8)


cdef inline void load_line(
    const floating* line, const floating* later, Py_ssize_t stride, Span span,
    const double* centres, Py_ssize_t step, double* out,
) noexcept nogil:
    """out = line[span] - centres[::step], while a later line is on its way from memory.

    The processor cannot guess where that line starts. Telling it halves the time to read X.
    """
    cdef Py_ssize_t i, _, done = 0
    if span.places == NULL and stride == 1:
        for _ in range(span.size // 8):
            prefetch(later + span.start + done)
            shift_eight(line + span.start + done, centres + done * step, step, out + done)
            done += 8
    for i in range(done, span.size):
        prefetch(later + place(span, i) * stride)
        out[i] = line[place(span, i) * stride] - centres[i * step]


cdef inline void shift_eight(
    const floating* values, const double* centres, Py_ssize_t step, double* out
) noexcept nogil:
    """One cache line. Reading it all before writing any lets the compiler use vector registers."""
    cdef double[8] shifted
    cdef Py_ssize_t i
    for i in range(8):
        shifted[i] = values[i] - centres[i * step]
    for i in range(8):
        out[i] = shifted[i]


cdef void add_column_squares(Matrix tile, double* squares) noexcept nogil:
    """squares += (tile ** 2).sum(axis=0)"""
    cdef Py_ssize_t i, j
    cdef const double* line
    if tile.row_major:
        for i in range(tile.rows):
            line = entry(tile, i, 0)
            for j in range(tile.columns):
                squares[j] += line[j] * line[j]
    else:
        for j in range(tile.columns):
            line = entry(tile, 0, j)
            squares[j] += dot(tile.rows, line, line)
