from libc.math cimport INFINITY, copysign


# One term's penalty: l1 * abs(b) + l2 * b ** 2 / 2, for lower <= b <= upper.
cdef struct TermPenalty:
    double l1
    double l2
    double lower
    double upper
    double rounding  # the term's gradient is known to within this


cdef inline double clip(double value, double lower, double upper) noexcept nogil:
    return min(max(value, lower), upper)


cdef inline double coordinate_minimum(
    double correlation, double curvature, TermPenalty* penalty
) noexcept nogil:
    """Minimise along one coordinate: soft-threshold, shrink, then clip to the bounds."""
    cdef double magnitude = max(abs(correlation) - penalty.l1, 0.0) / (curvature + penalty.l2)
    return clip(copysign(magnitude, correlation), penalty.lower, penalty.upper)


cdef inline bint is_active(double coef, TermPenalty* penalty) noexcept nogil:
    """Whether the objective is smooth in this coefficient here."""
    return coef != 0 and penalty.lower < coef < penalty.upper


cdef inline bint is_free(double coef, TermPenalty* penalty) noexcept nogil:
    """The same, counting a zero that has no l1 penalty to hold it there."""
    return (coef != 0 or penalty.l1 == 0) and penalty.lower < coef < penalty.upper


cdef inline double kkt_violation(double coef, double neg_gradient, TermPenalty* penalty) noexcept nogil:
    """The objective's negative subgradient of least size: 0 if the coefficient is optimal given the rest."""
    cdef double net = neg_gradient - penalty.l2 * coef
    if coef == 0:
        net = copysign(max(abs(net) - penalty.l1, 0.0), net)
    else:
        net -= copysign(penalty.l1, coef)
    return 0 if coef == (penalty.upper if net > 0 else penalty.lower) else net


cdef inline double next_breakpoint(double coef, double direction, TermPenalty* penalty) noexcept nogil:
    """Zero or a bound: whichever an active coefficient reaches first in this direction."""
    if penalty.l1 > 0 and (coef > 0) != (direction > 0):
        return 0
    return penalty.upper if direction > 0 else penalty.lower


cdef inline double capped_step(double coef, double step, TermPenalty* penalty) noexcept nogil:
    if abs(step) < abs(coef):
        return clip(coef + step, penalty.lower, penalty.upper)
    cdef double limit = next_breakpoint(coef, step, penalty)
    return clip(coef + step, -INFINITY, limit) if step > 0 else clip(coef + step, limit, INFINITY)
