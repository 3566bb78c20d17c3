"""Each link's distribution function in ONNX, to float64 accuracy.

ONNX Runtime has Erf and Atan only in float32, whose errors would add up along a chain's stages.
"""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy import special

from .._common.array_types import Floats
from .._loss.links import Link, LinkName
from .graph import FLOAT32, FLOAT64, Value

_CENTRE, _DEGREE = 4.0, 19  # of the normal tail's polynomial, whose error is then below 1e-13


def _scaled_tail(u: Floats) -> Floats:
    """Return ``Phi(-z) exp(z^2 / 2)``, smooth in ``u = (z - centre) / (z + centre)``."""
    z = _CENTRE * (1 + u) / (1 - u)
    return np.asarray(special.erfcx(z / np.sqrt(2)) / 2)


def _probit(x: Value) -> Value:
    z = x.op("Abs").op("Min", 37.0)  # the tail is below 1e-299 from there
    u = (z - _CENTRE) / (z + _CENTRE)
    fitted = Chebyshev.interpolate(_scaled_tail, _DEGREE).convert(kind=Polynomial)
    constant, *middle, highest = map(float, fitted.coef.real)
    terms = u * highest
    for coefficient in reversed(middle):
        terms = (terms + coefficient) * u
    tail = (terms + constant) * (z * z * -0.5).op("Exp")
    return x.op("Less", 0.0).where(tail, tail.complement())


def _loglog(x: Value) -> Value:
    return (-(-x).op("Max", -700.0).op("Min", 6.5).op("Exp")).op("Exp")  # no overflow


def _cauchit(x: Value) -> Value:
    x = x.op("Clip", -1e30, 1e30)
    rough = x.op("Cast", to=FLOAT32).op("Atan").op("Cast", to=FLOAT64)
    sin, cos = rough.op("Sin"), (rough + np.pi / 2).op("Sin")  # older runtimes lack a float64 Cos
    # What float32 missed of the angle is so small that it equals its own tangent.
    missed = (x * cos - sin) / (x * sin + cos)
    return (rough + missed) / np.pi + 0.5


_CDFS: dict[LinkName, Callable[[Value], Value]] = {
    "probit": _probit,
    "logit": lambda x: x.op("Sigmoid"),
    "cloglog": lambda x: _loglog(-x).complement(),
    "loglog": _loglog,
    "cauchit": _cauchit,
}


def cdf(link: Link, x: Value) -> Value:
    """Return the link's distribution function at x. Rounding may take it just outside [0, 1]."""
    return _CDFS[link.name](x)
