"""Writing an ONNX graph as arithmetic on values. No other file calls the onnx package."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._common.array_types import Array

try:
    import onnx
except ImportError as error:
    raise ImportError(
        "to_onnx needs the onnx package: pip install 'ordinal-native[onnx]'."
    ) from error

ModelProto: TypeAlias = onnx.ModelProto
FLOAT32, FLOAT64 = onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE

# The first versions that have TreeEnsemble. The older tree operators give only float32.
_ML = "ai.onnx.ml"
_OPSETS, _IR_VERSION = {"": 21, _ML: 5}, 10
_ML_OPERATORS = {"LabelEncoder", "TreeEnsemble"}

Operand: TypeAlias = "Value | Array | float"  # an array or a number becomes a constant


@dataclass(frozen=True)
class Value:
    """A tensor in a graph. In arithmetic it stands on the left."""

    graph: "Graph"
    name: str

    def op(self, operator: str, *others: Operand, **attributes: object) -> "Value":
        """The result of an operator whose first input is this."""
        return self.graph.add(operator, self, *others, **attributes)

    def __add__(self, other: Operand) -> "Value":
        return self.op("Add", other)

    def __sub__(self, other: Operand) -> "Value":
        return self.op("Sub", other)

    def __mul__(self, other: Operand) -> "Value":
        return self.op("Mul", other)

    def __truediv__(self, other: Operand) -> "Value":
        return self.op("Div", other)

    def __neg__(self) -> "Value":
        return self.op("Neg")

    def complement(self) -> "Value":
        """1 minus this."""
        return self.graph.add("Sub", 1.0, self)

    def where(self, if_true: Operand, if_false: Operand) -> "Value":
        """A choice by this condition."""
        return self.op("Where", if_true, if_false)

    def columns(self, places: ArrayLike) -> "Value":
        """Shape (n, places)."""
        return self.op("Gather", np.array(places, np.int64), axis=1)

    def beside(self, *others: "Value") -> "Value":
        """These columns, and then those of the others."""
        return self.op("Concat", *others, axis=1) if others else self

    def filled(self, number: float) -> "Value":
        """Shape (n, 1): the same number for each of these rows."""
        shape = self.op("Shape", end=1).op("Concat", np.ones(1, np.int64), axis=0)
        return shape.op("ConstantOfShape", value=np.full(1, number, np.float64))


class Graph:
    """A graph from one float64 matrix to another."""

    def __init__(self, name: str, width: int) -> None:
        self.input, self._width = Value(self, name), width
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def add(self, operator: str, *inputs: Operand, **attributes: object) -> Value:
        """Append a node. An attribute that is an array becomes a tensor, and a list stays one."""
        name = f"{operator}_{len(self._nodes)}"
        domain = _ML if operator in _ML_OPERATORS else ""
        node = onnx.helper.make_node(operator, [*map(self._name, inputs)], [name], domain=domain)
        for key, value in attributes.items():
            stored = onnx.numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
            node.attribute.append(onnx.helper.make_attribute(key, stored))
        self._nodes.append(node)
        return Value(self, name)

    def _name(self, operand: Operand) -> str:
        if isinstance(operand, Value):
            return operand.name
        array = operand if isinstance(operand, np.ndarray) else np.array(operand, np.float64)
        name = f"constant_{len(self._constants)}"
        self._constants.append(onnx.numpy_helper.from_array(array, name))
        return name

    def model(
        self, result: Value, name: str, width: int, metadata: Mapping[str, str]
    ) -> ModelProto:
        """The finished model, with `result` as its output of that name and width."""
        helper = onnx.helper
        graph = helper.make_graph(
            [*self._nodes, helper.make_node("Identity", [result.name], [name])],
            "ordinal_native",
            [helper.make_tensor_value_info(self.input.name, FLOAT64, ["n", self._width])],
            [helper.make_tensor_value_info(name, FLOAT64, ["n", width])],
            self._constants,
        )
        model = helper.make_model(
            graph,
            opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
            ir_version=_IR_VERSION,
            producer_name="ordinal-native",
        )
        helper.set_model_props(model, dict(metadata))
        return model
