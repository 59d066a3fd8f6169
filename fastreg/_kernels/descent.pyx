"""One round of descent: coordinate steps choose the free terms, then one linear system moves them all.

With the signs of the free terms fixed and the others held at zero or at a bound (a "face"), the
objective is a plain quadratic. Coordinate descent alone would crawl along its correlated directions.
"""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.string cimport memcpy, memmove, memset

from fastreg._kernels.blas cimport add_scaled, dot, entry
from fastreg._kernels.factor cimport Factor
from fastreg._kernels.loss cimport GramLoss, SparseLoss
from fastreg._kernels.penalty cimport coordinate_minimum, is_free, pull, stop_at_wall, wall

# This share of the diagonal is added inside the factor, not to the objective. It keeps duplicate columns
# and full sets of dummies factorable: a step along their flat direction runs until a term drops out.
cdef double DAMPING = 1e-12
cdef Py_ssize_t MOST_STEPS = 60
cdef Py_ssize_t ENTRANTS_FOR_A_SWEEP = 20
cdef Py_ssize_t MOST_SWEEPS = 20


cdef Descent descent_for(Loss loss, Control control):
    if isinstance(loss, GramLoss):
        return FactoredDescent(loss, control)
    return IterativeDescent(loss, control)


cdef class Descent:
    def __init__(self, Loss loss, Control control):
        self.loss, self.control, self.scratch = loss, control, Scratch()
        self.penalties = <Penalty*>self.scratch.allocate(loss.size, sizeof(Penalty))
        self.pulls = self.scratch.doubles(4 * loss.size)
        self.preconditioned = self.pulls + loss.size
        self.direction = self.preconditioned + loss.size
        self.image = self.direction + loss.size

    cdef void forget(self) noexcept nogil:
        """Prepare for an unrelated problem."""

    cdef void improve(self, double tolerance, bint bold) noexcept nogil:
        """Lower the objective, though a bold round may fail to. The loss needs a refresh afterwards."""

    cdef void update(self, Py_ssize_t term, double slope) noexcept nogil:
        """One step of coordinate descent."""
        cdef double curvature = self.loss.curvatures[term]
        cdef double correlation = slope + curvature * self.loss.coefs[term]
        self.loss.move(term, coordinate_minimum(correlation, curvature, &self.penalties[term]))

    cdef bint settled(self, const Py_ssize_t* terms, Py_ssize_t count, double tolerance) noexcept nogil:
        """Whether the remaining pulls are too small to matter to the duality gap."""
        cdef Py_ssize_t i
        cdef Penalty* penalty
        for i in range(count):
            penalty = &self.penalties[terms[i]]
            if abs(self.pulls[i]) > penalty.rounding / 4 + tolerance * penalty.l1:
                return False
        return True


@cython.final
cdef class FactoredDescent(Descent):
    """Solves each face with a Cholesky factor that is kept along the path.

    For the lasso that is one solve. The elastic net's diagonal moves with alpha, so there the factor
    preconditions conjugate gradients until the extra steps have cost as much as a new factor would.
    """

    cdef GramLoss gram_loss
    cdef Factor factor
    cdef char* in_factor
    cdef double* factored_image  # (the factored matrix) @ direction

    def __init__(self, GramLoss loss, Control control):
        super().__init__(loss, control)
        self.gram_loss, self.factor, self.exact = loss, loss.factor, True
        self.in_factor = <char*>memset(self.scratch.allocate(loss.size, 1), 0, loss.size)
        self.factored_image = self.scratch.doubles(loss.size)
        for i in range(self.factor.size):
            self.in_factor[self.factor.terms[i]] = True

    cdef void forget(self) noexcept nogil:
        self.factor.size = self.factor.extra_steps = 0
        memset(self.in_factor, 0, self.loss.size)

    cdef void improve(self, double tolerance, bint bold) noexcept nogil:
        cdef Py_ssize_t i, term, _
        # A crowd of entrants is thinned by sweeps far more cheaply than by meeting walls one at a time.
        for _ in range(min(self.step_along_terms(False) // ENTRANTS_FOR_A_SWEEP, MOST_SWEEPS)):
            if not self.control.cancelled:
                self.step_along_terms(True)
        self.match_factor()
        for i in range(self.factor.size):
            term = self.factor.terms[i]
            self.pulls[i] = pull(self.loss.coefs[term], self.loss.slopes[term], &self.penalties[term])
        while self.descend_to_wall(tolerance / 100, bold) and not self.control.cancelled:
            pass

    cdef Py_ssize_t step_along_terms(self, bint free_too) noexcept nogil:
        """Coordinate steps for the terms that want to leave zero or a bound. Returns how many moved."""
        cdef Py_ssize_t term, n_moved = 0
        cdef double coef, force
        for term in range(self.loss.size):
            coef = self.loss.coefs[term]
            if free_too or not is_free(coef, &self.penalties[term]):
                force = pull(coef, self.loss.slopes[term], &self.penalties[term])
                if abs(force) > self.penalties[term].rounding and not self.has_earlier_twin(term):
                    self.update(term, self.loss.slopes[term])
                    n_moved += 1
        return n_moved

    cdef bint has_earlier_twin(self, Py_ssize_t term) noexcept nogil:
        """Whether an earlier copy of this column can do its work at no higher price.

        The lasso is indifferent between copies, such as the two dummies of a two-level column. Always
        choosing the first makes the answer independent of rounding and of the route to it.
        """
        cdef const double* products = entry(self.gram_loss.gram, term, 0)
        cdef const double* curvatures = self.loss.curvatures
        cdef Penalty* own = &self.penalties[term]
        cdef Penalty* other
        cdef Py_ssize_t twin
        cdef double threshold = (1 - 1e-12) * curvatures[term], rival
        if own.l2 > 0 or self.loss.coefs[term] != 0:
            return False
        for twin in range(term):
            if products[twin] * products[twin] > threshold * curvatures[twin]:
                other = &self.penalties[twin]
                rival = (abs(self.loss.slopes[twin]) - other.l1) * sqrt(curvatures[term] / curvatures[twin])
                if other.lower == -INFINITY and other.upper == INFINITY and other.l2 == 0:
                    if rival >= abs(self.loss.slopes[term]) - own.l1 - own.rounding / 2:
                        return True
        return False

    cdef void match_factor(self) noexcept nogil:
        """Make the factor hold exactly the free terms."""
        cdef Py_ssize_t i, term, size
        if self.factor.extra_steps > 2 + self.factor.size // 8:
            self.forget()
        for i in range(self.factor.size - 1, -1, -1):
            term = self.factor.terms[i]
            if not is_free(self.loss.coefs[term], &self.penalties[term]):
                self.release(i)
        size = self.factor.size
        for term in range(self.loss.size):
            if not self.in_factor[term] and is_free(self.loss.coefs[term], &self.penalties[term]):
                self.in_factor[term] = True
                self.factor.terms[size] = term
                self.factor.ridge[size] = self.penalties[term].l2 + DAMPING * self.loss.curvatures[term]
                size += 1
        self.factor.extend(self.gram_loss.gram, size - self.factor.size)

    cdef void release(self, Py_ssize_t position) noexcept nogil:
        self.in_factor[self.factor.terms[position]] = False
        self.factor.remove(position)

    cdef bint descend_to_wall(self, double tolerance, bint bold) noexcept nogil:
        """Run conjugate gradients on the face. True when a term met a wall and left it."""
        cdef Py_ssize_t i, _step, blocker, size = self.factor.size
        cdef Py_ssize_t newest = size - size // 5 if bold and size >= 64 else size
        cdef double alignment = INFINITY, previous, length
        cdef bint is_noise
        for _step in range(MOST_STEPS):
            if self.settled(self.factor.terms, size, tolerance if _step else 0):
                break
            self.factor.extra_steps += _step > 0
            memcpy(self.preconditioned, self.pulls, size * sizeof(double))
            self.factor.solve(self.preconditioned, 0)
            previous, alignment = alignment, dot(size, self.pulls, self.preconditioned)
            if not alignment > 0:
                break
            # Dependent terms turn rounding error into a long, flat direction, which conjugate gradients
            # would follow for ever. A plain damped step corrects the other directions all the same.
            is_noise = alignment <= self.rounding_along(self.preconditioned)
            length = alignment / self.turn(0 if is_noise else alignment / previous)
            length = min(length, 1.0) if is_noise else length
            blocker = self.shorten_to_wall(self.loss.coefs, 0, &length)
            if blocker >= newest and _step == 0 and length < 1:
                self.drop_doomed_terms(newest, blocker, length)
                return True
            for i in range(size):
                self.advance(i, INFINITY if i == blocker else length)
            add_scaled(size, -length, self.image, self.pulls)
            if self.release_stopped():
                return True
            if is_noise:
                break
        return False

    cdef double rounding_along(self, const double* direction) noexcept nogil:
        """How much of the objective's slope along a direction in the face may be rounding error."""
        cdef Py_ssize_t i
        cdef double total = 0
        for i in range(self.factor.size):
            total += self.penalties[self.factor.terms[i]].rounding * abs(direction[i])
        return total / 4

    cdef double turn(self, double momentum) noexcept nogil:
        """Set the next direction and its image under the Hessian; return the curvature along it.

        The Hessian differs from the factored matrix only on the diagonal, so no product is needed.
        """
        cdef Py_ssize_t i, size = self.factor.size
        cdef double surplus
        for i in range(size):
            if momentum == 0:
                self.direction[i], self.factored_image[i] = self.preconditioned[i], self.pulls[i]
            else:
                self.direction[i] = self.preconditioned[i] + momentum * self.direction[i]
                self.factored_image[i] = self.pulls[i] + momentum * self.factored_image[i]
            surplus = self.factor.ridge[i] - self.penalties[self.factor.terms[i]].l2
            self.image[i] = self.factored_image[i] - surplus * self.direction[i]
        # Along a flat direction the first figure is rounding error.
        return max(dot(size, self.direction, self.image),
                   1e-3 * dot(size, self.direction, self.factored_image))

    cdef Py_ssize_t shorten_to_wall(
        self, const double* coefs, Py_ssize_t first, double* length
    ) noexcept nogil:
        """Cut the step at the first wall, and return the position of the term that meets it, or -1."""
        cdef Py_ssize_t i, term, blocker = -1
        cdef double coef, reach, room
        cdef Penalty* penalty
        for i in range(first, self.factor.size):
            term = self.factor.terms[i]
            coef, penalty = coefs[term], &self.penalties[term]
            reach = length[0] * abs(self.direction[i])
            if reach < abs(coef) and penalty.lower < coef - reach and coef + reach < penalty.upper:
                continue  # the usual case, settled without a branch on the direction's sign
            room = abs(wall(coef, self.direction[i], penalty) - coef)
            if room < reach:
                blocker, length[0] = i, room / abs(self.direction[i])
        return blocker

    cdef void drop_doomed_terms(self, Py_ssize_t newest, Py_ssize_t blocker, double length) noexcept nogil:
        """Rehearse the descent on the newest terms alone, and drop each one that meets a wall.

        Most walls are met by terms that have just entered. They lie in the factor's last corner, which
        by itself tells how they would move, so one costs a small solve here in place of a whole one.
        """
        cdef double* rehearsed = self.factored_image
        cdef double* response = self.preconditioned
        cdef double* remaining = self.direction
        cdef Py_ssize_t i, term
        cdef double limit
        memcpy(rehearsed, self.loss.coefs, self.loss.size * sizeof(double))
        while blocker >= 0:
            term = self.factor.terms[blocker]
            limit = wall(self.loss.coefs[term], remaining[blocker], &self.penalties[term])
            for i in range(newest, self.factor.size):
                rehearsed[self.factor.terms[i]] += length * remaining[i]
                remaining[i] *= 1 - length
                response[i] = i == blocker
            self.factor.solve(response, newest)
            add_scaled(self.factor.size - newest, -remaining[blocker] / response[blocker],
                       response + newest, remaining + newest)
            self.drop(blocker, limit)
            length = 1
            blocker = self.shorten_to_wall(rehearsed, newest, &length)

    cdef void drop(self, Py_ssize_t position, double limit) noexcept nogil:
        """Put a free term at a wall and take it off the face."""
        cdef Py_ssize_t i, term = self.factor.terms[position]
        cdef const double* products = entry(self.gram_loss.gram, term, 0)
        cdef double change = limit - self.loss.coefs[term]
        self.loss.coefs[term] = limit
        self.release(position)
        delete(self.pulls, position, self.factor.size)
        delete(self.direction, position, self.factor.size)
        if change != 0:
            for i in range(self.factor.size):
                self.pulls[i] -= change * products[self.factor.terms[i]]

    cdef inline void advance(self, Py_ssize_t position, double length) noexcept nogil:
        cdef Py_ssize_t term = self.factor.terms[position]
        self.loss.coefs[term] = stop_at_wall(
            self.loss.coefs[term], length * self.direction[position], &self.penalties[term]
        )

    cdef bint release_stopped(self) noexcept nogil:
        cdef Py_ssize_t i, term, size = self.factor.size
        for i in range(size - 1, -1, -1):
            term = self.factor.terms[i]
            if not is_free(self.loss.coefs[term], &self.penalties[term]):
                self.drop(i, self.loss.coefs[term])
        return self.factor.size < size


cdef inline void delete(double* vector, Py_ssize_t position, Py_ssize_t new_size) noexcept nogil:
    memmove(vector + position, vector + position + 1, (new_size - position) * sizeof(double))


@cython.final
cdef class IterativeDescent(Descent):
    """For faces too large to factor: sweeps, then conjugate gradients whose step is projected back.

    This is the pattern of Moré and Toraldo (1991). Many terms can leave the face in one step.
    """

    cdef SparseLoss sparse_loss
    cdef Py_ssize_t* terms
    cdef Py_ssize_t count
    cdef double* diagonal
    cdef double* first_pulls
    cdef double* step

    def __init__(self, SparseLoss loss, Control control):
        super().__init__(loss, control)
        self.sparse_loss = loss
        self.terms = self.scratch.indices(loss.size)
        self.diagonal = self.scratch.doubles(3 * loss.size)
        self.first_pulls = self.diagonal + loss.size
        self.step = self.first_pulls + loss.size

    cdef void improve(self, double tolerance, bint bold) noexcept nogil:
        self.sweep()
        self.sweep()
        self.descend(False, 1e-2, tolerance)
        # The gap is finite only once the unpenalised terms are optimal to rounding error.
        self.descend(True, 0, 0)

    cdef void sweep(self) noexcept nogil:
        cdef Py_ssize_t term
        cdef double slope
        for term in range(self.loss.size):
            slope = self.loss.slope(term)
            if abs(pull(self.loss.coefs[term], slope, &self.penalties[term])) > self.penalties[term].rounding:
                self.update(term, slope)

    cdef void descend(self, bint unpenalised_only, double reduction, double tolerance) noexcept nogil:
        cdef Py_ssize_t term
        cdef Penalty* penalty
        self.count = 0
        for term in range(self.loss.size):
            penalty = &self.penalties[term]
            if is_free(self.loss.coefs[term], penalty) and not (unpenalised_only and penalty.l1 > 0):
                self.terms[self.count] = term
                self.diagonal[self.count] = self.loss.curvatures[term] + penalty.l2
                self.pulls[self.count] = pull(self.loss.coefs[term], self.loss.slope(term), penalty)
                self.count += 1
        memcpy(self.first_pulls, self.pulls, self.count * sizeof(double))
        if self.find_step(reduction, tolerance):
            self.take_projected_step()

    cdef double curvature_along_direction(self) noexcept nogil:
        cdef Py_ssize_t i
        self.sparse_loss.multiply(self.terms, self.count, self.direction, self.image)
        for i in range(self.count):
            self.image[i] += self.penalties[self.terms[i]].l2 * self.direction[i]
        return dot(self.count, self.direction, self.image)

    cdef bint find_step(self, double reduction, double tolerance) noexcept nogil:
        """Head for the face's minimum, ignoring its walls, until the pulls shrink by `reduction`."""
        cdef Py_ssize_t i, steps = 0
        cdef double alignment = INFINITY, previous, first = 0, curvature
        memset(self.step, 0, self.count * sizeof(double))
        memset(self.direction, 0, self.count * sizeof(double))
        while steps < MOST_STEPS * (1 if reduction else 10) and not self.control.cancelled:
            for i in range(self.count):
                self.preconditioned[i] = self.pulls[i] / self.diagonal[i]
            previous, alignment = alignment, dot(self.count, self.pulls, self.preconditioned)
            first = alignment if steps == 0 else first
            if alignment <= reduction * reduction * first or self.settled(self.terms, self.count, tolerance):
                break
            for i in range(self.count):
                self.direction[i] = self.preconditioned[i] + alignment / previous * self.direction[i]
            curvature = self.curvature_along_direction()
            if not curvature > DAMPING * alignment:
                break
            add_scaled(self.count, alignment / curvature, self.direction, self.step)
            add_scaled(self.count, -alignment / curvature, self.image, self.pulls)
            steps += 1
        return steps > 0

    cdef void take_projected_step(self) noexcept nogil:
        """Take the step with each term stopped at its wall, shortening it until the objective falls."""
        cdef Py_ssize_t i, term, _attempt
        cdef double share = 1
        cdef double* proposal = self.preconditioned
        for _attempt in range(30):
            for i in range(self.count):
                term = self.terms[i]
                proposal[i] = stop_at_wall(self.loss.coefs[term], share * self.step[i], &self.penalties[term])
                self.direction[i] = proposal[i] - self.loss.coefs[term]
            if dot(self.count, self.first_pulls, self.direction) > self.curvature_along_direction() / 2:
                for i in range(self.count):
                    self.loss.move(self.terms[i], proposal[i])
                return
            share /= 3
