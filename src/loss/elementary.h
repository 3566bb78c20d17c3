// exp, log and atan2 on vectors, each within a few units in the last place on its stated domain.

constexpr double LN2 = 0.6931471805599453, PI = 3.141592653589793;
constexpr double INF = __builtin_inf(), NOT_A_NUMBER = __builtin_nan("");

template <class V> using Fit = Coefficients<Real<V>>;

template <class V, int N> INLINE V polynomial(V x, const Real<V> (&coefficients)[N]) {
    V sum = coefficients[0];
    UNROLLED for (int i = 1; i < N; i++) sum = sum * x + coefficients[i];
    return sum;
}

template <class V> struct Exp {
    V value, minus_one;
};

// Return exp(x) and expm1(x) for x <= (bias - 1) log 2; 0 and -1 below the normal numbers.
// x = n log 2 + r with |r| <= log(2) / 2, so exp(x) = 2^n (1 + r + r^2 rest(r)).
template <class V> INLINE Exp<V> exp(V x) {
    using F = typename V::Format;
    // Adding this rounds to an integer, and leaves n + bias in the low bits.
    constexpr double rounder = 1.5 * double(1ULL << F::mantissa) + F::bias;
    x = max(x, -F::bias * LN2); // n = -bias makes the scale below exactly 0
    V rounded = x * (1 / LN2) + rounder, n = rounded - rounder, r;
    if constexpr (V::single) {
        r = x - n * LN2; // errs by no more than the rounding of x itself
    } else {
        r = (x - n * 0x1.62e42fee00000p-1) - n * 0x1.a39ef35793c76p-33; // first product is exact
    }
    V scale = low_bits_to_exponent(rounded);
    V rest = r * r * polynomial(r, Fit<V>::exp_rest) + r;
    return {scale * rest + scale, scale * rest + (scale - 1)};
}

// Return log(x) for normal x > 0. Near 1 it comes from `minus_one`, the caller's accurate x - 1.
// x = 2^n (1 + f) with 1 + f within a factor sqrt(2) of 1, and log(1 + f) = 2 atanh(f / (2 + f)).
INLINE F64 log(F64 x, F64 minus_one) {
    constexpr uint64_t one = 0x3ff0000000000000, root_half = 0x3fe6a09e667f3bcd;
    constexpr uint64_t two_to_52 = 0x4330000000000000;
    F64 n;
    UNROLLED for (int p = 0; p < PARTS; p++) {
        F64::Bits bits = (F64::Bits)x.part[p], exponent = (bits + (one - root_half)) >> 52;
        n.part[p] = (F64::Part)(exponent | two_to_52) - (0x1p52 + 1023);
        x.part[p] = (F64::Part)(bits - (exponent << 52) + one);
    }
    F64 f = where(n == 0, minus_one, x - 1), s = f / (2 + f);
    return n * LN2 + 2 * s * polynomial(s * s, Fit<F64>::atanh_ratio);
}

template <class V> struct Angle {
    V value, minus_pi;
};

// Return the angle in [0, pi] of the point (x, y), for y >= 0, and that angle minus pi.
template <class V> INLINE Angle<V> atan2(V y, V x) {
    V s = min(y, abs(x)) / max(y, abs(x));
    V acute = s * polynomial(s * s, Fit<V>::atan_ratio_top) /
              polynomial(s * s, Fit<V>::atan_ratio_bottom);
    acute = where(y > abs(x), PI / 2 - acute, acute);
    return {where(x < 0, PI - acute, acute), where(x < 0, -acute, acute - PI)};
}
