"""The kappa rule, and what else a fit learns from held-out rows."""

import functools
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sample import ESTIMATORS, X, Y
from scipy.special import expit, logit
from sklearn.dummy import DummyClassifier
from sklearn.metrics import cohen_kappa_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ordinal_native as on
from ordinal_native._models.combined import Sharpening
from ordinal_native._native.kernels import sharpened
from ordinal_native._training.fit_mixture import fit_sharpening

FORMAT_1 = Path(__file__).parents[1] / "data" / "format_1"
NAMES = np.array(["none", "mild", "bad", "severe", "fatal"])
each_estimator = pytest.mark.parametrize("cls", ESTIMATORS)


def weak(rows, seed):
    """The middle level is the likeliest for nearly every row."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 3))
    return x, np.digitize(0.45 * x[:, 0] + rng.normal(size=rows), [-1.7, -0.8, 0.8, 1.7])


TRAIN, NEW = weak(1000, 0), weak(3000, 1)


def true_kappa(y, predicted, **options):
    return cohen_kappa_score(y, predicted, weights="quadratic", **options)


@functools.cache
def fitted(cls):
    shallow = {} if cls is on.BlendedOrdinalClassifier else {"num_leaves": 4}
    return cls(rule="kappa", n_jobs=1, **shallow).fit(*TRAIN)


@pytest.mark.parametrize("weighted", [False, True])
def test_kappa_is_scikit_learn_s(rng, weighted):
    y, predicted = NAMES[Y], NAMES[np.clip(Y + rng.integers(-1, 3, len(Y)), 1, 4)]
    weight = rng.exponential(size=len(Y)) if weighted else None
    assert_allclose(
        on.metrics.quadratic_kappa(y, predicted, levels=NAMES, sample_weight=weight),
        true_kappa(y, predicted, labels=NAMES, sample_weight=weight),
    )


@each_estimator
def test_the_rule_beats_the_others_on_a_weak_signal(cls):
    found = {
        rule: true_kappa(NEW[1], fitted(cls).predict(NEW[0], rule))
        for rule in ("kappa", "mode", "mean")
    }
    assert found["kappa"] > max(found["mode"], found["mean"]) + 0.1
    assert found["kappa"] > 0.8 * np.corrcoef(NEW[0][:, 0], NEW[1])[0, 1]  # which bounds kappa


@each_estimator
def test_a_label_does_not_depend_on_the_other_rows(cls):
    model, x = fitted(cls), NEW[0]
    labels, high = model.predict(x), x[:, 0] > 1
    assert_array_equal([model.predict(row[None])[0] for row in x[:20]], labels[:20])
    assert_array_equal(model.predict(x[high]), labels[high])


@each_estimator
def test_the_rule_is_saved_and_pickled(cls, tmp_path):
    model = fitted(cls).save_model(tmp_path / "model")
    for opened in (cls.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(opened.predict(NEW[0]), model.predict(NEW[0], "kappa"))


def test_the_rule_follows_the_order_of_text_levels():
    model = on.LGBMOrdinalClassifier(levels=NAMES, n_jobs=1, num_leaves=4)
    model.fit(TRAIN[0], NAMES[TRAIN[1]])
    ranks = fitted(on.LGBMOrdinalClassifier).predict(NEW[0])
    assert_array_equal(model.predict(NEW[0], "kappa"), NAMES[ranks])
    assert_array_equal(model.predict(NEW[0]), model.predict(NEW[0], "mode"))
    assert_allclose(
        on.metrics.scorer("quadratic_kappa")(model, NEW[0], NAMES[NEW[1]]),
        true_kappa(NEW[1], ranks),
    )


def test_a_search_chooses_the_rule_inside_a_pipeline():
    model = on.LGBMOrdinalClassifier(n_estimators=25, num_leaves=4, n_jobs=1)
    search = GridSearchCV(
        make_pipeline(StandardScaler(), model),
        {"lgbmordinalclassifier__rule": ["mode", "kappa"]},
        scoring=lambda estimator, x, y: true_kappa(y, estimator.predict(x)),
        cv=2,
    ).fit(*TRAIN)
    assert search.best_params_ == {"lgbmordinalclassifier__rule": "kappa"}
    expected = true_kappa(NEW[1], search.predict(NEW[0]))
    assert expected > 0.25
    assert_allclose(on.metrics.scorer("quadratic_kappa")(search, *NEW), expected)


@each_estimator
def test_an_unknown_rule_fails_the_fit(cls):
    with pytest.raises(ValueError, match="rule='kapa' is unknown"):
        cls(rule="kapa").fit(X, Y)


@each_estimator
@pytest.mark.filterwarnings("ignore:.*holds 'unseen'")
def test_a_model_without_the_rule_says_what_to_do(cls):
    saved = cls.load(FORMAT_1 / f"{cls.__name__}.txt")
    pickled = pickle.loads((FORMAT_1 / "pickles" / f"{cls.__name__}.pkl").read_bytes())
    for model, folder in [(saved, FORMAT_1), (pickled, FORMAT_1 / "pickles")]:
        x = pd.DataFrame(json.loads((folder / "expected.json").read_text("utf-8"))["X"])
        assert model.rule == "mode"
        with pytest.raises(ValueError, match="fit it again, or use rule='mean'"):
            model.predict(x, "kappa")


@each_estimator
def test_the_scorer_judges_the_learned_rule(cls, rng):
    model, weight = fitted(cls), rng.exponential(size=len(NEW[1]))
    assert_allclose(
        on.metrics.scorer("quadratic_kappa")(model, *NEW, sample_weight=weight),
        true_kappa(NEW[1], model.predict(NEW[0], "kappa"), sample_weight=weight),
    )


def test_the_scorer_judges_the_mean_of_other_models():
    class Fixed(DummyClassifier):
        def predict_proba(self, x):
            return np.array([[0.6, 0, 0.4], [1, 0, 0], [0, 0.2, 0.8]])

    x, y = np.zeros((3, 1)), [0, 1, 2]
    score = on.metrics.scorer("quadratic_kappa")(Fixed().fit(x, y), x, y)
    assert_allclose(score, true_kappa(y, [1, 0, 2]))


def test_stopping_on_kappa_keeps_its_best_round():
    model = on.LGBMOrdinalClassifier(n_jobs=1, num_leaves=4, early_stopping=10)
    model.fit(*TRAIN, eval_set=[NEW], eval_metric="quadratic_kappa")
    curve = model.evals_result_["valid_0"]["quadratic_kappa"]
    assert model.n_estimators_ == np.argmax(curve) + 1 > 1
    assert max(curve) > 0.3
    assert_allclose(true_kappa(NEW[1], model.predict(NEW[0], "kappa")), max(curve), atol=0.01)


@pytest.fixture(scope="module")
def blend():
    """With text levels, and every tenth row of weight 0."""
    model = on.BlendedOrdinalClassifier(levels=NAMES, n_jobs=1)
    return model.fit(X, NAMES[Y], sample_weight=np.arange(len(Y)) % 10 > 0)


def test_out_of_fold_rows_of_weight_0_are_nan(blend):
    left_out = np.arange(len(Y)) % 10 == 0
    assert blend.oof_proba_.shape == (len(Y), 5)
    assert np.isnan(blend.oof_proba_[left_out]).all()
    missing = np.isnan(blend.oof_proba_).all(axis=1)
    assert_allclose(blend.oof_proba_[~missing].sum(axis=1), 1)
    assert_array_equal(missing, left_out)


def test_out_of_fold_probabilities_are_in_the_order_of_x_and_of_classes(blend):
    used = ~np.isnan(blend.oof_proba_[:, 0])
    held_out, seen = blend.oof_proba_[used], blend.predict_proba(X[used])
    assert list(blend.classes_) == sorted(NAMES)
    assert all(np.corrcoef(a, b)[0, 1] > 0.7 for a, b in zip(held_out.T, seen.T, strict=True))
    true = NAMES[Y[used], None] == blend.classes_
    assert -np.log(held_out[true]).mean() > -np.log(seen[true]).mean() + 0.03


def test_out_of_fold_probabilities_are_pickled_but_not_in_the_file(blend, tmp_path):
    assert_array_equal(pickle.loads(pickle.dumps(blend)).oof_proba_, blend.oof_proba_)
    opened = blend.save_model(tmp_path / "model").load(tmp_path / "model")
    assert not hasattr(opened, "oof_proba_")
    assert_array_equal(opened.predict_proba(X), blend.predict_proba(X))


def test_rows_that_were_never_held_out_are_nan():
    x, y = X[:200], Y[:200]
    last = on.BlendedOrdinalClassifier(validation="last", n_jobs=1).fit(x, y)
    assert_array_equal(np.isnan(last.oof_proba_).any(axis=1), np.arange(200) < 150)
    watched = on.BlendedOrdinalClassifier(n_jobs=1).fit(x, y, eval_set=[(X[200:], Y[200:])])
    assert_array_equal(watched.oof_proba_, np.full((200, 5), np.nan))


@pytest.mark.parametrize("slope", [0.7, 1.6])
def test_sharpened_probabilities_are_valid(rng, slope):
    proba = np.vstack([rng.dirichlet([0.05] * 5, 500), np.eye(5)])
    sharp = sharpened(
        proba, Sharpening(slope, np.array([1, -1, 0.5, -0.5])).numbers
    )  # these logits cross
    assert_allclose(sharp.sum(axis=1), 1)
    assert (sharp >= 0).all()
    assert (sharp[proba > 1e-300] > 0).all()


@pytest.mark.parametrize("slope", [0.8, 1, 1.3])
def test_sharpening_finds_the_slope_that_was_lost(rng, slope):
    score, edges = 1.5 * rng.normal(size=10_000), np.array([-1, 0, 1])
    rank = np.digitize(score + rng.logistic(size=len(score)), edges)
    centre = logit(expit(edges - score[:, None]).mean(axis=0))
    below = expit(centre + (edges - score[:, None] - centre) / slope)
    proba = np.diff(below, prepend=0, append=1)
    assert_allclose(fit_sharpening(proba, rank, None).slope, slope, atol=0.08)
