"""What every kernel needs from its caller: a way to be stopped and watched, and working memory."""

import numpy as np

from cpython.mem cimport PyMem_RawFree, PyMem_RawMalloc, PyMem_RawRealloc
from libc.string cimport memset


cdef class Control:
    """Shared between a fit's threads without a lock. A cancelled kernel returns early, with rubbish."""


cdef class Scratch:
    """Working memory that lives as long as this object, and costs far less to get than arrays do."""

    def __dealloc__(self):
        for i in range(self.n_blocks):
            PyMem_RawFree(self.blocks[i])
        PyMem_RawFree(self.blocks)

    cdef void* allocate(self, Py_ssize_t count, size_t item_size) except NULL:
        cdef unsigned char[::1] array
        if count * item_size >= 2**22:  # NumPy asks for huge pages, which are far quicker to touch
            array = np.empty(count * item_size, dtype=np.uint8)
            self.arrays = array, self.arrays
            return &array[0]
        cdef void** blocks = <void**>PyMem_RawRealloc(self.blocks, (self.n_blocks + 1) * sizeof(void*))
        cdef void* block = NULL
        if blocks != NULL:
            self.blocks = blocks
            block = PyMem_RawMalloc(count * item_size)
        if block == NULL:
            raise MemoryError("Could not allocate working memory.")
        self.blocks[self.n_blocks] = block
        self.n_blocks += 1
        return block

    cdef double* doubles(self, Py_ssize_t count) except NULL:
        return <double*>self.allocate(count, sizeof(double))

    cdef double* zeros(self, Py_ssize_t count) except NULL:
        return <double*>memset(self.doubles(count), 0, count * sizeof(double))

    cdef Py_ssize_t* indices(self, Py_ssize_t count) except NULL:
        return <Py_ssize_t*>self.allocate(count, sizeof(Py_ssize_t))
