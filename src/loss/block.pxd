# Declarations from block.h, which documents them.

from libc.stdint cimport int32_t, int64_t


cdef extern from "block.h" nogil:
    enum:
        BLOCK_ROWS
        PROBIT, LOGIT, CLOGLOG, LOGLOG, CAUCHIT
        NLL, PROBA, LOG_PROBA, DERIVATIVES64, DERIVATIVES32, INFORMATION, FILL_TABLE, TABLE_SUMS
        AS_FLOAT32, AS_FLOAT64, AS_INT32, AS_INT64
        SUM_U, SUM_V, SUM_HESS_A, SUM_HESS_B, SUM_UV, SUMS

    const double OBJECTIVE_LIMIT, LOG_SCALE_LIMIT

    ctypedef struct Column:
        const char *data
        int type

    ctypedef struct Table:
        float *cubics
        double *moments
        double first, per_unit
        int cells, stream

    ctypedef struct Information:
        int levels
        const double *bounds
        const char *is_range
        Table table

    ctypedef struct Block:
        int link, task, classes
        const double *bounds
        double min_hess, hess_per_grad
        int rows
        int64_t rows_after
        const double *score
        const double *log_scale
        int in_log_scale
        Column label, weight
        int first_level
        char *value
        char *hess
        double *sums
        Table table
        Information information

    ctypedef int (*BlockKernel)(const Block *block, int32_t *left) noexcept nogil
