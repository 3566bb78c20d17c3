"""Copies, groups and time order."""

import functools
import itertools

import numpy as np
import pandas as pd
import pytest
import sklearn
from doors import distribution, regressor
from numpy.testing import assert_array_equal
from sample import AMOUNTS, ESTIMATORS, X, Y, draw, loss
from scipy import sparse
from sklearn.model_selection import GroupKFold, cross_validate

import ordinal_native as on
from ordinal_native._training.dependent_rows import dependent_units
from ordinal_native._training.holdout import fold_masks, hold_out
from ordinal_native._training.reading import GivenRows, read_problem

LEARNERS = {estimator.__name__: (estimator, Y) for estimator in ESTIMATORS} | {
    "regressor with spikes": (on.LGBMOrdinalRegressor, Y),
    "regressor without ties": (on.LGBMOrdinalRegressor, AMOUNTS),
}
each_learner = pytest.mark.parametrize("learner", LEARNERS)
each_estimator = pytest.mark.parametrize("estimator", [*ESTIMATORS, on.LGBMOrdinalRegressor])
each_with_one_main_score = pytest.mark.parametrize(
    "estimator", [on.LGBMOrdinalClassifier, on.LGBMOrdinalRegressor]
)
DRAWS = {
    "twice": np.tile(np.arange(600), 2),
    "five times": np.arange(600).repeat(5),
    "large bootstrap": np.random.default_rng(3).integers(600, size=9000),
    "bootstrap": np.random.default_rng(2).integers(600, size=600),
}


def problem(x, y, groups=None, weight=None):
    return read_problem(GivenRows(x, y, weight, groups))


@functools.cache
def clean_loss(learner):
    estimator, y = LEARNERS[learner]
    return loss(estimator(n_jobs=1).fit(X, y))


def grid(rng, rows, noise):
    x = rng.integers(4, size=(rows, 3))
    return x, np.digitize(x @ [1, 0.5, 0] + noise * rng.normal(size=rows), [1.2, 2.2, 3.2])


@pytest.mark.parametrize("y", [Y, AMOUNTS], ids=["with spikes", "without ties"])
def test_the_sample_is_large_enough_for_the_regressor_s_extra_scores(y):
    def follows_the_main_score(rows):
        model = regressor(X[:rows], y[:rows])
        chance = model.predict_cdf(X, 3)[np.argsort(model.predict_latent(X))]
        return (np.diff(chance) < 1e-12).all()

    assert follows_the_main_score(200) == (y is AMOUNTS)  # segments are linear on few rows
    assert not follows_the_main_score(600)


@each_learner
def test_copies_cost_little(learner):
    estimator, y = LEARNERS[learner]
    clean = clean_loss(learner)
    for name, rows in DRAWS.items():
        assert loss(estimator(n_jobs=1).fit(X[rows], y[rows])) < 1.1 * clean, name


@each_learner
def test_oversampling_is_like_weighting(learner):
    estimator, y = LEARNERS[learner]
    counts = np.where(Y == 4, 5, 1)
    weighted = loss(estimator(n_jobs=1).fit(X, y, counts))
    assert loss(estimator(n_jobs=1).fit(X.repeat(counts, 0), y.repeat(counts))) < 1.1 * weighted


@each_learner
def test_groups_keep_near_copies_together(learner, rng):
    estimator, y = LEARNERS[learner]
    subject = rng.permutation(np.arange(600).repeat(4))
    x = X[subject] + 0.01 * rng.normal(size=(2400, 3))
    names = pd.Series([f"s{i}" for i in subject])
    clean = clean_loss(learner)
    assert loss(estimator(n_jobs=1).fit(x, y[subject], groups=names)) < 1.1 * clean


@pytest.mark.parametrize("form", [np.array, np.float32, sparse.csr_matrix, pd.DataFrame])
@pytest.mark.parametrize("rows", DRAWS.values(), ids=DRAWS)
def test_no_copy_is_on_both_sides(form, rows):
    x = np.column_stack([X, np.where(X > 1, np.nan, X > 0)])
    given = problem(form(x[rows]), Y[rows], groups=np.arange(len(rows)))
    masks = [hold_out(given, 0.15, 0, way) for way in ("random", "last")]
    for held in [*masks, *fold_masks(given, 4, 0, 0.25)]:
        assert 0.1 < held.mean() < 0.3
        assert not {*rows[held]} & {*rows[~held]}


@pytest.mark.parametrize("noise", [0, 1])
def test_duplicates_by_nature_are_independent(noise, rng):
    assert dependent_units(problem(*grid(rng, 1000, noise)).train) is None


def test_a_table_with_natural_duplicates_can_be_repeated_too(rng):
    x, y = grid(rng, 400, 1)
    found = dependent_units(problem(np.tile(x, (3, 1)), np.tile(y, 3)).train)
    assert_array_equal(np.bincount(found), np.full(400, 3))


def items(rng, count, rows, spread):
    """Rows of some items, with a column that the item determines."""
    quality, price = spread * rng.normal(size=count), rng.uniform(1, 50, count)
    item = rng.integers(count, size=2 * rows)
    x = pd.DataFrame({"item": pd.Categorical(item), "price": price[item]})
    y = np.digitize(quality[item] + rng.normal(size=2 * rows), [-1.5, 1.5])
    return x[:rows], y[:rows], x[rows:], y[rows:]


@pytest.mark.parametrize(
    ("count", "rows", "spread"), [(60, 3000, 3), (60, 3000, 30), (500, 3000, 3)]
)
def test_the_rows_of_an_item_are_not_copies(count, rows, spread, rng):
    x, y, *new = items(rng, count, rows, spread)
    assert dependent_units(problem(x, y).train) is None
    if count == 60:
        assert on.LGBMOrdinalClassifier().fit(x, y).score(*new) > 0.74


def test_a_minority_may_be_copied_many_times():
    rows = np.arange(600).repeat(np.where(np.arange(600) < 20, 40, 1))
    assert_array_equal(dependent_units(problem(X[rows], Y[rows]).train), rows)


def cells_of(x, y):
    table, counts = np.unique(np.column_stack([x, y]), axis=0, return_counts=True)
    return table[:, :-1], table[:, -1], counts


@each_estimator
def test_counts_as_weights_equal_repeated_rows(estimator, rng):
    (x, y), new = grid(rng, 3000, 1), grid(rng, 5000, 1)
    cells, labels, counts = cells_of(x[:, :2], y)
    weighted = estimator().fit(cells, labels, counts)
    repeated = estimator().fit(cells.repeat(counts, axis=0), labels.repeat(counts))
    assert weighted.params_ == repeated.params_
    raw = loss(estimator().fit(x[:, :2], y), new[0][:, :2], new[1])
    assert loss(weighted, new[0][:, :2], new[1]) < 1.01 * raw
    if estimator is not on.LGBMOrdinalRegressor:  # whose levels come from the cells
        assert_array_equal(weighted.predict_proba(cells), repeated.predict_proba(cells))


@pytest.mark.parametrize("factor", [1.7, 1e6, 1e300])
def test_huge_and_fractional_counts_give_the_table_s_frequencies(factor, rng):
    counts = rng.multinomial(1000, np.ones(2) / 2) // 2 + rng.integers(1000, size=(8, 2))
    cell, label = np.indices(counts.shape).reshape(2, -1)
    weight = factor * counts.ravel()
    assert len(problem(cell[:, None], label, weight=weight).train) < 51_000
    model = on.LGBMOrdinalClassifier().fit(cell[:, None], label, weight)
    frequencies = counts / counts.sum(axis=1, keepdims=True)
    assert np.abs(model.predict_proba(np.arange(8)[:, None]) - frequencies).max() < 0.05


def test_the_soft_labels_of_one_row_are_held_out_together(rng):
    row, label = np.indices((600, 3)).reshape(2, -1)
    given = problem(X[row], label, weight=rng.dirichlet(np.ones(3), 600).ravel())
    held = hold_out(given, 0.15, 0, "random")
    assert not {*row[held]} & {*row[~held]}


@each_with_one_main_score
def test_the_final_rows_are_held_out_and_then_trained_on(estimator):
    x = X.round()  # so that the last rows do not move the edges of the bins
    stopped = estimator(validation="last").fit(x, Y)
    by_hand = estimator(**stopped.params_).fit(x[:510], Y[:510], eval_X=x[510:], eval_y=Y[510:])
    assert stopped.evals_result_ == by_hand.evals_result_
    with pytest.raises(ValueError, match="validation='first'"):
        stopped.set_params(validation="first").fit(X, Y)


@each_estimator
def test_every_model_learns_from_the_final_rows(estimator):
    x, y = draw(1200, 3)
    late = np.arange(1200) >= 1100
    model = estimator(validation="last").fit(np.column_stack([x, late]), np.where(late, 4, y))
    assert np.diff(distribution(model, [[0, 0, 0, 0], [0, 0, 0, 1]])[:, 4]) > 0.02


@pytest.mark.parametrize(("count", "way"), [*itertools.product([2, 3, 7], ["random", "last"])])
def test_few_groups(count, way):
    groups = np.arange(600) % count
    held = hold_out(problem(X, Y, groups, weight=np.arange(600) > 9), 0.15, 0, way)
    assert len({*groups[10:][held]}) in (1, 2)
    assert not {*groups[10:][held]} & {*groups[10:][~held]}
    assert loss(on.BlendedOrdinalClassifier(validation=way).fit(X, Y, groups=groups)) < 1.4


@each_with_one_main_score
def test_bad_groups(estimator):
    model = estimator()
    with pytest.warns(on.DataWarning, match="too few to hold one out"):
        model.fit(X, Y, groups=np.zeros(600))
    with pytest.raises(ValueError, match="groups is None at row 599"):
        model.fit(X, Y, groups=["a"] * 599 + [None])
    with pytest.raises(ValueError, match="groups has 3 rows"):
        model.fit(X, Y, groups=[1, 2, 3])


@each_with_one_main_score
def test_groups_are_routed(estimator, rng):
    groups, cv = rng.integers(50, size=600), GroupKFold(2)
    with sklearn.config_context(enable_metadata_routing=True):
        fitted = cross_validate(
            estimator(),
            X,
            Y,
            cv=cv,
            params={"groups": groups},
            return_estimator=True,
        )["estimator"][0]
    rows = next(cv.split(X, Y, groups))[0]
    by_hand = estimator().fit(X[rows], Y[rows], groups=groups[rows])
    assert fitted.evals_result_ == by_hand.evals_result_


def test_the_votes_on_one_item_are_held_out_together(rng):
    row, label = np.indices((600, 3)).reshape(2, -1)
    given = problem(X[row], label, weight=rng.integers(1, 60, 1800))
    held = hold_out(given, 0.15, 0, "random")
    assert not {*row[held]} & {*row[~held]}


@pytest.mark.parametrize("extra", [1, 40])
def test_a_table_may_list_cells_twice(extra, rng):
    cell, label = np.indices((8, 5)).reshape(2, -1)[:, np.arange(40 + extra) % 40]
    counts = rng.integers(1, 99, 40 + extra)
    assert len(problem(cell[:, None], label, weight=counts).train) == counts.sum()


def test_the_weights_of_a_survey_are_not_counts(rng):
    for rows in 100, 500, 5000:
        given = problem(*grid(rng, rows, 9), weight=rng.integers(500, 3000, rows))
        assert len(given.train) == rows
