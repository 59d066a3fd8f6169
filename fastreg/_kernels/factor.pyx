"""A Cholesky factor that follows a changing set of terms."""

cimport cython
from libc.math cimport sqrt
from libc.string cimport memmove

from fastreg._kernels.blas cimport (
    add_gram, add_scaled, cholesky, divide_by_transposed, dot, entry, part, rotate, solve_triangle,
    transposed,
)

cdef Py_ssize_t SMALLEST_BLOCK = 4
cdef Py_ssize_t SMALLEST_FOR_BLAS = 128  # rows of a triangle


@cython.final
cdef class CholeskyFactor:
    """lower @ lower.T = gram[terms, terms] + diag(ridge), over the first `size` terms."""

    def __init__(self, Py_ssize_t capacity):
        cdef Py_ssize_t leading = capacity | 1  # odd, so that columns spread over the cache sets
        self.scratch = Scratch()
        self.terms = self.scratch.indices(capacity)
        self.ridge = self.scratch.doubles((3 + leading) * capacity)
        self.reciprocals = self.ridge + capacity
        self.work = self.reciprocals + capacity
        self.lower = Matrix(self.work + capacity, capacity, capacity, leading, False)

    cdef void extend(self, Matrix gram, Py_ssize_t count) noexcept nogil:
        """Take in the next `count` entries that the caller has written to `terms` and `ridge`."""
        cdef Py_ssize_t final_size = self.size + count
        if count >= SMALLEST_BLOCK and final_size > 32 and self.append_block(gram, count):
            return
        while self.size < final_size:
            self.append(gram)

    cdef void append(self, Matrix gram) noexcept nogil:
        cdef Py_ssize_t i, new = self.size
        cdef const double* products = entry(gram, self.terms[new], 0)
        for i in range(new):
            self.work[i] = products[self.terms[i]]
        self.solve_lower(self.work, 0)
        for i in range(new):
            entry(self.lower, new, i)[0] = self.work[i]
        # What is left of a dependent column is rounding error, of either sign.
        cdef double remainder = abs(products[self.terms[new]] - dot(new, self.work, self.work))
        entry(self.lower, new, new)[0] = sqrt(remainder + self.ridge[new])
        self.reciprocals[new] = 1 / entry(self.lower, new, new)[0]
        self.size += 1

    cdef bint append_block(self, Matrix gram, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t i, j, old = self.size
        cdef Matrix border = part(self.lower, old, 0, count, old)
        cdef Matrix corner = part(self.lower, old, old, count, count)
        cdef const double* products
        for i in range(old, old + count):
            products = entry(gram, self.terms[i], 0)
            for j in range(old):
                entry(self.lower, i, j)[0] = products[self.terms[j]]
            for j in range(i, old + count):
                entry(self.lower, j, i)[0] = products[self.terms[j]]
            entry(self.lower, i, i)[0] += self.ridge[i]
        divide_by_transposed(border, part(self.lower, 0, 0, old, old))
        add_gram(corner, -1, transposed(border))
        if not cholesky(corner):
            return False
        for i in range(old, old + count):
            self.reciprocals[i] = 1 / entry(self.lower, i, i)[0]
        self.size += count
        return True

    cdef void remove(self, Py_ssize_t position) noexcept nogil:
        """Delete one term's row, and rotate the columns after it back into a triangle."""
        cdef Py_ssize_t j, later = self.size - position - 1
        cdef double* left
        cdef double* right
        cdef double length
        for j in range(self.size):
            left = entry(self.lower, max(j, position + 1), j)
            memmove(left - 1, left, (self.size - max(j, position + 1)) * sizeof(double))
        self.size -= 1
        for j in range(position, self.size):
            left, right = entry(self.lower, j, j), entry(self.lower, j, j + 1)
            length = sqrt(left[0] * left[0] + right[0] * right[0])
            self.reciprocals[j] = 1 / length
            rotate(self.size - j, left, right, left[0] * self.reciprocals[j], right[0] * self.reciprocals[j])
        memmove(self.terms + position, self.terms + position + 1, later * sizeof(Py_ssize_t))
        memmove(self.ridge + position, self.ridge + position + 1, later * sizeof(double))

    cdef void solve_lower(self, double* vector, Py_ssize_t first) noexcept nogil:
        cdef Py_ssize_t j, count = self.size - first
        if count >= SMALLEST_FOR_BLAS:
            solve_triangle(part(self.lower, first, first, count, count), False, vector + first)
            return
        for j in range(first, self.size):
            vector[j] *= self.reciprocals[j]
            add_scaled(self.size - j - 1, -vector[j], entry(self.lower, j + 1, j), vector + j + 1)

    cdef void solve(self, double* vector, Py_ssize_t first) noexcept nogil:
        """vector[first:] = inv(lower @ lower.T)[first:, first:] @ vector[first:]"""
        cdef Py_ssize_t j, count = self.size - first
        self.solve_lower(vector, first)
        if count >= SMALLEST_FOR_BLAS:
            solve_triangle(part(self.lower, first, first, count, count), True, vector + first)
            return
        for j in range(self.size - 1, first - 1, -1):
            vector[j] -= dot(self.size - j - 1, entry(self.lower, j + 1, j), vector + j + 1)
            vector[j] *= self.reciprocals[j]
