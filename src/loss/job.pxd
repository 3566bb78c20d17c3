# A job is one call's rows, cut into blocks. Each block goes through a vector kernel, and the rows
# that the kernel declines go through the exact path. A run is a series of consecutive blocks that
# one thread does, with class sums of its own. table.h describes the table and its cells.

from libc.math cimport INFINITY, floor
from libc.stdint cimport int32_t, int64_t

from block cimport BLOCK_ROWS, AS_FLOAT32, AS_INT32, SUMS, Block, BlockKernel, Column, Table
from rows cimport exact_row, value_at


cdef enum:
    # A cell costs as much to fill as the table saves on about 14 rows.
    ROWS_PER_CELL = 16
    MAX_CELLS = 65536  # 1 MB, the size of a second-level cache
    # The table covers a sample of the scores, plus margins. One row in 256 lies outside the range
    # of a sample of this size, and few of those lie outside the margins.
    SAMPLED_SCORES = 512


cdef struct Job:
    Block whole  # its pointers are those of row 0, and of the first run's sums and moments
    BlockKernel kernel  # null for the scalar code
    int64_t rows, blocks
    int runs
    int64_t value_bytes  # of one row
    int64_t sums_per_run, moments_per_run
    const double *levels  # sorted values to search, or null for first_level, first_level + 1, ...
    const int32_t *level_ranks


cdef inline double cover_scores(const Job *job, Table *table, double per_unit) noexcept nogil:
    """Place a table's cells over the job's scores. Return how many that takes, or infinity."""
    cdef double score, low = 1e6, high = -1e6, margin
    cdef int64_t i
    cdef bint sees_all = job.rows <= 4 * SAMPLED_SCORES
    for i in range(job.rows if sees_all else <int64_t>SAMPLED_SCORES):
        # The stride is a prime, so that periodic scores do not bias the sample.
        score = job.whole.score[i if sees_all else i * <int64_t>2654435761 % job.rows]
        if not -1e6 < score < 1e6:  # beyond, the nodes' positions would be rounded
            return INFINITY
        low, high = min(low, score), max(high, score)
    margin = 2 if sees_all else 2 + floor((high - low) * per_unit / 4)
    table.per_unit, table.first = per_unit, floor(low * per_unit) - margin
    return floor(high * per_unit) + margin + 2 - table.first


cdef inline int plan_table(Job *job, double per_unit) noexcept nogil:
    """Choose the table's cells. Return their number over all classes, or 0 if no table pays."""
    if job.kernel == NULL or job.blocks < 4 or job.whole.log_scale != NULL:
        return 0
    cdef double cells = cover_scores(job, &job.whole.table, per_unit)
    if cells * job.whole.classes > min(job.rows // ROWS_PER_CELL, <int64_t>MAX_CELLS):
        return 0
    job.whole.table.cells = <int>cells
    return <int>cells * job.whole.classes


cdef inline void do_table_class(const Job *job, int task, int k) noexcept nogil:
    """Run FILL_TABLE or TABLE_SUMS for class k, on a block in which that class comes first."""
    cdef Block block = job.whole
    block.task = task
    block.bounds += 2 * k
    block.table.cubics += 4 * k * block.table.cells
    if block.table.moments != NULL:
        block.table.moments += 4 * k * block.table.cells
        block.sums += k * SUMS
    job.kernel(&block, NULL)


cdef inline Column from_row(Column column, int64_t row) noexcept nogil:
    """Return the part of a column that starts at `row`."""
    if column.data != NULL:
        column.data += row * (4 if column.type == AS_FLOAT32 or column.type == AS_INT32 else 8)
    return column


cdef inline int32_t search_rank(const Job *job, double label) noexcept nogil:
    """Find a label's rank by binary search among the levels, or return -1 if it is no level."""
    cdef int low = 0, count = job.whole.classes, half
    while count > 1:
        half = count // 2
        low += half * (job.levels[low + half] <= label)
        count -= half
    return job.level_ranks[low] if job.levels[low] == label else -1


cdef inline int64_t do_run(const Job *job, int run) noexcept nogil:
    """Do one run of consecutive blocks. Return its first invalid row, or -1."""
    cdef int32_t declined[BLOCK_ROWS]
    cdef int32_t ranks[BLOCK_ROWS]
    cdef Block block = job.whole
    cdef int64_t index, start, last = job.blocks * (run + 1) // job.runs
    cdef int i, row, count
    if block.sums != NULL:
        block.sums += run * job.sums_per_run
    if block.table.moments != NULL:
        block.table.moments += run * job.moments_per_run
    for index in range(job.blocks * run // job.runs, last):
        start = index * BLOCK_ROWS
        block.rows = <int>min(<int64_t>BLOCK_ROWS, job.rows - start)
        block.rows_after = min(last * BLOCK_ROWS, job.rows) - start - block.rows
        block.score = job.whole.score + start
        if job.whole.log_scale != NULL:
            block.log_scale = job.whole.log_scale + start
        block.label = from_row(job.whole.label, start)
        block.weight = from_row(job.whole.weight, start)
        block.value = job.whole.value + start * job.value_bytes
        if job.whole.hess != NULL:
            block.hess = job.whole.hess + start * job.value_bytes
        if job.levels != NULL:
            for i in range(block.rows):
                ranks[i] = search_rank(job, value_at(block.label, i))
            block.label = Column(<const char *>ranks, AS_INT32)
            block.rows_after = 0
        count = block.rows if job.kernel == NULL else job.kernel(&block, declined)
        for i in range(count):
            row = i if job.kernel == NULL else declined[i]
            if not exact_row(&block, row):
                return start + row
    return -1
