"""Learn the weights of the regressor's parts, by their likelihood for the held-out rows."""

import itertools
from collections.abc import Sequence

import numpy as np

from .._common.array_types import Floats
from .._inputs.rows import Rows
from .._models.batches import Batch
from .._models.mixture import Mixture

_MOST_ROWS = 30_000  # of each held-out set; enough to settle a few weights
_PRIOR_ROWS = 2  # imaginary rows for each part
_LEAST_WEIGHT = 0.1  # a part with less is dropped
_CLEARLY_WORSE, _STANDARD_ERRORS = 0.2, 2  # as a share of the gates' loss, and beyond noise
_LEAST_PROBABILITY = 1e-100
_MOST_STEPS, _TOLERANCE = 50, 1e-9


def fit_weights(
    mixture: Mixture, held_out: Sequence[Rows], threads: int | None
) -> dict[str, float]:
    """Return each part's weight, which may be 0. Without held-out rows they stay as they are."""
    if len(mixture.parts) == 1 or not held_out:
        return mixture.weights
    weights = most_likely_weights(
        *_likelihoods(mixture, range(1, len(mixture.levels)), held_out, threads)
    )
    weights[weights < _LEAST_WEIGHT] = 0
    return dict(zip(mixture.parts, (weights / weights.sum()).tolist(), strict=True))


def without_misplacing_parts(
    mixture: Mixture, cuts: Sequence[int], judges: Sequence[Rows], threads: int | None
) -> Mixture:
    """Drop the parts that place rows in the segments clearly worse than the last part's gates do.

    A small chance of the wrong side of a gap costs little likelihood, but can double a mean.
    """
    likelihood, row_weight = _likelihoods(mixture, cuts, judges, threads)
    losses = -np.log(likelihood + _LEAST_PROBABILITY) * row_weight
    excess = losses - losses[-1]
    noise = _STANDARD_ERRORS * excess.std(axis=1) * len(row_weight) ** 0.5
    is_kept = excess.sum(axis=1) <= np.maximum(noise, _CLEARLY_WORSE * losses[-1].sum())
    kept = itertools.compress(mixture.named_parts(), is_kept)
    return Mixture.with_equal_weights({str(name): part for name, part in kept})


def _likelihoods(
    mixture: Mixture, cuts: Sequence[int], sets: Sequence[Rows], threads: int | None
) -> tuple[Floats, Floats]:
    """Return each part's probability of each row's label, shape (parts, n), and the rows' weights.

    Only the runs of levels count, which start at 0 and at the `cuts`.
    """
    run = np.searchsorted(cuts, np.arange(len(mixture.levels)), "right")
    likelihoods, row_weights = [], []
    for rows in sets:
        for target, batch in Batch.in_pieces(mixture, rows.sample(_MOST_ROWS), threads):
            probas = (batch.proba(part) for _, part in mixture.named_parts())
            by_run = (np.add.reduceat(proba, [0, *cuts], axis=1) for proba in probas)
            likelihoods.append([*map(target.coarsened(run).probability, by_run)])
            row_weights.append(target.weight_or_ones)
    return np.hstack(likelihoods), np.concatenate(row_weights)


def most_likely_weights(likelihood: Floats, row_weight: Floats) -> Floats:
    """Return the mixture's weights, given each part's likelihood of each row, shape (parts, n).

    Rows with uneven weights count as fewer. Each imaginary row fits only its own part.
    """
    parts = len(likelihood)
    row_weight = row_weight * (row_weight.sum() / np.sum(row_weight**2))
    row_weight = np.r_[row_weight, np.full(parts, _PRIOR_ROWS)]
    row_weight /= row_weight.sum()
    likelihood = np.hstack([likelihood + _LEAST_PROBABILITY, np.eye(parts)])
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
