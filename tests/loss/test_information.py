"""The Fisher information, which our own training grows trees on in place of the Hessian."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from truth import true_information

import ordinal_native as on
from ordinal_native import reference
from ordinal_native._loss.likelihood import Labels, Likelihood
from ordinal_native._loss.links import LINKS

THRESHOLDS = {
    "two levels": (0.3,),
    "ordinary": (-1.5, -0.2, 0.4, 2.0),
    "narrow and wide": (-9.0, 0.0, 1e-7, 0.01, 14.0),
}
each_thresholds = pytest.mark.parametrize("thresholds", THRESHOLDS.values(), ids=THRESHOLDS)
SCORES = np.array([-30, -12.5, -6, -2.2, -0.7, 0, 5e-8, 0.3, 1.1, 3.7, 7, 13, 19, 33.0])


@each_thresholds
def test_the_kernels_and_the_reference_agree_with_mpmath(link, thresholds, simd):
    true = [true_information(link, thresholds, score) for score in SCORES]
    native = Likelihood(LINKS[link], 1).information(np.array(thresholds), SCORES)
    assert_allclose(native, true, rtol=1e-10, atol=1e-290)
    plain = reference._information(np.array(thresholds), SCORES, link)
    assert_allclose(plain, true, rtol=1e-8, atol=1e-290)


def test_it_is_the_mean_of_the_true_hessian(link):
    thresholds, score = np.array(THRESHOLDS["ordinary"]), np.linspace(-3, 3, 13)
    loss = on.OrdinalLoss(thresholds, link)
    hessians = np.column_stack([loss.grad_hess(score, np.full(13, k))[1] for k in range(5)])
    mean = (loss.predict_proba(score) * hessians).sum(axis=1)
    assert_allclose(Likelihood(LINKS[link], 1).information(thresholds, score), mean, rtol=1e-10)


@pytest.mark.parametrize("rows", [1, 37, 1000, 70_001])
@pytest.mark.parametrize("link", [name for name in LINKS if name != "cauchit"])
@each_thresholds
def test_training_gets_it_by_the_documented_rule(link, thresholds, rows, simd, rng):
    thresholds, score, weight = np.array(thresholds), 2 * rng.normal(size=rows), rng.random(rows)
    score[1::500] = 25  # far from the others
    rank = rng.integers(len(thresholds) + 1, size=rows)
    likelihood = Likelihood(LINKS[link], 1)
    grad, hess, _ = likelihood.training_objective(thresholds, score, Labels(rank, weight), True)
    is_binary = link == "logit" and len(thresholds) == 1
    floor = 0 if is_binary else np.abs(grad) / (2 if "loglog" in link else 8)
    expected = np.maximum(weight * likelihood.information(thresholds, score), floor)
    assert_allclose(hess, expected, rtol=1e-2, atol=1e-6)


def test_cauchit_keeps_the_true_hessian(simd, rng):
    thresholds = np.array(THRESHOLDS["ordinary"])
    given = thresholds, 3 * rng.normal(size=500), Labels(rng.integers(5, size=500))
    likelihood = Likelihood(LINKS["cauchit"], 1)
    assert_allclose(likelihood.training_objective(*given).hess, likelihood.objective(*given).hess)
