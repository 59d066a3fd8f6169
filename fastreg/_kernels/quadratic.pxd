from fastreg._kernels.blas cimport Matrix
from fastreg._base.control cimport Scratch
from fastreg._kernels.factor cimport CholeskyFactor


cdef struct SparseColumns:
    const Py_ssize_t* starts
    const int* rows
    const double* values


cdef class Quadratic:
    cdef readonly Py_ssize_t size
    cdef double* coefs
    cdef double* neg_gradient  # Z.T @ residual, valid after refresh()
    cdef const double* hessian_diagonal  # (Z ** 2).sum(axis=0)
    cdef double total_squares  # y @ y
    cdef double* tracked  # the vector, affine in coefs, that move() keeps up to date
    cdef Py_ssize_t n_tracked
    cdef Scratch scratch

    cdef int allocate(self, Py_ssize_t size, Py_ssize_t n_tracked) except -1
    cdef void select(self, Py_ssize_t problem) noexcept nogil
    cdef double neg_gradient_at(self, Py_ssize_t term) noexcept nogil
    cdef void move(self, Py_ssize_t term, double value) noexcept nogil
    cdef double refresh(self) noexcept nogil
    cdef double squares_from_gradient(self, const double* correlations) noexcept nogil


cdef class GramQuadratic(Quadratic):
    cdef const double[:, :, :] products
    cdef const double[:, ::1] squares
    cdef Py_ssize_t target
    cdef Matrix gram
    cdef CholeskyFactor factor
    cdef const double* correlations


cdef class SparseQuadratic(Quadratic):
    cdef SparseColumns columns
    cdef const double[::1] means
    cdef double weight
    cdef double shift  # means @ (the change in coefs since refresh())
    cdef double* image
    cdef object owners

    cdef int hold(self, matrix, statistics) except -1
    cdef double read(self, Py_ssize_t term, const double* vector) noexcept nogil
    cdef void add(self, Py_ssize_t term, double scale, double* vector) noexcept nogil
    cdef void multiply(
        self, const Py_ssize_t* terms, Py_ssize_t count, const double* direction, double* out
    ) noexcept nogil
