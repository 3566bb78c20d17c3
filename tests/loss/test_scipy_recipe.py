"""The plain SciPy recipe's names, and its three faults."""

import numpy as np
import pytest
from lightgbm import Dataset
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm

import ordinal_native as on

THETA = [-1.0, 0.0, 1.0]
PADDED = [-np.inf, *THETA, np.inf]


def top_level(score, **options):
    data = Dataset(np.zeros((1, 1)), label=np.array([4]), params={"verbose": -1}).construct()
    return on.OrdinalProbitLoss(THETA, **options).lgb_obj(np.array([score]), data)


@pytest.mark.parametrize(("score", "hess"), [(0, 0.8009023344296512), (3, 0.11354805168857644)])
def test_hessian_has_the_right_sign(score, hess):
    assert_allclose(top_level(score)[1], hess, rtol=1e-6)


def test_gradient_is_not_clipped():
    assert_allclose(top_level(-8)[0], -9.108523105002869, rtol=1e-6)


def test_padded_and_bare_thresholds_mean_the_same():
    f = np.linspace(-2, 2, 9)
    assert_array_equal(on.OrdinalProbitLoss(PADDED).theta, PADDED)
    assert_array_equal(on.OrdinalProbitLoss(THETA).theta, PADDED)
    for theta in (THETA, PADDED):
        expected = np.diff(norm.cdf(np.array(PADDED) - f[:, None]))
        assert_allclose(on.predict_proba(f, theta), expected, rtol=1e-12)


def test_eps_floors_only_the_hessian():
    grad, hess = top_level(7, eps=1e-3)
    assert_allclose([grad[0], hess[0]], [-norm.pdf(6), 1e-3], rtol=1e-5)
    with pytest.raises(ValueError, match="eps=-1"):
        on.OrdinalProbitLoss(THETA, eps=-1)


def test_labels_start_at_one():
    with pytest.raises(ValueError, match=r"levels are \[1, 2, 3, 4\].*levels="):
        on.OrdinalProbitLoss(THETA).nll([0.0], [0])
