from fastreg._base.control cimport Control, Scratch
from fastreg._kernels.schur cimport SchurComplement


cdef class SchurSolver:
    cdef SchurComplement matrix
    cdef Control control
    cdef Scratch scratch
    # Set by the user, and then `solve` is called.
    cdef double* residual  # the right-hand side, and afterwards what the solution leaves of it
    cdef double* allowed  # the squared residuals at which a solve may stop
    # Set by `solve`.
    cdef double* solution
    cdef double decrement  # about twice what further steps could gain
    cdef double* preconditioned
    cdef double* direction
    cdef double* image

    cdef Py_ssize_t solve(self, double share, double floor, Py_ssize_t most_steps) noexcept nogil
