// Finding scores among the cells of a Table, and reading those cells' cubics.

class Grid {
    static constexpr int HALF_REGISTER = F32::part_lanes / 2; // as many float64 fill one
    const double per_unit, offset;
    const float unit;
    const uint32_t cells;

  public:
    // Between 2^20 and 2^21, a float64's low word is its fraction, and its high word is
    // 0x41300000 plus its integer distance from 2^20.
    INLINE explicit Grid(const Table &table)
        : per_unit(table.per_unit), offset(0x1p20 + 0.5 - table.first),
          unit(float(0x1p-32 / table.per_unit)), cells(table.cells) {}

    // Return the cells of one register of scores, and set `s` to their distances from the cells'
    // centres. The subtraction is unsigned, so a score out of range lands in the last cell.
    INLINE native::U32 cell_of(const double *score, native::F32 &s) const {
        using namespace native;
        auto position = [&](int j) { return load<native::F64>(score + j) * per_unit + offset; };
        U32 fraction, cell;
        split_words(position(0), position(HALF_REGISTER), fraction, cell);
        s = __builtin_convertvector((I32)(fraction ^ 0x80000000), native::F32) * unit;
        return at_most(cell - 0x41300000, cells - 1);
    }
};

// Put cubics[index[i] + j] in lane i of term[j].
INLINE void gather_cubics(const float *cubics, const uint32_t *index, F32 term[4]) {
    UNROLLED for (int p = 0; p < PARTS; p++) {
        native::F32 column[4];
        native::gather_quads(cubics, index + p * F32::part_lanes, column);
        UNROLLED for (int j = 0; j < 4; j++)
            term[j].part[p] = column[j];
    }
}
