"""Turn a graph into a model of the onnx package, which no other file imports."""

import json
import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from .._common.array_types import Floats, Record
from .._inputs.features import Features, Key, category_key
from .._inputs.levels import Levels
from .graph import FLOAT64, Graph, Node, Value

try:
    import onnx
except ImportError as error:
    raise ImportError(
        "to_onnx needs the onnx package: pip install 'ordinal-native[onnx]'."
    ) from error

# The first versions that have TreeEnsemble. The older tree operators give only float32.
_ML_DOMAIN = "ai.onnx.ml"
_OPSETS, _IR_VERSION = {"": 21, _ML_DOMAIN: 5}, 10
_ML_OPERATORS = {"LabelEncoder", "TreeEnsemble"}


def export_classifier(
    proba_of: Callable[[Value], Value], levels: Levels, features: Features
) -> onnx.ModelProto:
    """Export a function from X to probabilities in rank order, with its columns sorted."""
    # Rounding can leave a difference just below 0, or a sum just above 1.
    proba = proba_of(Graph("X").input).op("Clip", 0.0, 1.0).columns(levels.sorting)
    model = export({"probabilities": (proba, [len(levels)])}, features.count)
    labels = {
        "classes": [_for_json(label) for label in levels.values[levels.sorting]],
        "levels": [_for_json(label) for label in levels.values],
    }
    return _described(model, features, labels)


def export_regressor(
    summaries_of: Callable[[Value], Mapping[str, Value]], shares: Floats | None, features: Features
) -> onnx.ModelProto:
    """Export a function from X to "mean" and, if there are `shares`, to "quantiles"."""
    found, listed = summaries_of(Graph("X").input), [] if shares is None else shares.tolist()
    row_shapes = {"mean": [], "quantiles": [len(listed)]}
    model = export({name: (found[name], row_shapes[name]) for name in found}, features.count)
    return _described(model, features, {"quantiles": listed})


def export(outputs: Mapping[str, tuple[Value, Sequence[int]]], input_width: int) -> onnx.ModelProto:
    """Export a graph, given each output's name, its value, and the shape of one of its rows."""
    graph, helper = next(iter(outputs.values()))[0].graph, onnx.helper
    named = (Node("Identity", [value.name], name, {}) for name, (value, _) in outputs.items())
    nodes = [*graph.nodes, *named]
    return helper.make_model(
        helper.make_graph(
            [_node_proto(node) for node in nodes],
            "ordinal_native",
            [
                helper.make_tensor_value_info(graph.input.name, FLOAT64, ["n", input_width]),
                *(helper.make_tensor_value_info(x, FLOAT64, ["n"]) for x in graph.vector_inputs),
            ],
            [
                helper.make_tensor_value_info(name, FLOAT64, ["n", *row_shape])
                for name, (_, row_shape) in outputs.items()
            ],
            [onnx.numpy_helper.from_array(array, key) for key, array in graph.constants.items()],
        ),
        opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
        ir_version=_IR_VERSION,
        producer_name="ordinal-native",
    )


def _node_proto(node: Node) -> onnx.NodeProto:
    domain = _ML_DOMAIN if node.operator in _ML_OPERATORS else ""
    proto = onnx.helper.make_node(node.operator, node.inputs, [node.output], domain=domain)
    for key, value in node.attributes.items():
        stored = onnx.numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
        proto.attribute.append(onnx.helper.make_attribute(key, stored))
    return proto


def _described(model: onnx.ModelProto, features: Features, labels: Record) -> onnx.ModelProto:
    """Add, in JSON, what a server needs to encode X, and the `labels` of the output's columns."""
    entries = {
        **labels,
        "feature_names": features.names,
        "time_columns": [i for i, kind in features.column_kinds if kind in ("date", "duration")],
        "category_columns": features.category_columns,
        "categories": [[_for_json(key) for key in keys] for keys in features.categories],
    }
    onnx.helper.set_model_props(model, {name: json.dumps(one) for name, one in entries.items()})
    return model


def _for_json(value: object) -> Key:
    """Write infinity as text: JSON has none, and other parsers refuse Python's spelling of it."""
    key = category_key(value)
    return str(key) if isinstance(key, float) and not math.isfinite(key) else key
