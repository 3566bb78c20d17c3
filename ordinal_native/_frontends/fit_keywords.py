"""The keywords of ``LGBMClassifier.fit`` that not every model can honour."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from .._common.options import those_given
from .._loss.likelihood import METRIC_NAME
from .._models.model import Score
from .._probabilities.rank_metrics import metric_name
from .._training.binned_rows import BinnedRows
from .._training.plan import Callback, MetricResult

MetricFunction: TypeAlias = Callable[..., MetricResult | list[MetricResult]]
EvalMetric: TypeAlias = str | MetricFunction | Sequence[str | MetricFunction] | None


def is_log_loss(metric: str | MetricFunction) -> bool:
    """Return whether an ``eval_metric`` is one of the names of the log loss."""
    return isinstance(metric, str) and metric_name(metric) == METRIC_NAME


class FitKeywords(NamedTuple):
    """The arguments of ``fit`` that follow or continue a training."""

    eval_names: list[str] | None = None
    eval_metric: EvalMetric = None
    callbacks: Sequence[Callback] | None = None
    init_model: Score | None = None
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
