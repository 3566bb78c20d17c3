# The links, one row at a time, on libm: right for every finite score and every width.
# docs/maths.md derives the formulas. The class is a < noise <= b, and w is its width, taken from
# the thresholds because b - a has lost it when the score is far away.

from libc.float cimport DBL_MAX
from libc.math cimport (
    M_PI, M_SQRT1_2, atan2, erfc, exp, expm1, fabs, isfinite, isinf, log, log1p, sqrt,
)

from block cimport CLOGLOG, LOGIT, LOGLOG, PROBIT


cdef struct Row:  # one row's loss and its derivatives
    double loss  # only set on request: it costs a logarithm that training does not need
    double grad, hess
    double u, v, hess_a, hess_b  # see SUM_U in block.h


cdef inline Row mirrored(Row r) noexcept nogil:
    """Convert the Row of the class (a, b) to that of (-b, -a) under the mirrored density."""
    return Row(r.loss, -r.grad, r.hess, r.v, r.u, r.hess_b, r.hess_a)


cdef inline double times(double x, double y) noexcept nogil:
    """Return x y, but 0 if either is 0, even where the other is infinite."""
    return 0 if x == 0 or y == 0 else x * y


cdef inline double distance(double bound, double score, double precision) noexcept nogil:
    """Return (bound - score) precision, kept finite unless the bound is infinite."""
    cdef double x = (bound - score) * precision
    if isinf(x) and isfinite(bound):
        return DBL_MAX if x > 0 else -DBL_MAX
    return x


cdef inline double log1mexp(double x) noexcept nogil:
    """Return log(1 - exp(-x)) for x > 0. Each form is exact on its side of log 2."""
    return log(-expm1(-x)) if x < 0.6931471805599453 else log1p(-exp(-x))


cdef inline double normal_density(double x) noexcept nogil:
    return 0.3989422804014327 * exp(-0.5 * x * x)


cdef inline double normal_mean_excess(double x) noexcept nogil:
    """Return E[X - x | X > x] for standard normal X and x >= 0: the hazard, less x."""
    cdef double z = x * M_SQRT1_2, fraction = 0
    cdef int n
    if x < 4:  # the subtraction cancels a factor x^2, so at most 4 bits
        return 0.7978845608028654 * exp(-z * z) / erfc(z) - x
    # Laplace's continued fraction 1 / (x + 2 / (x + 3 / ...)), deep enough for 1e-16.
    for n in range(<int>(6 + 150 / x), 0, -1):
        fraction = n / (x + fraction)
    return fraction


cdef inline Row probit_narrow(double mid, double w, bint with_loss) noexcept nogil:
    """Evaluate probit for a narrow class, by a series around its midpoint.

    `mass` = p / (w pdf(mid)) is the sum of H(2j) / (2j + 1)!, where H(n) = half^n He(n, mid) are
    scaled Hermite polynomials. `slope` and `curvature` are its two derivatives in z.
    """
    cdef Row r
    cdef double half = 0.5 * w, z = mid * half, y = half * half
    cdef double mass = 1, slope = 0, curvature = 0, even = 1, odd = z, coefficient = 1
    cdef int n
    for n in range(2, 14, 2):  # with y <= 1/64 and z <= 1/8 the next term is below 1e-18
        coefficient /= n * (n + 1)
        curvature += coefficient * n * (n - 1) * even
        slope += coefficient * n * odd
        even = z * odd - (n - 1) * y * even
        odd = z * even - n * y * odd
        mass += coefficient * even
    slope /= mass
    r.loss = 0.5 * mid * mid + 0.9189385332046728 - log(w) - log(mass) if with_loss else 0
    r.grad = half * slope - mid
    r.hess = 1 - y * (curvature / mass - slope * slope)
    r.u = exp(z - 0.5 * y) / mass
    r.v = exp(-z - 0.5 * y) / mass
    r.hess_a = 0.5 * r.u * (1 - slope)
    r.hess_b = 0.5 * r.v * (1 + slope)
    r.u /= w
    r.v /= w
    return r


cdef inline Row probit_right(double a, double b, double w, bint with_loss) noexcept nogil:
    """Evaluate probit for a class whose midpoint is not negative.

    `excess` is the noise's mean within the class, minus a.
    """
    cdef Row r
    cdef double mid = 0.5 * a + 0.5 * b, ratio, tails, excess, excess_b, hazard, tail_ratio = 0
    if w * max(mid, 1) < 0.25:  # narrower, and the differences below cancel over 3 bits
        return probit_narrow(mid, w, with_loss)
    ratio = exp(-times(mid, w))  # pdf(b) / pdf(a)
    if a < 0:
        tails = 0.5 * (erfc(-a * M_SQRT1_2) + erfc(b * M_SQRT1_2))
        r.loss = -log1p(-tails) if with_loss else 0
        r.u = normal_density(a) / (1 - tails)
        r.grad = r.u * (ratio - 1 if ratio < 0.5 else expm1(-times(mid, w)))
        excess = -r.grad - a
    else:
        excess = normal_mean_excess(a)
        hazard = a + excess
        if ratio > 0:
            excess_b = normal_mean_excess(b)
            tail_ratio = ratio * (hazard / (b + excess_b))  # sf(b) / sf(a)
            excess = (excess - tail_ratio * (excess_b + w)) / (1 - tail_ratio)
        r.u = hazard / (1 - tail_ratio)
        r.loss = 0.5 * a * a + 0.9189385332046728 + log(r.u) if with_loss else 0
        r.grad = -a - excess
    r.v = times(ratio, r.u)
    r.hess = times(w, r.v) - r.grad * excess
    if r.hess > 1:  # by rounding alone
        r.hess = 1
    r.hess_a = times(r.u, excess)
    r.hess_b = times(r.v, w - excess)
    return r


cdef inline Row probit(double a, double b, double w, bint with_loss) noexcept nogil:
    if a < -b:
        return mirrored(probit_right(-b, -a, w, with_loss))
    return probit_right(a, b, w, with_loss)


cdef inline Row logit(double a, double b, double w, bint with_loss) noexcept nogil:
    """Evaluate logit from p = sigmoid(b) sigmoid(-a) (1 - exp(-w))."""
    cdef Row r
    cdef double e_a = exp(-fabs(a)), e_b = exp(-fabs(b))
    cdef double width_term = 1 / expm1(w)  # the derivative of log(1 - exp(-w))
    cdef double below = (e_a if a < 0 else 1) / (1 + e_a)
    cdef double above = (1 if b < 0 else e_b) / (1 + e_b)
    r.loss = 0
    if with_loss:
        r.loss = max(a, 0) + max(-b, 0) + log1p(e_a + e_b + e_a * e_b) - log1mexp(w)
    r.grad = above - below
    r.hess_a = e_a / ((1 + e_a) * (1 + e_a))
    r.hess_b = e_b / ((1 + e_b) * (1 + e_b))
    r.hess = r.hess_a + r.hess_b
    r.u = below + width_term
    r.v = above + width_term
    return r


cdef inline Row cloglog(double a, double b, double w, bint with_loss) noexcept nogil:
    """Evaluate cloglog from p = exp(-A) (1 - exp(-G)), with A = exp(a), the gap G = exp(b) - A."""
    cdef Row r
    cdef double exp_a = exp(a), gap_fraction = -expm1(-w)
    cdef double gap = min(exp(b) * gap_fraction, 1e3)  # exp(-1e3) is 0
    # q = G / expm1(G). factor_a = 1 - q and factor_b = q - 1 + G turn u and v into hess_a, hess_b.
    cdef double q, factor_b, factor_a, even = 0
    cdef int n
    r.loss = 0
    if gap < 1:
        for n in range(17, 1, -2):  # Lambert's fraction for (G / 2) coth(G / 2) - 1
            even = 0.25 * gap * gap / (n + even)
        factor_b, factor_a = 0.5 * gap + even, 0.5 * gap - even
        q = 1 - factor_a
        if with_loss:  # holds also where the gap underflows
            r.loss = exp_a - b - log(gap_fraction) + log1p(factor_b)
    else:
        q = gap * exp(-gap) / -expm1(-gap)
        factor_b, factor_a = q - 1 + gap, 1 - q
        if with_loss:
            r.loss = exp_a - log1mexp(gap)
    r.grad = q - exp_a
    r.hess = exp_a + q * factor_b
    r.v = q / gap_fraction
    r.u = exp_a + times(r.v, exp(-w))
    r.hess_a = times(r.u, factor_a)
    r.hess_b = times(r.v, factor_b)
    return r


cdef inline double secant(double x) noexcept nogil:
    """Return sqrt(1 + x^2). libm's hypot is slower, and would tie a wheel to the newest glibc."""
    return sqrt(1 + x * x) if fabs(x) < 1e100 else fabs(x)


cdef inline Row cauchit(double a, double b, double w, bint with_loss) noexcept nogil:
    """Evaluate cauchit from pi p = atan(b) - atan(a), through those angles' sines and cosines."""
    cdef Row r
    cdef double cos_a = 1 / secant(a), sin_a = -1 if isinf(a) else a / secant(a)
    cdef double cos_b = 1 / secant(b), sin_b = 1 if isinf(b) else b / secant(b)
    cdef double cosines = cos_a * cos_b, sines = sin_a * sin_b
    cdef double sine = sin_b * cos_a - sin_a * cos_b if isinf(w) else w * cos_a * cos_b
    cdef double angle = atan2(sine, cosines + sines)
    cdef double sinc = 1 if angle < 1e-8 else sine / angle
    cdef double sin_sum = sin_a * cos_b + cos_a * sin_b, cos_sum = cosines - sines
    if not with_loss:
        r.loss = 0
    elif angle > M_PI / 2:
        r.loss = -log1p(-atan2(sine, -cosines - sines) / M_PI)
    elif angle < 1e-300 and not isinf(w):  # the angle is its sine, which underflows
        r.loss = log(M_PI) - log(w) - log(cos_a) - log(cos_b)
    else:
        r.loss = -log(angle / M_PI)
    r.grad = -sinc * sin_sum
    r.hess = r.grad * r.grad + 2 * sinc * (cosines * cos_sum * cos_sum - sines * sin_sum * sin_sum)
    r.u = times(cos_a, cos_a / angle)
    r.v = times(cos_b, cos_b / angle)
    r.hess_a = -times(r.u, 2 * sin_a * cos_a + r.grad)
    # The difference keeps the two's sum exact. In a wide class it would lose a small hess_b.
    r.hess_b = times(r.v, 2 * sin_b * cos_b + r.grad) if w > 8 else r.hess - r.hess_a
    return r


cdef inline Row differentiated_in_log_scale(Row r, double a, double b, double w) noexcept nogil:
    """Replace the derivatives in the score by those in the log-scale, which scales both bounds.

    That is a shift by the bound nearer to 0, and a stretch of the width.
    """
    cdef bint lower_is_near = a > -b
    cdef double near = a if lower_is_near else b, stretch_u = 0, stretch_v = 0, hess_far = 0
    if not isinf(w):
        stretch_u, stretch_v = times(w, r.u), times(w, r.v)
        hess_far = times(w, times(fabs(a + b), r.hess_b if lower_is_near else r.hess_a))
    r.grad = times(near, r.grad) + (stretch_v if lower_is_near else stretch_u)
    r.hess = times(near, times(near, r.hess)) + hess_far + times(stretch_u, stretch_v) - r.grad
    return r


cdef inline Row link_row(int link, double a, double b, double w, bint with_loss) noexcept nogil:
    if link == PROBIT:
        return probit(a, b, w, with_loss)
    if link == LOGIT:
        return logit(a, b, w, with_loss)
    if link == CLOGLOG:
        return cloglog(a, b, w, with_loss)
    if link == LOGLOG:
        return mirrored(cloglog(-b, -a, w, with_loss))
    return cauchit(a, b, w, with_loss)
