"""What every classifier does with the labels that users bring."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from estimators import QUICK, WORDS, each
from numpy.testing import assert_array_equal
from sklearn.base import clone

pytestmark = each(QUICK)

LABELS = {
    "from 1": ([1, 2, 3, 4], np.array),
    "gaps": ([-1, 3, 5, 70], list),
    "floats": ([1.0, 2.0, 3.0, 4.0], np.array),
    "nullable": ([1, 2, 3, 4], lambda y: pd.Series(y, dtype="Int64")),
    "objects": ([1, 2, 3, 4], lambda y: np.array(y, dtype=object)),
    "numerals": (["8", "9", "10", "11"], pd.Series),
    "Categorical": (WORDS, lambda y: pd.Series(pd.Categorical(y, WORDS, ordered=True))),
    "falling": ([4, 3, 2, 1], lambda y: pd.Categorical(y, [4, 3, 2, 1], ordered=True)),
    "Enum": (WORDS, lambda y: pl.Series(y, dtype=pl.Enum(WORDS))),
    "pd.cut": (
        list(pd.interval_range(0, 4)),
        lambda y: pd.Categorical(y, pd.interval_range(0, 4), ordered=True),
    ),
}


def test_labels_of_any_type_give_the_model_of_their_ranks(model, small):
    x, y = small[0][:120], small[1][:120]  # still enough for the blend's folds
    plain = clone(model).fit(x, y)
    for name, (levels, container) in LABELS.items():
        model.fit(x, container([levels[k] for k in y]))
        assert model.levels_.tolist() == levels, name
        assert model.score(x, container([levels[k] for k in y])) == plain.score(x, y), name
        assert model.classes_.tolist() == sorted(levels), name
        columns = [levels.index(label) for label in sorted(levels)]
        assert_array_equal(model.predict_proba(x), plain.predict_proba(x)[:, columns], name)
        for rule in ("mode", "median"):
            assert model.predict(x, rule).tolist() == [levels[k] for k in plain.predict(x, rule)]


def test_booleans(model, small):
    x, y = small
    predicted = model.fit(x, y >= 2).predict(x)
    assert predicted.dtype == bool
    assert np.mean(predicted == (y >= 2)) > 0.75


def test_words_without_an_order_are_refused(model, small):
    x, y = small
    for labels in np.array(WORDS)[y], pd.Categorical(np.array(WORDS)[y]):
        with pytest.raises(ValueError, match=r"levels=\['high', 'low', 'medium', 'top'\]"):
            model.fit(x, labels)


def test_half_stars_need_levels(model, small):
    x, y = small
    with pytest.raises(ValueError, match="levels="):
        model.fit(x, y / 2 + 0.5)
    model.set_params(levels=[0.5, 1, 1.5, 2]).fit(x, y / 2 + 0.5)
    assert model.score(x, y / 2 + 0.5) == np.mean(model.predict(x) == y / 2 + 0.5) > 0.4


def test_a_bad_label_is_shown_and_the_fitted_model_survives(model, small):
    x, y = small
    labels = [WORDS[k] for k in y]
    before = model.set_params(levels=WORDS).fit(x, labels).predict_proba(x)
    for bad in np.nan, None, pd.NA, "lwo":
        wrong = [*labels[:5], bad, *labels[6:]]
        with pytest.raises(ValueError, match=f"y is '?{bad}'? at row 5"):
            model.fit(x[:, :2], wrong)
        with pytest.raises(ValueError, match=rf"eval_set\[0\] is '?{bad}'? at row 5"):
            model.fit(x, labels, eval_set=[(x, wrong)])
        assert_array_equal(model.predict_proba(x), before, str(bad))
