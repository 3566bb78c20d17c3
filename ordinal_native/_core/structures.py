"""Constraints on learned thresholds. Each is a linear space that holds the constant shift."""

import copy
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._inputs.arrays import Floats, Numbers, Record, as_increasing
from .public import public, unversioned, versioned


@public
@dataclass(frozen=True, init=False)
class ScaledEdges:
    """Thresholds that are ``shift + scale * edges``, with only shift and scale learned.

    For levels that are bins of a quantity, such as income brackets.

    Parameters
    ----------
    edges : array-like of shape (K - 1,)
        The inner edges of the bins, in the quantity's own units.

    Attributes
    ----------
    edges : tuple of float

    Examples
    --------
    >>> model = on.LGBMOrdinalClassifier(thresholds=on.ScaledEdges([20_000, 50_000])).fit(X, y)
    """

    edges: tuple[float, ...]

    def __init__(self, edges: ArrayLike) -> None:
        object.__setattr__(self, "edges", tuple(as_increasing(edges, "edges").tolist()))

    def __getstate__(self) -> Record:
        return versioned({"edges": self.edges})

    def __setstate__(self, state: Record) -> None:
        vars(self).update(unversioned(state)[0])


ThresholdSpec: TypeAlias = Literal["flexible", "equidistant", "symmetric"] | ScaledEdges | Numbers


class Structure:
    """A `ThresholdSpec` for a known number of levels."""

    def __init__(self, spec: ThresholdSpec, classes: int, name: str = "thresholds") -> None:
        self.fixed: Floats | None = None
        self.basis: Floats | None = None  # orthonormal columns; None for no constraint
        self.origin: Floats | float = 0.0
        count = classes - 1
        if isinstance(spec, ScaledEdges):
            self._span(np.array(_counted(spec.edges, count, "edges"))[:, None])
        elif not isinstance(spec, str):
            self.fixed = _counted(as_increasing(spec, name), count, name)
        elif spec == "equidistant":
            self._span(np.arange(count, dtype=np.float64)[:, None])
        elif spec == "symmetric":
            self._span((np.eye(count) - np.eye(count)[::-1])[:, : count // 2])
        elif spec != "flexible":
            raise ValueError(
                f"{name}={spec!r} is unknown: use 'flexible', 'equidistant', 'symmetric', "
                "ScaledEdges(edges), or an array of fixed thresholds."
            )

    def _span(self, columns: Floats) -> None:
        if len(columns) > 2:  # every structure leaves two thresholds free
            centred = columns - columns.mean(axis=0)
            self.basis = np.linalg.qr(np.column_stack([np.ones(len(columns)), centred]))[0]

    def nearest(self, thresholds: Floats) -> Floats:
        """The closest thresholds that the structure allows. They stay increasing."""
        if self.fixed is not None:
            return self.fixed
        if self.basis is None:
            return thresholds
        return self.origin + self.basis @ ((thresholds - self.origin) @ self.basis)

    def sliding(self) -> Self:
        """This structure, with fixed thresholds set free to move together."""
        if self.fixed is None:
            return self
        free = copy.copy(self)
        free.fixed, free.origin = None, self.fixed
        free.basis = np.full((len(self.fixed), 1), len(self.fixed) ** -0.5)
        return free


def _counted(values: ArrayLike, count: int, name: str) -> Floats:
    array = np.asarray(values, np.float64)
    if len(array) != count:
        raise ValueError(
            f"{name} has {len(array)} values, but {count + 1} levels need {count}. "
            "If some level has no rows, list all of them in levels=."
        )
    return array
