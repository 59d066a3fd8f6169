"""Checks the terms that a working set left out."""

import numpy as np


def entry_alphas(
    const double[:, ::1] slopes, const double[::1] l1, const double[::1] lower, const double[::1] upper
):
    """For each row of slopes, the alpha below which each term, now at zero, would want to move.

    It is 0 for a term that is blocked by a bound or has no l1 penalty to overcome.
    """
    levels = np.empty((slopes.shape[0], slopes.shape[1]))
    cdef double[:, ::1] out = levels
    cdef double[::1] rising = np.zeros(l1.shape[0]), falling = np.zeros(l1.shape[0])
    cdef Py_ssize_t row, term
    with nogil:
        for term in range(l1.shape[0]):
            if l1[term] > 0:
                rising[term] = 1 / l1[term] if upper[term] > 0 else 0
                falling[term] = -1 / l1[term] if lower[term] < 0 else 0
        for row in range(slopes.shape[0]):
            for term in range(l1.shape[0]):
                out[row, term] = max(slopes[row, term] * rising[term], slopes[row, term] * falling[term])
    return levels
