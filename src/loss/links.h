// The links in vector arithmetic. docs/maths.md derives each formula and gives the worst measured
// errors with their inputs; src/loss/exact.pxd computes, one at a time, the rows that are declined here.
//
// A link has two functions:
//   row(a, b, w)  the probability and derivatives of the class a < noise <= b, of width w; the
//                 compiler drops what a caller does not read;
//   tail(x)       F(x) for x < 0, otherwise 1 - F(x), at any x.

template <class V> struct Row {
    V grad, hess;
    V u, v, hess_a, hess_b;        // see SUM_U in block.h
    V shift, mass, mass_minus_one; // p = mass exp(-shift)
    Mask<V> ok;                    // lanes within this link's range

    // Return the row's term of class sum j (SUM_U and so on), before its weight.
    INLINE V summand(int j) const {
        return j == SUM_U        ? u
               : j == SUM_V      ? v
               : j == SUM_HESS_A ? hess_a
               : j == SUM_HESS_B ? hess_b
                                 : u * v;
    }
};

// Evaluate Link::row, and decline the lanes that no link can do: bad labels and scores, which make
// b - a NaN, and widths near the rounding of the bounds. In float32 the width is b - a, which gives
// the exact gradient and Hessian of a class whose bounds moved by half a unit in the last place.
template <class Link, class V> INLINE Row<V> checked_row(V a, V b, V w) {
    Row<V> r = Link::row(a, b, w);
    r.ok = r.ok & (b - a > (V::single ? 1e-4 : 1e-12));
    return r;
}

// Return 1 over the noise's scale, or NaN for a log-scale that is NaN.
INLINE F64 precision_of(F64 log_scale) {
    return nan_unless(log_scale == log_scale,
                      exp(-min(max(log_scale, -LOG_SCALE_LIMIT), LOG_SCALE_LIMIT)).value);
}

// Evaluate the link for class k at each of these scores, with noise of the scale 1 / precision.
template <class Link>
INLINE Row<F64> class_row(const double *bounds, int k, F64 score, F64 precision = 1) {
    const double lower = bounds[2 * k], upper = bounds[2 * k + 1];
    return checked_row<Link, F64>((lower - score) * precision, (upper - score) * precision,
                                  (upper - lower) * precision);
}

struct Probit {
    static constexpr double PEAK_DENSITY = 0.3989422804014327; // the density at 0

    // Return E[X - x | X > x] for standard normal X and 0 <= x <= 128. The hazard is x plus this.
    template <class V> static INLINE V mean_excess(V x) {
        return polynomial(x, Fit<V>::mean_excess_top) / polynomial(x, Fit<V>::mean_excess_bottom);
    }

    static INLINE F64 tail(F64 x) {
        x = min(abs(x), 128);
        return PEAK_DENSITY * exp(-0.5 * x * x).value / (x + mean_excess(x));
    }

    // Evaluate the class, reflected so that its midpoint is not negative. `excess` is the noise's
    // mean within the class, minus a. Both terms of hess = w v - grad excess are then positive.
    template <class V> static INLINE Row<V> row(V lower, V upper, V w) {
        Row<V> r;
        V side = lower + upper, a = max(lower, -upper), b = max(upper, -lower);
        // With a < 64 these limits act only where the density that they feed has underflowed.
        r.ok = a < 64;
        a = max(a, -64);
        b = min(b, 128);
        w = V::single ? b - a : min(w, 256);

        V x = abs(a), minus_mid = -0.5 * (a + b), log_density = -0.5 * a * a;
        Mask<V> narrow = w * min(minus_mid, -1) > -0.25;
        V excess_x = mean_excess(x), excess_b = mean_excess(b);
        V hazard_x = x + excess_x, hazard_b = b + excess_b, hazards = hazard_x * hazard_b;
        Exp<V> ratio = exp(minus_mid * w); // pdf(b) / pdf(a)
        V density = PEAK_DENSITY * exp(log_density).value;

        // For a class across 0, p is 1 minus two tails. For one above 0, p / pdf(a) is a difference
        // of Mills ratios. Both are multiplied by `hazards`, which leaves one division.
        Mask<V> across = a < 0;
        V far = ratio.value * hazard_x, tails = density * (hazard_b + far);
        V scaled = where(across, hazards - tails, hazard_b - far), inverse = 1 / scaled;
        V u = where(across, density * hazards, hazards) * inverse, v = ratio.value * u;
        V grad = ratio.minus_one * u;
        V excess = where(across, x - grad, (excess_x * hazard_b - far * (excess_b + w)) * inverse);
        r.hess = w * v - grad * excess;
        r.shift = where(across, 0, -log_density);
        r.mass = where(across, scaled, PEAK_DENSITY * scaled) / hazards;
        r.mass_minus_one = where(across, -tails / hazards, r.mass - 1);

        if (any(narrow)) { // there, the differences above cancel more than 3 bits
            V mid = -minus_mid, half = 0.5 * w, z = mid * half, y = half * half;
            Series<V> s = series(z, y);
            V per_mass = 1 / s.mass, slope = s.slope * per_mass;
            grad = where(narrow, half * slope - mid, grad);
            excess = where(narrow, half - half * slope, excess);
            u = where(narrow, exp(z - 0.5 * y).value * per_mass / w, u);
            v = ratio.value * u;
            r.hess = where(narrow, 1 - y * (s.curvature * per_mass - slope * slope), r.hess);
            r.shift = where(narrow, 0.5 * mid * mid, r.shift);
            r.mass = where(narrow, PEAK_DENSITY * w * s.mass, r.mass);
            r.mass_minus_one = where(narrow, r.mass - 1, r.mass_minus_one);
        }

        Mask<V> reflected = side < 0;
        V hess_near = u * excess, hess_far = v * (w - excess);
        r.grad = times_sign(grad, side);
        r.u = where(reflected, v, u);
        r.v = where(reflected, u, v);
        r.hess_a = where(reflected, hess_far, hess_near);
        r.hess_b = where(reflected, hess_near, hess_far);
        return r;
    }

    // The series for a narrow class. `mass` = p / (w pdf(mid)) is the sum of H(2j) / (2j + 1)!,
    // where H(n) = half^n He(n, mid) are scaled Hermite polynomials. `slope` and `curvature` are
    // its two derivatives in z = mid half. Here y = half^2 <= 1/64.
    template <class V> struct Series {
        V mass, slope, curvature;
    };

    template <class V> static INLINE Series<V> series(V z, V y) {
        constexpr int terms = V::single ? 2 : 5; // the next would add 7e-8 and 3e-16
        Series<V> s = {1, 0, 0};
        V even = 1, odd = z;
        double coefficient = 1;
        UNROLLED for (int n = 2; n <= 2 * terms; n += 2) {
            coefficient /= n * (n + 1);
            s.curvature = s.curvature + coefficient * n * (n - 1) * even;
            s.slope = s.slope + coefficient * n * odd;
            even = z * odd - (n - 1) * y * even;
            odd = z * even - n * y * odd;
            s.mass = s.mass + coefficient * even;
        }
        return s;
    }
};

// p = sigmoid(b) sigmoid(-a) (1 - exp(-w)), so the loss is a sum of three easy terms.
struct Logit {
    static INLINE F64 tail(F64 x) {
        F64 e = exp(-abs(x)).value;
        return e / (1 + e);
    }

    template <class V> static INLINE Row<V> row(V a, V b, V w) {
        Row<V> r;
        V e_a = exp(-abs(a)).value, e_b = exp(-abs(b)).value;
        V big_a = 1 / (1 + e_a), big_b = 1 / (1 + e_b);
        V small_a = e_a * big_a, small_b = e_b * big_b;
        V below = where(a < 0, small_a, big_a), above = where(b < 0, big_b, small_b);
        Exp<V> gap = exp(-w);
        V width_term = -gap.value / gap.minus_one; // the derivative of log(1 - exp(-w))
        r.grad = above - below;
        r.hess_a = small_a * big_a;
        r.hess_b = small_b * big_b;
        r.hess = r.hess_a + r.hess_b;
        r.u = below + width_term;
        r.v = above + width_term;
        r.shift = max(a, 0) - min(b, 0);
        r.mass = -gap.minus_one * big_a * big_b;
        r.mass_minus_one = -(gap.value + e_a + e_b + e_a * e_b) * big_a * big_b;
        r.ok = ~Mask<V>{};
        return r;
    }
};

// With A = exp(a) and the gap G = exp(b) - A, p = exp(-A) (1 - exp(-G)).
struct Cloglog {
    static INLINE F64 tail(F64 x) {
        Exp<F64> survival = exp(-exp(min(x, 700)).value);
        return where(x < 0, -survival.minus_one, survival.value);
    }

    template <class V> static INLINE Row<V> row(V a, V b, V w) {
        constexpr double range = V::single ? 40 : 300; // exp(2 range) is a normal number
        Row<V> r;
        r.ok = (a < range) & (b > -range);
        Exp<V> width = exp(-w);
        V exp_a = exp(min(a, range)).value;
        V gap = min(exp(min(b, 2 * range)).value * -width.minus_one, 1e3); // exp(-1e3) is 0
        Exp<V> beyond = exp(-gap);
        V q = gap * beyond.value / -beyond.minus_one;
        // q - 1 + gap / 2, by its series where that sum cancels
        V even = where(gap < 1, gap * gap * polynomial(gap * gap, Fit<V>::bernoulli_rest),
                       q - 1 + 0.5 * gap);
        r.grad = q - exp_a;
        r.hess = exp_a + q * (0.5 * gap + even);
        r.v = q / -width.minus_one;
        r.u = exp_a + r.v * width.value;
        r.hess_a = r.u * where(gap < 1, 0.5 * gap - even, 1 - q);
        r.hess_b = r.v * (0.5 * gap + even);
        r.shift = exp_a;
        r.mass = -beyond.minus_one;
        r.mass_minus_one = -beyond.value;
        return r;
    }
};

// The noise of cloglog, negated.
struct Loglog {
    static INLINE F64 tail(F64 x) { return Cloglog::tail(where(x == 0, -1e-300, -x)); }

    template <class V> static INLINE Row<V> row(V a, V b, V w) {
        Row<V> r = Cloglog::row(-b, -a, w);
        return {-r.grad, r.hess,           r.v, r.u, r.hess_b, r.hess_a, r.shift,
                r.mass,  r.mass_minus_one, r.ok};
    }
};

// A bound x is the angle atan(x), and pi p is the angle between the two. Their sines and cosines
// are bounded, also at the open ends, and the width factors out of every difference.
struct Cauchit {
    static INLINE F64 tail(F64 x) { return atan2<F64>(1, abs(x)).value * (1 / PI); }

    template <class V> static INLINE Row<V> row(V a, V b, V w) {
        Row<V> r;
        V cos_a = 1 / sqrt(1 + a * a), cos_b = 1 / sqrt(1 + b * b);
        V sin_a = where(a == -INF, -1, a * cos_a), sin_b = where(b == INF, 1, b * cos_b);
        r.ok = ((a == -INF) | (cos_a > 1e-12)) & ((b == INF) | (cos_b > 1e-12));
        V cosines = cos_a * cos_b, sines = sin_a * sin_b;
        V sine = where(w == INF, cos_a + cos_b, w * cosines);
        Angle<V> angle = atan2(sine, cosines + sines);
        V inverse = 1 / angle.value, sinc = sine * inverse;
        V sin_sum = sin_a * cos_b + cos_a * sin_b, cos_sum = cosines - sines;
        r.grad = -sinc * sin_sum;
        r.hess =
            r.grad * r.grad + 2 * sinc * (cosines * cos_sum * cos_sum - sines * sin_sum * sin_sum);
        r.u = cos_a * cos_a * inverse;
        r.v = cos_b * cos_b * inverse;
        r.hess_a = -r.u * (2 * sin_a * cos_a + r.grad);
        // The difference keeps the two's sum exact. In a wide class it would lose a small hess_b.
        r.hess_b = where(w > 8, r.v * (2 * sin_b * cos_b + r.grad), r.hess - r.hess_a);
        r.shift = 0;
        r.mass = angle.value * (1 / PI);
        r.mass_minus_one = angle.minus_pi * (1 / PI);
        return r;
    }
};
