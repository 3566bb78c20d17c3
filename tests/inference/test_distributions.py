"""Levels of a numeric outcome, and the distributions on them: by hand, and beside NumPy's."""

import numpy as np
import numpy_distributions
import pytest
from made_regressors import bins_of, distributions_of, distributions_with, made_model, ranks_in
from numpy.testing import assert_allclose

from ordinal_native._inference.batches import Batch
from ordinal_native._inference.formula import cdf_terms
from ordinal_native._inference.predictor import Predictor
from ordinal_native._native.distribution_kernels import Summariser
from ordinal_native._outcomes.bins import Bins

PROBABILITIES = (np.arange(2000) + 0.5) / 2000
# A spike, a level with its mean low, a spike, an even level, and one with its mean high.
BINS = Bins([0, 1, 4, 5, 8], [0, 1.5, 4, 6, 11], [0, 3, 4, 7, 12])


@pytest.fixture
def each(rng):
    return distributions_with(BINS, rng.dirichlet(np.ones(5)), scores=rng.normal(size=500))


def marginal(y, most=128):
    bins = bins_of(y, most)
    return distributions_with(bins, np.bincount(ranks_in(bins, y)) / len(y))


def test_known_quantiles_and_probabilities():
    one = distributions_with(BINS, [0.25, 0.25, 0.125, 0.25, 0.125])
    probabilities, values = (
        np.array([0, 0.24, 0.375, 0.6, 0.75, 1]),
        np.array([-1, 0, 1.25, 3.5, 4, 6]),
    )
    assert_allclose(one.quantile(probabilities), [[0, 0, 1.25, 4, 6, 12]])
    assert_allclose(one.cdf(values), [[0, 0.25, 0.375, 0.5, 0.625, 0.75]])
    below = [one.tails(np.array([value]))[0, 0] for value in values]
    assert_allclose(below, [0, 0, 0.375, 0.5, 0.5, 0.75])
    assert one.cdf(np.array([-np.inf, 12, np.inf])).tolist() == [[0, 1, 1]]


def test_the_mean_is_the_average_of_the_quantiles(each):
    assert_allclose(each.quantile(PROBABILITIES).mean(axis=1), each.mean(), atol=5e-3)


def test_a_quantile_is_the_least_value_whose_cdf_reaches_the_probability(each):
    found = each.quantile(PROBABILITIES)
    assert (each.cdf(found + 1e-9) >= PROBABILITIES).all()
    assert (each.cdf(found - 1e-9) < PROBABILITIES).all()


def test_levels_without_probability_are_passed_over():
    found = np.vstack(
        [distributions_with(BINS, proba).quantile(PROBABILITIES) for proba in np.eye(5)]
    )
    assert (np.diff(found) >= 0).all()
    assert ((found >= BINS.low[:, None]) & (found <= BINS.high[:, None])).all()


def test_the_coverage_to_hold_a_value_is_just_enough(each, rng):
    values = rng.integers(0, 49, 500) / 4  # on spikes, on edges, in levels and between them
    needed = each.coverage_to_hold(values)

    def held(coverage):
        low, high = each.quantile(0.5 + coverage[:, None] * [-0.5, 0.5]).T
        return (low <= values) & (values <= high)

    assert held(needed).all()
    assert not held(needed - 1e-2)[needed > 1e-2].any()
    assert (each.coverage_to_hold(np.tile([-0.1, 12.1], 250)) > 1).all()


def test_the_widest_floats_do_not_overflow():
    most = np.finfo(float).max
    one = distributions_with(Bins([-most, most], [0, most], [0.9 * most, most]), [0.5, 0.5])
    found = one.quantile(PROBABILITIES)
    assert np.isfinite(found).all()
    assert_allclose(one.cdf(found[:, :1000])[0], PROBABILITIES[:1000])


@pytest.mark.parametrize("outlier", [-1e30, 1e30])
@pytest.mark.filterwarnings("ignore:.*alone decides")
def test_values_in_an_outlier_s_level_are_told_apart(outlier, rng):
    y = np.r_[outlier, rng.normal(size=999)]
    one, values = marginal(y, 16), np.sort(y[1:])[None, [1, 5, 10, -10, -5, -2]]
    assert_allclose(one.quantile(one.cdf(values)), values, atol=1e-6)


def test_the_levels_keep_the_training_values_distribution(rng):
    y = rng.lognormal(size=5000)
    one, probabilities = marginal(y), np.linspace(0.01, 0.99, 99)
    assert_allclose(one.mean(), y.mean())
    assert_allclose(one.quantile(probabilities)[0], np.quantile(y, probabilities), rtol=0.03)
    assert one.quantile(np.array([0.0, 1.0])).tolist() == [[y.min(), y.max()]]


@pytest.mark.parametrize("most", [2, 3, 7, 128])
def test_there_are_at_most_as_many_levels_as_asked_and_none_is_empty(most, rng):
    y = np.r_[rng.normal(size=1000), np.repeat([-1, 0, 1], 500)]
    bins = bins_of(y, most)
    rank = ranks_in(bins, y)
    assert most / 2 <= len(bins) == len(set(rank)) <= most
    assert ((bins.low[rank] <= y) & (y <= bins.high[rank])).all()


OUTCOMES = {
    "smooth": lambda rng: rng.lognormal(size=6000),
    "counts": lambda rng: np.rint(rng.lognormal(4, 1.5, 6000)),
    "cents": lambda rng: (rng.normal(size=6000) * 50).round(2),
    "spike": lambda rng: rng.lognormal(size=6000) * (rng.random(6000) < 0.4),
}


def made(rng, link, outcome, most_levels, rows=130, reach=1):
    """The kernels' distributions and NumPy's, for the same scores."""
    bins = bins_of(OUTCOMES[outcome](rng), most_levels)
    model = made_model(bins, link, rng)
    scores = rng.normal(size=(len(model.scores), rows)) * reach
    proba = Batch(Predictor(model), np.zeros((rows, 1)), 1).with_scores(scores).proba()
    reference = numpy_distributions.Distributions(bins, proba)
    return distributions_of(model, scores), reference, bins


@pytest.mark.parametrize(
    ("outcome", "most_levels"),
    [*((name, 128) for name in OUTCOMES), *(("smooth", count) for count in (4, 16, 17, 18, 1000))],
)
def test_the_kernels_agree_with_numpy(simd, link, outcome, most_levels, rng):
    native, reference, bins = made(rng, link, outcome, most_levels)
    assert_allclose(native.mean(), reference.mean(), rtol=1e-12, atol=1e-12)
    for probabilities in np.r_[0, 1, rng.random(35)], rng.random((130, 3)):
        assert_allclose(
            native.quantile(probabilities), reference.quantile(probabilities), rtol=1e-8, atol=1e-10
        )
    values = np.r_[-np.inf, np.inf, bins.low[::9], bins.high[::7], bins.mean[::5]]
    for points in values, rng.choice(values, (130, 3)):
        assert_allclose(native.cdf(points), reference.cdf(points), atol=1e-12)
    own = rng.choice(values, 130)
    assert_allclose(native.tails(own)[:, :1], reference.cdf(own[:, None], False), atol=1e-12)


@pytest.mark.parametrize("reach", [10, 400, 1e9])
def test_far_scores_give_rising_cdfs_and_right_means(simd, link, reach, rng):
    native, reference, bins = made(rng, link, "smooth", 40, reach=reach)
    assert_allclose(native.mean(), reference.mean(), rtol=1e-10)
    cdf = native.cdf(np.r_[np.sort(np.r_[bins.low, bins.mean, bins.high]), np.inf])
    assert (np.diff(cdf) >= 0).all()
    assert (cdf[:, 0] >= 0).all()
    assert (cdf[:, -1] == 1).all()
    assert (np.diff(native.quantile(PROBABILITIES)) >= 0).all()


@pytest.mark.parametrize("outlier", [-1e30, 1e30])
def test_a_tiny_chance_of_an_outlier_counts_in_the_mean(simd, outlier):
    values = np.sort([outlier, 1, 2])
    one = distributions_with(Bins(values, values, values), np.ones(3) / 3, [-np.sign(outlier) * 69])
    usual = 1 if outlier > 0 else 2
    assert_allclose(one.mean(), usual + outlier * np.exp(-69) / 2, rtol=1e-12)


@pytest.mark.parametrize("outcome", ["smooth", "spike"])
def test_a_clipped_mean_is_that_of_the_clipped_quantiles(simd, outcome, rng):
    native, reference, _ = made(rng, "logit", outcome, 12, rows=24)
    bounds = np.sort(rng.lognormal(size=(24, 2)))
    bounds[::4, 0], bounds[1::4, 1], bounds[2::8, 0] = -np.inf, np.inf, bounds[2::8, 1]
    quantiles = reference.quantile((np.arange(20_000) + 0.5) / 20_000)
    expected = quantiles.clip(bounds[:, :1], bounds[:, 1:]).mean(axis=1)
    assert_allclose(native.mean(bounds), expected, rtol=1e-4)


@pytest.mark.parametrize("most_levels", [4, 128])
def test_a_clipped_mean_of_counts_is_a_sum_over_all_counts(simd, most_levels, rng):
    native, reference, bins = made(rng, "probit", "counts", most_levels, rows=24)
    counts = np.arange(bins.high[-1] + 1)
    mass = np.diff(reference.cdf(counts), prepend=0)
    bounds = np.sort(rng.lognormal(5, 2, (24, 2)))
    bounds[::3], bounds[1::4, 1] = bounds[::3].round(), np.inf
    expected = (mass * counts.clip(bounds[:, :1], bounds[:, 1:])).sum(axis=1)
    assert_allclose(native.mean(bounds), expected, rtol=1e-9)


@pytest.mark.parametrize("sign", [1, -1])
def test_clipping_removes_an_outlier_without_loss_of_digits(sign):
    ends = np.sort(sign * np.array([[0, 0, 0], [1, 1e27, 1e30]]))[::sign].T
    one = distributions_with(Bins(*ends), [0.5, 0.5])
    # The level's fraction has the CDF t ** (1 / 999), and is clipped at t = 1e-30.
    expected = 0.5 * (2 - 1e-30 ** (1 / 999) * 0.999)
    assert_allclose(one.mean(np.array([-2.0, 2.0])), sign * expected, rtol=1e-12)


def test_a_row_has_the_same_bits_alone_and_on_any_threads(simd, rng):
    model = made_model(bins_of(rng.normal(size=999), 128), "logit", rng)
    scores = rng.normal(size=(len(model.scores), 3001))

    def answers(rows, threads):
        some = distributions_of(model, np.ascontiguousarray(scores[:, rows]), threads)
        return np.c_[some.mean(), some.quantile(PROBABILITIES[::99]), some.cdf(PROBABILITIES[::99])]

    assert (answers(slice(None), 3) == answers(slice(None), 1)).all()
    assert (answers([77], 1) == answers(slice(None), 1)[77]).all()


def test_the_kernels_refuse_what_would_overrun_their_arrays(rng):
    model = made_model(BINS, "logit", rng)
    places, term = (
        {score: i for i, score in enumerate(model.scores)},
        next(cdf_terms(model.mixture)),
    )
    levels = BINS.low, BINS.mean, BINS.high, 0, None
    for arguments in [
        (*levels, [term._replace(first=1)], places),
        (*levels, [term._replace(first=-1)], places),
        (*levels, [term], {term.score: 1}),
        (*[np.arange(2000.0)] * 3, 0, None, [term], places),
    ]:
        with pytest.raises(ValueError, match="damaged"):
            Summariser(*arguments)
    with pytest.raises(ValueError, match="contiguous, aligned bytes"):
        distributions_of(model, np.zeros((1, 9))).mean()
