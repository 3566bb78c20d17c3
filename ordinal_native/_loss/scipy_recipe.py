"""Replacements for the SciPy probit loss that users paste: its names and labels 1..K."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from .._common.array_types import Floats, frozen
from .._common.pickling import exported, versioned
from .._tables.vectors import as_increasing
from .likelihood import Likelihood
from .links import LINKS
from .ordinal_loss import OrdinalLoss


@exported
class OrdinalProbitLoss(OrdinalLoss):
    """The probit loss with labels 1..K.

    Parameters
    ----------
    theta : array-like of shape (K - 1,) or (K + 1,)
        Increasing thresholds, with or without ``-inf`` and ``inf`` at the ends.
    eps : float, default=1e-16
        The least Hessian handed to LightGBM. No probability is clipped.

    Attributes
    ----------
    theta : ndarray of shape (K + 1,)
    eps : float

    Examples
    --------
    >>> loss = on.OrdinalProbitLoss([-np.inf, -1, 1, np.inf])
    >>> trees = lgb.train({"objective": loss.lgb_obj, "verbose": -1}, lgb.Dataset(X, y + 1), 10)
    """

    __slots__ = ("_eps",)

    def __init__(self, theta: ArrayLike, eps: float = 1e-16) -> None:
        thresholds = as_increasing(theta, "theta")
        super().__init__(thresholds, levels=range(1, len(thresholds) + 2))
        if not 0 <= eps <= 1:
            raise ValueError(
                f"eps={eps!r} is not valid: it is the least Hessian, so give a value in [0, 1]."
            )
        self._eps = float(eps)
        min_hess = max(self._eps, float(np.finfo(np.float32).tiny))
        self._likelihood = Likelihood(LINKS["probit"], None, min_hess)

    @property
    def theta(self) -> Floats:
        """The K+1 bounds, from ``-inf`` to ``inf``."""
        return frozen(np.r_[-np.inf, self.thresholds, np.inf])

    @property
    def eps(self) -> float:
        """The least Hessian handed to LightGBM."""
        return self._eps

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.thresholds, self.eps), versioned(getattr(self, "__dict__", {}))


@exported
def predict_proba(f: ArrayLike, theta: ArrayLike) -> Floats:
    """Probit probabilities for given scores and thresholds.

    Parameters
    ----------
    f : array-like of shape (n,)
        The scores.
    theta : array-like of shape (K - 1,) or (K + 1,)
        Increasing thresholds, with or without ``-inf`` and ``inf`` at the ends.

    Returns
    -------
    ndarray of shape (n, K)
        Lowest level first.

    Examples
    --------
    >>> on.predict_proba([0], [-1, 1]).round(3)
    array([[0.159, 0.683, 0.159]])
    """
    return OrdinalProbitLoss(theta).predict_proba(f)
