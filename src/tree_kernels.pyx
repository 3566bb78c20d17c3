"""Python's entry to the tree kernel. It checks the trees once, and shares rows among threads.

A tile of rows becomes columns of bytes (binning.pxd). Each tree is then either replayed on all of
those rows at once (simd/trees.cpp) or walked row by row (walk.pxd).
"""

cimport cython
from cpython.buffer cimport PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer
from cython.parallel cimport prange, threadid
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from binning cimport (
    BLOCK_COLUMNS, CELLS_PER_CUT, SIGN_BIT, Clamp, Coding, Grid, Source, any_nan, fill_block,
    fill_clamped, find_codes, make_grid, read_values,
)
from buffers cimport readable, writable
from tile cimport (
    REPLAYED_LEAVES, SPARE_VALUES, TREE_TILE, WIDEST_REGISTER, Split, Tile, Tree, TreeKernel,
)
from walk cimport walk

import numpy as np


cdef extern from "platform.h" nogil:
    TreeKernel tree_kernel "VECTOR_KERNEL"(int level)


cdef enum:
    WALKED_ROWS = 2  # for more rows than this, the vector kernel is faster than walking
    # Rows times splits: about a millisecond. Less would not repay a thread on a busy machine.
    WORK_PER_THREAD = 100000000


cdef struct Request:  # one call of `predict`
    const Source *sources
    const int32_t *spans  # pairs: the first tree, and one past the last
    int span_count
    double *out
    char *has_nan  # null, or a flag for each feature. Threads only ever set them
    int64_t rows, stride
    TreeKernel kernel  # null to walk


cdef int require(bint condition, str what) except -1:
    if not condition:
        raise ValueError(f"The trees are damaged: {what}. Restore the model, or fit it again.")
    return 0


cdef copy_table(values, int width):
    """Copy `values` to an int32 matrix, which the caller cannot change after it is checked."""
    copy = np.array(values, np.int32, order="C")
    require(copy.ndim == 2 and copy.shape[1] == width, "a table has the wrong shape")
    return copy


@cython.final
@cython.auto_pickle(False)
cdef class Predictor:
    """Predicts with trees that test columns of bytes. It is immutable, so threads may share one.

    `codings` and `clamps` have the fields of those structs. A row of `splits` has column, mask,
    threshold, left child and right child. Children count from the tree's start, as in LightGBM.
    """

    cdef list arrays  # these own the memory behind the pointers below
    cdef const Coding *codings
    cdef const double *cuts
    cdef Grid *grids
    cdef const Clamp *clamps
    cdef const uint8_t *tables
    cdef Split *splits
    cdef int32_t *children
    cdef Tree *trees
    cdef const double *values
    cdef int32_t *large_before  # for each tree, how many earlier ones cannot be replayed
    cdef int64_t feature_count, coding_count, column_count, tree_count, split_count

    def __cinit__(self, int features, codings, cuts, clamps, tables, splits, leaf_counts, values):
        self.arrays, self.feature_count = [], features
        cuts, values = np.array(cuts, float), np.array(values, float)
        tables, leaf_counts = np.array(tables, np.uint8), np.array(leaf_counts, np.int32)
        self.set_columns(copy_table(codings, 4), cuts, copy_table(clamps, 3), tables)
        self.set_trees(copy_table(splits, 5), leaf_counts, values)

    cdef char *keep(self, array) except? NULL:
        """Keep an array alive as long as the predictor, and return a pointer to its data."""
        self.arrays.append(array)
        return writable(array, array.nbytes)

    cdef int set_columns(self, codings, cuts, clamps, tables) except -1:
        """Check and store the tables that turn features into columns, and build their grids."""
        cdef int64_t i, first = 0
        features, counts, clamp_counts, blocks = codings.astype(np.int64).T
        require(((features >= 0) & (features < self.feature_count)).all(), "a feature is unknown")
        require((counts > 0).all() and (codings >= 0).all(), "a count is negative")
        require(counts.sum() == cuts.size < 1 << 28, "thresholds are missing")
        require(clamp_counts.sum() == len(clamps), "columns are missing")
        require(((clamps >= 0) & (clamps < 1 << 29)).all(), "a column is out of range")
        require(BLOCK_COLUMNS * (blocks @ (counts + 2)) == tables.size, "categories are missing")
        self.coding_count = len(codings)
        self.column_count = len(clamps) + BLOCK_COLUMNS * blocks.sum()
        self.codings, self.clamps = <Coding *>self.keep(codings), <Clamp *>self.keep(clamps)
        self.cuts, self.tables = <double *>self.keep(cuts), <uint8_t *>self.keep(tables)
        self.grids = <Grid *>self.keep(np.zeros(len(codings) * sizeof(Grid) // 8, np.int64))
        cdef int32_t *starts = <int32_t *>self.keep(np.zeros(CELLS_PER_CUT * cuts.size, np.int32))
        for i in range(self.coding_count):
            self.grids[i] = make_grid(
                self.cuts + first, self.codings[i].cuts, starts + CELLS_PER_CUT * first
            )
            first += self.codings[i].cuts
        return 0

    cdef int set_trees(self, const int32_t[:, ::1] given, leaf_counts, values) except -1:
        """Check and store every tree's splits and leaf values."""
        cdef const int32_t[::1] leaves = leaf_counts
        cdef int64_t t, first = 0
        self.tree_count, self.split_count = len(leaves), len(given)
        require(values.ndim == 1 and len(values) < 1 << 30, "they have too many leaves")
        require(len(values) == self.split_count + self.tree_count, "leaves are missing")
        require(np.isfinite(values).all(), "a leaf's value is not finite")
        self.values = <double *>self.keep(np.concatenate([values, np.zeros(SPARE_VALUES)]))
        self.splits = <Split *>self.keep(np.zeros(self.split_count, np.int64))
        self.children = <int32_t *>self.keep(np.zeros((self.split_count, 2), np.int32))
        self.trees = <Tree *>self.keep(np.zeros((self.tree_count, 4), np.int32))
        self.large_before = <int32_t *>self.keep(np.zeros(self.tree_count + 1, np.int32))
        # For each split its leftmost leaf; and for each split and leaf, whether it has a parent.
        cdef int32_t[::1] leftmost = np.zeros(self.split_count, np.int32)
        cdef uint8_t[::1] has_parent = np.zeros(self.split_count + len(values), np.uint8)
        for t in range(self.tree_count):
            require(0 < leaves[t] <= self.split_count - first + 1, "splits are missing")
            self.trees[t] = Tree(<int32_t>first, leaves[t] - 1, <int32_t>(first + t), False)
            self.set_splits(&self.trees[t], given, leftmost, has_parent)
            self.large_before[t + 1] = self.large_before[t] + (leaves[t] > REPLAYED_LEAVES)
            first += leaves[t] - 1
        return require(first == self.split_count, "a split belongs to no tree")

    cdef int set_splits(
        self,
        Tree *tree,
        const int32_t[:, ::1] given,
        int32_t[::1] leftmost,
        uint8_t[::1] has_parent,
    ) except -1:
        """Check and store one tree's splits, children before parents, for walking and replaying."""
        cdef int32_t[2] child_leaf  # each child's leftmost leaf, which is its number in a Split
        cdef int32_t i, split, side, child
        cdef int64_t place
        for i in range(tree.splits - 1, -1, -1):
            split = tree.first_split + i
            for side in range(2):
                child = given[split, 3 + side]
                if child < 0:
                    require(~child <= tree.splits, "a child is no leaf of its tree")
                    self.children[2 * split + side] = ~(tree.first_leaf + ~child)
                    child_leaf[side], place = ~child, self.split_count + tree.first_leaf + ~child
                else:
                    require(i < child < tree.splits, "a child is no later split of its tree")
                    place = self.children[2 * split + side] = tree.first_split + child
                    child_leaf[side] = leftmost[place]
                require(not has_parent[place], "a node has two parents")
                has_parent[place] = True
            require(0 <= given[split, 0] < self.column_count, "a split's column does not exist")
            leftmost[split] = child_leaf[0]
            self.splits[split] = Split(
                given[split, 0],
                <int8_t>given[split, 1],
                <int8_t>(given[split, 2] ^ (given[split, 1] & SIGN_BIT)),
                <uint8_t>child_leaf[0],
                <uint8_t>child_leaf[1],
            )
            tree.masked |= self.splits[split].mask != -1
        return require(tree.splits == 0 or leftmost[tree.first_split] == 0, "leaf 0 is not first")

    def predict(self, data, spans, out, int level, int threads, has_nan=None):
        """Fill `out`, of shape (spans, rows), with the sum of each span of trees.

        `data` is a matrix or a list of vectors, of float32 or float64 in any layout. `level` is an
        index into SIMD_LEVELS.
        """
        cdef Request request
        cdef int64_t i, padding
        request.span_count, request.rows = out.shape
        request.spans = <const int32_t *>readable(spans, 8 * <int64_t>request.span_count)
        request.out = <double *>writable(out, 8 * request.span_count * request.rows)
        request.has_nan = NULL if has_nan is None else writable(has_nan, self.feature_count)
        for i in range(request.span_count):
            if not 0 <= request.spans[2 * i] <= request.spans[2 * i + 1] <= self.tree_count:
                raise ValueError(f"span {i} is not within the {self.tree_count} trees")
        request.kernel = NULL if request.rows <= WALKED_ROWS else tree_kernel(level)
        request.stride = request.rows
        if request.kernel != NULL:
            request.stride += -request.rows & (WIDEST_REGISTER - 1)  # round up to whole registers
        request.stride = min(request.stride, <int64_t>TREE_TILE)
        threads = max(1, min(<int64_t>threads, request.rows * self.split_count // WORK_PER_THREAD))

        cdef int64_t tile_bytes = self.column_count * request.stride
        cdef Source *sources = <Source *>malloc(self.feature_count * sizeof(Source) + 1)
        cdef int8_t *scratch = <int8_t *>malloc(threads * tile_bytes + WIDEST_REGISTER)
        try:
            if sources == NULL or scratch == NULL:
                raise MemoryError
            find_sources(data, request.rows, self.feature_count, sources)
            request.sources = sources
            padding = -<size_t>scratch & (WIDEST_REGISTER - 1)
            with nogil:
                self.do_tiles(&request, scratch + padding, threads)
        finally:
            free(sources)
            free(scratch)

    cdef void do_tiles(self, const Request *request, int8_t *scratch, int threads) noexcept nogil:
        cdef int64_t i, tiles = (request.rows + TREE_TILE - 1) // TREE_TILE
        cdef int64_t tile_bytes = self.column_count * request.stride
        if threads > 1:
            for i in prange(tiles, num_threads=threads, schedule="dynamic"):
                self.do_tile(request, i * TREE_TILE, scratch + threadid() * tile_bytes)
        else:  # stays out of the OpenMP runtime, which a forked child cannot use
            for i in range(tiles):
                self.do_tile(request, i * TREE_TILE, scratch)

    cdef void fill_columns(
        self, const Request *request, int64_t start, int rows, int8_t *column
    ) noexcept nogil:
        """Write every column of bytes for the tile whose first row is `start`."""
        cdef double values[TREE_TILE]
        cdef int32_t codes[TREE_TILE]
        cdef const double *cuts = self.cuts
        cdef const Clamp *clamp = self.clamps
        cdef const uint8_t *block = self.tables
        cdef Coding coding
        cdef int64_t i, _
        for i in range(self.coding_count):
            coding = self.codings[i]
            read_values(request.sources[coding.feature], start, rows, values)
            find_codes(self.grids[i], cuts, values, rows, codes)
            cuts += coding.cuts
            if request.has_nan != NULL and any_nan(codes, rows):
                request.has_nan[coding.feature] = True
            for _ in range(coding.clamps):
                fill_clamped(clamp[0], codes, rows, column)
                clamp, column = clamp + 1, column + request.stride
            for _ in range(coding.blocks):
                fill_block(block, codes, rows, column, request.stride)
                block += <int64_t>BLOCK_COLUMNS * (coding.cuts + 2)
                column += BLOCK_COLUMNS * request.stride

    cdef void do_tile(self, const Request *request, int64_t start, int8_t *scratch) noexcept nogil:
        """Predict every span of trees for the tile whose first row is `start`."""
        cdef double sums[TREE_TILE]
        cdef int rows = <int>min(<int64_t>TREE_TILE, request.rows - start), first, last
        cdef Tile tile = Tile(self.splits, self.values, scratch, request.stride, rows)
        cdef bint has_large_tree
        cdef int64_t i
        self.fill_columns(request, start, rows, scratch)
        for i in range(request.span_count):
            first, last = request.spans[2 * i], request.spans[2 * i + 1]
            memset(sums, 0, tile.stride * sizeof(double))
            has_large_tree = self.large_before[last] > self.large_before[first]
            if request.kernel == NULL or has_large_tree:
                walk(&tile, self.children, self.trees + first, last - first, sums)
            else:
                request.kernel(&tile, self.trees + first, last - first, sums)
            memcpy(request.out + i * request.rows + start, sums, rows * sizeof(double))


cdef int find_sources(data, int64_t rows, int64_t features, Source *sources) except -1:
    """Point `sources` at each feature's values, in a matrix or a list of vectors."""
    cdef int64_t i
    if not isinstance(data, list):
        return add_sources(data, 2, rows, features, sources)
    if len(data) != features:
        raise ValueError(f"the trees need {features} columns")
    for i in range(features):
        add_sources(data[i], 1, rows, 1, sources + i)
    return 0


cdef int add_sources(array, int ndim, int64_t rows, int64_t columns, Source *sources) except -1:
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
