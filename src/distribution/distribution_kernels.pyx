"""From a regressor's scores to means, quantiles and CDFs, with the rows shared among threads.

A row's scores become its cumulative probabilities (cumulative.cpp), which never leave the
stack. The answers are read from those, and from the curves within the levels (curves.pxd).
"""

cimport cython
from cython.parallel cimport prange
from libc.math cimport INFINITY, isinf, pow, rint
from libc.stdint cimport int64_t
from libc.string cimport memset

from block cimport CAUCHIT, LOGIT
from buffers cimport CACHE_LINE, aligned_zeros, readable, writable
from cumulative cimport (
    MOST_LEVELS, NO_SCORE, ODDS_LIMIT, PADDING, CdfTerm, Cumulative, CumulativeKernels, Gate,
    add_term, clipped, expectation, level_probability,
)
from curves cimport (
    SUMMED_POINTS, Curve, clipped_mean, fit_power, set_flat_end, cdf_in_level, quantile_in_level,
)

import numpy as np


cdef extern from "platform.h" nogil:
    const CumulativeKernels *vector_kernels "VECTOR_KERNEL"(int simd)


cdef enum:
    TILE_ROWS = 64  # that a thread takes at a time
    QUANTILES_AT_ONCE = 16  # whose bisections run side by side
    QUERY_WORK = 32  # a quantile or a CDF's value costs as much as so many thresholds
    WORK_PER_THREAD = 200000  # thresholds: about a fifth of a millisecond


cdef enum Task:
    MEANS, QUANTILES, CDF


cdef double LEAST_POSITION = 1e-12  # of a mean within its level
# On a grid, the rounding allowed when a probability is compared with a step of the CDF.
cdef double GRID_SLACK = 1e-13
cdef CumulativeKernels SCALAR_KERNELS = CumulativeKernels(add_term, expectation)


cdef struct Place:  # of a value: its level, and the fraction of that level's probability up to it
    int64_t rank
    double probability


cdef struct Request:
    Task task
    const CumulativeKernels *kernels
    const double *scores  # shape (scores, rows)
    const double *queries  # a mean's two bounds, or probabilities, or values
    int64_t rows, query_count
    int64_t query_stride  # from one row to the next; 0 if all rows have the same queries
    const Place *places  # of the values, if all rows have the same
    bint inclusive  # whether a CDF includes the value itself
    double *out


cdef inline int count_below(
    const double *values, int count, double limit, bint inclusive
) noexcept nogil:
    """Count the rising values below a limit, by a bisection without branches. `count` is over 0."""
    cdef const double *first = values
    cdef int half
    while count > 1:
        half = count // 2
        first += half * (first[half] <= limit if inclusive else first[half] < limit)
        count -= half
    return <int>(first - values) + (first[0] <= limit if inclusive else first[0] < limit)


cdef int require(bint condition, str what) except -1:
    if not condition:
        raise ValueError(f"The model is damaged: {what}. Restore it, or fit it again.")
    return 0


cdef int link_of(score) except -1:
    cdef int link = score.link.code
    require(0 <= link <= CAUCHIT, "a link is unknown")
    return link


@cython.final
@cython.auto_pickle(False)
cdef class Summariser:
    """Summarises the distributions of one model. It is immutable, so threads may share one.

    The levels have the values `low`, `mean` and `high`, on a grid if `step` is not 0. `terms`
    are as in `_inference/formula.py`, and `places` has the position of each of their scores.
    """

    cdef list owners  # of the memory behind the pointers below
    cdef int levels, score_count, term_count
    cdef int64_t threshold_count
    cdef CdfTerm *terms
    cdef Curve *curves
    cdef const double *low  # the first may be -inf
    cdef const double *mean
    cdef const double *high  # the last may be inf
    cdef bint has_open_level
    cdef readonly double probability_slack

    def __cinit__(self, low, mean, high, double step, decimals, terms, places):
        self.owners, self.levels, self.score_count = [], len(mean), len(places)
        require(2 <= len(low) == len(mean) == len(high) <= MOST_LEVELS, "its levels do not match")
        self.low, self.high = self.padded(low, 0), self.padded(high, 0)
        self.mean = self.padded(mean, 0)
        self.has_open_level = isinf(self.low[0]) or isinf(self.high[self.levels - 1])
        self.probability_slack = GRID_SLACK if step else 0
        self.set_curves(step, 0 if decimals is None else pow(10, decimals))
        for place in places.values():
            require(0 <= place < self.score_count, "a score is missing")
        self.term_count = len(terms)
        self.terms = <CdfTerm *>aligned_zeros(len(terms) * sizeof(CdfTerm), self.owners)
        for i in range(self.term_count):
            self.terms[i] = self.checked_term(terms[i], places)
            self.threshold_count += self.terms[i].count

    cdef const double *padded(self, values, double padding) except NULL:
        """Keep a copy of some numbers, with the padding that the kernels need."""
        copy = np.concatenate([values, np.full(PADDING, padding)], dtype=np.float64)
        self.owners.append(copy)
        return <const double *>readable(copy, 8 * len(copy))

    cdef int set_curves(self, double step, double rounder) except -1:
        self.curves = <Curve *>aligned_zeros(self.levels * sizeof(Curve), self.owners)
        cdef Curve *curve
        cdef double mean, position
        cdef int rank
        for rank in range(self.levels):
            curve, mean, position = self.curves + rank, self.mean[rank], 0.5
            # The mean of an open level is its finite bound.
            curve.low = mean if isinf(self.low[rank]) else self.low[rank]
            curve.high = mean if isinf(self.high[rank]) else self.high[rank]
            curve.half_width = curve.high / 2 - curve.low / 2
            curve.step, curve.rounder = step, rounder
            curve.points = rint(2 * curve.half_width / step) + 1 if step else 1
            if step and curve.points == 1:  # its values differ only by rounding
                curve.low, curve.half_width = curve.high, 0
            if curve.half_width > 0:
                position = (mean / 2 - curve.low / 2) / curve.half_width
            set_flat_end(curve, position > 0.5)
            fit_power(curve, max(min(position, 1 - position), LEAST_POSITION))
        return 0

    cdef CdfTerm checked_term(self, given, places) except *:
        cdef CdfTerm term
        term.thresholds = self.padded(given.thresholds, np.nan)
        term.weight, term.count, term.first = given.weight, len(given.thresholds), given.first + 1
        require(0 < term.first <= self.levels - term.count, "it has too many thresholds")
        term.link, term.score = link_of(given.score), places[given.score]
        term.log_scale = NO_SCORE if given.log_scale is None else places[given.log_scale]
        term.odds = NULL
        has_odds = term.link == LOGIT and given.log_scale is None
        if has_odds and (np.abs(given.thresholds) < ODDS_LIMIT).all():
            term.odds = self.padded(np.exp(-given.thresholds), np.nan)
        cdef Gate *gates = <Gate *>aligned_zeros(len(given.gates) * sizeof(Gate), self.owners)
        for i, (score, lower, upper) in enumerate(given.gates):
            gates[i] = Gate(self.padded([lower, upper], np.nan), link_of(score), places[score])
        term.gates, term.gate_count = gates, len(given.gates)
        return term

    def curve_table(self):
        """Return each level's low, high, half_width, power, is_mirrored and points, as columns."""
        return np.array([
            [curve.low, curve.high, curve.half_width, curve.power, curve.is_mirrored, curve.points]
            for curve in self.curves[: self.levels]
        ])

    def curve_sums(self):
        """Return the `sums` of each level's curve, as a row."""
        return np.array([
            [self.curves[rank].sums[j] for j in range(SUMMED_POINTS + 1)]
            for rank in range(self.levels)
        ])

    def means(self, scores, bounds, int simd, int threads):
        """Return the means, shape (n, 1), of y clipped to `bounds` of shape (2,) or (n, 2).

        `scores` has shape (scores, n), and `simd` is an index into INSTRUCTION_SETS.
        """
        if bounds.shape[bounds.ndim - 1] != 2:
            raise ValueError("a mean needs two bounds")
        cdef Request request
        request.task = MEANS
        return self.answers(&request, scores, bounds, simd, threads)

    def quantiles(self, scores, probabilities, int simd, int threads):
        """Return the quantiles, shape (n, m), at `probabilities` of shape (m,) or (n, m).

        One that falls in an open level is infinite.
        """
        cdef Request request
        request.task = QUANTILES
        return self.answers(&request, scores, probabilities, simd, threads)

    def cdf(self, scores, values, bint inclusive, int simd, int threads):
        """Return the probability up to, or below, `values` of shape (m,) or (n, m)."""
        cdef Request request
        request.task, request.inclusive = CDF, inclusive
        return self.answers(&request, scores, values, simd, threads)

    cdef answers(self, Request *request, scores, queries, int simd, int threads):
        """Complete a request that has its task, and carry it out."""
        cdef bint is_shared = queries.ndim == 1
        cdef int64_t i, rows = scores.shape[1], count = queries.shape[queries.ndim - 1]
        cdef int64_t width = 1 if request.task == MEANS else count
        request.rows = rows
        request.query_count, request.query_stride = count, 0 if is_shared else count
        request.scores = <const double *>readable(scores, 8 * self.score_count * rows)
        request.queries = <const double *>readable(queries, 8 * count * (1 if is_shared else rows))
        request.kernels = vector_kernels(simd)
        if request.kernels == NULL:
            request.kernels = &SCALAR_KERNELS
        out, temporary = np.empty((rows, width)), []
        request.out = <double *>writable(out, 8 * rows * width)

        cdef Place *places = NULL
        if request.task == CDF and is_shared:
            places = <Place *>aligned_zeros(count * sizeof(Place), temporary)
            for i in range(count):
                places[i] = self.place_of(request.queries[i], request.inclusive)
        request.places = places

        cdef int64_t work = rows * (self.threshold_count + QUERY_WORK * count)
        cdef int64_t tiles = (rows + TILE_ROWS - 1) // TILE_ROWS
        threads = max(1, min(<int64_t>threads, work // WORK_PER_THREAD, tiles))
        if rows == 1 and work < WORK_PER_THREAD:  # another thread could keep the GIL for longer
            self.do_tile(request, 0)
            return out
        with nogil:
            if threads > 1:
                for i in prange(tiles, num_threads=threads, schedule="dynamic"):
                    self.do_tile(request, i * TILE_ROWS)
            else:  # stays out of the OpenMP runtime, which a forked child cannot use
                for i in range(tiles):
                    self.do_tile(request, i * TILE_ROWS)
        return out

    cdef void do_tile(self, const Request *request, int64_t start) noexcept nogil:
        """Answer the queries of the tile whose first row is `start`."""
        cdef Cumulative[2] room
        # Most terms start at entry 1, and run faster if that starts a cache line.
        cdef size_t shift = -<size_t>&room[0].below[1] & (CACHE_LINE - 1)
        cdef Cumulative *row = <Cumulative *>(<char *>room + shift)
        cdef const double *queries
        cdef int64_t i, j, count = request.query_count
        cdef double *out
        cdef int some
        cdef Place place
        for i in range(start, min(start + TILE_ROWS, request.rows)):
            self.fill(row, request, i)
            queries = request.queries + i * request.query_stride
            out = request.out + (i if request.task == MEANS else i * count)
            if request.task == MEANS:
                out[0] = self.mean_of(row, request.kernels, queries[0], queries[1])
            elif request.task == QUANTILES:
                j = 0
                while j < count:
                    some = <int>min(count - j, <int64_t>QUANTILES_AT_ONCE)
                    self.find_quantiles(row, queries + j, some, out + j)
                    j += some
            else:
                for j in range(count):
                    if request.places == NULL:
                        place = self.place_of(queries[j], request.inclusive)
                    else:
                        place = request.places[j]
                    out[j] = cdf_at(row, place)

    cdef void fill(self, Cumulative *row, const Request *request, int64_t i) noexcept nogil:
        """Compute the cumulative probabilities of row i."""
        cdef int j
        memset(row.below, 0, self.levels * sizeof(double))
        memset(row.above, 0, (self.levels + 2 * PADDING) * sizeof(double))
        row.above[0] = 1
        for j in range(self.levels, self.levels + 2 * PADDING):
            row.below[j] = 1
        for j in range(self.term_count):
            request.kernels.add_term(self.terms + j, request.scores + i, request.rows, row)

    cdef double mean_of(
        self, const Cumulative *row, const CumulativeKernels *kernels, double low, double high
    ) noexcept nogil:
        """Return the mean of y clipped to two bounds."""
        cdef double mean = kernels.expectation(row, self.mean, self.levels, low, high)
        # That clipped each level's mean, which is wrong only where a bound cuts the level.
        cdef int first = self.level_around(low), second = self.level_around(high)
        if first >= 0:
            mean += self.clipping_error(row, first, low, high)
        if second >= 0 and second != first:
            mean += self.clipping_error(row, second, low, high)
        mean = clipped(mean, self.curves[0].low, self.curves[self.levels - 1].high)
        return clipped(mean, low, high)

    cdef int level_around(self, double value) noexcept nogil:
        """Return the rank of the level that has values on both sides of this one, or else -1."""
        if isinf(value):
            return -1
        cdef int rank = count_below(self.low + 1, self.levels - 1, value, False)
        return rank if self.curves[rank].low < value < self.curves[rank].high else -1

    cdef double clipping_error(
        self, const Cumulative *row, int rank, double low, double high
    ) noexcept nogil:
        """Return what the mean gains by clipping a level's values instead of their mean."""
        cdef double probability = level_probability(row, rank)
        cdef double of_mean = probability * clipped(self.mean[rank], low, high)
        return probability * clipped_mean(self.curves + rank, low, high) - of_mean

    cdef void find_quantiles(
        self, const Cumulative *row, const double *probabilities, int count, double *out
    ) noexcept nogil:
        """Find the least values at which the CDF reaches up to QUANTILES_AT_ONCE probabilities.

        Each step is taken for all probabilities in turn, so that the processor can overlap them.
        """
        cdef int64_t ranks[QUANTILES_AT_ONCE]
        cdef int64_t half, left = self.levels, last = self.levels - 1
        cdef int j
        for j in range(count):
            ranks[j] = 0
        while left > 1:
            half = left // 2
            for j in range(count):
                ranks[j] += half & -<int64_t>(row.below[ranks[j] + half] < probabilities[j])
            left -= half
        for j in range(count):
            ranks[j] = ranks[j] if probabilities[j] < 1 else last
            out[j] = self.within_level(row, ranks[j], probabilities[j])
        for j in range(count):
            out[j] = quantile_in_level(self.curves + ranks[j], out[j])
        for j in range(count if self.has_open_level else 0):
            if isinf(self.low[ranks[j]]) or isinf(self.high[ranks[j]]):
                out[j] = INFINITY if ranks[j] else -INFINITY

    cdef double within_level(
        self, const Cumulative *row, int64_t rank, double probability
    ) noexcept nogil:
        """Convert a cumulative probability to one within a level."""
        cdef double start = row.below[rank], end = row.below[rank + 1]
        if not end > start:  # no probability: take the lower end of the first level, else the upper
            return rank > 0
        if probability < end:
            probability -= self.probability_slack
        return (probability - start) / (end - start)

    cdef Place place_of(self, double value, bint inclusive) noexcept nogil:
        cdef int rank = count_below(self.low + 1, self.levels - 1, value, inclusive)
        if value >= self.high[rank] if inclusive else value > self.high[rank]:
            return Place(rank, 1)
        return Place(rank, cdf_in_level(self.curves + rank, value, inclusive))


cdef inline double cdf_at(const Cumulative *row, Place place) noexcept nogil:
    """Return the probability up to a place. The weights' sum can round to more than 1."""
    cdef double start = row.below[place.rank], end = min(row.below[place.rank + 1], 1)
    return end if place.probability == 1 else min(start + (end - start) * place.probability, end)
