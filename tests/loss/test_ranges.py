"""The loss and its thresholds, for labels that are ranges."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats
from truth import true_and_allowed

import ordinal_native as on
from ordinal_native._loss.likelihood import Labels, Likelihood
from ordinal_native._loss.links import LINKS
from ordinal_native._native import newton
from ordinal_native._outcomes.target import Target

THRESHOLDS = np.array([-2, -1e-3, 0, 3.0])
BOUNDS = np.r_[-np.inf, THRESHOLDS, np.inf]
SPANS = np.array(list(itertools.combinations_with_replacement(range(5), 2)))


def widened(rank, levels, rng, fraction=0.5):
    """Some rows only say on which side of a random cut they lie, or name a pair of levels."""
    cut, kind = rng.integers(1, levels, len(rank)), rng.random(len(rank)) / fraction
    sides = np.where(rank < cut, [0 * cut, cut - 1], [cut, 0 * cut + levels - 1])
    pairs = np.minimum([rank // 2 * 2, rank // 2 * 2 + 1], levels - 1)
    return np.where(kind < 0.5, sides, np.where(kind < 1, pairs, rank))


def test_ranges_are_as_exact_as_single_labels(link, simd):
    spans = np.array([[0, 2], [1, 2], [1, 3], [2, 4]])
    score = np.tile([-38, -4, 0.3, 50], len(spans))
    lowest, highest = spans.repeat(4, axis=0).T
    loss, y = on.OrdinalLoss(THRESHOLDS, link), on.Ranges(lowest, highest)
    found = loss.nll(score, y), *loss.grad_hess(score, y), *loss.grad_hess(score, y, None, "f4")
    for name, values in zip(("nll", "grad", "hess", "grad32", "hess32"), found, strict=True):
        for i, value in enumerate(values.tolist()):
            where = link, BOUNDS[lowest[i]], BOUNDS[highest[i] + 1], score[i]
            true, allowed = true_and_allowed(name, *where)
            assert abs(value - true) <= allowed, (name, where, value, true)


def test_a_range_of_all_levels_says_nothing(link, simd):
    loss, y = on.OrdinalLoss(THRESHOLDS, link), on.Ranges([0, -np.inf, None], [4, np.inf, 4])
    score = [-1e300, 0.3, 50]
    assert not np.any([loss.nll(score, y), *loss.grad_hess(score, y)])
    assert (loss.sklearn_obj(y, score)[1] > 0).all()


def test_the_table_path_agrees_with_the_direct_one(link, simd, rng):
    score, (lowest, highest) = rng.uniform(-1, 1, 70_000), rng.choice(SPANS, 70_000).T
    labels = Labels.of_target(Target(5, lowest, highest, rng.random(70_000)))
    single, double = (
        Likelihood(LINKS[link], 2).derivatives(THRESHOLDS, score, labels, dtype, with_sums=True)
        for dtype in ("float32", "float64")
    )
    assert_allclose(single.grad, double.grad, rtol=1e-5, atol=1e-6)
    assert_allclose(single.sums, double.sums, rtol=1e-3, atol=0.05)


def test_one_object_serves_losses_with_other_levels():
    y = on.Ranges([1, 2], [2, 2])
    for levels in [1, 2, 3], [0, 1, 2], [1, 2, 3]:
        proba = dict(zip(levels, on.OrdinalLoss([0, 1]).predict_proba([0])[0], strict=True))
        found = on.OrdinalLoss([0, 1], levels=levels).nll([0, 0], y, [1, 2])
        assert_allclose(found, [-np.log(proba[1] + proba[2]), -2 * np.log(proba[2])])


@pytest.mark.parametrize("reach", [1, 3, 7])
def test_the_banded_step_solves_the_dense_system(reach, rng):
    diagonal, springs, gradient = rng.random(8), rng.random((8, reach)), rng.normal(size=8)
    matrix = np.diag(diagonal)
    for (i, j), spring in np.ndenumerate(springs):
        if i + j + 1 < 8:
            stretch = np.eye(8)[i] - np.eye(8)[i + j + 1]
            matrix += spring * np.outer(stretch, stretch)
    assert_allclose(newton.descend(diagonal, springs, gradient), np.linalg.solve(matrix, -gradient))
    assert newton.descend(diagonal - 9, springs, gradient) is None


def test_long_springs_that_are_spread_keep_their_stiffness_to_stretching(rng):
    thresholds, none = rng.random(9).cumsum(), np.zeros(8)
    ends, sums = np.int32([[0, 8], [1, 4], [2, 3], [5, -1]]), rng.random((4, 5))

    def energy(longest, step):
        springs = newton.system(thresholds, sums, ends, none, none, longest)[3]
        return sum(
            k * (step[i + j + 1] - step[i]) ** 2 for (i, j), k in np.ndenumerate(springs) if k
        )

    assert_allclose(energy(1, thresholds), energy(8, thresholds))
    assert energy(1, thresholds**2) > energy(3, thresholds**2) > energy(8, thresholds**2)


@pytest.mark.parametrize("ends", [[0, 2], [-2, 0], [1, 0], [1, 1], [2, -1]])
def test_ends_outside_the_thresholds_never_reach_a_loop(ends):
    with pytest.raises(ValueError, match="does not lie between"):
        newton.system(np.arange(2.0), np.ones(5), np.int32([ends]), np.zeros(1), np.zeros(1), 1)


@pytest.mark.parametrize("levels", [4, 300])
def test_censored_levels_give_kaplan_meier(link, levels, rng):
    event, leaving = rng.integers(levels, size=(2, 2000))
    seen = event <= leaving + levels // 4
    time = np.r_[np.where(seen, event, leaving + levels // 4), range(levels)]
    seen = np.r_[seen, [True] * levels]
    y = on.Ranges(np.where(seen, time, time + 1), np.where(seen, time, np.inf))
    thresholds = on.fit_thresholds(np.zeros(len(y)), y, link=link)
    truth = stats.ecdf(stats.CensoredData.right_censored(time, ~seen)).cdf.evaluate(range(levels))
    assert_allclose(on.OrdinalLoss(thresholds, link).predict_proba([0]).cumsum(), truth, atol=1e-9)


@pytest.mark.parametrize("structure", ["flexible", "equidistant"])
def test_the_thresholds_maximise_the_plain_likelihood(structure, rng):
    score, weight = rng.normal(size=400), rng.random(400)
    lowest, highest = widened(np.digitize(score + rng.normal(size=400), [-1, 0, 0.5, 2]), 5, rng)
    basis = np.eye(4) if structure == "flexible" else np.vander(range(4), 2)

    def loss(free):
        below = stats.norm.cdf(np.r_[-np.inf, basis @ free, np.inf][[lowest, highest + 1]] - score)
        return -weight @ np.log(np.maximum(below[1] - below[0], 1e-300))

    start = np.linalg.lstsq(basis, [-1, 0, 0.5, 2], rcond=None)[0]
    found = on.fit_thresholds(score, on.Ranges(lowest, highest), weight, structure=structure)
    assert_allclose(found, basis @ optimize.minimize(loss, start).x, atol=1e-5)


def test_levels_that_end_with_no_mass_stay_in_order(link, rng):
    """Levels 0, 2 and 4 are only ever named beside a level that explains the row."""
    y = on.Ranges(*np.repeat([[0, 1], [1, 2], [1, 1], [2, 3], [3, 4], [3, 3]], 200, axis=0).T)
    thresholds = on.fit_thresholds(np.zeros(1200), y, link=link)
    proba = on.OrdinalLoss(thresholds, link).predict_proba([0])[0]
    assert_allclose(proba, [0, 0.5, 0, 0.5, 0], atol=0.06 if link == "cauchit" else 0.01)


def test_order_and_open_ends_come_with_any_kind_of_level():
    sizes = pd.CategoricalDtype(["S", "M", "L"], ordered=True)
    expected = on.fit_thresholds([0, 1, 2, 3], on.Ranges([0, 1, 0, 2], [0, 1, 1, 2]))
    typed = on.Ranges(*(pd.Series(list(ends), dtype=sizes) for ends in ("SMSLL", "SMMLL")))
    typed = pickle.loads(pickle.dumps(typed[:4]))
    text = on.Ranges([-np.inf, "M", None, "L"], ["S", "M", "M", np.inf])
    falling = on.Ranges([30, 20, 30, 10], [30, 20, 20, np.inf])
    for y, levels in (typed, None), (text, list("SML")), (falling, [30, 20, 10]):
        assert_array_equal(on.fit_thresholds([0, 1, 2, 3], y, levels=levels), expected)


@pytest.mark.parametrize(
    ("lowest", "highest", "message"),
    [
        ([0, 2, 2], [0, 1, 2], "from 2 down to 1 at row 1.*reversed"),
        ([0, 1, 2], [0, 1, np.nan], "nan at row 2: use -inf or inf"),
        ([0, None, 2], [0, None, 2], "no end at row 1"),
        ([0, 1, np.inf], [0, 1, np.inf], "inf at row 2"),
        ([0, 1, 2], [0, 7, 2], "7 at row 1"),
        ([0, 1, 1], [1, 1, 2], "Every range in y holds 1"),
        ([0, 1, 2], [0, 1], "highest has 2 rows"),
    ],
)
def test_bad_ranges(lowest, highest, message):
    with pytest.raises(ValueError, match=message):
        on.fit_thresholds([0, 0, 0], on.Ranges(lowest, highest), levels=range(3))
