"""One round of descent: coordinate steps choose the active set, then one linear system moves all of it.

With the signs of the active terms fixed, and the others held at zero or at a bound, the objective is a
plain quadratic, on which coordinate descent alone would converge slowly if the terms are correlated.
A breakpoint is a value at which a coefficient leaves the active set: zero, or one of its bounds.
"""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.string cimport memcpy, memmove, memset

from fastreg._kernels.blas cimport add_scaled, dot, entry
from fastreg._kernels.factor cimport CholeskyFactor
from fastreg._kernels.quadratic cimport GramQuadratic, ResidualQuadratic
from fastreg._kernels.coordinate cimport (
    capped_step, coordinate_minimum, is_active, kkt_violation, next_breakpoint,
)

# This share of the diagonal is added inside the factor, not to the objective. It keeps duplicate columns
# and full sets of dummies factorable: a step along their flat direction runs until a term drops out.
cdef double DAMPING = 1e-12
cdef double NEAR_COPY = 0.98  # a squared correlation
cdef Py_ssize_t MOST_STEPS = 60
cdef Py_ssize_t ENTRANTS_FOR_A_SWEEP = 20
cdef Py_ssize_t MOST_SWEEPS = 20


cdef class Descent:
    def __init__(self, Quadratic quadratic, Control control, Py_ssize_t n_further_terms=0):
        cdef Py_ssize_t size = quadratic.size + n_further_terms
        self.quadratic, self.control, self.scratch = quadratic, control, Scratch()
        self.coefs, self.neg_gradient = quadratic.coefs, quadratic.neg_gradient
        self.penalties = <TermPenalty*>self.scratch.allocate(size, sizeof(TermPenalty))
        self.violations = self.scratch.doubles(4 * size)
        self.preconditioned = self.violations + size
        self.direction = self.preconditioned + size
        self.image = self.direction + size

    cdef void forget(self) noexcept nogil:
        """Prepare for an unrelated problem."""

    cdef void begin(self) noexcept nogil:
        """Prepare for the first round at other penalties or coefficients."""

    cdef void improve(self, double tolerance, bint predict_drops) noexcept nogil:
        """Lower the objective, unless `predict_drops` mispredicts. The quadratic then needs a refresh."""

    cdef void update(self, Py_ssize_t term, double neg_gradient) noexcept nogil:
        """One step of coordinate descent."""
        cdef double curvature = self.quadratic.hessian_diagonal[term]
        cdef double correlation = neg_gradient + curvature * self.coefs[term]
        self.quadratic.move(term, coordinate_minimum(correlation, curvature, &self.penalties[term]))

    cdef bint has_converged(self, const Py_ssize_t* terms, Py_ssize_t count, double tolerance) noexcept nogil:
        """Whether the remaining KKT violations are too small to matter to the duality gap."""
        cdef Py_ssize_t i
        cdef TermPenalty* penalty
        for i in range(count):
            penalty = &self.penalties[terms[i]]
            if abs(self.violations[i]) > penalty.rounding / 4 + tolerance * penalty.l1:
                return False
        return True


@cython.final
cdef class FactoredDescent(Descent):
    """Minimises over the active set with a Cholesky factor that is kept along the path.

    For the lasso that is one solve. The elastic net's diagonal moves with alpha, so there the factor
    preconditions conjugate gradients until the extra steps have cost as much as a new factor would.
    """

    cdef GramQuadratic gram_form
    cdef CholeskyFactor factor
    cdef char* in_factor
    cdef bint has_near_copies  # whether one has been seen, while looking for exact copies
    cdef Py_ssize_t* waiting  # the terms that want to enter
    cdef double* factored_image  # (the factored matrix) @ direction

    def __init__(self, GramQuadratic quadratic, Control control):
        super().__init__(quadratic, control)
        self.gram_form, self.factor, self.exact = quadratic, quadratic.factor, True
        self.in_factor = <char*>memset(self.scratch.allocate(quadratic.size, 1), 0, quadratic.size)
        self.factored_image = self.scratch.doubles(quadratic.size)
        self.waiting = self.scratch.indices(quadratic.size)
        for i in range(self.factor.size):
            self.in_factor[self.factor.terms[i]] = True

    cdef void forget(self) noexcept nogil:
        self.factor.size = self.factor.extra_steps = 0
        memset(self.in_factor, 0, self.quadratic.size)

    cdef void improve(self, double tolerance, bint predict_drops) noexcept nogil:
        # Few entrants suit a short step along a path. A solve that is still going on needs them all.
        cdef bint is_choosy = predict_drops and self.has_near_copies
        cdef Py_ssize_t i, _, n_entrants = self.admit_best() if is_choosy else self.sweep(False)
        # When many terms enter at once, a few sweeps remove most of the wrong ones cheaply.
        for _ in range(min(n_entrants // ENTRANTS_FOR_A_SWEEP, MOST_SWEEPS)):
            if not self.control.cancelled:
                self.sweep(True)
        self.match_factor()
        for i in range(self.factor.size):
            self.violations[i] = self.violation_of(self.factor.terms[i])
        while self.descend_to_breakpoint(tolerance / 100, predict_drops) and not self.control.cancelled:
            pass

    cdef inline double violation_of(self, Py_ssize_t term) noexcept nogil:
        return kkt_violation(self.coefs[term], self.neg_gradient[term], &self.penalties[term])

    cdef inline bint would_move(self, Py_ssize_t term) noexcept nogil:
        return abs(self.violation_of(term)) > self.penalties[term].rounding

    cdef Py_ssize_t admit_best(self) noexcept nogil:
        """Coordinate steps for the terms that want to leave zero or a bound. Returns how many moved.

        The one that gains most goes first, and takes with it the gain of those that are nearly the same.
        """
        cdef Py_ssize_t i, term, best, n_left, count = 0, n_moved = 0
        cdef double gain, most
        for term in range(self.quadratic.size):
            if not is_active(self.coefs[term], &self.penalties[term]) and self.would_move(term):
                self.waiting[count], count = term, count + 1
        while count:
            best, most, n_left = -1, -1, 0
            for i in range(count):
                term = self.waiting[i]
                if self.would_move(term):
                    gain = self.violation_of(term) ** 2 / self.quadratic.hessian_diagonal[term]
                    if gain > most:
                        best, most = n_left, gain
                    self.waiting[n_left], n_left = term, n_left + 1
            if best < 0:
                break
            term, count = self.waiting[best], n_left - 1
            self.waiting[best] = self.waiting[count]
            if not self.has_earlier_copy(term):
                self.update(term, self.neg_gradient[term])
                n_moved += 1
        return n_moved

    cdef Py_ssize_t sweep(self, bint active_too) noexcept nogil:
        """The same in the terms' own order."""
        cdef Py_ssize_t term, n_moved = 0
        for term in range(self.quadratic.size):
            if active_too or not is_active(self.coefs[term], &self.penalties[term]):
                if self.would_move(term) and not self.has_earlier_copy(term):
                    self.update(term, self.neg_gradient[term])
                    n_moved += 1
        return n_moved

    cdef bint has_earlier_copy(self, Py_ssize_t term) noexcept nogil:
        """Whether an earlier copy of this column could enter in its place, at no higher penalty.

        The lasso is indifferent between copies, such as the two dummies of a two-level column. Always
        choosing the first makes the answer independent of rounding and of the route to it.
        """
        cdef const double* products = entry(self.gram_form.gram, term, 0)
        cdef const double* squares = self.quadratic.hessian_diagonal
        cdef TermPenalty* own = &self.penalties[term]
        cdef TermPenalty* other
        cdef Py_ssize_t copy
        cdef double threshold = (1 - 1e-12) * squares[term], near = NEAR_COPY * squares[term], rival
        if own.l2 > 0 or self.coefs[term] != 0:
            return False
        for copy in range(term):
            if products[copy] * products[copy] <= near * squares[copy]:
                continue
            self.has_near_copies = True
            if products[copy] * products[copy] > threshold * squares[copy]:
                other = &self.penalties[copy]
                rival = (abs(self.neg_gradient[copy]) - other.l1) * sqrt(squares[term] / squares[copy])
                if other.lower == -INFINITY and other.upper == INFINITY and other.l2 == 0:
                    if rival >= abs(self.neg_gradient[term]) - own.l1 - own.rounding / 2:
                        return True
        return False

    cdef void match_factor(self) noexcept nogil:
        """Make the factor hold exactly the active terms."""
        cdef Py_ssize_t i, term, size
        cdef const double* squares = self.quadratic.hessian_diagonal
        if self.factor.extra_steps > 2 + self.factor.size // 8:
            self.forget()
        for i in range(self.factor.size - 1, -1, -1):
            term = self.factor.terms[i]
            if not is_active(self.coefs[term], &self.penalties[term]):
                self.release(i)
        size = self.factor.size
        for term in range(self.quadratic.size):
            if not self.in_factor[term] and is_active(self.coefs[term], &self.penalties[term]):
                self.in_factor[term] = True
                self.factor.terms[size] = term
                self.factor.ridge[size] = self.penalties[term].l2 + DAMPING * squares[term]
                size += 1
        self.factor.extend(self.gram_form.gram, size - self.factor.size)

    cdef void release(self, Py_ssize_t position) noexcept nogil:
        self.in_factor[self.factor.terms[position]] = False
        self.factor.remove(position)

    cdef bint descend_to_breakpoint(self, double tolerance, bint predict_drops) noexcept nogil:
        """Run conjugate gradients on the active set. True if a term reached a breakpoint and left it."""
        cdef Py_ssize_t i, _step, blocker, size = self.factor.size
        cdef Py_ssize_t newest = size - size // 5 if predict_drops and size >= 64 else size
        cdef double decrement = INFINITY, previous, length
        cdef bint is_noise
        for _step in range(MOST_STEPS):
            if self.has_converged(self.factor.terms, size, tolerance if _step else 0):
                break
            self.factor.extra_steps += _step > 0
            memcpy(self.preconditioned, self.violations, size * sizeof(double))
            self.factor.solve(self.preconditioned, 0)
            previous, decrement = decrement, dot(size, self.violations, self.preconditioned)
            if not decrement > 0:
                break
            # Dependent terms turn rounding error into a long, flat direction, which conjugate gradients
            # would follow for ever. A plain damped step corrects the other directions all the same.
            is_noise = decrement <= self.rounding_along(self.preconditioned)
            length = decrement / self.next_direction(0 if is_noise else decrement / previous)
            length = min(length, 1.0) if is_noise else length
            blocker = self.ratio_test(self.coefs, 0, &length)
            if blocker >= newest and _step == 0 and length < 1:
                self.drop_entrants(newest, blocker, length)
                return True
            for i in range(size):
                self.advance(i, INFINITY if i == blocker else length)
            add_scaled(size, -length, self.image, self.violations)
            if self.release_stopped():
                return True
            if is_noise:
                break
        return False

    cdef double rounding_along(self, const double* direction) noexcept nogil:
        """How much of the objective's derivative along a direction may be rounding error."""
        cdef Py_ssize_t i
        cdef double total = 0
        for i in range(self.factor.size):
            total += self.penalties[self.factor.terms[i]].rounding * abs(direction[i])
        return total / 4

    cdef double next_direction(self, double momentum) noexcept nogil:
        """Set the next direction and its image under the Hessian; return the curvature along it.

        The Hessian differs from the factored matrix only on the diagonal, so no product is needed.
        """
        cdef Py_ssize_t i, size = self.factor.size
        cdef double surplus
        for i in range(size):
            if momentum == 0:
                self.direction[i], self.factored_image[i] = self.preconditioned[i], self.violations[i]
            else:
                self.direction[i] = self.preconditioned[i] + momentum * self.direction[i]
                self.factored_image[i] = self.violations[i] + momentum * self.factored_image[i]
            surplus = self.factor.ridge[i] - self.penalties[self.factor.terms[i]].l2
            self.image[i] = self.factored_image[i] - surplus * self.direction[i]
        # The floor is for a flat direction, whose curvature is only rounding error.
        return max(dot(size, self.direction, self.image),
                   1e-3 * dot(size, self.direction, self.factored_image))

    cdef Py_ssize_t ratio_test(
        self, const double* coefs, Py_ssize_t first, double* length
    ) noexcept nogil:
        """Cut the step at the first breakpoint. Returns the position of the term that reaches it, or -1."""
        cdef Py_ssize_t i, term, blocker = -1
        cdef double coef, reach, room
        cdef TermPenalty* penalty
        for i in range(first, self.factor.size):
            term = self.factor.terms[i]
            coef, penalty = coefs[term], &self.penalties[term]
            reach = length[0] * abs(self.direction[i])
            if reach < abs(coef) and penalty.lower < coef - reach and coef + reach < penalty.upper:
                continue  # the usual case, decided without a branch on the direction's sign
            room = abs(next_breakpoint(coef, self.direction[i], penalty) - coef)
            if room < reach:
                blocker, length[0] = i, room / abs(self.direction[i])
        return blocker

    cdef void drop_entrants(self, Py_ssize_t newest, Py_ssize_t blocker, double length) noexcept nogil:
        """Predict which new terms will hit a breakpoint, from the factor's trailing block, and drop them.

        Most terms that leave have only just entered. The trailing block alone says how they would move,
        so each costs a small solve here in place of one with the whole factor.
        """
        cdef double* predicted = self.factored_image
        cdef double* response = self.preconditioned
        cdef double* remaining = self.direction
        cdef Py_ssize_t i, term
        cdef double limit
        memcpy(predicted, self.coefs, self.quadratic.size * sizeof(double))
        while blocker >= 0:
            term = self.factor.terms[blocker]
            limit = next_breakpoint(self.coefs[term], remaining[blocker], &self.penalties[term])
            for i in range(newest, self.factor.size):
                predicted[self.factor.terms[i]] += length * remaining[i]
                remaining[i] *= 1 - length
                response[i] = i == blocker
            self.factor.solve(response, newest)
            add_scaled(self.factor.size - newest, -remaining[blocker] / response[blocker],
                       response + newest, remaining + newest)
            self.drop(blocker, limit)
            length = 1
            blocker = self.ratio_test(predicted, newest, &length)

    cdef void drop(self, Py_ssize_t position, double limit) noexcept nogil:
        """Set an active term to its breakpoint, and take it out of the active set."""
        cdef Py_ssize_t i, term = self.factor.terms[position]
        cdef const double* products = entry(self.gram_form.gram, term, 0)
        cdef double change = limit - self.coefs[term]
        self.coefs[term] = limit
        self.release(position)
        delete(self.violations, position, self.factor.size)
        delete(self.direction, position, self.factor.size)
        if change != 0:
            for i in range(self.factor.size):
                self.violations[i] -= change * products[self.factor.terms[i]]

    cdef inline void advance(self, Py_ssize_t position, double length) noexcept nogil:
        cdef Py_ssize_t term = self.factor.terms[position]
        self.coefs[term] = capped_step(
            self.coefs[term], length * self.direction[position], &self.penalties[term]
        )

    cdef bint release_stopped(self) noexcept nogil:
        cdef Py_ssize_t i, term, size = self.factor.size
        for i in range(size - 1, -1, -1):
            term = self.factor.terms[i]
            if not is_active(self.coefs[term], &self.penalties[term]):
                self.drop(i, self.coefs[term])
        return self.factor.size < size


cdef inline void delete(double* vector, Py_ssize_t position, Py_ssize_t new_size) noexcept nogil:
    memmove(vector + position, vector + position + 1, (new_size - position) * sizeof(double))


@cython.final
cdef class IterativeDescent(Descent):
    """For active sets too large to factor: sweeps, then conjugate gradients whose step is projected back.

    This is the pattern of Moré and Toraldo (1991). Many terms can leave the active set in one step.
    """

    cdef ResidualQuadratic row_form
    cdef Py_ssize_t* terms
    cdef Py_ssize_t count
    cdef double* diagonal
    cdef double* first_violations
    cdef double* step

    def __init__(self, ResidualQuadratic quadratic, Control control):
        super().__init__(quadratic, control)
        self.row_form = quadratic
        self.terms = self.scratch.indices(quadratic.size)
        self.diagonal = self.scratch.doubles(3 * quadratic.size)
        self.first_violations = self.diagonal + quadratic.size
        self.step = self.first_violations + quadratic.size

    cdef void improve(self, double tolerance, bint predict_drops) noexcept nogil:
        self.sweep()
        self.sweep()
        self.descend(False, 1e-2, tolerance)
        # The gap is finite only once the unpenalised terms are optimal to rounding error.
        self.descend(True, 0, 0)

    cdef void sweep(self) noexcept nogil:
        cdef Py_ssize_t term
        cdef double neg_gradient
        cdef TermPenalty* penalty
        for term in range(self.quadratic.size):
            neg_gradient, penalty = self.quadratic.neg_gradient_at(term), &self.penalties[term]
            if abs(kkt_violation(self.coefs[term], neg_gradient, penalty)) > penalty.rounding:
                self.update(term, neg_gradient)

    cdef void descend(self, bint unpenalised_only, double reduction, double tolerance) noexcept nogil:
        cdef Py_ssize_t term
        cdef double neg_gradient
        cdef TermPenalty* penalty
        self.count = 0
        for term in range(self.quadratic.size):
            penalty = &self.penalties[term]
            if is_active(self.coefs[term], penalty) and not (unpenalised_only and penalty.l1 > 0):
                self.terms[self.count] = term
                self.diagonal[self.count] = self.quadratic.hessian_diagonal[term] + penalty.l2
                neg_gradient = self.quadratic.neg_gradient_at(term)
                self.violations[self.count] = kkt_violation(self.coefs[term], neg_gradient, penalty)
                self.count += 1
        memcpy(self.first_violations, self.violations, self.count * sizeof(double))
        if self.find_step(reduction, tolerance):
            self.take_projected_step()

    cdef double curvature_along_direction(self) noexcept nogil:
        cdef Py_ssize_t i
        self.row_form.multiply(self.terms, self.count, self.direction, self.image)
        for i in range(self.count):
            self.image[i] += self.penalties[self.terms[i]].l2 * self.direction[i]
        return dot(self.count, self.direction, self.image)

    cdef bint find_step(self, double reduction, double tolerance) noexcept nogil:
        """Minimise over the active set, ignoring breakpoints, until the violations shrink by `reduction`."""
        cdef Py_ssize_t i, steps = 0
        cdef double decrement = INFINITY, previous, first = 0, curvature
        memset(self.step, 0, self.count * sizeof(double))
        memset(self.direction, 0, self.count * sizeof(double))
        while steps < MOST_STEPS * (1 if reduction else 10) and not self.control.cancelled:
            for i in range(self.count):
                self.preconditioned[i] = self.violations[i] / self.diagonal[i]
            previous, decrement = decrement, dot(self.count, self.violations, self.preconditioned)
            first = decrement if steps == 0 else first
            if decrement <= reduction**2 * first or self.has_converged(self.terms, self.count, tolerance):
                break
            for i in range(self.count):
                self.direction[i] = self.preconditioned[i] + decrement / previous * self.direction[i]
            curvature = self.curvature_along_direction()
            if not curvature > DAMPING * decrement:
                break
            add_scaled(self.count, decrement / curvature, self.direction, self.step)
            add_scaled(self.count, -decrement / curvature, self.image, self.violations)
            steps += 1
        return steps > 0

    cdef void take_projected_step(self) noexcept nogil:
        """Take the step with each term stopped at its breakpoint, backtracking until the objective falls."""
        cdef Py_ssize_t i, term, _attempt
        cdef double share = 1
        cdef double* proposal = self.preconditioned
        for _attempt in range(30):
            for i in range(self.count):
                term = self.terms[i]
                proposal[i] = capped_step(self.coefs[term], share * self.step[i], &self.penalties[term])
                self.direction[i] = proposal[i] - self.coefs[term]
            if dot(self.count, self.first_violations, self.direction) > self.curvature_along_direction() / 2:
                for i in range(self.count):
                    self.quadratic.move(self.terms[i], proposal[i])
                return
            share /= 3
