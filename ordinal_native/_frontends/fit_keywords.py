"""The keywords of ``LGBMClassifier.fit`` and ``predict`` that not every model can honour."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import NamedTuple, ParamSpec, TypeAlias, TypeVar

from .._models.models import Score
from .._training.baseline_check import BaselineCheck
from .._training.boosting import Callback
from .._training.objective import Evaluation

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
    init_model: Score | None = None
    on_trial: Callable[[BaselineCheck], object] = BaselineCheck.warn_if_poor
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
