"""Cut a numeric outcome into levels, at its quantiles."""

import bisect
import numbers
from typing import NamedTuple

import numpy as np

from .._common.array_types import Array, Floats
from .._common.communicator import ONE_MACHINE, Communicator
from .bins import Bins
from .labels import MAX_LEVELS
from .numeric_labels import DOUBLE_EPSILON, NumericLabels, Resolution
from .segments import segment_starts
from .sizes import RelativeTo
from .support import Support

_MIN_ROWS_PER_LEVEL = 4  # on average; smaller levels would only add thresholds to learn
_LEVELS_ALWAYS_ALLOWED = 16  # however few the rows
_LEAST_FRACTION_OF_LEVELS = 1 / 16  # for a segment, however light, if it has the rows for them
# Unless one value of y has this fraction of the rows, dividing by a size smears nothing of note.
_SHARED_VALUE = 0.05
# Sizes that vary by less than this factor do not show how they act, which is known for rare events.
_VARIED_SIZES, _SHARED_IF_SIZES_ARE_ALIKE = 1.5, 0.5
# A model of y itself serves up to so many times the largest training size, as long as the mean
# stays under a fraction of the largest y.
_FURTHEST_SIZE, _HIGHEST_MEAN = 2, 0.25


class Binning(NamedTuple):
    """The rule that cuts a numeric outcome into at most `most` levels."""

    most: int
    relative_to: object = None  # as the user gave it

    def forms(
        self,
        labels: NumericLabels,
        weight: Array | None,
        sizes: Array | None = None,
        relative_to: RelativeTo | None = None,
        communicator: Communicator = ONE_MACHINE,
    ) -> list[Bins]:
        """Return the levels of y. With sizes, the last are of its ratios, after any of y itself.

        In insurance, a short policy has fewer claims, and not smaller ones. So where many rows
        share a value, such as 0, y itself may be the better thing to model.
        """
        if not (isinstance(self.most, numbers.Integral) and 2 <= self.most <= MAX_LEVELS):
            raise ValueError(
                f"n_levels={self.most!r} is not valid: give a whole number from 2 to {MAX_LEVELS}."
            )
        if communicator.total(len(labels.low)) == 0:
            raise ValueError("y has no rows: training needs at least one.")
        if weight is not None:
            kept = weight > 0
            labels = labels.take(kept)
            weight = weight[kept] / np.float64(communicator.extremes(weight)[1])
            sizes = None if sizes is None else sizes[kept]
        if sizes is None or relative_to is None:
            return [self._bins(Support.of(labels, weight, communicator), None)]

        support = Support.of(labels, weight, communicator, may_overlap=True)
        smallest, largest = communicator.extremes(sizes)
        fractions = np.divide(sizes, largest, dtype=np.float64)
        relative_to = relative_to._replace(
            typical=largest * communicator.average(fractions, weight),
            origin=float(support.exact_values[:1].sum()),
            grid=Resolution.of(support.exact_values, labels.epsilon),
        )
        ratios = relative_to.of_labels(labels, sizes)._replace(epsilon=DOUBLE_EPSILON)
        # A row counts in its level's mean by its size, which keeps the total in the units of y.
        by_size = (fractions * (1 if weight is None else weight)).clip(1e-300)
        of_ratios, in_means = (Support.of(ratios, one, communicator) for one in (weight, by_size))
        forms = [self._bins(of_ratios, relative_to, in_means.mass)]
        shared = support.own_mass[support.low == support.high].max(initial=0)
        is_varied = smallest * _VARIED_SIZES < largest
        least = max(_SHARED_VALUE if is_varied else _SHARED_IF_SIZES_ARE_ALIKE, 2 / support.rows)
        if len(support.mass) > 1 and shared >= least:
            magnitudes = np.abs(support.centres) / np.abs(support.centres).max()
            mean_at_largest = (
                float(np.sum(support.mass * magnitudes)) * largest / relative_to.typical
            )
            largest *= min(max(_HIGHEST_MEAN / mean_at_largest, 1), _FURTHEST_SIZE)
            forms.insert(0, self._bins(support, relative_to._replace(largest=largest)))
        return forms

    def _bins(
        self, support: Support, relative_to: RelativeTo | None, mass_in_means: Floats | None = None
    ) -> Bins:
        """Join neighbouring intervals of the support into levels."""
        resolution = Resolution.of(support.exact_values, support.epsilon)
        if len(support.mass) == 1:
            constant = support.low.repeat(2)  # a model needs two levels
            return Bins(constant, constant, constant, resolution, relative_to)
        segments = segment_starts(support, self.most // 2)
        starts = _level_starts(support, segments, self.most)
        counts = np.diff(starts, append=len(support.mass))
        mass = support.mass if mass_in_means is None else mass_in_means
        fraction_of_level = mass / np.add.reduceat(mass, starts).repeat(counts)
        low, high = support.low[starts], support.high[starts + counts - 1]
        mean = np.add.reduceat(fraction_of_level * support.centres, starts).clip(low, high)
        cuts = np.flatnonzero(np.isin(starts, segments[1:]))
        if resolution.step:
            low = _closing_gaps(low, high, resolution)
        return Bins(low, mean, high, resolution, relative_to, cuts.tolist())


def _closing_gaps(low: Floats, high: Floats, resolution: Resolution) -> Floats:
    """Return lower ends that take in the grid's points between levels, which no row happened on.

    A level of one value stays so. A gap that is wider than its two levels is real, and stays too.
    """
    widths = np.nan_to_num(np.rint((high - low) / resolution.step), posinf=0)
    missed = np.rint((low[1:] - high[:-1]) / resolution.step) - 1
    is_closed = (widths[1:] > 0) & (missed > 0) & (missed <= widths[1:] + widths[:-1])
    return np.append(low[0], np.where(is_closed, resolution.moved(low[1:], -missed), low[1:]))


def _level_starts(support: Support, segments: Array, most: int) -> Array:
    """Return the index of each level's first support interval. No level straddles two segments.

    An interval that is open, or as heavy as an average level, gets a level of its own. The other
    levels are as light as their number and the rows allow.
    """
    mass, most_by_rows = support.mass, support.rows / _MIN_ROWS_PER_LEVEL
    is_open = np.isinf(support.low) | np.isinf(support.high)
    spikes = segments[np.diff(segments, append=len(mass)) == 1]
    if len(mass) <= min(most, max(most_by_rows * (1 - mass[spikes].sum()), _LEVELS_ALWAYS_ALLOWED)):
        return np.arange(len(mass))
    cumulative_masses = [part.cumsum() for part in np.split(mass, segments[1:])]

    def starts_at(levels_per_mass: int) -> Array:
        alone = np.flatnonzero(is_open | (mass >= 1 / levels_per_mass))
        starts = [segments, alone, alone + 1]
        for start, below in zip(segments, cumulative_masses, strict=True):
            fewest = min(most * _LEAST_FRACTION_OF_LEVELS, most_by_rows * below[-1])
            quantiles = _cut_quantiles(round(max(levels_per_mass * below[-1], fewest)))
            # The factor lets a fraction that falls short of a quantile only by rounding reach it.
            starts.append(start + 1 + np.searchsorted(below, quantiles * below[-1] * (1 - 1e-12)))
        return np.setdiff1d(np.concatenate(starts), len(mass))

    densities = range(2, max(int(most_by_rows), _LEVELS_ALWAYS_ALLOWED) + 1)
    feasible = bisect.bisect(densities, most, key=lambda density: len(starts_at(density)))
    starts = starts_at(densities[max(feasible - 1, 0)])
    return np.append(0, starts[1:][1 - most :])  # if there are still too many, the lowest merge


def _cut_quantiles(level_count: int) -> Floats:
    """Return the quantiles to cut at: five times as dense in the tails, where values are sparse."""
    even = np.arange(1, level_count) / level_count
    return np.asarray(0.2 * even + 0.8 * np.sin(even * np.pi / 2) ** 2)
