"""Ranges of levels, before and after calibration."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ordinal_native as on
from ordinal_native._probabilities import intervals
from ordinal_native._probabilities.intervals import (
    nonconformities,
    nonconformity_limits,
    rank_ranges,
)

LEVELS = np.array(list("gfedcba"))


def draw(rng, rows, noise=1.0):
    x = rng.normal(size=(rows, 2))
    return x, np.digitize(2 * x[:, 0] + noise * rng.normal(size=rows), np.linspace(-3, 3, 6))


def covered(model, x, rank, coverage):
    low, high = (
        np.searchsorted(-LEVELS.view(np.int32), -end.astype("U1").view(np.int32))
        for end in model.predict_interval(x, coverage).T
    )
    return np.mean((low <= rank) & (rank <= high))


@pytest.fixture
def model(rng):
    x, rank = draw(rng, 2000)
    return on.LGBMOrdinalClassifier(levels=LEVELS, n_estimators=60, num_leaves=7, n_jobs=1).fit(
        x, LEVELS[rank]
    )


def test_ranges_by_hand():
    proba = np.array([[0.05, 0.5, 0.3, 0.15], [0.5, 0.05, 0.35, 0.1], [0.25, 0.25, 0.25, 0.25]])
    assert rank_ranges(proba, nonconformity_limits(0.4, None)).tolist() == [[1, 1], [0, 0], [0, 1]]
    assert rank_ranges(proba, nonconformity_limits(0.75, None)).tolist() == [[1, 2], [0, 2], [0, 2]]
    assert rank_ranges(proba, nonconformity_limits(1, None)).tolist() == [[0, 3]] * 3


def test_a_range_has_no_gap_and_holds_the_model_s_belief(rng):
    proba = rng.dirichlet(np.full(9, 0.3), 2000)
    low, high = rank_ranges(proba, nonconformity_limits(0.8, None)).T
    inside = (np.arange(9) >= low[:, None]) & (np.arange(9) <= high[:, None])
    assert_array_equal(inside, nonconformities(proba) < 0.8)
    assert ((proba * inside).sum(axis=1) >= 0.8).all()


@pytest.mark.parametrize("noise", [1, 3], ids=["right model", "wrong model"])
def test_coverage_by_simulation(model, noise, rng):
    if noise > 1:
        assert covered(model, *draw(rng, 4000, noise), 0.9) < 0.75
    coverages = []
    for _ in range(300):
        x, rank = draw(rng, 29, noise)
        coverages.append(covered(model.conformalize(x, LEVELS[rank]), *draw(rng, 200, noise), 0.9))
    # 27 of 30 places. One place fewer would give 0.867; the mean's standard error is 0.003.
    assert_allclose(np.mean(coverages), 0.9, atol=0.01)


def test_too_few_calibration_rows_give_the_full_range(model, rng):
    x, rank = draw(rng, 9)
    for rows in (0, 8):
        model.conformalize(x[:rows], LEVELS[rank[:rows]])
        assert model.predict_interval(x).tolist() == [["g", "a"]] * 9
    assert model.conformalize(x, LEVELS[rank]).predict_interval(x).tolist() != [["g", "a"]] * 9


def test_rows_that_tie_with_the_limit_stay_covered_if_the_last_bits_differ(model, rng, monkeypatch):
    x, rank = np.zeros((500, 2)), rng.integers(2, 5, 500)
    model.conformalize(x, LEVELS[rank])
    monkeypatch.setattr(intervals, "nonconformities", lambda p: nonconformities(p) * (1 + 1e-15))
    assert covered(model, x, rank, 0.9) == 1


def test_a_new_fit_forgets_the_calibration(model, rng):
    x, rank = draw(rng, 500)
    model.conformalize(x[:3], LEVELS[rank[:3]]).fit(x, LEVELS[rank])
    assert covered(model, x, 6 - rank, 0.9) < 0.7


def test_errors(model):
    with pytest.raises(ValueError, match="coverage=90"):
        model.predict_interval([[0, 0]], 90)
    with pytest.raises(ValueError, match="y_cal is 'z' at row 0"):
        model.conformalize([[0, 0]], ["z"])
    with pytest.raises(ValueError, match="y_cal has 2 rows"):
        model.conformalize([[0, 0]], ["a", "b"])
