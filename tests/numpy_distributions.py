"""A regressor's distributions in NumPy, from all levels' probabilities: the kernels' reference."""

from functools import cached_property

import numpy as np

_LEAST_POSITION = 1e-12  # of a mean within its level
_SUMMED_POINTS = 32  # beyond these, the Euler-Maclaurin formula is exact to 1e-11
_HALVINGS = 50


class Curves:
    """The curves of an outcome that can take any value. Arguments broadcast against `rank`."""

    probability_slack = 0.0  # the rounding allowed in comparisons with a step of the CDF

    def __init__(self, low, mean, high, resolution):
        self._resolution = resolution
        # Means and quantiles stop at the finite bound of an open level.
        self.low, self.high = (np.where(np.isinf(end), mean, end) for end in (low, high))
        self._half_width = self.high / 2 - self.low / 2  # which cannot overflow
        position = np.divide(
            mean / 2 - self.low / 2,
            self._half_width,
            out=np.full(len(mean), 0.5),
            where=self._half_width > 0,
        )
        self._is_mirrored = position > 0.5  # such a curve is flat at the level's upper end
        self._power = self._power_for(np.minimum(position, 1 - position).clip(_LEAST_POSITION))

    def _power_for(self, position):
        """Return the powers that put the means at these fractions of the levels' widths."""
        return 1 / position - 1  # the mean of u ** power over [0, 1] is 1 / (power + 1)

    def value(self, rank, within):
        """Return the least value up to which a level has that fraction of its own probability."""
        from_flat_end = np.where(self._is_mirrored[rank], 1 - within, within).clip(0, 1)
        return self._value_at(rank, from_flat_end ** self._power[rank])

    def fraction(self, rank, values, inclusive):
        """Return the fraction of a level's probability up to each value; 0 if it has no width."""
        within = self._fraction_at(rank, values, inclusive) ** (1 / self._power[rank])
        return np.where(self._is_mirrored[rank], 1 - within, within)

    def _value_at(self, rank, fraction):
        """Return the value at a fraction of a level's width, measured from the flat end."""
        low, high, mirrored = self.low[rank], self.high[rank], self._is_mirrored[rank]
        half_distance = self._half_width[rank] * fraction
        half_value = np.where(mirrored, high / 2 - half_distance, low / 2 + half_distance)
        far_end = np.where(mirrored, low, high)
        return np.where(fraction < 1, (2 * half_value).clip(low, high), far_end)

    def _fraction_at(self, rank, values, inclusive):
        """Invert `_value_at`."""
        low, high, half_width = self.low[rank], self.high[rank], self._half_width[rank]
        flat_end = np.where(self._is_mirrored[rank], high, low)
        half_distance = np.abs(values.clip(low, high) / 2 - flat_end / 2)
        fraction = np.zeros(half_distance.shape)
        return np.asarray(np.divide(half_distance, half_width, out=fraction, where=half_width > 0))


class GridCurves(Curves):
    """The curves of an outcome on a grid, where a level's points share its width equally."""

    probability_slack = 1e-13

    @cached_property
    def _points(self):
        """How many points of the grid each level holds."""
        return np.rint(2 * self._half_width / self._resolution.step) + 1

    def _power_for(self, position):
        """Solve for the powers by bisection, as rounding to the points moves a curve's mean."""
        # The power lies between a quarter of the smooth curve's and twice that, and is at least 1.
        smooth = super()._power_for(position)
        least, most = np.maximum(smooth / 4, 1), 2 * smooth
        for _ in range(_HALVINGS):
            power = (least + most) / 2
            is_too_low = _mean_index(self._points, 1 / power) > position * (self._points - 1)
            least, most = np.where(is_too_low, power, least), np.where(is_too_low, most, power)
        return least

    def _point(self, rank, index):
        """Return a level's point, counted from its lowest."""
        low, high = self.low[rank], self.high[rank]
        inner = np.where(index > 0, self._resolution.moved(low, index), low)
        return np.where(index < self._points[rank] - 1, inner, high)

    def _value_at(self, rank, fraction):
        points = self._points[rank]
        passed = np.where(
            self._is_mirrored[rank],
            points - np.floor(points * fraction),
            np.ceil(points * fraction),
        )
        return self._point(rank, passed - 1)

    def _fraction_at(self, rank, values, inclusive):
        low, points = self.low[rank], self._points[rank]
        nearest = np.rint((values.clip(low, self.high[rank]) - low) / self._resolution.step)
        point = self._point(rank, nearest)
        passed = (nearest + (point <= values if inclusive else point < values)) * (points > 1)
        return np.asarray(np.where(self._is_mirrored[rank], points - passed, passed) / points)


def _mean_index(points, exponent):
    """Return the mean of an index from 0 whose ``P(index < j)`` is ``(j / points) ** exponent``."""

    def tail(j):
        return -np.expm1(exponent * np.log(np.minimum(j / points, 1)))

    def slope_terms(j):
        """Return Euler and Maclaurin's terms in the first and third derivatives of `tail`."""
        slope = -exponent * (1 - tail(j)) / j
        return slope / 12 - slope * (exponent - 1) * (exponent - 2) / j**2 / 720

    first = np.minimum(points, _SUMMED_POINTS)
    summed = tail(np.arange(1.0, _SUMMED_POINTS)[:, None]).sum(axis=0)
    integral = ((points - first) * exponent - first * tail(first)) / (1 + exponent)
    return np.asarray(
        summed + integral + tail(first) / 2 + slope_terms(points) - slope_terms(first)
    )


class Distributions:
    """The predictive distribution of each of n rows.

    `quantile` and `cdf` take an array of shape (m,) or (n, m), and return shape (n, m).
    """

    def __init__(self, bins, proba):
        kind = GridCurves if bins.resolution.step else Curves
        self._curves = kind(bins.low, bins.mean, bins.high, bins.resolution)
        self._bins, self._proba = bins, proba

    @cached_property
    def _below(self):
        """Each row's probability below each level, and a last column of 1, shape (n, K + 1)."""
        below = np.zeros((len(self._proba), len(self._bins) + 1))
        np.minimum(self._proba.cumsum(axis=1), 1, out=below[:, 1:])
        below[:, -1] = 1
        return below

    def _cdf_at_ends(self, rank):
        """Return each row's cumulative probability at the start and the end of the given levels."""
        rows = np.arange(len(self._proba))[:, None]
        return self._below[rows, rank], self._below[rows, rank + 1]

    def mean(self):
        """Return each row's mean outcome, shape (n,)."""
        means = (self._proba * self._bins.mean).sum(axis=1)
        return np.asarray(means.clip(self._curves.low[0], self._curves.high[-1]))

    def quantile(self, probabilities):
        """Return the least value at which each row's CDF reaches each probability."""
        rows, last = np.arange(len(self._proba))[:, None], len(self._bins) - 1
        rank = np.zeros(np.broadcast_shapes(rows.shape, probabilities.shape), np.intp)
        for bit in reversed(range(last.bit_length())):  # a binary search in every row at once
            further = np.minimum(rank + (1 << bit), last)
            rank = np.where(
                (self._below[rows, further] < probabilities) | (probabilities == 1), further, rank
            )
        start, end = self._cdf_at_ends(rank)
        # In a level of probability 0, take the lower end if it is the first, and else the upper.
        if_empty = (rank > 0).astype(np.float64)
        reached = np.where(
            probabilities < end, probabilities - self._curves.probability_slack, probabilities
        )
        within = np.divide(reached - start, end - start, out=if_empty, where=end > start)
        return self._curves.value(rank, within)

    def cdf(self, values, inclusive=True):
        """Return each row's ``P(y <= value)``, or ``P(y < value)`` if not `inclusive`."""
        bins, slack = self._bins, self._bins.resolution.slack(values, 0)
        if inclusive:
            values = values + slack
            rank = np.searchsorted(bins.low[1:], values, "right")
            past_level = values >= bins.high[rank]
        else:
            values = values - slack
            rank = np.searchsorted(bins.low[1:], values, "left")
            past_level = values > bins.high[rank]
        start, end = self._cdf_at_ends(rank)
        inside = start + (end - start) * self._curves.fraction(rank, values, inclusive)
        return np.asarray(np.where(past_level, end, np.minimum(inside, end)))
