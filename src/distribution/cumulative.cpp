// One row's cumulative probabilities and their mean, with a level in each lane. So a single row
// costs no more than a row of a batch, and its result does not depend on the others.
// Compiled once for each instruction set, as kernels.cpp is.

#include "block.h"
#include "cumulative.h"
#include "intrinsics.h"

namespace {

// Each of these builds on those before it.
#include "coefficients.h"
#include "native.h"
#include "vector.h"
#include "elementary.h"
#include "links.h"

static_assert(F64::lanes <= PADDING);

// The span of probability that a term divides. A null pointer stands for all of it.
struct Span {
    double below, mass, above, up_to; // up_to = below + mass, as the gate itself rounds it
};

// Add F, which is `lower`, and 1 - F, which is `upper`.
INLINE void add_sides(F64 lower, F64 upper, Mask<F64> is_used, double weight, const Span *span,
                      double *below, double *above) {
    if (span) {
        // Without this limit, rounding could make the CDF fall at the end of the span.
        lower = min(span->below + span->mass * lower, span->up_to);
        upper = span->above + span->mass * upper;
    }
    (F64::load(below) + weight * zero_unless(is_used, lower)).store(below);
    (F64::load(above) + weight * zero_unless(is_used, upper)).store(above);
}

template <class Link>
void add_thresholds(const double *thresholds, int count, double score, double log_scale, double weight,
                    const Span *span, double *below, double *above) {
    const F64 precision = log_scale == 0 ? F64(1) : precision_of(log_scale);
    const auto point = [=](int j) { return (F64::load(thresholds + j) - score) * precision; };
    // Two short loops, because the processor overlaps more of their rounds than of a long one.
    double tails[MOST_LEVELS + PADDING];
    for (int j = 0; j < count; j += F64::lanes) Link::tail(point(j)).store(tails + j);
    for (int j = 0; j < count; j += F64::lanes) {
        const F64 x = point(j), tail = F64::load(tails + j);
        add_sides(where(x < 0, tail, 1 - tail), where(x < 0, 1 - tail, tail), x == x, weight, span,
                  below + j, above + j);
    }
}

// The same for the logit link without a log-scale, where all thresholds share one exponential.
void add_odds(const double *odds, int count, double score, double weight, const Span *span,
              double *below, double *above) {
    const F64 factor = exp(F64(score)).value;
    for (int j = 0; j < count; j += F64::lanes) {
        const F64 against = F64::load(odds + j) * factor, lower = 1 / (1 + against);
        add_sides(lower, against * lower, against == against, weight, span, below + j, above + j);
    }
}

constexpr decltype(&add_thresholds<Logit>) BY_LINK[] = {
    add_thresholds<Probit>, add_thresholds<Logit>, add_thresholds<Cloglog>, add_thresholds<Loglog>,
    add_thresholds<Cauchit>};

// The part of an outer span that passes a gate.
Span span_behind(const Gate &gate, double score, const Span *outer) {
    double below[PADDING] = {}, above[PADDING] = {};
    BY_LINK[gate.link](gate.bounds, 2, score, 0, 1, outer, below, above);
    const double mass = below[1] < 0.5 ? below[1] - below[0] : above[0] - above[1];
    return {below[0], mass, above[1], below[1]};
}

void add_term(const CdfTerm *given, const double *scores, int64_t stride, Cumulative *row) {
    const CdfTerm &term = *given;
    Span gated;
    const Span *span = nullptr;
    for (const Gate *gate = term.gates; gate < term.gates + term.gate_count; gate++) {
        gated = span_behind(*gate, scores[gate->score * stride], span);
        span = &gated;
    }
    const double log_scale = term.log_scale == NO_SCORE ? 0 : scores[term.log_scale * stride];
    const double score = scores[term.score * stride];
    double *below = row->below + term.first, *above = row->above + term.first;
    if (term.odds && __builtin_fabs(score) < double(ODDS_LIMIT)) {
        add_odds(term.odds, term.count, score, term.weight, span, below, above);
    } else {
        BY_LINK[term.link](term.thresholds, term.count, score, log_scale, term.weight, span, below,
                           above);
    }
}

double expectation(const Cumulative *row, const double *values, int levels, double low,
                   double high) {
    F64 sums = 0;
    for (int k = 0; k < levels; k += F64::lanes) {
        const F64 up_to = F64::load(row->below + k + 1);
        const F64 probability = where(up_to < 0.5, up_to - F64::load(row->below + k),
                                      F64::load(row->above + k) - F64::load(row->above + k + 1));
        sums = sums + probability * min(max(F64::load(values + k), low), high);
    }
    const F64::Part lanes = sums.part[0] + sums.part[1];
    static_assert(PARTS == 2);
    double sum = 0;
    UNROLLED for (int i = 0; i < F64::part_lanes; i++) sum += lanes[i];
    return sum;
}

} // namespace

const CumulativeKernels KERNEL[1] = {{add_term, expectation}};
