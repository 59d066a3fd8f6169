from fastreg._kernels.control cimport Control, Scratch
from fastreg._kernels.loss cimport Loss
from fastreg._kernels.penalty cimport Penalty


cdef class Descent:
    cdef Loss loss
    cdef Penalty* penalties
    cdef Control control
    cdef Scratch scratch
    cdef bint exact  # whether a round solves its face to rounding error
    # Conjugate-gradient vectors, with one entry for each free term.
    cdef double* pulls
    cdef double* preconditioned
    cdef double* direction
    cdef double* image

    cdef void forget(self) noexcept nogil
    cdef void improve(self, double tolerance, bint bold) noexcept nogil
    cdef void update(self, Py_ssize_t term, double slope) noexcept nogil
    cdef bint settled(self, const Py_ssize_t* terms, Py_ssize_t count, double tolerance) noexcept nogil


cdef Descent descent_for(Loss loss, Control control)
