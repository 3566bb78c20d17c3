"""Warnings about input that is read rightly, but limits what any model can learn from it."""

import numpy as np

from .._common.array_types import Array
from .._common.messages import warn

# Held-out rows past the training range: so many, and such a share, are rarely due to chance.
_FEWEST_PAST_RANGE, _SHARE_PAST_RANGE = 5, 0.1


def warn_of_uneven_weights(weight: Array, name: str) -> None:
    """Warn if a few weights are so large that the effective number of rows is tiny."""
    share = weight / np.float64(weight.max())
    effective = share.sum() ** 2 / np.square(share).sum()
    if effective < min(np.count_nonzero(weight) / 20, 50):
        warn(
            f"{name} is {weight.max():g} at row {weight.argmax()}, and so uneven that "
            f"{len(weight)} rows count as about {effective:.0f}. Correct or cap the largest."
        )


def warn_if_past_range(
    bounds: tuple[Array, Array], known: tuple[float, float], name: str, is_ratio: bool
) -> None:
    """Warn if many held-out outcomes, given by their bounds, lie outside the `known` range."""
    is_past = (bounds[0] > known[1]) | (bounds[1] < known[0])
    if is_past.sum() >= max(_FEWEST_PAST_RANGE, _SHARE_PAST_RANGE * len(is_past)):
        what, which = ("ratios", "better than this one") if is_ratio else ("outcomes", "well")
        warn(
            f"{is_past.mean():.0%} of the {what} of {name} lie past the range of the other rows, "
            f"which predicted {what} never leave. Give relative_to= a column that follows y "
            f"{which}, such as an earlier value or an exposure."
        )
