"""The loss of a score with a log-scale, against mpmath, SciPy, finite differences and R's clm."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize
from truth import FARTHEST, true_row_with_log_scale

from ordinal_native import reference
from ordinal_native._loss.likelihood import Labels, Likelihood
from ordinal_native._loss.links import LINKS
from ordinal_native._native import newton, runtime
from ordinal_native._outcomes.target import Target

DATA = Path(__file__).parents[1] / "data"
THRESHOLDS = np.array([-1.2, -0.3, 0.1, 0.9, 2.5])


def draw(rng, rows, levels=6):
    """Scores, log-scales, and labels of which half are ranges, but none of every level."""
    lowest = rng.integers(levels, size=rows, dtype=np.int32)
    highest = lowest + rng.integers(levels, size=rows, dtype=np.int32) * (rng.random(rows) < 0.5)
    highest = np.minimum(highest, levels - 1 - (lowest == 0)).astype(np.int32)
    return rng.normal(size=rows), rng.uniform(-0.5, 1.5, rows), Target(levels, lowest, highest)


def computed(link, thresholds, score, log_scale, target, dtype="float64", threads=1):
    """The loss, and its two derivatives in the score and in the log-scale."""
    likelihood, labels = Likelihood(LINKS[link], threads), Labels.of_target(target)
    found = [likelihood.nll(thresholds, score, labels, log_scale)]
    for in_log_scale in False, True:
        found += likelihood.derivatives(
            thresholds, score, labels, dtype, False, log_scale, in_log_scale
        )[:2]
    return np.array(found)


@pytest.mark.parametrize(
    "thresholds",
    [THRESHOLDS, np.array([-40, -20, 0.5, 17, 1e5]), np.cumsum(10.0 ** -np.arange(0, 15, 3))],
    ids=["usual", "wide", "narrow"],
)
def test_body_and_tails_against_mpmath(link, simd, thresholds, rng):
    score, _, target = draw(rng, 48)
    log_scale = rng.uniform(-3, 3, 48)
    score[24:] = np.geomspace(1, FARTHEST[link], 24) * np.exp(log_scale[24:]) * np.sign(score[24:])
    found = computed(link, thresholds, score, log_scale, target)
    proba = target.probability(
        Likelihood(LINKS[link], 1).proba(thresholds, score, log_scale=log_scale)
    )
    padded = np.r_[-np.inf, thresholds, np.inf]
    rows = zip(padded[target.lowest], padded[target.highest + 1], score, log_scale, strict=True)
    for row, values in zip(rows, np.vstack([found, proba]).T, strict=True):
        if link.endswith("loglog") and values[0] > 1e100:  # the loss is about to overflow
            continue
        true, allowed = true_row_with_log_scale(link, *row)
        assert (np.abs(values - true) <= allowed).all(), (row, values, true)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_weighted_rows_against_scipy(link, simd, dtype, rng):
    score, log_scale, target = draw(rng, 5003)
    weight = rng.integers(3, size=5003) / 2
    weighted = Target(6, target.lowest, target.highest, weight)
    expected = reference._with_log_scale(
        THRESHOLDS, score, log_scale, target.lowest, target.highest, link
    )
    tolerance = 1e-8 if dtype == "float64" else 3e-5
    found = computed(link, THRESHOLDS, score, log_scale, weighted, dtype)
    assert_allclose(found, weight * expected, rtol=tolerance, atol=tolerance)


def test_derivatives_against_finite_differences(link, rng):
    (score, log_scale, target), step = draw(rng, 200), 1e-5
    found = computed(link, THRESHOLDS, score, log_scale, target)
    for move, grad in ((step, 0), 1), ((0, step), 3):
        ahead, behind = (
            computed(link, THRESHOLDS, score + sign * move[0], log_scale + sign * move[1], target)
            for sign in (1, -1)
        )
        slopes = (ahead - behind)[[0, grad]] / (2 * step)
        assert_allclose(found[grad : grad + 2], slopes, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_the_sums_give_the_derivatives_in_the_thresholds(link, simd, dtype, rng):
    score, log_scale, target = draw(rng, 700)
    likelihood, labels = Likelihood(LINKS[link], 1), Labels.of_target(target)

    def system(thresholds, dtype="float64"):
        sums = likelihood.derivatives(thresholds, score, labels, dtype, True, log_scale).sums
        return newton.system(thresholds, sums, labels.ends, np.zeros(4), np.zeros(4), 5)

    gradient, diagonal, _, couplings = system(THRESHOLDS, dtype)
    direction, tolerance = rng.normal(size=5), 1e-6 if dtype == "float64" else 1e-4
    ahead, behind = THRESHOLDS + 4e-6 * direction, THRESHOLDS - 4e-6 * direction
    losses = [likelihood.nll(at, score, labels, log_scale).sum() for at in (ahead, behind)]
    assert gradient @ direction == pytest.approx((losses[0] - losses[1]) / 8e-6, rel=tolerance)
    curvature = diagonal @ direction**2
    for distance, band in enumerate(couplings.T, 1):
        curvature += band[:-distance] @ (direction[distance:] - direction[:-distance]) ** 2
    change = (system(ahead)[0] - system(behind)[0]) @ direction / 8e-6
    assert curvature == pytest.approx(change, rel=tolerance)


def test_the_fit_of_clm_with_a_scale(link, simd):
    wine = pd.read_csv(DATA / "clm_wine_input.csv")
    *fitted, log_likelihood = pd.read_csv(DATA / "clm_wine_scale_fits.csv", index_col=0).loc[link]
    x, labels = wine[["warm", "contact"]].to_numpy(float), Labels(wine.rating.to_numpy() - 1)
    likelihood = Likelihood(LINKS[link], 1)

    def gradient(point):
        thresholds, score, log_scale = point[:4].copy(), x @ point[4:6], x[:, 0] * point[6]
        by_score = likelihood.derivatives(thresholds, score, labels, "float64", True, log_scale)
        by_log_scale = likelihood.derivatives(
            thresholds, score, labels, log_scale=log_scale, in_log_scale=True
        )
        by_thresholds = newton.system(thresholds, by_score.sums, None, *np.zeros((2, 3)), 1)[0]
        return np.r_[by_thresholds, by_score.grad @ x, by_log_scale.grad @ x[:, 0]]

    ours = optimize.root(gradient, np.round(fitted, 1), tol=1e-12).x
    loss = likelihood.nll(ours[:4].copy(), x @ ours[4:6], labels, x[:, 0] * ours[6]).sum()
    # For cauchit, clm puts 1e5 in the place of infinity.
    assert_allclose(
        [*ours, -loss], [*fitted, log_likelihood], atol=1e-3 if link == "cauchit" else 1e-8
    )


def test_what_trees_are_fitted_to_is_finite_for_any_score_and_log_scale(link, simd, rng):
    sizes = np.array([0, 1e-300, 1, 9, 40, 800, 1e20, 1e200, np.finfo(float).max])
    score, log_scale = (axis.ravel() for axis in np.meshgrid(*[np.r_[sizes, -sizes]] * 2))
    score, log_scale = np.tile(score, 6), np.tile(log_scale, 6)
    likelihood = Likelihood(LINKS[link], 1)
    labels = Labels(np.arange(6, dtype=np.int32).repeat(len(score) // 6))
    for grad, hess, _ in (
        likelihood.training_objective(THRESHOLDS, score, labels, True, log_scale),
        likelihood.log_scale_objective(THRESHOLDS, score, labels, log_scale),
    ):
        assert np.isfinite([grad, hess]).all()
        assert (hess > 0).all()
    assert (hess >= np.abs(grad)).all()  # so a step of the log-scale is at most 1
    proba = likelihood.proba(THRESHOLDS, score, log_scale=log_scale)
    assert_allclose(proba.sum(axis=1), 1)
    limit = runtime.kernels.LARGEST_LOG_SCALE
    assert_array_equal(
        proba, likelihood.proba(THRESHOLDS, score, log_scale=log_scale.clip(-limit, limit))
    )


def test_a_log_scale_that_is_nan_is_refused(simd, rng):
    score, log_scale, target = draw(rng, 100)
    log_scale[77] = np.nan
    with pytest.raises(ValueError, match="log_scale is nan at row 77"):
        computed("logit", THRESHOLDS, score, log_scale, target)
    with pytest.raises(ValueError, match="log_scale is nan at row 77"):
        Likelihood(LINKS["logit"], 1).proba(THRESHOLDS, score, log_scale=log_scale)


def test_any_thread_count_gives_the_same_bits(rng):
    rows = draw(rng, 70_001)
    assert_array_equal(*(computed("probit", THRESHOLDS, *rows, "float32", n) for n in (1, 2)))
