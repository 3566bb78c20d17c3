# One row of a block on the exact path: check its inputs, apply its link, write its results.

from libc.float cimport DBL_MAX
from libc.math cimport exp, fabs, isfinite, isnan
from libc.stdint cimport int32_t, int64_t

from block cimport (
    AS_FLOAT32, AS_FLOAT64, AS_INT32, DERIVATIVES32, INFORMATION, LOG_PROBA, NLL, OBJECTIVE_LIMIT,
    PROBA, LOG_SCALE_LIMIT, SUM_HESS_A, SUM_HESS_B, SUM_U, SUM_UV, SUM_V, SUMS, Block, Column,
)
from exact cimport Row, differentiated_in_log_scale, distance, link_row, times
from information cimport exact_information, information_at


cdef inline double value_at(Column column, int i) noexcept nogil:
    if column.type == AS_FLOAT32:
        return (<const float *>column.data)[i]
    if column.type == AS_FLOAT64:
        return (<const double *>column.data)[i]
    if column.type == AS_INT32:
        return (<const int32_t *>column.data)[i]
    return <double>(<const int64_t *>column.data)[i]


cdef inline double precision_at(const Block *block, int i) noexcept nogil:
    """Return 1 over the scale of row i's noise."""
    if block.log_scale == NULL:
        return 1
    return exp(-min(max(block.log_scale[i], -LOG_SCALE_LIMIT), LOG_SCALE_LIMIT))


cdef inline Row class_row(const Block *block, int i, int rank, bint with_loss) noexcept nogil:
    """Evaluate the link at row i's score, for the class with the index `rank`."""
    cdef double lower = block.bounds[2 * rank], upper = block.bounds[2 * rank + 1]
    cdef double score = block.score[i], precision = precision_at(block, i)
    cdef double a = distance(lower, score, precision), b = distance(upper, score, precision)
    cdef double w = (upper - lower) * precision
    if isnan(lower):  # open at both ends, so certain at any score
        return Row(0, 0, 0, 0, 0, 0, 0)
    cdef Row r = link_row(block.link, a, b, w, with_loss)
    return differentiated_in_log_scale(r, a, b, w) if block.in_log_scale else r


cdef inline bint takes_information(const Block *block, int rank) noexcept nogil:
    """Return whether the information takes the place of the Hessian, for a class."""
    cdef const char *is_range = block.information.is_range
    return block.information.levels > 0 and (is_range == NULL or not is_range[rank])


cdef inline void write_derivatives(const Block *block, int i, Row r, double weight) noexcept nogil:
    """Write row i's weighted gradient and Hessian, with training's limits if `min_hess` > 0."""
    cdef double factor = 1 if block.in_log_scale else precision_at(block, i)  # by the chain rule
    cdef double grad = times(weight * factor, r.grad), hess
    weight *= factor * factor
    hess = times(weight, r.hess)
    if block.min_hess > 0:
        # Last, as max then passes over the NaN that an overflow in a log-scale's terms can leave.
        hess = max(block.min_hess, times(block.hess_per_grad, fabs(r.grad)), r.hess)
        hess = min(times(weight, hess), OBJECTIVE_LIMIT)
        grad = max(-OBJECTIVE_LIMIT, min(grad, OBJECTIVE_LIMIT))
    if block.task == DERIVATIVES32:
        (<float *>block.value)[i] = <float>grad
        (<float *>block.hess)[i] = <float>hess
    else:
        (<double *>block.value)[i] = grad
        (<double *>block.hess)[i] = hess


cdef inline void add_to_sums(double *sums, Row r, double weight, double precision) noexcept nogil:
    weight *= precision  # once for each derivative in a threshold
    sums[<int>SUM_U] += times(weight, r.u)
    sums[<int>SUM_V] += times(weight, r.v)
    weight *= precision
    sums[<int>SUM_HESS_A] += times(weight, r.hess_a)
    sums[<int>SUM_HESS_B] += times(weight, r.hess_b)
    sums[<int>SUM_UV] += times(weight, times(r.u, r.v))


cdef inline bint exact_row(const Block *block, int i) noexcept nogil:
    """Write row i's results, or return False if any of its inputs is invalid."""
    cdef double *out = <double *>block.value
    cdef double label, loss, weight = 1
    cdef int rank
    cdef Row r
    if not isfinite(block.score[i]) or (block.log_scale != NULL and isnan(block.log_scale[i])):
        return False
    if block.task == PROBA or block.task == LOG_PROBA:
        for rank in range(block.classes):
            loss = class_row(block, i, rank, True).loss
            out[<int64_t>i * block.classes + rank] = exp(-loss) if block.task == PROBA else -loss
        return True
    if block.task == INFORMATION:
        out[i] = exact_information(block.link, block.bounds, block.classes, block.score[i])
        return True

    label = value_at(block.label, i)
    if not block.first_level <= label < block.first_level + block.classes or label != <int>label:
        return False
    if block.weight.data != NULL:
        weight = value_at(block.weight, i)
        if not 0 <= weight <= DBL_MAX:
            return False
    rank = <int>label - block.first_level
    r = class_row(block, i, rank, block.task == NLL)
    if block.task == NLL:
        out[i] = times(weight, r.loss)
        return True
    if takes_information(block, rank):
        r.hess = information_at(&block.information, block.link, block.score[i])
    write_derivatives(block, i, r, weight)
    if block.sums != NULL:
        add_to_sums(block.sums + <int64_t>rank * SUMS, r, weight, precision_at(block, i))
    return True
