"""A target keeps each row's facts together, whatever is cut from it."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from ordinal_native._outcomes.target import Target
from ordinal_native._training.problem import Rows

LOWEST, HIGHEST = np.int32([0, 1, 1, 3]), np.int32([0, 1, 3, 3])
RANGES = Target(
    4, LOWEST, HIGHEST, np.r_[1.0, 2, 3, 4], np.r_[5.0, 6, 7, 8], np.int32([1, 0, 2, 1])
)


def test_taking_rows_takes_all_of_their_facts():
    taken = RANGES.take(np.array([2, 0]))
    facts = [taken.lowest, taken.highest, taken.weight, taken.offset, taken.group]
    assert_array_equal(facts, [[1, 0], [3, 0], [3, 1], [7, 5], [2, 1]])


def test_exact_labels_stay_exact():
    exact = Target.exact(4, LOWEST)
    assert RANGES.has_ranges
    assert not exact.take(slice(2)).coarsened(np.array([0, 0, 1, 1])).has_ranges


def test_a_range_stays_a_range_in_coarser_levels():
    coarse = RANGES.coarsened(np.array([0, 0, 1, 1]))
    assert coarse.level_count == 2
    assert_array_equal([coarse.lowest, coarse.highest], [[0, 0, 0, 1], [0, 0, 1, 1]])


def test_the_probability_of_a_range_is_the_sum_of_its_levels():
    proba = np.tile([0.1, 0.2, 0.3, 0.4], (4, 1))
    assert_allclose(RANGES.probability(proba), [0.1, 0.2, 0.9, 0.4])
    assert_allclose(Target.exact(4, LOWEST).probability(proba), [0.1, 0.2, 0.2, 0.4])


def test_rows_within_a_span_are_numbered_from_its_start():
    rows = Rows(np.arange(4.0)[:, None], RANGES).within(range(1, 4))
    assert_array_equal(rows.matrix()[:, 0], [1, 2, 3])
    assert_array_equal([rows.target.lowest, rows.target.highest], [[0, 0, 2], [0, 2, 2]])
