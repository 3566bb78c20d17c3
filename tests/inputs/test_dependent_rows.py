"""Copies, groups and time order."""

import itertools

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_array_equal
from sample import ESTIMATORS, X, Y, draw, loss
from scipy import sparse
from sklearn.model_selection import GroupKFold, cross_validate

import ordinal_native as on
from ordinal_native._inputs.dependent_rows import dependent_units
from ordinal_native._inputs.holdout import folds, hold_out
from ordinal_native._inputs.problem import GivenRows, Problem

each_estimator = pytest.mark.parametrize("estimator", ESTIMATORS)
DRAWS = {
    "twice": np.tile(np.arange(600), 2),
    "five times": np.arange(600).repeat(5),
    "bootstrap": np.random.default_rng(2).integers(600, size=600),
}


def problem(x, y, groups=None, weight=None):
    return Problem.read(GivenRows(x, y, weight, groups), [], None, None, "auto")


def grid(rng, rows, noise):
    x = rng.integers(4, size=(rows, 3))
    return x, np.digitize(x @ [1, 0.5, 0] + noise * rng.normal(size=rows), [1.2, 2.2, 3.2])


@each_estimator
def test_copies_cost_little(estimator):
    clean = loss(estimator(n_jobs=1).fit(X, Y))
    for name, rows in DRAWS.items():
        assert loss(estimator(n_jobs=1).fit(X[rows], Y[rows])) < 1.1 * clean, name


@each_estimator
def test_oversampling_is_like_weighting(estimator):
    counts = np.where(Y == 4, 5, 1)
    weighted = loss(estimator(n_jobs=1).fit(X, Y, counts))
    assert loss(estimator(n_jobs=1).fit(X.repeat(counts, 0), Y.repeat(counts))) < 1.1 * weighted


@each_estimator
def test_groups_keep_near_copies_together(estimator, rng):
    subject = rng.permutation(np.arange(600).repeat(4))
    x, y = X[subject] + 0.01 * rng.normal(size=(2400, 3)), Y[subject]
    names = pd.Series([f"s{i}" for i in subject])
    clean = loss(estimator(n_jobs=1).fit(X, Y))
    assert loss(estimator(n_jobs=1).fit(x, y, groups=names)) < 1.1 * clean


@pytest.mark.parametrize("form", [np.array, np.float32, sparse.csr_matrix, pd.DataFrame])
@pytest.mark.parametrize("rows", DRAWS.values(), ids=DRAWS)
def test_no_copy_is_on_both_sides(form, rows):
    x = np.column_stack([X, np.where(X > 1, np.nan, X > 0)])
    given = problem(form(x[rows]), Y[rows], groups=np.arange(len(rows)))
    masks = [hold_out(given, 0.15, 0, way) for way in ("random", "last")]
    for held in [*masks, *folds(given, 4, 0)]:
        assert 0.1 < held.mean() < 0.3
        assert not {*rows[held]} & {*rows[~held]}


@pytest.mark.parametrize("noise", [0, 1])
def test_twins_by_nature_are_independent(noise, rng):
    assert dependent_units(problem(*grid(rng, 1000, noise)).train, None) is None


def test_a_table_with_natural_twins_can_be_repeated_too(rng):
    x, y = grid(rng, 400, 1)
    found = dependent_units(problem(np.tile(x, (3, 1)), np.tile(y, 3)).train, None)
    assert_array_equal(np.bincount(found), np.full(400, 3))


def test_counts_are_best_repeated(rng):
    (x, y), new = grid(rng, 5000, 1), grid(rng, 5000, 1)
    table, counts = np.unique(np.column_stack([x, y]), axis=0, return_counts=True)
    rows = table.repeat(counts, axis=0)
    raw, repeated = (
        on.LGBMOrdinalClassifier().fit(*d) for d in [(x, y), (rows[:, :3], rows[:, 3])]
    )
    assert loss(repeated, *new) < 1.01 * loss(raw, *new)


def test_the_final_rows_are_held_out_and_then_trained_on():
    stopped = on.LGBMOrdinalClassifier(validation="last").fit(X, Y)
    by_hand = on.LGBMOrdinalClassifier().fit(X[:510], Y[:510], eval_X=X[510:], eval_y=Y[510:])
    assert stopped.evals_result_ == by_hand.evals_result_
    with pytest.raises(ValueError, match="validation='first'"):
        stopped.set_params(validation="first").fit(X, Y)


@each_estimator
def test_every_model_learns_from_the_final_rows(estimator):
    x, y = draw(1200, 3)
    late = np.arange(1200) >= 1100
    model = estimator(validation="last").fit(np.column_stack([x, late]), np.where(late, 4, y))
    assert np.diff(model.predict_proba([[0, 0, 0, 0], [0, 0, 0, 1]])[:, 4]) > 0.02


@pytest.mark.parametrize(("count", "way"), [*itertools.product([2, 3, 7], ["random", "last"])])
def test_few_groups(count, way):
    groups = np.arange(600) % count
    held = hold_out(problem(X, Y, groups, weight=np.arange(600) > 9), 0.15, 0, way)
    assert len({*groups[10:][held]}) in (1, 2)
    assert not {*groups[10:][held]} & {*groups[10:][~held]}
    assert loss(on.BlendedOrdinalClassifier(validation=way).fit(X, Y, groups=groups)) < 1.4


def test_bad_groups():
    model = on.LGBMOrdinalClassifier()
    with pytest.warns(on.DataWarning, match="too few to hold one out"):
        model.fit(X, Y, groups=np.zeros(600))
    with pytest.raises(ValueError, match="groups is None at row 599"):
        model.fit(X, Y, groups=["a"] * 599 + [None])
    with pytest.raises(ValueError, match="groups has 3 rows"):
        model.fit(X, Y, groups=[1, 2, 3])


def test_groups_are_routed(rng):
    groups, cv = rng.integers(50, size=600), GroupKFold(2)
    with sklearn.config_context(enable_metadata_routing=True):
        fitted = cross_validate(
            on.LGBMOrdinalClassifier(),
            X,
            Y,
            cv=cv,
            params={"groups": groups},
            return_estimator=True,
        )["estimator"][0]
    rows = next(cv.split(X, Y, groups))[0]
    by_hand = on.LGBMOrdinalClassifier().fit(X[rows], Y[rows], groups=groups[rows])
    assert fitted.evals_result_ == by_hand.evals_result_
