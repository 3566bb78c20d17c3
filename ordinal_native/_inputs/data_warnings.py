"""Warnings about input that is read rightly, but limits what any model can learn from it."""

import numpy as np

from .._common.array_types import Array
from .._common.communicator import ONE_MACHINE, Communicator
from .._common.messages import warn

# Held-out rows past the training range: so many, and such a share, are rarely due to chance.
_FEWEST_PAST_RANGE, _SHARE_PAST_RANGE = 5, 0.1


def warn_of_uneven_weights(
    weight: Array, name: str, communicator: Communicator = ONE_MACHINE
) -> None:
    """Warn if a few weights are so large that the effective number of rows is tiny."""
    largest = communicator.extremes(weight)[1]
    share = weight / np.float64(largest)
    sums = share.sum(), np.square(share).sum(), np.count_nonzero(weight), len(weight)
    total, squares, positive, rows = communicator.total(sums)
    if (effective := total**2 / squares) < min(positive / 20, 50):
        where = f" at row {weight.argmax()}" if communicator.size == 1 else ""
        warn(
            f"{name} is {largest:g}{where}, and so uneven that "
            f"{rows:.0f} rows count as about {effective:.0f}. Correct or cap the largest."
        )


def warn_if_past_range(
    bounds: tuple[Array, Array],
    known: tuple[float, float],
    name: str,
    is_ratio: bool,
    communicator: Communicator = ONE_MACHINE,
) -> None:
    """Warn if many held-out outcomes, given by their bounds, lie outside the `known` range."""
    is_past = (bounds[0] > known[1]) | (bounds[1] < known[0])
    past, rows = communicator.total([is_past.sum(), len(is_past)])
    if past >= max(_FEWEST_PAST_RANGE, _SHARE_PAST_RANGE * rows):
        what, which = ("ratios", "better than this one") if is_ratio else ("outcomes", "well")
        warn(
            f"{past / rows:.0%} of the {what} of {name} lie past the range of the other rows, "
            f"which predicted {what} never leave. Give relative_to= a column that follows y "
            f"{which}, such as an earlier value or an exposure."
        )
