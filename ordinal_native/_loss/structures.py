"""Constraints on learned thresholds. Each is a linear space that allows a common shift."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._common.array_types import Floats, Numbers, Record
from .._common.pickling import exported, unversioned, versioned
from .._tables.vectors import as_increasing


@exported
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

    def shift_and_scale(self, thresholds: ArrayLike) -> tuple[float, float]:
        """Return the shift and the scale that a model with these edges has learned.

        In the edges' units, its score is ``(score - shift) / scale``, and the link's noise has the
        scale ``1 / scale``.

        Parameters
        ----------
        thresholds : array-like of shape (K - 1,)
            That model's ``thresholds_``.

        Returns
        -------
        shift, scale : float
            ``thresholds = shift + scale * edges``.
        """
        found, edges = as_increasing(thresholds, "thresholds"), np.array(self.edges)
        if len(edges) < 2:
            raise ValueError(
                "The scale cannot be found from one edge: "
                "give at least two edges, for three levels."
            )
        scale = (found[-1] - found[0]) / (edges[-1] - edges[0])
        if len(found) != len(edges) or not np.allclose(
            np.diff(found), scale * np.diff(edges), rtol=1e-4, atol=1e-9
        ):
            raise ValueError(
                f"thresholds {found} are not these edges, shifted and scaled: give the "
                "thresholds_ of a model that was fitted with them."
            )
        return float(found[0] - scale * edges[0]), float(scale)

    def __getstate__(self) -> Record:
        return versioned({"edges": self.edges})

    def __setstate__(self, state: Record) -> None:
        vars(self).update(unversioned(state)[0])


ThresholdSpec: TypeAlias = Literal["flexible", "equidistant", "symmetric"] | ScaledEdges | Numbers


class Structure:
    """The thresholds that a `ThresholdSpec` allows, for a known number of levels.

    They are `fixed`, or `origin` plus any combination of the columns of `basis`, or unconstrained
    if both `fixed` and `basis` are None.
    """

    def __init__(self, spec: ThresholdSpec, level_count: int, name: str = "thresholds") -> None:
        self.fixed: Floats | None = None
        self.basis: Floats | None = None  # orthonormal columns; None for no constraint
        self.origin: Floats | float = 0.0
        threshold_count = level_count - 1
        if isinstance(spec, ScaledEdges):
            edges = np.array(_one_per_threshold(spec.edges, threshold_count, "edges"))
            self._set_basis(edges[:, None])
        elif not isinstance(spec, str):
            self.fixed = _one_per_threshold(as_increasing(spec, name), threshold_count, name)
        elif spec == "equidistant":
            self._set_basis(np.arange(threshold_count, dtype=np.float64)[:, None])
        elif spec == "symmetric":
            # Each column moves a threshold and its mirror image in opposite directions.
            opposite_moves = np.eye(threshold_count) - np.eye(threshold_count)[::-1]
            self._set_basis(opposite_moves[:, : threshold_count // 2])
        elif spec != "flexible":
            raise ValueError(
                f"{name}={spec!r} is unknown: use 'flexible', 'equidistant', 'symmetric', "
                "ScaledEdges(edges), or an array of fixed thresholds."
            )

    def _set_basis(self, columns: Floats) -> None:
        """Set `basis` to span a common shift and these columns, shape (K - 1, directions)."""
        if len(columns) > 2:  # no structure constrains one or two thresholds
            centred = columns - columns.mean(axis=0)
            self.basis = np.linalg.qr(np.column_stack([np.ones(len(columns)), centred]))[0]

    def nearest(self, thresholds: Floats) -> Floats:
        """Return the closest thresholds that the structure allows. They stay increasing."""
        if self.fixed is not None:
            return self.fixed
        if self.basis is None:
            return thresholds
        return self.origin + self.basis @ ((thresholds - self.origin) @ self.basis)

    def sliding(self) -> Self:
        """Return this structure, but with fixed thresholds free to shift by a common amount."""
        if self.fixed is None:
            return self
        free = copy.copy(self)
        free.fixed, free.origin = None, self.fixed
        free.basis = np.full((len(self.fixed), 1), len(self.fixed) ** -0.5)
        return free


def _one_per_threshold(values: ArrayLike, threshold_count: int, name: str) -> Floats:
    """Return `values` as float64, and raise unless there is one for each threshold."""
    array = np.asarray(values, np.float64)
    if len(array) != threshold_count:
        raise ValueError(
            f"{name} has {len(array)} values, but {threshold_count + 1} levels need "
            f"{threshold_count}. If some level has no rows, list all of them in levels=."
        )
    return array
