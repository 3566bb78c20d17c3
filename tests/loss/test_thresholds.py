"""The class sums and the threshold solver."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ordinal_native as on
from ordinal_native._loss.likelihood import Labels, Likelihood
from ordinal_native._loss.links import LINKS

DATA = Path(__file__).parents[1] / "data"
WINE = pd.read_csv(DATA / "clm_wine_input.csv")
FITS = pd.read_csv(DATA / "clm_wine_fits.csv")
THRESHOLDS = np.array([-1.3, -0.2, -0.1, 1.1])


@pytest.mark.parametrize("fit", list(FITS.itertuples()), ids=FITS.link + "-" + FITS.structure)
def test_matches_clm(fit, simd):
    thresholds, coefficients = (
        np.array(x.split(), float) for x in (fit.thresholds, fit.coefficients)
    )
    score = WINE[["warm", "contact"]] @ coefficients
    ours = on.fit_thresholds(score, WINE.rating, link=fit.link, structure=fit.structure)
    likelihood = -on.OrdinalLoss(ours, fit.link).nll(score, WINE.rating - 1).sum()
    inexact = fit.link == "cauchit"  # clm stands 1e5 in for infinity
    assert_allclose(ours, thresholds, rtol=0, atol=1e-3 if inexact else 1e-6)
    assert_allclose(likelihood, fit.log_likelihood, rtol=0, atol=1e-3 if inexact else 1e-8)


def class_sums(loss, score, rank, weight):
    likelihood = Likelihood(LINKS[loss.link], None)
    return likelihood.derivatives(loss.thresholds, score, Labels(rank, weight), with_sums=True).sums


def test_sums_match_finite_differences_in_the_thresholds(link, simd, rng):
    score, rank, weight = rng.normal(size=200), rng.integers(5, size=200), rng.random(200)

    def derivatives(thresholds):
        loss = on.OrdinalLoss(thresholds, link)
        u, v, hess_a, hess_b, uv = class_sums(loss, score, rank, weight).T
        diagonal = (hess_a + uv)[1:] + (hess_b + uv)[:-1]
        hessian = np.diag(diagonal) - np.diag(uv[1:-1], 1) - np.diag(uv[1:-1], -1)
        return loss.nll(score, rank, weight).sum(), u[1:] - v[:-1], hessian

    _, gradient, hessian = derivatives(THRESHOLDS)
    for j, step in enumerate(1e-6 * np.eye(4)):
        above, below = derivatives(THRESHOLDS + step), derivatives(THRESHOLDS - step)
        assert_allclose(gradient[j], (above[0] - below[0]) / 2e-6, rtol=1e-6)
        assert_allclose(hessian[j], (above[1] - below[1]) / 2e-6, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("rows", [3000, 200_000])
def test_fused_equals_separate(link, rows, simd, rng):
    score, rank, weight = rng.normal(size=rows), rng.integers(5, size=rows), rng.random(rows)
    score[1], weight[2] = 11, 2e10  # for the exact path
    weight[3:] *= 1e8
    loss = on.OrdinalLoss(THRESHOLDS, link)
    likelihood = Likelihood(LINKS[link], None)
    given = THRESHOLDS, score, Labels(rank, weight)
    grad, hess, sums = likelihood.training_objective(*given, with_sums=True)
    assert_allclose(grad, loss.sklearn_obj(rank, score, weight)[0], rtol=1e-5, atol=100)
    assert_allclose(hess, likelihood.training_objective(*given).hess, rtol=1e-5, atol=100)
    exact = class_sums(loss, score, rank, weight)
    assert_allclose(sums, exact, rtol=1e-5, atol=1e-6 * weight.sum())


def test_training_curvature_follows_the_documented_rule(link, simd):
    score, rank = np.tile(np.linspace(-20, 20, 81), 5), np.repeat(range(5), 81)
    loss = on.OrdinalLoss(THRESHOLDS, link)
    grad, hess = loss.grad_hess(score, rank)
    floor = np.maximum(1e-16, LINKS[link].hess_per_grad * np.abs(grad))
    assert_allclose(loss.sklearn_obj(rank, score), [grad, np.maximum(hess, floor)], 2e-5, 1e-6)


def test_constant_scores_give_the_frequencies(link):
    counts = np.array([500, 1, 500, 30])
    thresholds = on.fit_thresholds(
        np.full(counts.sum(), 7.0), np.repeat(range(4), counts), link=link
    )
    proba = on.OrdinalLoss(thresholds, link).predict_proba([7.0])[0]
    assert_allclose(proba, counts / counts.sum(), rtol=1e-8)


@pytest.mark.parametrize("scale", [1, 30])
def test_recovers_the_true_thresholds(link, scale, rng):
    score = scale * rng.normal(size=40_000)
    noise = LINKS[link].quantile(rng.random(len(score)))
    true = scale * np.array([-1, 0.2, 0.6])
    found = on.fit_thresholds(score, np.digitize(score + noise, true), link=link)
    assert_allclose(found, true, atol=0.06 * scale**0.5)


def test_converges_when_the_scores_are_useless(link, rng):
    score, rank = 20 * rng.normal(size=500), rng.integers(6, size=500)
    found = on.fit_thresholds(score, rank, link=link)
    best = on.OrdinalLoss(found, link).nll(score, rank).sum()
    for step in np.r_[np.tri(5), -np.tri(5)] * np.diff(found).min() / 10:
        assert on.OrdinalLoss(found + step, link).nll(score, rank).sum() >= best * (1 - 1e-12)


def test_separable_scores(link):
    found = on.fit_thresholds([-200, -190, 0, 5, 300], [0, 0, 1, 1, 2], link=link)
    assert -190 < found[0] < 0
    assert 5 < found[1] < 300


def test_weights_equal_repeated_rows(rng):
    score, rank, times = rng.normal(size=90), rng.integers(4, size=90), rng.integers(3, size=90)
    repeated = on.fit_thresholds(score.repeat(times), rank.repeat(times))
    for scale in (1, 1e-300, 1e300):
        assert_allclose(on.fit_thresholds(score, rank, scale * times), repeated, atol=1e-9)


def test_scaled_edges_learn_only_shift_and_scale(rng):
    edges, log_income = np.log([10, 15, 30, 100]), rng.normal(3.2, 0.8, 20_000)
    score = (log_income - 3.2) / 0.5
    rank = np.digitize(log_income + rng.normal(0, 0.5, len(score)), edges)
    found = on.fit_thresholds(score, rank, structure=on.ScaledEdges(edges))
    scale = np.diff(found) / np.diff(edges)
    assert_allclose(scale, scale[0], rtol=1e-10)
    assert_allclose(found, (edges - 3.2) / 0.5, atol=0.05)


@pytest.mark.parametrize("structure", ["flexible", "symmetric"])
@pytest.mark.parametrize("used", [[0, 1, 5], [2, 3], [0, 1, 2], [3, 4, 5]])
def test_empty_levels_keep_a_small_probability(link, used, structure, rng):
    score = rng.normal(size=2000)
    y = np.array(used)[np.digitize(score + rng.normal(size=2000), [0, 1][: len(used) - 1])]
    found = on.fit_thresholds(score, y, link=link, levels=range(6), structure=structure)
    probabilities = on.OrdinalLoss(found, link).predict_proba(score).mean(axis=0)
    assert (probabilities > 0).all()
    if structure == "flexible":
        assert (np.delete(probabilities, used) < 0.01).all()


def test_errors():
    with pytest.raises(ValueError, match="structure='even' is unknown"):
        on.fit_thresholds([0, 1], [0, 1], structure="even")
    with pytest.raises(ValueError, match="edges has 2 values, but 2 levels need 1"):
        on.fit_thresholds([0, 1], [0, 1], structure=on.ScaledEdges([1, 2]))
    with pytest.raises(ValueError, match="edges must be strictly increasing"):
        on.ScaledEdges([2, 1])
    with pytest.raises(ValueError, match="only one class"):
        on.fit_thresholds([0, 1], [0, 1], weight=[1, 0])
    with pytest.raises(ValueError, match="score is nan at row 1"):
        on.fit_thresholds([0, np.nan], [0, 1])
    with pytest.raises(ValueError, match="rescale"):
        on.fit_thresholds([0, 1e200], [0, 1])
    assert_array_equal(on.fit_thresholds([0, 1], [0, 1], structure=[0.25]), [0.25])
