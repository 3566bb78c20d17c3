"""Properties that every link has, at every instruction set."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize
from truth import ATOL32, RTOL32, computed

import ordinal_native as on
from ordinal_native import reference
from ordinal_native._loss.likelihood import Labels, Likelihood
from ordinal_native._loss.links import LINKS
from ordinal_native._native import runtime

pytestmark = pytest.mark.usefixtures("simd")

THRESHOLDS = np.array([-1.3, -0.2, -0.1, 1.1])
MIRROR = {"cloglog": "loglog", "loglog": "cloglog"}
BLOCK = 4096


def sample(rng, rows=300):
    return 1.5 * rng.normal(size=rows), rng.integers(5, size=rows)


def test_matches_the_reference(link, rng):
    score, rank = sample(rng)
    loss = on.OrdinalLoss(THRESHOLDS, link=link)
    assert_allclose(loss.nll(score, rank), reference.nll(THRESHOLDS, score, rank, link), rtol=1e-11)
    expected = reference.grad_hess(THRESHOLDS, score, rank, link)
    assert_allclose(loss.grad_hess(score, rank), expected, rtol=1e-8, atol=1e-11)
    expected = reference.predict_proba(THRESHOLDS, score, link)
    assert_allclose(loss.predict_proba(score), expected, rtol=1e-11, atol=1e-300)


def test_finite_differences_in_the_score(link, rng):
    score, rank = sample(rng)
    loss, step = on.OrdinalLoss(THRESHOLDS, link=link), 1e-5
    grad, hess = loss.grad_hess(score, rank)
    slope = (loss.nll(score + step, rank) - loss.nll(score - step, rank)) / (2 * step)
    bend = (loss.grad_hess(score + step, rank)[0] - loss.grad_hess(score - step, rank)[0]) / 2
    assert_allclose(grad, slope, rtol=1e-7, atol=1e-8)
    assert_allclose(hess, bend / step, rtol=1e-7, atol=1e-8)


def test_probabilities_sum_to_one_and_agree_with_the_loss(link, rng):
    score, rank = sample(rng)
    loss = on.OrdinalLoss(THRESHOLDS, link=link)
    values = computed(loss, score, rank)
    assert_allclose(loss.predict_proba(score).sum(axis=1), 1, rtol=1e-14)
    assert_allclose(values["proba"], np.exp(-values["nll"]), rtol=1e-12, atol=1e-300)
    assert_allclose(values["log_proba"], -values["nll"], rtol=1e-13)


def test_shift_and_mirror_symmetry(link, rng):
    score, rank = sample(rng)
    plain = computed(on.OrdinalLoss(THRESHOLDS, link=link), score, rank)
    shifted = computed(on.OrdinalLoss(THRESHOLDS + 3, link=link), score + 3, rank)
    mirror = computed(on.OrdinalLoss(-THRESHOLDS[::-1], MIRROR.get(link, link)), -score, 4 - rank)
    for name, values in plain.items():
        close = {"rtol": RTOL32, "atol": ATOL32} if "32" in name else {"rtol": 1e-11, "atol": 1e-13}
        assert_allclose(shifted[name], values, **close)
        assert_allclose(mirror[name], -values if "grad" in name else values, **close)


def test_intercept_only_optimum_gives_the_frequencies(link):
    counts = np.array([10, 35, 5, 50])
    rank, frequencies = np.repeat(range(4), counts), counts / counts.sum()
    loss = on.OrdinalLoss(LINKS[link].quantile(frequencies.cumsum()[:-1]) + 0.7, link=link)
    best = optimize.brentq(lambda f: loss.grad_hess(np.full(100, f), rank)[0].sum(), 0, 1.5)
    assert_allclose(loss.predict_proba([best])[0], frequencies, rtol=1e-10)


@pytest.mark.parametrize("rows", [300, 100_000])
def test_weights_multiply(link, rows, rng):
    score, rank = sample(rng, rows)
    weight = rng.choice([0, 0.5, 2, 2.0**40], rows)
    loss = on.OrdinalLoss(THRESHOLDS, link=link)
    assert_allclose(loss.nll(score, rank, weight), weight * loss.nll(score, rank), rtol=1e-12)
    for dtype in (np.float64, np.float32):
        weighted = np.array(loss.grad_hess(score, rank, weight.astype(dtype), dtype))
        assert not weighted[:, weight == 0].any()
        expected = np.array(loss.grad_hess(score, rank))[:, weight > 0]
        rtol, atol = (RTOL32, ATOL32) if dtype is np.float32 else (1e-11, 1e-14)
        assert_allclose(weighted[:, weight > 0] / weight[weight > 0], expected, rtol, atol)


def test_weight_two_equals_the_row_twice(link):
    loss = on.OrdinalLoss(THRESHOLDS, link=link)
    once, twice = ([0.3, -1], [1, 4], [2, 1]), ([0.3, 0.3, -1], [1, 1, 4])
    assert_allclose(loss.nll(*once).sum(), loss.nll(*twice).sum(), rtol=1e-15)
    assert_allclose(np.sum(loss.grad_hess(*once), 1), np.sum(loss.grad_hess(*twice), 1), rtol=1e-14)


def test_every_level_agrees_with_scalar(link, rng, monkeypatch):
    score, rank = sample(rng, 5000)
    loss = on.OrdinalLoss(THRESHOLDS, link=link)
    vector = computed(loss, score, rank)
    monkeypatch.setattr(runtime, "SIMD", "scalar")
    for name, values in computed(loss, score, rank).items():
        rtol, atol = (RTOL32, ATOL32) if "32" in name else (1e-12, 1e-14)
        assert_allclose(vector[name], values, rtol, atol, err_msg=name)


def test_a_row_does_not_depend_on_the_length(link, rng):
    score, rank = sample(rng, 2 * BLOCK + 40)
    loss = on.OrdinalLoss(THRESHOLDS, link=link)
    whole = computed(loss, score, rank)
    for rows in [*range(70), *range(250, 262), BLOCK - 1, BLOCK, BLOCK + 1, 2 * BLOCK + 1]:
        for name, values in computed(loss, score[:rows], rank[:rows]).items():
            assert_array_equal(values, whole[name][:rows], err_msg=f"{name}, {rows} rows")


def test_every_length_past_two_blocks(simd, rng):
    score, rank = sample(rng, 2 * BLOCK + 40)
    loss = on.OrdinalLoss(THRESHOLDS)
    whole = np.array(loss.sklearn_obj(rank, score))
    for rows in range(0, len(score), 13 if simd == "scalar" else 1):
        assert np.array_equal(loss.sklearn_obj(rank[:rows], score[:rows]), whole[:, :rows]), rows


@pytest.mark.parametrize("rows", [70_001, 600_003])
def test_equal_bits_at_any_thread_count(rows, rng):
    score, rank = sample(rng, rows)

    def results(n_threads):
        loss = on.OrdinalLoss(THRESHOLDS, n_threads=n_threads)
        fused = Likelihood(LINKS["probit"], n_threads).training_objective(
            THRESHOLDS, score, Labels(rank), True
        )
        return *fused, loss.nll(score, rank), loss.predict_proba(score[:40_000])

    one = results(1)
    for n_threads in (2, 7):
        for got, expected in zip(results(n_threads), one, strict=True):
            assert_array_equal(got, expected)


def test_streamed_outputs_match_float64(rng):
    score, rank = sample(rng, 500_077)
    loss = on.OrdinalLoss(THRESHOLDS)
    assert_allclose(loss.sklearn_obj(rank, score), loss.grad_hess(score, rank), RTOL32, ATOL32)
