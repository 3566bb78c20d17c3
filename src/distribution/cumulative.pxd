# Declarations from cumulative.h, which documents them, and the scalar form of its kernels.

from libc.math cimport M_1_PI, M_SQRT1_2, atan2, erfc, exp, expm1, fabs
from libc.stdint cimport int32_t, int64_t

from block cimport CLOGLOG, LOGIT, LOGLOG, PROBIT, LOG_SCALE_LIMIT


cdef extern from "cumulative.h" nogil:
    enum:
        MOST_LEVELS, PADDING, ODDS_LIMIT, NO_SCORE

    ctypedef struct Gate:
        const double *bounds
        int32_t link, score

    ctypedef struct CdfTerm:
        const double *thresholds
        const double *odds
        const Gate *gates
        double weight
        int32_t first, count, gate_count, link, score, log_scale

    ctypedef struct Cumulative:
        double below[MOST_LEVELS + 2 * PADDING]
        double above[MOST_LEVELS + 2 * PADDING]

    ctypedef struct CumulativeKernels:
        void (*add_term)(const CdfTerm *, const double *, int64_t, Cumulative *) noexcept nogil
        double (*expectation)(
            const Cumulative *, const double *, int, double, double
        ) noexcept nogil


cdef struct Sides:  # of a point, under some distribution
    double below, above


cdef inline Sides link_sides(int link, double x) noexcept nogil:
    """Return F(x) and 1 - F(x) for a link's CDF, each without cancellation."""
    cdef double tail
    if link == CLOGLOG:
        return Sides(-expm1(-exp(x)), exp(-exp(x)))
    if link == LOGLOG:
        return Sides(exp(-exp(-x)), -expm1(-exp(-x)))
    if link == PROBIT:
        tail = 0.5 * erfc(fabs(x) * M_SQRT1_2)
    elif link == LOGIT:
        tail = 1 / (1 + exp(fabs(x)))
    else:
        tail = atan2(1, fabs(x)) * M_1_PI
    return Sides(tail, 1 - tail) if x < 0 else Sides(1 - tail, tail)


cdef inline double mass_between(Sides lower, Sides upper) noexcept nogil:
    """Return the probability between two points, as a difference of their smaller sides."""
    return upper.below - lower.below if upper.below < 0.5 else lower.above - upper.above


cdef inline double level_probability(const Cumulative *row, int rank) noexcept nogil:
    return mass_between(
        Sides(row.below[rank], row.above[rank]), Sides(row.below[rank + 1], row.above[rank + 1])
    )


cdef inline double clipped(double value, double low, double high) noexcept nogil:
    return min(max(value, low), high)


cdef inline Sides within(Sides sides, Sides lower, Sides upper) noexcept nogil:
    """Convert the sides of a point among the probability between two others to those among all."""
    cdef double mass = mass_between(lower, upper)
    # Without this limit, rounding could make the CDF fall at the upper point.
    cdef double below = min(lower.below + mass * sides.below, upper.below)
    return Sides(below, upper.above + mass * sides.above)


cdef inline void add_term(
    const CdfTerm *term, const double *scores, int64_t stride, Cumulative *row
) noexcept nogil:
    cdef Sides lower = Sides(0, 1), upper = Sides(1, 0), sides
    cdef double score, precision = 1
    cdef Gate gate
    cdef int j
    for j in range(term.gate_count):
        gate = term.gates[j]
        score = scores[gate.score * stride]
        sides = within(link_sides(gate.link, gate.bounds[0] - score), lower, upper)
        upper = within(link_sides(gate.link, gate.bounds[1] - score), lower, upper)
        lower = sides
    if term.log_scale != NO_SCORE:
        precision = exp(
            -clipped(scores[term.log_scale * stride], -LOG_SCALE_LIMIT, LOG_SCALE_LIMIT)
        )
    score = scores[term.score * stride]
    for j in range(term.count):
        sides = link_sides(term.link, (term.thresholds[j] - score) * precision)
        sides = within(sides, lower, upper)
        row.below[term.first + j] += term.weight * sides.below
        row.above[term.first + j] += term.weight * sides.above


cdef inline double expectation(
    const Cumulative *row, const double *values, int levels, double low, double high
) noexcept nogil:
    cdef double total = 0
    cdef int rank
    for rank in range(levels):
        total += level_probability(row, rank) * clipped(values[rank], low, high)
    return total
