# Pointers to arrays' memory, without the cost of a memoryview. The caller keeps the array alive.

from cpython.buffer cimport (
    PyBUF_C_CONTIGUOUS, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer,
)
from libc.stdint cimport int64_t


cdef enum:
    CACHE_LINE = 64  # bytes, which is also the widest register


cdef inline char *checked_data(array, int64_t size, int flags) except? NULL:
    """Return the start of an array's data, which must be `size` contiguous, aligned bytes."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS | flags)
    cdef char *start = <char *>view.buf
    cdef bint fits = view.len == size and <size_t>start % max(view.itemsize, 1) == 0
    PyBuffer_Release(&view)
    if not fits:
        raise ValueError(f"the kernels need {size} contiguous, aligned bytes")
    return start


cdef inline const char *readable(array, int64_t size) except? NULL:
    return checked_data(array, size, 0)


cdef inline char *writable(array, int64_t size) except? NULL:
    return checked_data(array, size, PyBUF_WRITABLE)


cdef inline char *aligned_zeros(int64_t size, list owners) except NULL:
    """Return `size` zero bytes that start a cache line, and live as long as `owners` does."""
    cdef bytearray memory = bytearray(size + CACHE_LINE)
    owners.append(memory)
    cdef char *start = memory
    return start + (-<size_t>start & (CACHE_LINE - 1))
