"""Call the kernels of the loss on arrays of the right types. They check each row's values."""

import collections
import weakref
from functools import cached_property
from typing import Literal, NamedTuple, NoReturn, Self

import numpy as np

from .._common.array_types import FLOAT_TYPES, Array, Floats, Ranks
from .._native import runtime
from .._outcomes.levels import Levels
from .._outcomes.target import Target
from .._tables.vectors import check_finite, check_weight
from .links import Link

OPEN = -1  # the index of an infinite bound, as in src/loss/classes.pxd

METRIC_NAME = "ordinal_log_loss"
# Hessians that underflow to 0 would give LightGBM an empty model or unbounded leaves.
MIN_HESS = 1e-16
# The Hessian in the log-scale can be negative. This floor limits a row's Newton step to 1.
_LOG_SCALE_HESS_PER_GRAD = 1.0
_LABEL_TYPES = (*FLOAT_TYPES, np.int64, np.int32)

Task = Literal["nll", "proba", "log_proba", "information", "float32", "float64"]

_CACHE_LINE = 64  # bytes; streaming stores write whole cache lines
# malloc recycles smaller blocks itself. Larger ones go back to the system, and getting their
# pages again, zeroed, costs half as much as computing the derivatives.
_RECYCLED_BYTES = 1 << 24
_FEW_ROWS = 1 << 14  # below this, aligning the arrays costs more than it saves


class Classes(NamedTuple):
    """The group, ranks and bounds of some classes, as arrays with one entry for each class.

    A class is a pair of thresholds: a level, a range of levels, or either of them in one group.
    With groups, the thresholds are the shared ones, as group 0, followed by those of each group.
    """

    group: Array
    lowest: Array  # rank
    highest: Array
    ends: Ranks  # shape (classes, 2): the indices of its lower and upper threshold, or OPEN
    level_count: int

    @classmethod
    def of(cls, group: Array, lowest: Array, highest: Array, level_count: int) -> Self:
        """Build the classes that span the ranks `lowest` to `highest`, each in its `group`."""
        first_threshold = group * (level_count - 1)
        lower = np.where(lowest == 0, OPEN, first_threshold + lowest - 1)
        upper = np.where(highest == level_count - 1, OPEN, first_threshold + highest)
        ends = np.column_stack([lower, upper]).astype(np.int32)
        return cls(group, lowest, highest, ends, level_count)

    @classmethod
    def among(
        cls, group: Array, lowest: Array, highest: Array, level_count: int
    ) -> tuple[Self, Ranks]:
        """Return the distinct classes of some rows, and each row's index among them."""
        keys = (group.astype(np.int64) * level_count + lowest) * level_count + highest
        distinct_keys = np.unique(keys)
        class_index = np.searchsorted(distinct_keys, keys).astype(np.int32)
        group_and_lowest, class_highest = np.divmod(distinct_keys, level_count)
        class_group, class_lowest = np.divmod(group_and_lowest, level_count)
        return cls.of(class_group, class_lowest, class_highest, level_count), class_index


class Labels(NamedTuple):
    """Labels and weights in the form that the kernels read.

    `values` holds one of three things: ranks; a user's numbers, if `levels` is given; or, for
    ranges and groups, each row's position in `classes`.
    """

    values: Array
    weight: Array | None = None
    levels: Levels | None = None
    search: tuple[Floats, Array] | None = None  # for levels that are not consecutive integers
    classes: Classes | None = None

    @property
    def ends(self) -> Ranks | None:
        """Each class's two thresholds, as in `Classes`; None where the classes are the levels."""
        return None if self.classes is None else self.classes.ends

    @classmethod
    def of_target(cls, target: Target, by_group: bool = False) -> "Labels":
        """Make the labels for the shared thresholds or, `by_group`, for a table of them."""
        group = target.group if by_group else None
        if group is None and not target.has_ranges:
            return cls(target.lowest, target.weight)
        if group is None:
            group = np.zeros_like(target.lowest)
        classes, position = Classes.among(group, target.lowest, target.highest, target.level_count)
        return cls(position, target.weight, classes=classes)

    @classmethod
    def of_values(cls, labels: Array, weight: Array | None, levels: Levels) -> "Labels":
        """Keep numeric labels as they are, which saves a pass, and turn others into ranks."""
        if not (levels.numeric and labels.dtype in _LABEL_TYPES):
            return cls(levels.ranks(labels), weight)
        search = levels.search_table(labels.dtype) if levels.first is None else None
        return cls(np.require(labels, requirements=["C", "A"]), weight, levels, search)

    def take(self, rows: slice) -> "Labels":
        """Return a contiguous copy of some rows' labels and weights."""
        weight = None if self.weight is None else self.weight[rows].copy()
        return self._replace(values=self.values[rows].copy(), weight=weight)


class Derivatives(NamedTuple):
    """The derivatives of each row's loss in its score, or in its log-scale."""

    grad: Array
    hess: Array
    sums: Floats  # the five sums of each class (see src/loss/block.h); empty unless asked for


class PairPool:
    """Hands out pairs of arrays, and reuses the memory of a large pair once nothing views it."""

    def __init__(self) -> None:
        self._spare: collections.deque[Array] = collections.deque(maxlen=1)

    def take(self, rows: int, dtype: str) -> tuple[Array, Array]:
        """Return two uninitialised, contiguous vectors. Long ones start on cache lines."""
        if rows < _FEW_ROWS:
            return np.empty(rows, dtype), np.empty(rows, dtype)
        size = rows * np.dtype(dtype).itemsize
        padded_size = size + -size % _CACHE_LINE
        memory = self._allocate(2 * padded_size + _CACHE_LINE)
        first = -memory.ctypes.data % _CACHE_LINE
        second = first + padded_size
        return memory[first : first + size].view(dtype), memory[second : second + size].view(dtype)

    def _allocate(self, size: int) -> Array:
        """Return `size` bytes. A large block returns to the pool when its last view is freed."""
        if size < _RECYCLED_BYTES:
            return np.empty(size, np.uint8)
        try:
            block = self._spare.pop()
        except IndexError:
            block = np.empty(0, np.uint8)
        if len(block) != size:
            block = np.empty(size, np.uint8)
        # Every view of `lease` keeps `lease` itself alive, because its base is not an array.
        lease = np.frombuffer(block.data, np.uint8)
        weakref.finalize(lease, self._spare.append, block)
        return lease


class Likelihood:
    """The loss of one link, to be evaluated at any thresholds.

    A row's `log_scale`, where one is given, is the logarithm of the scale of its noise.
    """

    def __init__(self, link: Link, threads: int | None, min_hess: float = MIN_HESS) -> None:
        self.link, self.threads, self._min_hess = link, threads, min_hess

    @cached_property
    def _pool(self) -> PairPool:
        return PairPool()

    def nll(
        self, thresholds: Floats, score: Floats, labels: Labels, log_scale: Floats | None = None
    ) -> Floats:
        """Return each row's negative log-likelihood, times its weight."""
        losses = np.empty(len(score))
        self._evaluate("nll", thresholds, (losses,), score, log_scale, labels)
        return losses

    def mean_nll(
        self, thresholds: Floats, score: Floats, labels: Labels, log_scale: Floats | None = None
    ) -> float:
        """Return the weighted mean of the rows' negative log-likelihoods."""
        total = runtime.kernels.total
        loss = total(self.nll(thresholds, score, labels, log_scale))
        return loss / (len(score) if labels.weight is None else total(labels.weight) or np.nan)

    def derivatives(
        self,
        thresholds: Floats,
        score: Floats,
        labels: Labels,
        dtype: Literal["float32", "float64"] = "float64",
        with_sums: bool = False,
        log_scale: Floats | None = None,
        in_log_scale: bool = False,
    ) -> Derivatives:
        """Return the true derivatives of `nll`, and `with_sums` what a Newton step needs."""
        out = self._pool.take(len(score), dtype)
        sums = self._evaluate(
            dtype, thresholds, out, score, log_scale, labels, with_sums, in_log_scale=in_log_scale
        )
        return Derivatives(*out, sums)

    def objective(self, thresholds: Floats, score: Floats, labels: Labels) -> Derivatives:
        """Return the gradient and the true Hessian as LightGBM needs them: finite and positive."""
        out = self._pool.take(len(score), "float32")
        floors = self._min_hess, self.link.hess_per_grad
        sums = self._evaluate("float32", thresholds, out, score, None, labels, floors=floors)
        return Derivatives(*out, sums)

    def training_objective(
        self,
        thresholds: Floats,
        score: Floats,
        labels: Labels,
        with_sums: bool = False,
        log_scale: Floats | None = None,
    ) -> Derivatives:
        """Return what our own training grows trees on: `objective`, with the Fisher information.

        LightGBM counts a leaf's rows by their Hessians, so it never splits off rows whose true
        Hessian is small, as that of a rare end level is. docs/maths.md lists the exceptions.
        """
        classes, link = labels.classes, self.link
        shared = thresholds if classes is None else thresholds[: classes.level_count - 1]
        # There the information is the true Hessian, and LightGBM's binary objective has no floor.
        is_binary = link.name == "logit" and len(shared) == 1 and log_scale is None
        least_per_grad = 0 if is_binary else link.training_hess_per_grad
        information = None
        if link.grows_on_information and log_scale is None and not is_binary:
            information = shared, None if classes is None else classes.lowest != classes.highest
        out, floors = self._pool.take(len(score), "float32"), (self._min_hess, least_per_grad)
        sums = self._evaluate(
            "float32", thresholds, out, score, log_scale, labels, with_sums, floors, information
        )
        return Derivatives(*out, sums)

    def information(self, thresholds: Floats, score: Floats) -> Floats:
        """Return the Fisher information at each score, of which training reads a table."""
        values = np.empty(len(score))
        self._evaluate("information", thresholds, (values,), score, None, None)
        return values

    def log_scale_objective(
        self, thresholds: Floats, score: Floats, labels: Labels, log_scale: Floats
    ) -> Derivatives:
        """Return derivatives to fit a tree of the log-scale to: finite and positive, in float32."""
        out = self._pool.take(len(score), "float32")
        floors = self._min_hess, _LOG_SCALE_HESS_PER_GRAD
        sums = self._evaluate(
            "float32", thresholds, out, score, log_scale, labels, floors=floors, in_log_scale=True
        )
        return Derivatives(*out, sums)

    def proba(
        self,
        thresholds: Floats,
        score: Floats,
        logarithm: bool = False,
        log_scale: Floats | None = None,
    ) -> Floats:
        """Return each row's probability of each level, or its logarithm, shape (n, K)."""
        values = np.empty((len(score), len(thresholds) + 1))
        self._evaluate(
            "log_proba" if logarithm else "proba", thresholds, (values,), score, log_scale, None
        )
        return values

    def proba_by_group(
        self, table: Floats, score: Floats, group: Ranks | None, log_scale: Floats | None = None
    ) -> Floats:
        """Return `proba` where row i has the thresholds ``table[group[i]]``, or else the first."""
        if group is None:
            return self.proba(table[0], score, log_scale=log_scale)
        # Each level of each group that occurs is a class, and each row is tried in K of them.
        level_count = table.shape[1] + 1
        present, place = np.unique(group, return_inverse=True)
        owner, rank = np.divmod(np.arange(len(present) * level_count), level_count)
        tried = (place[:, None] * level_count + np.arange(level_count)).ravel()
        labels = Labels(tried, classes=Classes.of(owner, rank, rank, level_count))
        log_scale = None if log_scale is None else log_scale.repeat(level_count)
        losses = self.nll(table[present].ravel(), score.repeat(level_count), labels, log_scale)
        return np.exp(-losses).reshape(-1, level_count)

    def _evaluate(
        self,
        task: Task,
        thresholds: Floats,
        out: tuple[Array, ...],
        score: Floats,
        log_scale: Floats | None,
        labels: Labels | None,
        with_sums: bool = False,
        floors: tuple[float, float] = (-np.inf, 0),
        information: tuple[Floats, Array | None] | None = None,
        in_log_scale: bool = False,
    ) -> Floats:
        values, weight, levels, search, classes = labels or (None, None, None, None, None)
        sums, invalid = runtime.kernels.evaluate(
            task,
            self.link.code,
            thresholds,
            None if classes is None else classes.ends,
            out,
            score,
            log_scale,
            in_log_scale,
            values,
            weight,
            0 if levels is None else levels.first or 0,
            search,
            floors,
            information,
            with_sums,
            self.link.cells_per_unit,
            runtime.simd_index(),
            runtime.thread_count(self.threads),
        )
        if invalid >= 0:
            if log_scale is not None:
                check_finite(log_scale, "log_scale")
            _refuse_row(score, labels, len(thresholds) + 1, invalid)
        return sums


def _refuse_row(score: Floats, labels: Labels | None, level_count: int, row: int) -> NoReturn:
    """Raise the error for a row that the kernels refused."""
    check_finite(score, "score")
    assert labels is not None  # only a score can be wrong without them
    if labels.weight is not None:
        check_weight(labels.weight, "weight")
    raise (labels.levels or Levels(range(level_count))).unknown_label_error(
        "y", row, labels.values[row]
    )
