# From a model's scores to its levels' probabilities. A model is a tree of parts, each of which
# fills a table with a row for each row of a tile, and a column for each of its own levels.

from libc.math cimport exp, log
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from block cimport PROBA, Block, BlockKernel
from rows cimport exact_row


cdef enum:
    TILE_ROWS = 256  # at most


cdef enum Kind:
    SCORE  # a cumulative link model. Its numbers are `Block.bounds`, once for each group
    CONSTANT  # its numbers are its probabilities
    CHAIN  # its children have two levels: stopping, and going on
    SPLIT  # the first child's levels are cut into spans, each of which a later child divides
    KEPT  # a span that stays as it is
    MIXTURE  # its numbers are its children's weights
    SHARPENED  # its one child, after `sharpen` with its numbers


cdef struct Part:
    Kind kind
    int levels, child_count
    int span  # of a later child in a split: how many of the first child's levels it replaces
    int link, score, log_scale, groups  # of a SCORE; `log_scale` is negative if there is none
    const double *numbers
    const Part *children


cdef struct Scores:  # of a tile
    const double *values  # score s starts at s * stride
    const double *codes  # of the rows' groups, or null to use the shared thresholds
    int64_t stride
    int rows
    BlockKernel kernel  # null for the scalar code


cdef inline bint fill_proba(
    const Part *part, const Scores *scores, double *out, double *spare
) noexcept nogil:
    """Fill a part's table. Its children's lie in `spare`. Return whether all scores are finite."""
    cdef int64_t i, k, levels = part.levels, cells = scores.rows * levels
    cdef bint is_valid = True
    if part.kind == SCORE:
        return fill_score(part, scores, out)
    if part.kind == SPLIT:
        return fill_split(part, scores, out, spare)
    if part.kind == CONSTANT:
        for i in range(cells):
            out[i] = part.numbers[i % levels]
    elif part.kind == CHAIN:  # the last column holds the probability of having come so far
        for i in range(scores.rows):
            out[i * levels + levels - 1] = 1
        for k in range(part.child_count):
            is_valid &= fill_proba(part.children + k, scores, spare, spare + 2 * scores.rows)
            for i in range(scores.rows):
                out[i * levels + k] = out[i * levels + levels - 1] * spare[2 * i]
                out[i * levels + levels - 1] *= spare[2 * i + 1]
    elif part.kind == MIXTURE:
        memset(out, 0, cells * sizeof(double))
        for k in range(part.child_count):
            is_valid &= fill_proba(part.children + k, scores, spare, spare + cells)
            for i in range(cells):
                out[i] = min(out[i] + part.numbers[k] * spare[i], 1)
    else:
        is_valid = fill_proba(part.children, scores, out, spare)
        for i in range(scores.rows):
            sharpen(out + i * levels, part.levels, part.numbers)
    return is_valid


cdef inline bint fill_score(const Part *part, const Scores *scores, double *out) noexcept nogil:
    """Call the loss's kernel: once for the tile or, with thresholds by group, for each row."""
    cdef int32_t declined[TILE_ROWS]
    cdef Block block
    cdef bint by_group = part.groups > 1 and scores.codes != NULL
    cdef int64_t first, group
    cdef int i
    memset(&block, 0, sizeof(block))
    block.link, block.task, block.classes = part.link, PROBA, part.levels
    block.rows = 1 if by_group else scores.rows
    for first in range(scores.rows if by_group else 1):
        group = 0  # the shared thresholds come first, and serve NaN and unknown codes
        if by_group and 0 <= scores.codes[first] < part.groups - 1:
            group = <int64_t>scores.codes[first] + 1
        block.bounds = part.numbers + 2 * group * part.levels
        block.score = scores.values + part.score * scores.stride + first
        if part.log_scale >= 0:
            block.log_scale = scores.values + part.log_scale * scores.stride + first
        block.value = <char *>(out + first * part.levels)
        for i in range(block.rows if scores.kernel == NULL else scores.kernel(&block, declined)):
            if not exact_row(&block, i if scores.kernel == NULL else declined[i]):
                return False
    return True


cdef inline bint fill_split(
    const Part *part, const Scores *scores, double *out, double *spare
) noexcept nogil:
    cdef const Part *child
    cdef int64_t i, k, j, outer_levels = part.children.levels
    cdef const double *outer = spare
    cdef double *inner = spare + scores.rows * outer_levels
    cdef bint is_valid = fill_proba(part.children, scores, spare, inner)
    cdef double mass
    for j in range(1, part.child_count):
        child = part.children + j
        if child.kind != KEPT:
            is_valid &= fill_proba(child, scores, inner, inner + scores.rows * child.levels)
        for i in range(scores.rows):
            mass = 0
            for k in range(child.span):
                mass += outer[i * outer_levels + k]
            for k in range(child.levels):
                if child.kind == KEPT:
                    out[i * part.levels + k] = outer[i * outer_levels + k]
                else:
                    out[i * part.levels + k] = inner[i * child.levels + k] * mass
        outer, out = outer + child.span, out + child.levels
    return is_valid


cdef inline void sharpen(double *proba, int levels, const double *numbers) noexcept nogil:
    """Apply a `Sharpening` to one row, given its `numbers`."""
    cdef double kept = numbers[0], edge = numbers[1], slope = numbers[2]
    cdef double below = 0, earlier = 0, inside, stretched
    cdef int k
    for k in range(levels):
        below, stretched = below + proba[k], 1
        if k < levels - 1:
            inside = min(max(below, edge), 1 - edge)
            stretched = 1 / (1 + exp(-numbers[3 + k] - slope * log(inside / (1 - inside))))
        stretched = max(stretched, earlier)
        proba[k] = min((1 - kept) * (stretched - earlier) + kept * proba[k], 1)
        earlier = stretched
