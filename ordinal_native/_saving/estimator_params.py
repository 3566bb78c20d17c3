"""An estimator's parameters as JSON, and back."""

from collections.abc import Iterable, Mapping

import numpy as np

from .._common.array_types import Record
from .._loss.structures import ScaledEdges
from .._tables.cells import as_python


def params_to_json(params: Record) -> Record:
    """Convert each parameter's value to one that JSON can hold."""
    return {name: _to_json(value) for name, value in params.items()}


def params_from_json(record: Record) -> Record:
    """Restore the parameters that `params_to_json` converted."""
    return {name: _from_json(value) for name, value in record.items()}


def _to_json(value: object) -> object:
    """Convert one value: a sequence becomes a list, and a random generator None."""
    if isinstance(value, ScaledEdges):
        return {"edges": value.edges}
    if isinstance(value, Mapping):  # JSON would turn its keys into text
        return {"pairs": [[as_python(key), _to_json(item)] for key, item in value.items()]}
    if isinstance(value, np.random.RandomState | np.random.Generator):
        return None
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [_to_json(item) for item in value]
    return as_python(value)


def _from_json(value: object) -> object:
    if isinstance(value, dict):
        if "edges" in value:
            return ScaledEdges(value["edges"])
        return {key: _from_json(item) for key, item in value["pairs"]}
    return value
