# A class is a pair of bounds. A level lies between neighbouring thresholds, a range of levels
# between any two, and a group's level or range between two of that group's thresholds.

from libc.stdint cimport int32_t

from buffers cimport readable


cdef enum:
    OPEN = -1  # the index of an infinite bound


cdef struct Ends:
    int32_t lower, upper  # indices into the thresholds, or OPEN


cdef inline const Ends *read_ends(ends, Py_ssize_t thresholds) except? NULL:
    """Check the classes' ends, an int32 array of shape (classes, 2), and return a pointer to them.

    None means that the classes are the levels, and gives null.
    """
    if ends is None:
        return NULL
    cdef const Ends *pairs = <const Ends *>readable(ends, sizeof(Ends) * len(ends))
    cdef Py_ssize_t k
    for k in range(len(ends)):
        if not (
            OPEN <= pairs[k].lower < thresholds
            and (pairs[k].upper == OPEN or pairs[k].lower < pairs[k].upper < thresholds)
        ):
            raise ValueError(f"Class {k} does not lie between two of {thresholds} thresholds.")
    return pairs


cdef inline Ends ends_of(const Ends *given, Py_ssize_t k, Py_ssize_t thresholds) noexcept nogil:
    """Return the ends of class k, which is the level of rank k if `given` is null."""
    if given != NULL:
        return given[k]
    return Ends(<int32_t>k - 1, <int32_t>k if k < thresholds else OPEN)
