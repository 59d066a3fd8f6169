from fastreg._kernels.blas cimport Matrix
from fastreg._base.control cimport Scratch
from fastreg._kernels.factor cimport CholeskyFactor


# A sparse matrix, by rows or by columns. Either is a line.
cdef struct Compressed:
    const Py_ssize_t* starts
    const int* indices
    const double* values


cdef Compressed as_compressed(arrays) except *


cdef inline double sparse_dot(Compressed matrix, Py_ssize_t line, const double* vector) noexcept nogil:
    cdef Py_ssize_t k = matrix.starts[line], end = matrix.starts[line + 1]
    cdef double even = 0, odd = 0  # so that one addition need not wait for the last
    while k + 1 < end:
        even += matrix.values[k] * vector[matrix.indices[k]]
        odd += matrix.values[k + 1] * vector[matrix.indices[k + 1]]
        k += 2
    return even + odd + (matrix.values[k] * vector[matrix.indices[k]] if k < end else 0)


cdef inline void sparse_add(Compressed matrix, Py_ssize_t line, double scale, double* vector) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(matrix.starts[line], matrix.starts[line + 1]):
        vector[matrix.indices[k]] += scale * matrix.values[k]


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


cdef class ResidualQuadratic(Quadratic):
    cdef const double[::1, :] dense
    cdef Compressed columns
    cdef const double[::1] target, root_weights, means
    cdef double weight
    cdef double shift  # means @ (the change in coefs since refresh())
    cdef double* image
    cdef object owners

    cdef double read(self, Py_ssize_t term, const double* vector) noexcept nogil
    cdef void add(self, Py_ssize_t term, double scale, double* vector) noexcept nogil
    cdef void multiply(
        self, const Py_ssize_t* terms, Py_ssize_t count, const double* direction, double* out
    ) noexcept nogil
