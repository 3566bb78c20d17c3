"""Read rows of Python objects, such as the records of a request, into a matrix of numbers."""

from libc.math cimport NAN
from libc.stdint cimport int64_t

from buffers cimport writable

from numpy import empty


def read_cells(list rows, tuple keys, tuple codes, read_other):
    """Return a float64 matrix with a column for each key, at which the rows are indexed.

    A column's entry in `codes` is None if it holds numbers, and otherwise a dict of known values.
    Any other value, in column j, is left to ``read_other(j, value)``.
    """
    cdef int64_t i, j, count = len(rows), width = len(keys)
    matrix = empty((count, width))
    cdef double *cells = <double *>writable(matrix, 8 * count * width)
    if len(codes) != width:
        raise ValueError("each key needs an entry in codes")
    for i, row in zip(range(count), rows):
        for j in range(width):
            value, known = row[keys[j]], codes[j]
            if known is not None:
                code = (<dict?>known).get(value)
                cells[i * width + j] = read_other(j, value) if code is None else code
            elif type(value) is float or type(value) is int:
                cells[i * width + j] = value
            else:
                cells[i * width + j] = NAN if value is None else read_other(j, value)
    return matrix
