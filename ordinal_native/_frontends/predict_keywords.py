"""x"""

from collections.abc import Callable
from typing import NamedTuple

from numpy.typing import ArrayLike

from .._common.array_types import Array, Floats
from .._common.messages import warn
from .._inputs.tables import Table, dense, to_matrix
from .._models.contributions import contributions, of_score
from .._models.models import Model, Score
from .booster import predict_score, tree_limit
from .fit_keywords import needs_one_score


class Options(NamedTuple):
    """The keywords of a prediction."""

    raw_score: bool = False
    start_iteration: int = 0
    num_iteration: int | None = None
    pred_leaf: bool = False
    pred_contrib: bool = False
    init_score: ArrayLike | None = None

    def predict(
        self, model: Model, table: Table, threads: int | None, finish: Callable[[Floats], Array]
    ) -> Array:
        """What they ask for; by default, what `finish` makes of probabilities in rank order."""
        if isinstance(model, Score):
            return self._with_one_score(model, table, threads, finish)
        is_cut = (self.num_iteration or 0) > 0  # as in LightGBM, any other count means all
        given = [self.raw_score, self.start_iteration, is_cut, self.pred_leaf]
        if any(given) or self.init_score is not None:
            names = (name for name, value in zip(self._fields, given, strict=False) if value)
            raise needs_one_score(next(names, "init_score"))
        if self.pred_contrib:
            return dense(contributions(model, model.features.encode(table), threads))
        return model.predict(table, threads, lambda rows, _: finish(model.combine(rows, threads)))

    def _with_one_score(
        self,
        model: Score,
        table: Table,
        threads: int | None,
        finish: Callable[[Floats], Array],
    ) -> Array:
        offset = self.init_score
        if offset is None and model.needs_offset:
            offset = 0  # as LightGBM has it
            if not (self.raw_score or self.pred_leaf or self.pred_contrib):
                warn(
                    "This model was fitted with init_score, which these predictions leave out. "
                    "Give predict or predict_proba the rows' init_score=, or 0 for none."
                )
        if not (self.start_iteration or self.pred_leaf or self.pred_contrib):
            last = None if self.raw_score else finish
            return predict_score(model, table, threads, self.num_iteration, offset, last)
        if not 0 <= self.start_iteration < model.tree_count:
            raise ValueError(
                f"start_iteration={self.start_iteration} is none of the {model.tree_count} trees: "
                "give a smaller one."
            )
        count = tree_limit(model, self.num_iteration) or model.tree_count
        trees = range(model.tree_count)[self.start_iteration :][:count]
        data = model.features.encode(table)
        if self.pred_leaf:
            return model.trees.leaves(to_matrix(data), threads, trees)
        if self.pred_contrib:
            return dense(of_score(model, data, threads, trees))
        if not self.raw_score:
            raise ValueError(
                "start_iteration leaves out trees that the thresholds rely on, so its "
                "probabilities have no ordinal meaning: add raw_score=True, or remove it."
            )
        return model.trees.score(to_matrix(data), threads, trees)
