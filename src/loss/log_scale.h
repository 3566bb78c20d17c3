// Rows with a log-scale, whose noise has the scale exp(log_scale). docs/maths.md derives the formulas.

// As Bounds, but in units of each row's own noise.
template <class V> struct ScaledBounds {
    alignas(64) Real<V> a[TILE_ROWS], b[TILE_ROWS], w[TILE_ROWS], precision[TILE_ROWS];
    const bool in_log_scale;

    __attribute__((noinline)) explicit ScaledBounds(const Tile<V> &tile)
        : in_log_scale(tile.block.in_log_scale) {
        alignas(64) double factor[TILE_ROWS];
        for (int i = 0; i < tile.padded; i += F64::lanes) {
            const int rows = tile.rows > i ? tile.rows - i : 0;
            precision_of(load_rows<F64>(tile.block.log_scale + tile.start + i, rows)).store(factor + i);
        }
        for (int i = 0, count = tile.padded; i < count; i += F64::part_lanes) {
            native::F64 lower, upper, score = native::load<native::F64>(tile.score + i);
            const native::F64 by = native::load<native::F64>(factor + i);
            native::gather_pairs(tile.block.bounds, tile.rank + i, lower, upper);
            store_as_real(a + i, (lower - score) * by);
            store_as_real(b + i, (upper - score) * by);
            store_as_real(w + i, (upper - lower) * by);
            store_as_real(precision + i, by);
        }
    }

    // The factor that a derivative in the score gets from the chain rule.
    INLINE V chain_factor(int i) const { return in_log_scale ? V(1) : V::load(precision + i); }

    // Return the row with its sums in the thresholds' units. The gradient and Hessian are in the
    // log-scale, or else in the score over the noise's scale.
    template <class Link> INLINE Row<V> row(int i) const {
        const V lower = V::load(a + i), upper = V::load(b + i), by = V::load(precision + i);
        const V width = V::single ? upper - lower : V::load(w + i);
        Row<V> r = checked_row<Link>(lower, upper, width);
        if (in_log_scale) differentiate_in_log_scale(r, lower, upper, width);
        r.ok = r.ok & ((abs(r.grad) + abs(r.hess)) * (1 + by * by) < OBJECTIVE_LIMIT);
        r.u = r.u * by;
        r.v = r.v * by;
        r.hess_a = r.hess_a * (by * by);
        r.hess_b = r.hess_b * (by * by);
        return r;
    }

  private:
    static INLINE void store_as_real(Real<V> *to, native::F64 x) {
        if constexpr (V::single) {
            native::store(to, __builtin_convertvector(x, native::HalfF32));
        } else {
            native::store(to, x);
        }
    }

    // Scaling both bounds is a shift by the one nearer to 0, and a stretch of the width.
    static INLINE void differentiate_in_log_scale(Row<V> &r, V a, V b, V w) {
        const Mask<V> lower_is_near = a + b > 0, is_closed = w < INF;
        const V near = where(lower_is_near, a, b);
        const V stretch_u = zero_unless(is_closed, w * r.u);
        const V stretch_v = zero_unless(is_closed, w * r.v);
        const V hess_far = w * abs(a + b) * where(lower_is_near, r.hess_b, r.hess_a);
        r.grad = near * r.grad + where(lower_is_near, stretch_v, stretch_u);
        r.hess = near * near * r.hess + zero_unless(is_closed, hess_far) + stretch_u * stretch_v -
                 r.grad;
    }
};
