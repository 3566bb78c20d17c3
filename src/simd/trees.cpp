// The tree kernel. It does not walk a tree: it replays all of its splits, in the order in which
// they were made, on one byte for each row. That is several times the work, but it has no branch
// and no dependent load, and one register holds up to 64 rows. Compiled as kernels.cpp is.

#include "trees.h"

#ifdef __SSE2__
#include <immintrin.h>
#endif

namespace {

#include "native.h"

using native::BYTES;
using native::I8;

// Enough rows to hide the latency of a split, and to share the cost of fetching it.
constexpr int REGISTERS = 8;
// A pass over the sums adds this many trees, which saves loading and storing them in between.
constexpr int PASS_TREES = 8;

using Leaves = uint8_t[REGISTERS * BYTES];

// Find each row's leaf in one tree, by applying every split to all the rows.
template <int registers, bool masked>
INLINE void replay(const Tile &tile, const int8_t *bytes, const Tree &tree, Leaves leaves) {
    I8 node[registers] = {};
    for (const Split *s = tile.splits + tree.first_split, *end = s + tree.splits; s < end; s++) {
        const int8_t *column = bytes + s->column * tile.stride;
        const I8 mask = s->mask + I8{}, threshold = s->threshold + I8{};
        const I8 from = int8_t(s->node) + I8{}, to = int8_t(s->right) + I8{};
        UNROLLED for (int r = 0; r < registers; r++) {
            I8 x = native::load<I8>(column + r * BYTES);
            node[r] = native::move_where_above(node[r], from, to, masked ? x & mask : x, threshold);
        }
    }
    UNROLLED for (int r = 0; r < registers; r++) native::store(leaves + r * BYTES, node[r]);
}

// Add to each row's sum the values of its leaves in `count` trees.
template <int count>
INLINE void add_leaves(const Tile &tile, const Tree *trees, const Leaves *leaves, int rows,
                       double *sums) {
    const double *values[count];
    int most_leaves = 0;
    UNROLLED for (int t = 0; t < count; t++) {
        values[t] = tile.values + trees[t].first_leaf;
        const int leaf_count = trees[t].splits + 1;
        most_leaves = leaf_count > most_leaves ? leaf_count : most_leaves;
    }
    constexpr int lanes = BYTES / sizeof(double);
    const bool in_registers = most_leaves <= native::SHORT_TABLE;
    for (int i = 0; i < rows; i += lanes) {
        native::F64 sum = native::load<native::F64>(sums + i);
        if (in_registers) {
            UNROLLED for (int t = 0; t < count; t++)
                sum += native::look_up_short(values[t], leaves[t] + i);
        } else {
            UNROLLED for (int t = 0; t < count; t++)
                sum += native::look_up(values[t], leaves[t] + i);
        }
        native::store(sums + i, sum);
    }
}

// Add `count` trees to the sums of the rows from `start` on that fit in `registers` registers.
template <int registers, int count>
INLINE void do_pass(const Tile &tile, int start, const Tree *trees, double *sums) {
    alignas(64) Leaves leaves[count];
    for (int t = 0; t < count; t++) {
        if (trees[t].masked) {
            replay<registers, true>(tile, tile.bytes + start, trees[t], leaves[t]);
        } else {
            replay<registers, false>(tile, tile.bytes + start, trees[t], leaves[t]);
        }
    }
    const int remaining = tile.rows - start;
    const int rows = remaining < registers * BYTES ? remaining : registers * BYTES;
    add_leaves<count>(tile, trees, leaves, rows, sums + start);
}

template <int registers>
void do_rows(const Tile &tile, int start, const Tree *trees, int count, double *sums) {
    int t = 0;
    for (; t + PASS_TREES <= count; t += PASS_TREES) do_pass<registers, PASS_TREES>(tile, start, trees + t, sums);
    for (; t < count; t++) do_pass<registers, 1>(tile, start, trees + t, sums);
}

} // namespace

void KERNEL(const Tile *tile, const Tree *trees, int count, double *sums) {
    int start = 0;
    for (; start + (REGISTERS - 1) * BYTES < tile->rows; start += REGISTERS * BYTES)
        do_rows<REGISTERS>(*tile, start, trees, count, sums);
    for (; start + BYTES < tile->rows; start += 2 * BYTES)
        do_rows<2>(*tile, start, trees, count, sums);
    if (start < tile->rows) do_rows<1>(*tile, start, trees, count, sums);
}
