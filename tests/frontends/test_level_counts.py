"""Every classifier on empty, rare and many levels."""

import numpy as np
import pytest
from estimators import DEFAULT, each

import ordinal_native as on

pytestmark = each(DEFAULT)


@pytest.mark.parametrize("by_weight", [False, True])
@pytest.mark.parametrize("empty", [0, 2, 4])
def test_a_level_without_rows_keeps_its_column(model, small, empty, by_weight):
    x, y = small
    y, weight = y + (y >= empty), np.ones(300)
    if by_weight:
        y[:20], weight[:20] = empty, 0
    else:
        model.set_params(levels=range(5))
    proba = model.fit(x, y, weight).predict_proba(x)
    assert proba.shape == (300, 5)
    assert proba[:, empty].min() > 0
    assert proba[:, empty].mean() < 0.01


@pytest.mark.parametrize("counts", [[500, 1, 500], [50] * 21, [25] * 41, [3] * 500], ids=len)
def test_rare_and_many_levels_beat_the_frequencies(model, counts, rng):
    y = np.repeat(range(len(counts)), counts)
    x, x_new = (y[:, None] / y.std() + 0.5 * rng.normal(size=(len(y), 2)) for _ in range(2))
    proba = model.fit(x, y).predict_proba(x_new)
    prior = np.tile(np.bincount(y) / len(y), (len(y), 1))
    assert (proba > 0).all()
    assert on.metrics.ranked_probability_score(y, proba) < on.metrics.ranked_probability_score(
        y, prior
    )


def test_too_few_or_too_many_levels(model):
    x = np.zeros((1001, 1))
    with pytest.raises(ValueError, match="only one class, 3"):
        model.fit(x, np.full(1001, 3))
    with pytest.raises(ValueError, match=r"1001 levels.*regression"):
        model.fit(x, np.arange(1001))
