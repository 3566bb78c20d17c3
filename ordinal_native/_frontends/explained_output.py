"""The arguments `output` and `at` of ``predict_contrib``, which say what is to be explained."""

from typing import Literal, TypeAlias

import numpy as np

from .._inputs.arrays import as_numbers
from .._inputs.bins import Bins
from .._inputs.levels import Levels
from .._models.batches import Batch
from .._models.secant_slopes import Output

OutputName: TypeAlias = Literal["mean", "cdf"] | None


def read_output(output: OutputName, at: object, levels: Levels) -> Output | None:
    """Check the arguments, and return the function of a batch that they name, if any."""
    if not (output is None or (isinstance(output, str) and output in ("mean", "cdf"))):
        raise ValueError(f"output={output!r} is unknown: use 'mean', 'cdf' with at=, or None.")
    if output != "cdf":
        if at is not None:
            raise ValueError(f"at={at!r} has no meaning here: add output='cdf', or remove it.")
        return None if output is None else Batch.means
    wanted = "number in the units of y" if isinstance(levels, Bins) else f"of the levels {levels}"
    error = ValueError(f"at={at!r} is not valid: output='cdf' explains P(y <= at), for one {wanted}.")
    if at is None or np.ndim(at):
        raise error
    try:
        point = as_numbers([at], "at") if isinstance(levels, Bins) else levels.ranks([at], "at")
    except (TypeError, ValueError):
        raise error from None
    if np.isnan(point[0]):
        raise error
    if isinstance(levels, Bins):
        return lambda batch: batch.distributions().cdf(point)[:, 0]
    return lambda batch: 1 - batch.proba()[:, point[0] + 1 :].sum(axis=1)
