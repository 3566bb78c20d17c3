# Turns features into the columns of bytes that the tree kernel tests, one tile of rows at a time.
# A feature's cuts are the sorted values at which any tree splits it. `_inference/byte_columns.py`
# lays out the columns.

from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t
from libc.string cimport memcpy

from trees cimport TREE_TILE


cdef enum:
    SIGN_BIT = 128  # flipped in every byte, because vector units compare signed bytes
    BLOCK_COLUMNS = 8  # the columns whose bytes one load fetches from a category table
    CELLS_PER_CUT = 4  # most cells of a Grid then hold no more than 2 cuts


# How one feature becomes columns. A value's code is 1 + the number of the feature's cuts below it,
# and 0 for NaN. All features' cuts, clamps, tables and columns are stored in the Codings' order.
cdef struct Coding:
    int32_t feature, cuts
    int32_t clamps  # for numeric splits: each Clamp makes one column
    int32_t blocks  # for categories: each is a table from a code to its bytes in BLOCK_COLUMNS


# One numeric column. Its byte is code - offset, clamped to 0..255; or `missing`, for NaN and for
# zero_code.
cdef struct Clamp:
    int32_t offset, zero_code, missing


# Cells of equal width over a feature's cuts, which shorten the search: a value need only be
# compared with the `window` cuts from starts[cell] on.
cdef struct Grid:
    double low, scale, last_cell
    int32_t window
    int32_t *starts


cdef struct Source:  # one feature's values
    const char *data
    int64_t stride
    bint single  # float32


cdef inline void read_values(Source source, int64_t start, int rows, double *values) noexcept nogil:
    cdef const char *first = source.data + start * source.stride
    cdef float single
    cdef int i
    if source.single:
        for i in range(rows):
            memcpy(&single, first + i * source.stride, sizeof(single))  # it may be unaligned
            values[i] = single
    else:
        for i in range(rows):
            memcpy(&values[i], first + i * source.stride, sizeof(double))


cdef inline int32_t cell_of(Grid grid, double value) noexcept nogil:
    """Return a value's cell, or -1 for NaN. The search needs only that this is monotone."""
    cdef double place = (value - grid.low) * grid.scale
    place = place if place > 0 else 0
    place = place if place < grid.last_cell else grid.last_cell
    return <int32_t>(place if value == value else -1)


cdef inline Grid make_grid(const double *cuts, int32_t count, int32_t *starts) noexcept nogil:
    """Build the grid for a feature's cuts, of which there are at least two.

    `starts` must hold zeros, from -1 on. The outermost cuts may be infinite, so the cells span the
    others.
    """
    cdef int32_t i, cuts_below = 0, cuts_inside, cells = CELLS_PER_CUT * count
    cdef Grid grid = Grid(cuts[1], 0, cells - 1, 2, starts)
    if count > 3:
        grid.scale = cells / (cuts[count - 2] - grid.low)
    for i in range(count):
        starts[cell_of(grid, cuts[i])] += 1
    for i in range(cells):
        grid.window = max(grid.window, starts[i])
    for i in range(cells):
        cuts_inside, starts[i] = starts[i], min(cuts_below, count - grid.window)
        cuts_below += cuts_inside
    # NaN is above no cut, and so gets code 0. Its search reads the number before the cuts.
    (starts - 1)[0] = -1
    return grid


cdef inline void find_codes(
    Grid grid, const double *cuts, const double *values, int rows, int32_t *codes
) noexcept nogil:
    """Find each value's code by a branch-free binary search, one step for all rows at a time."""
    cdef int64_t first
    cdef int32_t half, count = grid.window
    cdef int i
    for i in range(rows):
        codes[i] = cell_of(grid, values[i])
    for i in range(rows):
        codes[i] = grid.starts[codes[i]]
    while count > 2:
        half = count // 2
        for i in range(rows):
            codes[i] += half & -<int32_t>(cuts[codes[i] + half] < values[i])
        count -= half
    for i in range(rows):
        first = codes[i]
        codes[i] = <int32_t>first + 1 + (cuts[first] < values[i]) + (cuts[first + 1] < values[i])


cdef inline uint8_t clamped_byte(Clamp clamp, int32_t code) noexcept nogil:
    cdef int32_t byte = max(0, min(code - clamp.offset, 255))
    cdef bint is_missing = (code == 0) | (code == clamp.zero_code)
    return (clamp.missing if is_missing else byte) ^ SIGN_BIT


# fill_clamped and fill_block write to local arrays first. The compiler knows that those overlap
# nothing, so it vectorises the loops.
cdef inline void fill_clamped(
    Clamp clamp, const int32_t *codes, int rows, int8_t *out
) noexcept nogil:
    """Write one numeric column from the rows' codes."""
    cdef uint8_t local[TREE_TILE]
    cdef int i
    for i in range(rows):
        local[i] = clamped_byte(clamp, codes[i])
    memcpy(out, local, rows)


cdef inline void fill_block(
    const uint8_t *table, const int32_t *codes, int rows, int8_t *out, int64_t stride
) noexcept nogil:
    """Write BLOCK_COLUMNS category columns, `stride` apart, by looking up the rows' codes."""
    cdef uint8_t by_row[TREE_TILE][BLOCK_COLUMNS]
    cdef uint8_t local[BLOCK_COLUMNS][TREE_TILE]
    cdef int64_t i, j
    for i in range(rows):
        memcpy(by_row[i], table + <int64_t>codes[i] * BLOCK_COLUMNS, BLOCK_COLUMNS)
    for i in range(rows):
        for j in range(BLOCK_COLUMNS):
            local[j][i] = by_row[i][j] ^ SIGN_BIT
    for j in range(BLOCK_COLUMNS):
        memcpy(out + j * stride, local[j], rows)
