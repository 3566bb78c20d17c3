"""The kernels, for checked arrays. They check each row's values as they read it."""

from functools import cached_property
from typing import Literal, NamedTuple, NoReturn

import numpy as np

from .._common.array_types import FLOAT_TYPES, Array, Floats, Ranks
from .._inputs.arrays import check_finite, check_weight
from .._inputs.levels import Levels
from .._native import runtime
from .._native.buffers import PairPool
from .classes import Classes
from .links import Link

METRIC_NAME = "ordinal_log_loss"
# Hessians that underflow to 0 would give LightGBM an empty model or unbounded leaves.
MIN_HESS = 1e-16
_LABEL_TYPES = (*FLOAT_TYPES, np.int64, np.int32)

Task = Literal["nll", "proba", "log_proba", "float32", "float64"]


class Labels(NamedTuple):
    """Labels and weights as the kernels read them."""

    values: Array
    weight: Array | None = None
    levels: Levels | None = None  # None where the values are ranks
    search: tuple[Floats, Array] | None = None  # for levels that are not consecutive integers
    classes: Classes | None = None  # where the values are places among these, and not levels

    @property
    def ends(self) -> Ranks | None:
        """Those of the classes."""
        return None if self.classes is None else self.classes.ends

    @classmethod
    def of_ranks(
        cls,
        rank: Ranks,
        weight: Array | None,
        levels: int,
        top: Ranks | None,
        group: Ranks | None = None,
    ) -> "Labels":
        """For rows that may be ranges from `rank` to `top`, and may have groups."""
        if top is None and group is None:
            return cls(rank, weight)
        classes, place = Classes.among(
            np.zeros_like(rank) if group is None else group,
            rank,
            rank if top is None else top,
            levels,
        )
        return cls(place, weight, classes=classes)

    @classmethod
    def of(cls, labels: Array, weight: Array | None, levels: Levels) -> "Labels":
        """Numbers stay as they are, which saves a pass over them. Other labels become ranks."""
        if not (levels.numeric and labels.dtype in _LABEL_TYPES):
            return cls(levels.ranks(labels), weight)
        search = levels.search_table(labels.dtype) if levels.first is None else None
        return cls(np.require(labels, requirements=["C", "A"]), weight, levels, search)


class Derivatives(NamedTuple):
    """Of each row's loss in its score."""

    grad: Array
    hess: Array
    sums: Floats  # for each class, those that src/simd/block.h describes; empty unless asked for


class Likelihood:
    """A link, ready to be evaluated at any thresholds."""

    def __init__(self, link: Link, threads: int | None, min_hess: float = MIN_HESS) -> None:
        self.link, self.threads, self._min_hess = link, threads, min_hess

    @cached_property
    def _pool(self) -> PairPool:
        return PairPool()

    def nll(self, thresholds: Floats, score: Floats, labels: Labels) -> Floats:
        """Each row's loss, times its weight."""
        losses = np.empty(len(score))
        self._evaluate("nll", thresholds, (losses,), score, labels)
        return losses

    def mean_nll(self, thresholds: Floats, score: Floats, labels: Labels) -> float:
        """The weighted mean loss."""
        total = len(score) if labels.weight is None else labels.weight.sum(dtype=np.float64)
        losses = self.nll(thresholds, score, labels)
        with np.errstate(over="ignore"):
            return float(np.add.reduce(losses) / total)

    def derivatives(
        self,
        thresholds: Floats,
        score: Floats,
        labels: Labels,
        dtype: Literal["float32", "float64"] = "float64",
        with_sums: bool = False,
    ) -> Derivatives:
        """The true derivatives."""
        out = self._pool.take(len(score), dtype)
        return Derivatives(*out, self._evaluate(dtype, thresholds, out, score, labels, with_sums))

    def objective(
        self, thresholds: Floats, score: Floats, labels: Labels, with_sums: bool = False
    ) -> Derivatives:
        """For training: finite float32 gradients, and a curvature that is positive."""
        out, floors = (
            self._pool.take(len(score), "float32"),
            (self._min_hess, self.link.hess_per_grad),
        )
        sums = self._evaluate("float32", thresholds, out, score, labels, with_sums, floors)
        return Derivatives(*out, sums)

    def proba(self, thresholds: Floats, score: Floats, logarithm: bool = False) -> Floats:
        """Shape (n, K), lowest level first."""
        values = np.empty((len(score), len(thresholds) + 1))
        self._evaluate("log_proba" if logarithm else "proba", thresholds, (values,), score, None)
        return values

    def proba_by_group(self, table: Floats, score: Floats, group: Ranks) -> Floats:
        """`proba`, where each row has the thresholds ``table[group]``."""
        levels, (present, place) = table.shape[1] + 1, np.unique(group, return_inverse=True)
        own, rank = np.divmod(np.arange(len(present) * levels), levels)
        every = (place[:, None] * levels + np.arange(levels)).ravel()
        labels = Labels(every, classes=Classes.of(own, rank, rank, levels))
        losses = self.nll(table[present].ravel(), score.repeat(levels), labels)
        return np.exp(-losses).reshape(-1, levels)

    def _evaluate(
        self,
        task: Task,
        thresholds: Floats,
        out: tuple[Array, ...],
        score: Floats,
        labels: Labels | None,
        with_sums: bool = False,
        floors: tuple[float, float] = (-np.inf, 0),
    ) -> Floats:
        values, weight, levels, search, classes = labels or (None, None, None, None, None)
        sums, invalid = runtime.kernels.evaluate(
            task,
            self.link.code,
            thresholds,
            None if classes is None else classes.ends,
            out,
            score,
            values,
            weight,
            0 if levels is None else levels.first or 0,
            search,
            floors,
            with_sums,
            self.link.cells_per_unit,
            runtime.SIMD,
            runtime.thread_count(self.threads),
        )
        if invalid >= 0:
            _explain(score, labels, len(thresholds) + 1, invalid)
        return sums


def _explain(score: Floats, labels: Labels | None, classes: int, row: int) -> NoReturn:
    """Raise the error for a row that the kernels refused."""
    check_finite(score, "score")
    assert labels is not None  # only a score can be wrong without them
    if labels.weight is not None:
        check_weight(labels.weight, "weight")
    raise (labels.levels or Levels(range(classes))).unknown("y", row, labels.values[row])
