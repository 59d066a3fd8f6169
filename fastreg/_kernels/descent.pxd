from fastreg._base.control cimport Control, Scratch
from fastreg._kernels.quadratic cimport Quadratic
from fastreg._kernels.coordinate cimport TermPenalty


cdef class Descent:
    cdef Quadratic quadratic
    cdef double* coefs  # the quadratic's, as is neg_gradient
    cdef double* neg_gradient
    cdef TermPenalty* penalties
    cdef Control control
    cdef Scratch scratch
    cdef bint exact  # whether a round minimises over the active set to rounding error
    # Conjugate-gradient vectors, with one entry for each active term.
    cdef double* violations
    cdef double* preconditioned
    cdef double* direction
    cdef double* image

    cdef void forget(self) noexcept nogil
    cdef void begin(self) noexcept nogil
    cdef void improve(self, double tolerance, bint predict_drops) noexcept nogil
    cdef void update(self, Py_ssize_t term, double neg_gradient) noexcept nogil
    cdef bint has_converged(self, const Py_ssize_t* terms, Py_ssize_t count, double tolerance) noexcept nogil
