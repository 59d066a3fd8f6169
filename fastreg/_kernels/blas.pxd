cdef struct Matrix:
    double* data
    Py_ssize_t rows
    Py_ssize_t columns
    Py_ssize_t leading  # the distance between columns, or between rows when row_major
    bint row_major


cdef inline double* entry(Matrix matrix, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    if matrix.row_major:
        return matrix.data + row * matrix.leading + column
    return matrix.data + column * matrix.leading + row


cdef inline Matrix transposed(Matrix matrix) noexcept nogil:
    return Matrix(matrix.data, matrix.columns, matrix.rows, matrix.leading, not matrix.row_major)


cdef inline Matrix part(
    Matrix matrix, Py_ssize_t row, Py_ssize_t column, Py_ssize_t rows, Py_ssize_t columns
) noexcept nogil:
    return Matrix(entry(matrix, row, column), rows, columns, matrix.leading, matrix.row_major)


cdef double blas_dot(Py_ssize_t size, const double* x, const double* y) noexcept nogil
cdef void blas_add_scaled(Py_ssize_t size, double scale, const double* x, double* y) noexcept nogil


cdef inline double dot(Py_ssize_t size, const double* x, const double* y) noexcept nogil:
    """x @ y. A short loop is cheaper than the call to BLAS."""
    cdef double total = 0
    cdef Py_ssize_t i
    if size >= 16:
        return blas_dot(size, x, y)
    for i in range(size):
        total += x[i] * y[i]
    return total


cdef inline void add_scaled(Py_ssize_t size, double scale, const double* x, double* y) noexcept nogil:
    """y += scale * x"""
    cdef Py_ssize_t i
    if size >= 32:
        blas_add_scaled(size, scale, x, y)
    else:
        for i in range(size):
            y[i] += scale * x[i]


cdef Matrix as_matrix(const double[:, :] array) noexcept nogil
cdef void rotate(Py_ssize_t size, double* x, double* y, double cosine, double sine) noexcept nogil
cdef void add_product(Matrix out, Matrix left, Matrix right) noexcept nogil
cdef void add_gram(Matrix out, double scale, Matrix matrix) noexcept nogil
cdef void mirror_lower(Matrix matrix) noexcept nogil
cdef bint cholesky(Matrix matrix) noexcept nogil
cdef void add_symmetric_product(double* out, double scale, Matrix matrix, const double* vector) noexcept nogil
cdef void solve_triangle(Matrix lower, bint transpose, double* vector) noexcept nogil
cdef void divide_by_transposed(Matrix rows, Matrix lower) noexcept nogil
