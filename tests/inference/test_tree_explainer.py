"""The SHAP kernel, against Shapley's definition on generated trees, and against LightGBM."""

import functools
import tracemalloc

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
from generated_trees import FEATURES, SHAPES, draw_rows, grow, joined, leaf_values, sides
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from shapley import shapley_values

import ordinal_native as on
from ordinal_native._inference.predictor import TreeExplainer


def by_definition(tree, covers, x):
    """An unknown feature's split sends a row both ways, in proportion to the training rows."""
    goes_left = sides(tree, x)

    def worth(known):
        below = {~i: (cover, np.full(len(x), tree.values[i])) for i, cover in enumerate(covers)}
        for i in reversed(range(len(tree.feature))):
            (left_cover, left), (right_cover, right) = below[tree.left[i]], below[tree.right[i]]
            cover = left_cover + right_cover
            fraction = left_cover / cover if cover else 0.5
            chance = goes_left[i] if known[tree.feature[i]] else fraction
            below[i] = cover, chance * left + (1 - chance) * right
        return below[0 if len(covers) > 1 else ~0][1]

    return shapley_values(worth, FEATURES)


def explained(trees, covers, x, spans=None, weights=None, threads=1):
    explainer = TreeExplainer(trees, covers)
    spans = np.array([[0, len(trees.leaf_counts)]] if spans is None else spans, np.int32)
    weights = np.ones((len(spans), len(x))) if weights is None else weights
    values = np.zeros((len(x), x.shape[1] + 1))
    values[:, explainer.features] = explainer.values(x, spans, weights, threads)
    values[:, -1] = explainer.bases(spans) @ weights
    return values


@functools.cache
def shaped(shape, leaves):
    rng = np.random.default_rng(leaves)
    tree = grow(rng, leaves, shape, range(FEATURES))._replace(values=rng.normal(size=leaves))
    covers, x = rng.choice([0, 1, 3, 20, 10**6], leaves), draw_rows(rng, 70, tree)
    return tree, covers, x, by_definition(tree, covers, x)


@pytest.mark.parametrize("leaves", [1, 2, 3, 4, 9, 31, 300])
@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_has_its_shapley_values(shape, leaves, simd):
    tree, covers, x, truth = shaped(shape, leaves)
    assert_allclose(explained(tree, covers, x), truth, rtol=0, atol=1e-13)


def test_a_path_with_hundreds_of_features(simd, rng):
    """Only the last leaf has a value, and the features on its path are alike, so share it."""
    tree = grow(rng, 401, "right vine", (1,))._replace(
        feature=np.arange(400), threshold=np.zeros(400), values=np.r_[np.zeros(400), 1]
    )
    covers = 1e9 * np.r_[0.01 * 0.99 ** np.arange(400), 0.99**400]
    values = explained(tree, covers, np.ones((9, 400)))
    assert_allclose(values[:, :-1], (1 - 0.99**400) / 400, rtol=1e-11)


@functools.cache
def forest():
    rng = np.random.default_rng(0)
    parts = [
        grow(rng, leaves, features=range(FEATURES)) for leaves in [1, 31, 2, 8, 70, 1, 20] * 30
    ]
    trees = joined(parts)
    return trees, rng.integers(1, 50, len(trees.values)), draw_rows(rng, 600, trees)


def test_a_row_has_the_same_bits_in_any_batch_and_on_any_threads(simd):
    trees, covers, x = forest()
    whole = explained(trees, covers, x)
    assert_allclose(whole.sum(axis=1), leaf_values(trees, x).sum(axis=0), atol=1e-8)
    for rows in [*range(10), *(n + d for n in (16, 32, 64, 256) for d in (-1, 0, 1))]:
        assert_array_equal(explained(trees, covers, x[7 : 7 + rows].copy()), whole[7 : 7 + rows])
    for threads in 2, 3, 7:
        assert_array_equal(explained(trees, covers, x, threads=threads), whole)


def test_spans_add_up_with_each_row_s_weights(simd, rng):
    trees, covers, x = forest()
    spans, weights = [[0, 5], [5, 5], [3, 20]], rng.normal(size=(3, len(x)))
    alone = [explained(trees, covers, x, [span]) for span in spans]
    expected = np.einsum("sn,snf->nf", weights, alone)
    assert_allclose(explained(trees, covers, x, spans, weights), expected, atol=1e-9)


@pytest.mark.parametrize(
    "change", [lambda c: c[:-1], lambda c: -c, lambda c: c * np.nan, lambda c: c * np.inf]
)
def test_damaged_counts_are_refused(change):
    trees, covers, _ = forest()
    with pytest.raises(ValueError, match="damaged"):
        TreeExplainer(trees, change(covers))


@pytest.mark.parametrize("span", [[-1, 1], [2, 1], [0, 211]])
def test_spans_beyond_the_trees_are_refused(span):
    with pytest.raises(ValueError, match="span"):
        explained(*forest(), [span])


@functools.cache
def trained(**params):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 12))
    y = np.digitize(np.sin(2 * x).sum(axis=1) + x[:, 0] * x[:, 1] + rng.normal(size=3000), [-1, 1])
    frame = pd.DataFrame(np.where(rng.random(x.shape) < 0.1, np.nan, x * (np.abs(x) > 0.1)))
    frame[2] = pd.Categorical((x[:, 2] * 9).round())
    model = on.LGBMOrdinalClassifier(n_estimators=12, early_stopping=False, n_jobs=1, **params)
    model.fit(frame, y, rng.lognormal(size=3000))
    return model, frame[:100], model.booster_.lightgbm.predict(frame[:100], pred_contrib=True)


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"num_leaves": 700, "min_data_in_leaf": 1},
        {"zero_as_missing": True},
        {"bagging_fraction": 0.5, "bagging_freq": 1},
        {"data_sample_strategy": "goss", "learning_rate": 0.3},
        {"use_quantized_grad": True},
    ],
    ids=str,
)
def test_real_models_agree_with_lightgbm(params, simd):
    model, x, expected = trained(**params)
    assert_allclose(model.predict_contrib(x), expected, rtol=0, atol=1e-13)


@pytest.mark.parametrize(("start", "count"), [(0, 1), (3, None), (4, 5), (11, 9)])
def test_ranges_of_trees_agree_with_lightgbm(start, count):
    model, x, _ = trained()
    keywords = {"pred_contrib": True, "start_iteration": start, "num_iteration": count}
    expected = model.booster_.lightgbm.predict(x, **keywords)
    assert_allclose(model.predict(x, **keywords), expected, rtol=0, atol=1e-13)


def test_a_very_wide_sparse_table_stays_sparse(small):
    x = sparse.hstack([sparse.csr_matrix((300, 200_000)), small[0]]).tocsr()
    booster = on.train({"verbose": -1, "num_threads": 1}, lgb.Dataset(x, small[1]), 3)
    booster.predict_contrib(x[:1], sparse=True)
    tracemalloc.start()
    values = booster.predict_contrib(x, sparse=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300 * 200_000 / 10
    expected = booster.lightgbm.predict(x[:5], pred_contrib=True)
    assert abs(values[:5] - expected).max() < 1e-13


def test_memory_beyond_the_result_does_not_grow_with_the_rows(small):
    model = on.SequentialOrdinalClassifier(n_estimators=2, n_jobs=1).fit(*small)

    def beyond_the_result(rows):
        x = np.zeros((rows, 3))
        tracemalloc.start()
        size = model.predict_contrib(x).nbytes
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak - size

    assert beyond_the_result(400_000) < 1.2 * beyond_the_result(50_000)
