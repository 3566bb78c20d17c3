"""The problems behind the regressor's `Split`: in which span of levels a row is, and where."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from .._common.array_types import Floats
from .._loss.likelihood import Labels, Likelihood
from .._models.combined import Split
from .._models.model import Model, Score
from .._outcomes.levels import Levels
from .._outcomes.target import Target
from .problem import Problem, Rows

_LEAST_PROBABILITY = 1e-6  # of a row, that is worth training on
_STOPS, _GOES_ON = range(1), range(1, 2)  # a gate's two ranks


@dataclass(frozen=True)
class Spans:
    """The spans of ranks that inner scores divide.

    If y has segments, those are the spans, and a chain of gates goes up them: each is a score of
    two levels, for whether a row that reaches a segment goes on. Otherwise the one span is the
    upper half, where skewed data spread out, and the main score gives its probability.
    """

    spans: list[range]

    @classmethod
    def of(cls, problem: Problem) -> Self:
        """Choose the spans of a regressor's problem."""
        count, cuts = len(problem.levels), problem.forms[0].cuts
        if cuts:
            return cls([range(*ends) for ends in itertools.pairwise([0, *cuts, count])])
        totals = problem.all_rows.frequencies().totals
        median = int(np.searchsorted(totals.cumsum() / totals.sum(), 0.5 - 1e-9))
        return cls([range(median + 1, count)])

    @property
    def has_gates(self) -> bool:
        """Whether the spans are segments."""
        return len(self.spans) > 1

    def problems(
        self, problem: Problem, main: Score | None = None, threads: int | None = None
    ) -> dict[str, Problem]:
        """Return the problems of the scores, by their titles. Ranges need a fitted main score.

        A range that lies partly in a span trains both sides, with its weight shared by that
        score's probabilities. To leave it out would bias them toward the exact labels.
        """
        if len(problem.levels) == 2:  # a gate would only repeat the main score
            return {}
        problems, of_ranges = {}, _RangeProbabilities(main, threads)
        for i, span in enumerate(self.spans):
            if len(span) > 1:
                inside = partial(_inside, span, of_ranges)
                problems[self._inner(i)] = problem.changing_rows(inside, Levels(span))
            if span.stop < len(problem.levels):
                by_side = partial(_by_side, span, of_ranges)
                problems[self._gate(i)] = problem.changing_rows(by_side, Levels(range(2)))
        return problems

    def joined(self, main: Score, fitted: Mapping[str, Model]) -> Split:
        """Return the model of the scores that were fitted to all the `problems`."""
        last, features = len(self.spans) - 1, main.features
        above = fitted.get(self._inner(last))
        if not self.has_gates:
            return Split(main.levels, features, main, {self.spans[0]: fitted[self._inner(0)]})
        for i in reversed(range(last)):
            sides = {_STOPS: fitted.get(self._inner(i)), _GOES_ON: above}
            inners = {side: inner for side, inner in sides.items() if inner is not None}
            levels = Levels(range(self.spans[i].start, len(main.levels))) if i else main.levels
            above = Split(levels, features, fitted[self._gate(i)], inners)
        assert isinstance(above, Split)
        return above

    def _inner(self, i: int) -> str:
        return f"Score within segment {i + 1}" if self.has_gates else "Score for the upper half"

    def _gate(self, i: int) -> str:
        return f"Gate above segment {i + 1}"


@dataclass(frozen=True)
class _RangeProbabilities:
    """Divides the weight of range labels among spans, by a main score's probabilities."""

    main: Score | None
    threads: int | None

    def in_span(self, rows: Rows, span: range) -> Floats:
        """Return the probability that each row lies in the span, given its label."""
        target, start, stop, main = rows.target, span.start, span.stop, self.main
        probabilities = ((target.highest >= start) & (target.lowest < stop)).astype(np.float64)
        straddles = (probabilities > 0) & ((target.lowest < start) | (target.highest >= stop))
        if straddles.any():
            assert main is not None
            rows = rows.take(straddles)
            score = rows.batch(main, self.threads).main_score()
            whole, part = (
                Likelihood(main.link, self.threads).nll(
                    main.thresholds, score, Labels.of_target(replace(labels, weight=None))
                )
                for labels in (rows.target, _cut_to(span, rows.target))
            )
            # Where both losses overflow, nothing favours a side.
            with np.errstate(invalid="ignore"):
                probabilities[straddles] = np.nan_to_num(np.exp(whole - part), nan=0.5).clip(0, 1)
        return probabilities


def _cut_to(span: range, target: Target) -> Target:
    """Return the target with each range cut to the span, but in the same levels."""
    new_ranks = np.arange(target.level_count).clip(span.start, span.stop - 1)
    return replace(target.coarsened(new_ranks), level_count=target.level_count)


def _tells_of(span: range, target: Target) -> Floats:
    """Return a mask of the labels that rule out a part of the span."""
    return np.asarray((target.lowest > span.start) | (target.highest < span.stop - 1))


def _inside(span: range, of_ranges: _RangeProbabilities, rows: Rows) -> Rows:
    """Return the rows' parts in the span, with its levels numbered from 0."""
    probabilities = of_ranges.in_span(rows, span) * _tells_of(span, rows.target)
    kept = np.flatnonzero(probabilities > _LEAST_PROBABILITY)
    inside = rows.take(kept).times_weight(probabilities[kept])
    return replace(inside, target=_cut_to(span, inside.target)).within(span)


def _by_side(span: range, of_ranges: _RangeProbabilities, rows: Rows) -> Rows:
    """Return the rows that reach the span, in its gate's levels. One may come on both sides."""
    count = rows.target.level_count
    sides = [of_ranges.in_span(rows, side) for side in (span, range(span.stop, count))]
    by_side = np.column_stack(sides) * _tells_of(range(span.start, count), rows.target)[:, None]
    position, side = np.nonzero(by_side > _LEAST_PROBABILITY)
    both = rows.take(position).times_weight(by_side[position, side])
    return replace(both, target=Target.exact(2, side.astype(np.int32), both.target.weight))
