"""A fitted model as an ONNX model. The steps mirror each model's ``combine``."""

import json
import math

import numpy as np

from .._inputs.features import Key, category_key
from .._loss.links import LINKS
from .._onnx.cdfs import cdf
from .._onnx.graph import Graph, ModelProto, Value
from .composites import Chain, Mixture
from .models import Groups, Model, Score
from .onnx_scores import latent
from .sharpening import EDGE, KEPT, Sharpening


def to_onnx(model: Model) -> ModelProto:
    """From "X", with categories as their codes, to "probabilities" in the order of the classes."""
    graph = Graph("X", model.features.count)
    proba = _proba(model, graph.input)
    # Rounding can leave a difference just below 0, or a sum just above 1.
    result = proba.op("Clip", 0.0, 1.0).columns(model.levels.sorting)
    return graph.model(result, "probabilities", len(model.levels), _metadata(model))


def _proba(model: Model, x: Value) -> Value:
    """Shape (n, K), in rank order."""
    if isinstance(model, Score):
        below = _cumulative(model, x)
        return below.beside(x.filled(1)) - x.filled(0).beside(below)
    if isinstance(model, Chain):
        return _chain(model, x)
    if isinstance(model, Mixture):
        return _mixture(model, x)
    raise TypeError(f"A {type(model).__name__} has no form in ONNX.")


def _cumulative(model: Score, x: Value) -> Value:
    """Shape (n, K - 1): ``P(rank <= k)``."""
    thresholds = model.history[-1] if model.groups is None else _by_group(model.groups, x)
    return cdf(model.link, x.graph.add("Sub", thresholds, latent(model, x)))


def _by_group(groups: Groups, x: Value) -> Value:
    """Shape (n, K - 1). What is not one of the codes gets the shared thresholds."""
    codes = np.arange(len(groups.table), dtype=np.int64)
    row = x.op("Gather", np.array(groups.column, np.int64), axis=1).op(
        "LabelEncoder",
        keys_tensor=codes - 1.0,
        values_tensor=codes,
        default_tensor=np.zeros(1, np.int64),
    )
    return x.graph.add("Gather", groups.table, row)


def _chain(model: Chain, x: Value) -> Value:
    columns, reached = [], x.filled(1)
    for stage in model.stages:
        stop = _cumulative(stage, x) if isinstance(stage, Score) else stage
        columns.append(reached * stop)
        reached -= columns[-1]
    return Value.beside(*columns, reached)


def _mixture(model: Mixture, x: Value) -> Value:
    terms = [
        _proba(part.model, x) * (model.weights[name] / len(parts))
        for name, parts in model.parts.items()
        for part in parts
    ]
    proba = x.graph.add("Sum", *terms)
    return proba if model.sharpening is None else _sharpened(proba, model.sharpening, x)


def _sharpened(proba: Value, sharpening: Sharpening, x: Value) -> Value:
    shifts = sharpening.shifts
    below = proba.op("MatMul", np.tri(len(shifts), len(shifts) + 1).T).op("Clip", EDGE, 1 - EDGE)
    logits = (below / (x.filled(1) - below)).op("Log") * sharpening.slope
    below = cdf(LINKS["logit"], x.graph.add("Add", shifts, logits))
    reach = 1
    while reach < len(shifts):  # a running maximum, by doubling
        below = below.op("Max", below.columns(np.maximum(np.arange(len(shifts)) - reach, 0)))
        reach *= 2
    return (below.beside(x.filled(1)) - x.filled(0).beside(below)) * (1 - KEPT) + proba * KEPT


def _metadata(model: Model) -> dict[str, str]:
    features, levels = model.features, model.levels
    entries = {
        "classes": [_for_json(label) for label in levels.values[levels.sorting]],
        "levels": [_for_json(label) for label in levels.values],
        "feature_names": features.names,
        "category_columns": features.category_columns,
        "categories": [[_for_json(key) for key in keys] for keys in features.categories],
    }
    return {name: json.dumps(value) for name, value in entries.items()}


def _for_json(value: object) -> Key:
    """JSON has no infinity, and other languages' parsers refuse Python's spelling of it."""
    key = category_key(value)
    return str(key) if isinstance(key, float) and not math.isfinite(key) else key
