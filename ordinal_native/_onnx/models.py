"""Each kind of model, as a graph from the features x to its levels' probabilities."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy import special

from .._common.array_types import Floats
from .._lightgbm import model_text
from .._loss.links import LINKS, Link, LinkName
from .._models.combined import (
    LOGIT_EDGE,
    UNSHARPENED,
    Chain,
    Mixture,
    ScaledScore,
    Sharpening,
    Split,
)
from .._models.linear_score import LinearScore
from .._models.model import GroupThresholds, Model, Score
from .._models.numeric import NumericModel
from .._native import runtime
from .graph import FLOAT32, FLOAT64, Value
from .tree_ensemble import tree_sum

_CENTRE, _DEGREE = 4.0, 19  # of the normal tail's polynomial, whose error is then below 1e-13


def proba_of(model: Model, x: Value) -> Value:
    """Add a model to the graph, and return its probabilities in rank order, shape (n, K)."""
    match model:
        case Score():
            return cdf(model.link, _bounds(model, x)).level_proba()
        case ScaledScore():
            limit = runtime.kernels.LARGEST_LOG_SCALE
            scale = _score(model.log_scale, x).op("Clip", -limit, limit).op("Exp")
            return cdf(model.score.link, _bounds(model.score, x) / scale).level_proba()
        case Chain():
            return _chain(model, x)
        case Split():
            return _split(model, x)
        case Mixture():
            terms = [proba_of(part, x) * weight for weight, part in model.weighted_members()]
            proba = x.graph.add("Sum", *terms)
            return proba if model.sharpening is None else _sharpened(proba, model.sharpening)
    assert isinstance(model, NumericModel)
    return proba_of(model.mixture, x)


def _score(score: Score, x: Value) -> Value:
    """Return a score's value, shape (n, 1)."""
    if model_text.has_linear_leaves(score.trees.text):
        raise ValueError("ONNX has no trees with linear leaves: fit without linear_tree=True.")
    value = tree_sum(x, model_text.read_trees(score.trees.text))
    if score.trained_with_offset:
        value += x.graph.add_vector_input("init_score")
    return value if score.linear is None else value + _linear(score.linear, x)


def _bounds(score: Score, x: Value) -> Value:
    """Return the thresholds less the score, shape (n, K - 1)."""
    value = _score(score, x)
    thresholds = score.thresholds if score.groups is None else _by_group(score.groups, x)
    return x.graph.add("Sub", thresholds, value)


def _by_group(groups: GroupThresholds, x: Value) -> Value:
    """Return each row's thresholds, shape (n, K - 1). An unknown code gets the shared ones."""
    table_rows = np.arange(len(groups.table), dtype=np.int64)
    row = x.op("Gather", np.array(groups.column, np.int64), axis=1).op(
        "LabelEncoder",
        keys_tensor=table_rows - 1.0,
        values_tensor=table_rows,
        default_tensor=np.zeros(1, np.int64),
    )
    return x.graph.add("Gather", groups.table, row)


def _linear(linear: LinearScore, x: Value) -> Value:
    clipped = x.op("Max", linear.low).op("Min", linear.high)
    terms = clipped * linear.slope
    if linear.log_term is not None:
        terms += clipped.columns([linear.log_term[0]]).op("Log") * linear.log_slopes
    total = (x.op("IsNaN").where(linear.if_missing, terms) - linear.mean).row_sums()
    for column, (codes, effects) in linear.effects.items():
        values = x.columns([column])
        is_code = values.op("GreaterOrEqual", 0.0).op("And", values.op("Less", np.inf))
        total += is_code.where(values, -1.0).op(
            "LabelEncoder",
            keys_tensor=codes.astype(np.float64),
            values_tensor=effects,
            default_tensor=np.zeros(1),
        )
    return total


def _chain(chain: Chain, x: Value) -> Value:
    columns, reached = [], x.filled(1)
    for stage in chain.stages:
        stop = cdf(stage.link, _bounds(stage, x)) if isinstance(stage, Score) else stage
        columns.append(reached * stop)
        reached -= columns[-1]
    return Value.beside(*columns, reached)


def _split(split: Split, x: Value) -> Value:
    outer, columns = proba_of(split.outer, x), []
    for span, inner in split.runs():
        own = outer.columns(span)
        columns.append(own if inner is None else proba_of(inner, x) * own.row_sums())
    return Value.beside(*columns)


def _sharpened(proba: Value, sharpening: Sharpening) -> Value:
    count = len(sharpening.shifts)
    below = proba.op("MatMul", np.tri(count, count + 1).T).op("Clip", LOGIT_EDGE, 1 - LOGIT_EDGE)
    logits = (below / below.complement()).op("Log")
    below = cdf(LINKS["logit"], logits * sharpening.slope + sharpening.shifts)
    stride = 1
    while stride < count:  # a running maximum, by doubling
        below = below.op("Max", below.columns(np.maximum(np.arange(count) - stride, 0)))
        stride *= 2
    return below.level_proba() * (1 - UNSHARPENED) + proba * UNSHARPENED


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
    """Return the link's distribution function at x. Rounding may take it just outside [0, 1].

    ONNX Runtime has Erf and Atan only in float32, whose errors would add up along a chain's stages.
    """
    return _CDFS[link.name](x)
