"""Python's entry to the tree kernel. It checks the trees once, and shares rows among threads.

A tile of rows becomes columns of bytes (binning.pxd). Each tree is then either replayed on all of
those rows at once (trees.cpp) or walked row by row (walk.pxd).
"""

cimport cython
from cpython.pycapsule cimport PyCapsule_New
from cython.parallel cimport prange, threadid
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint32_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from binning cimport BLOCK_COLUMNS, CELLS_PER_CUT, SIGN_BIT, Clamp, Coding, Grid, Source, make_grid
from buffers cimport aligned_zeros, readable, writable
from forest cimport Forest, check_spans, fill_columns, fill_row, find_sources, require
from trees cimport (
    CONSTANT_SETS, DIGIT_SETS, REPLAYED_LEAVES, SET_BYTES, SPARE_VALUES, TREE_TILE, SetSplit, Split,
    Tile, Tree, TreeKernels,
)
from walk cimport Node, walk

import numpy as np


cdef extern from "platform.h" nogil:
    const TreeKernels *tree_kernels "VECTOR_KERNEL"(int simd)


cdef enum:
    WALKED_ROWS = 4  # for more rows than this, the vector kernel is faster than walking
    # Rows times splits: about half a millisecond. Less would not repay a thread on a busy machine.
    WORK_PER_THREAD = 100000000


cdef struct Request:  # one call of `predict`
    const Source *sources
    const int32_t *spans  # pairs: the first tree, and one past the last
    int span_count
    double *out
    int64_t rows, stride
    const TreeKernels *kernels  # null to walk
    char *scratch  # for each thread: a tile's sets, and then its bytes
    int64_t set_bytes, scratch_bytes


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
    cdef Forest forest
    cdef SetSplit *set_splits
    cdef Node *nodes
    cdef uint8_t *is_numeric  # for each column
    cdef int64_t *first_set  # for each column, and then the number of sets
    cdef int32_t *large_before  # for each tree, how many earlier ones cannot be replayed

    def __cinit__(self, int features, codings, cuts, clamps, tables, splits, leaf_counts, values):
        self.arrays, self.forest.feature_count = [], features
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
        cdef Forest *forest = &self.forest
        cdef int64_t i, first = 0
        features, counts, clamp_counts, blocks = codings.astype(np.int64).T
        require(((features >= 0) & (features < forest.feature_count)).all(), "a feature is unknown")
        require((counts > 1).all() and (codings >= 0).all(), "a count is too small")
        require(counts.sum() == cuts.size < 1 << 28, "thresholds are missing")
        require(clamp_counts.sum() == len(clamps), "columns are missing")
        require(((clamps >= 0) & (clamps < 1 << 29)).all(), "a column is out of range")
        require(BLOCK_COLUMNS * (blocks @ (counts + 2)) == tables.size, "categories are missing")
        forest.coding_count = len(codings)
        forest.column_count = len(clamps) + BLOCK_COLUMNS * blocks.sum()
        forest.codings, forest.clamps = <Coding *>self.keep(codings), <Clamp *>self.keep(clamps)
        forest.cuts = <double *>self.keep(np.append(0.0, cuts)) + 1  # see `make_grid`
        forest.tables = <uint8_t *>self.keep(tables)
        forest.grids = <Grid *>self.keep(np.zeros(len(codings) * sizeof(Grid) // 8, np.int64))
        cell_count = CELLS_PER_CUT * cuts.size + len(codings)  # each grid has one more for NaN
        cdef int32_t *starts = <int32_t *>self.keep(np.zeros(cell_count, np.int32))
        for i in range(forest.coding_count):
            forest.grids[i] = make_grid(
                forest.cuts + first, forest.codings[i].cuts, starts + CELLS_PER_CUT * first + i + 1
            )
            first += forest.codings[i].cuts
        runs = np.column_stack([clamp_counts, BLOCK_COLUMNS * blocks]).ravel()
        is_numeric = np.tile([True, False], len(codings)).repeat(runs)
        set_counts = np.r_[CONSTANT_SETS, np.where(is_numeric, 2 * DIGIT_SETS, 8)]
        require(set_counts.sum(dtype=np.int64) < 1 << 30, "they have too many columns")
        self.is_numeric = <uint8_t *>self.keep(is_numeric)
        self.first_set = <int64_t *>self.keep(set_counts.cumsum(dtype=np.int64))
        return 0

    cdef int set_trees(self, const int32_t[:, ::1] given, leaf_counts, values) except -1:
        """Check and store every tree's splits and leaf values."""
        cdef Forest *forest = &self.forest
        cdef const int32_t[::1] leaves = leaf_counts
        cdef int64_t t, first = 0
        forest.tree_count, forest.split_count = len(leaves), len(given)
        require(values.ndim == 1 and len(values) < 1 << 30, "they have too many leaves")
        require(len(values) == forest.split_count + forest.tree_count, "leaves are missing")
        require(np.isfinite(values).all(), "a leaf's value is not finite")
        forest.values = <double *>self.keep(np.concatenate([values, np.zeros(SPARE_VALUES)]))
        forest.splits = <Split *>self.keep(np.zeros(forest.split_count, np.int64))
        self.set_splits = <SetSplit *>self.keep(np.zeros((forest.split_count, 3), np.int32))
        self.nodes = <Node *>aligned_zeros(forest.split_count * sizeof(Node), self.arrays)
        forest.children = <int32_t *>self.keep(np.zeros((forest.split_count, 2), np.int32))
        forest.trees = <Tree *>self.keep(np.zeros((forest.tree_count, 3), np.int32))
        self.large_before = <int32_t *>self.keep(np.zeros(forest.tree_count + 1, np.int32))
        # For each split its leftmost leaf; and for each split and leaf, whether it has a parent.
        cdef int32_t[::1] leftmost = np.zeros(forest.split_count, np.int32)
        cdef uint8_t[::1] has_parent = np.zeros(forest.split_count + len(values), np.uint8)
        for t in range(forest.tree_count):
            require(0 < leaves[t] <= forest.split_count - first + 1, "splits are missing")
            forest.trees[t] = Tree(<int32_t>first, leaves[t] - 1, <int32_t>(first + t))
            self.store_splits(&forest.trees[t], given, leftmost, has_parent)
            self.large_before[t + 1] = self.large_before[t] + (leaves[t] > REPLAYED_LEAVES)
            first += leaves[t] - 1
        return require(first == forest.split_count, "a split belongs to no tree")

    cdef int store_splits(
        self,
        Tree *tree,
        const int32_t[:, ::1] given,
        int32_t[::1] leftmost,
        uint8_t[::1] has_parent,
    ) except -1:
        """Check and store one tree's splits, children before parents, for walking and replaying."""
        cdef Forest *forest = &self.forest
        cdef int32_t[2] child_leaf  # each child's leftmost leaf, which is its number in a SetSplit
        cdef int32_t i, split, side, child
        cdef int64_t place
        cdef Node *node
        for i in range(tree.splits - 1, -1, -1):
            split = tree.first_split + i
            for side in range(2):
                child = given[split, 3 + side]
                if child < 0:
                    require(~child <= tree.splits, "a child is no leaf of its tree")
                    forest.children[2 * split + side] = ~(tree.first_leaf + ~child)
                    child_leaf[side], place = ~child, forest.split_count + tree.first_leaf + ~child
                else:
                    require(i < child < tree.splits, "a child is no later split of its tree")
                    place = forest.children[2 * split + side] = tree.first_split + child
                    child_leaf[side] = leftmost[place]
                require(not has_parent[place], "a node has two parents")
                has_parent[place] = True
            require(0 <= given[split, 0] < forest.column_count, "a split's column does not exist")
            leftmost[split] = child_leaf[0]
            forest.splits[split] = Split(
                given[split, 0],
                <int8_t>given[split, 1],
                <int8_t>(given[split, 2] ^ (given[split, 1] & SIGN_BIT)),
            )
            node = self.nodes + split
            node.column, node.mask = forest.splits[split].column, forest.splits[split].mask
            node.threshold = forest.splits[split].threshold
            node.slot = <uint8_t>(tree - forest.trees)
            memcpy(node.children, forest.children + 2 * split, sizeof(node.children))
            self.set_splits[split] = self.on_sets(given[split, 0], given[split, 1], given[split, 2])
            self.set_splits[split].node = <uint8_t>child_leaf[0]
            self.set_splits[split].right = <uint8_t>child_leaf[1]
        return 0

    cdef SetSplit on_sets(self, int32_t column, uint8_t mask, uint8_t threshold) noexcept:
        """Express the test of a column's byte by the tile's sets."""
        cdef uint32_t first = <uint32_t>self.first_set[column], bit = 0
        if self.is_numeric[column]:
            return SetSplit(first + threshold // 16, first + DIGIT_SETS + threshold % 16 + 1, 0, 0)
        while mask >> bit > 1:
            bit += 1
        return SetSplit(0, first + bit, 0, 0)  # sets 0 and 1 leave it all to the bit's

    def forest_capsule(self):
        """Return a pointer to the Forest for another extension, which must keep this alive."""
        return PyCapsule_New(&self.forest, "Forest", NULL)

    def predict(self, data, spans, out, int simd, int threads):
        """Fill `out`, of shape (spans, rows), with the sum of each span of trees.

        `data` is a matrix or a list of vectors, of float32 or float64 in any layout. `simd` is an
        index into INSTRUCTION_SETS.
        """
        cdef Request request
        request.span_count, request.rows = out.shape
        request.spans = <const int32_t *>readable(spans, 8 * <int64_t>request.span_count)
        request.out = <double *>writable(out, 8 * request.span_count * request.rows)
        self.carry_out(request, data, simd, threads)

    def predict_row(self, row, spans):
        """Do as `predict` for one row, with bytes for `spans` and the result, which cost less."""
        cdef Request request
        request.span_count, request.rows = len(spans) // 8, 1
        out = bytearray(len(spans))
        request.spans = <const int32_t *>readable(spans, 8 * <int64_t>request.span_count)
        request.out = <double *>writable(out, 8 * <int64_t>request.span_count)
        self.carry_out(request, row, 0, 1)
        return out

    cdef int carry_out(self, Request request, data, int simd, int threads) except -1:
        """Complete a request that has its spans, its output and their sizes, and carry it out."""
        cdef Forest *forest = &self.forest
        check_spans(forest, request.spans, request.span_count)
        request.kernels = tree_kernels(simd if request.rows > WALKED_ROWS else 0)
        cdef int64_t work = request.rows * forest.split_count
        threads = max(1, min(<int64_t>threads, work // WORK_PER_THREAD))
        request.stride = min(request.rows, <int64_t>TREE_TILE)
        request.set_bytes = 0
        if request.kernels != NULL:
            request.set_bytes = self.first_set[forest.column_count] * SET_BYTES
        request.scratch_bytes = request.set_bytes + forest.column_count * request.stride + TREE_TILE
        request.scratch_bytes += -request.scratch_bytes & (SET_BYTES - 1)  # keeps the sets aligned

        cdef Source *sources = <Source *>malloc(forest.feature_count * sizeof(Source) + 1)
        cdef char *scratch = <char *>malloc(threads * request.scratch_bytes + SET_BYTES)
        try:
            if sources == NULL or scratch == NULL:
                raise MemoryError
            find_sources(data, request.rows, forest.feature_count, sources)
            request.sources = sources
            request.scratch = scratch + (-<size_t>scratch & (SET_BYTES - 1))
            if request.rows == 1:  # another thread could keep the GIL for far longer than this
                self.do_tile(&request, 0, 0)
            else:
                with nogil:
                    self.do_tiles(&request, threads)
        finally:
            free(sources)
            free(scratch)
        return 0

    cdef void do_tiles(self, const Request *request, int threads) noexcept nogil:
        cdef int64_t i, tiles = (request.rows + TREE_TILE - 1) // TREE_TILE
        if threads > 1:
            for i in prange(tiles, num_threads=threads, schedule="dynamic"):
                self.do_tile(request, i * TREE_TILE, threadid())
        else:  # stays out of the OpenMP runtime, which a forked child cannot use
            for i in range(tiles):
                self.do_tile(request, i * TREE_TILE, 0)

    cdef void do_tile(self, const Request *request, int64_t start, int thread) noexcept nogil:
        """Predict every span of trees for the tile whose first row is `start`."""
        cdef Forest *forest = &self.forest
        cdef double sums[TREE_TILE]
        cdef int rows = <int>min(<int64_t>TREE_TILE, request.rows - start), first, last
        cdef uint8_t *sets = <uint8_t *>request.scratch + thread * request.scratch_bytes
        cdef int8_t *columns = <int8_t *>sets + request.set_bytes
        cdef Tile tile = Tile(
            forest.splits, self.set_splits, forest.values, columns, sets, request.stride, rows
        )
        cdef bint has_large_tree
        cdef int64_t i
        if request.stride == 1:
            fill_row(forest, request.sources, columns)
        else:
            fill_columns(forest, request.sources, start, rows, columns, request.stride)
        if request.kernels != NULL:
            request.kernels.make_sets(&tile, self.is_numeric, forest.column_count)
        for i in range(request.span_count):
            first, last = request.spans[2 * i], request.spans[2 * i + 1]
            # A kernel adds to as many rows at once as a set has bytes.
            memset(sums, 0, (rows + (-rows & (SET_BYTES - 1))) * sizeof(double))
            has_large_tree = self.large_before[last] > self.large_before[first]
            if request.kernels == NULL or has_large_tree:
                walk(&tile, self.nodes, forest.trees, first, last, sums)
            else:
                request.kernels.add_trees(&tile, forest.trees + first, last - first, sums)
            memcpy(request.out + i * request.rows + start, sums, rows * sizeof(double))
