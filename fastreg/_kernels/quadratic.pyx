"""|y - Z b|^2 / 2 on centred, weighted data, in each of the forms that the path solver can hold it."""

import numpy as np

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


cdef inline double sparse_dot(SparseColumns matrix, Py_ssize_t column, const double* vector) noexcept nogil:
    cdef Py_ssize_t k
    cdef double total = 0
    for k in range(matrix.starts[column], matrix.starts[column + 1]):
        total += matrix.values[k] * vector[matrix.rows[k]]
    return total


cdef inline void sparse_add(
    SparseColumns matrix, Py_ssize_t column, double scale, double* vector
) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(matrix.starts[column], matrix.starts[column + 1]):
        vector[matrix.rows[k]] += scale * matrix.values[k]


cdef class SparseQuadratic(Quadratic):
    """Sparse columns are stored uncentred. One scalar, `shift`, makes up for their means."""

    cdef int hold(self, matrix, statistics) except -1:
        """`statistics` are the columns' means, the total weight and the Hessian's diagonal."""
        cdef const double[::1] hessian_diagonal
        self.means, self.weight, hessian_diagonal = statistics
        # One spare entry gives an empty matrix an address.
        cdef const Py_ssize_t[::1] starts = matrix.indptr.astype(np.intp)
        cdef const int[::1] rows = np.append(matrix.indices, np.intc(0)).astype(np.intc, copy=False)
        cdef const double[::1] values = matrix.data if matrix.nnz else np.zeros(1)
        self.owners = starts, rows, values, hessian_diagonal
        self.allocate(hessian_diagonal.shape[0], matrix.shape[0])
        self.columns = SparseColumns(&starts[0], &rows[0], &values[0])
        self.hessian_diagonal = &hessian_diagonal[0]
        self.image = self.scratch.doubles(self.n_tracked)
        return 0

    cdef double read(self, Py_ssize_t term, const double* vector) noexcept nogil:
        """A term's negative gradient from a tracked vector, before centring."""
        return 0

    cdef void add(self, Py_ssize_t term, double scale, double* vector) noexcept nogil:
        """Add a multiple of a term's stored column to a tracked vector."""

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


cdef double subtract_fit(SparseQuadratic quadratic, const double* start) noexcept nogil:
    """Rebuild the tracked vector from its value at zero, and return the shift that it still lacks."""
    cdef Py_ssize_t term
    memcpy(quadratic.tracked, start, quadratic.n_tracked * sizeof(double))
    for term in range(quadratic.size):
        if quadratic.coefs[term] != 0:
            quadratic.add(term, -quadratic.coefs[term], quadratic.tracked)
    quadratic.shift = 0
    return dot(quadratic.size, &quadratic.means[0], quadratic.coefs)


cdef class ResidualQuadratic(SparseQuadratic):
    """From the columns themselves: centred dense ones, then sparse ones. A move costs their non-zeros."""

    cdef const double[::1, :] dense
    cdef const double[::1] target, root_weights

    def __init__(self, dense, sparse, statistics, target, root_weights):
        self.hold(sparse, statistics)
        self.dense, self.target, self.root_weights = dense, target, root_weights
        self.total_squares = dot(self.n_tracked, &self.target[0], &self.target[0])

    cdef double read(self, Py_ssize_t term, const double* vector) noexcept nogil:
        if term < self.dense.shape[1]:
            return dot(self.n_tracked, &self.dense[0, term], vector)
        return sparse_dot(self.columns, term - self.dense.shape[1], vector)

    cdef void add(self, Py_ssize_t term, double scale, double* vector) noexcept nogil:
        if term < self.dense.shape[1]:
            add_scaled(self.n_tracked, scale, &self.dense[0, term], vector)
        else:
            sparse_add(self.columns, term - self.dense.shape[1], scale, vector)

    cdef double refresh(self) noexcept nogil:
        cdef Py_ssize_t term
        cdef double shift = subtract_fit(self, &self.target[0])
        add_scaled(self.n_tracked, shift, &self.root_weights[0], self.tracked)
        for term in range(self.size):
            self.neg_gradient[term] = self.read(term, self.tracked)
        return dot(self.n_tracked, self.tracked, self.tracked)


cdef class SparseGramQuadratic(SparseQuadratic):
    """From sparse cross-products, as many rows of dummies give: Z.T @ Z = gram - weight * outer(means)."""

    cdef const double[::1] correlations

    def __init__(self, gram, statistics, correlations, total_squares):
        self.hold(gram, statistics)
        self.correlations, self.total_squares = correlations, total_squares

    cdef double read(self, Py_ssize_t term, const double* vector) noexcept nogil:
        return vector[term]

    cdef void add(self, Py_ssize_t term, double scale, double* vector) noexcept nogil:
        sparse_add(self.columns, term, scale, vector)

    cdef double refresh(self) noexcept nogil:
        cdef double shift = subtract_fit(self, &self.correlations[0])
        add_scaled(self.size, self.weight * shift, &self.means[0], self.tracked)
        memcpy(self.neg_gradient, self.tracked, self.size * sizeof(double))
        return self.squares_from_gradient(&self.correlations[0])
