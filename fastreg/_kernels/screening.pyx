"""Checks the terms that a working set left out."""


def to_entry_alphas(double[:, ::1] slopes, const double[::1] rising, const double[::1] falling):
    """slopes = maximum(slopes * rising, slopes * falling), without temporaries."""
    cdef Py_ssize_t row, term
    with nogil:
        for row in range(slopes.shape[0]):
            for term in range(slopes.shape[1]):
                slopes[row, term] = max(slopes[row, term] * rising[term], slopes[row, term] * falling[term])
