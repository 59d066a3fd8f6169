from fastreg._kernels.blas cimport Matrix


# Consecutive places along one axis of an array, or along a list of places in it.
cdef struct Span:
    const Py_ssize_t* places
    Py_ssize_t start
    Py_ssize_t size


cdef inline Py_ssize_t place(Span span, Py_ssize_t i) noexcept nogil:
    return span.start + i if span.places == NULL else span.places[span.start + i]


cdef inline Span subspan(Span span, Py_ssize_t start, Py_ssize_t most) noexcept nogil:
    return Span(span.places, span.start + start, min(most, span.size - start))


# A float32 or float64 array with any strides, which are counted in elements.
cdef struct Strided:
    const void* data
    Py_ssize_t row_stride
    Py_ssize_t column_stride
    bint single_precision
    bint row_major


cdef Strided as_strided(array) except *
cdef as_places(places)
cdef Span as_span(places, Py_ssize_t size) except *
cdef Py_ssize_t tile_capacity(Py_ssize_t rows, Py_ssize_t columns) noexcept nogil
cdef Matrix load_tile(
    Strided source, Span rows, Span columns, const double* centres, const double* root_weights, double* buffer
) noexcept nogil
cdef void add_column_squares(Matrix tile, double* squares) noexcept nogil
