# Checked trees on columns of bytes, and the way from a caller's features to those columns.
# tree_kernels.pyx builds a Forest and predicts with it; shap_kernels.pyx borrows it.

from cpython.buffer cimport PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t

from binning cimport (
    BLOCK_COLUMNS, SIGN_BIT, Clamp, Coding, Grid, Source, clamped_byte, fill_block, fill_clamped,
    find_codes, read_values,
)
from trees cimport TREE_TILE, Split, Tree


cdef struct Forest:
    const Coding *codings  # one for each feature that the trees use
    const double *cuts
    Grid *grids
    const Clamp *clamps
    const uint8_t *tables
    Split *splits
    int32_t *children  # two for each split: the index of a split, or ~index of a leaf
    Tree *trees
    const double *values
    int64_t feature_count, coding_count, column_count, tree_count, split_count


cdef inline int require(bint condition, str what) except -1:
    if not condition:
        raise ValueError(f"The trees are damaged: {what}. Restore the model, or fit it again.")
    return 0


cdef inline int check_spans(const Forest *forest, const int32_t *spans, int64_t count) except -1:
    """Check pairs of a first tree and the tree after the last."""
    cdef int64_t i
    for i in range(count):
        if not 0 <= spans[2 * i] <= spans[2 * i + 1] <= forest.tree_count:
            raise ValueError(f"span {i} is not within the {forest.tree_count} trees")
    return 0


cdef inline void fill_columns(
    const Forest *forest,
    const Source *sources,
    int64_t start,
    int rows,
    int8_t *column,
    int64_t stride,
) noexcept nogil:
    """Write every column of bytes for up to TREE_TILE rows, of which the first is `start`."""
    cdef double values[TREE_TILE]
    cdef int32_t codes[TREE_TILE]
    cdef const double *cuts = forest.cuts
    cdef const Clamp *clamp = forest.clamps
    cdef const uint8_t *block = forest.tables
    cdef Coding coding
    cdef int64_t i, _
    for i in range(forest.coding_count):
        coding = forest.codings[i]
        read_values(sources[coding.feature], start, rows, values)
        find_codes(forest.grids[i], cuts, values, rows, codes)
        cuts += coding.cuts
        for _ in range(coding.clamps):
            fill_clamped(clamp[0], codes, rows, column)
            clamp, column = clamp + 1, column + stride
        for _ in range(coding.blocks):
            fill_block(block, codes, rows, column, stride)
            block += <int64_t>BLOCK_COLUMNS * (coding.cuts + 2)
            column += BLOCK_COLUMNS * stride


cdef inline void fill_row(const Forest *forest, const Source *sources, int8_t *out) noexcept nogil:
    """Write the bytes of a single row, without the loops and copies that a tile repays."""
    cdef const double *cuts = forest.cuts
    cdef const Clamp *clamp = forest.clamps
    cdef const uint8_t *block = forest.tables
    cdef Coding coding
    cdef double value
    cdef int32_t code
    cdef int64_t i, j, _
    for i in range(forest.coding_count):
        coding = forest.codings[i]
        read_values(sources[coding.feature], 0, 1, &value)
        find_codes(forest.grids[i], cuts, &value, 1, &code)
        cuts += coding.cuts
        for j in range(coding.clamps):
            out[j] = clamped_byte(clamp[j], code)
        clamp, out = clamp + coding.clamps, out + coding.clamps
        for _ in range(coding.blocks):
            for j in range(BLOCK_COLUMNS):
                out[j] = block[<int64_t>code * BLOCK_COLUMNS + j] ^ SIGN_BIT
            block += <int64_t>BLOCK_COLUMNS * (coding.cuts + 2)
            out += BLOCK_COLUMNS


cdef inline int find_sources(data, int64_t rows, int64_t features, Source *sources) except -1:
    """Point `sources` at each feature's values, in a matrix or a list of vectors."""
    cdef int64_t i
    if not isinstance(data, list):
        return add_sources(data, 2, rows, features, sources)
    if len(data) != features:
        raise ValueError(f"the trees need {features} columns")
    for i in range(features):
        add_sources(data[i], 1, rows, 1, sources + i)
    return 0


cdef inline int add_sources(
    array, int ndim, int64_t rows, int64_t columns, Source *sources
) except -1:
    """Check a vector's or matrix's type and shape, and point one source at each of its columns."""
    cdef Py_buffer view
    cdef int64_t i
    PyObject_GetBuffer(array, &view, PyBUF_RECORDS_RO)
    # NumPy starts the format of an unaligned array with "=".
    cdef char kind = view.format[1] if view.format[0] == b"=" else view.format[0]
    cdef bint fits = (kind == b"f" or kind == b"d") and view.ndim == ndim
    fits = fits and view.shape[0] == rows and (ndim == 1 or view.shape[1] == columns)
    if fits:
        for i in range(columns):
            sources[i].data = <char *>view.buf + i * view.strides[ndim - 1]
            sources[i].stride, sources[i].single = view.strides[0], kind == b"f"
    PyBuffer_Release(&view)
    if not fits:
        raise ValueError(f"the trees need {rows} x {columns} values of float32 or float64")
    return 0
