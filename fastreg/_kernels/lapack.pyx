"""Factorisations of float64 matrices by SciPy's LAPACK, without the GIL. Any of them may be empty."""

import numpy as np

from libc.limits cimport INT_MAX
from libc.math cimport NAN, fabs, fmax, sqrt
from libc.string cimport memset
from scipy.linalg.cython_blas cimport dtrsm
from scipy.linalg.cython_lapack cimport (
    dgemqrt, dgeqp3, dgeqrt, dgesdd, dgesvd, dorgqr, dormtr, dpocon, dpotrs, dpstrf, dptsv, dsterf, dsyevd,
    dsytrd, dtrtri,
)

from fastreg._kernels.blas cimport (
    Matrix, add_gram, add_scaled, as_matrix, cholesky, divide_by_transposed, entry, part, transposed,
)

cdef enum:
    BLOCK = 32  # the columns that a blocked routine takes at a time
    PANEL = 128  # the same for Cholesky, whose updates need more to run at full speed


cdef class Workspace:
    cdef double[::1] cells
    cdef double* data
    cdef int size

    def __init__(self, double size):
        if size >= INT_MAX:
            raise MemoryError("A matrix is too large for LAPACK's 32-bit sizes. Use fewer terms or rows.")
        self.size = <int>size + 1
        self.cells = np.empty(self.size)
        self.data = &self.cells[0]


cdef double* start(array) except? NULL:
    """The first entry of a vector or a matrix, which the caller keeps alive."""
    return as_matrix(array if array.ndim == 2 else array[None]).data


cdef object upper_part(array):
    """Clear what lies below the diagonal, in place."""
    cdef Matrix matrix = as_matrix(array)
    cdef Py_ssize_t i, j
    with nogil:
        if matrix.row_major:
            for i in range(matrix.rows):
                for j in range(min(i, matrix.columns)):
                    entry(matrix, i, j)[0] = 0
        else:
            for j in range(matrix.columns):
                for i in range(j + 1, matrix.rows):
                    entry(matrix, i, j)[0] = 0
    return array


cdef inline char* upper_half(Matrix triangle) noexcept nogil:
    return <char*>"L" if triangle.row_major else <char*>"U"


def skipping_cholesky(matrix, double least_pivot):
    """R for the terms of which earlier ones leave at least `least_pivot`, and those terms."""
    triangle = np.array(matrix, order="C")
    cdef Matrix lower = transposed(as_matrix(triangle)), corner, border
    cdef Py_ssize_t first = 0, j, width, rest
    with nogil:
        while first < lower.rows:
            width = min(<Py_ssize_t>PANEL, lower.rows - first)
            rest = lower.rows - first - width
            corner = part(lower, first, first, width, width)
            border = part(lower, first + width, first, rest, width)
            factor_skipping(corner, least_pivot)
            if rest:
                divide_by_transposed(border, corner)
                for j in range(width):
                    if entry(corner, j, j)[0] < 0:
                        memset(entry(border, 0, j), 0, rest * sizeof(double))
                add_gram(part(lower, first + width, first + width, rest, rest), -1, transposed(border))
            first += width
    kept = np.flatnonzero(triangle.diagonal() > 0)
    return upper_part(triangle if len(kept) == len(triangle) else triangle[np.ix_(kept, kept)]), kept


cdef void factor_skipping(Matrix lower, double least_pivot) noexcept nogil:
    """In place. A term that is skipped gets -1 on the diagonal, and zeros below it."""
    cdef Py_ssize_t i, j, size = lower.rows
    cdef double* column
    cdef double scale
    for j in range(size):
        column = entry(lower, 0, j)
        scale = 1 / sqrt(column[j]) if column[j] >= least_pivot else 0
        for i in range(j, size):
            column[i] *= scale
        for i in range(j + 1, size):
            add_scaled(size - i, -column[i], column + i, entry(lower, i, i))
        if scale == 0:
            column[j] = -1


def pivoted_cholesky(matrix, double least_pivot):
    """R for the leading terms of `order`, and `order`. It stops when no diagonal exceeds `least_pivot`."""
    factor, order = np.array(matrix, order="F"), np.empty(len(matrix), dtype=np.intc)
    cdef int n = len(matrix), rank = 0, info = 0
    cdef int[::1] pivots = order
    cdef double* data = start(factor)
    cdef Workspace work = Workspace(2.0 * n)
    if n:
        with nogil:
            dpstrf("U", &n, data, &n, &pivots[0], &rank, &least_pivot, work.data, &info)
    return upper_part(factor[:rank, :rank].copy("F")), order - 1


def invert_upper(triangle):
    inverse = np.array(triangle)
    cdef Matrix matrix = as_matrix(inverse)
    cdef int n = matrix.rows, leading = matrix.leading, info = 0
    with nogil:
        dtrtri(upper_half(matrix), "N", &n, matrix.data, &leading, &info)
    if info:
        raise np.linalg.LinAlgError("The triangle is singular.")
    return inverse


def inverse_factors(matrices):
    """For each of a stack: inv(R), where R.T @ R = matrix; or NaN, if that is not positive definite."""
    cdef double[:, :, ::1] out = np.array(matrices, order="C")
    cdef int n = out.shape[1], info = 0
    cdef Py_ssize_t system
    with nogil:
        for system in range(out.shape[0] if n else 0):
            if cholesky(Matrix(&out[system, 0, 0], n, n, n, False)):
                dtrtri("L", "N", &n, &out[system, 0, 0], &n, &info)
            else:
                out[system, :, :] = NAN
    return np.triu(out)


def solve_upper(triangle, sides, bint transpose=False):
    """inv(triangle.T if transpose else triangle) @ sides, for a triangle with no zero on its diagonal."""
    if triangle.shape != (len(sides), len(sides)):
        raise ValueError(f"Cannot solve shapes {triangle.shape} and {sides.shape}.")
    triangle, solution = triangle if triangle.flags.forc else np.array(triangle), np.array(sides)
    cdef Matrix upper = as_matrix(triangle), out = as_matrix(solution)
    cdef Matrix stored = transposed(out) if out.row_major else out
    cdef int m = stored.rows, n = stored.columns, leading = upper.leading, out_leading = out.leading
    cdef char* side = <char*>"R" if out.row_major else <char*>"L"
    cdef char* operation = <char*>"T" if transpose ^ upper.row_major ^ out.row_major else <char*>"N"
    cdef double unit = 1
    if m and n:
        with nogil:
            dtrsm(side, upper_half(upper), operation, "N", &m, &n, &unit, upper.data, &leading,
                  out.data, &out_leading)
    return solution


def solve_definite(double[:, :, ::1] matrices, double[:, :, ::1] sides):
    """Solve each symmetric system for each row of its `sides`, in place; `matrices` is destroyed.

    Returns each system's reciprocal condition number after scaling to a unit diagonal, or 0 where
    Cholesky failed.
    """
    cdef int n = matrices.shape[1], n_sides = sides.shape[1], info = 0
    if n == 0:
        return np.ones(matrices.shape[0])
    reciprocals = np.zeros(matrices.shape[0])
    cdef double[::1] reciprocal = reciprocals, work = np.empty(4 * n)
    cdef int[::1] integer_work = np.empty(n, dtype=np.intc)
    cdef Py_ssize_t system
    cdef double* matrix
    cdef double* scales = &work[3 * n]
    cdef double norm
    with nogil:
        for system in range(matrices.shape[0]):
            matrix = &matrices[system, 0, 0]
            norm = equilibrate(matrix, n, scales)
            if cholesky(Matrix(matrix, n, n, n, False)):
                dpocon("L", &n, matrix, &n, &norm, &reciprocal[system], &work[0], &integer_work[0], &info)
                scale_rows(&sides[system, 0, 0], n_sides, n, scales)
                dpotrs("L", &n, &n_sides, matrix, &n, &sides[system, 0, 0], &n, &info)
                scale_rows(&sides[system, 0, 0], n_sides, n, scales)
    return reciprocals


cdef double equilibrate(double* matrix, Py_ssize_t size, double* scales) noexcept nogil:
    """Scale a symmetric matrix to a unit diagonal and return its 1-norm. An empty row solves to 0."""
    cdef Py_ssize_t i, j
    cdef double norm = 0, total
    for i in range(size):
        scales[i] = 1 / sqrt(matrix[i * size + i]) if matrix[i * size + i] > 0 else 0
    for i in range(size):
        total = 0
        for j in range(size):
            matrix[i * size + j] = matrix[i * size + j] * scales[i] * scales[j]
            total += fabs(matrix[i * size + j])
        matrix[i * size + i] = 1
        norm = fmax(norm, fmax(total, 1))
    return norm


cdef void scale_rows(double* rows, Py_ssize_t count, Py_ssize_t size, const double* scales) noexcept nogil:
    cdef Py_ssize_t i, j
    for i in range(count):
        for j in range(size):
            rows[i * size + j] *= scales[j]


def qr_triangle(matrix):
    """R of the Householder QR of a matrix: min(rows, columns) by columns."""
    reflected = np.array(matrix, dtype=np.float64, order="F")
    factor_qr(reflected)
    return upper_part(np.asfortranarray(reflected[:reflected.shape[1]]))


def reflect(panel, double[:, :] rest):
    """rest = Q.T @ rest, for the Q of a tall panel's QR. `rest` is part of a column-major matrix."""
    cdef int m = rest.shape[0], n = rest.shape[1], k = panel.shape[1], block = min(<int>BLOCK, k), info = 0
    if k == 0 or n == 0:
        return
    if not k <= m == len(panel) or (m > 1 and rest.strides[0] != 8):
        raise ValueError("A reflection needs a tall panel and contiguous columns of its height.")
    reflectors = np.array(panel, order="F")
    cdef int leading = max(m, rest.strides[1] // 8)
    cdef double* data = start(reflectors)
    cdef Workspace factors = factor_qr(reflectors), work = Workspace(<double>block * n)
    with nogil:
        dgemqrt("L", "T", &m, &n, &k, &block, data, &m, factors.data, &block, &rest[0, 0], &leading,
                work.data, &info)


cdef Workspace factor_qr(array):
    """Overwrite a column-major matrix with R and the reflectors. Returns the reflectors' block factors."""
    cdef int m = array.shape[0], n = array.shape[1], block = min(<int>BLOCK, m, n), info = 0
    cdef double* data = start(array)
    cdef Workspace factors = Workspace(<double>block * n), work = Workspace(<double>block * n)
    if block:
        with nogil:
            dgeqrt(&m, &n, &block, data, &m, factors.data, &block, work.data, &info)
    return factors


def pivoted_qr(matrix):
    """Thin Q, R and the order of the columns: Q @ R = matrix[:, order]."""
    cdef int m = matrix.shape[0], n = matrix.shape[1], k = min(m, n), info = 0
    if k == 0:
        return np.empty((m, 0)), np.empty((0, n)), np.arange(n)
    reflected, order = np.array(matrix, order="F"), np.zeros(n, dtype=np.intc)
    cdef int[::1] pivots = order
    cdef double* data = start(reflected)
    cdef Workspace factors = Workspace(k), work = Workspace((BLOCK + 2.0) * (n + 1))
    with nogil:
        dgeqp3(&m, &n, data, &m, &pivots[0], factors.data, work.data, &work.size, &info)
    triangle = upper_part(reflected[:k].copy("F"))
    with nogil:
        dorgqr(&m, &k, &k, data, &m, factors.data, work.data, &work.size, &info)
    return reflected[:, :k], triangle, order - 1


def svd(matrix, bint graded=False):
    """Thin factors: left * values @ right = matrix.

    Divide and conquer is several times as fast as QR iteration, which alone keeps the small values
    of a `graded` matrix, and takes over in the rare case that the other does not converge.
    """
    cdef int m = matrix.shape[0], n = matrix.shape[1], k = min(m, n), info = 0
    cdef Workspace work = Workspace((1 if graded else 4.0) * k * k + 2.0 * BLOCK * (<double>m + n + k))
    left, values, right = np.empty((m, k), order="F"), np.empty(k), np.empty((k, n), order="F")
    if k == 0:
        return left, values, right
    copy = np.array(matrix, order="F")
    cdef int[::1] integer_work = np.empty(8 * k, dtype=np.intc)
    cdef double* data = start(copy)
    cdef double* u = start(left)
    cdef double* s = start(values)
    cdef double* vt = start(right)
    with nogil:
        if graded:
            dgesvd("S", "S", &m, &n, data, &m, s, u, &m, vt, &k, work.data, &work.size, &info)
        else:
            dgesdd("S", &m, &n, data, &m, s, u, &m, vt, &k, work.data, &work.size, &integer_work[0], &info)
    if info > 0 and not graded:
        return svd(matrix, True)
    require_convergence(info)
    return left, values, right


def eigh(matrix):
    """The rising eigenvalues of a symmetric matrix, and its eigenvectors as columns."""
    cdef int n = matrix.shape[0], integer_size = 3 + 5 * n, info = 0
    cdef Workspace work = Workspace((6.0 + BLOCK + 2.0 * n) * n)
    values, vectors = np.empty(n), np.array(matrix, order="F")
    cdef double* value_data = start(values)
    cdef double* vector_data = start(vectors)
    cdef int[::1] integer_work = np.empty(integer_size, dtype=np.intc)
    if n:
        with nogil:
            dsyevd("V", "L", &n, vector_data, &n, value_data, work.data, &work.size,
                   &integer_work[0], &integer_size, &info)
    require_convergence(info)
    return values, vectors


cdef class Tridiagonal:
    """A symmetric matrix as Q @ T @ Q.T. It solves shifted systems at half the price of eigenvectors."""

    cdef readonly object values  # the eigenvalues, rising
    cdef object reflectors, diagonal, beside
    cdef Workspace factors

    def __init__(self, matrix):
        cdef int n = len(matrix), info = 0
        self.reflectors = np.array(matrix, order="C")  # by symmetry, also column-major
        self.diagonal, self.beside, self.factors = np.empty(n), np.zeros(n), Workspace(n)
        cdef double* data = start(self.reflectors)
        cdef double* diagonal = start(self.diagonal)
        cdef double* beside = start(self.beside)
        cdef Workspace work = Workspace(<double>BLOCK * n)
        if n:
            with nogil:
                dsytrd("L", &n, data, &n, diagonal, beside, self.factors.data, work.data, &work.size, &info)
        self.values, spare = self.diagonal.copy(), self.beside.copy()
        diagonal, beside = start(self.values), start(spare)
        with nogil:
            dsterf(&n, diagonal, beside, &info)
        require_convergence(info)

    def solve(self, side, shifts):
        """inv(matrix + shift * I) @ side, as `solve_tridiagonal` gives it."""
        rotated = np.array(side)[None]
        self.rotate(rotated, "T")
        solutions = solve_tridiagonal(self.diagonal, self.beside, rotated[0], shifts)
        self.rotate(solutions, "N")
        return solutions

    cdef int rotate(self, rows, char* operation) except -1:
        """Multiply each row, as a vector, by Q or its transpose."""
        cdef int n = len(self.diagonal), count = len(rows), info = 0
        if rows.shape[1] != n:
            raise ValueError(f"Expected vectors of length {n}, not {rows.shape[1]}.")
        cdef double* data = start(self.reflectors)
        cdef double* out = start(rows)
        # Too little room for blocks makes LAPACK apply reflections singly, which suits a single vector.
        cdef Workspace work = Workspace(1 if count == 1 else <double>BLOCK * count + 65 * 64)
        if n and count:
            with nogil:
                dormtr("L", "L", operation, &n, &count, data, &n, self.factors.data, out, &n,
                       work.data, &work.size, &info)
        return 0


def solve_tridiagonal(const double[::1] diagonal, const double[::1] beside, const double[::1] side, shifts):
    """A row inv(T + shift * I) @ side for each shift; of zeros where that matrix is not positive definite.

    The last entry of `beside`, T's off-diagonal, is padding.
    """
    cdef int n = len(diagonal), one = 1, info = 0
    if not n == len(beside) == len(side):
        raise ValueError("The diagonals and the side must have one length.")
    solutions = np.empty((len(shifts), n))
    cdef const double[:] shift = shifts
    cdef double[:, ::1] out = solutions
    cdef Workspace pivots = Workspace(n), multipliers = Workspace(n)
    cdef Py_ssize_t row, i
    with nogil:
        for row in range(out.shape[0] if n else 0):
            for i in range(n):
                pivots.data[i] = diagonal[i] + shift[row]
                multipliers.data[i] = beside[i]
                out[row, i] = side[i]
            dptsv(&n, &one, pivots.data, multipliers.data, &out[row, 0], &n, &info)
            if info:
                out[row, :] = 0
    return solutions


cdef int require_convergence(int info) except -1:
    if info:
        raise np.linalg.LinAlgError(f"A spectrum did not converge (LAPACK's code is {info}).")
    return 0
