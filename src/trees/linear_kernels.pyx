"""A score's linear start on dense rows: one pass over the features, with no array of terms."""

from cython.parallel cimport prange
from libc.math cimport INFINITY, log
from libc.stdint cimport int64_t

from binning cimport Source, read_values
from buffers cimport aligned_zeros, readable, writable
from forest cimport find_sources


cdef enum:
    TILE_ROWS = 256
    WORK_PER_THREAD = 200000  # terms: about a fifth of a millisecond


cdef struct Term:  # of one feature; `_models/linear_score.py` documents these
    double low, high, slope, if_missing, mean, log_slope


cdef struct Request:
    const Source *sources
    const Term *terms
    const int64_t *first_code  # for each feature, and then the number of codes
    const double *codes  # of the categories, rising within each feature
    const double *effects  # for each code
    int64_t features, rows
    double *out


def linear_sums(data, terms, first_code, codes, effects, out, int threads):
    """Add each row's sum of terms to `out`. `data` is as in `Predictor.predict`.

    `terms` has a row for each feature, with the fields of `Term`. The other arrays are as in
    `Request`.
    """
    cdef Request request
    cdef int64_t i, features = len(terms), rows = len(out), code_count = len(codes)
    request.features, request.rows = features, rows
    request.terms = <const Term *>readable(terms, features * sizeof(Term))
    request.first_code = <const int64_t *>readable(first_code, 8 * (features + 1))
    request.codes = <const double *>readable(codes, 8 * code_count)
    request.effects = <const double *>readable(effects, 8 * code_count)
    request.out = <double *>writable(out, 8 * rows)
    for i in range(features):
        if not 0 <= request.first_code[i] <= request.first_code[i + 1] <= code_count:
            raise ValueError(f"the categories of feature {i} are not among the {code_count} codes")
    temporary = []
    cdef Source *sources = <Source *>aligned_zeros(features * sizeof(Source), temporary)
    find_sources(data, rows, features, sources)
    request.sources = sources

    cdef int64_t tiles = (rows + TILE_ROWS - 1) // TILE_ROWS
    threads = max(1, min(<int64_t>threads, rows * features // WORK_PER_THREAD, tiles))
    if rows == 1:  # another thread could keep the GIL for far longer than this takes
        do_tile(&request, 0)
        return
    with nogil:
        if threads > 1:
            for i in prange(tiles, num_threads=threads, schedule="dynamic"):
                do_tile(&request, i * TILE_ROWS)
        else:  # stays out of the OpenMP runtime, which a forked child cannot use
            for i in range(tiles):
                do_tile(&request, i * TILE_ROWS)


cdef void do_tile(const Request *request, int64_t start) noexcept nogil:
    """Add up the terms of the tile whose first row is `start`."""
    cdef double values[TILE_ROWS]
    cdef double sums[TILE_ROWS]
    cdef int i, rows = <int>min(<int64_t>TILE_ROWS, request.rows - start)
    cdef int64_t feature, first, count
    cdef double value, sloped
    cdef Term term
    for i in range(rows):
        sums[i] = 0
    for feature in range(request.features):
        term, first = request.terms[feature], request.first_code[feature]
        read_values(request.sources[feature], start, rows, values)
        for i in range(rows):
            value = values[i]
            sloped = term.slope * min(max(value, term.low), term.high)
            sums[i] += (sloped if value == value else term.if_missing) - term.mean
        for i in range(rows if term.log_slope else 0):
            value = min(max(values[i], term.low), term.high)
            sums[i] += term.log_slope * log(value) if values[i] == values[i] else 0
        count = request.first_code[feature + 1] - first
        for i in range(rows if count else 0):
            sums[i] += effect_of(values[i], request.codes + first, request.effects + first, count)
    for i in range(rows):
        request.out[start + i] += sums[i]


cdef inline double effect_of(
    double value, const double *codes, const double *effects, int64_t count
) noexcept nogil:
    """Return a category's term, or 0 if it is unknown. Where LightGBM sees no code, it is -1."""
    cdef double code = value if 0 <= value < INFINITY else -1
    cdef int64_t half, place = 0
    while count > 1:
        half = count // 2
        place += half * (codes[place + half] <= code)
        count -= half
    return effects[place] if codes[place] == code else 0
