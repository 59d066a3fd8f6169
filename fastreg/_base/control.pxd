cdef extern from *:
    """
    #if defined(__GNUC__)
    #define fastreg_prefetch(address) __builtin_prefetch(address, 0, 2)
    #else
    #define fastreg_prefetch(address)
    #endif
    """
    void prefetch "fastreg_prefetch" (const void* address) nogil


cdef class Control:
    cdef public bint cancelled
    cdef public Py_ssize_t steps_done


cdef class Scratch:
    cdef void** blocks
    cdef Py_ssize_t n_blocks
    cdef object arrays
    cdef void* allocate(self, Py_ssize_t count, size_t item_size) except NULL
    cdef double* doubles(self, Py_ssize_t count) except NULL
    cdef double* zeros(self, Py_ssize_t count) except NULL
    cdef Py_ssize_t* indices(self, Py_ssize_t count) except NULL
