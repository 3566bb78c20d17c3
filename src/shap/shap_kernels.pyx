"""Python's entry to the SHAP kernel. It prepares the trees once, and shares rows among threads.

shap.cpp derives the method. A tile of rows becomes columns of bytes, as for a prediction. For
each tree, the bytes give every row's direction at every split, and the kernel does the rest.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.pycapsule cimport PyCapsule_GetPointer
from cython.parallel cimport prange, threadid
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t
from libc.string cimport memset

from binning cimport BLOCK_COLUMNS, Source
from buffers cimport aligned_zeros, readable, writable
from forest cimport Forest, check_spans, fill_columns, find_sources, require
from shap_rows cimport explain_rows
from shap_steps cimport Ancestry, Planner, fill_points, plan_steps, set_forks
from shap_tree cimport (
    IS_ELSEWHERE, SHAP_PASS, SHAP_TILE, Fork, Point, ShapKernel, ShapTile, ShapTree,
)
from trees cimport Split, Tree

import functools

import numpy as np
from scipy.special import roots_sh_legendre


cdef extern from "platform.h" nogil:
    ShapKernel shap_kernel "VECTOR_KERNEL"(int simd)


# Work counts rows times splits times points. The vector kernels do about 3 of it in a nanosecond,
# and the scalar one a tenth of that.
cdef enum:
    WORK_PER_THREAD = 3000000  # less would not repay a thread on a busy machine
    WORK_BETWEEN_SIGNALS = 100000000  # for each thread, before Python may see Ctrl-C


cdef struct Request:  # one call of `explain`
    const Source *sources
    const int32_t *spans  # pairs: the first tree, and one past the last
    const double *weights  # shape (spans, rows)
    double *out
    int64_t span_count, rows, tile_rows
    ShapKernel kernel
    char *scratch  # `scratch_bytes` for each thread


@functools.cache
def quadrature(count):
    """Return the points of a Gauss-Legendre rule on [0, 1], and below them their weights."""
    return np.array(roots_sh_legendre(count))


@cython.final
@cython.auto_pickle(False)
cdef class Explainer:
    """Gives the SHAP values of a `Predictor`'s trees. It is immutable, so threads may share one.

    `covers` has the number of training rows in each leaf.
    """

    cdef readonly object bases  # each tree's mean over its training rows
    cdef list owners  # of the memory behind the pointers below
    cdef const Forest *forest
    cdef ShapTree *trees
    cdef Ancestry *ancestry
    cdef int64_t *work_before  # for each tree, one row's work in all earlier ones
    cdef int64_t most_splits, most_slot_points, scratch_bytes

    def __cinit__(self, predictor, covers):
        self.owners = [predictor]
        self.forest = <Forest *>PyCapsule_GetPointer(predictor.forest_capsule(), "Forest")
        covers = np.array(covers, float)
        leaf_count = self.forest.split_count + self.forest.tree_count
        require(covers.shape == (leaf_count,), "a leaf's count is missing")
        require(((covers >= 0) & (covers < 2.0**63)).all(), "a leaf's count is out of range")
        self.set_trees(<double *>readable(covers, 8 * len(covers)))
        self.scratch_bytes = (
            SHAP_TILE * sizeof(double) * (1 + self.forest.coding_count)  # weights and sums
            + SHAP_PASS * sizeof(double) * self.most_slot_points
            + SHAP_TILE * (self.most_splits + self.forest.column_count)  # directions and bytes
        )

    cdef char *zeros(self, int64_t size) except NULL:
        return aligned_zeros(size, self.owners)

    cdef int set_trees(self, const double *covers) except -1:
        """Find every tree's forks, steps and points."""
        cdef const Forest *forest = self.forest
        cdef Tree tree
        cdef int64_t t, first, slot_count, point_count, splits = forest.split_count
        cdef Fork *forks = <Fork *>self.zeros(splits * sizeof(Fork))
        cdef int32_t *steps = <int32_t *>self.zeros(2 * splits * sizeof(int32_t))
        self.trees = <ShapTree *>self.zeros(forest.tree_count * sizeof(ShapTree))
        self.ancestry = <Ancestry *>self.zeros(splits * sizeof(Ancestry))
        self.work_before = <int64_t *>self.zeros((forest.tree_count + 1) * sizeof(int64_t))
        self.set_features(forks)

        temporary, self.bases = [], np.zeros(forest.tree_count)
        cdef double *bases = <double *>writable(self.bases, 8 * forest.tree_count)
        cdef Planner planner
        planner.last_edge = <int32_t *>aligned_zeros(4 * forest.coding_count, temporary)
        planner.pending = <int32_t *>aligned_zeros(4 * (2 * splits + 1), temporary)
        memset(planner.last_edge, -1, 4 * forest.coding_count)
        for t in range(forest.tree_count):
            tree, first = forest.trees[t], forest.trees[t].first_split
            planner.forks, planner.ancestry = forks + first, self.ancestry + first
            bases[t] = set_forks(&planner, forest, tree, covers)
            slot_count = plan_steps(&planner, forest, tree, steps + 2 * first, self.trees + t)
            point_count = self.trees[t].point_count
            self.most_splits = max(self.most_splits, <int64_t>tree.splits)
            self.most_slot_points = max(self.most_slot_points, slot_count * point_count)
            self.work_before[t + 1] = self.work_before[t] + tree.splits * point_count
        return self.set_points()

    cdef int set_features(self, Fork *forks) except -1:
        """Give each fork the position of the coding that makes its split's column."""
        cdef const Forest *forest = self.forest
        cdef int64_t i
        widths = [
            forest.codings[i].clamps + BLOCK_COLUMNS * forest.codings[i].blocks
            for i in range(forest.coding_count)
        ]
        cdef int32_t[::1] owner = np.arange(len(widths), dtype=np.int32).repeat(widths)
        for i in range(forest.split_count):
            forks[i].feature = owner[forest.splits[i].column]
        return 0

    cdef int set_points(self) except -1:
        cdef int64_t t, count
        cdef Point *points = <Point *>self.zeros(
            self.work_before[self.forest.tree_count] * sizeof(Point)
        )
        for t in range(self.forest.tree_count):
            self.trees[t].points, count = points + self.work_before[t], self.trees[t].point_count
            if count:
                fill_points(
                    points + self.work_before[t],
                    self.ancestry + self.forest.trees[t].first_split,
                    self.forest.trees[t].splits,
                    <const double *>readable(quadrature(count), 16 * count),
                    count,
                )
        return 0

    def explain(self, data, spans, weights, out, int simd, int threads):
        """Add to `out` the SHAP values of each span of trees, times each row's weight for it.

        `weights` has shape (spans, rows), and `out` (rows, features). `data` and `level` are as in
        `Predictor.predict`.
        """
        cdef const Forest *forest = self.forest
        cdef Request request
        cdef int64_t i, work = 1
        request.span_count, request.rows = weights.shape
        request.spans = <const int32_t *>readable(spans, 8 * request.span_count)
        request.weights = <const double *>readable(weights, 8 * request.span_count * request.rows)
        request.out = <double *>writable(out, 8 * request.rows * forest.feature_count)
        check_spans(forest, request.spans, request.span_count)
        for i in range(request.span_count):
            work += self.work_before[request.spans[2 * i + 1]]
            work -= self.work_before[request.spans[2 * i]]
        request.kernel = shap_kernel(simd)
        if request.kernel == NULL:
            request.kernel = explain_rows

        cdef int64_t useful_threads = min(request.rows, request.rows * work // WORK_PER_THREAD)
        threads = max(1, min(<int64_t>threads, useful_threads))
        cdef int64_t rows_between_signals = max(1, WORK_BETWEEN_SIGNALS // work)
        cdef int64_t rows_per_thread = (request.rows + threads - 1) // threads
        request.tile_rows = max(1, min(<int64_t>SHAP_TILE, rows_per_thread, rows_between_signals))
        cdef int64_t tiles = (request.rows + request.tile_rows - 1) // request.tile_rows
        cdef int64_t first = 0, count = threads * (rows_between_signals // request.tile_rows)

        temporary = []
        cdef int64_t source_bytes = forest.feature_count * sizeof(Source)
        cdef Source *sources = <Source *>aligned_zeros(source_bytes, temporary)
        find_sources(data, request.rows, forest.feature_count, sources)
        request.sources = sources
        request.scratch = aligned_zeros(threads * self.scratch_bytes, temporary)
        while first < tiles:
            with nogil:
                self.do_tiles(&request, first, min(first + count, tiles), threads)
            first += count
            PyErr_CheckSignals()

    cdef void do_tiles(
        self, const Request *request, int64_t first, int64_t stop, int threads
    ) noexcept nogil:
        cdef int64_t i
        if threads > 1:
            for i in prange(first, stop, num_threads=threads, schedule="dynamic"):
                self.do_tile(request, i * request.tile_rows, threadid())
        else:  # stays out of the OpenMP runtime, which a forked child cannot use
            for i in range(first, stop):
                self.do_tile(request, i * request.tile_rows, 0)

    cdef void do_tile(self, const Request *request, int64_t start, int thread) noexcept nogil:
        """Explain every span of trees for the tile whose first row is `start`."""
        cdef const Forest *forest = self.forest
        cdef ShapTile tile
        tile.rows = <int>min(request.tile_rows, request.rows - start)
        tile.weights = <double *>(request.scratch + thread * self.scratch_bytes)
        tile.sums = tile.weights + SHAP_TILE
        tile.slots = tile.sums + SHAP_TILE * forest.coding_count
        tile.directions = <uint8_t *>(tile.slots + SHAP_PASS * self.most_slot_points)
        cdef int8_t *columns = <int8_t *>(tile.directions + SHAP_TILE * self.most_splits)
        fill_columns(forest, request.sources, start, tile.rows, columns, SHAP_TILE)

        cdef int64_t span, row, t, i
        for span in range(request.span_count):
            for row in range(tile.rows):
                tile.weights[row] = request.weights[span * request.rows + start + row]
            for t in range(request.spans[2 * span], request.spans[2 * span + 1]):
                self.find_directions(forest.trees[t], columns, &tile)
                request.kernel(self.trees + t, &tile)

        cdef double *out
        for row in range(tile.rows):
            out = request.out + (start + row) * forest.feature_count
            for i in range(forest.coding_count):
                out[forest.codings[i].feature] += tile.sums[i * SHAP_TILE + row]
                tile.sums[i * SHAP_TILE + row] = 0

    cdef void find_directions(
        self, Tree tree, const int8_t *columns, const ShapTile *tile
    ) noexcept nogil:
        """Find where each row goes at each of a tree's splits."""
        cdef Split split
        cdef const int8_t *column
        cdef const uint8_t *earlier
        cdef uint8_t *direction
        cdef uint8_t side, elsewhere = IS_ELSEWHERE
        cdef int64_t i, edge, row, rows = tile.rows
        for i in range(tree.splits):
            split = self.forest.splits[tree.first_split + i]
            column = columns + <int64_t>split.column * SHAP_TILE
            direction = tile.directions + i * SHAP_TILE
            for row in range(rows):
                direction[row] = <int8_t>(column[row] & split.mask) > split.threshold
            edge = self.ancestry[tree.first_split + i].earlier_edge
            if edge >= 0:
                earlier, side = tile.directions + edge // 2 * SHAP_TILE, edge % 2
                for row in range(rows):
                    direction[row] = direction[row] if earlier[row] == side else elsewhere
