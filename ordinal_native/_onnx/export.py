"""Turn a graph into a model of the onnx package, which no other file imports."""

import json
import math
from collections.abc import Mapping, Sequence

import numpy as np

from .._common.array_types import Floats, Record
from .._inference.formula import summariser_of
from .._models.model import Model
from .._models.numeric import NumericModel
from .._tables.features import Features, Key, category_key
from .distributions import Summaries
from .graph import FLOAT64, Graph, Node, Value
from .models import proba_of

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


def export_classifier(classifier: Model) -> onnx.ModelProto:
    """Export a model's probabilities, with their columns in the order of the sorted labels."""
    levels, features = classifier.levels, classifier.stored_features
    # Rounding can leave a difference just below 0, or a sum just above 1.
    proba = proba_of(classifier, Graph("X").input).op("Clip", 0.0, 1.0).columns(levels.sorting)
    model = export({"probabilities": (proba, [len(levels)])}, features.count)
    labels = {
        "classes": [_for_json(label) for label in levels.values[levels.sorting]],
        "levels": [_for_json(label) for label in levels.values],
    }
    return _described(model, features, labels)


def export_regressor(
    regressor: NumericModel, bounds: Floats, probabilities: Floats | None
) -> onnx.ModelProto:
    """Export "mean", of y clipped to the `bounds`, and any "quantiles" at these `probabilities`."""
    x, features = Graph("X").input, regressor.stored_features
    summaries = Summaries(x, proba_of(regressor, x), regressor.bins, summariser_of(regressor))
    outputs = {"mean": (summaries.mean(bounds, regressor.needs_clip), list[int]())}
    if probabilities is not None:
        outputs["quantiles"] = summaries.quantiles(probabilities), [len(probabilities)]
    listed = [] if probabilities is None else probabilities.tolist()
    return _described(export(outputs, features.count), features, {"quantiles": listed})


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
