// Getting rows into vectors and out again, whatever the link.

// A tile's arrays stay in the first-level cache. Short loops over them overlap better than one
// long loop does.
constexpr int TILE_ROWS = 256;

// Load one vector of rows. A partial one is padded, so that no result depends on a row's position.
template <class V> INLINE V load_rows(const Real<V> *from, int rows) {
    if (__builtin_expect(rows >= V::lanes, 1)) return V::load(from);
    Real<V> padded[V::lanes] = {};
    __builtin_memcpy(padded, from, rows * sizeof *from);
    return V::load(padded);
}

template <class V> INLINE void store_rows(Real<V> *to, V x, int rows) {
    if (__builtin_expect(rows >= V::lanes, 1)) return x.store(to);
    Real<V> padded[V::lanes];
    x.store(padded);
    __builtin_memcpy(to, padded, rows * sizeof *to);
}

// The rows of a block that the vector path declines, and so leaves to the exact path.
struct DeclinedRows {
    int32_t *index;
    int count, rows;

    // List the lanes that are not `ok`, in the vector whose first row is `first`.
    template <class V> INLINE void add(Mask<V> ok, int first) {
        if (__builtin_expect(all(ok), 1)) return;
        for (uint64_t lanes = bits(~ok); lanes; lanes &= lanes - 1) {
            int row = first + __builtin_ctzll(lanes);
            if (row < rows) index[count++] = row;
        }
    }
};

// Up to TILE_ROWS rows of a block, padded to whole vectors.
template <class V> struct Tile {
    using T = Real<V>;
    alignas(64) int32_t rank[TILE_ROWS]; // -1 for a bad label, and in the padding
    alignas(64) T weight[TILE_ROWS];     // NaN if invalid, or so large that sums could overflow
    const double *score;
    const Block &block;
    int start = -TILE_ROWS, rows = 0, padded = 0;

    explicit Tile(const Block &block) : block(block) {
        for (T &x : weight) x = 1;
    }

    // Move on to the block's next rows, or return false if there are none.
    __attribute__((noinline)) bool next() {
        start += TILE_ROWS;
        rows = block.rows - start < TILE_ROWS ? block.rows - start : TILE_ROWS;
        if (rows <= 0) return false;
        padded = (rows + F32::lanes - 1) / F32::lanes * F32::lanes;
        score = whole_vectors(block.score + start, spare_scores);
        read_ranks(float_labels());
        if (block.weight.data && block.weight.type == AS_FLOAT32) read_weights<float>();
        if (block.weight.data && block.weight.type == AS_FLOAT64) read_weights<double>();
        return true;
    }

  private:
    alignas(64) double spare_scores[TILE_ROWS];
    alignas(64) float spare_labels[TILE_ROWS];

    // Return `from` if the rows fill whole vectors, and otherwise a copy padded with NaN.
    template <class U> INLINE const U *whole_vectors(const U *from, U *spare) {
        if (rows == padded) return from;
        for (int i = 0; i < padded; i++) spare[i] = i < rows ? from[i] : U(NOT_A_NUMBER);
        return spare;
    }

    INLINE const float *float_labels() {
        if (block.label.type == AS_FLOAT64) narrow_labels<double>();
        if (block.label.type == AS_INT32) narrow_labels<int32_t>();
        if (block.label.type == AS_INT64) narrow_labels<int64_t>();
        const bool given = block.label.type == AS_FLOAT32;
        return whole_vectors(given ? (const float *)block.label.data + start : spare_labels,
                             spare_labels);
    }

    // Convert the labels to float32. One that would change becomes 0.5, which is no level, so that
    // a bad label cannot round to a good one.
    template <class Label> INLINE void narrow_labels() {
        const Label *__restrict label = (const Label *)block.label.data + start;
        for (int i = 0, count = rows; i < count; i++) {
            if constexpr (Label(0.5) == 0) {
                float narrow = float(int32_t(label[i]));
                spare_labels[i] = Label(int32_t(label[i])) == label[i] ? narrow : 0.5f;
            } else {
                float narrow = float(label[i]);
                spare_labels[i] = narrow == label[i] ? narrow : 0.5f;
            }
        }
    }

    // Convert the labels to ranks, with -1 for a label that is no level.
    // Adding 1.5 * 2^23 rounds a label below 2^22 to an integer, and leaves it in the low bits.
    INLINE void read_ranks(const float *label) {
        const uint32_t lowest = 0x4b400000 + block.first_level, classes = block.classes;
#pragma GCC unroll 2
        for (size_t i = 0, count = padded; i < count; i += F32::part_lanes) {
            native::F32 y = native::load<native::F32>(label + i), rounded = y + 0x1.8p23f;
            native::U32 k = (native::U32)rounded - lowest;
            native::store(rank + i, (native::I32)k | (rounded - 0x1.8p23f != y) | (k >= classes));
        }
    }

    template <class Weight> INLINE void read_weights() {
        const Weight *__restrict from = (const Weight *)block.weight.data + start;
        for (int i = 0, count = rows; i < count; i++) {
            bool plain = (from[i] >= 0) & (from[i] < Weight(1e10));
            weight[i] = T(plain ? from[i] : Weight(NOT_A_NUMBER));
        }
    }
};

// Prefetches the scores and labels two tiles ahead, while the current tile is computed.
template <class V> class Prefetcher {
    const double *score;
    const char *label;
    int label_bytes;

  public:
    INLINE explicit Prefetcher(const Tile<V> &tile) {
        const Block &block = tile.block;
        const bool more = tile.start + 3 * TILE_ROWS <= block.rows + block.rows_after;
        const int start = more ? tile.start + 2 * TILE_ROWS : tile.start;
        label_bytes = block.label.type == AS_FLOAT32 || block.label.type == AS_INT32 ? 4 : 8;
        score = block.score + start;
        label = block.label.data + start * label_bytes;
    }

    // Prefetch one vector of rows, from row i. Training's labels fill a cache line every 16 rows.
    INLINE void prefetch(size_t i) const {
        UNROLLED for (int j = 0; j < V::lanes; j += 8) {
            __builtin_prefetch(score + i + j);
            if (!V::single || j % 16 == 0) __builtin_prefetch(label + (i + j) * label_bytes);
        }
    }
};

// The bounds of a tile's classes, measured from its scores.
template <class V> struct Bounds {
    alignas(64) Real<V> a[TILE_ROWS], b[TILE_ROWS], w[TILE_ROWS];

    // Subtracts in float64 before narrowing: a threshold and a score may be large and close.
    __attribute__((noinline)) explicit Bounds(const Tile<V> &tile) {
        const double *bounds = tile.block.bounds, *score = tile.score;
        for (int i = 0, count = tile.padded; i < count; i += F64::part_lanes) {
            native::F64 lower, upper, f = native::load<native::F64>(score + i);
            native::gather_pairs(bounds, tile.rank + i, lower, upper);
            if constexpr (V::single) {
                native::store(a + i, __builtin_convertvector(lower - f, native::HalfF32));
                native::store(b + i, __builtin_convertvector(upper - f, native::HalfF32));
            } else {
                native::store(a + i, lower - f);
                native::store(b + i, upper - f);
                native::store(w + i, upper - lower);
            }
        }
    }

    static INLINE V chain_factor(int) { return 1; } // see ScaledBounds

    template <class Link> INLINE Row<V> row(int i) const {
        V lower = V::load(a + i), upper = V::load(b + i);
        return checked_row<Link>(lower, upper, V::single ? upper - lower : V::load(w + i));
    }
};
