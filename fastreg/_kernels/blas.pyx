"""The doorway to SciPy's BLAS, as `lapack` is to its factorisations.

NumPy bundles a second BLAS whose idle threads compete with this one's, and SciPy's own Python
wrappers hold the GIL, so a fit does its dense algebra here.
"""

import numpy as np

from fastreg._base.threads import loaded_libraries

from scipy.linalg.cython_blas cimport daxpy, ddot, dgemm, dgemv, drot, dsymv, dsyrk, dtrsm, dtrsv
from scipy.linalg.cython_lapack cimport dpotrf

cdef int ONE = 1
cdef double UNIT = 1
# These builds of OpenBLAS multiply small matrices without repacking them, but only through dgemm.
cdef bint HAS_SMALL_KERNELS = not {"SkylakeX", "Cooperlake", "SapphireRapids"}.isdisjoint(
    [getattr(library, "architecture", None) for library in loaded_libraries()]
)


cdef double blas_dot(Py_ssize_t size, const double* x, const double* y) noexcept nogil:
    cdef int n = size
    return ddot(&n, <double*>x, &ONE, <double*>y, &ONE)


cdef void blas_add_scaled(Py_ssize_t size, double scale, const double* x, double* y) noexcept nogil:
    cdef int n = size
    daxpy(&n, &scale, <double*>x, &ONE, y, &ONE)


cdef Matrix as_matrix(const double[:, :] array) noexcept nogil:
    """View an array that is contiguous along one axis."""
    cdef Py_ssize_t rows = array.shape[0], columns = array.shape[1]
    cdef Py_ssize_t down = array.strides[0] // 8, across = array.strides[1] // 8
    cdef double* data = <double*>&array[0, 0] if rows and columns else NULL
    if across == 1 or columns <= 1:
        return Matrix(data, rows, columns, max(down if rows > 1 else columns, 1), True)
    return Matrix(data, rows, columns, max(across, 1), False)


cdef void rotate(Py_ssize_t size, double* x, double* y, double cosine, double sine) noexcept nogil:
    """x, y = cosine * x + sine * y, cosine * y - sine * x"""
    cdef int n = size
    drot(&n, x, &ONE, y, &ONE, &cosine, &sine)


cdef inline char* operation(Matrix matrix) noexcept nogil:
    return <char*>"T" if matrix.row_major else <char*>"N"


cdef void add_matrix_vector(Matrix out, double scale, Matrix left, Matrix vector) noexcept nogil:
    cdef Matrix stored = transposed(left) if left.row_major else left
    cdef int m = stored.rows, n = stored.columns, leading = stored.leading
    cdef int step = vector.leading if vector.row_major else 1
    cdef int out_step = out.leading if out.row_major else 1
    dgemv(operation(left), &m, &n, &scale, left.data, &leading, vector.data, &step,
          &UNIT, out.data, &out_step)


cdef void add_product(Matrix out, Matrix left, Matrix right) noexcept nogil:
    add_scaled_product(out, 1, left, right)


cdef void add_scaled_product(Matrix out, double scale, Matrix left, Matrix right) noexcept nogil:
    """out += scale * left @ right"""
    cdef int m = out.rows, n = out.columns, k = left.columns
    cdef int out_leading = out.leading, left_leading = left.leading, right_leading = right.leading
    cdef Py_ssize_t j
    if m == 0 or n == 0 or k == 0:
        return
    if n <= 2:  # dgemm would spend longer repacking `left` than multiplying
        for j in range(n):
            add_matrix_vector(part(out, 0, j, m, 1), scale, left, part(right, 0, j, k, 1))
    elif m <= 2 or out.row_major:
        add_scaled_product(transposed(out), scale, transposed(right), transposed(left))
    else:
        dgemm(operation(left), operation(right), &m, &n, &k, &scale, left.data, &left_leading,
              right.data, &right_leading, &UNIT, out.data, &out_leading)


cdef void add_gram(Matrix out, double scale, Matrix matrix) noexcept nogil:
    """out += scale * matrix.T @ matrix, in the lower triangle. The upper one is left undefined."""
    cdef int n = matrix.columns, k = matrix.rows, leading = matrix.leading, out_leading = out.leading
    cdef char* triangle = <char*>"U" if out.row_major else <char*>"L"
    if HAS_SMALL_KERNELS and n <= (256 if matrix.row_major else 128):
        add_gram_in_strips(out, scale, matrix)
    elif n and k:
        dsyrk(triangle, operation(transposed(matrix)), &n, &k, &scale, matrix.data, &leading,
              &UNIT, out.data, &out_leading)


cdef void add_gram_in_strips(Matrix out, double scale, Matrix matrix) noexcept nogil:
    """1.5 times as fast as dsyrk at 100 columns, and 2.5 times at 20."""
    cdef Py_ssize_t top = 0, first, width, depth = 128 if matrix.row_major else 512
    cdef Matrix block
    while top < matrix.rows:
        block = part(matrix, top, 0, min(depth, matrix.rows - top), matrix.columns)
        for first in range(0, matrix.columns, 8):
            width = min(8, matrix.columns - first)
            add_scaled_product(part(out, first, 0, width, first + width), scale,
                               transposed(part(block, 0, first, block.rows, width)),
                               part(block, 0, 0, block.rows, first + width))
        top += depth


cdef void mirror_lower(Matrix matrix) noexcept nogil:
    """Copy the lower triangle onto the upper, in strips that stay in cache."""
    cdef Py_ssize_t strip, i, j
    for strip in range(0, matrix.rows, 16):
        for i in range(strip + 1, matrix.rows):
            for j in range(strip, min(strip + 16, i)):
                entry(matrix, j, i)[0] = entry(matrix, i, j)[0]


cdef bint cholesky(Matrix matrix) noexcept nogil:
    """Factor a column-major lower triangle in place. False when it is not positive definite."""
    cdef int n = matrix.rows, leading = matrix.leading, info = 0
    dpotrf("L", &n, matrix.data, &leading, &info)
    return info == 0


cdef void add_symmetric_product(
    double* out, double scale, Matrix matrix, const double* vector
) noexcept nogil:
    """out += scale * matrix @ vector, reading only half of the matrix"""
    cdef int n = matrix.rows, leading = matrix.leading
    dsymv("L", &n, &scale, matrix.data, &leading, <double*>vector, &ONE, &UNIT, out, &ONE)


cdef void solve_triangle(Matrix lower, bint transpose, double* vector) noexcept nogil:
    """vector = inv(lower.T if transpose else lower) @ vector, for a column-major triangle"""
    cdef int n = lower.rows, leading = lower.leading
    dtrsv("L", <char*>"T" if transpose else <char*>"N", "N", &n, lower.data, &leading, vector, &ONE)


cdef void divide_by_transposed(Matrix rows, Matrix lower) noexcept nogil:
    """rows = rows @ inv(lower.T), both column-major.

    In panels, because dtrsm takes longer to repack a whole triangle than to solve for a few rows.
    """
    cdef int m = rows.rows, n, leading = rows.leading, lower_leading = lower.leading
    cdef Py_ssize_t first, rest
    for first in range(0, rows.columns, 32):
        n = min(32, rows.columns - first)
        rest = rows.columns - first - n
        dtrsm("R", "L", "T", "N", &m, &n, &UNIT, entry(lower, first, first), &lower_leading,
              entry(rows, 0, first), &leading)
        add_scaled_product(part(rows, 0, first + n, m, rest), -1, part(rows, 0, first, m, n),
                           transposed(part(lower, first + n, first, rest, n)))


def matmul(left, right):
    """left @ right for two float64 matrices."""
    if left.shape[1] != right.shape[0]:
        raise ValueError(f"Cannot multiply shapes {left.shape} and {right.shape}.")
    left, right = [array if array.flags.forc else array.copy() for array in (left, right)]
    product = np.zeros((left.shape[0], right.shape[1]))
    cdef Matrix out = as_matrix(product), first = as_matrix(left), second = as_matrix(right)
    with nogil:
        add_product(out, first, second)
    return product
