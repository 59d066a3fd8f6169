"""Connected sets of levels, by union and find. SciPy's search would first sort the rows into a graph."""

import numpy as np


cdef inline Py_ssize_t root_of(Py_ssize_t* parents, Py_ssize_t node) noexcept nogil:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


def connected_sets(first, second):
    """For the levels of each of two `LabelColumn`s, a number from 0 that those linked by rows share."""
    cdef const Py_ssize_t[:] codes = first.codes, other_codes = second.codes
    cdef Py_ssize_t row, level, own, other, n_sets = second.n_levels
    cdef Py_ssize_t[::1] parents = np.arange(n_sets, dtype=np.intp)
    cdef Py_ssize_t[::1] partners = np.full(first.n_levels, -1, np.intp)
    with nogil:
        for row in range(codes.shape[0]):
            if partners[codes[row]] < 0:
                partners[codes[row]] = other_codes[row]
            own, other = root_of(&parents[0], partners[codes[row]]), root_of(&parents[0], other_codes[row])
            parents[max(own, other)] = min(own, other)
            n_sets -= own != other
            if n_sets == 1:  # so any partner will do for the levels that are still to come
                break
        for level in range(parents.shape[0]):
            parents[level] = root_of(&parents[0], level)
    sets = (np.cumsum(parents.base == np.arange(second.n_levels), dtype=np.intp) - 1)[parents.base]
    return sets[partners.base], sets
