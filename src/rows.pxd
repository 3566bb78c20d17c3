# One row of a block on the exact path: check its inputs, apply its link, write its results.

from libc.float cimport DBL_MAX
from libc.math cimport exp, fabs, isfinite, isinf, isnan
from libc.stdint cimport int32_t, int64_t

from block cimport (
    AS_FLOAT32, AS_FLOAT64, AS_INT32, DERIVATIVES32, LOG_PROBA, NLL, OBJECTIVE_LIMIT, PROBA,
    SUM_HESS_A, SUM_HESS_B, SUM_U, SUM_UV, SUM_V, SUMS, Block, Column,
)
from exact cimport Row, link_row, times


cdef inline double value_at(Column column, int i) noexcept nogil:
    if column.type == AS_FLOAT32:
        return (<const float *>column.data)[i]
    if column.type == AS_FLOAT64:
        return (<const double *>column.data)[i]
    if column.type == AS_INT32:
        return (<const int32_t *>column.data)[i]
    return <double>(<const int64_t *>column.data)[i]


cdef inline double distance(double bound, double score) noexcept nogil:
    """Return bound - score, kept finite unless the bound is infinite."""
    cdef double x = bound - score
    if isinf(x) and isfinite(bound):
        return DBL_MAX if x > 0 else -DBL_MAX
    return x


cdef inline Row class_row(const Block *block, int i, int rank, bint with_loss) noexcept nogil:
    """Evaluate the link at row i's score, for the class with the index `rank`."""
    cdef double lower = block.bounds[2 * rank], upper = block.bounds[2 * rank + 1]
    cdef double score = block.score[i]
    if isnan(lower):  # open at both ends, so certain at any score
        return Row(0, 0, 0, 0, 0, 0, 0)
    return link_row(
        block.link, distance(lower, score), distance(upper, score), upper - lower, with_loss
    )


cdef inline void write_derivatives(const Block *block, int i, Row r, double weight) noexcept nogil:
    """Write row i's weighted gradient and Hessian, with training's limits if `min_hess` > 0."""
    cdef double grad = times(weight, r.grad), hess = times(weight, r.hess)
    if block.min_hess > 0:
        hess = max(r.hess, block.min_hess, times(block.hess_per_grad, fabs(r.grad)))
        hess = min(times(weight, hess), OBJECTIVE_LIMIT)
        grad = max(-OBJECTIVE_LIMIT, min(grad, OBJECTIVE_LIMIT))
    if block.task == DERIVATIVES32:
        (<float *>block.value)[i] = <float>grad
        (<float *>block.hess)[i] = <float>hess
    else:
        (<double *>block.value)[i] = grad
        (<double *>block.hess)[i] = hess


cdef inline void add_to_sums(double *sums, Row r, double weight) noexcept nogil:
    sums[<int>SUM_U] += times(weight, r.u)
    sums[<int>SUM_V] += times(weight, r.v)
    sums[<int>SUM_HESS_A] += times(weight, r.hess_a)
    sums[<int>SUM_HESS_B] += times(weight, r.hess_b)
    sums[<int>SUM_UV] += times(weight, times(r.u, r.v))


cdef inline bint exact_row(const Block *block, int i) noexcept nogil:
    """Write row i's results, or return False if its score, label or weight is invalid."""
    cdef double *out = <double *>block.value
    cdef double label, loss, weight = 1
    cdef int rank
    cdef Row r
    if not isfinite(block.score[i]):
        return False
    if block.task == PROBA or block.task == LOG_PROBA:
        for rank in range(block.classes):
            loss = class_row(block, i, rank, True).loss
            out[<int64_t>i * block.classes + rank] = exp(-loss) if block.task == PROBA else -loss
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
    write_derivatives(block, i, r, weight)
    if block.sums != NULL:
        add_to_sums(block.sums + <int64_t>rank * SUMS, r, weight)
    return True
