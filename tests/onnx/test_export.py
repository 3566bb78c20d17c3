"""Exported models give the probabilities of ``predict_proba`` in ONNX Runtime."""

import json
import re
import sys
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import NotFittedError

import ordinal_native as on
from ordinal_native._lightgbm import model_text
from ordinal_native._lightgbm.model_text import MISSING_NAN, MISSING_NONE, MISSING_ZERO, TINY
from ordinal_native._loss.likelihood import Likelihood
from ordinal_native._loss.links import LINKS
from ordinal_native._onnx.export import export
from ordinal_native._onnx.graph import Graph
from ordinal_native._onnx.models import cdf

# These tests give unseen categories and missing values on purpose.
pytestmark = pytest.mark.filterwarnings("ignore:Column .*(had none in training|did not see)")

QUICK = {"n_estimators": 12, "early_stopping": False, "n_jobs": 1, "random_state": 0}
BOOSTED = [on.LGBMOrdinalClassifier, on.SequentialOrdinalClassifier]
SIZES = [0, 5e-324, 1e-36, TINY, np.nextafter(TINY, 1), 0.5, 1, 1.5, 2.999, 64, 999, 2**31, 2**32]
ODD = np.outer([1, -1], [*SIZES, 1e300, np.finfo(float).max, np.inf, np.nan]).ravel()


def runner(exported):
    onnx.checker.check_model(exported, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(
        exported.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    return lambda x: session.run(["probabilities"], {"X": x})[0]


def metadata(exported):
    return {entry.key: json.loads(entry.value) for entry in exported.metadata_props}


def check(model, x, codes=None):
    run, expected = runner(model.to_onnx()), model.predict_proba(x)
    for rows in (0, 1, len(x)):
        found = run((x if codes is None else codes)[:rows])
        assert ((found >= 0) & (found <= 1)).all()
        assert (found.shape, found.dtype) == (expected[:rows].shape, np.float64)
        np.testing.assert_allclose(found, expected[:rows], rtol=0, atol=1e-12)


def with_odd_values(x):
    """The rows, and copies in which a third of the cells are odd."""
    rng = np.random.default_rng(2)
    return np.r_[x, np.where(rng.random(x.shape) < 1 / 3, rng.choice(ODD, x.shape), x)]


def trees_of(model):
    return model_text.read_trees(model.__ordinal_model__.trees.text)


@pytest.fixture(scope="module")
def mixed():
    """Columns with zeros, with NaN, with few codes and with many."""
    rng = np.random.default_rng(3)
    x = np.c_[rng.normal(size=(1500, 2)), rng.integers(6, size=1500), rng.integers(90, size=1500)]
    zero, gap, no_code = rng.random((3, 1500)) < 0.2
    x[zero, 0] = 0
    effects = rng.normal(size=90)[x[:, 2:].astype(int)].sum(axis=1)
    latent = x[:, 0] + x[:, 1] + 2 * zero - 2 * gap + effects + rng.normal(size=1500)
    x[gap, 1] = x[no_code, 2] = np.nan
    return x, np.digitize(latent, [-1.5, 0, 1.5])


def test_distribution_functions(link):
    far = np.geomspace(1e-9, 1e300, 2000)
    x = np.r_[np.linspace(-40, 40, 8001), far, -far]
    found = runner(export({"probabilities": (cdf(LINKS[link], Graph("X").input), [1])}, 1))(
        x[:, None]
    )
    expected = Likelihood(LINKS[link], 1).proba(np.zeros(1), -x)[:, :1]
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-13)


@pytest.mark.parametrize("kind", BOOSTED)
def test_every_link(kind, link, mixed):
    model = kind(link=link, **QUICK).fit(*mixed, categorical_feature=[2, 3])
    check(model, with_odd_values(mixed[0]))


@pytest.mark.parametrize(
    ("params", "kinds"),
    [
        ({}, {MISSING_NAN}),
        ({"use_missing": False}, {MISSING_NONE}),
        ({"zero_as_missing": True}, {MISSING_ZERO}),
    ],
)
def test_missing_values_and_values_at_the_thresholds(params, kinds, mixed):
    model = on.LGBMOrdinalClassifier(**QUICK, **params).fit(mixed[0][:, :2], mixed[1])
    trees = trees_of(model)
    assert set(trees.missing) == kinds
    edges = np.r_[trees.threshold, np.nextafter(trees.threshold, np.inf)]
    check(model, with_odd_values(np.r_[mixed[0][:, :2], np.c_[edges, edges[::-1]]]))


def test_deep_trees_of_large_category_sets(mixed):
    loose = {"min_data_per_group": 1, "cat_smooth": 0, "cat_l2": 0, "min_child_samples": 2}
    model = on.LGBMOrdinalClassifier(num_leaves=63, **QUICK, **loose)
    x = np.c_[mixed[0][:, 2:], np.random.default_rng(4).integers(90, size=(1500, 4))]
    model.fit(x, mixed[1], categorical_feature=range(6))
    assert np.bincount(trees_of(model).members[:, 0]).max() > 20
    check(model, with_odd_values(x))


@pytest.mark.parametrize("categories", [[], [2, 3]])
def test_linear_start(categories, mixed):
    model = on.LGBMOrdinalClassifier(init="linear", **QUICK)
    check(model.fit(*mixed, categorical_feature=categories), with_odd_values(mixed[0]))


def test_blend(mixed):
    x, y = (array[:200] for array in mixed)
    model = on.BlendedOrdinalClassifier(random_state=0, n_jobs=1)
    check(model.fit(x, y, categorical_feature=[2]), with_odd_values(x))


@pytest.mark.filterwarnings("ignore:No tree could be split")
@pytest.mark.parametrize("kind", BOOSTED)
def test_no_splits(kind, small):
    check(kind(**QUICK).fit(np.ones((300, 3)), small[1]), with_odd_values(small[0]))


def test_a_lone_leaf_among_trees(mixed):
    x, y = mixed
    y = np.where(np.arange(1500) < 10, np.arange(1500) % 2 + 4, y)  # too few to split
    model = on.SequentialOrdinalClassifier(**QUICK, min_data_in_leaf=20)
    model.fit(x, y, categorical_feature=[2, 3])
    first, *middle, last = model.__ordinal_model__.stages
    assert not model_text.has_splits(last.trees.text)
    model.__ordinal_model__ = replace(model.__ordinal_model__, stages=(first, last, *middle))
    check(model, with_odd_values(x))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", BOOSTED)
def test_levels_without_rows(kind, small):
    model = kind(levels=range(-1, 8), **QUICK).fit(small[0], 2 * small[1])
    check(model, with_odd_values(small[0]))


def test_a_chain_of_constants(small):
    model = on.SequentialOrdinalClassifier(**QUICK).fit(*small)
    model.__ordinal_model__ = replace(model.__ordinal_model__, stages=(0.25, 0.0, 0.5))
    found = runner(model.to_onnx())(small[0][:2])
    assert found.tolist() == [[0.25, 0, 0.375, 0.375]] * 2


def test_the_metadata_are_enough_to_serve_a_frame(xy):
    x, y = xy
    levels = ["low", "mid", "high", "top"]
    frame = pd.DataFrame(
        {
            "a b": x[:, 2],
            "town": np.array(["Oslo", "Århus", "Bern"])[np.digitize(x[:, 0], [-0.5, 0.5])],
            "size": pd.Categorical.from_codes(np.digitize(x[:, 1], [0]), [np.inf, 1.5], True),
        }
    )
    model = on.LGBMOrdinalClassifier(levels=levels, **QUICK).fit(frame, np.array(levels)[y])
    found = metadata(model.to_onnx())
    assert found == {
        "classes": model.classes_.tolist(),
        "levels": levels,
        "feature_names": ["a b", "town", "size"],
        "time_columns": [],
        "category_columns": [1, 2],
        "categories": [["Bern", "Oslo", "Århus"], ["inf", 1.5]],
    }
    frame.loc[:9, "town"], frame.loc[10:19, "town"] = "unseen", None
    towns = frame["town"].map({town: code for code, town in enumerate(found["categories"][0])})
    check(model, frame, np.c_[frame["a b"], towns, frame["size"].cat.codes])


def test_linear_leaves_are_refused(small):
    model = on.LGBMOrdinalClassifier(linear_tree=True, **QUICK).fit(*small)
    with pytest.raises(ValueError, match="fit without linear_tree"):
        model.to_onnx()


def test_before_fit():
    with pytest.raises(NotFittedError):
        on.LGBMOrdinalClassifier().to_onnx()


def test_without_the_package(small, monkeypatch):
    for name in [name for name in sys.modules if re.match("ordinal_native._onnx.export", name)]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match=r"pip install 'ordinal-native\[onnx\]'"):
        on.LGBMOrdinalClassifier(**QUICK).fit(*small).to_onnx()


AMOUNTS = {
    "smooth": np.exp,
    "counts": lambda latent: np.rint(np.exp(latent + 3)),
    "cents": lambda latent: (10 * latent).round(2),
    "mostly zero": lambda latent: np.maximum(latent, 0),
    "constant": np.ones_like,
}


def run_regressor(exported, x):
    onnx.checker.check_model(exported, full_check=True)
    return onnxruntime.InferenceSession(exported.SerializeToString()).run(None, {"X": x})


@pytest.mark.parametrize("amount", AMOUNTS.values(), ids=AMOUNTS)
def test_a_regressor_s_mean_and_quantiles(link, amount, rng):
    x, probabilities = rng.normal(size=(500, 2)), [0.9, 0, 0.001, 0.5, 1]
    y = amount(x[:, 0] + rng.normal(size=500) / 2)
    model = on.LGBMOrdinalRegressor(link, 40, n_jobs=1, n_estimators=9, early_stopping=False)
    exported = model.fit(x, y).to_onnx(probabilities)
    mean, quantiles = run_regressor(exported, x)
    assert_allclose(mean, model.predict(x), rtol=1e-10, atol=1e-11)
    assert_allclose(quantiles, model.predict_quantile(x, probabilities), rtol=1e-8, atol=1e-9)
    assert metadata(exported)["quantiles"] == probabilities


def test_a_relative_regressor_gives_nan_for_a_bad_size(rng):
    x = rng.lognormal(size=(300, 2))
    model = on.LGBMOrdinalRegressor(relative_to=1, n_jobs=1, n_estimators=5).fit(x, x.sum(axis=1))
    expected = model.predict(x[4:])
    x[:4, 1] = 0, -1, np.nan, np.inf
    (mean,) = run_regressor(model.to_onnx(), x)
    assert_allclose(mean, np.r_[[np.nan] * 4, expected], rtol=1e-10)
    for quantiles, message in (95, "probabilities from 0 to 1"), ([], "empty"):
        with pytest.raises(ValueError, match=message):
            model.to_onnx(quantiles)
