"""What is left of a sparse Gram matrix once its disjoint terms are eliminated, and a preconditioner for it.

The core is the intercept, the dense terms and the small label columns. Together with any one large column
it can be solved exactly, by a small factor. The preconditioner is the sum of those solves (an additive
Schwarz method), so it knows when a small column is nested in a large one, as districts are in schools.
"""

import numpy as np

cimport cython
from libc.string cimport memset

from fastreg._kernels.blas cimport cholesky, entry, solve_triangle
from fastreg._kernels.quadratic cimport as_compressed, sparse_add, sparse_dot

cdef double LEAST_SAFETY = 1e-10  # a share of the diagonal, added if rounding has made a block indefinite
cdef double ITERATED_SHARE = 0.1  # of the products of an iterative solve, those that a stale block causes


@cython.final
cdef class CoreBlock:
    """corner - border' diag(inverses) border: the core's Schur complement after one run of disjoint terms."""

    def __init__(self, run, border, corner, CoreBlock next):
        cdef Py_ssize_t size = len(corner)
        self.first, self.end, self.corner, self.next = run.start, run.stop, corner, next
        self.owners, self.border, self.scratch = border, as_compressed(border), Scratch()
        self.held, self.work = self.scratch.doubles(self.end - self.first), self.scratch.doubles(size)
        self.complement = Matrix(self.scratch.doubles(size * size), size, size, size, True)
        self.factor = Matrix(self.scratch.doubles(size * (size | 1)), 0, 0, size | 1, False)
        self.clear()

    cdef void clear(self) noexcept nogil:
        cdef Py_ssize_t i, j
        memset(self.held, 0, (self.end - self.first) * sizeof(double))
        for i in range(self.complement.rows):
            for j in range(self.complement.rows):
                entry(self.complement, i, j)[0] = self.corner[i, j] if j <= i else 0
        self.spent = self.rebuild_cost = 0

    cdef Py_ssize_t follow(self, const double* inverses) noexcept nogil:
        """Returns how many terms came or went. A drifting ridge waits until it has cost enough products."""
        cdef Py_ssize_t line, n_changes = 0
        cdef bint has_drifted = False
        inverses += self.first
        for line in range(self.end - self.first):
            if (inverses[line] == 0) != (self.held[line] == 0):
                n_changes += 1
            elif inverses[line] != self.held[line]:
                has_drifted = True
        if has_drifted and self.spent > self.rebuild_cost:
            self.clear()
        for line in range(self.end - self.first if n_changes or has_drifted else 0):
            if (inverses[line] == 0) != (self.held[line] == 0):
                self.eliminate(line, inverses[line] - self.held[line])
                self.held[line] = inverses[line]
        return n_changes

    cdef void eliminate(self, Py_ssize_t line, double inverse) noexcept nogil:
        cdef Py_ssize_t k, earlier, start = self.border.starts[line], end = self.border.starts[line + 1]
        cdef double scale
        cdef double* row
        for k in range(start, end):
            row, scale = entry(self.complement, self.border.indices[k], 0), inverse * self.border.values[k]
            for earlier in range(start, k + 1):
                row[self.border.indices[earlier]] -= scale * self.border.values[earlier]
        self.rebuild_cost += (end - start) * (end - start + 4) / (2.0 if inverse > 0 else -2.0)

    cdef bint factorise(self, const Py_ssize_t* places, Py_ssize_t size, const double* shifts) noexcept nogil:
        """For the terms at these places in the core, with a shift of the diagonal for each."""
        cdef Py_ssize_t i, j
        cdef const double* row
        self.factor.rows = self.factor.columns = size
        for j in range(size):
            row = entry(self.complement, places[j], 0)
            entry(self.factor, j, j)[0] = row[places[j]] + shifts[j]
            for i in range(j + 1, size):
                entry(self.factor, i, j)[0] = row[places[i]] + entry(self.complement, places[i], places[j])[0]
        return cholesky(self.factor)

    cdef void solve(self, const Py_ssize_t* places, double* vector) noexcept nogil:
        """In place, for a vector over the whole core. Terms that were not factored get 0."""
        cdef Py_ssize_t i
        for i in range(self.factor.rows):
            self.work[i] = vector[places[i]]
        solve_triangle(self.factor, False, self.work)
        solve_triangle(self.factor, True, self.work)
        memset(vector, 0, self.complement.rows * sizeof(double))
        for i in range(self.factor.rows):
            vector[places[i]] = self.work[i]


cdef tuple rows_on_core(Compressed gram, const Py_ssize_t[::1] terms, const Py_ssize_t[::1] places):
    """Some terms' rows of the matrix, cut to the columns of the core and numbered by their places in it."""
    cdef Py_ssize_t i, k, size = 0
    for i in range(terms.shape[0]):
        size += gram.starts[terms[i] + 1] - gram.starts[terms[i]]
    arrays = np.zeros(terms.shape[0] + 1, np.intp), np.empty(size, np.intc), np.empty(size)
    cdef Py_ssize_t[::1] starts = arrays[0]
    cdef int[::1] indices = arrays[1]
    cdef double[::1] values = arrays[2]
    with nogil:
        size = 0
        for i in range(terms.shape[0]):
            for k in range(gram.starts[terms[i]], gram.starts[terms[i] + 1]):
                if places[gram.indices[k]] >= 0:
                    indices[size], values[size] = places[gram.indices[k]], gram.values[k]
                    size += 1
            starts[i + 1] = size
    return arrays


@cython.final
cdef class SchurComplement:
    """gram - C' diag(inverses) C + diag(shifts) on the free terms, where C has the disjoint terms' rows.

    `gram` is a `SparseGram`, and `runs` are its other large runs of disjoint terms. Vectors are indexed by
    term. It is kept up to date as terms come and go, and so can follow a path from one call to the next.
    """

    def __init__(self, gram, core, runs):
        cdef Py_ssize_t size = len(gram.diagonal)
        self.owners, self.gram, self.diagonal = gram.arrays, as_compressed(gram.arrays), gram.diagonal
        self.first_disjoint, self.end_disjoint = gram.disjoint.start, gram.disjoint.stop
        self.n_core = len(core)
        places = np.full(size, -1, np.intp)
        places[core] = np.arange(len(core))
        self.order = np.append(core, gram.others[places[gram.others] < 0])
        starts, indices, values = rows_on_core(self.gram, core, places)
        corner, count = np.zeros((len(core), len(core))), starts[len(core)]
        corner[places[core].repeat(np.diff(starts)), indices[:count]] = values[:count]
        for run in *runs, gram.disjoint:
            border = rows_on_core(self.gram, np.arange(run.start, run.stop, dtype=np.intp), places)
            self.blocks = CoreBlock(run, border, corner, self.blocks)
        self.scratch = Scratch()
        self.terms, self.places = self.scratch.indices(size), self.scratch.indices(self.n_core)
        self.inverses, self.shifts = self.scratch.zeros(size), self.scratch.zeros(size)
        self.explained, self.explained_with = self.scratch.zeros(size), self.scratch.zeros(size)
        self.scales, self.work = self.scratch.doubles(size), self.scratch.doubles(self.n_core)

    cdef Py_ssize_t update(self) noexcept nogil:
        """Follow `inverses`. Returns how many terms of the large runs came or went."""
        cdef Py_ssize_t i, k, term, n_changes = self.follow_from(self.blocks)
        cdef double change
        self.count = self.n_factored = 0
        for i in range(self.order.shape[0]):
            if self.inverses[self.order[i]] != 0:
                self.terms[self.count] = self.order[i]
                self.count += 1
                if i < self.n_core:
                    self.places[self.n_factored] = i
                    self.n_factored += 1
        for term in range(self.first_disjoint, self.end_disjoint):
            change = self.blocks.held[term - self.first_disjoint] - self.explained_with[term]
            if change != 0:
                self.explained_with[term] = self.blocks.held[term - self.first_disjoint]
                for k in range(self.gram.starts[term], self.gram.starts[term + 1]):
                    self.explained[self.gram.indices[k]] += change * self.gram.values[k] * self.gram.values[k]
        return n_changes

    cdef Py_ssize_t follow_from(self, CoreBlock block) noexcept nogil:
        if block is None:
            return 0
        return self.follow_from(block.next) + block.follow(self.inverses)

    cdef void factorise(self) noexcept nogil:
        cdef Py_ssize_t i, term
        cdef double safety = 0
        for i in range(self.n_factored, self.count):
            term = self.terms[i]
            self.scales[term] = 1 / (abs(self.diagonal[term] - self.explained[term]) + self.shifts[term])
        while safety < 1e3:
            for i in range(self.n_factored):
                self.work[i] = self.shifts[self.terms[i]] + safety * self.diagonal[self.terms[i]]
            if self.factorise_from(self.blocks):
                return
            safety = max(100 * safety, LEAST_SAFETY)

    cdef bint factorise_from(self, CoreBlock block) noexcept nogil:
        return block is None or (
            block.factorise(self.places, self.n_factored, self.work) and self.factorise_from(block.next)
        )

    cdef void precondition(self, const double* vector, double* out) noexcept nogil:
        cdef Py_ssize_t i, term
        for i in range(self.n_factored):
            self.work[self.places[i]] = vector[self.terms[i]]
        self.blocks.solve(self.places, self.work)
        for i in range(self.n_factored):
            out[self.terms[i]] = self.work[self.places[i]]
        for i in range(self.n_factored, self.count):
            term = self.terms[i]
            out[term] = vector[term] * self.scales[term]
        self.correct_from(self.blocks.next, vector, out)

    cdef void correct_from(self, CoreBlock block, const double* vector, double* out) noexcept nogil:
        """Add the solve of the core with each further run."""
        cdef Py_ssize_t i, line
        if block is None:
            return
        for i in range(self.n_factored):
            self.work[self.places[i]] = vector[self.terms[i]]
        for line in range(block.end - block.first):
            if block.held[line] != 0:
                sparse_add(block.border, line, -block.held[line] * vector[block.first + line], self.work)
        block.solve(self.places, self.work)
        for i in range(self.n_factored):
            out[self.terms[i]] += self.work[self.places[i]]
        for line in range(block.end - block.first):
            if block.held[line] != 0:
                out[block.first + line] -= block.held[line] * sparse_dot(block.border, line, self.work)
        block.spent += ITERATED_SHARE * self.gram.starts[self.diagonal.shape[0]]
        self.correct_from(block.next, vector, out)

    cdef double multiply(self, const double* vector, double* out) noexcept nogil:
        """Returns vector @ out. The vector must be 0 for each term that is neither free nor eliminated."""
        cdef Py_ssize_t i, term
        cdef double share = 1 if self.n_factored == self.count else ITERATED_SHARE
        self.set_to_zero(out)
        for term in range(self.first_disjoint, self.end_disjoint):
            if self.inverses[term] != 0:
                sparse_add(self.gram, term, -self.inverses[term] * sparse_dot(self.gram, term, vector), out)
        for i in range(self.count):
            term = self.terms[i]
            out[term] += sparse_dot(self.gram, term, vector) + self.shifts[term] * vector[term]
        self.blocks.spent += share * self.gram.starts[self.diagonal.shape[0]]
        return self.dot(vector, out)

    cdef void set_to_zero(self, double* vector) noexcept nogil:
        memset(vector, 0, self.first_disjoint * sizeof(double))
        memset(vector + self.end_disjoint, 0, (self.diagonal.shape[0] - self.end_disjoint) * sizeof(double))

    cdef double dot(self, const double* left, const double* right) noexcept nogil:
        cdef Py_ssize_t i
        cdef double total = 0
        for i in range(self.count):
            total += left[self.terms[i]] * right[self.terms[i]]
        return total
