// The float32 path for many rows. With the thresholds given, a class's gradient is a smooth
// function of the score alone, so the link is evaluated in float64 on a grid and rows interpolate.
//
// Let s be a score's distance from its cell's centre. The Hessian is the parabola in s through its
// values at the cell's three Chebyshev nodes, which errs by at most |hess'''| / (192 per_unit^3).
// The gradient is its integral from the centre. For the threshold sums a row only adds its weight
// times 1, s and s^2 to its cell; these moments become weights on the nodes.

// Return the distance from a cell's centre, which is its middle node, to each outer node.
INLINE double node_step(const Table &table) { return 0.4330127018922193 / table.per_unit; }

// Evaluate the link for the block's first class at node 0, 1 or 2 of the cells from c on.
template <class Link> INLINE Row<F64> at_node(const Block &block, int c, int node) {
    const Table &table = block.table;
    double lanes[F64::lanes];
    UNROLLED for (int lane = 0; lane < F64::lanes; lane++)
        lanes[lane] = lane;
    F64 centre = (F64::load(lanes) + (table.first + c)) * (1 / table.per_unit);
    return class_row<Link>(block.bounds, 0, centre + (node - 1) * node_step(table));
}

// Compute each cell's cubic for the block's first class. A NaN sends a cell's rows to the exact path.
template <class Link> void fill_table(const Block &block) {
    const Table &table = block.table;
    const double step = node_step(table);
    for (int c = 0; c < table.cells; c += F64::lanes) {
        F64 grad = 0, hess[3];
        Mask<F64> ok = ~Mask<F64>{};
        for (int node = 0; node < 3; node++) {
            Row<F64> r = at_node<Link>(block, c, node);
            hess[node] = r.hess;
            if (node == 1) grad = r.grad;
            ok = ok & r.ok & (abs(r.grad) + abs(r.hess) < 1e15); // leaves room for weights
        }
        const F64 terms[4] = {grad, hess[1], (hess[2] - hess[0]) * (1 / (4 * step)),
                              (hess[2] + hess[0] - 2 * hess[1]) * (1 / (6 * step * step))};
        for (int j = 0; j < 4; j++) {
            // Zeroing terms near float32's underflow spares the rows slow subnormal arithmetic.
            double column[F64::lanes];
            where(ok, zero_unless(abs(terms[j]) > 1e-30, terms[j]), NOT_A_NUMBER).store(column);
            for (int lane = 0; lane < F64::lanes && c + lane < table.cells; lane++) {
                table.cubics[4 * (c + lane) + j] = float(column[lane]);
            }
        }
    }
    table.cubics[4 * (table.cells - 1)] = float(NOT_A_NUMBER); // stands for all other scores
}

constexpr int F32_LANES = F32::part_lanes;

// Where a tile's rows are in the table: the index of each row's cubic, and its s in that cell.
struct Places {
    alignas(64) uint32_t index[TILE_ROWS];
    alignas(64) float s[TILE_ROWS];
    uint32_t spare_cell; // the index of the spare cell, for rows that are in no other

    __attribute__((noinline)) explicit Places(const Tile<F32> &tile) {
        const Grid grid(tile.block.table);
        const double *score = tile.score;
        const uint32_t cells = tile.block.table.cells;
        const uint32_t outside = spare_cell = 4 * cells * tile.block.classes;
#pragma GCC unroll 2
        for (size_t i = 0, count = tile.padded; i < count; i += F32_LANES) {
            using namespace native;
            native::F32 from_centre;
            const U32 cell = grid.cell_of(score + i, from_centre), rank = load<U32>(tile.rank + i);
            // Unsigned, so that rank -1 lands past the end.
            store(index + i, at_most(rank * (4 * cells) + 4 * cell, outside));
            store(s + i, from_centre);
        }
    }
};

// Add each row's weight times 1, s and s^2 to its cell's moments.
__attribute__((noinline)) void add_moments(const Tile<F32> &tile, const Places &places) {
    constexpr int lanes = F32::part_lanes;
    double *moments = tile.block.table.moments;
    for (size_t i = 0, count = tile.padded; i < count; i += lanes) {
        native::F32 s = native::load<native::F32>(places.s + i);
        native::F32 weight = native::load<native::F32>(tile.weight + i);
        native::F32 powers[4] = {weight, weight * s, weight * s * s, {}};
        native::transpose(powers);
        float quads[4][lanes];
        UNROLLED for (int j = 0; j < 4; j++)
            native::store(quads[j], powers[j]);
        UNROLLED for (int j = 0; j < lanes; j++) {
            native::add_quad(moments + places.index[i + j], quads[j % 4] + j / 4 * 4);
        }
    }
}

// Write a tile's gradients and Hessians: the value and the derivative of each row's cubic.
template <bool plain>
INLINE void interpolate_tile(const Tile<F32> &tile, const Places &places,
                             DerivativeWriter<F32> &out) {
    const float *cubics = tile.block.table.cubics;
    const Prefetcher<F32> prefetcher(tile);
    for (size_t i = 0, count = tile.rows; i < count; i += F32::lanes) {
        prefetcher.prefetch(i);
        F32 term[4], s = F32::load(places.s + i);
        gather_cubics(cubics, places.index + i, term);
        F32 inner = term[3] * s + term[2], outer = inner * s + term[1]; // Horner's rule, twice
        out.write<plain>(i, outer * s + term[0], (term[3] * s + inner) * s + outer);
    }
}

// Write a block's gradients and Hessians from the table, and add to its moments if it has any.
void interpolate(const Block &block, DeclinedRows &declined) {
    DerivativeWriter<F32>::Spare spare;
    for (Tile<F32> tile(block); tile.next();) {
        Places places(tile);
        DerivativeWriter<F32> out(tile, spare);
        if (out.is_plain()) {
            interpolate_tile<true>(tile, places, out);
        } else {
            interpolate_tile<false>(tile, places, out);
        }
        const int declined_before = declined.count;
        out.finish(declined);
        if (block.table.moments) {
            for (int i = declined_before; i < declined.count; i++) {
                places.index[declined.index[i] - tile.start] = places.spare_cell;
            }
            add_moments(tile, places);
        }
    }
    native::end_streams();
}

// Turn the moments of the block's first class into its class sums.
template <class Link> void table_sums(const Block &block) {
    const Table &table = block.table;
    const double step = node_step(table);
    F64 total[SUMS] = {0, 0, 0, 0, 0};
    for (int c = 0; c < table.cells; c += F64::lanes) {
        double column[3][F64::lanes] = {};
        for (int lane = 0; lane < F64::lanes && c + lane < table.cells; lane++) {
            for (int j = 0; j < 3; j++) column[j][lane] = table.moments[4 * (c + lane) + j];
        }
        F64 weight = F64::load(column[0]), odd = F64::load(column[1]) * (0.5 / step);
        F64 even = F64::load(column[2]) * (0.5 / (step * step));
        if (!any(weight > 0)) continue;
        const F64 on_node[3] = {even - odd, weight - 2 * even, even + odd};
        for (int node = 0; node < 3; node++) {
            Row<F64> r = at_node<Link>(block, c, node);
            UNROLLED for (int j = 0; j < SUMS; j++) {
                total[j] = total[j] + zero_unless(weight > 0, on_node[node] * r.summand(j));
            }
        }
    }
    for (int j = 0; j < SUMS; j++) {
        double lanes[F64::lanes];
        total[j].store(lanes);
        for (double part : lanes) block.sums[j] += part;
    }
}
