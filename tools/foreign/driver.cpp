// Runs a block kernel on rows from standard input, for check.py.
//
// In, as float64: link, cells per unit (0 for no table), rows, two thresholds, scores, ranks.
// Out, as float64, NaN where the kernel declined: nll, gradient, Hessian, the same two in float32,
// probabilities, log-probabilities, and the class sums of the float32 pass.

#include "block.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int CLASSES = 3;

std::vector<double> read(int count) {
    std::vector<double> values(count);
    if (fread(values.data(), sizeof(double), count, stdin) != values.size()) exit(1);
    return values;
}

template <class T> void write(const std::vector<T> &values) {
    std::vector<double> wide(values.begin(), values.end());
    fwrite(wide.data(), sizeof(double), wide.size(), stdout);
}

template <class T> void run(Block block, int task, int rows, int width, bool with_hess) {
    std::vector<T> value(rows * width), hess(rows);
    block.task = task;
    for (int start = 0; start < rows; start += BLOCK_ROWS) {
        int32_t left[BLOCK_ROWS];
        block.rows = std::min<int>(BLOCK_ROWS, rows - start);
        block.value = (char *)&value[start * width];
        block.hess = (char *)&hess[start];
        for (int i = KERNEL(&block, left); i--;) {
            std::fill_n(&value[(start + left[i]) * width], width, NAN);
            hess[start + left[i]] = NAN;
        }
        block.score += block.rows;
        block.label.data += block.rows * sizeof(double);
    }
    write(value);
    if (with_hess) write(hess);
}

void for_each_class(Block block, int task) {
    block.task = task;
    for (int k = 0; k < CLASSES; k++, block.bounds += 2, block.sums += SUMS) {
        KERNEL(&block, nullptr);
        block.table.cubics += 4 * block.table.cells;
        block.table.moments += 4 * block.table.cells;
    }
}

int main() {
    const auto head = read(5);
    const int per_unit = head[1], rows = head[2], cells = 32 * per_unit;
    const auto score = read(rows), rank = read(rows);
    const double bounds[] = {NAN, NAN, -INFINITY, head[3], head[3], head[4], head[4], INFINITY};
    std::vector<float> cubics(4 * (CLASSES * cells + 1), NAN);
    std::vector<double> moments(cubics.size()), sums(CLASSES * SUMS);

    Block block = {};
    block.link = head[0];
    block.classes = CLASSES;
    block.bounds = bounds + 2;
    block.min_hess = -INFINITY;
    block.score = score.data();
    block.label = {(const char *)rank.data(), AS_FLOAT64};
    run<double>(block, NLL, rows, 1, false);
    run<double>(block, DERIVATIVES64, rows, 1, true);

    Block single = block;
    single.sums = sums.data();
    if (cells)
        single.table = {cubics.data(), moments.data(), -cells / 2.0, double(per_unit), cells, 0};
    if (cells) for_each_class(single, FILL_TABLE);
    run<float>(single, DERIVATIVES32, rows, 1, true);
    if (cells) for_each_class(single, TABLE_SUMS);

    run<double>(block, PROBA, rows, CLASSES, false);
    run<double>(block, LOG_PROBA, rows, CLASSES, false);
    write(sums);
}
