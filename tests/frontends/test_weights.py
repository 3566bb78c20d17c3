"""Weights of rows and of classes, in every estimator."""

import numpy as np
import pytest
from doors import distribution
from estimators import DEFAULT, REGRESSOR, WORDS, each
from numpy.testing import assert_allclose
from sklearn.base import clone


@each(DEFAULT | REGRESSOR)
def test_the_scale_of_the_weights_does_not_matter(model, small, rng):
    x, y = small
    weight = rng.integers(1, 5, 300)
    expected = distribution(model.fit(x, y, weight), x)
    for scale in (1e-6, 1000):
        assert_allclose(distribution(model.fit(x, y, scale * weight), x), expected, atol=1e-6)
    assert np.abs(distribution(model.fit(x, y), x) - expected).max() > 0.01


@each(DEFAULT)
def test_class_weights_are_row_weights(model, small):
    x, y = small
    labels = np.array(WORDS)[y]
    model.set_params(levels=WORDS)
    for given, weight in [
        ({"top": 4}, np.where(y == 3, 4, 1)),
        ("balanced", 1 / np.bincount(y)[y]),
    ]:
        expected = clone(model).fit(x, labels, weight).predict_proba(x)
        weighted = clone(model).set_params(class_weight=given).fit(x, labels)
        assert_allclose(weighted.predict_proba(x), expected, atol=1e-6)
    with pytest.raises(ValueError, match="class_weight has the key 'tip'"):
        model.set_params(class_weight={"tip": 2}).fit(x, labels)
