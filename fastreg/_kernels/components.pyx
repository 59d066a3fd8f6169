"""Connected sets of levels, by union and find. SciPy's search would first sort the rows into a graph."""

import numpy as np


cdef inline Py_ssize_t root_of(Py_ssize_t* parents, Py_ssize_t node) noexcept nogil:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


def connected_sets(const Py_ssize_t[:] first, const Py_ssize_t[:] second, Py_ssize_t n_first, Py_ssize_t n_second):
    """For the levels of each of two columns, a number from 0 that those linked by any chain of rows share.

    Every level must occur.
    """
    cdef Py_ssize_t[::1] parents = np.arange(n_second, dtype=np.intp), partners = np.full(n_first, -1, np.intp)
    cdef Py_ssize_t row, level, own, other
    with nogil:
        for row in range(first.shape[0]):
            if partners[first[row]] < 0:
                partners[first[row]] = second[row]
            own, other = root_of(&parents[0], partners[first[row]]), root_of(&parents[0], second[row])
            parents[max(own, other)] = min(own, other)
        for level in range(n_second):
            parents[level] = root_of(&parents[0], level)
    sets = (np.cumsum(parents.base == np.arange(n_second), dtype=np.intp) - 1)[parents.base]
    return sets[partners.base], sets
