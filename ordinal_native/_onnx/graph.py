"""Write an ONNX graph as arithmetic on values. It is plain data until `export` converts it."""

from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._common.array_types import Array

FLOAT32, INT64, FLOAT64 = 1, 7, 11  # ONNX's numbers for these types

Operand: TypeAlias = "Value | Array | float"  # an array or a number becomes a constant


@dataclass(frozen=True)
class Value:
    """A tensor in a graph. In arithmetic it stands on the left."""

    graph: "Graph"
    name: str

    def op(self, operator: str, *others: Operand, **attributes: object) -> "Value":
        """Apply an operator, with this value as its first input."""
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
        """Return 1 minus this value."""
        return self.graph.add("Sub", 1.0, self)

    def where(self, if_true: Operand, if_false: Operand) -> "Value":
        """Choose between two operands, with this value as the condition."""
        return self.op("Where", if_true, if_false)

    def columns(self, places: ArrayLike) -> "Value":
        """Select the columns at these positions."""
        return self.op("Gather", np.array(places, np.int64), axis=1)

    def beside(self, *others: "Value") -> "Value":
        """Join this value's columns and those of the others."""
        return self.op("Concat", *others, axis=1) if others else self

    def row_sums(self) -> "Value":
        """Add up each row, giving shape (n, 1)."""
        return self.op("ReduceSum", np.ones(1, np.int64))

    def level_proba(self) -> "Value":
        """Turn the K - 1 columns of ``P(rank <= k)`` into the probabilities of K levels."""
        return self.beside(self.filled(1)) - self.filled(0).beside(self)

    def filled(self, number: float) -> "Value":
        """Return a column that holds one number, with as many rows as this value."""
        shape = self.op("Shape", end=1).op("Concat", np.ones(1, np.int64), axis=0)
        return shape.op("ConstantOfShape", value=np.full(1, number, np.float64))


class Node(NamedTuple):
    """One use of an operator. Its inputs and its output are names of tensors."""

    operator: str
    inputs: list[str]
    output: str
    attributes: dict[str, object]  # an array stands for a tensor, and a list for a list


class Graph:
    """Nodes and constants that start from a float64 matrix, and any vectors beside it."""

    def __init__(self, input_name: str) -> None:
        self.input = Value(self, input_name)
        self.vector_inputs: list[str] = []
        self.nodes: list[Node] = []
        self.constants: dict[str, Array] = {}

    def add(self, operator: str, *inputs: Operand, **attributes: object) -> Value:
        """Append a node, and return its output."""
        output = f"{operator}_{len(self.nodes)}"
        self.nodes.append(Node(operator, [*map(self._name_of, inputs)], output, attributes))
        return Value(self, output)

    def add_vector_input(self, name: str) -> Value:
        """Add an input with one number for each row, and return it with shape (n, 1)."""
        self.vector_inputs.append(name)
        return Value(self, name).op("Unsqueeze", np.ones(1, np.int64))

    def _name_of(self, operand: Operand) -> str:
        if isinstance(operand, Value):
            return operand.name
        name = f"constant_{len(self.constants)}"
        is_array = isinstance(operand, np.ndarray)
        self.constants[name] = np.asarray(operand, None if is_array else np.float64)
        return name
