"""Rows that a level of their own fits exactly. Setting one aside can leave another level with a single row.

Such rows hang from the others like twigs. They would slow an iterative solve the most, and need none.
"""

import numpy as np

cimport cython


@cython.final
cdef class Singletons:
    """`levels` has each row's level in every column, numbered through all the columns."""

    cdef const int[:, ::1] levels
    cdef Py_ssize_t[::1] found, own_levels  # in the order that they were set aside

    def __init__(self, const int[:, ::1] levels, Py_ssize_t n_levels):
        # A level's count of rows, and their sum, which names the last one that is left.
        cdef long long[:, ::1] tallies = np.zeros((n_levels, 2), np.longlong)
        cdef Py_ssize_t[::1] queue = np.empty(n_levels, np.intp), found = np.empty(n_levels, np.intp)
        cdef Py_ssize_t row, column, level, other, head = 0, end = 0, count = 0
        with nogil:
            for row in range(levels.shape[0]):
                for column in range(levels.shape[1]):
                    tallies[levels[row, column], 0] += 1
                    tallies[levels[row, column], 1] += row
            for level in range(n_levels):
                if tallies[level, 0] == 1:
                    queue[end], end = level, end + 1
            while head < end:
                level, head = queue[head], head + 1
                if tallies[level, 0] == 0:
                    continue
                row = tallies[level, 1]
                found[count], queue[count], count = row, level, count + 1
                for column in range(levels.shape[1]):
                    other = levels[row, column]
                    tallies[other, 0] -= 1
                    tallies[other, 1] -= row
                    if tallies[other, 0] == 1:
                        queue[end], end = other, end + 1
        self.levels, self.found, self.own_levels = levels, found[:count], queue[:count]

    @property
    def rows(self):
        return np.asarray(self.found)

    def set_aside(self, double[::1] sums):
        """Take these rows out of the sums by level, in place. Returns each one's own part."""
        cdef double[::1] parts = np.empty(self.found.shape[0])
        cdef Py_ssize_t i, column
        with nogil:
            for i in range(parts.shape[0]):
                parts[i] = sums[self.own_levels[i]]
                for column in range(self.levels.shape[1]):
                    sums[self.levels[self.found[i], column]] -= parts[i]
        return parts.base

    def fit(self, const double[::1] values, double[::1] effects):
        """Set the effect of each row's own level, in place, so that the row's effects sum to its value."""
        cdef Py_ssize_t i, column
        cdef double missed
        with nogil:
            for i in range(values.shape[0] - 1, -1, -1):
                missed = values[i]
                for column in range(self.levels.shape[1]):
                    missed -= effects[self.levels[self.found[i], column]]
                effects[self.own_levels[i]] += missed
