"""The keywords with which ``predict`` and ``predict_contrib`` are asked for other results."""

import numbers
from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._common.array_types import Array, Floats
from .._common.options import those_given
from .._inference.batches import Batch, Batches
from .._inference.contributions import Output, contributions
from .._inference.distributions import check_clip, distributions_of, means_of, sizes_of
from .._models.model import Score
from .._models.numeric import NumericModel
from .._outcomes.levels import Levels
from .._outcomes.numeric_labels import epsilon_of
from .._outcomes.queries import NO_CLIP, Queries
from .._tables.cells import is_missing
from .._tables.tables import TableLike, dense, to_matrix
from .._tables.vectors import as_numbers
from .estimator import Estimator, batches_for
from .parameters import check_taken

OutputName: TypeAlias = Literal["latent", "mean", "cdf"] | None

NO_KEYWORDS = False, 0, None, False, False


def predict_as_asked(
    estimator: Estimator,
    X: TableLike,
    init_score: ArrayLike | None,
    keywords: tuple[bool, int, int | None, bool, bool],
    from_proba: Callable[[Floats], Array],
) -> Array:
    """Return scores, leaves or SHAP values if the keywords ask for those, or else `from_proba`."""
    raw_score, start, count, pred_leaf, pred_contrib = keywords
    # A count below 1 means all trees. One that is not a number is refused further on.
    is_cut = count is not None and not (isinstance(count, numbers.Real) and count < 1)
    given = those_given(
        raw_score=raw_score, start_iteration=start, num_iteration=is_cut, pred_leaf=pred_leaf
    )
    check_taken(estimator, given)
    batches = batches_for(estimator, X, init_score)
    if not (start or pred_leaf or pred_contrib):
        batches = batches.with_first_trees(count if is_cut else None)
        return batches.collect(
            Batch.main_score if raw_score else lambda one: from_proba(one.proba())
        )
    if (score := batches.model.main) is None:
        return dense(contributions(batches, output=means_of))
    trees = _range_of_trees(batches, score, start, count)
    if pred_contrib and not pred_leaf:
        return dense(contributions(batches, trees=trees))
    if not (pred_leaf or raw_score):
        raise ValueError(
            "start_iteration leaves out trees that the thresholds rely on, so its "
            "probabilities have no ordinal meaning: add raw_score=True, or remove it."
        )

    def leaves_or_sums(batch: Batch) -> Array:
        matrix = to_matrix(batch.data)
        if pred_leaf:
            return score.trees.leaves(matrix, batch.threads, trees)
        sums = score.trees.score(matrix, batch.threads, trees)
        return sums if batch.offset is None else sums + batch.offset

    return batches.collect(leaves_or_sums)


def _range_of_trees(batches: Batches, score: Score, start: int, count: int | None) -> range:
    if not (isinstance(start, int | np.integer) and 0 <= start < score.tree_count):
        raise ValueError(
            f"start_iteration={start!r} is not valid: give a whole number from 0 to "
            f"{score.tree_count - 1}."
        )
    return range(start, score.tree_count)[: batches.with_first_trees(count).tree_count]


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
