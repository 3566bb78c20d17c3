"""Move a model's thresholds until its mean probabilities equal the levels' frequencies.

Then the predicted total of the training rows is their true total. Maximum likelihood alone does
not give that. Moving thresholds keeps the order of any two rows' CDFs, and so every constraint.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import optimize

from .._common.array_types import Array, Floats
from .._common.communicator import Communicator
from .._inference.batches import Batch
from .._inference.distributions import means_of, sizes_of
from .._inference.predictor import Predictor
from .._loss.likelihood import Likelihood
from .._models.combined import Member, Mixture, ScaledScore, Split
from .._models.model import Model, Score
from .._models.numeric import NumericModel
from .._outcomes.bins import Bins
from .problem import Rows

# Rows are merged on a grid of this many cells, so the cost does not grow with rows times levels.
_SCORE_CELLS, _LOG_SCALE_CELLS = 512, 16
_PASSES = 4
# The first pass also tries points at these relative distances beyond the outer thresholds. With
# cauchit's heavy tails, those thresholds may have to move very far.
_REACHES = 4.0 ** np.arange(8)
_LEAST_PROBABILITY = 1e-12  # keeps the thresholds distinct and finite
# With relative_to, a row counts by its size up to this quantile of the sizes, so that a few large
# rows cannot shape the levels. One shift of all thresholds, within this limit, then does the rest.
_COUNTED_SIZES, _LARGEST_SHIFT = 0.8, 0.5
_SAMPLED_SIZES = 20_000  # on a cluster


def balanced(mixture: Mixture, bins: Bins, rows: Rows, threads: int | None) -> NumericModel:
    """Return the regressor's model, with each part of its mixture balanced on these rows."""
    model, main = NumericModel.of(mixture, bins), mixture.scores[0]
    batch, totals = rows.batch(model, threads), _expected_totals(main, rows, threads)
    level_mass, sizes = totals / totals.sum(), sizes_of(batch)
    if sizes is None or bins.relative_to is None or not bins.relative_to.divides_all:
        return NumericModel.of(
            _with_balanced_levels(mixture, rows, totals, batch), bins, level_mass
        )
    sizes = sizes.astype(np.float64)
    counted = rows.times_weight(np.minimum(sizes / _usual_size(sizes, rows), 1))
    totals = _expected_totals(main, counted, threads)
    mixture = _with_balanced_levels(mixture, counted, totals, batch)
    mixture = _with_balanced_total(
        mixture, bins, rows.times_weight(sizes / bins.relative_to.typical), batch
    )
    return NumericModel.of(mixture, bins, level_mass)


def _usual_size(sizes: Floats, rows: Rows) -> float:
    """Return the size up to which a row counts by its size."""
    step = 1 if rows.communicator.size == 1 else rows.count // _SAMPLED_SIZES + 1
    return float(np.quantile(rows.communicator.joined(sizes[::step]), _COUNTED_SIZES))


def _with_balanced_total(mixture: Mixture, bins: Bins, rows: Rows, batch: Batch) -> Mixture:
    """Shift all thresholds alike, until the rows' weighted mean ratio is the true one."""
    wanted = np.average(bins.mean, weights=_expected_totals(mixture.scores[0], rows, batch.threads))
    of_ratios = Bins(bins.low, bins.mean, bins.high)

    def excess(shift: float) -> float:
        predictor = Predictor(NumericModel.of(_shifted(mixture, shift), of_ratios))
        means = means_of(Batch(predictor, batch.data, batch.threads).with_scores(batch.scores()))
        return float(rows.communicator.average(means, rows.target.weight) - wanted)

    at_lowest, at_highest = excess(-_LARGEST_SHIFT), excess(_LARGEST_SHIFT)
    if at_lowest > 0 > at_highest:
        shift = optimize.brentq(excess, -_LARGEST_SHIFT, _LARGEST_SHIFT, xtol=1e-6)
    else:
        shift = _LARGEST_SHIFT * np.sign(at_highest)
    return _shifted(mixture, shift)


def _shifted(mixture: Mixture, shift: float) -> Mixture:
    """Return the mixture with a number added to all thresholds."""
    moved = {score: _with_thresholds(score, score.thresholds + shift) for score in mixture.scores}

    def move(part: Model) -> Model:
        if isinstance(part, ScaledScore):
            return replace(part, score=moved[part.score])
        if isinstance(part, Split):
            inners = {span: move(inner) for span, inner in part.inners.items()}
            return replace(part, outer=move(part.outer), inners=inners)
        return moved[part.scores[0]]

    return _with_parts(mixture, move)


def _with_parts(mixture: Mixture, change: Callable[[Model], Model]) -> Mixture:
    parts = {name: [Member(change(members[0].model))] for name, members in mixture.parts.items()}
    return replace(mixture, parts=parts)


def _with_thresholds(score: Score, thresholds: Floats) -> Score:
    return replace(score, history=np.vstack([score.history[:-1], thresholds]))


def _with_balanced_levels(mixture: Mixture, rows: Rows, totals: Floats, batch: Batch) -> Mixture:
    """Give each level its fraction of `totals`, in every part. `batch` has the rows."""
    main, row_weight = mixture.scores[0], rows.target.weight_or_ones

    def balanced_score(
        score: Score, weight: Array, totals: Floats, log_scale: Floats | None = None
    ) -> Score:
        likelihood = Likelihood(score.link, batch.threads)
        cells = _merged(batch.values_of(score), log_scale, weight)
        found = _balanced_thresholds(likelihood, score.thresholds, cells, totals, rows.communicator)
        return _with_thresholds(score, found)

    new_main = balanced_score(main, row_weight, totals)

    def balance(part: Model, weight: Array, totals: Floats) -> Model:
        if isinstance(part, ScaledScore):
            log_scale = batch.values_of(part.log_scale)
            return replace(part, score=balanced_score(part.score, weight, totals, log_scale))
        if not isinstance(part, Split):
            return new_main if part is main else balanced_score(part.scores[0], weight, totals)
        runs = [*part.runs()]
        counts = [len(span if inner is None else inner.levels) for span, inner in runs]
        by_run = dict(zip(runs, np.split(totals, np.cumsum(counts)[:-1]), strict=True))
        merged = [own if inner is None else [own.sum()] for (_, inner), own in by_run.items()]
        outer = balance(part.outer, weight, np.concatenate(merged)).scores[0]
        # Each row counts for an inner model with its probability of that model's span.
        between = outer.thresholds[[span.stop - 1 for span, _ in runs[:-1]]]
        probabilities = Likelihood(outer.link, batch.threads).proba(
            between, batch.values_of(part.outer.scores[0])
        )
        inners = {
            span: balance(inner, weight * probability, by_run[span, inner])
            for (span, inner), probability in zip(runs, probabilities.T, strict=True)
            if inner is not None
        }
        return replace(part, outer=outer, inners=inners)

    return _with_parts(mixture, lambda part: balance(part, row_weight, totals))


def _expected_totals(main: Score, rows: Rows, threads: int | None) -> Floats:
    """Return each level's weight. A range divides its own by the main score's probabilities."""
    is_exact = rows.target.lowest == rows.target.highest
    exact = rows.target.take(is_exact)
    totals = np.bincount(exact.lowest, exact.weight, exact.level_count).astype(np.float64)
    for target, batch in rows.take(~is_exact).batches(main, threads):
        within = (batch.proba() + 1e-300) * target.covered_levels()
        within /= within.sum(axis=1, keepdims=True)
        totals += np.einsum("n,nk->k", target.weight_or_ones, within)
    return rows.communicator.total(totals)


def _balanced_thresholds(
    likelihood: Likelihood,
    thresholds: Floats,
    cells: tuple[Floats, Floats | None, Floats],
    totals: Floats,
    communicator: Communicator,
) -> Floats:
    """Return the thresholds at which the `_merged` rows' probabilities are in ratio to `totals`.

    All thresholds invert one function, the rows' mean CDF. On the link's scale that is nearly a
    line, so each pass evaluates it at the latest thresholds and interpolates among all so far.
    """
    score, log_scale, weight = cells
    probability = weight / communicator.total(weight.sum())

    def on_link_scale(probabilities: Floats) -> Floats:
        return likelihood.link.quantile(
            probabilities.cumsum()[:-1].clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
        )

    wanted = np.maximum(totals / totals.sum(), 2 * _LEAST_PROBABILITY)
    wanted = on_link_scale(wanted / wanted.sum())
    reach = (1 + np.ptp(thresholds) / 16) * _REACHES
    points = np.r_[thresholds[0] - reach[::-1], thresholds, thresholds[-1] + reach]
    tried, found = np.empty(0), np.empty(0)
    for _ in range(_PASSES):
        mean_proba = np.einsum(
            "n,nk->k", probability, likelihood.proba(points, score, log_scale=log_scale)
        )
        # The function rises, so sorting each side alone keeps the pairs together.
        tried = np.sort(np.r_[tried, points])
        found = np.sort(np.r_[found, on_link_scale(communicator.total(mean_proba))])
        points = np.interp(wanted, found, tried)
        if not (np.diff(points) > 0).all():  # some probability is out of reach
            break
        thresholds = points
    return thresholds


def _merged(
    score: Floats, log_scale: Floats | None, weight: Floats
) -> tuple[Floats, Floats | None, Floats]:
    """Merge the rows of each cell into one, at their centre of weight."""
    cell = _cell_of(score, _SCORE_CELLS)
    if log_scale is not None:
        cell = cell * _LOG_SCALE_CELLS + _cell_of(log_scale, _LOG_SCALE_CELLS)
    total = np.bincount(cell, weight)
    used = total > 0

    def centre(values: Floats) -> Floats:
        return np.asarray(np.bincount(cell, weight * values)[used] / total[used], np.float64)

    return (
        centre(score),
        None if log_scale is None else centre(log_scale),
        total[used].astype(np.float64),
    )


def _cell_of(values: Floats, count: int) -> Array:
    """Number equal parts of the values' range."""
    above_least = values - values.min(initial=np.inf)
    return np.asarray(above_least / (above_least.max(initial=0) or 1) * (count - 1)).astype(np.intp)
