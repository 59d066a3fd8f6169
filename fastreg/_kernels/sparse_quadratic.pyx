"""The squared error from a sparse Gram matrix, as `sparse_sums` lays it out."""

import numpy as np

cimport cython
from libc.string cimport memcpy

from fastreg._kernels.blas cimport dot
from fastreg._kernels.coordinate cimport coordinate_minimum
from fastreg._kernels.quadratic cimport as_compressed, sparse_add, sparse_dot


@cython.final
cdef class SparseGramQuadratic(Quadratic):
    """A move only sets a coefficient. One sweep over the matrix then gives the whole gradient.

    `gram` is a `SparseGram`, and `hessian` is its Schur complement.
    """

    def __init__(self, gram, SchurComplement hessian, squares, correlations):
        cdef const double[::1] hessian_diagonal = squares
        self.allocate(len(gram.diagonal), 0)
        self.size -= 1
        self.owners = gram.arrays, hessian_diagonal
        self.gram, self.hessian = as_compressed(gram.arrays), hessian
        self.diagonal, self.means, self.correlations = gram.diagonal, gram.means, np.append(correlations, 0)
        self.first_disjoint, self.end_disjoint = gram.disjoint.start, gram.disjoint.stop
        self.hessian_diagonal, self.total_squares = &hessian_diagonal[0], hessian_diagonal[self.size]
        self.uncentred = self.scratch.doubles(self.size + 1)

    cdef void move(self, Py_ssize_t term, double value) noexcept nogil:
        self.coefs[term] = value

    cdef void fit_intercept(self) noexcept nogil:
        self.coefs[self.size] = -dot(self.size, &self.means[0], self.coefs)

    cdef void sweep(self, TermPenalty* penalties) noexcept nogil:
        """Compute `uncentred`. Given penalties, first minimise over all the disjoint terms."""
        cdef Py_ssize_t term
        cdef double correlation
        memcpy(self.uncentred, &self.correlations[0], (self.size + 1) * sizeof(double))
        for term in range(self.size + 1):
            if self.first_disjoint <= term < self.end_disjoint:
                correlation = self.correlations[term] - sparse_dot(self.gram, term, self.coefs)
                if penalties != NULL and self.diagonal[term] > 0:
                    self.coefs[term] = coordinate_minimum(correlation, self.diagonal[term], &penalties[term])
                self.uncentred[term] = correlation - self.diagonal[term] * self.coefs[term]
            if self.coefs[term] != 0:
                sparse_add(self.gram, term, -self.coefs[term], self.uncentred)
        self.is_swept = True

    cdef double refresh(self) noexcept nogil:
        cdef Py_ssize_t term
        if not self.is_swept:
            self.fit_intercept()
            self.sweep(NULL)
        self.is_swept = False
        for term in range(self.size):
            self.neg_gradient[term] = self.uncentred[term] - self.means[term] * self.uncentred[self.size]
        return self.squares_from_gradient(&self.correlations[0])
