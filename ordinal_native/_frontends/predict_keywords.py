"""The keywords of ``LGBMClassifier.predict``, which ask for some trees or for other results."""

import numbers
from collections.abc import Callable

from numpy.typing import ArrayLike

from .._common.array_types import Array, Floats
from .._common.options import those_given
from .._inference.batches import Batch, Batches
from .._inference.contributions import contributions
from .._inference.distributions import means_of
from .._models.model import Score
from .._tables.tables import TableLike, dense, to_matrix
from .estimator import Estimator, batches_for
from .parameters import check_taken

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
    if not 0 <= start < score.tree_count:
        raise ValueError(
            f"start_iteration={start} is out of range: give 0 to {score.tree_count - 1}."
        )
    return range(start, score.tree_count)[: batches.with_first_trees(count).tree_count]
