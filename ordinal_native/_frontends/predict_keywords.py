"""The keywords of ``LGBMClassifier.predict``, which ask for some trees or for other results."""

from collections.abc import Callable
from typing import NamedTuple

from numpy.typing import ArrayLike

from .._common.array_types import Array, Floats
from .._common.messages import warn
from .._inputs.tables import dense, to_matrix
from .._models.batches import Batch, Batches
from .._models.contributions import contributions
from .._models.score import Score
from .fit_keywords import needs_one_score


class PredictKeywords(NamedTuple):
    """The keywords of a classifier's prediction."""

    raw_score: bool = False
    start_iteration: int = 0
    num_iteration: int | None = None
    pred_leaf: bool = False
    pred_contrib: bool = False
    init_score: ArrayLike | None = None

    def predict(self, batches: Batches, from_proba: Callable[[Floats], Array]) -> Array:
        """Return scores, leaves or SHAP values if asked; else `from_proba` of the probabilities."""
        main = batches.model.main
        if main is None:
            self._refuse_those_for_one_score()
            if self.pred_contrib:
                return dense(contributions(batches))
        elif self.start_iteration or self.pred_leaf or self.pred_contrib:
            return self._from_range_of_trees(batches, main)
        else:
            batches = batches.with_first_trees(self.num_iteration).with_offset(self.init_score)
            if self.raw_score:
                return batches.collect(Batch.main_score)
            if self.init_score is None and main.needs_offset:
                warn(
                    "This model was fitted with init_score, which these predictions leave out. "
                    "Give predict or predict_proba the rows' init_score=, or 0 for none."
                )
        return batches.collect(lambda batch: from_proba(batch.proba()))

    def _refuse_those_for_one_score(self) -> None:
        is_given = {
            "raw_score": self.raw_score,
            "start_iteration": self.start_iteration,
            "num_iteration": (self.num_iteration or 0) > 0,  # any other count means all trees
            "pred_leaf": self.pred_leaf,
            "init_score": self.init_score is not None,
        }
        for name, given in is_given.items():
            if given:
                raise needs_one_score(name)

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
        answer = score.trees.leaves if self.pred_leaf else score.trees.score
        return batches.collect(lambda batch: answer(to_matrix(batch.data), batch.threads, trees))
