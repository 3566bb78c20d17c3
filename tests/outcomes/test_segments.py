"""Where a numeric outcome is cut into segments, and how the levels are spent on them."""

import numpy as np
import pytest
from made_regressors import bins_of, ranks_in


def cuts_of(y):
    bins = bins_of(y, 128)
    return bins.low[bins.cuts]


def either(rng, fraction, first, second):
    return np.where(rng.random(5000) < fraction, first, second)


SMOOTH = {
    "normal": lambda rng, n: rng.normal(size=n),
    "uniform": lambda rng, n: rng.random(n),
    "lognormal": lambda rng, n: rng.lognormal(0, 2, n),
    "cauchy": lambda rng, n: rng.standard_cauchy(n),
    "steep gamma": lambda rng, n: rng.gamma(0.2, size=n),
    "counts": lambda rng, n: rng.poisson(12, n),
    "round numbers": lambda rng, n: rng.lognormal(6, 0.3, n).round(-1) + (rng.random(n) < 0.2),
    "one outlier": lambda rng, n: np.r_[-1e15, rng.lognormal(size=n)],
}


@pytest.mark.parametrize("name", SMOOTH)
def test_a_smooth_outcome_is_one_segment(name, rng):
    assert not any(len(cuts_of(SMOOTH[name](rng, rows))) for rows in (300, 2000, 50_000))


# Each outcome, with the values between which its cuts must lie.
SHAPES = {
    "a refund": (
        lambda rng: np.r_[-5, either(rng, 0.5, 0, 1 + rng.random(5000))],
        [(-5, 0), (0, 1.01)],
    ),
    "a rare cap": (lambda rng: rng.normal(size=5000).clip(max=2), [(1.99, 2)]),
    "a middle spike": (
        lambda rng: either(rng, 0.2, 0, rng.normal(size=5000)),
        [(-1e-9, 0), (0, 0.01)],
    ),
    "two modes": (lambda rng: rng.normal(either(rng, 0.5, 0, 5)), [(1.5, 3.5)]),
    "modes of two widths": (lambda rng: rng.lognormal(either(rng, 0.5, 0, 5)), [(4, 40)]),
    "a small far group": (lambda rng: rng.lognormal(either(rng, 0.01, 5, 0), 0.2), [(3, 120)]),
    "twelve far rows": (lambda rng: rng.lognormal(5 * (np.arange(5000) > 11), 0.2), [(3, 120)]),
    "three groups": (
        lambda rng: rng.lognormal(0, 0.2, 5000) * 10 ** rng.integers(3, size=5000),
        [(3, 7), (30, 70)],
    ),
}


@pytest.mark.parametrize("name", SHAPES)
def test_spikes_and_valleys_are_found_in_any_unit_and_direction(name, rng):
    make, places = SHAPES[name]
    y = make(rng)
    cuts = cuts_of(y)
    assert len(cuts) == len(places) == len(cuts_of(-y))
    assert all(low < cut <= high for cut, (low, high) in zip(cuts, places, strict=True))
    for factor, shift in (1e-200, 0), (1e300, 0), (3, -1000):
        assert bins_of(factor * y + shift, 128).cuts == bins_of(y, 128).cuts


@pytest.mark.parametrize("payments", [100, 450])
def test_the_levels_go_to_the_values_beside_a_spike(payments, rng):
    paid = rng.lognormal(size=payments)
    alone, with_zeros = bins_of(paid, 128), bins_of(np.r_[np.zeros(30_000), paid], 128)
    assert len(with_zeros) - 1 == pytest.approx(len(alone), abs=1)


@pytest.mark.parametrize("most", [2, 3, 5, 12])
def test_few_levels_allow_few_segments(most, rng):
    y = np.r_[rng.lognormal(0, 0.1, 3000) * 5 ** rng.integers(6, size=3000), [0] * 900, [25] * 900]
    bins = bins_of(y, most)
    assert 2 <= len(bins) == len({*ranks_in(bins, y)}) <= most
