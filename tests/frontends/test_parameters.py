"""Parameters reach the training, however they were given, or are refused with their cure."""

import lightgbm as lgb
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ordinal_native as on

KINDS = [
    on.LGBMOrdinalClassifier,
    on.SequentialOrdinalClassifier,
    on.BlendedOrdinalClassifier,
    on.LGBMOrdinalRegressor,
]


def answers(model, x, y):
    return getattr(model.fit(x, y), "predict_proba", model.predict)(x)


@pytest.mark.parametrize("kind", KINDS)
def test_a_subclass_trains_with_what_it_passes_on(kind, small):
    fixed = {"n_estimators": 6, "validation": "last", "n_jobs": 1}
    if kind is not on.BlendedOrdinalClassifier:
        fixed["link"] = "cloglog"

    class Own(kind):
        def __init__(self, num_leaves=2, alpha=3, note="mine", **others):
            super().__init__(num_leaves=num_leaves, **fixed, **others)
            self.alpha, self.note = alpha, note  # LightGBM has an alpha too

    expected = answers(kind(num_leaves=2, lambda_l2=9, **fixed), *small)
    assert_array_equal(answers(Own(lambda_l2=9), *small), expected)
    assert not np.allclose(answers(Own(num_leaves=9, lambda_l2=9), *small), expected)


def test_the_file_of_a_subclass_keeps_what_its_constructor_fixed(small, tmp_path):
    class Own(on.LGBMOrdinalClassifier):
        def __init__(self, note="mine"):
            super().__init__(rule="median", max_depth=2, n_estimators=5)
            self.note = note

    model = Own("saved").fit(*small).save_model(tmp_path / "model")
    for load in on.load, Own.load:
        loaded = load(tmp_path / "model")
        assert (loaded.rule, loaded.max_depth, loaded.note) == ("median", 2, "saved")
        assert_array_equal(loaded.predict(small[0]), model.predict(small[0]))


def test_a_subclass_may_use_the_name_of_another_estimators_parameter(small):
    class Own(on.LGBMOrdinalRegressor):
        def __init__(self, thresholds=(1, 2)):
            super().__init__(n_estimators=3)
            self.thresholds = thresholds

    expected = answers(on.LGBMOrdinalRegressor(n_estimators=3), *small)
    assert_array_equal(answers(Own(), *small), expected)


@pytest.mark.parametrize("kind", KINDS)
def test_early_stopping_is_read_alike(kind, small):
    def with_params(**params):
        return answers(kind(n_estimators=20, n_jobs=1, **params), *small)

    assert_array_equal(with_params(early_stopping=None), with_params(early_stopping=False))
    assert_array_equal(
        with_params(early_stopping=True, early_stopping_rounds=2), with_params(early_stopping=2)
    )
    with pytest.raises(ValueError, match="set the same parameter"):
        with_params(early_stopping=5, early_stopping_rounds=2)


def test_the_parts_of_a_blend_show_the_metric_that_stopped_them(small):
    model = on.BlendedOrdinalClassifier(n_estimators=3, metric="rps", n_jobs=1).fit(*small)
    assert [parts[0].get_params()["metric"] for parts in model.parts_.values()] == ["rps", "rps"]


@pytest.mark.parametrize("name", ["callbacks", "sample_weight", "eval_set"])
def test_an_argument_of_fit_is_not_taken_by_the_constructor(name, small):
    with pytest.raises(ValueError, match=f"{name} is not .* pass it to fit"):
        on.LGBMOrdinalClassifier(**{name: []}).fit(*small)


def test_one_callback_needs_no_list(small):
    curves = {}
    on.LGBMOrdinalClassifier(n_estimators=3).fit(*small, callbacks=lgb.record_evaluation(curves))
    assert len(curves["valid_0"]["ordinal_log_loss"]) == 3


def test_a_model_with_a_linear_start_is_named_as_the_one_that_cannot_be_continued(small):
    earlier = on.LGBMOrdinalClassifier(init="linear", n_estimators=2).fit(*small)
    with pytest.raises(ValueError, match=r"init_model cannot be continued, .* trained with init:"):
        on.LGBMOrdinalClassifier().fit(*small, init_model=earlier)
