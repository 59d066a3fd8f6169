"""The path solver: every lasso and elastic-net fit, on any kind of data, is this loop.

It minimises  P(b) = |r|^2 / 2 + sum(l1 |b| + l2 b^2 / 2)  within bounds, where r = y - Z b.

Count the l2 part as extra rows of the quadratic, so that the squares are S = |r|^2 + sum(l2 b^2) and the
negative gradient is g = Z'r - l2 b. That longer residual, times any dual scale t, has the duality gap

    (1 - t)^2 S / 2  +  sum(l1 |b| - t g b + reach * max(t |g| - l1, 0)),

where `reach` is the distance from zero to the bound on the side that g points to. The gap is finite when
t |g| <= l1 wherever there is no such bound, and it is never less than the distance of P from its minimum.
Without l1 parts or bounds, the residual r alone is a better dual point, with the gap sum(g^2 / l2) / 2.
"""

import numpy as np

from fastreg._kernels.descent import FactoredDescent, IterativeDescent
from fastreg._kernels.elimination import EliminatingDescent

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, sqrt
from libc.string cimport memcpy

from fastreg._base.control cimport Control, Scratch
from fastreg._kernels.descent cimport Descent
from fastreg._kernels.quadratic cimport GramQuadratic, Quadratic, ResidualQuadratic
from fastreg._kernels.coordinate cimport TermPenalty, clip, kkt_violation, capped_step

cdef double ROUNDING = 64 * DBL_EPSILON
GRADIENT_ROUNDING = ROUNDING
cdef double CLOSE_FIT = 1e-4  # residual squares, as a share of the target's
CLOSE_FIT_SHARE = CLOSE_FIT
cdef double LONGEST_STRIDE = 0.6  # alpha falls to no less than this share of itself in one solve
cdef double LARGEST_PENALTY = 1e300  # an infinite one would make NaN of a zero coefficient
cdef double WAYPOINT_TOLERANCE = 1e-3
cdef Py_ssize_t PREDICTING_ROUNDS = 3  # later rounds always lower the objective, so no solve can cycle
cdef Py_ssize_t POLISHING_ROUNDS = 30
cdef Py_ssize_t PATIENCE = 100  # rounds in which neither the objective nor the gap reaches a new low


cdef Descent descent_for(Quadratic quadratic, Control control, bint polishes):
    if isinstance(quadratic, GramQuadratic):
        return FactoredDescent(quadratic, control)
    if isinstance(quadratic, ResidualQuadratic):
        return IterativeDescent(quadratic, control)
    return EliminatingDescent(quadratic, control, polishes)


@cython.final
cdef class PathSolver:
    """Solves one problem, or a stack that share their bounds.

    `penalty` is l1 and l2 at alpha 1, with a row for each problem of a stack, and the lower and upper bounds.
    `stopping` is a `Stopping`.
    """

    cdef Quadratic quadratic
    cdef double* coefs  # the quadratic's, as is neg_gradient
    cdef double* neg_gradient
    cdef Descent descent
    cdef Control control
    cdef TermPenalty* penalties
    cdef const double[:, ::1] l1, l2
    cdef const double[::1] lower, upper
    cdef const double[::1] known_alphas
    cdef const double[:, ::1] known_coefs
    cdef double tol
    cdef Py_ssize_t max_rounds, problem
    cdef Scratch scratch
    cdef double* norms
    cdef double* earlier_coefs
    cdef double* earlier_tracked
    cdef double alpha, earlier_alpha
    cdef bint has_breakpoints
    # About the current coefficients.
    cdef double gap, objective, residual_squares
    cdef bint optimal
    cdef Py_ssize_t rounds

    def __init__(self, Quadratic quadratic, penalty, stopping, Control control):
        self.coefs, self.neg_gradient = quadratic.coefs, quadratic.neg_gradient
        self.quadratic, self.control = quadratic, control
        self.tol, self.max_rounds, polishes = stopping
        l1, l2, self.lower, self.upper = penalty
        self.l1, self.l2 = (l1, l2) if l1.ndim == 2 else (l1[None], l2[None])
        self.descent = descent_for(quadratic, control, polishes)
        self.penalties = self.descent.penalties
        self.scratch = Scratch()
        self.norms = self.scratch.doubles(2 * quadratic.size + quadratic.n_tracked)
        self.earlier_coefs = self.norms + quadratic.size
        self.earlier_tracked = self.earlier_coefs + quadratic.size

    def solve(self, const double[::1] alphas, known_alphas=None, known_coefs=None):
        """Coefficients, relative gap, residual squares and rounds: a row for each problem and alpha.

        The alphas must fall. The path continues from known solutions, if it is given any.
        """
        self.known_alphas, self.known_coefs = known_alphas, known_coefs
        return self.run(alphas, None)

    def refit(self, const double[:, :, ::1] selected):
        """The same for unpenalised fits, each on the terms that are non-zero in one row of `selected`."""
        return self.run(np.zeros(selected.shape[1]), selected)

    cdef run(self, const double[::1] alphas, const double[:, :, ::1] selected):
        cdef Py_ssize_t problem, point, row, n_problems = self.l1.shape[0], n_points = alphas.shape[0]
        coefs = np.zeros((n_problems * n_points, self.quadratic.size))
        figures, rounds = np.zeros((2, len(coefs))), np.zeros(len(coefs), dtype=np.intp)
        cdef Py_ssize_t[::1] round_view = rounds
        cdef double[:, ::1] coef_view = coefs, figure_view = figures
        with nogil:
            for problem in range(n_problems):
                self.select(problem)
                if selected is None:
                    self.begin(alphas[0])
                for point in range(n_points):
                    if self.control.cancelled:
                        break
                    if selected is None:
                        self.walk_to(alphas[point])
                    else:
                        self.refit_terms(&selected[problem, point, 0])
                    row = problem * n_points + point
                    memcpy(&coef_view[row, 0], self.coefs, self.quadratic.size * sizeof(double))
                    figure_view[0, row], figure_view[1, row] = self.gap, self.residual_squares
                    round_view[row] = self.rounds
                    self.control.steps_done += 1
        return coefs, figures[0], figures[1], rounds

    cdef void select(self, Py_ssize_t problem) noexcept nogil:
        cdef Py_ssize_t term
        self.problem = problem
        self.quadratic.select(problem)
        if problem:
            self.descent.forget()
        for term in range(self.quadratic.size):
            self.norms[term] = sqrt(self.quadratic.hessian_diagonal[term])

    cdef void place(self, const double* coefs, bint fix_zeros) noexcept nogil:
        """Start from these coefficients, or from zero. Terms that cannot move are bounded at zero."""
        cdef Py_ssize_t term
        cdef double coef
        cdef bint fixed
        self.has_breakpoints = False
        for term in range(self.quadratic.size):
            coef = 0 if coefs == NULL else coefs[term]
            fixed = not self.norms[term] > 0 or self.quadratic.total_squares == 0 or (fix_zeros and coef == 0)
            self.penalties[term].lower = 0 if fixed else self.lower[term]
            self.penalties[term].upper = 0 if fixed else self.upper[term]
            self.coefs[term] = clip(coef, self.penalties[term].lower, self.penalties[term].upper)
            if self.lower[term] < self.upper[term]:
                self.has_breakpoints |= self.l1[self.problem, term] > 0
                self.has_breakpoints |= min(self.upper[term], -self.lower[term]) < INFINITY
        self.quadratic.refresh()
        self.estimate_rounding()

    cdef void begin(self, double first_alpha) noexcept nogil:
        cdef Py_ssize_t term, known
        self.alpha = self.earlier_alpha = first_alpha
        if self.known_alphas is not None:
            self.alpha = self.known_alphas[0]
            for known in range(self.known_alphas.shape[0]):
                self.extrapolate(0)
                self.place(&self.known_coefs[known, 0], False)
                self.set_alpha(self.known_alphas[known])
            return
        # A cold start begins at the alpha where the first term enters.
        self.place(NULL, False)
        for term in range(self.quadratic.size):
            if self.l1[self.problem, term] > 0 and self.lower[term] < self.upper[term]:
                self.alpha = max(self.alpha, abs(self.neg_gradient[term]) / self.l1[self.problem, term])
        self.earlier_alpha = self.alpha

    cdef void refit_terms(self, const double* coefs) noexcept nogil:
        self.place(coefs, True)
        self.set_alpha(0)
        self.rounds = 0
        self.converge(self.tol, POLISHING_ROUNDS)

    cdef void walk_to(self, double alpha) noexcept nogil:
        """Reach alpha through waypoints, so that few terms enter or leave in any one solve."""
        cdef double lowest_waypoint = max(alpha, 1e-8 * self.alpha) if self.has_breakpoints else INFINITY
        self.rounds = 0
        while self.alpha * LONGEST_STRIDE > lowest_waypoint and 2 * self.rounds + 1 < self.max_rounds:
            self.extrapolate_to(self.alpha * LONGEST_STRIDE)
            self.converge(max(self.tol, WAYPOINT_TOLERANCE), 0)
        self.extrapolate_to(alpha)
        self.converge(self.tol, POLISHING_ROUNDS)

    cdef void set_alpha(self, double alpha) noexcept nogil:
        cdef Py_ssize_t term
        self.earlier_alpha, self.alpha = self.alpha, alpha
        for term in range(self.quadratic.size):
            self.penalties[term].l1 = min(alpha * self.l1[self.problem, term], LARGEST_PENALTY)
            self.penalties[term].l2 = min(alpha * self.l2[self.problem, term], LARGEST_PENALTY)

    cdef void extrapolate_to(self, double alpha) noexcept nogil:
        """Continue the line through the last two solutions: the lasso path is piecewise linear."""
        cdef double stride = self.earlier_alpha - self.alpha, earlier, stopped
        cdef double ratio = min((self.alpha - alpha) / stride, 2.0) if stride > 0 else 0
        cdef Py_ssize_t term
        self.set_alpha(alpha)
        self.extrapolate(ratio)
        for term in range(self.quadratic.size):
            earlier = self.earlier_coefs[term]
            if self.coefs[term] != earlier:
                stopped = 0
                if earlier != 0:
                    stopped = capped_step(earlier, self.coefs[term] - earlier, &self.penalties[term])
                if stopped == 0 or not self.penalties[term].lower < stopped < self.penalties[term].upper:
                    self.quadratic.move(term, stopped)

    cdef void extrapolate(self, double ratio) noexcept nogil:
        extend_line(self.coefs, self.earlier_coefs, self.quadratic.size, ratio)
        extend_line(self.quadratic.tracked, self.earlier_tracked, self.quadratic.n_tracked, ratio)

    cdef void converge(self, double tol, Py_ssize_t polishing_rounds) noexcept nogil:
        """Descend until the gap is within tol, and then for a few more rounds towards the optimum."""
        cdef double lowest_objective = INFINITY, lowest_gap = INFINITY
        cdef Py_ssize_t stalled = 0, first_round = self.rounds
        self.descent.begin()
        while stalled < PATIENCE and not self.control.cancelled:
            self.descent.improve(tol, self.rounds - first_round < PREDICTING_ROUNDS)
            self.rounds += 1
            self.measure()
            if self.rounds >= self.max_rounds:
                return
            if self.gap <= tol:
                if self.optimal or polishing_rounds == 0 or not self.is_worth_polishing(tol):
                    return
                polishing_rounds -= 1
            stalled = 0 if self.objective < lowest_objective or self.gap < lowest_gap else stalled + 1
            lowest_objective, lowest_gap = min(lowest_objective, self.objective), min(lowest_gap, self.gap)

    cdef bint is_worth_polishing(self, double tol) noexcept nogil:
        """Exact rounds always are; others, if the fit is so close that tol is large beside its residuals."""
        return self.descent.exact or (
            self.gap * CLOSE_FIT * self.quadratic.total_squares > tol * self.residual_squares
        )

    cdef void estimate_rounding(self) noexcept nogil:
        """Bound the rounding error in each term's gradient, from the size of the products that it sums."""
        cdef Py_ssize_t term
        cdef double magnitude = sqrt(self.quadratic.total_squares)
        for term in range(self.quadratic.size):
            magnitude += self.norms[term] * abs(self.coefs[term])
        for term in range(self.quadratic.size):
            self.penalties[term].rounding = ROUNDING * magnitude * self.norms[term]

    cdef void measure(self) noexcept nogil:
        """Set `gap` by the formula above, relative to the objective at zero; `objective`; `optimal`."""
        cdef double squares = self.quadratic.refresh(), dual_scale = 1, l1_total = 0, gap = 0
        cdef double coef, neg_gradient, reach, excess, rounding = 0, slack = self.tol / 10
        cdef Py_ssize_t term
        cdef TermPenalty* penalty
        self.estimate_rounding()
        self.residual_squares, self.optimal = squares, True
        for term in range(self.quadratic.size):
            penalty, coef = &self.penalties[term], self.coefs[term]
            neg_gradient = self.neg_gradient[term] - penalty.l2 * coef
            if abs(neg_gradient) > penalty.l1 + penalty.rounding:
                if (penalty.upper if neg_gradient > 0 else -penalty.lower) == INFINITY:
                    dual_scale = min(dual_scale, (penalty.l1 + penalty.rounding) / abs(neg_gradient))
            elif coef == 0:
                continue
            excess = abs(kkt_violation(coef, self.neg_gradient[term], penalty))
            if excess > penalty.rounding + slack * penalty.l1:
                self.optimal = False
        for term in range(self.quadratic.size):
            penalty, coef = &self.penalties[term], self.coefs[term]
            neg_gradient = dual_scale * (self.neg_gradient[term] - penalty.l2 * coef)
            squares += penalty.l2 * coef * coef
            l1_total += penalty.l1 * abs(coef)
            rounding += penalty.rounding * abs(coef)
            # After a Newton step, a term that is optimal to within rounding counts in `rounding` alone.
            excess = penalty.l1 * abs(coef) - neg_gradient * coef
            if not (self.descent.exact and abs(excess) <= penalty.rounding * abs(coef)):
                gap += excess
            excess = abs(neg_gradient) - penalty.l1
            if excess > penalty.rounding:
                reach = penalty.upper if neg_gradient > 0 else -penalty.lower
                gap += reach * excess if reach < INFINITY else 0
        gap += (1 - dual_scale) * (1 - dual_scale) * squares / 2
        self.objective = squares / 2 + l1_total
        if not self.has_breakpoints:
            gap = min(gap, self.ridge_gap())
        self.gap = 0 if gap <= 0 else gap / (self.quadratic.total_squares / 2)
        # With huge coefficients that cancel, the gradient is all rounding error, and proves nothing.
        if rounding > 0:
            self.gap += (rounding / self.quadratic.total_squares) ** 2

    cdef double ridge_gap(self) noexcept nogil:
        cdef double gap = 0, excess
        cdef Py_ssize_t term
        cdef TermPenalty* penalty
        for term in range(self.quadratic.size):
            penalty = &self.penalties[term]
            excess = abs(kkt_violation(self.coefs[term], self.neg_gradient[term], penalty)) - penalty.rounding
            gap += excess * excess / penalty.l2 if excess > 0 else 0
        return gap / 2


cdef void extend_line(double* current, double* earlier, Py_ssize_t size, double ratio) noexcept nogil:
    """current, earlier = current + ratio * (current - earlier), current"""
    cdef Py_ssize_t i
    cdef double value
    if ratio == 0:
        memcpy(earlier, current, size * sizeof(double))
        return
    for i in range(size):
        value = current[i]
        current[i] += ratio * (value - earlier[i])
        earlier[i] = value
