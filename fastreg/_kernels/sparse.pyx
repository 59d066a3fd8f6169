"""The pass over a sparse block that checks a batch of solutions."""

from libc.stdint cimport int32_t, int64_t

from fastreg._kernels.control cimport Scratch, prefetch

cdef Py_ssize_t AHEAD = 24  # entries, whose rows are fetched early

ctypedef fused Index:
    int32_t
    int64_t


def correlate_columns(
    const Index[::1] starts, const Index[::1] rows, const double[::1] values, const double[::1] centres,
    const double[:, ::1] vectors, const double[::1] sums, double[:, :] out,
):
    """out = vectors.T @ columns - outer(sums, centres), for a run of CSC columns."""
    cdef Py_ssize_t column, k, i, count = vectors.shape[1]
    cdef Scratch scratch = Scratch()
    cdef double* totals = scratch.doubles(count)
    cdef const double* row
    cdef double value
    with nogil:
        for column in range(centres.shape[0]):
            if count == 1:  # the total stays in a register
                value = -sums[0] * centres[column]
                for k in range(starts[column], starts[column + 1]):
                    value += values[k] * vectors[rows[k], 0]
                out[0, column] = value
                continue
            for i in range(count):
                totals[i] = -sums[i] * centres[column]
            for k in range(starts[column], starts[column + 1]):
                row = &vectors[rows[min(k + AHEAD, rows.shape[0] - 1)], 0]
                prefetch(row)
                prefetch(row + count - 1)
                row, value = &vectors[rows[k], 0], values[k]
                for i in range(count):
                    totals[i] += value * row[i]
            for i in range(count):
                out[i, column] = totals[i]
