// The widest registers that this translation unit is compiled for, and the few operations on them
// that the GCC/Clang vector extensions lack. No other file knows an instruction set.

#ifdef __SANITIZE_ADDRESS__
#define INLINE inline // with every temporary guarded, whole kernels take minutes to compile
#else
#define INLINE inline __attribute__((always_inline))
#endif
#define UNROLLED _Pragma("GCC unroll 16")

namespace native {

#if defined(__AVX512F__)
constexpr int BYTES = 64;
#define X86(name) _mm512_##name
#elif defined(__AVX2__)
constexpr int BYTES = 32;
#define X86(name) _mm256_##name
#elif defined(__SSE2__)
constexpr int BYTES = 16;
#define X86(name) _mm_##name
#else
constexpr int BYTES = 16;
#endif

typedef float F32 __attribute__((vector_size(BYTES)));
typedef double F64 __attribute__((vector_size(BYTES)));
typedef int32_t I32 __attribute__((vector_size(BYTES)));
typedef uint32_t U32 __attribute__((vector_size(BYTES)));
typedef uint64_t U64 __attribute__((vector_size(BYTES)));
typedef float HalfF32 __attribute__((vector_size(BYTES / 2)));
typedef float Quad __attribute__((vector_size(16)));

template <class T> struct Format;
template <> struct Format<float> {
    using Vector = F32;
    using Bits = U32;
    static constexpr int mantissa = 23, bias = 127;
};
template <> struct Format<double> {
    using Vector = F64;
    using Bits = U64;
    static constexpr int mantissa = 52, bias = 1023;
};

template <class V> INLINE V load(const void *from) {
    V x;
    __builtin_memcpy(&x, from, sizeof x);
    return x;
}

template <class V> INLINE void store(void *to, V x) { __builtin_memcpy(to, &x, sizeof x); }

INLINE U32 at_most(U32 x, uint32_t limit) {
    U32 limits = limit + U32{};
    return x < limits ? x : limits;
}

// Store to an aligned address without first reading its cache line. `end_streams` must follow.
template <class V> INLINE void stream(void *to, V x) {
#ifdef X86
    X86(stream_ps)((float *)to, (F32)x);
#else
    store(to, x);
#endif
}

INLINE void end_streams() {
#ifdef X86
    _mm_sfence();
#endif
}

// No caller relies on what min and max do with NaN. `signs` gives each lane's top bit.
#ifdef X86
INLINE F32 min(F32 x, F32 y) { return X86(min_ps)(x, y); }
INLINE F64 min(F64 x, F64 y) { return X86(min_pd)(x, y); }
INLINE F32 max(F32 x, F32 y) { return X86(max_ps)(x, y); }
INLINE F64 max(F64 x, F64 y) { return X86(max_pd)(x, y); }
INLINE F32 sqrt(F32 x) { return X86(sqrt_ps)(x); }
INLINE F64 sqrt(F64 x) { return X86(sqrt_pd)(x); }
#ifdef __AVX512F__
INLINE unsigned signs(U32 x) { return _mm512_movepi32_mask((__m512i)x); }
INLINE unsigned signs(U64 x) { return _mm512_movepi64_mask((__m512i)x); }
#else
INLINE unsigned signs(U32 x) { return X86(movemask_ps)((F32)x); }
INLINE unsigned signs(U64 x) { return X86(movemask_pd)((F64)x); }
#endif
#else
template <class V> INLINE V min(V x, V y) { return x < y ? x : y; }
template <class V> INLINE V max(V x, V y) { return x > y ? x : y; }
template <class V> INLINE V sqrt(V x) {
    for (unsigned i = 0; i < sizeof x / sizeof x[0]; i++) x[i] = __builtin_sqrt(x[i]);
    return x;
}
template <class U> INLINE unsigned signs(U x) {
    unsigned bits = 0;
    for (unsigned i = 0; i < sizeof x / sizeof x[0]; i++)
        bits |= x[i] >> (8 * sizeof x[0] - 1) << i;
    return bits;
}
#endif

// Put the table's pair number index[i] in lane i of `first` and `second`. One load fetches both,
// and the table may have any size.
INLINE void gather_pairs(const double *table, const int32_t *index, F64 &first, F64 &second) {
#ifdef X86
    auto pairs = [table](const int32_t *at) -> F64 {
#if defined(__AVX2__)
        auto two = [table](const int32_t *i) {
            return _mm256_insertf128_pd(_mm256_castpd128_pd256(_mm_loadu_pd(table + 2 * i[0])),
                                        _mm_loadu_pd(table + 2 * i[2]), 1);
        };
#endif
#if defined(__AVX512F__)
        return _mm512_insertf64x4(_mm512_castpd256_pd512(two(at)), two(at + 4), 1);
#elif defined(__AVX2__)
        return two(at);
#else
        return _mm_loadu_pd(table + 2 * at[0]);
#endif
    };
    F64 even = pairs(index), odd = pairs(index + 1);
    first = X86(unpacklo_pd)(even, odd);
    second = X86(unpackhi_pd)(even, odd);
#else
    first = F64{table[2 * index[0]], table[2 * index[1]]};
    second = F64{table[2 * index[0] + 1], table[2 * index[1] + 1]};
#endif
}

// Transpose the 4 x 4 matrix in each 128-bit section of four registers.
INLINE void transpose(F32 x[4]) {
#ifdef X86
    F32 low01 = X86(unpacklo_ps)(x[0], x[1]), high01 = X86(unpackhi_ps)(x[0], x[1]);
    F32 low23 = X86(unpacklo_ps)(x[2], x[3]), high23 = X86(unpackhi_ps)(x[2], x[3]);
    x[0] = X86(shuffle_ps)(low01, low23, 0x44);
    x[1] = X86(shuffle_ps)(low01, low23, 0xee);
    x[2] = X86(shuffle_ps)(high01, high23, 0x44);
    x[3] = X86(shuffle_ps)(high01, high23, 0xee);
#else
    const F32 row[4] = {x[0], x[1], x[2], x[3]};
    UNROLLED for (int j = 0; j < 4; j++)
        x[j] = F32{row[0][j], row[1][j], row[2][j], row[3][j]};
#endif
}

// Put table[index[i] + j] in lane i of column[j], with one load for each lane.
INLINE void gather_quads(const float *table, const uint32_t *index, F32 column[4]) {
    UNROLLED for (int i = 0; i < 4; i++) {
        auto quad = [=](int section) { return load<Quad>(table + index[i + 4 * section]); };
#if defined(__AVX512F__)
        F32 half = _mm512_insertf32x4(_mm512_castps128_ps512(quad(0)), quad(1), 1);
        column[i] = _mm512_insertf32x4(_mm512_insertf32x4(half, quad(2), 2), quad(3), 3);
#elif defined(__AVX2__)
        column[i] = _mm256_insertf128_ps(_mm256_castps128_ps256(quad(0)), quad(1), 1);
#else
        column[i] = quad(0);
#endif
    }
    transpose(column);
}

// Add from[j] to to[j] for j < 4.
INLINE void add_quad(double *to, const float *from) {
#ifdef __AVX2__
    _mm256_storeu_pd(to, _mm256_loadu_pd(to) + _mm256_cvtps_pd(_mm_loadu_ps(from)));
#else
    UNROLLED for (int j = 0; j < 4; j++)
        to[j] += from[j];
#endif
}

// Split each lane of x, then of y, into its low and its high 32 bits.
INLINE void split_words(F64 x, F64 y, U32 &low, U32 &high) {
#if defined(__AVX512F__)
    const U32 even = {0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30};
    low = (U32)_mm512_permutex2var_ps((F32)x, (__m512i)even, (F32)y);
    high = (U32)_mm512_permutex2var_ps((F32)x, (__m512i)(even + 1), (F32)y);
#elif defined(__AVX2__)
    low = (U32)_mm256_permute4x64_pd((F64)_mm256_shuffle_ps((F32)x, (F32)y, 0x88), 0xd8);
    high = (U32)_mm256_permute4x64_pd((F64)_mm256_shuffle_ps((F32)x, (F32)y, 0xdd), 0xd8);
#else
    constexpr int lo = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__, hi = 1 - lo;
    U32 first = (U32)x, second = (U32)y;
    low = U32{first[lo], first[2 + lo], second[lo], second[2 + lo]};
    high = U32{first[hi], first[2 + hi], second[hi], second[2 + hi]};
#endif
}

// Return table[index[i]] in lane i.
INLINE F64 look_up(const double *table, const uint8_t *index) {
    F64 x;
    UNROLLED for (unsigned i = 0; i < sizeof x / sizeof x[0]; i++) x[i] = table[index[i]];
    return x;
}

// `add_to` adds table[index[i]] to lane i of `registers` registers.
struct AnyTable {
    static constexpr int size = 256, registers = 2;
    const double *table;

    INLINE void set(const double *values) { table = values; }

    INLINE void add_to(F64 *sum, const uint8_t *index) const {
        UNROLLED for (int r = 0; r < registers; r++) sum[r] += look_up(table, index + r * BYTES / 8);
    }
};

// The same for indices below `size`. It may read that many values.
#ifdef __AVX512F__
struct ShortTable { // one permutation finds the values' low words, and one their high words
    static constexpr int size = 32, registers = 8;
    U32 low[2], high[2];

    INLINE void set(const double *values) {
        split_words(load<F64>(values), load<F64>(values + 8), low[0], high[0]);
        split_words(load<F64>(values + 16), load<F64>(values + 24), low[1], high[1]);
    }

    INLINE void add_to(F64 *sum, const uint8_t *index) const {
        auto pick = [](U32 first, U32 at, U32 second) {
            return (U32)_mm512_permutex2var_epi32((__m512i)first, (__m512i)at, (__m512i)second);
        };
        const U32 pairs = {0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23};
        UNROLLED for (int r = 0; r < registers; r += 2) {
            const U32 at = (U32)_mm512_cvtepu8_epi32(load<__m128i>(index + 8 * r));
            const U32 lows = pick(low[0], at, low[1]), highs = pick(high[0], at, high[1]);
            sum[r] += (F64)pick(lows, pairs, highs);
            sum[r + 1] += (F64)pick(lows, pairs + 8, highs);
        }
    }
};
#else
using ShortTable = AnyTable;
#endif

// Return table[index[i]] in lane i, from a table of four.
INLINE F64 look_up_in_four(const double *table, const uint8_t *index) {
#if defined(__AVX512F__)
    __m512i at = _mm512_cvtepu8_epi64(_mm_loadl_epi64((const __m128i *)index));
    return _mm512_permutexvar_pd(at, _mm512_castpd256_pd512(_mm256_loadu_pd(table)));
#elif defined(__AVX2__)
    // The one permutation by a register moves halves of doubles.
    __m256i at = _mm256_cvtepu8_epi64(_mm_cvtsi32_si128(load<int32_t>(index)));
    I32 halves = (I32)_mm256_shuffle_epi32(at, 0xa0) * 2 + I32{0, 1, 0, 1, 0, 1, 0, 1};
    return (F64)_mm256_permutevar8x32_ps(load<F32>(table), (__m256i)halves);
#else
    return look_up(table, index);
#endif
}

} // namespace native
