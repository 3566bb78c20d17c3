"""Turn a graph into a model of the onnx package, which no other file imports."""

import json
import math
from collections.abc import Callable

import numpy as np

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
    model = export(proba, "probabilities", features.count, len(levels))
    onnx.helper.set_model_props(model, _metadata(levels, features))
    return model


def export(result: Value, name: str, input_width: int, output_width: int) -> onnx.ModelProto:
    """Export the graph that `result` belongs to, with that value as its output."""
    graph, helper = result.graph, onnx.helper
    nodes = [*graph.nodes, Node("Identity", [result.name], name, {})]
    return helper.make_model(
        helper.make_graph(
            [_node_proto(node) for node in nodes],
            "ordinal_native",
            [helper.make_tensor_value_info(graph.input.name, FLOAT64, ["n", input_width])],
            [helper.make_tensor_value_info(name, FLOAT64, ["n", output_width])],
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


def _metadata(levels: Levels, features: Features) -> dict[str, str]:
    """Describe, in JSON, what a server needs to encode X and to name the output's columns."""
    entries = {
        "classes": [_for_json(label) for label in levels.values[levels.sorting]],
        "levels": [_for_json(label) for label in levels.values],
        "feature_names": features.names,
        "category_columns": features.category_columns,
        "categories": [[_for_json(key) for key in keys] for keys in features.categories],
    }
    return {name: json.dumps(value) for name, value in entries.items()}


def _for_json(value: object) -> Key:
    """Write infinity as text: JSON has none, and other parsers refuse Python's spelling of it."""
    key = category_key(value)
    return str(key) if isinstance(key, float) and not math.isfinite(key) else key
