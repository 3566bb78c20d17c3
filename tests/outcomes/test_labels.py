"""Labels and levels mean the same at every door."""

import tracemalloc

import lightgbm as lgb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from doors import blend, cv, distribution, one_score, regressor, sequential, through, train
from numpy.testing import assert_array_equal

import ordinal_native as on

DECLARED = [30, 10, 20]
NUMERALS = list("12345")
HOLDERS = {
    "bare": lambda y: y,
    "chunked": lambda y: pa.chunked_array([y[:100], y[100:]]),
    "ArrowDtype": lambda y: pd.Series(y, dtype=pd.ArrowDtype(y.type)),
}


@through(train, cv, one_score, sequential)
@pytest.mark.parametrize("holder", HOLDERS.values(), ids=HOLDERS)
def test_an_ordered_arrow_dictionary_keeps_its_order(door, holder, small):
    x, rank = small[0], np.minimum(small[1], 2)
    model = door(x, holder(pa.DictionaryArray.from_arrays(rank, DECLARED, ordered=True)))
    assert (model.levels if door in (train, cv) else model.levels_).tolist() == DECLARED
    listed = door(x, np.take(DECLARED, rank), levels=DECLARED)
    assert_array_equal(model.predict_proba(x), listed.predict_proba(x))


@through(train, one_score)
def test_an_unordered_arrow_dictionary_is_sorted(door, small):
    model = door(small[0], pa.DictionaryArray.from_arrays(np.minimum(small[1], 2), DECLARED))
    assert (model.levels if door in (train, cv) else model.levels_).tolist() == sorted(DECLARED)


@pytest.mark.parametrize("holder", HOLDERS.values(), ids=HOLDERS)
def test_the_regressor_reads_the_numbers_in_an_arrow_dictionary(holder, small):
    x, rank, numbers = small[0], np.minimum(small[1], 2), [2, 0, 1]
    model = regressor(x, holder(pa.DictionaryArray.from_arrays(rank, numbers)))
    plain = regressor(x, np.take(numbers, rank))
    assert_array_equal(distribution(model, x), distribution(plain, x))


def loss(x, y, levels):
    return on.OrdinalLoss([0], levels=levels)


def thresholds(x, y, levels):
    return on.fit_thresholds(x[:, 0], y, levels=levels)


@through(train, cv, one_score, sequential, blend, loss, thresholds)
def test_too_many_levels_are_refused_without_reading_them(door, small):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="levels has"):
            door(*small, levels=range(10**7))
        assert tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()


@through(train, cv)
def test_numbers_are_the_levels_that_they_spell(door, small):
    x, y = small
    spelled = door(x, y + 1, levels=NUMERALS)
    assert spelled.levels.tolist() == NUMERALS
    assert_array_equal(spelled.predict_proba(x), door(x, y, levels=range(5)).predict_proba(x))


@pytest.mark.parametrize(("lowest", "ranks_from"), [(0, 0), (2, 1)], ids=["ranks", "numerals"])
def test_numbers_with_one_reading_pass_in_silence(small, lowest, ranks_from):
    x, y = small
    expected = train(x, y + ranks_from, levels=range(5)).predict_proba(x)
    assert_array_equal(train(x, y + lowest, levels=NUMERALS).predict_proba(x), expected)
    named, plain = (on.OrdinalLoss(range(4), levels=levels) for levels in (NUMERALS, None))
    assert_array_equal(
        named.sklearn_obj(y + lowest, x[:, 0]), plain.sklearn_obj(y + ranks_from, x[:, 0])
    )


def test_a_loss_in_a_booster_reads_numerals_as_train_does(small):
    def scores(y, levels):
        params = {"objective": on.OrdinalLoss(range(4), levels=levels), "verbose": -1}
        return lgb.train(params, lgb.Dataset(small[0], y), 3).predict(small[0])

    spelled = scores(small[1] + 1, NUMERALS)
    assert_array_equal(spelled, scores(small[1], None))
