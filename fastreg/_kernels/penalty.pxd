from libc.math cimport INFINITY, copysign


# One term's penalty: l1 * abs(b) + l2 * b ** 2 / 2, for lower <= b <= upper.
cdef struct Penalty:
    double l1
    double l2
    double lower
    double upper
    double rounding  # the term's slope is known to within this


cdef inline double clip(double value, double lower, double upper) noexcept nogil:
    return min(max(value, lower), upper)


cdef inline double coordinate_minimum(double correlation, double curvature, Penalty* penalty) noexcept nogil:
    """Minimise along one coordinate: soft-threshold, shrink, then clip to the bounds."""
    cdef double magnitude = max(abs(correlation) - penalty.l1, 0.0) / (curvature + penalty.l2)
    return clip(copysign(magnitude, correlation), penalty.lower, penalty.upper)


cdef inline bint is_free(double coef, Penalty* penalty) noexcept nogil:
    """Whether the objective is smooth in this coefficient here."""
    return coef != 0 and penalty.lower < coef < penalty.upper


cdef inline double pull(double coef, double slope, Penalty* penalty) noexcept nogil:
    """The objective's downhill slope along a coefficient: 0 when it is optimal given the others."""
    cdef double net = slope - penalty.l2 * coef
    if coef == 0:
        net = copysign(max(abs(net) - penalty.l1, 0.0), net)
    else:
        net -= copysign(penalty.l1, coef)
    return 0 if coef == (penalty.upper if net > 0 else penalty.lower) else net


cdef inline double wall(double coef, double direction, Penalty* penalty) noexcept nogil:
    """The first kink or bound that a free coefficient meets in this direction."""
    if penalty.l1 > 0 and (coef > 0) != (direction > 0):
        return 0
    return penalty.upper if direction > 0 else penalty.lower


cdef inline double stop_at_wall(double coef, double step, Penalty* penalty) noexcept nogil:
    if abs(step) < abs(coef):
        return clip(coef + step, penalty.lower, penalty.upper)
    cdef double limit = wall(coef, step, penalty)
    return clip(coef + step, -INFINITY, limit) if step > 0 else clip(coef + step, limit, INFINITY)
