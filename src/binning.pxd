# Features become columns of bytes, one tile of rows at a time. `_models/native_predictor.py` lays them out.

from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t
from libc.string cimport memcpy

from tile cimport TREE_TILE


cdef enum:
    SIGN_BIT = 128  # flipped in every byte, because vector units compare signed bytes
    BLOCK_COLUMNS = 8  # that one load fetches from a table
    CELLS_PER_CUT = 4  # most cells then hold no more than 2


# A value's code is 1 + the number of its feature's cuts below it, and 0 for NaN. The features'
# cuts, clamps, tables and columns each follow one another in this order.
cdef struct Coding:
    int32_t feature, cuts
    int32_t clamps  # one column each
    int32_t blocks  # a table with BLOCK_COLUMNS bytes for each code, and as many columns


# The byte is code - offset, clamped to 0..255; or `missing`, for NaN and for zero_code.
cdef struct Clamp:
    int32_t offset, zero_code, missing


# Equal cells over a feature's cuts. A value's place is among `window` cuts from its cell's start.
cdef struct Grid:
    double low, scale, last_cell
    int32_t window
    int32_t *starts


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


cdef inline int32_t cell_of(Grid grid, double value) noexcept nogil:
    """It never falls as the value rises, which is all that the search relies on. NaN gives 0."""
    cdef double place = (value - grid.low) * grid.scale
    place = place if place > 0 else 0
    return <int32_t>(place if place < grid.last_cell else grid.last_cell)


cdef inline Grid make_grid(const double *cuts, int32_t count, int32_t *starts) noexcept nogil:
    """The outermost cuts may be infinite, so the cells span the others."""
    cdef int32_t i, below = 0, inside, cells = CELLS_PER_CUT * count
    cdef Grid grid = Grid(cuts[min(1, count - 1)], 0, cells - 1, 1, starts)
    if count > 3:
        grid.scale = cells / (cuts[count - 2] - grid.low)
    for i in range(count):
        starts[cell_of(grid, cuts[i])] += 1
    for i in range(cells):
        grid.window = max(grid.window, starts[i])
    for i in range(cells):
        inside, starts[i] = starts[i], min(below, count - grid.window)
        below += inside
    return grid


cdef inline void find_codes(
    Grid grid, const double *cuts, const double *values, int rows, int32_t *codes
) noexcept nogil:
    """A binary search without branches, in which all rows take each step together."""
    cdef int32_t code, half, count = grid.window
    cdef int i
    for i in range(rows):
        codes[i] = cell_of(grid, values[i])
    for i in range(rows):
        codes[i] = grid.starts[codes[i]]
    while count > 1:
        half = count // 2
        for i in range(rows):
            codes[i] += half & -<int32_t>(cuts[codes[i] + half] < values[i])
        count -= half
    for i in range(rows):
        code = codes[i] + 1 + (cuts[codes[i]] < values[i])
        codes[i] = code & -<int32_t>(values[i] == values[i])


cdef inline bint any_nan(const int32_t *codes, int rows) noexcept nogil:
    cdef int32_t signs = 0
    cdef int i
    for i in range(rows):
        signs |= codes[i] - 1
    return signs < 0


# These two write to arrays of their own, which a compiler knows to overlap nothing, so that it
# vectorises their loops.
cdef inline void fill_clamped(
    Clamp clamp, const int32_t *codes, int rows, int8_t *out
) noexcept nogil:
    cdef uint8_t own[TREE_TILE]
    cdef int32_t code, byte
    cdef int i
    for i in range(rows):
        code = codes[i]
        byte = max(0, min(code - clamp.offset, 255))
        own[i] = (clamp.missing if (code == 0) | (code == clamp.zero_code) else byte) ^ SIGN_BIT
    memcpy(out, own, rows)


cdef inline void fill_block(
    const uint8_t *table, const int32_t *codes, int rows, int8_t *out, int64_t stride
) noexcept nogil:
    cdef uint8_t by_row[TREE_TILE][BLOCK_COLUMNS]
    cdef uint8_t own[BLOCK_COLUMNS][TREE_TILE]
    cdef int64_t i, j
    for i in range(rows):
        memcpy(by_row[i], table + <int64_t>codes[i] * BLOCK_COLUMNS, BLOCK_COLUMNS)
    for i in range(rows):
        for j in range(BLOCK_COLUMNS):
            own[j][i] = by_row[i][j] ^ SIGN_BIT
    for j in range(BLOCK_COLUMNS):
        memcpy(out + j * stride, own[j], rows)
