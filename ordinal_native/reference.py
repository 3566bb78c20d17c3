"""The model in plain SciPy: the specification of the kernels, and their benchmark baseline.

A row of rank k has probability ``p = F(b) - F(a)``, where ``a = thresholds[k-1] - score`` and
``b = thresholds[k] - score``. Everything here works on logarithms and on the nearer tail, so
nothing is clipped. Unlike the kernels, it loses digits to cancellation where a and b are very
close and, in the derivatives, where the loss is huge. It does not check its inputs.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ._common.array_types import Floats
from ._loss.links import LinkName

__all__ = ["grad_hess", "nll", "predict_proba"]


class _Noise(NamedTuple):
    """A link's noise distribution: log F, log(1 - F), log F', and the derivative of log F'."""

    log_cdf: Callable[[Floats], Floats]
    log_sf: Callable[[Floats], Floats]
    log_pdf: Callable[[Floats], Floats]
    log_pdf_slope: Callable[[Floats], Floats]


def _log1mexp(x: Floats) -> Floats:
    """Return log(1 - exp(x)) for x <= 0, without cancellation."""
    return np.where(x > -np.log(2), np.log(-np.expm1(x)), np.log1p(-np.exp(x)))


_NOISE = {
    "probit": _Noise(
        special.log_ndtr,
        lambda x: special.log_ndtr(-x),
        lambda x: -(x**2 + np.log(2 * np.pi)) / 2,
        lambda x: -x,
    ),
    "logit": _Noise(
        special.log_expit,
        lambda x: special.log_expit(-x),
        lambda x: special.log_expit(x) + special.log_expit(-x),
        lambda x: -np.tanh(x / 2),
    ),
    "cloglog": _Noise(
        lambda x: _log1mexp(-np.exp(x)),
        lambda x: -np.exp(x),
        lambda x: x - np.exp(x),
        lambda x: -np.expm1(x),
    ),
    "loglog": _Noise(
        lambda x: -np.exp(-x),
        lambda x: _log1mexp(-np.exp(-x)),
        lambda x: -x - np.exp(-x),
        lambda x: np.expm1(-x),
    ),
    "cauchit": _Noise(
        lambda x: np.log(np.arctan2(1, -x) / np.pi),
        lambda x: np.log(np.arctan2(1, x) / np.pi),
        lambda x: -np.log(np.pi * (1 + x**2)),
        lambda x: -2 * x / (1 + x**2),
    ),
}


def _bounds(
    thresholds: ArrayLike, score: ArrayLike, rank: ArrayLike, highest: ArrayLike | None = None
) -> tuple[Floats, Floats]:
    """Return each row's a and b: the thresholds around its level or range, minus its score."""
    padded = np.r_[-np.inf, thresholds, np.inf]
    ranks, scores = np.asarray(rank), np.asarray(score)
    top = ranks if highest is None else np.asarray(highest)
    return padded[ranks] - scores, padded[top + 1] - scores


@np.errstate(divide="ignore")  # the open ends have log(0) = -inf
def _log_p(noise: _Noise, a: Floats, b: Floats) -> Floats:
    """Return log(F(b) - F(a)), computed in the nearer tail."""
    right = a + b > 0  # there, sf(a) - sf(b) keeps the digits that F(b) - F(a) would lose
    larger, smaller = np.empty_like(a), np.empty_like(a)
    larger[right], smaller[right] = noise.log_sf(a[right]), noise.log_sf(b[right])
    larger[~right], smaller[~right] = noise.log_cdf(b[~right]), noise.log_cdf(a[~right])
    return larger + _log1mexp(smaller - larger)


def _derivatives(
    noise: _Noise, a: Floats, b: Floats, in_log_scale: bool = False
) -> tuple[Floats, Floats]:
    """Return the loss's two derivatives in a shift of the noise, or in the log of its scale."""
    log_p = _log_p(noise, a, b)

    def over_p(bound: Floats) -> tuple[Floats, Floats]:
        """Return F's first derivative, negated, and its second, over p. Both vanish at infinity."""
        finite = np.isfinite(bound)
        x = np.where(finite, bound, 0)
        first = np.exp(np.where(finite, noise.log_pdf(x) - log_p, -np.inf))
        second = first * noise.log_pdf_slope(x)
        return (x * first, x * first + x**2 * second) if in_log_scale else (first, second)

    (first_a, second_a), (first_b, second_b) = over_p(a), over_p(b)
    grad = first_b - first_a
    return grad, grad**2 - (second_b - second_a)


def _information(thresholds: Floats, score: Floats, link: LinkName) -> Floats:
    """Specify what training grows trees on: the sum over k of ``P(k) * gradient(k)**2``."""
    noise = _NOISE[link]
    a, b = _bounds(thresholds, score[:, None], np.arange(len(thresholds) + 1))
    return np.asarray(np.sum(np.exp(_log_p(noise, a, b)) * _derivatives(noise, a, b)[0] ** 2, 1))


def _with_log_scale(
    thresholds: Floats,
    score: Floats,
    log_scale: Floats,
    lowest: ArrayLike,
    highest: ArrayLike,
    link: LinkName,
) -> tuple[Floats, ...]:
    """Specify the regressor's score with a log-scale, whose noise has the scale ``exp(log_scale)``.

    Return the loss, its two derivatives in the score, and its two in the log-scale.
    """
    noise, scale = _NOISE[link], np.exp(log_scale)
    a, b = (bound / scale for bound in _bounds(thresholds, score, lowest, highest))
    grad, hess = _derivatives(noise, a, b)
    return -_log_p(noise, a, b), grad / scale, hess / scale**2, *_derivatives(noise, a, b, True)


def nll(
    thresholds: ArrayLike, score: ArrayLike, rank: ArrayLike, link: LinkName = "probit"
) -> Floats:
    """Return each row's loss, ``-log p``.

    Parameters
    ----------
    thresholds : array-like of shape (K - 1,)
    score, rank : array-like of shape (n,)
        Scores, and ranks 0..K-1.
    link : {"probit", "logit", "cloglog", "loglog", "cauchit"}, default="probit"

    Returns
    -------
    ndarray of shape (n,)

    Examples
    --------
    >>> from ordinal_native import reference
    >>> reference.nll([0], [0.0], [1]).round(3)
    array([0.693])
    """
    return -_log_p(_NOISE[link], *_bounds(thresholds, score, rank))


def grad_hess(
    thresholds: ArrayLike, score: ArrayLike, rank: ArrayLike, link: LinkName = "probit"
) -> tuple[Floats, Floats]:
    """Return the loss's first and second derivatives in the score.

    Parameters
    ----------
    thresholds, score, rank, link
        As in `nll`.

    Returns
    -------
    grad, hess : ndarray of shape (n,)

    Examples
    --------
    >>> from ordinal_native import reference
    >>> reference.grad_hess([0], [0.0], [1], "logit")
    (array([-0.5]), array([0.25]))
    """
    return _derivatives(_NOISE[link], *_bounds(thresholds, score, rank))


def predict_proba(thresholds: ArrayLike, score: ArrayLike, link: LinkName = "probit") -> Floats:
    """Return each row's probability of each level.

    Parameters
    ----------
    thresholds, score, link
        As in `nll`.

    Returns
    -------
    ndarray of shape (n, K)
        Lowest level first.

    Examples
    --------
    >>> from ordinal_native import reference
    >>> reference.predict_proba([0], [0.0])
    array([[0.5, 0.5]])
    """
    ranks = np.arange(np.size(thresholds) + 1)
    return np.exp(-nll(thresholds, np.asarray(score)[:, None], ranks, link))
