"""Which rows are held out."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ordinal_native._outcomes.target import Target
from ordinal_native._training.holdout import fold_masks, hold_out
from ordinal_native._training.problem import Rows
from ordinal_native._training.reading import GivenRows, read_problem

COUNTS = np.array([400, 1, 200, 2, 40])


def problem(rows):
    return read_problem(GivenRows(rows.source, rows.target.lowest))


@pytest.fixture
def rows(rng):
    rank = rng.permutation(np.repeat(np.arange(5, dtype=np.int32), COUNTS))
    return Rows(np.zeros((len(rank), 1)), Target.exact(5, rank))


@pytest.mark.parametrize("fraction", [0.15, 0.9])
def test_each_level_gives_its_fraction_and_keeps_a_row(rows, fraction):
    masks = [hold_out(problem(rows), fraction, seed, "random") for seed in range(5)]
    for held in masks:
        taken = np.bincount(rows.target.lowest[held], minlength=5)
        assert_allclose(taken, fraction * (COUNTS - 1), atol=1)
        assert (taken < COUNTS).all()
    assert len({held.tobytes() for held in masks}) == 5


def test_folds_divide_all_rows_but_one_of_each_rare_level(rows):
    masks = fold_masks(problem(rows), 4, seed=0, fraction=0.25)
    times_held = np.sum(masks, axis=0)
    assert times_held.max() == 1
    assert_array_equal(np.sort(rows.target.lowest[times_held == 0]), [1, 3])
    for held in masks:
        assert_allclose(
            np.bincount(rows.target.lowest[held], minlength=5), (COUNTS - 1) / 4, atol=1.5
        )
        assert {*rows.target.lowest[~held]} == {*range(5)}
