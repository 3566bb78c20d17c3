"""The keywords of ``LGBMClassifier.fit`` that not every model can honour."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import NamedTuple, ParamSpec, TypeAlias, TypeVar

from .._common.options import TAKEN_BY, not_taken, our_class_name, those_given
from .._loss.likelihood import METRIC_NAME
from .._models.score import Score
from .._probabilities.rank_metrics import metric_name
from .._training.binned_rows import BinnedRows
from .._training.plan import Callback, MetricResult

MetricFunction: TypeAlias = Callable[..., MetricResult | list[MetricResult]]
EvalMetric: TypeAlias = str | MetricFunction | Sequence[str | MetricFunction] | None
P = ParamSpec("P")
T = TypeVar("T")


def ignoring_unset(method: Callable[P, T]) -> Callable[P, T]:
    """Let a method be called with any keyword whose value is None, as generic wrappers do."""
    known = inspect.signature(method).parameters

    @functools.wraps(method)
    def call(*args: P.args, **keywords: P.kwargs) -> T:
        for name in sorted(keywords.keys() - known.keys()):
            if keywords.pop(name) is None:
                continue
            if name in TAKEN_BY and our_class_name(args[0]) not in TAKEN_BY[name]:
                raise not_taken(args[0], name)
            called = f"{type(args[0]).__name__}.{method.__name__}".removesuffix(".__init__")
            raise TypeError(f"{called} does not take {name}: remove it.")
        return method(*args, **keywords)

    return call


def is_log_loss(metric: str | MetricFunction) -> bool:
    """Return whether an ``eval_metric`` is one of the names of the log loss."""
    return isinstance(metric, str) and metric_name(metric) == METRIC_NAME


class FitKeywords(NamedTuple):
    """The arguments of ``fit`` that follow or continue a training."""

    eval_names: list[str] | None = None
    eval_metric: EvalMetric = None
    callbacks: Sequence[Callback] | None = None
    init_model: Score | None = None
    is_tracked: bool = True  # as in `Plan`; False for a part of a blend
    binned: BinnedRows | None = None  # which the parts of a blend share

    @property
    def metrics(self) -> list[str | MetricFunction]:
        """`eval_metric` as a list."""
        given = self.eval_metric
        return [given] if isinstance(given, str) or callable(given) else list(given or ())

    @property
    def given(self) -> list[str]:
        """The names of those that ask for something. Every model stops on the log loss anyway."""
        return those_given(
            eval_names=self.eval_names is not None,
            eval_metric=not all(map(is_log_loss, self.metrics)),
            callbacks=self.callbacks is not None,
            init_model=self.init_model,
        )
