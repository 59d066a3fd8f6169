"""Preconditioned conjugate gradients on a Schur complement: for a Newton step, or for least squares."""

import numpy as np

cimport cython
from libc.math cimport INFINITY
from libc.string cimport memcpy

from fastreg._kernels.quadratic cimport sparse_add, sparse_dot

cdef double ALLOWED_SHARE = 1e-2  # of the first decrement: small residuals alone do not make a good step
# Shares of the diagonal. The levels of several columns are always dependent, and rounding leaves a little of
# the sums along those flat directions. The factor must not magnify it, nor may the steps follow it for ever.
cdef double FACTOR_SHIFT = 1e-5, DAMPING = 1e-12


@cython.final
cdef class SchurSolver:
    """Its vectors are indexed by term."""

    def __init__(self, SchurComplement matrix, Control control):
        cdef Py_ssize_t size = matrix.diagonal.shape[0]
        self.matrix, self.control, self.scratch = matrix, control, Scratch()
        self.residual, self.allowed = self.scratch.doubles(size), self.scratch.zeros(size)
        self.solution, self.preconditioned = self.scratch.zeros(size), self.scratch.doubles(size)
        self.direction, self.image = self.scratch.doubles(size), self.scratch.doubles(size)

    cdef Py_ssize_t solve(self, double share, double floor, Py_ssize_t most_steps) noexcept nogil:
        """Step until the decrement is down to a share of the first, or to the floor. Returns the steps."""
        cdef Py_ssize_t i, term, steps = 0
        cdef double previous, first = 0, curvature, length, turn
        cdef bint is_allowed = False
        self.decrement = INFINITY
        self.matrix.set_to_zero(self.solution)
        self.matrix.set_to_zero(self.direction)
        while steps < most_steps and not self.control.cancelled:
            self.matrix.precondition(self.residual, self.preconditioned)
            previous, self.decrement = self.decrement, self.matrix.dot(self.residual, self.preconditioned)
            first = self.decrement if steps == 0 else first
            if not self.decrement > max((ALLOWED_SHARE if is_allowed else share) * first, floor):
                break
            turn = self.decrement / previous
            for i in range(self.matrix.count):
                term = self.matrix.terms[i]
                self.direction[term] = self.preconditioned[term] + turn * self.direction[term]
            curvature = self.matrix.multiply(self.direction, self.image)
            if not curvature > 0:
                break
            length, is_allowed, steps = self.decrement / curvature, True, steps + 1
            for i in range(self.matrix.count):
                term = self.matrix.terms[i]
                self.solution[term] += length * self.direction[term]
                self.residual[term] -= length * self.image[term]
                is_allowed &= self.residual[term] * self.residual[term] <= self.allowed[term]
        return steps

    def free_every_term(self):
        """Prepare for `least_squares`."""
        cdef SchurComplement matrix = self.matrix
        cdef Py_ssize_t term
        with nogil:
            for term in range(matrix.diagonal.shape[0]):
                matrix.inverses[term] = 1 / matrix.diagonal[term] if matrix.diagonal[term] > 0 else 0
                matrix.shifts[term] = FACTOR_SHIFT * matrix.diagonal[term]
            matrix.update()
            matrix.factorise()
            for term in range(matrix.diagonal.shape[0]):
                matrix.shifts[term] = DAMPING * matrix.diagonal[term]

    def least_squares(self, const double[::1] side, double floor):
        """One of the solutions of gram @ coefs = side, without an intercept; and the last decrement."""
        cdef SchurComplement matrix = self.matrix
        cdef Py_ssize_t term, size = side.shape[0]
        cdef double[::1] coefs = np.empty(size)
        with nogil:
            memcpy(self.residual, &side[0], size * sizeof(double))
            for term in range(matrix.first_disjoint, matrix.end_disjoint):
                sparse_add(matrix.gram, term, -side[term] * matrix.inverses[term], self.residual)
            # Levels that are linked only in a chain can take a few steps each.
            self.solve(0, floor, 1000 + 20 * matrix.count)
            memcpy(&coefs[0], self.solution, size * sizeof(double))
            for term in range(matrix.first_disjoint, matrix.end_disjoint):
                coefs[term] = side[term] - sparse_dot(matrix.gram, term, self.solution)
                coefs[term] *= matrix.inverses[term]
        return coefs.base, self.decrement
