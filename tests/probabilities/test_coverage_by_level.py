"""Intervals whose coverage holds among the rows of each true level."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ordinal_native as on

NAMES = np.array(["none", "mild", "severe", "fatal"])


def injuries(rows, seed):
    """About 3% are fatal."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 2))
    return x, np.digitize(0.7 * x[:, 0] + rng.normal(size=rows), [0, 1.1, 2.3])


X_CAL, Y_CAL = injuries(15_000, 1)
X_NEW, Y_NEW = injuries(15_000, 2)


@pytest.fixture(scope="module")
def trained():
    x, y = injuries(1500, 0)
    model = on.LGBMOrdinalClassifier(levels=NAMES, n_estimators=40, num_leaves=4, n_jobs=1)
    return model.fit(x, NAMES[y])


@pytest.fixture
def model(trained):
    return copy.copy(trained)


def coverage_by_level(model, coverage):
    ends = model.predict_interval(X_NEW, coverage)
    lowest, highest = (ends.T[:, :, None] == NAMES).argmax(axis=2)
    covered = (lowest <= Y_NEW) & (highest >= Y_NEW)
    return np.bincount(Y_NEW, covered) / np.bincount(Y_NEW)


def with_deaths(count):
    rows = np.r_[np.flatnonzero(Y_CAL < 3)[:1000], np.flatnonzero(Y_CAL == 3)[:count]]
    return X_CAL[rows], NAMES[Y_CAL[rows]]


@pytest.mark.parametrize("coverage", [0.7, 0.9])
def test_a_rare_level_is_covered_too(model, coverage):
    assert coverage_by_level(model.conformalize(X_CAL, NAMES[Y_CAL]), coverage)[3] < 0.5
    found = coverage_by_level(model.conformalize(X_CAL, NAMES[Y_CAL], by="level"), coverage)
    assert found.min() > coverage - 0.05
    assert found[3] < (1 + coverage) / 2


@pytest.mark.parametrize("deaths", [0, 8])
def test_a_level_with_too_few_rows_is_always_included(model, deaths):
    model.conformalize(*with_deaths(deaths), by="level")
    with pytest.warns(UserWarning, match="too few rows of .*fatal.*at least 9 rows"):
        assert_array_equal(model.predict_interval(X_NEW, 0.9)[:, 1], "fatal")


def test_as_many_rows_as_the_warning_asks_for_are_enough(model):
    model.conformalize(*with_deaths(9), by="level")
    assert (model.predict_interval(X_NEW, 0.9)[:, 1] != "fatal").any()


def test_the_calibration_is_saved_and_pickled(model, tmp_path):
    model.conformalize(*with_deaths(30), by="level").save_model(tmp_path / "model")
    for opened in (model.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(opened.predict_interval(X_NEW), model.predict_interval(X_NEW))


def test_an_unknown_grouping_is_refused(model):
    with pytest.raises(ValueError, match="by='class' is unknown"):
        model.conformalize(*with_deaths(30), by="class")
