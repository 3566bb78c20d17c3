"""Numeric outcomes of many shapes, drawn at random from distributions that are known."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

import ordinal_native as on

FLAG, SIZE = 4, 5  # the columns after four normal ones


class Shape(NamedTuple):
    name: str
    rows: int
    sample: Callable  # of features and a generator, giving an outcome for each row
    mean: Callable | None = None  # of features
    borders: tuple = ()  # values whose CDF is known,
    cdf: Callable | None = None  # as this function of features
    sizes: Callable = lambda rng, count: np.ones(count)
    is_relative: bool = False
    is_whole: bool = False
    labels: Callable = lambda y, rng: y  # what training sees of the outcomes

    def features(self, rng, count):
        return np.c_[rng.normal(size=(count, 4)), rng.random(count) < 0.4, self.sizes(rng, count)]

    def fit(self, rng):
        x = self.features(rng, self.rows)
        model = on.LGBMOrdinalRegressor(n_jobs=1, relative_to=SIZE if self.is_relative else None)
        return model.fit(x, self.labels(self.sample(x, rng), rng))


def _cause(rng, strength):
    """A function of one or two features, with a standard deviation of about `strength`."""
    first, second = rng.choice(4, 2, replace=False)
    form = [
        lambda x: x[:, first],
        lambda x: (x[:, first] - x[:, second]) * 0.7,
        lambda x: np.sin(1.5 * x[:, first]) + 0.7 * x[:, second],
        lambda x: 0.7 * x[:, first] + 1.4 * (x[:, FLAG] - 0.4),
    ][rng.integers(4)]
    sign = rng.choice([-1, 1])
    return lambda x: sign * strength * form(x)


class _Component(NamedTuple):
    sample: Callable
    mean: Callable
    top: float  # above nearly all of its values, and below those of the next


def _spike(value):
    return _Component(lambda x, _: np.full(len(x), value), lambda x: value + 0 * x[:, 0], value)


def _lognormal(rng, median, noise, reach=np.inf):
    """Its noise may grow with a cause of its own."""
    location, widening = _cause(rng, noise), _cause(rng, rng.choice([0, 0.2]))

    def sigma(x):
        return noise * np.exp(widening(x))

    return _Component(
        lambda x, rng: median * np.exp(location(x) + sigma(x) * rng.normal(size=len(x))),
        lambda x: median * np.exp(location(x) + sigma(x) ** 2 / 2),
        median * reach,
    )


def _between(rng, low, high):
    location, width = _cause(rng, 0.6), high - low

    def sample(x, rng):
        centre = special.expit(location(x))
        return low + width * rng.beta(12 * centre, 12 - 12 * centre).clip(1e-3, 0.999)

    top = high - 5e-4 * width
    return _Component(sample, lambda x: low + width * special.expit(location(x)), top)


def _normal(rng, centre, top):
    location = _cause(rng, 0.5)
    return _Component(
        lambda x, rng: centre + location(x) + rng.normal(size=len(x)),
        lambda x: centre + location(x),
        top,
    )


def _mixture(name, rng, components, odds, by_flag=False, rows=(2000, 5000, 12_000)):
    """Each component has causes of its own for its chance, or the flag alone picks one of two."""
    causes = [_cause(rng, 1) for _ in components]
    sign = rng.choice([1, -1], p=[0.75, 0.25])

    def chances(x):
        if by_flag:
            return np.c_[1 - x[:, FLAG], x[:, FLAG]]
        return special.softmax(np.log(odds) + np.column_stack([c(x) for c in causes]), axis=1)

    def sample(x, rng):
        chosen = (rng.random((len(x), 1)) > chances(x).cumsum(axis=1)[:, :-1]).sum(axis=1)
        return sign * np.choose(chosen, [one.sample(x, rng) for one in components])

    def mean(x):
        return sign * (chances(x) * np.column_stack([one.mean(x) for one in components])).sum(1)

    def cdf(x):
        below = chances(x).cumsum(axis=1)[:, :-1]
        return below if sign > 0 else 1 - below

    borders = tuple(sign * (one.top + 1e-9) for one in components[:-1])
    return Shape(name, rng.choice(rows), sample, mean, borders, cdf)


def smooth(rng):
    one = _lognormal(rng, 50, rng.choice([0.2, 0.6])) if rng.random() < 0.5 else _normal(rng, 0, 0)
    return Shape("smooth", rng.choice([2000, 5000]), one.sample, one.mean)


def zeros(rng):
    odds = rng.choice([0.15, 1, 6])
    return _mixture("zeros", rng, [_spike(0), _lognormal(rng, 100, 0.6)], [odds, 1])


def rare_payments(rng):
    components = [_spike(0), _lognormal(rng, 1000, 0.6)]
    return _mixture("rare payments", rng, components, [100, 1], rows=[30_000])


def refunds(rng):
    components = [_between(rng, -60, 0), _spike(0), _lognormal(rng, 30, 0.5)]
    return _mixture("refunds", rng, components, [rng.choice([5e-4, 0.01, 0.5]), 1, 1])


def both_ends(rng):
    components = [_spike(0), _between(rng, 0, 1), _spike(1)]
    return _mixture("both ends", rng, components, [0.6, 1, rng.choice([0.1, 0.6])])


def three_spikes(rng):
    components = [_spike(0), _between(rng, 0, 40), _spike(40), _between(rng, 40, 60), _spike(60)]
    return _mixture("three spikes", rng, components, [1, 1, 1.5, 0.7, 0.4], rows=[5000, 12_000])


def modes(rng):
    distance, count = rng.choice([6, 12]), rng.choice([2, 3])
    components = [_normal(rng, distance * i, distance * (i + 0.5)) for i in range(count)]
    return _mixture("modes", rng, components, rng.uniform(0.4, 1, count))


def gap(rng):
    ratio, by_flag = rng.choice([30, 100]), rng.random() < 0.5
    components = [_lognormal(rng, median, 0.2, ratio**0.5) for median in (10, 10 * ratio)]
    return _mixture("gap by a flag" if by_flag else "gap", rng, components, [1, 0.5], by_flag)


def _with_exposure(name, rng, rate, sizes, amount=None, rows=(5000, 20_000)):
    """A Poisson count, or the sum of so many amounts with a mean of `amount`."""
    cause = _cause(rng, 0.3)

    def expected(x):
        return rate * x[:, SIZE] * np.exp(cause(x))

    def sample(x, rng):
        counts = rng.poisson(expected(x))
        return counts if amount is None else rng.gamma(2 * counts, amount / 2)

    def mean(x):
        return expected(x) * (amount or 1)

    def cdf(x):
        return np.exp(-expected(x))[:, None]

    return Shape(name, rng.choice(rows), sample, mean, (0,), cdf, sizes, True, amount is None)


def _years(rng, count):
    return np.minimum(rng.uniform(0.01, 1.3, count), 1)


def _uneven(rng, count):
    return rng.lognormal(0, 1.2, count)


def claims(rng):
    return _with_exposure("claims", rng, rng.choice([0.2, 1]), _years, amount=1000)


def counts(rng):
    return _with_exposure(
        "counts", rng, rng.choice([0.3, 3, 30]), [_years, _uneven][rng.integers(2)]
    )


def proportional(rng):
    one, is_whole = _lognormal(rng, 40, 0.2), rng.random() < 0.5
    buys = _cause(rng, 1) if rng.random() < 0.5 else lambda x: np.full(len(x), np.inf)

    def sample(x, rng):
        y = one.sample(x, rng) * x[:, SIZE] * (rng.random(len(x)) < special.expit(buys(x)))
        return y.round() if is_whole else y

    def mean(x):
        return one.mean(x) * x[:, SIZE] * special.expit(buys(x))

    return Shape("proportional", 3000, sample, mean, (), None, _uneven, True, is_whole)


def censored(rng):
    """Times with follow-up that ends at random or on one day; or values below detection limits."""
    one, sign = _lognormal(rng, 1, 0.7), rng.choice([1, -1])
    follow_up, last_day = rng.choice([0.3, 1, 5]), rng.choice([1.5, np.inf])
    is_last_exact = rng.random() < 0.5

    def labels(y, rng):
        leaving = np.minimum(rng.exponential(follow_up, len(y)), last_day)
        seen = np.minimum(sign * y, leaving)
        is_exact = seen < leaving
        is_exact[seen.argmax()] |= is_last_exact
        return on.Ranges(*(sign * np.array([seen, np.where(is_exact, seen, np.inf)]))[::sign])

    return Shape("censored", 5000, lambda x, rng: sign * one.sample(x, rng), labels=labels)


KINDS = [
    smooth,
    zeros,
    rare_payments,
    refunds,
    both_ends,
    three_spikes,
    modes,
    gap,
    claims,
    counts,
    proportional,
    censored,
]


def draw(seed):
    """A shape of each kind in turn, and the generator to go on with."""
    rng = np.random.default_rng(seed)
    return KINDS[seed % len(KINDS)](rng), rng
