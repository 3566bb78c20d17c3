"""The regressor's model: a mixture that gives each level's probability, and the levels' values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from .._common.array_types import Array, Floats, Record
from .._outcomes.bins import Bins
from .._outcomes.levels import Levels
from .._outcomes.queries import Queries
from .._tables.features import Features
from .model import Model, Score

# With less probability than this in an open level, a mean treats it as lying at the finite bound.
_NEGLIGIBLE_OPEN_MASS = 0.01


@dataclass(frozen=True, eq=False)
class NumericModel(Model):
    """A distribution in the units of y for each row."""

    kind = "numeric"

    mixture: Model
    bins: Bins
    # The training rows' mean probability of an open first level, and of an open last one.
    open_mass: tuple[float, float] = (0.0, 0.0)

    @classmethod
    def of(cls, mixture: Model, bins: Bins, level_mass: Floats | None = None) -> Self:
        """Join a model of the levels and their values. Open levels need all the `level_mass`."""
        below, above = (0, 0) if level_mass is None else level_mass[[0, -1]]
        below, above = np.where(np.isfinite(bins.limits), [below, above], 0.0).tolist()
        return cls(mixture.levels, mixture.features, mixture, bins, (below, above))

    @property
    def main(self) -> Score | None:
        """The mixture's main score."""
        return self.mixture.main

    @property
    def scores_in_use(self) -> list[Score]:
        """Those of the mixture."""
        return self.mixture.scores_in_use

    @property
    def direct_column(self) -> int | None:
        """The column of sizes, if there is one."""
        return None if self.bins.relative_to is None else self.bins.relative_to.column

    @cached_property
    def needs_clip(self) -> tuple[bool, bool]:
        """Whether so much probability is open below, and above, that a mean needs a bound there."""
        below, above = self.open_mass
        return below > _NEGLIGIBLE_OPEN_MASS, above > _NEGLIGIBLE_OPEN_MASS

    def named_parts(self) -> Sequence[tuple[object, Model]]:
        """List the mixture."""
        return [("mixture", self.mixture)]

    def limits(self, sizes: Array | None) -> Floats:
        """Return the `limits` of the bins in the units of y, with shape (1, 2) or (n, 2)."""
        limits, relative_to = np.array([self.bins.limits]), self.bins.relative_to
        if relative_to is None or sizes is None:
            return limits
        return np.asarray(limits * relative_to.scales(sizes)[:, None])

    def check_clip(self, clip: Queries, sizes: Array | None) -> None:
        """Refuse bounds that leave the mean unknown at these sizes, or without sizes at all."""
        if not any(self.needs_clip):
            return
        bounds, of_rows = clip.numbers.reshape(-1, 2), None if sizes is None else sizes[:, None]
        if sizes is None and self.bins.relative_to is not None:  # any bound suits some sizes
            is_past = np.isinf(bounds)
        else:
            below, above = self.bins.past_limits(bounds, of_rows, clip.epsilon)
            is_past = np.column_stack([below[:, 0], above[:, 1]])
        if (sides := np.flatnonzero(is_past.any(axis=0) & np.array(self.needs_clip))).size:
            raise self._unknown_mean_error(int(sides[0]), sizes)

    def _unknown_mean_error(self, side: int, sizes: Array | None) -> ValueError:
        lower, upper = self.limits(sizes).T
        limits = float(lower.max()), float(upper.min())
        low, high = (
            x if is_needed else None for x, is_needed in zip(limits, self.needs_clip, strict=True)
        )
        where, which = f"{limits[side]:g}", ""
        if self.bins.relative_to is not None and self.bins.relative_to.divides_all:
            where = f"{self.bins.limits[side]!r} times a row's size"
            which = " for a size of 1" if sizes is None else " for all these rows"
        return ValueError(
            f"The mean is unknown: {self.open_mass[side]:.1%} of the training rows' probability "
            f"lies somewhere {('below', 'above')[side]} {where}, where their ranges are open. Give "
            f"clip=({low!r}, {high!r}){which}, or narrower bounds, for the mean of y clipped to "
            "those. If y cannot pass some value, fit with that as the ranges' end."
        )

    def record(self, places: Mapping[Model, int]) -> Record:
        """Return the mixture's place, the levels' values and the open mass."""
        bins, mass = self.bins.record(), list(self.open_mass)
        return {"mixture": places[self.mixture], "bins": bins, "open_shares": mass}

    @classmethod
    def from_record(
        cls, record: Record, models: Sequence[Model], levels: Levels, features: Features
    ) -> Self:
        """Rebuild the model from its `record`."""
        mixture, (below, above) = models[record["mixture"]], record["open_shares"]
        return cls(levels, features, mixture, Bins(**record["bins"]), (below, above))
