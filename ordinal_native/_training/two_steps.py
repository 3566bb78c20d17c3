"""The problems behind the regressor's `Split`: whether a row is in a span of levels, and where."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from .._common.array_types import Floats
from .._inputs.levels import Levels
from .._inputs.problem import Problem
from .._inputs.rows import Rows
from .._inputs.target import Target
from .._loss.likelihood import Labels, Likelihood
from .._models.batches import Batch
from .._models.score import Score
from .._models.split import Split

INNER, GATE = "inner", "gate"  # the names of the two steps' scores

_SPIKE = 0.1  # an end level with this share of the weight often has causes of its own
_LEAST_SHARE = 1e-6  # of a row, that is worth training on


class TwoSteps(NamedTuple):
    """A span of ranks at one end, which an inner score shares out.

    Beside a spike, a score of two levels, the gate, gives the span's probability. Otherwise the
    main score gives it.
    """

    span: range
    is_beside_spike: bool

    @classmethod
    def of(cls, problem: Problem) -> Self:
        """Choose all levels but a spike; or else the upper half, where skewed data spread out."""
        totals = problem.all_rows.target.frequencies().totals
        count, shares = len(totals), totals / totals.sum()
        if max(shares[0], shares[-1]) > _SPIKE:
            return cls(range(1, count) if shares[0] >= shares[-1] else range(count - 1), True)
        median = int(np.searchsorted(shares.cumsum(), 0.5 - 1e-9))
        return cls(range(median + 1, count), False)

    @property
    def _side(self) -> int:
        """The gate's rank for the span."""
        return int(self.span.start > 0)

    def problems(
        self, problem: Problem, main: Score | None = None, threads: int | None = None
    ) -> dict[str, Problem]:
        """Return the problems of the two scores, by name. Ranges need a fitted main score.

        A range that lies partly in the span trains both sides, with its weight shared by that
        score's probabilities. To leave it out would bias them toward the exact labels.
        """
        if len(self.span) < 2:  # there is nothing to share out
            return {}
        problems = {
            INNER: problem.changing_rows(
                lambda rows: self._inside(rows, self._shares(rows, main, threads)),
                Levels(self.span),
            )
        }
        if self.is_beside_spike:
            problems[GATE] = problem.changing_rows(
                lambda rows: self._by_side(rows, self._shares(rows, main, threads)),
                Levels(range(2)),
            )
        return problems

    def joined(self, main: Score, gate: Score | None, inner: Score) -> Split:
        """Return the model of the fitted scores."""
        if gate is None:
            return Split(main.levels, main.features, main, self.span, inner)
        return Split(main.levels, main.features, gate, range(self._side, self._side + 1), inner)

    def _cut_to_span(self, target: Target) -> Target:
        """Return the target with each range cut to the span, but in the same levels."""
        new_ranks = np.arange(target.level_count).clip(self.span.start, self.span.stop - 1)
        return replace(target.coarsened(new_ranks), level_count=target.level_count)

    def _shares(self, rows: Rows, main: Score | None, threads: int | None) -> Floats:
        """Return the probability that each row lies in the span, given its label."""
        target, start, stop = rows.target, self.span.start, self.span.stop
        shares = ((target.highest >= start) & (target.lowest < stop)).astype(np.float64)
        straddles = (shares > 0) & ((target.lowest < start) | (target.highest >= stop))
        if straddles.any():
            assert main is not None
            rows = rows.take(straddles)
            score = Batch.of_rows(main, rows, threads).main_score()
            whole, part = (
                Likelihood(main.link, threads).nll(
                    main.thresholds, score, Labels.of_target(replace(labels, weight=None))
                )
                for labels in (rows.target, self._cut_to_span(rows.target))
            )
            # Where both losses overflow, nothing favours a side.
            with np.errstate(invalid="ignore"):
                shares[straddles] = np.nan_to_num(np.exp(whole - part), nan=0.5).clip(0, 1)
        return shares

    def _inside(self, rows: Rows, shares: Floats) -> Rows:
        """Return the rows' parts in the span, with its levels numbered from 0."""
        target, span = rows.target, self.span
        is_telling = (target.lowest > span.start) | (target.highest < span.stop - 1)
        kept = np.flatnonzero(is_telling & (shares > _LEAST_SHARE))
        inside = rows.take(kept).times_weight(shares[kept])
        return replace(inside, target=self._cut_to_span(inside.target)).within(span)

    def _by_side(self, rows: Rows, shares: Floats) -> Rows:
        """Return the rows in the gate's two levels. One that may be on either side comes twice."""
        by_side = np.column_stack([1 - shares, shares] if self._side else [shares, 1 - shares])
        position, side = np.nonzero(by_side > _LEAST_SHARE)
        both = rows.take(position).times_weight(by_side[position, side])
        return replace(both, target=Target.exact(2, side.astype(np.int32), both.target.weight))
