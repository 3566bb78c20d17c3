// The block kernels: loops that serve every link. Compiled once for each instruction set, with
// KERNEL as the entry point's name. All else stays in an unnamed namespace, so that the linker
// cannot give one instruction set's copy of a function to another.

#include "block.h"
#include "intrinsics.h"

namespace {

// Each of these builds on those before it.
#include "coefficients.h"
#include "native.h"
#include "vector.h"
#include "elementary.h"
#include "links.h"
#include "tile.h"
#include "grid.h"
#include "information.h"
#include "writer.h"
#include "log_scale.h"
#include "table.h"

INLINE F64 loss_of(const Row<F64> &r) { return r.shift - log(r.mass, r.mass_minus_one); }

// Write each row's weighted loss.
template <class Link, class RowBounds> void nll(const Block &block, DeclinedRows &declined) {
    for (Tile<F64> tile(block); tile.next();) {
        const RowBounds bounds(tile);
        const Prefetcher<F64> prefetcher(tile);
        for (int i = 0; i < tile.rows; i += F64::lanes) {
            prefetcher.prefetch(i);
            Row<F64> r = bounds.template row<Link>(i);
            F64 loss = F64::load(tile.weight + i) * loss_of(r);
            store_rows((double *)block.value + tile.start + i, loss, tile.rows - i);
            declined.add<F64>(r.ok & (loss < INF), tile.start + i);
        }
    }
}

// Write each row's gradient and Hessian by the direct path, and add to the class sums if asked.
template <class Link, class V, class RowBounds, bool with_sums>
void derivatives(const Block &block, DeclinedRows &declined) {
    alignas(64) Real<V> summands[SUMS][TILE_ROWS];
    typename DerivativeWriter<V>::Spare spare;
    for (Tile<V> tile(block); tile.next();) {
        const RowBounds bounds(tile);
        DerivativeWriter<V> out(tile, spare);
        const Prefetcher<V> prefetcher(tile);
        for (int i = 0, count = tile.rows; i < count; i += V::lanes) {
            prefetcher.prefetch(i);
            Row<V> r = bounds.template row<Link>(i);
            const V grad = nan_unless(r.ok & (abs(r.grad) < OBJECTIVE_LIMIT), r.grad);
            Mask<V> done = out.write(i, grad, r.hess, bounds.chain_factor(i));
            if constexpr (with_sums) {
                UNROLLED for (int j = 0; j < SUMS; j++) {
                    zero_unless(done, V::load(tile.weight + i) * r.summand(j))
                        .store(summands[j] + i);
                }
            }
        }
        out.finish(declined);
        for (int i = 0; with_sums && block.sums && i < tile.rows; i++) {
            if (tile.rank[i] < 0) continue;
            double *sums = block.sums + int64_t(tile.rank[i]) * SUMS;
            for (int j = 0; j < SUMS; j++) sums[j] += summands[j][i];
        }
    }
}

// Write each row's probability of each class, or its logarithm. Neighbouring classes share a tail,
// so most probabilities are one subtraction. Where that would cancel more than 4 bits (1 bit far
// out, where the tails' own errors are larger), and for logarithms, Link::row gives the result.
template <class Link, bool logarithm> void probabilities(const Block &block, DeclinedRows &declined) {
    const int classes = block.classes;
    const double *bounds = block.bounds;
    for (int i = 0; i < block.rows; i += F64::lanes) {
        const int rows = block.rows - i < F64::lanes ? block.rows - i : F64::lanes;
        double *out = (double *)block.value + int64_t(i) * classes, column[F64::lanes];
        F64 score = load_rows<F64>(block.score + i, rows), tail_a = 0;
        const F64 precision =
            block.log_scale ? precision_of(load_rows<F64>(block.log_scale + i, rows)) : F64(1);
        Mask<F64> ok = abs(score) * precision < 1e150;
        for (int k = 0; k < classes; k++) {
            F64 a = (bounds[2 * k] - score) * precision;
            F64 b = (bounds[2 * k + 1] - score) * precision, p = 0;
            Mask<F64> needs_row = ~Mask<F64>{};
            if (!logarithm) {
                F64 tail_b = k + 1 < classes ? Link::tail(b) : 0;
                F64 whole = where(a >= 0, tail_a, where(b < 0, tail_b, 1));
                p = whole - where(a >= 0, tail_b, where(b < 0, tail_a, tail_a + tail_b));
                needs_row = where(whole > 1e-5, 16, 2) * p < whole;
                tail_a = tail_b;
            }
            if (any(needs_row)) {
                Row<F64> r = class_row<Link>(bounds, k, score, precision);
                p = logarithm ? -loss_of(r) : where(needs_row, r.mass * exp(-r.shift).value, p);
                ok = ok & (r.ok | ~needs_row);
            }
            p.store(column);
            for (int lane = 0; lane < rows; lane++) out[int64_t(lane) * classes + k] = column[lane];
        }
        declined.add<F64>(ok, i);
    }
}

template <class Link, class V> void derivatives(const Block &block, DeclinedRows &declined) {
    if (block.log_scale) return derivatives<Link, V, ScaledBounds<V>, true>(block, declined);
    if (block.sums) return derivatives<Link, V, Bounds<V>, true>(block, declined);
    derivatives<Link, V, Bounds<V>, false>(block, declined);
}

template <class Link> void run(const Block &block, DeclinedRows &declined) {
    switch (block.task) {
    case NLL:
        return block.log_scale ? nll<Link, ScaledBounds<F64>>(block, declined)
                            : nll<Link, Bounds<F64>>(block, declined);
    case PROBA:
        return probabilities<Link, false>(block, declined);
    case LOG_PROBA:
        return probabilities<Link, true>(block, declined);
    case DERIVATIVES64:
        return derivatives<Link, F64>(block, declined);
    case DERIVATIVES32:
        return block.table.cubics ? interpolate(block, declined)
                                  : derivatives<Link, F32>(block, declined);
    case INFORMATION:
        return informations<Link>(block, declined);
    case FILL_TABLE:
        return fill_table<Link>(block);
    case TABLE_SUMS:
        return table_sums<Link>(block);
    }
}

} // namespace

int KERNEL(const Block *block, int32_t *declined_rows) {
    constexpr void (*links[])(const Block &, DeclinedRows &) = {
        run<Probit>, run<Logit>, run<Cloglog>, run<Loglog>, run<Cauchit>};
    DeclinedRows declined = {declined_rows, 0, block->rows};
    links[block->link](*block, declined);
    return declined.count;
}
