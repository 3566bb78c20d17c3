# The Fisher information of a score, one row at a time, and the table of its logarithm.
# information.h has the vector form.

from libc.math cimport NAN, exp, floor, log

from block cimport Information, Table
from exact cimport Row, distance, link_row, times


cdef inline double exact_information(
    int link, const double *bounds, int levels, double score
) noexcept nogil:
    """Add up each level's probability times its squared gradient."""
    cdef double total = 0, lower, upper
    cdef Row r
    cdef int k
    for k in range(levels):
        lower, upper = bounds[2 * k], bounds[2 * k + 1]
        r = link_row(
            link, distance(lower, score, 1), distance(upper, score, 1), upper - lower, True
        )
        total += times(times(exp(-r.loss), r.grad), r.grad)
    return total


cdef inline double information_at(
    const Information *information, int link, double score
) noexcept nogil:
    """Read the information from its table, or compute it for a score outside the table."""
    cdef const Table *table = &information.table
    cdef double cell = floor(score * table.per_unit + 0.5) - table.first, s
    cdef const float *term
    if not 0 <= cell < table.cells - 1:
        return exact_information(link, information.bounds, information.levels, score)
    s = score - (table.first + cell) / table.per_unit
    term = table.cubics + 4 * <int>cell
    return exp(((term[3] * s + term[2]) * s + term[1]) * s + term[0])


cdef inline void fill_information_table(const Table *table, double *at_edges) noexcept nogil:
    """Give each cell the cubic through the information's logarithm at its four nearest edges.

    `at_edges` holds the information at each edge, from the one before the first cell's own. It is
    overwritten. The logarithm keeps the result positive, and its error relative.
    """
    cdef double near_even, near_odd, square, cube, scale = table.per_unit
    cdef const double *y
    cdef int c
    for c in range(table.cells + 2):
        at_edges[c] = log(max(at_edges[c], 1e-30))  # far below the least curvature of a row
    for c in range(table.cells - 1):
        y = at_edges + c
        near_even, near_odd = (y[2] + y[1]) / 2, (y[2] - y[1]) / 2
        square, cube = ((y[3] + y[0]) / 2 - near_even) / 2, (y[3] - y[0]) / 6 - near_odd
        table.cubics[4 * c] = <float>(near_even - square / 4)
        table.cubics[4 * c + 1] = <float>((2 * near_odd - cube / 4) * scale)
        table.cubics[4 * c + 2] = <float>(square * scale * scale)
        table.cubics[4 * c + 3] = <float>(cube * scale * scale * scale)
    table.cubics[4 * (table.cells - 1)] = NAN  # stands for all other scores
