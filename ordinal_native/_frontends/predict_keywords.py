"""The keywords of ``LGBMClassifier.predict``, which ask for some trees or for other results."""

import numbers
from collections.abc import Callable
from typing import NamedTuple

from numpy.typing import ArrayLike

from .._common.array_types import Array, Floats
from .._common.options import check_taken, those_given
from .._inputs.tables import TableLike, dense, to_matrix
from .._models.batches import Batch, Batches
from .._models.contributions import contributions
from .._models.score import Score
from .estimator import Estimator, batches_for


class PredictKeywords(NamedTuple):
    """The keywords of a classifier's prediction."""

    raw_score: bool = False
    start_iteration: int = 0
    num_iteration: int | None = None
    pred_leaf: bool = False
    pred_contrib: bool = False
    init_score: ArrayLike | None = None

    def predict(
        self, estimator: Estimator, X: TableLike, from_proba: Callable[[Floats], Array]
    ) -> Array:
        """Return scores, leaves or SHAP values if asked; else `from_proba` of the probabilities."""
        count = self.num_iteration
        # A count below 1 means all trees. One that is not a number is refused further on.
        is_cut = count is not None and not (isinstance(count, numbers.Real) and count < 1)
        asks_for_trees = self.raw_score or self.start_iteration or self.pred_leaf
        if asks_for_trees or is_cut:
            given = those_given(
                raw_score=self.raw_score,
                start_iteration=self.start_iteration,
                num_iteration=is_cut,
                pred_leaf=self.pred_leaf,
            )
            check_taken(estimator, given)
        batches = batches_for(estimator, X, self.init_score)
        if not (asks_for_trees or self.pred_contrib):
            if is_cut:
                batches = batches.with_first_trees(count)
            return batches.collect(lambda batch: from_proba(batch.proba()))
        main = batches.model.main
        if main is None:
            return dense(contributions(batches, output=Batch.means))
        if self.start_iteration or self.pred_leaf or self.pred_contrib:
            return self._from_range_of_trees(batches, main)
        return batches.with_first_trees(self.num_iteration).collect(Batch.main_score)

    def _from_range_of_trees(self, batches: Batches, score: Score) -> Array:
        """Return the leaves, the contributions or the sum of the trees from `start_iteration`."""
        if not 0 <= self.start_iteration < score.tree_count:
            raise ValueError(
                f"start_iteration={self.start_iteration} is none of the {score.tree_count} trees: "
                "give a smaller one."
            )
        count = batches.with_first_trees(self.num_iteration).tree_count
        trees = range(self.start_iteration, score.tree_count)[:count]
        if self.pred_contrib and not self.pred_leaf:
            return dense(contributions(batches, trees=trees))
        if not (self.pred_leaf or self.raw_score):
            raise ValueError(
                "start_iteration leaves out trees that the thresholds rely on, so its "
                "probabilities have no ordinal meaning: add raw_score=True, or remove it."
            )

        def leaves_or_sums(batch: Batch) -> Array:
            matrix = to_matrix(batch.data)
            if self.pred_leaf:
                return score.trees.leaves(matrix, batch.threads, trees)
            sums = score.trees.score(matrix, batch.threads, trees)
            return sums if batch.offset is None else sums + batch.offset

        return batches.collect(leaves_or_sums)
