// The kernel for exact TreeSHAP, with one row in each lane. Compiled as kernels.cpp is.
//
// Let each feature be known with probability t, independently. A row follows a split on a known
// feature. At any other it goes left with probability `fraction`, as the training rows did. A feature's
// Shapley value is the integral, over t from 0 to 1, of the derivative of the tree's expected
// output in that feature's own probability.
//
// Let z be the product of the fractions of the edges above a split that test the same feature. If the
// row's own value leads along all of those, then for a row that has arrived at the split
//
//     known(t) = t / (t + z (1 - t))       is the probability that the feature is known, and
//     left(t)  = fraction + known(t) * shift  is the probability of going left,
//
// where `shift` is 1 - fraction if the row's value leads left, and -fraction if it leads right. If its
// value leads elsewhere, the feature cannot be known, and the same line holds with shift = 0.
//
// Going down, a split's `reach` is the probability of arriving there. Coming up, its `value` is the
// expected output from there on. By the chain rule, the split adds to its feature
//
//     shift * integral of known'(t) * reach(t) * (left child's value(t) - right child's value(t)).
//
// A feature's terms sum to a polynomial of degree d - 1, where d is the most distinct features on a
// path. So Gauss-Legendre quadrature with ceil(d / 2) points is exact. Only `shift` depends on the
// row, and no branch does. All probabilities lie in [0, 1], so that no depth loses accuracy.

#include "shap.h"
#include "intrinsics.h"

namespace {

#include "native.h"

using native::F64;
using native::load;
using native::store;

constexpr int LANES = native::BYTES / sizeof(double);
// A group of rows keeps two numbers each in registers, and these take half of all registers.
constexpr int REGISTERS = native::BYTES == 64 ? 8 : 4;

// Takes up to SHAP_PASS rows through one tree, in groups that fill `registers` registers.
template <int registers> struct Pass {
    static constexpr int GROUP = registers * LANES;
    const ShapTree tree;
    const ShapTile tile;
    const int start, stop;

    // A slot holds each group in turn, and within a group each point's rows.
    INLINE double *slot(int64_t index) const {
        return tile.slots + index * tree.point_count * SHAP_PASS;
    }

    INLINE void find_shifts(int64_t split, int first, F64 *shift) const {
        const uint8_t *direction = tile.directions + split * SHAP_TILE + first;
        UNROLLED for (int r = 0; r < registers; r++)
            shift[r] = native::look_up_in_four(tree.forks[split].shift, direction + r * LANES);
    }

    // The root's reach is the row's weight, which so scales all of its terms.
    INLINE void enter_root() const {
        double *reach = slot(0);
        for (int first = start; first < stop; first += GROUP) {
            for (int point = 0; point < tree.point_count; point++, reach += GROUP) {
                UNROLLED for (int i = 0; i < GROUP; i += LANES)
                    store(reach + i, load<F64>(tile.weights + first + i));
            }
        }
    }

    // Divide a split's reach among those of its children that are splits.
    template <bool has_left, bool has_right> INLINE void go_down(int64_t split) const {
        const Fork &fork = tree.forks[split];
        const Point *points = tree.points + split * tree.point_count;
        const double fraction = fork.fraction, *own = slot(fork.slot);
        double *left = has_left ? slot(fork.child_slot[0]) : nullptr;
        double *right = has_right ? slot(fork.child_slot[1]) : nullptr;
        int64_t at = 0;
        for (int first = start; first < stop; first += GROUP) {
            F64 shift[registers];
            find_shifts(split, first, shift);
            for (int point = 0; point < tree.point_count; point++) {
                const double known = points[point].known;
                UNROLLED for (int r = 0; r < registers; r++, at += LANES) {
                    const F64 reach = load<F64>(own + at), goes_left = fraction + known * shift[r];
                    if (has_left) store(left + at, reach * goes_left);
                    if (has_right) store(right + at, reach * (1 - goes_left));
                }
            }
        }
    }

    // Add a split's term to its feature, and replace its reach by its value.
    template <bool has_left, bool has_right> INLINE void come_up(int64_t split) const {
        const Fork &fork = tree.forks[split];
        const Point *points = tree.points + split * tree.point_count;
        const double fraction = fork.fraction, *left = has_left ? slot(fork.child_slot[0]) : nullptr;
        const double *right = has_right ? slot(fork.child_slot[1]) : nullptr;
        const F64 left_leaf = fork.leaf_value[0] - F64{}, right_leaf = fork.leaf_value[1] - F64{};
        double *own = slot(fork.slot), *sums = tile.sums + int64_t(fork.feature) * SHAP_TILE;
        int64_t at = 0;
        for (int first = start; first < stop; first += GROUP) {
            F64 shift[registers], integral[registers] = {};
            find_shifts(split, first, shift);
            for (int point = 0; point < tree.point_count; point++) {
                const double known = points[point].known, rate = points[point].rate;
                UNROLLED for (int r = 0; r < registers; r++, at += LANES) {
                    const F64 right_value = has_right ? load<F64>(right + at) : right_leaf;
                    const F64 gap = (has_left ? load<F64>(left + at) : left_leaf) - right_value;
                    integral[r] += rate * gap * load<F64>(own + at);
                    store(own + at, right_value + (fraction + known * shift[r]) * gap);
                }
            }
            UNROLLED for (int r = 0; r < registers; r++) {
                double *sum = sums + first + r * LANES;
                store(sum, load<F64>(sum) + shift[r] * integral[r]);
            }
        }
    }

    template <bool has_left, bool has_right> INLINE void take(int32_t step) const {
        if (step < 0) return come_up<has_left, has_right>(~step);
        if (has_left || has_right) go_down<has_left, has_right>(step);
    }

    INLINE void run() const {
        enter_root();
        for (int i = 0; i < tree.step_count; i++) {
            const int32_t step = tree.steps[i];
            const int32_t *child_slot = tree.forks[step < 0 ? ~step : step].child_slot;
            const bool has_left = child_slot[0] != NO_SLOT, has_right = child_slot[1] != NO_SLOT;
            if (has_left) {
                has_right ? take<true, true>(step) : take<true, false>(step);
            } else {
                has_right ? take<false, true>(step) : take<false, false>(step);
            }
        }
    }
};

} // namespace

void KERNEL(const ShapTree *tree, const ShapTile *tile) {
    for (int start = 0; start < tile->rows; start += SHAP_PASS) {
        const int stop = start + SHAP_PASS < tile->rows ? start + SHAP_PASS : tile->rows;
        if (2 * (stop - start) > REGISTERS * LANES) {
            Pass<REGISTERS>{*tree, *tile, start, stop}.run();
        } else {
            Pass<1>{*tree, *tile, start, stop}.run();
        }
    }
}
