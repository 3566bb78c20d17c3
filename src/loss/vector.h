// The number type of the kernels: several registers that do each operation in turn.
//
// A link is a long chain of dependent operations, so one register at a time leaves the processor
// waiting. Independent chains side by side fill the gaps.
constexpr int PARTS = 2;

// Return a Type whose part[p] is `expression`.
#define EACH_PART(Type, expression)                                                                \
    {                                                                                              \
        Type result;                                                                               \
        UNROLLED for (int p = 0; p < PARTS; p++) result.part[p] = expression;                      \
        return result;                                                                             \
    }

template <class T> struct Vector {
    using Real = T;
    using Format = native::Format<T>;
    using Part = typename Format::Vector;
    using Bits = typename Format::Bits;
    static constexpr bool single = sizeof(T) == 4;
    static constexpr int part_lanes = sizeof(Part) / sizeof(T), lanes = PARTS * part_lanes;

    struct Mask {
        decltype(Part{} < Part{}) part[PARTS];

        friend INLINE Mask operator&(Mask x, Mask y) EACH_PART(Mask, x.part[p] & y.part[p])
        friend INLINE Mask operator|(Mask x, Mask y) EACH_PART(Mask, x.part[p] | y.part[p])
        friend INLINE Mask operator~(Mask x) EACH_PART(Mask, ~x.part[p])

        friend INLINE bool any(Mask x) {
            UNROLLED for (int p = 1; p < PARTS; p++) x.part[0] |= x.part[p];
            return native::signs((Bits)x.part[0]);
        }

        friend INLINE bool all(Mask x) {
            UNROLLED for (int p = 1; p < PARTS; p++) x.part[0] &= x.part[p];
            return native::signs((Bits)x.part[0]) == (1u << part_lanes) - 1;
        }

        // Pack the mask into an integer, one bit for each lane.
        friend INLINE uint64_t bits(Mask x) {
            uint64_t set = 0;
            UNROLLED for (int p = 0; p < PARTS; p++) {
                set |= uint64_t(native::signs((Bits)x.part[p])) << p * part_lanes;
            }
            return set;
        }
    };

    Part part[PARTS];

    Vector() = default;
    INLINE Vector(double x) { UNROLLED for (int p = 0; p < PARTS; p++) part[p] = T(x) - Part{}; }

    static INLINE Vector load(const T *from)
        EACH_PART(Vector, native::load<Part>(from + p * part_lanes))

    INLINE void store(T *to) const {
        UNROLLED for (int p = 0; p < PARTS; p++) native::store(to + p * part_lanes, part[p]);
    }

    INLINE void stream(T *to) const {
        UNROLLED for (int p = 0; p < PARTS; p++) native::stream(to + p * part_lanes, part[p]);
    }

    static INLINE Bits sign_bit() { return (Bits)-Part{}; }

    using V = Vector;
    friend INLINE V operator+(V x, V y) EACH_PART(V, x.part[p] + y.part[p])
    friend INLINE V operator-(V x, V y) EACH_PART(V, x.part[p] - y.part[p])
    friend INLINE V operator*(V x, V y) EACH_PART(V, x.part[p] * y.part[p])
    friend INLINE V operator/(V x, V y) EACH_PART(V, x.part[p] / y.part[p])
    friend INLINE V operator-(V x) EACH_PART(V, -x.part[p])
    friend INLINE Mask operator<(V x, V y) EACH_PART(Mask, x.part[p] < y.part[p])
    friend INLINE Mask operator>(V x, V y) EACH_PART(Mask, x.part[p] > y.part[p])
    friend INLINE Mask operator>=(V x, V y) EACH_PART(Mask, x.part[p] >= y.part[p])
    friend INLINE Mask operator==(V x, V y) EACH_PART(Mask, x.part[p] == y.part[p])
    friend INLINE V min(V x, V y) EACH_PART(V, native::min(x.part[p], y.part[p]))
    friend INLINE V max(V x, V y) EACH_PART(V, native::max(x.part[p], y.part[p]))
    friend INLINE V sqrt(V x) EACH_PART(V, native::sqrt(x.part[p]))
    friend INLINE V abs(V x) EACH_PART(V, (Part)((Bits)x.part[p] & ~sign_bit()))
    friend INLINE V where(Mask m, V x, V y) EACH_PART(V, m.part[p] ? x.part[p] : y.part[p])
    friend INLINE V zero_unless(Mask m, V x) EACH_PART(V, (Part)((Bits)m.part[p] & (Bits)x.part[p]))
    friend INLINE V nan_unless(Mask m, V x) EACH_PART(V, (Part)(~(Bits)m.part[p] | (Bits)x.part[p]))

    // Return x, negated where `by` has its sign bit set.
    friend INLINE V times_sign(V x, V by)
        EACH_PART(V, (Part)((Bits)x.part[p] ^ ((Bits)by.part[p] & sign_bit())))

    // Return the number whose exponent field is the low bits of x.
    friend INLINE V low_bits_to_exponent(V x)
        EACH_PART(V, (Part)((Bits)x.part[p] << Format::mantissa))
};

using F32 = Vector<float>;
using F64 = Vector<double>;
template <class V> using Mask = typename V::Mask;
template <class V> using Real = typename V::Real;
