// The Fisher information of a score: the sum over the levels of P(level) gradient(level)^2. Trees
// are grown on it. It does not depend on the label, so one small table serves all rows, which
// src/loss/information.pxd fills from `informations`.

// Write the information at each row's score. The block's classes are the levels.
template <class Link> void informations(const Block &block, DeclinedRows &declined) {
    for (int i = 0; i < block.rows; i += F64::lanes) {
        const F64 score = load_rows<F64>(block.score + i, block.rows - i);
        F64 total = 0;
        Mask<F64> ok = abs(score) < 1e150;
        for (int k = 0; k < block.classes; k++) {
            const Row<F64> r = class_row<Link>(block.bounds, k, score);
            total = total + r.mass * exp(-r.shift).value * r.grad * r.grad;
            ok = ok & r.ok;
        }
        store_rows((double *)block.value + i, total, block.rows - i);
        declined.add<F64>(ok, i);
    }
}

// Write the information of each of a tile's rows, from the table of its logarithm. A row outside
// the table gets NaN, and one that keeps its true Hessian gets -1.
__attribute__((noinline)) void look_up_information(const Tile<F32> &tile, float *out) {
    const Information &information = tile.block.information;
    const Grid grid(information.table);
    for (size_t i = 0, count = tile.padded; i < count; i += F32::lanes) {
        alignas(64) uint32_t index[F32::lanes];
        F32 term[4], s;
        UNROLLED for (int p = 0; p < PARTS; p++) {
            const int first = p * F32::part_lanes;
            native::store(index + first, 4 * grid.cell_of(tile.score + i + first, s.part[p]));
        }
        gather_cubics(information.table.cubics, index, term);
        const F32 logarithm = ((term[3] * s + term[2]) * s + term[1]) * s + term[0];
        nan_unless(logarithm == logarithm, exp(logarithm).value).store(out + i);
    }
    for (int i = 0; information.is_range && i < tile.rows; i++) {
        if (tile.rank[i] >= 0 && information.is_range[tile.rank[i]]) out[i] = -1;
    }
}
