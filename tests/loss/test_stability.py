"""Numerical stability: known values, and mpmath in the tails and in narrow classes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from truth import ATOL32, FARTHEST, RTOL32, assert_exact, regime_edges

import ordinal_native as on

pytestmark = pytest.mark.usefixtures("simd")

KNOWN = [
    ("probit", [0], 0, 40, (804.6084420137538, 40.02496884720726, 0.9993773316214086)),
    ("probit", [0, 1], 1, -40, (804.6084420137538, -40.02496884720726, None)),
    ("probit", [0, 1], 1, 41, (804.6084420137538, 40.02496884720726, None)),
    ("probit", [0, 1e-20], 1, 0, (46.97064039308559, None, 1)),
    ("probit", [0], 0, -5.5, (1.8989562646189464e-08, None, None)),
    ("logit", [0, 1], 1, 800, (799.4586751453871, 1, None)),
]


@pytest.mark.parametrize(("name", "thresholds", "rank", "score", "expected"), KNOWN)
def test_known_values(name, thresholds, rank, score, expected):
    loss = on.OrdinalLoss(thresholds, link=name)
    results = loss.nll([score], [rank]), *loss.grad_hess([score], [rank])
    for got, true in zip(results, expected, strict=True):
        if true is not None:
            assert_allclose(got, true, rtol=1e-13)


@pytest.mark.parametrize(
    "thresholds",
    [[0.3], [-1.2, 0.1, 0.9], [-20, 0.5, 17], np.cumsum(10.0 ** -np.arange(15)), [1e4, 1e4 + 0.7]],
    ids=["binary", "usual", "wide", "narrow", "far from 0"],
)
def test_body_and_tails_against_mpmath(link, thresholds, rng):
    far = np.geomspace(1, FARTHEST[link], 24) * rng.choice([-1, 1], 24)
    score = np.mean(thresholds) + np.r_[2 * rng.normal(size=24), rng.uniform(-12, 12, 24), far]
    rank = rng.integers(len(thresholds) + 1, size=len(score))
    assert_exact(on.OrdinalLoss(thresholds, link=link), score, rank)


@pytest.mark.parametrize("width", [1e-13, 1e-4, 0.01, 0.25, 1, 70])
def test_both_sides_of_each_regime_boundary(link, width):
    edges = regime_edges(width)
    edges = edges[np.abs(edges) <= FARTHEST[link]]
    score = -np.r_[edges * (1 - 1e-6) - 1e-9, edges * (1 + 1e-6) + 1e-9]
    assert_exact(on.OrdinalLoss([0, width], link=link), score, np.ones(len(score), int))


@pytest.mark.parametrize("thresholds", [[0.0], [-1.5, -1.49, 0.2, 2.0]])
def test_interpolated_derivatives_of_a_large_input(link, thresholds, rng):
    score = rng.uniform(-7, 7, 150_000)
    score[1:4] = 20, -25, 12  # outside the table
    rank = rng.integers(len(thresholds) + 1, size=len(score))
    loss = on.OrdinalLoss(thresholds, link=link)
    assert_exact(loss, score, rank, rows=range(12))
    single = loss.grad_hess(score, rank, dtype=np.float32)
    assert_allclose(single, loss.grad_hess(score, rank), rtol=RTOL32, atol=ATOL32)


@pytest.mark.parametrize("thresholds", [[0], [-1, 0, 1e-300, 1], [-1e308, 0, 5e-324, 1.7e308]])
def test_any_finite_score(link, thresholds):
    size = np.r_[0, 5e-324, 10.0 ** np.arange(-300, 309, 4), 39, 88, 710, np.finfo(float).max]
    classes = len(thresholds) + 1
    score, rank = np.repeat(np.r_[size, -size], classes), np.tile(range(classes), 2 * len(size))
    loss = on.OrdinalLoss(thresholds, link=link)
    proba = loss.predict_proba(score)
    assert ((proba >= 0) & (proba <= 1)).all()
    assert_allclose(proba.sum(axis=1), 1, rtol=1e-13)
    assert (loss.predict_log_proba(score) <= 0).all()
    for weight in (None, np.zeros(len(score)), np.full(len(score), 1e300)):
        assert (loss.nll(score, rank, weight) >= 0).all()
        for dtype in (np.float64, np.float32):
            assert not np.isnan(loss.grad_hess(score, rank, weight, dtype)).any()
        assert np.isfinite(loss.sklearn_obj(rank, score, weight)).all()
    assert (loss.sklearn_obj(rank, score)[1] >= np.finfo(np.float32).tiny).all()


def test_probit_hessian_lies_between_0_and_1(rng):
    score = np.r_[rng.uniform(-30, 30, 2000), np.geomspace(30, 1e300, 300)]
    hess = on.OrdinalLoss([-1, 0, 1e-9, 1]).grad_hess(score, rng.integers(4, size=len(score)))[1]
    assert ((hess > 0) & (hess <= 1)).all()
