"""|y - Z b|^2 / 2 on centred, weighted data, in each of the forms that the path solver can hold it."""

import numpy as np

cimport cython
from libc.math cimport fmax
from libc.string cimport memcpy, memset

from fastreg._kernels.blas cimport add_scaled, add_symmetric_product, as_matrix, dot, entry


cdef class Quadratic:
    cdef int allocate(self, Py_ssize_t size, Py_ssize_t n_tracked) except -1:
        self.size, self.n_tracked = size, n_tracked
        self.scratch = Scratch()
        self.coefs = self.scratch.zeros(2 * size + n_tracked)
        self.neg_gradient = self.coefs + size
        self.tracked = self.neg_gradient + size
        return 0

    cdef void select(self, Py_ssize_t problem) noexcept nogil:
        """Turn to one of a stack of problems."""

    cdef double neg_gradient_at(self, Py_ssize_t term) noexcept nogil:
        """Z[:, term] @ residual, which move() keeps up to date."""
        return self.neg_gradient[term]

    cdef void move(self, Py_ssize_t term, double value) noexcept nogil:
        """Set one coefficient."""

    cdef double refresh(self) noexcept nogil:
        """Recompute everything from the coefficients, and return residual @ residual."""
        return 0

    cdef double squares_from_gradient(self, const double* correlations) noexcept nogil:
        cdef double explained = dot(self.size, self.coefs, correlations)
        return fmax(self.total_squares - explained - dot(self.size, self.coefs, self.neg_gradient), 0)


cdef class GramQuadratic(Quadratic):
    """From dense cross-products, or a stack of them, as in `Moments`. A move costs one Gram column.

    Rows must be contiguous. `factor` may come from an earlier quadratic with the same active set.
    """

    def __init__(self, products, squares, Py_ssize_t target, CholeskyFactor factor=None):
        self.products = products if products.ndim == 3 else products[None]
        self.squares = squares if squares.ndim == 2 else squares[None]
        self.allocate(self.products.shape[2], 0)
        self.factor = CholeskyFactor(self.size) if factor is None else factor
        self.tracked, self.n_tracked = self.neg_gradient, self.size
        self.target = self.size + target

    cdef void select(self, Py_ssize_t problem) noexcept nogil:
        self.gram = as_matrix(self.products[problem, :self.size])
        self.correlations = &self.products[problem, self.target, 0]
        self.hessian_diagonal = &self.squares[problem, 0]
        self.total_squares = self.squares[problem, self.target]

    cdef void move(self, Py_ssize_t term, double value) noexcept nogil:
        add_scaled(self.size, self.coefs[term] - value, entry(self.gram, term, 0), self.neg_gradient)
        self.coefs[term] = value

    cdef double refresh(self) noexcept nogil:
        cdef Py_ssize_t term
        memcpy(self.neg_gradient, self.correlations, self.size * sizeof(double))
        if self.size > 100 and 2 * self.factor.size > self.size:
            add_symmetric_product(self.neg_gradient, -1, self.gram, self.coefs)
        else:
            for term in range(self.size):
                if self.coefs[term] != 0:
                    add_scaled(self.size, -self.coefs[term], entry(self.gram, term, 0), self.neg_gradient)
        return self.squares_from_gradient(self.correlations)


cdef Compressed as_compressed(arrays) except *:
    """From the starts, indices and values that `compressed` gives, which the caller keeps alive."""
    cdef const Py_ssize_t[::1] starts = arrays[0]
    cdef const int[::1] indices = arrays[1]
    cdef const double[::1] values = arrays[2]
    if values.shape[0] == 0:
        return Compressed(&starts[0], NULL, NULL)
    return Compressed(&starts[0], &indices[0], &values[0])


def compressed(matrix):
    """The arrays of a CSR or CSC matrix, in the types that the kernels take."""
    arrays, types = (matrix.indptr, matrix.indices, matrix.data), (np.intp, np.intc, np.float64)
    return tuple(map(np.ascontiguousarray, arrays, types))


@cython.final
cdef class ResidualQuadratic(Quadratic):
    """From the columns themselves: centred dense ones, then sparse ones. A move costs their non-zeros.

    Sparse columns are stored uncentred. One scalar, `shift`, makes up for their means. `statistics` are
    the columns' means, the total weight and the Hessian's diagonal.
    """

    def __init__(self, dense, sparse, statistics, target, root_weights):
        cdef const double[::1] hessian_diagonal
        self.means, self.weight, hessian_diagonal = statistics
        self.dense, self.target, self.root_weights = dense, target, root_weights
        self.owners = compressed(sparse), hessian_diagonal
        self.allocate(hessian_diagonal.shape[0], len(target))
        self.columns, self.hessian_diagonal = as_compressed(self.owners[0]), &hessian_diagonal[0]
        self.image = self.scratch.doubles(self.n_tracked)
        self.total_squares = dot(self.n_tracked, &self.target[0], &self.target[0])

    cdef double read(self, Py_ssize_t term, const double* vector) noexcept nogil:
        """A term's negative gradient from a tracked vector, before centring."""
        if term < self.dense.shape[1]:
            return dot(self.n_tracked, &self.dense[0, term], vector)
        return sparse_dot(self.columns, term - self.dense.shape[1], vector)

    cdef void add(self, Py_ssize_t term, double scale, double* vector) noexcept nogil:
        """Add a multiple of a term's stored column to a tracked vector."""
        if term < self.dense.shape[1]:
            add_scaled(self.n_tracked, scale, &self.dense[0, term], vector)
        else:
            sparse_add(self.columns, term - self.dense.shape[1], scale, vector)

    cdef double neg_gradient_at(self, Py_ssize_t term) noexcept nogil:
        return self.read(term, self.tracked) + self.weight * self.means[term] * self.shift

    cdef void move(self, Py_ssize_t term, double value) noexcept nogil:
        self.add(term, self.coefs[term] - value, self.tracked)
        self.shift += self.means[term] * (value - self.coefs[term])
        self.coefs[term] = value

    cdef void multiply(
        self, const Py_ssize_t* terms, Py_ssize_t count, const double* direction, double* out
    ) noexcept nogil:
        """out = Z[:, terms].T @ Z[:, terms] @ direction"""
        cdef Py_ssize_t i
        cdef double shift = 0
        memset(self.image, 0, self.n_tracked * sizeof(double))
        for i in range(count):
            self.add(terms[i], direction[i], self.image)
            shift += self.means[terms[i]] * direction[i]
        for i in range(count):
            out[i] = self.read(terms[i], self.image) - self.weight * self.means[terms[i]] * shift

    cdef double refresh(self) noexcept nogil:
        cdef Py_ssize_t term
        cdef double shift = dot(self.size, &self.means[0], self.coefs)
        memcpy(self.tracked, &self.target[0], self.n_tracked * sizeof(double))
        for term in range(self.size):
            if self.coefs[term] != 0:
                self.add(term, -self.coefs[term], self.tracked)
        add_scaled(self.n_tracked, shift, &self.root_weights[0], self.tracked)
        self.shift = 0
        for term in range(self.size):
            self.neg_gradient[term] = self.read(term, self.tracked)
        return dot(self.n_tracked, self.tracked, self.tracked)
