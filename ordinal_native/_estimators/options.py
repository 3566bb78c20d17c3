"""The keywords of ``LGBMClassifier.fit`` and ``predict`` that not every model can honour."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import NamedTuple, ParamSpec, TypeAlias, TypeVar

from numpy.typing import ArrayLike

from .._boosting.booster import predict_score, tree_limit
from .._boosting.contributions import contributions, of_score
from .._boosting.guard import Trial
from .._boosting.learner import Evaluation
from .._boosting.models import Model, ScoreModel
from .._boosting.training import Callback
from .._inputs.arrays import Array, Floats
from .._inputs.tables import Table, dense, to_matrix
from .._inputs.warn import warn

MetricFunction: TypeAlias = Callable[..., Evaluation | list[Evaluation]]
EvalMetric: TypeAlias = str | MetricFunction | Sequence[str | MetricFunction] | None
P = ParamSpec("P")
T = TypeVar("T")


def ignoring_unset(method: Callable[P, T]) -> Callable[P, T]:
    """Let ``fit`` be called with any keyword whose value is None, as generic wrappers do."""
    known = inspect.signature(method).parameters

    @functools.wraps(method)
    def call(*args: P.args, **keywords: P.kwargs) -> T:
        for name in sorted(keywords.keys() - known.keys()):
            if keywords.pop(name) is not None:
                raise TypeError(f"{type(args[0]).__name__}.fit does not take {name}: remove it.")
        return method(*args, **keywords)

    return call


def needs_one_score(name: str) -> TypeError:
    """The error for an argument of a model with several."""
    return TypeError(
        f"{name} is about a single score and its rounds, so it has no meaning for a model with "
        "several: remove it, or use LGBMOrdinalClassifier."
    )


class Watch(NamedTuple):
    """The arguments of ``fit`` that follow or continue a training."""

    eval_names: list[str] | None = None
    eval_metric: EvalMetric = None
    callbacks: Sequence[Callback] | None = None
    init_model: ScoreModel | None = None
    on_trial: Callable[[Trial], object] = Trial.warn_if_poor
    is_part: bool = False  # of a larger model

    @property
    def metrics(self) -> list[str | MetricFunction]:
        """`eval_metric` as a list."""
        given = self.eval_metric
        return [given] if isinstance(given, str) or callable(given) else list(given or ())

    def refuse(self, *names: str) -> None:
        """For a model with several scores."""
        for name in names:
            if getattr(self, name) is not None:
                raise needs_one_score(name)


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
        if isinstance(model, ScoreModel):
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
        model: ScoreModel,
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
