"""Contributions and importances."""

import dataclasses
import functools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sample import ESTIMATORS, X, Y
from scipy import sparse

import ordinal_native as on

NAMES = np.array(["none", "mild", "bad", "severe", "fatal"])
# A strong feature, a weaker one, noise and a constant.
DENSE = np.column_stack([np.where(np.abs(X) < 0.3, 0, X), np.zeros(len(X))])[:300]
FRAME = pd.DataFrame(DENSE, columns=["strong", "weak", "noise", "constant"]).assign(
    weak=pd.Categorical(np.array(list("cadb"))[np.digitize(DENSE[:, 1], [-0.7, 0, 0.7])]),
    noise=np.where(DENSE[:, 2] == 0, np.nan, DENSE[:, 2]),
)
TABLES = {"dense": DENSE, "sparse": sparse.csr_matrix(DENSE), "frame": FRAME}
each_estimator = pytest.mark.parametrize("cls", ESTIMATORS)
each_table = pytest.mark.parametrize("kind", TABLES)


@functools.cache
def fitted(cls, kind):
    short = {} if cls is on.BlendedOrdinalClassifier else {"n_estimators": 20}
    return cls(levels=NAMES, n_jobs=1, **short).fit(TABLES[kind], NAMES[Y[:300]])


def explained(model, x):
    if isinstance(model, on.LGBMOrdinalClassifier):
        return model.predict_latent(x)
    return model.predict_proba(x) @ [list(NAMES).index(name) for name in model.classes_]


@each_table
@each_estimator
def test_contributions_add_up_and_credit_the_features_that_matter(cls, kind):
    model, x = fitted(cls, kind), TABLES[kind][:40]
    values = model.predict_contrib(x)
    assert isinstance(values, np.ndarray)
    assert values.shape == (40, 5)
    assert_allclose(values.sum(axis=1), explained(model, x), atol=1e-10)
    assert_allclose(values[:, -1], values[0, -1], atol=1e-10)
    strong, weak, noise, constant = np.abs(values[:, :-1]).mean(axis=0)
    assert strong > max(weak, noise)
    assert min(weak, noise) > constant == 0
    assert np.corrcoef(values[:, 0], DENSE[:40, 0])[0, 1] > 0.8


@each_estimator
def test_contributions_are_the_same_however_they_are_asked_for(cls):
    model, x = fitted(cls, "sparse"), TABLES["sparse"][:5]
    values, as_sparse = model.predict_contrib(x.toarray()), model.predict_contrib(x, sparse=True)
    assert as_sparse.format == "csr"
    assert_allclose(as_sparse.toarray(), values, atol=1e-12)
    assert_allclose(model.predict(x.toarray(), pred_contrib=True), values, atol=1e-12)
    assert_allclose(model.predict_contrib(x[3:4]), values[3:4], atol=1e-12)


@each_estimator
def test_no_rows_have_no_contributions(cls):
    assert fitted(cls, "dense").predict_contrib(DENSE[:0]).shape == (0, 5)


@each_table
def test_contributions_include_a_linear_start(kind):
    model = on.LGBMOrdinalClassifier(init="linear", n_estimators=3, n_jobs=1)
    values = model.fit(TABLES[kind], Y[:300]).predict_contrib(TABLES[kind])
    assert_allclose(values.sum(axis=1), model.predict_latent(TABLES[kind]), atol=1e-10)
    assert np.corrcoef(values[:, 0], DENSE[:, 0])[0, 1] > 0.99
    assert_array_equal(values[:, 3], 0)


def test_contributions_add_up_with_a_stage_that_has_no_trees():
    model = on.SequentialOrdinalClassifier(levels=range(4), n_estimators=5, n_jobs=1)
    model.fit(DENSE, np.array([0, 0, 2, 3, 3])[Y[:300]])
    assert isinstance(model.stages_[1], float)
    values = model.predict_contrib(DENSE)
    assert_allclose(values.sum(axis=1), model.predict_proba(DENSE) @ np.arange(4))


@each_table
def test_the_blend_s_importances_are_importances_that_rank_the_features(kind):
    importances = fitted(on.BlendedOrdinalClassifier, kind).feature_importances_
    assert_allclose(importances.sum(), 1)
    assert importances.argmax() == 0
    assert importances[:3].min() > importances[3] == 0


def test_the_blend_s_importances_follow_its_weights(tmp_path):
    blend = fitted(on.BlendedOrdinalClassifier, "dense").save_model(tmp_path / "model")
    opened = blend.load(tmp_path / "model")
    assert_allclose(opened.feature_importances_, blend.feature_importances_)
    weights = {"one_score": 0, "sequential": 1}
    opened.__ordinal_model__ = dataclasses.replace(opened.__ordinal_model__, weights=weights)
    parts = [part.set_params(importance_type="gain") for part in opened.parts_["sequential"]]
    gain = sum(part.feature_importances_ for part in parts)
    assert_allclose(opened.feature_importances_, gain / gain.sum())


def test_an_unfitted_blend_has_no_importances():
    assert not hasattr(on.BlendedOrdinalClassifier(), "feature_importances_")
