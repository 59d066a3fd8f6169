"""Checks on solutions that every fit makes, where NumPy's temporaries and overhead would show."""


def points_below(
    double share, const double[:] residual_squares, target_squares, term_squares, const double[:, :] coefs
):
    """The points where residual_squares < share * (target_squares + coefs**2 @ term_squares).

    In a batch, the squares of the target and of the terms differ from point to point.
    """
    cdef bint is_batch = term_squares.ndim == 2
    cdef const double[:, :] terms = term_squares if is_batch else term_squares[None]
    cdef Py_ssize_t point, term
    cdef double total
    points = []
    for point in range(coefs.shape[0]):
        total = target_squares[point] if is_batch else target_squares
        for term in range(coefs.shape[1]):
            total += coefs[point, term] * coefs[point, term] * terms[point * is_batch, term]
        if residual_squares[point] < share * total:
            points.append(point)
    return points


def to_entry_alphas(double[:, ::1] neg_gradients, const double[::1] rising, const double[::1] falling):
    """neg_gradients = maximum(neg_gradients * rising, neg_gradients * falling)"""
    cdef double value
    cdef Py_ssize_t row, term
    with nogil:
        for row in range(neg_gradients.shape[0]):
            for term in range(neg_gradients.shape[1]):
                value = neg_gradients[row, term]
                neg_gradients[row, term] = max(value * rising[term], value * falling[term])
