cimport cython

from fastreg._kernels.blas cimport Matrix
from fastreg._base.control cimport Scratch


@cython.final
cdef class CholeskyFactor:
    cdef Py_ssize_t size
    cdef Py_ssize_t extra_steps  # taken since the last fresh factor, because `ridge` is out of date
    cdef Py_ssize_t* terms
    cdef double* ridge
    cdef Matrix lower
    cdef double* reciprocals
    cdef double* work
    cdef Scratch scratch

    cdef void extend(self, Matrix gram, Py_ssize_t count) noexcept nogil
    cdef void append(self, Matrix gram) noexcept nogil
    cdef bint append_block(self, Matrix gram, Py_ssize_t count) noexcept nogil
    cdef void remove(self, Py_ssize_t position) noexcept nogil
    cdef void solve_lower(self, double* vector, Py_ssize_t first) noexcept nogil
    cdef void solve(self, double* vector, Py_ssize_t first) noexcept nogil
