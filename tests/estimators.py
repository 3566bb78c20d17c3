"""Unfitted estimators, for tests that hold for each of them."""

import numpy as np
import pytest

import ordinal_native as on

WORDS = ["low", "medium", "high", "top"]


def _classifiers(**params):
    return {
        "one score": on.LGBMOrdinalClassifier(n_jobs=1, **params),
        "linear start": on.LGBMOrdinalClassifier(init="linear", n_jobs=1, **params),
        "sequential": on.SequentialOrdinalClassifier(n_jobs=1, **params),
        "blend": on.BlendedOrdinalClassifier(n_jobs=1),  # it takes no limit on the rounds
    }


DEFAULT = _classifiers()  # where accuracy or the round of stopping matters
QUICK = _classifiers(n_estimators=20)
REGRESSOR = {"regressor": on.LGBMOrdinalRegressor(n_jobs=1)}


def each(estimators):
    """The test gets a new clone of each as `model`."""
    return pytest.mark.parametrize("model", estimators.values(), ids=estimators, indirect=True)


def mixed_frame(x):
    text = np.array(["b", "ä, [x]", "c"])[np.digitize(x[:, 0], [-0.5, 0.5])]
    return {"my text": text.tolist(), "größe": x[:, 1], "flag:": x[:, 2] > 0}


def expected_failures(estimator):
    """The checks of scikit-learn that no estimator passes, with the reason."""
    reason = "A weight counts as one row in a leaf's size, in sampling and in the defaults."
    failures = {f"check_sample_weight_equivalence_on_{x}_data": reason for x in ("dense", "sparse")}
    return failures | {"check_classifiers_classes": "It fits on three words that have no order."}
