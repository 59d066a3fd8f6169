"""Descent on a sparse Gram matrix, with the disjoint terms eliminated.

Given the other terms, each disjoint term has its own minimum in closed form, whatever its penalty. What is
left is a convex, piecewise quadratic function of the others. Its Hessian is the Schur complement of the
free disjoint terms, and a round is a Newton step on it. With one large label column that is one small
solve. With more, the same solve for a core of the terms preconditions conjugate gradients.
"""

cimport cython
from libc.math cimport INFINITY, copysign, sqrt

from fastreg._base.control cimport Control
from fastreg._kernels.coordinate cimport (
    TermPenalty, capped_step, coordinate_minimum, is_free, kkt_violation,
)
from fastreg._kernels.descent cimport Descent
from fastreg._kernels.quadratic cimport sparse_add
from fastreg._kernels.schur cimport SchurComplement
from fastreg._kernels.schur_solver cimport SchurSolver
from fastreg._kernels.sparse_quadratic cimport SparseGramQuadratic

# Shares of the diagonal that are added to the Hessian, not to the objective. A full set of dummies is flat
# along the intercept, and rounding must not send a step far along it.
cdef double DAMPING = 1e-12, DUMMY_DAMPING = 1e-10
cdef double FIRST_CAUTION = 0.03
cdef double ROUGH = 1e-4  # the fall in the Newton decrement that will do while the free set changes
cdef Py_ssize_t MOST_STEPS = 500
cdef Py_ssize_t MOST_TRIALS = 60


@cython.final
cdef class EliminatingDescent(Descent):
    """Its vectors are indexed by term, and the intercept is one more."""

    cdef SparseGramQuadratic gram_form
    cdef SchurComplement hessian
    cdef SchurSolver solver
    cdef double* step  # the solver's solution, as `violations` are its residual
    cdef double* start  # the coefficients before the step
    cdef double caution

    def __init__(self, SparseGramQuadratic quadratic, Control control, bint polishes):
        cdef Py_ssize_t size = quadratic.size
        cdef double reach = INFINITY if quadratic.diagonal[size] > 0 else 0
        super().__init__(quadratic, control, 1)
        self.gram_form, self.hessian = quadratic, quadratic.hessian
        # Where one factor does the whole solve, being exact costs next to nothing.
        self.exact = polishes or self.hessian.n_core == self.hessian.order.shape[0]
        self.solver, self.start = SchurSolver(self.hessian, control), self.scratch.doubles(size + 1)
        self.step, self.violations = self.solver.solution, self.solver.residual
        self.direction, self.image = self.solver.direction, self.solver.image
        self.penalties[size] = TermPenalty(0, 0, -reach, reach, 0)

    cdef void begin(self) noexcept nogil:
        self.gram_form.fit_intercept()
        self.gram_form.sweep(self.penalties)
        self.caution = FIRST_CAUTION

    cdef void improve(self, double tolerance, bint predict_drops) noexcept nogil:
        cdef bint has_entrants = self.admit_entrants()
        while self.take_newton_step(tolerance, has_entrants) and not self.control.cancelled:
            pass
        self.gram_form.is_swept = True
        self.caution /= 4

    cdef inline bint is_disjoint(self, Py_ssize_t term) noexcept nogil:
        return self.hessian.first_disjoint <= term < self.hessian.end_disjoint

    cdef inline double violation_of(self, Py_ssize_t term) noexcept nogil:
        return kkt_violation(self.coefs[term], self.gram_form.uncentred[term], &self.penalties[term])

    cdef inline bint would_enter(self, Py_ssize_t term) noexcept nogil:
        cdef TermPenalty* penalty = &self.penalties[term]
        return not is_free(self.coefs[term], penalty) and abs(self.violation_of(term)) > penalty.rounding

    cdef bint admit_entrants(self) noexcept nogil:
        """Coordinate steps, if any term wants to leave zero or a bound. Of copies, only the first does."""
        cdef Py_ssize_t term, size = self.quadratic.size, n_entrants = 0
        cdef double* uncentred = self.gram_form.uncentred
        cdef double curvature, neg_gradient, value
        cdef TermPenalty* penalty
        for term in range(size):
            self.start[term] = not self.is_disjoint(term) and self.would_enter(term)
            n_entrants += self.start[term] != 0
        for term in range(size if n_entrants else 0):
            penalty, curvature = &self.penalties[term], self.quadratic.hessian_diagonal[term]
            if self.is_disjoint(term) or not (self.start[term] or is_free(self.coefs[term], penalty)):
                continue
            neg_gradient = uncentred[term] - self.gram_form.means[term] * uncentred[size]
            if abs(kkt_violation(self.coefs[term], neg_gradient, penalty)) > penalty.rounding:
                value = coordinate_minimum(neg_gradient + curvature * self.coefs[term], curvature, penalty)
                sparse_add(self.gram_form.gram, term, self.coefs[term] - value, uncentred)
                self.coefs[term] = value
        if n_entrants:
            self.gram_form.fit_intercept()
            self.gram_form.sweep(self.penalties)
        return n_entrants > 0

    cdef bint take_newton_step(self, double tolerance, bint has_entrants) noexcept nogil:
        """True if it stopped short, where one term reached a breakpoint."""
        cdef bint is_settled = self.prepare(tolerance) == 0 and not has_entrants
        cdef double length = 1
        cdef Py_ssize_t i, term, blocker = -1
        if self.solver.solve(0 if is_settled else ROUGH, 0, MOST_STEPS) == 0:
            return False
        for i in range(self.hessian.count):
            term = self.hessian.terms[i]
            self.start[term], self.violations[term] = self.coefs[term], self.violation_of(term)
            if self.stopped(term, length) != self.coefs[term] + length * self.step[term]:
                blocker = term
                length = (self.stopped(term, length) - self.coefs[term]) / self.step[term]
        cdef double projected = 1 if blocker < 0 else self.projected_length(length)
        for i in range(self.hessian.count):
            term = self.hessian.terms[i]
            self.direction[term] = self.stopped(term, 1 if projected or term == blocker else length)
        return self.search_line(projected or 1) and not projected

    cdef inline double stopped(self, Py_ssize_t term, double length) noexcept nogil:
        """A coefficient after part of the step, or at the breakpoint that it reaches before."""
        return capped_step(self.coefs[term], length * self.step[term], &self.penalties[term])

    cdef Py_ssize_t prepare(self, double tolerance) noexcept nogil:
        """Set up the Hessian and the violations. Returns how many terms of large columns came or went."""
        cdef Py_ssize_t i, term, n_changes
        cdef double l1_total = 0, l1_squares = 0, squares = 0
        cdef TermPenalty* penalty
        for term in range(self.quadratic.size + 1):
            penalty, self.hessian.inverses[term] = &self.penalties[term], 0
            if is_free(self.coefs[term], penalty):
                self.hessian.inverses[term] = 1 / (self.gram_form.diagonal[term] + penalty.l2)
                l1_total += penalty.l1 * abs(self.coefs[term])
                if self.is_disjoint(term):
                    l1_squares += penalty.l1 * penalty.l1
                    squares += self.gram_form.diagonal[term]
        n_changes = self.hessian.update()
        for i in range(self.hessian.count):
            term = self.hessian.terms[i]
            self.violations[term] = self.violation_of(term)
            self.hessian.shifts[term] = self.penalties[term].l2 + self.damping_of(term, l1_squares / squares)
        self.hessian.factorise()
        self.allow(tolerance, l1_total)
        return n_changes if l1_total else 0

    cdef inline double damping_of(self, Py_ssize_t term, double typical_l1_squared) noexcept nogil:
        """Against rounding; and against leaps past the disjoint terms' breakpoints, unseen by the Hessian.

        The latter fades with the violation, as in the method of Levenberg and Marquardt.
        """
        cdef double diagonal = self.gram_form.diagonal[term], urgency = 0
        if typical_l1_squared > 0:
            urgency = min(abs(self.violations[term]) / sqrt(typical_l1_squared * diagonal), 1.0)
        return diagonal * (DUMMY_DAMPING if self.gram_form.means[term] else DAMPING) + (
            self.caution * urgency * abs(self.hessian.explained[term])
        )

    cdef void allow(self, double tolerance, double l1_total) noexcept nogil:
        """Work out the violations that leave the duality gap within the tolerance, or the solve exact."""
        cdef Py_ssize_t i
        cdef double gap = tolerance * self.quadratic.total_squares / 2
        cdef double l1_share = tolerance / 20, l2_share = 0, allowed
        cdef TermPenalty* penalty
        if not self.exact:
            l1_share = min(gap / (3 * l1_total), sqrt(tolerance) / 2)
            l2_share = gap / (50 * self.hessian.count)
        for i in range(self.hessian.count):
            penalty = &self.penalties[self.hessian.terms[i]]
            allowed = (penalty.rounding / 16 + l1_share * penalty.l1) ** 2
            allowed += 0 if penalty.l1 else l2_share * penalty.l2
            self.solver.allowed[self.hessian.terms[i]] = allowed
        self.solver.allowed[self.quadratic.size] = INFINITY

    cdef double projected_length(self, double unblocked) noexcept nogil:
        """How far to go with each term stopped at its breakpoint. 0 if the first one should stop all."""
        cdef Py_ssize_t i, term
        cdef double removed = 0, slope, curvature, length, gain = self.hessian.dot(self.violations, self.step)
        for i in range(self.hessian.count):
            term = self.hessian.terms[i]
            self.direction[term] = self.stopped(term, 1) - self.coefs[term]
            removed += self.gram_form.diagonal[term] * (self.direction[term] - self.step[term]) ** 2
        if removed < gain / 10:
            return 1
        slope = self.hessian.dot(self.violations, self.direction)
        curvature = self.hessian.multiply(self.direction, self.image)
        length = min(slope / curvature, 1.0)
        length = 1 if length > 0.7 else length
        gain *= max(unblocked * (2 - unblocked), 0.3)
        return length if slope > 0 and length * (2 * slope - length * curvature) > gain else 0

    cdef bint search_line(self, double length) noexcept nogil:
        """Move towards the coefficients in `direction`. True if the first length stood.

        The step holds the disjoint terms' signs fixed, so it overshoots if many of them change.
        """
        cdef double low = 0, high = length, low_slope = self.slope(), high_slope = 0, slope, end
        cdef double flat = 0.3 * abs(low_slope)
        cdef Py_ssize_t i, term, trial = 0
        for i in range(self.hessian.count):
            term = self.hessian.terms[i]
            flat += self.penalties[term].rounding * abs(self.direction[term] - self.start[term])
        for trial in range(MOST_TRIALS):
            for i in range(self.hessian.count):
                term = self.hessian.terms[i]
                end = self.direction[term]
                self.coefs[term] = end - (1 - length) * (end - self.start[term])
            self.gram_form.sweep(self.penalties)
            slope = self.slope()
            if slope >= -flat and (trial == 0 or slope <= flat) or not low_slope > 0:
                break
            if slope > 0:
                low, low_slope = length, slope
            else:
                high, high_slope = length, slope
            length = low + (high - low) * min(max(low_slope / (low_slope - high_slope), 0.1), 0.9)
        return trial == 0

    cdef double slope(self) noexcept nogil:
        """How fast the objective falls along the line, on which no term changes its sign."""
        cdef Py_ssize_t i, term
        cdef double total = 0, pull
        cdef TermPenalty* penalty
        for i in range(self.hessian.count):
            term = self.hessian.terms[i]
            penalty = &self.penalties[term]
            pull = penalty.l2 * self.coefs[term] + copysign(penalty.l1, self.start[term])
            total += (self.gram_form.uncentred[term] - pull) * (self.direction[term] - self.start[term])
        return total
