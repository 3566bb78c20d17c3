"""The keywords of ``LGBMClassifier.fit`` that not every model can honour."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import NamedTuple, ParamSpec, TypeAlias, TypeVar

from .._inputs.problem import Problem
from .._models.score import Score
from .._training.plan import Callback, MetricResult

MetricFunction: TypeAlias = Callable[..., MetricResult | list[MetricResult]]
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
    """Return the error for an argument that a model with several scores cannot honour."""
    return TypeError(
        f"{name} is about a single score and its rounds, so it has no meaning for a model with "
        "several: remove it, or use LGBMOrdinalClassifier."
    )


class FitKeywords(NamedTuple):
    """The arguments of ``fit`` that follow or continue a training."""

    eval_names: list[str] | None = None
    eval_metric: EvalMetric = None
    callbacks: Sequence[Callback] | None = None
    init_model: Score | None = None
    is_tracked: bool = True  # as in `Plan`; False for a part of a blend

    @property
    def metrics(self) -> list[str | MetricFunction]:
        """`eval_metric` as a list."""
        given = self.eval_metric
        return [given] if isinstance(given, str) or callable(given) else list(given or ())

    def refuse(self, problem: Problem, *names: str) -> None:
        """Refuse these keywords, and the problem's offsets, for a model with several scores."""
        for name in names:
            if getattr(self, name) is not None:
                raise needs_one_score(name)
        if problem.train.target.offset is not None:
            raise needs_one_score("init_score")
