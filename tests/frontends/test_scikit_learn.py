"""The classifiers pass scikit-learn's checks, and work with its scorers."""

import numpy as np
import pytest
from estimators import QUICK, WORDS, each, expected_failures
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold, cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import ordinal_native as on


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks(list(QUICK.values()), expected_failed_checks=expected_failures)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@each(QUICK)
def test_scorers_see_text_levels_as_ranks(model, small):
    x, y = small
    for scoring in ("neg_log_loss", on.metrics.scorer("rps")):
        options = {"scoring": scoring, "cv": KFold(2), "error_score": "raise"}
        text = cross_val_score(
            clone(model).set_params(levels=WORDS), x, np.array(WORDS)[y], **options
        )
        assert_allclose(text, cross_val_score(model, x, y, **options))


def test_a_scorer_says_that_a_classifier_is_not_fitted(small):
    with pytest.raises(NotFittedError):
        on.metrics.scorer("rps")(on.LGBMOrdinalClassifier(), *small)
