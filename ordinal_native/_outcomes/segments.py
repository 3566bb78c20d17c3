"""Cut the range of a numeric outcome into segments that may have causes of their own.

A segment is a spike, which is one value that many rows share, or a run of values between spikes and
valleys. docs/maths.md gives the rules.
"""

import itertools

import numpy as np

from .._common.array_types import Array, Floats
from .support import Support

_MOST_SEGMENTS, _MOST_SPIKES = 8, 3
# An end with this fraction of the mass is a spike, even where it does not stand out.
_HEAVY_END = 0.1
# Any other spike must stand out from its neighbours by this factor, and hold this fraction of the
# rows if it is at an end, or this one if it is inside.
_SPIKE_OVER_NEIGHBOURS, _OUTER_SPIKE, _INNER_SPIKE = 3, 0.01, 0.03
# Many spikes come from heaping on round numbers. An inner one then needs this fraction of the rows.
_HEAVY_HEAP = 0.08
_FEWEST_IN_SPIKE, _FEWEST_BESIDE_VALLEY = 20, 8  # rows
_VALLEY_DEPTH = 0.6  # its density over the lower side's; two normal modes need 3.3 sigma for that
_STANDARD_ERRORS = 4
_FAR_APART = 5  # interquartile ranges
_PLACES_TRIED = 128


def segment_starts(support: Support, most: int) -> Array:
    """Return the index of each segment's first support interval."""
    most, count = min(most, _MOST_SEGMENTS), len(support.mass)
    starts = {0}
    for spike in _spikes(support)[:_MOST_SPIKES].tolist():
        if len(more := (starts | {spike, spike + 1}) - {count}) <= max(most, 2):
            starts = more

    # Only exact labels show a valley, and each counts as the rows that it has.
    is_seen = (support.own_mass > 0) & (support.low == support.high)
    rows = support.own_mass * support.rows
    valleys: dict[tuple[int, int], tuple[float, int]] = {}  # the clearest of each run
    while len(starts) < most:
        runs = [*itertools.pairwise(sorted({*starts, count}))]
        for start, stop in {*runs} - valleys.keys():
            seen = start + np.flatnonzero(is_seen[start:stop])
            clarity, place = _clearest_valley(support.low[seen], rows[seen])
            valleys[start, stop] = clarity, int(seen[place]) if clarity else start
        clarity, cut = max(valleys[run] for run in runs)
        if clarity < _STANDARD_ERRORS:
            break
        starts.add(cut)
    return np.array(sorted(starts))


def _spikes(support: Support) -> Array:
    """Return the indices of the spikes, the heaviest first."""
    mass, own = support.mass, support.own_mass
    below = mass.cumsum() - mass
    is_at_end = np.minimum(below, 1 - below - mass) < mass / 10  # a few stray rows may lie beyond
    is_shared = np.isinf(support.low) | np.isinf(support.high) | (own > mass / 2)
    least = np.where(is_at_end, _OUTER_SPIKE, _INNER_SPIKE).clip(_FEWEST_IN_SPIKE / support.rows)
    heavy = np.flatnonzero(own >= least)
    # One of the four nearest values may be another spike.
    neighbours = np.pad(own, 2)[np.add.outer(heavy, np.array([0, 1, 3, 4]))]
    stands_out = own[heavy] >= _SPIKE_OVER_NEIGHBOURS * np.sort(neighbours)[:, -2]
    is_spike = is_at_end & is_shared & (mass > _HEAVY_END)
    is_spike[heavy] |= stands_out & (support.low == support.high)[heavy]
    if is_spike.sum() > _MOST_SPIKES:  # round numbers, most of which need no model of their own
        is_spike &= is_at_end | (own >= _HEAVY_HEAP)
    spikes = np.flatnonzero(is_spike)
    return np.asarray(spikes[np.argsort(-mass[spikes].round(12), kind="stable")])


def _clearest_valley(values: Floats, rows: Floats) -> tuple[float, int]:
    """Return by how many standard errors the clearest valley shows, and the first index above it.

    Modes of very different widths show only in the logarithm of the distance from beyond an end.
    """
    if len(values) < 4 or rows.sum() < 2 * _FEWEST_BESIDE_VALLEY:
        return 0.0, 0
    values = values / np.abs(values).max()  # whose differences cannot overflow
    with np.errstate(all="ignore"):
        from_below = np.log1p((values - values[1]) / (2 * (values[1] - values[0])))
        from_above = -np.log1p((values[-2] - values) / (2 * (values[-1] - values[-2])))
    return max(_valley_on_scale(scale, rows) for scale in (values, from_below, from_above))


def _valley_on_scale(positions: Floats, rows: Floats) -> tuple[float, int]:
    """Compare the rows around each of some gaps with the densities of the two sides' middle halves.

    With one mode, the density at any point is at least the lower of those two.
    """
    if not np.isfinite(positions).all():
        return 0.0, 0
    up_to, gaps = rows.cumsum(), np.diff(positions)
    total = up_to[-1]
    # The CDF runs through the middle of each step, and on to half a gap beyond the outer ones.
    knots = np.r_[positions[0] - gaps[0] / 2, positions, positions[-1] + gaps[-1] / 2]
    cdf = np.r_[0, up_to - rows / 2, total]
    # Try the widest gap in each of some runs of about equally many rows.
    firsts = np.unique(np.searchsorted(up_to, np.arange(_PLACES_TRIED) / _PLACES_TRIED * total))
    runs = itertools.pairwise([*firsts[firsts < len(gaps)], len(gaps)])
    place = np.array([start + gaps[start:stop].argmax() for start, stop in runs], np.intp)
    place = place[np.minimum(up_to[place], total - up_to[place]) >= _FEWEST_BESIDE_VALLEY]
    sides = np.array([up_to[place], total - up_to[place]])
    before = np.array([0 * sides[0], sides[0]])
    first, median, third = (np.interp(before + q * sides, cdf, knots) for q in (0.25, 0.5, 0.75))
    with np.errstate(all="ignore"):  # where rounding leaves no width, there is no valley
        middle, widths = positions[place] + gaps[place] / 2, third - first
        # A window that is narrow beside either side would find the gaps between round numbers.
        half_window = np.max([widths.min(axis=0), widths.max(axis=0) / 4, gaps[place]], axis=0) / 2
        window = np.clip([middle - half_window, middle + half_window], *median)
        found = np.ptp(np.interp(window, knots, cdf), axis=0)
        # A narrow side may be a mere heap, so it counts by its rows, unless it stands far apart.
        is_apart = gaps[place] >= widths.max(axis=0)
        most = np.maximum(is_apart * gaps[place] / (_FAR_APART * widths), 1)
        expected = (sides / 2 * np.minimum(np.ptp(window, axis=0) / widths, most)).min(axis=0)
        clarity = np.nan_to_num(2 * (np.sqrt(expected) - np.sqrt(found)), posinf=0)
    clarity *= found < _VALLEY_DEPTH * expected
    return max(zip(clarity.tolist(), (place + 1).tolist(), strict=True), default=(0.0, 0))
