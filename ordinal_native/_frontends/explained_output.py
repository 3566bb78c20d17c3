"""The arguments `output` and `at` of ``predict_contrib``, which say what is to be explained."""

from typing import Any, Literal, TypeAlias

import numpy as np

from .._inference.batches import Batches
from .._inference.contributions import Output
from .._inference.distributions import check_clip, distributions_of, means_of, sizes_of
from .._models.model import Score
from .._models.numeric import NumericModel
from .._outcomes.levels import Levels
from .._outcomes.numeric_labels import epsilon_of
from .._outcomes.queries import NO_CLIP, Queries
from .._tables.cells import is_missing
from .._tables.vectors import as_numbers

OutputName: TypeAlias = Literal["latent", "mean", "cdf"] | None


def read_output(
    output: OutputName, at: Any, batches: Batches, clip: Queries = NO_CLIP
) -> Output | None:
    """Check the arguments. Return the function of a batch that they name; None for the score."""
    model = batches.model
    if output is None:
        output = "latent" if isinstance(model, Score) else "mean"
    if not (isinstance(output, str) and output in ("latent", "mean", "cdf")):
        raise ValueError(f"output={output!r} is unknown: use 'latent', 'mean', or 'cdf' with at=.")
    if output == "latent" and model.main is None:
        raise ValueError("output='latent' needs a main score, which this model lacks: use 'mean'.")
    if output != "cdf" and at is not None:
        raise ValueError(f"at={at!r} has no meaning here: add output='cdf', or remove it.")
    if output != "mean" and clip is not NO_CLIP:
        raise ValueError(f"clip has no meaning for output={output!r}: use 'mean', or remove it.")
    if output == "latent":
        return None
    if not isinstance(model, NumericModel):
        return means_of if output == "mean" else _cdf_at_level(at, model.levels)
    if output == "cdf":
        return _cdf_at_value(at, model, batches)
    check_clip(clip, batches)
    return lambda batch: distributions_of(batch).mean(clip.of_rows(batch.rows))


def _cdf_at_value(at: Any, model: NumericModel, batches: Batches) -> Output:
    try:
        point = as_numbers([at] if np.ndim(at) == 0 else np.nan, "at")
    except (TypeError, ValueError, OverflowError):
        point = np.array([np.nan])
    if np.isnan(point[0]):
        raise _invalid(at, "number in the units of y")
    epsilon = epsilon_of(at)
    if model.bins.is_open and np.isfinite(point[0]):
        sizes = sizes_of(batches)
        if np.any(model.bins.past_limits(point, sizes, epsilon)):
            lower, upper = model.limits(sizes).T
            known = f"number from {lower.max():g} to {upper.min():g}"
            raise _invalid(at, f"{known}, past which the training ranges are open")
    return lambda batch: distributions_of(batch).cdf_within_limits(point, epsilon)[:, 0]


def _cdf_at_level(at: Any, levels: Levels) -> Output:
    try:
        (rank,) = levels.ranks([at] if np.ndim(at) == 0 and not is_missing(at) else [])
    except (TypeError, ValueError, OverflowError):
        raise _invalid(at, f"of the levels {levels}") from None
    return lambda batch: 1 - batch.proba()[:, rank + 1 :].sum(axis=1)


def _invalid(at: Any, wanted: str) -> ValueError:
    return ValueError(
        f"at={at!r} is not valid: output='cdf' explains P(y <= at), for one {wanted}."
    )
