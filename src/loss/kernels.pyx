"""Python's entry to the loss kernels. It checks the arrays, and shares the rows among threads.

job.pxd defines jobs, runs and blocks, and formula.pxd the probabilities of a whole model.
"""

cimport cython
from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from block cimport (
    AS_FLOAT32, AS_FLOAT64, AS_INT32, AS_INT64, BLOCK_ROWS, CAUCHIT, DERIVATIVES32, DERIVATIVES64,
    FILL_TABLE, INFORMATION, LOG_PROBA, NLL, PROBA, LOG_SCALE_LIMIT, SUMS, TABLE_SUMS, BlockKernel,
    Column, Information,
)
from buffers cimport aligned_zeros, readable, writable
from classes cimport OPEN, Ends, ends_of, read_ends
from formula cimport (
    CHAIN, CONSTANT, KEPT, MIXTURE, SCORE, SHARPENED, SPLIT, TILE_ROWS, Part, Scores, fill_proba,
    sharpen,
)
from information cimport fill_information_table
from job cimport Job, cover_scores, do_run, do_table_class, from_row, plan_table
from rows cimport value_at

import numpy as np
from numpy import empty


cdef extern from "platform.h" nogil:
    const bint WITH_OPENMP
    const char *ORDINAL_COMPILER
    BlockKernel block_kernel "VECTOR_KERNEL"(int simd)
    int openmp_threads()


cdef enum:
    # The runs depend on the input alone, and their sums are added in order, so the thread count
    # cannot change a bit.
    MAX_RUNS = 128
    # Waking a thread costs about as much as 4 blocks of the fastest kernel.
    BLOCKS_PER_THREAD = 4
    # From here on, inputs and outputs together (10 MB) crowd each other out of the caches.
    STREAMED_ROWS = 500000
    # The information's cells are this many times as wide as the gradient's, as it only sizes steps.
    INFORMATION_CELL_WIDTH = 4
    TILE_CELLS = 8192  # in all the tables of a formula's tile, which should stay in the cache
    PROBABILITIES_PER_THREAD = 50000  # about a fifth of a millisecond


INSTRUCTION_SETS = ("scalar", "baseline", "avx2", "avx512")
OPENMP = WITH_OPENMP
LARGEST_LOG_SCALE = LOG_SCALE_LIMIT
COMPILED_BY = ORDINAL_COMPILER.decode().strip()

NO_SUMS = np.zeros((0, SUMS))
TASKS = {
    "nll": NLL,
    "proba": PROBA,
    "log_proba": LOG_PROBA,
    "information": INFORMATION,
    "float64": DERIVATIVES64,
    "float32": DERIVATIVES32,
}
KINDS = {
    "score": SCORE,
    "constant": CONSTANT,
    "chain": CHAIN,
    "split": SPLIT,
    "kept": KEPT,
    "mixture": MIXTURE,
    "sharpened": SHARPENED,
}
COLUMN_TYPES = {
    np.dtype(np.float32): AS_FLOAT32,
    np.dtype(np.float64): AS_FLOAT64,
    np.dtype(np.int32): AS_INT32,
    np.dtype(np.int64): AS_INT64,
}


def simd_available():
    """List the instruction sets that this build has and this processor can run, narrowest first."""
    return [name for i, name in enumerate(INSTRUCTION_SETS) if i == 0 or block_kernel(i) != NULL]


def max_threads():
    """Return OpenMP's thread limit, or the number of usable processors if that is smaller."""
    return openmp_threads()


cdef Column as_column(array, int64_t rows) except *:
    if array is None:
        return Column(NULL, AS_FLOAT64)
    cdef int kind = COLUMN_TYPES[array.dtype]
    cdef int size = 4 if kind == AS_FLOAT32 or kind == AS_INT32 else 8
    return Column(readable(array, rows * size), kind)


cdef char *data_of(array) except? NULL:
    return writable(array, array.nbytes)


cdef void do_piece(const Job *job, int stage, int i, int64_t *invalid) noexcept nogil:
    """Do piece i of a stage: one class in the table's stages, and otherwise one run of blocks."""
    if stage == FILL_TABLE or stage == TABLE_SUMS:
        do_table_class(job, stage, i)
    else:
        invalid[i] = do_run(job, i)


cdef void do_stage(
    const Job *job, int stage, int pieces, int threads, int64_t *invalid
) noexcept nogil:
    cdef int64_t i
    if threads > 1:
        for i in prange(pieces, num_threads=threads, schedule="dynamic"):
            do_piece(job, stage, <int>i, invalid)
    else:  # stays out of the OpenMP runtime, which a forked child cannot use
        for i in range(pieces):
            do_piece(job, stage, <int>i, invalid)


cdef int64_t do_job(const Job *job, int threads) noexcept nogil:
    """Do every row, leaving the totals in the first run's sums. Return an invalid row, or -1."""
    cdef int64_t invalid[MAX_RUNS]
    cdef int run
    threads = <int>min(<int64_t>min(threads, MAX_RUNS), job.blocks // BLOCKS_PER_THREAD)
    if job.whole.table.cubics != NULL:
        do_stage(job, FILL_TABLE, job.whole.classes, threads, NULL)
    do_stage(job, job.whole.task, job.runs, threads, invalid)
    for run in range(job.runs):
        if invalid[run] >= 0:
            return invalid[run]
    add_runs(job.whole.sums, job.sums_per_run, job.runs)
    add_runs(job.whole.table.moments, job.moments_per_run, job.runs)
    if job.whole.table.moments != NULL:
        do_stage(job, TABLE_SUMS, job.whole.classes, threads, NULL)
    return -1


cdef void add_runs(double *totals, int64_t size, int runs) noexcept nogil:
    """Add the later runs' `size` totals to those of the first run, in order."""
    cdef int64_t run, i
    for run in range(1, runs):
        for i in range(size):
            totals[i] += totals[run * size + i]


cdef double *bounds_of(thresholds, ends, int classes, list owners) except NULL:
    """Return `Block.bounds`: each class's two bounds, with a pair of NaN before the first."""
    cdef Py_ssize_t k, count = len(thresholds)
    cdef const double *threshold = <const double *>readable(thresholds, 8 * count)
    cdef const Ends *given_ends = read_ends(ends, count)
    cdef Ends class_ends
    cdef double *pair = <double *>aligned_zeros(16 * (<int64_t>classes + 1), owners)
    cdef double *first = pair + 2
    pair[0] = pair[1] = NAN
    for k in range(classes):
        class_ends = ends_of(given_ends, k, count)
        pair += 2
        pair[0] = -INFINITY if class_ends.lower == OPEN else threshold[class_ends.lower]
        pair[1] = INFINITY if class_ends.upper == OPEN else threshold[class_ends.upper]
        if class_ends.lower == class_ends.upper:  # both OPEN: the class holds every level
            pair[0] = pair[1] = NAN
    return first


cdef void plan_information(Job *job, double per_unit, list owners) except *:
    """Fill the information's table, whose levels and bounds are set."""
    cdef Information *information = &job.whole.information
    cdef Job edges
    cdef double cells = cover_scores(job, &information.table, per_unit)
    cdef int i
    # Scores that spread more widely get the last cell alone, and so are computed one by one.
    information.table.cells = <int>cells if cells + 2 <= BLOCK_ROWS else 1
    information.table.per_unit = per_unit
    information.table.cubics = <float *>aligned_zeros(16 * information.table.cells, owners)

    memset(&edges, 0, sizeof(edges))
    edges.kernel, edges.rows = job.kernel, information.table.cells + 2
    edges.blocks = edges.runs = 1
    cdef double *score = <double *>aligned_zeros(16 * edges.rows, owners)
    for i in range(edges.rows):
        score[i] = (information.table.first + i - 1.5) / per_unit
    edges.whole.link, edges.whole.task = job.whole.link, INFORMATION
    edges.whole.bounds, edges.whole.classes = information.bounds, information.levels
    edges.whole.score, edges.whole.value = score, <char *>(score + edges.rows)
    with nogil:
        do_run(&edges, 0)
        fill_information_table(&information.table, score + edges.rows)


def evaluate(
    task,
    int link,
    thresholds,
    ends,
    tuple out,
    score,
    log_scale,
    bint in_log_scale,
    label,
    weight,
    int first_level,
    tuple search,
    floors,
    tuple information,
    bint with_sums,
    double cells_per_unit,
    int simd,
    int threads,
):
    """Fill `out` with each row's results. Return the class sums, and the first invalid row or -1.

    `out` holds gradient and Hessian for the tasks "float32" and "float64", and one array for the
    others. `ends` are as in classes.pxd. A label's class is its distance from `first_level`, unless
    `search` has the sorted levels and their ranks.
    `log_scale`, which may be None, and `in_log_scale` are as in Block, and `floors` are its
    min_hess and hess_per_grad. `information` asks for the Fisher information in place of the
    float32 Hessian: it holds the thresholds to compute it from, and None or a mask of the classes
    that are ranges. `simd` is an index into INSTRUCTION_SETS.
    """
    cdef Job job
    cdef int64_t rows = len(score), invalid
    cdef int classes = len(thresholds) + 1 if ends is None else len(ends)
    cdef int task_code = TASKS[task], cells = 0
    cdef bint per_class = task_code == PROBA or task_code == LOG_PROBA
    cdef bint derivatives = task_code == DERIVATIVES32 or task_code == DERIVATIVES64
    cdef const double[::1] levels
    cdef const int32_t[::1] level_ranks

    if rows == 0:
        return np.zeros((classes, SUMS)) if with_sums else NO_SUMS, -1

    temporary = []
    memset(&job, 0, sizeof(job))
    job.kernel = block_kernel(simd)
    job.rows, job.blocks = rows, (rows + BLOCK_ROWS - 1) // BLOCK_ROWS
    # A large input gets several blocks to a run, because longer runs stream better from memory.
    job.runs = <int>min(job.blocks, 16 + job.blocks // 8, <int64_t>MAX_RUNS)
    job.value_bytes = 4 if task_code == DERIVATIVES32 else 8 * classes if per_class else 8
    if search is not None:
        levels, level_ranks = search
        job.levels, job.level_ranks = &levels[0], &level_ranks[0]
    job.whole.link, job.whole.task, job.whole.classes = link, task_code, classes
    job.whole.bounds = bounds_of(thresholds, ends, classes, temporary)
    job.whole.first_level = first_level
    job.whole.min_hess, job.whole.hess_per_grad = floors
    job.whole.score = <const double *>readable(score, 8 * rows)
    if log_scale is not None:
        job.whole.log_scale = <const double *>readable(log_scale, 8 * rows)
        job.whole.in_log_scale = in_log_scale
    job.whole.value = writable(out[0], rows * job.value_bytes)
    job.whole.label, job.whole.weight = as_column(label, rows), as_column(weight, rows)
    if derivatives:
        job.whole.hess = writable(out[1], rows * job.value_bytes)

    if information is not None:
        shared, is_range = information
        job.whole.information.levels = len(shared) + 1
        job.whole.information.bounds = bounds_of(shared, None, len(shared) + 1, temporary)
        if is_range is not None:
            job.whole.information.is_range = readable(is_range, classes)
        plan_information(&job, cells_per_unit / <int>INFORMATION_CELL_WIDTH, temporary)
    if task_code == DERIVATIVES32:
        cells = plan_table(&job, cells_per_unit)
    if cells:
        cubics = np.empty((cells + 1, 4), np.float32)
        job.whole.table.cubics = <float *>data_of(cubics)
        job.whole.table.cubics[4 * cells] = NAN  # for rows with a bad label
        job.whole.table.stream = (
            rows >= STREAMED_ROWS and (<size_t>job.whole.value | <size_t>job.whole.hess) % 64 == 0
        )
    if cells and with_sums:
        # Each run has its own moments, which pays only if it has 32 rows for each cell.
        job.runs = min(job.runs, 16)
        while job.runs > 2 and rows < <int64_t>32 * cells * job.runs:
            job.runs //= 2
        moments = np.zeros((job.runs, cells + 1, 4))
        job.whole.table.moments, job.moments_per_run = <double *>data_of(moments), moments[0].size
    if with_sums:
        job.runs = <int>min(<int64_t>job.runs, 1 + rows // classes)  # so that the sums stay small
        # Two spare classes keep neighbouring runs off each other's cache lines.
        job.sums_per_run = (<int64_t>classes + 2) * SUMS
        job.whole.sums = <double *>aligned_zeros(8 * job.runs * job.sums_per_run, temporary)

    with nogil:
        invalid = do_job(&job, threads)
    if not with_sums:
        return NO_SUMS, invalid
    sums = np.empty((classes, SUMS))
    memcpy(data_of(sums), job.whole.sums, 8 * <int64_t>classes * SUMS)
    return sums, invalid


def total(values):
    """Add up a vector. Unlike NumPy's sum, this is quick to start and overflows silently."""
    return pairwise_sum(as_column(values, len(values)), len(values))


cdef double pairwise_sum(Column column, int64_t rows) noexcept nogil:
    """Add up by halves, so that the rounding error grows only with the logarithm of `rows`."""
    cdef double result = 0
    cdef int64_t half = rows // 2
    cdef int i
    if rows > 32:
        return pairwise_sum(column, half) + pairwise_sum(from_row(column, half), rows - half)
    for i in range(rows):
        result += value_at(column, i)
    return result


def sharpened(proba, numbers):
    """Return a copy of some rows' probabilities, after the `Sharpening` that has these numbers."""
    out = np.array(proba, np.float64, order="C")
    cdef int64_t i, rows = out.shape[0], levels = out.shape[1]
    cdef double *cells = <double *>writable(out, 8 * rows * levels)
    cdef const double *given = <const double *>readable(numbers, 8 * (levels + 2))
    for i in range(rows):
        sharpen(cells + i * levels, <int>levels, given)
    return out


@cython.final
@cython.auto_pickle(False)
cdef class Formula:
    """Turns a model's scores into probabilities. It is immutable, so threads may share one.

    `given` is a `Part` of `_inference/formula.py`.
    """

    cdef list owners  # of the memory behind the parts' pointers
    cdef Part whole
    cdef int64_t score_count, spare_per_row, work_per_row, tile_rows

    def __cinit__(self, given, int score_count):
        self.owners, self.score_count = [], score_count
        self.spare_per_row = self.store(given, &self.whole, False)
        cdef int64_t fitting = TILE_CELLS // (self.whole.levels + self.spare_per_row)
        self.tile_rows = max(8, min(fitting - fitting % 8, <int64_t>TILE_ROWS))

    cdef int64_t store(self, given, Part *part, bint may_be_kept) except -1:
        """Check and store a part. Return how many spare numbers it needs for each row."""
        cdef Part *children = <Part *>aligned_zeros(len(given.children) * sizeof(Part), self.owners)
        cdef int64_t i, spare = 0
        part.kind, part.levels, part.span = KINDS[given.kind], given.levels, given.span
        part.link, part.score, part.log_scale = given.link, given.score, given.log_scale
        part.children, part.child_count = children, len(given.children)
        numbers = np.array(given.numbers, np.float64, order="C")
        self.owners.append(numbers)
        part.numbers = <const double *>readable(numbers, 8 * numbers.size)
        part.groups = numbers.size // (2 * max(part.levels, 1))
        for i, child in enumerate(given.children):
            own = self.store(child, children + i, part.kind == SPLIT and i > 0)
            spare = max(spare, children[i].levels + own)
        if not self.is_sound(given, part, numbers.size) or (part.kind == KEPT and not may_be_kept):
            raise ValueError(
                f"The model is damaged: the sizes in a {given.kind} do not match. Restore it, or "
                "fit it again."
            )
        self.work_per_row += part.levels
        return spare + (children.levels if part.kind == SPLIT else 0)

    cdef bint is_sound(self, given, const Part *part, int64_t numbers) except -1:
        """Return whether a part's numbers and children have the sizes that its kind reads."""
        levels, spans = [x.levels for x in given.children], [x.span for x in given.children]
        if part.levels < 1 or part.span < 0:
            return False
        if part.kind == SCORE:
            has_scores = part.score >= 0 and max(part.score, part.log_scale) < self.score_count
            return has_scores and part.groups > 0 and 0 <= part.link <= CAUCHIT
        if part.kind == CHAIN:
            return levels == [2] * (part.levels - 1)
        if part.kind == SPLIT:
            return sum(levels[1:]) == part.levels and sum(spans[1:]) == levels[0]
        if part.kind == MIXTURE:
            return levels == [part.levels] * numbers
        if part.kind == SHARPENED:
            return levels == [part.levels] and numbers == part.levels + 2
        return part.levels == (part.span if part.kind == KEPT else numbers)

    def proba(self, values, codes, int64_t rows, int simd, int threads):
        """Return the probabilities, shape (rows, K), or None if a score is not finite.

        `values` has shape (scores, rows). `codes` has each row's group, or is None.
        """
        cdef Scores scores = Scores(NULL, NULL, rows, 0, block_kernel(simd))
        scores.values = <const double *>readable(values, 8 * self.score_count * rows)
        if codes is not None:
            scores.codes = <const double *>readable(codes, 8 * rows)
        proba, temporary = empty((rows, self.whole.levels)), []
        cdef double *out = <double *>writable(proba, 8 * rows * self.whole.levels)
        cdef int64_t i, tiles = (rows + self.tile_rows - 1) // self.tile_rows
        cdef int64_t work = rows * self.work_per_row
        threads = max(1, min(<int64_t>threads, work // PROBABILITIES_PER_THREAD, tiles))
        cdef int64_t room = self.spare_per_row * min(rows, self.tile_rows)
        cdef double *spare = NULL
        if room:
            spare = <double *>aligned_zeros(8 * threads * room, temporary)
        cdef int failed = 0
        if rows == 1:  # another thread could keep the GIL for far longer than this takes
            return proba if self.do_tile(scores, 0, out, spare) else None
        with nogil:
            if threads > 1:
                for i in prange(tiles, num_threads=threads, schedule="dynamic"):
                    failed |= not self.do_tile(scores, i, out, spare + threadid() * room)
            else:  # stays out of the OpenMP runtime, which a forked child cannot use
                for i in range(tiles):
                    failed |= not self.do_tile(scores, i, out, spare)
        return None if failed else proba

    cdef bint do_tile(self, Scores scores, int64_t tile, double *out, double *spare) noexcept nogil:
        cdef int64_t start = tile * self.tile_rows
        scores.rows = <int>min(self.tile_rows, scores.stride - start)
        scores.values += start
        if scores.codes != NULL:
            scores.codes += start
        return fill_proba(&self.whole, &scores, out + start * self.whole.levels, spare)
