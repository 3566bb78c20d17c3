"""The arguments `output` and `at` of ``predict_contrib``, which say what is to be explained."""

from typing import Any, Literal, TypeAlias

import numpy as np

from .._inputs.arrays import as_numbers
from .._inputs.bins import Bins
from .._inputs.cells import is_missing
from .._inputs.levels import Levels
from .._models.batches import Batch
from .._models.model import Model
from .._models.score import Score
from .._models.secant_slopes import Output

OutputName: TypeAlias = Literal["latent", "mean", "cdf"] | None


def read_output(output: OutputName, at: Any, model: Model) -> Output | None:
    """Check the arguments. Return the function of a batch that they name; None for the score."""
    if output is None:
        output = "latent" if isinstance(model, Score) else "mean"
    if not (isinstance(output, str) and output in ("latent", "mean", "cdf")):
        raise ValueError(f"output={output!r} is unknown: use 'latent', 'mean', or 'cdf' with at=.")
    if output == "latent" and model.main is None:
        raise ValueError("output='latent' needs a main score, which this model lacks: use 'mean'.")
    if output != "cdf":
        if at is not None:
            raise ValueError(f"at={at!r} has no meaning here: add output='cdf', or remove it.")
        return None if output == "latent" else Batch.means
    levels = model.levels
    is_numeric = isinstance(levels, Bins)
    try:
        if np.ndim(at) == 0 and not is_missing(at):
            return _cdf_at_value(at) if is_numeric else _cdf_at_level(at, levels)
    except (TypeError, ValueError, OverflowError):
        pass
    wanted = "number in the units of y" if is_numeric else f"of the levels {levels}"
    raise ValueError(f"at={at!r} is not valid: output='cdf' explains P(y <= at), for one {wanted}.")


def _cdf_at_value(value: Any) -> Output:
    point = as_numbers([value], "at")
    if np.isnan(point[0]):
        raise ValueError
    return lambda batch: batch.distributions().cdf(point)[:, 0]


def _cdf_at_level(level: Any, levels: Levels) -> Output:
    rank = int(levels.ranks([level])[0])
    return lambda batch: 1 - batch.proba()[:, rank + 1 :].sum(axis=1)
