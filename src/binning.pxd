# Features become columns of bytes, one tile of rows at a time. `_core/forest.py` lays them out.

from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t
from libc.string cimport memcpy

from tile cimport TREE_TILE


cdef enum:
    SIGN_BIT = 128  # flipped in every byte, because vector units compare signed bytes


# A value's code is 1 + the number of its feature's cuts below it, and 0 for NaN.
cdef struct Coding:
    int32_t feature
    int32_t first_cut, cuts
    int32_t first_column, columns


# The byte is table[code]; or code - offset, clamped to 0..255, with `missing` for NaN and zero_code.
cdef struct ByteColumn:
    int32_t table  # where it starts, or -1 for none
    int32_t offset, zero_code, missing


cdef struct Source:  # one feature's values
    const char *data
    int64_t stride
    bint single  # float32


cdef inline void read_values(Source source, int64_t start, int rows, double *values) noexcept nogil:
    cdef const char *at = source.data + start * source.stride
    cdef float single
    cdef int i
    if source.single:
        for i in range(rows):
            memcpy(&single, at + i * source.stride, sizeof(single))  # it may be unaligned
            values[i] = single
    else:
        for i in range(rows):
            memcpy(&values[i], at + i * source.stride, sizeof(double))


cdef inline void find_codes(
    const double *cuts, int32_t count, const double *values, int rows, int32_t *codes
) noexcept nogil:
    """A binary search without branches, in which all rows take each step together."""
    cdef int32_t half
    cdef int i
    for i in range(rows):
        codes[i] = 0
    while count > 1:
        half = count // 2
        for i in range(rows):
            codes[i] += half & -<int32_t>(cuts[codes[i] + half] < values[i])
        count -= half
    for i in range(rows):
        codes[i] += (cuts[codes[i]] < values[i]) + (values[i] == values[i])


cdef inline void fill_column(
    ByteColumn column, const uint8_t *tables, const int32_t *codes, int rows, int8_t *out
) noexcept nogil:
    cdef uint8_t own[TREE_TILE]  # a compiler knows that this overlaps nothing
    cdef int32_t code, byte
    cdef int i
    if column.table >= 0:
        for i in range(rows):
            own[i] = tables[column.table + codes[i]] ^ SIGN_BIT
    else:
        for i in range(rows):
            code = codes[i]
            byte = max(0, min(code - column.offset, 255))
            own[i] = (column.missing if (code == 0) | (code == column.zero_code) else byte) ^ SIGN_BIT
    memcpy(out, own, rows)
