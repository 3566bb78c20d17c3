// The tree kernel. It does not walk a tree: it replays all of its splits, in the order in which
// they were made, on sets of rows. A set has one bit for each row, so that one register holds up to
// 512 rows, and a split is a few logical operations without a branch. Compiled as kernels.cpp is.
//
// Bit b of byte j in a register stands for row b * BYTES + j. Then 8 registers of the rows' bytes
// become 8 sets, one for each bit, by a transposition within each byte's position; and back.

#include "trees.h"
#include "intrinsics.h"

namespace {

#include "native.h"

using native::BYTES;
using native::load;
using native::store;
using Bits = native::U64;

constexpr int REGISTER_ROWS = 8 * BYTES, REGISTERS = TREE_TILE / REGISTER_ROWS;
// A pass over the sums adds this many trees, which saves loading and storing them in between.
constexpr int PASS_TREES = 8;

using Leaves = uint8_t[TREE_TILE];

// In each byte, exchange bit i of x[j] with bit j of x[i].
INLINE void transpose_bits(Bits x[8]) {
    UNROLLED for (int step = 4; step > 0; step /= 2) {
        const uint64_t lower = 0x0101010101010101u * (step == 4 ? 0x0f : step == 2 ? 0x33 : 0x55);
        UNROLLED for (int i = 0; i < 8; i++) {
            if (i & step) continue;
            const Bits differing = ((x[i] >> step) ^ x[i + step]) & lower;
            x[i + step] ^= differing;
            x[i] ^= differing << step;
        }
    }
}

// From the sets of a number's four bits, make the 17 sets in which it is at least 0, 1, ..., 16.
INLINE void write_at_least(const Bits bit[4], uint8_t *to) {
    Bits at_least[16] = {~Bits{}};
    UNROLLED for (int b = 0; b < 4; b++) {
        const int worth = 1 << b;
        UNROLLED for (int i = 0; i < worth; i++) {
            at_least[i + worth] = at_least[i] & bit[b];
            at_least[i] |= bit[b];
        }
    }
    UNROLLED for (int i = 0; i < 16; i++) store(to + i * SET_BYTES, at_least[i]);
    store(to + 16 * SET_BYTES, Bits{});
}

void make_sets(const Tile *tile, const uint8_t *is_numeric, int64_t columns) {
    for (int r = 0; r * REGISTER_ROWS < tile->rows; r++) {
        const int8_t *bytes = tile->bytes + r * REGISTER_ROWS;
        uint8_t *to = tile->sets + r * BYTES;
        store(to, ~Bits{});
        store(to + SET_BYTES, Bits{});
        to += CONSTANT_SETS * SET_BYTES;
        for (int64_t c = 0; c < columns; c++, bytes += tile->stride) {
            Bits bit[8];
            UNROLLED for (int i = 0; i < 8; i++) bit[i] = load<Bits>(bytes + i * BYTES);
            transpose_bits(bit);
            bit[7] = ~bit[7]; // the bytes are stored with their signs flipped
            if (is_numeric[c]) {
                write_at_least(bit + 4, to);
                write_at_least(bit, to + DIGIT_SETS * SET_BYTES);
                to += 2 * DIGIT_SETS * SET_BYTES;
            } else {
                UNROLLED for (int i = 0; i < 8; i++, to += SET_BYTES) store(to, bit[i]);
            }
        }
    }
}

// Find each leaf's set of rows, by applying every split of a tree to all the rows.
template <int registers>
INLINE void replay(const Tile &tile, const Tree &tree, Bits (*in_leaf)[registers]) {
    const uint8_t *sets = tile.sets;
    const int root = tree.splits ? tile.set_splits[tree.first_split].node : 0;
    UNROLLED for (int r = 0; r < registers; r++) {
        const Bits no_rows = load<Bits>(sets + SET_BYTES); // a constant would bring a slow memset
        UNROLLED for (int i = 1; i < 8; i++) in_leaf[(tree.splits & ~7) + i][r] = no_rows;
        in_leaf[root][r] = ~no_rows;
    }
    for (const SetSplit *s = tile.set_splits + tree.first_split, *end = s + tree.splits; s < end; s++) {
        const uint8_t *high = sets + size_t(s->high) * SET_BYTES;
        const uint8_t *low = sets + size_t(s->low) * SET_BYTES;
        Bits *node = in_leaf[s->node], *right = in_leaf[s->right];
        UNROLLED for (int r = 0; r < registers; r++) {
            const Bits above = load<Bits>(high + SET_BYTES + r * BYTES) |
                               (load<Bits>(high + r * BYTES) & load<Bits>(low + r * BYTES));
            const Bits rows = node[r];
            node[r] = rows & ~above;
            right[r] = rows & above;
        }
    }
}

// Write each row's leaf as a byte. The sets after the last leaf's, up to a multiple of 8, are empty.
template <int registers>
INLINE void number_leaves(const Bits (*in_leaf)[registers], int last_leaf, Leaves leaves) {
    for (int r = 0; r < registers; r++) {
        Bits bit[8] = {}; // the rows whose leaf's number has each bit
        for (int first = 0; first <= last_leaf; first += 8) {
            auto of = [=](int i) { return in_leaf[first + i][r]; };
            const Bits upper = of(4) | of(5) | of(6) | of(7);
            const Bits any = upper | of(0) | of(1) | of(2) | of(3);
            bit[0] |= of(1) | of(3) | of(5) | of(7);
            bit[1] |= of(2) | of(3) | of(6) | of(7);
            bit[2] |= upper;
            UNROLLED for (int b = 3; b < 8; b++) {
                if (first >> b & 1) bit[b] |= any;
            }
        }
        transpose_bits(bit);
        UNROLLED for (int i = 0; i < 8; i++) store(leaves + r * REGISTER_ROWS + i * BYTES, bit[i]);
    }
}

// Add to each row's sum the values of its leaves in `count` trees, by way of their `Table`s.
template <class Table, int count>
INLINE void add_leaves(const Tile &tile, const Tree *trees, const Leaves *leaves, double *sums) {
    constexpr int lanes = BYTES / sizeof(double);
    Table tables[count];
    UNROLLED for (int t = 0; t < count; t++) tables[t].set(tile.values + trees[t].first_leaf);
    for (int i = 0, rows = tile.rows; i < rows; i += Table::registers * lanes) {
        native::F64 sum[Table::registers];
        __builtin_memcpy(sum, sums + i, sizeof sum);
        UNROLLED for (int t = 0; t < count; t++) tables[t].add_to(sum, leaves[t] + i);
        UNROLLED for (int r = 0; r < Table::registers; r++) store(sums + i + r * lanes, sum[r]);
    }
}

// Add `count` trees to the sums.
template <int registers, int count> void do_pass(const Tile &tile, const Tree *trees, double *sums) {
    alignas(64) Leaves leaves[count];
    alignas(64) Bits in_leaf[REPLAYED_LEAVES][registers];
    int most_splits = 0;
    for (int t = 0; t < count; t++) {
        replay<registers>(tile, trees[t], in_leaf);
        number_leaves<registers>(in_leaf, trees[t].splits, leaves[t]);
        most_splits = trees[t].splits > most_splits ? trees[t].splits : most_splits;
    }
    if (most_splits < native::ShortTable::size) {
        add_leaves<native::ShortTable, count>(tile, trees, leaves, sums);
    } else {
        add_leaves<native::AnyTable, count>(tile, trees, leaves, sums);
    }
}

// Add trees to the sums of rows whose sets fit in `registers` registers.
template <int registers> void add_trees(const Tile *tile, const Tree *trees, int count, double *sums) {
    if constexpr (registers > 1) {
        if (tile->rows <= REGISTER_ROWS) return add_trees<1>(tile, trees, count, sums);
    }
    int t = 0;
    for (; t + PASS_TREES <= count; t += PASS_TREES) do_pass<registers, PASS_TREES>(*tile, trees + t, sums);
    for (; t < count; t++) do_pass<registers, 1>(*tile, trees + t, sums);
}

} // namespace

const TreeKernels KERNEL[1] = {{make_sets, add_trees<REGISTERS>}};
