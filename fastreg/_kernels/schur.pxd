from fastreg._base.control cimport Scratch
from fastreg._kernels.blas cimport Matrix
from fastreg._kernels.quadratic cimport Compressed


cdef class CoreBlock:
    cdef Py_ssize_t first, end  # of the run
    cdef Compressed border  # the run's products with the core, whose terms go by their places in it
    cdef const double[:, ::1] corner
    cdef double* held  # the inverses that the complement was made with
    cdef Matrix complement  # an entry off the diagonal is the sum of its two places
    cdef Matrix factor
    cdef double* work
    cdef double rebuild_cost, spent  # the latter on products, since the last rebuild
    cdef Scratch scratch
    cdef object owners
    cdef CoreBlock next

    cdef void clear(self) noexcept nogil
    cdef Py_ssize_t follow(self, const double* inverses) noexcept nogil
    cdef void eliminate(self, Py_ssize_t line, double inverse) noexcept nogil
    cdef bint factorise(self, const Py_ssize_t* places, Py_ssize_t size, const double* shifts) noexcept nogil
    cdef void solve(self, const Py_ssize_t* places, double* vector) noexcept nogil


cdef class SchurComplement:
    cdef Compressed gram
    cdef const double[::1] diagonal
    cdef const Py_ssize_t[::1] order
    cdef Py_ssize_t n_core, first_disjoint, end_disjoint
    cdef CoreBlock blocks
    # Set by the user, and then `update` is called.
    cdef double* inverses  # of each free term's curvature, else 0
    cdef double* shifts
    # Set by `update`.
    cdef Py_ssize_t* terms  # the free terms that are not eliminated, those of the core first
    cdef Py_ssize_t* places  # in the core
    cdef Py_ssize_t count, n_factored
    cdef double* explained  # the diagonal of C' diag(held) C
    cdef double* explained_with
    # Set by `factorise`.
    cdef double* scales  # one over the diagonal, for the terms outside the core

    cdef double* work
    cdef Scratch scratch
    cdef object owners

    cdef Py_ssize_t update(self) noexcept nogil
    cdef void factorise(self) noexcept nogil
    cdef bint factorise_from(self, CoreBlock block) noexcept nogil
    cdef Py_ssize_t follow_from(self, CoreBlock block) noexcept nogil
    cdef void precondition(self, const double* vector, double* out) noexcept nogil
    cdef void correct_from(self, CoreBlock block, const double* vector, double* out) noexcept nogil
    cdef double multiply(self, const double* vector, double* out) noexcept nogil
    cdef void set_to_zero(self, double* vector) noexcept nogil
    cdef double dot(self, const double* left, const double* right) noexcept nogil
