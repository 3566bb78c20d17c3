"""Learn the weights of the regressor's parts, by their likelihood for the held-out rows."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from .._common.array_types import Floats
from .._models.combined import Mixture
from .._outcomes.bins import Bins
from .._outcomes.target import Target
from .problem import Rows

_MOST_ROWS = 30_000  # of each held-out set; enough to settle a few weights
_PRIOR_ROWS = 1  # pseudo-observations for each part, as in a Dirichlet prior
_LEAST_WEIGHT = 0.1  # a part with less is dropped
_CLEARLY_WORSE, _STANDARD_ERRORS = 0.2, 2  # as a fraction of the gates' loss, and beyond noise
_TINY = 1e-100
_MOST_STEPS, _TOLERANCE = 50, 1e-9


def fit_weights(
    mixture: Mixture, held_out: Sequence[Rows], threads: int | None
) -> dict[str, float]:
    """Return each part's weight, which may be 0. Without held-out rows they stay as they are."""
    if len(mixture.parts) == 1 or not held_out:
        return mixture.weights
    weights = most_likely_weights(*_measured(mixture, held_out, threads, Target.probability))
    weights[weights < _LEAST_WEIGHT] = 0
    return dict(zip(mixture.parts, (weights / weights.sum()).tolist(), strict=True))


def without_misplacing_parts(
    mixture: Mixture, bins: Bins, validation_sets: Sequence[Rows], threads: int | None
) -> Mixture:
    """Drop the parts that place rows in the segments clearly worse than the last part's gates do.

    A small chance of the wrong side of a gap costs little likelihood, but can double a mean. A part
    stays if its means are still nearer to the outcomes, by the logarithm of their distance.
    """
    segment = np.searchsorted(bins.cuts, np.arange(len(bins)), "right")
    values = bins.mean / np.abs(bins.mean).max()

    def losses(target: Target, proba: Floats) -> Floats:
        by_segment = np.add.reduceat(proba, [0, *bins.cuts], axis=1)
        errors = np.einsum("nk,k->n", proba, values) - values[target.lowest]
        found = [1 / (target.coarsened(segment).probability(by_segment) + _TINY), np.abs(errors)]
        return np.asarray(np.log(np.array(found) + _TINY))

    measured, row_weight = _measured(mixture, validation_sets, threads, losses)
    of_segments, of_means = np.moveaxis(measured * row_weight, 1, 0)
    excess = of_segments - of_segments[-1]
    noise = _STANDARD_ERRORS * excess.std(axis=1) * len(row_weight) ** 0.5
    is_kept = excess.sum(axis=1) <= np.maximum(noise, _CLEARLY_WORSE * of_segments[-1].sum())
    is_kept |= of_means.sum(axis=1) <= of_means[-1].sum()
    kept = itertools.compress(mixture.named_parts(), is_kept)
    return Mixture.with_equal_weights({str(name): part for name, part in kept})


def _measured(
    mixture: Mixture,
    sets: Sequence[Rows],
    threads: int | None,
    measure: Callable[[Target, Floats], Floats],
) -> tuple[Floats, Floats]:
    """Return a measure of each part's probabilities, shape (parts, ..., n), and row weights."""
    measured, row_weights = [], []
    for rows in sets:
        for target, batch in rows.sample(_MOST_ROWS).batches(mixture, threads):
            measured.append(
                [measure(target, batch.proba_of(part)) for _, part in mixture.named_parts()]
            )
            row_weights.append(target.weight_or_ones)
    return np.concatenate(measured, axis=-1), np.concatenate(row_weights)


def most_likely_weights(likelihood: Floats, row_weight: Floats) -> Floats:
    """Return the mixture's weights, given each part's likelihood of each row, shape (parts, n).

    Rows with uneven weights count as fewer. Each pseudo-observation fits only its own part.
    """
    parts = len(likelihood)
    row_weight = row_weight * (row_weight.sum() / np.sum(row_weight**2))
    row_weight = np.r_[row_weight, np.full(parts, _PRIOR_ROWS)]
    row_weight /= row_weight.sum()
    likelihood = np.hstack([likelihood + _TINY, np.eye(parts)])
    weights = np.full(parts, 1 / parts)
    # Newton's method for sum(weights) less the mean log-likelihood, at whose minimum that sum is 1.
    for _ in range(_MOST_STEPS):
        ratio = likelihood / np.einsum("p,pn->n", weights, likelihood)
        gradient = 1 - np.einsum("pn,n->p", ratio, row_weight)
        step = np.linalg.solve(np.einsum("pn,qn->pq", ratio * row_weight, ratio), -gradient)
        weights += step / max(1, 2 * np.max(-step / weights))  # none falls by more than half
        if np.abs(step).max() < _TOLERANCE:
            break
    return weights
