from fastreg._kernels.coordinate cimport TermPenalty
from fastreg._kernels.quadratic cimport Compressed, Quadratic
from fastreg._kernels.schur cimport SchurComplement


cdef class SparseGramQuadratic(Quadratic):
    cdef Compressed gram
    cdef Py_ssize_t first_disjoint, end_disjoint
    cdef const double[::1] diagonal, means, correlations
    cdef SchurComplement hessian
    cdef double* uncentred  # the negative gradient at the intercept coefs[size], which need not be the best
    cdef bint is_swept
    cdef object owners

    cdef void fit_intercept(self) noexcept nogil
    cdef void sweep(self, TermPenalty* penalties) noexcept nogil
