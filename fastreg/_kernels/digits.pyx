"""Whether residual squares have kept their digits. Every fit asks, and NumPy would slow a small one."""


def points_below(
    double share,
    const double[:] residual_squares,
    double target_squares,
    const double[:] term_squares,
    const double[:, :] coefs,
):
    """The points where residual_squares < share * (target_squares + coefs**2 @ term_squares)."""
    cdef Py_ssize_t point, term
    cdef double total
    points = []
    for point in range(coefs.shape[0]):
        total = target_squares
        for term in range(coefs.shape[1]):
            total += coefs[point, term] * coefs[point, term] * term_squares[term]
        if residual_squares[point] < share * total:
            points.append(point)
    return points
