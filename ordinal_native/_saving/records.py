"""A model as a record of plain values, for files and pickles alike. See docs/model-format.md."""

from dataclasses import replace

from scipy import sparse

from .._common.array_types import Record
from .._models.combined import Chain, Mixture, ScaledScore, Split
from .._models.model import Model, Score
from .._models.numeric import NumericModel
from .._outcomes.levels import Levels
from .._probabilities.decisions import KappaRule
from .._tables.features import Features
from .._tables.tables import Sparse
from .earlier_formats import from_format_2, from_format_3

_KINDS: dict[str, type[Model]] = {
    cls.kind: cls for cls in (Score, Chain, Split, ScaledScore, Mixture, NumericModel)
}


def to_record(model: Model) -> Record:
    """List the model's parts, and last itself. What they share is written once."""
    places = {part: place for place, part in enumerate(model.nested)}
    entries = [
        {
            "kind": part.kind,
            "levels": None if part.levels is model.levels else part.levels.values.tolist(),
            "kappa": None if part.kappa is None else list(part.kappa),
            "mean_shares": _sparse_record(part.mean_shap),
            **part.record(places),
        }
        for part in model.nested
    ]
    return {
        "levels": model.levels.values.tolist(),
        "levels_have_direction": model.levels.has_direction,
        "features": model.stored_features.record(),
        "models": entries,
    }


def from_record(record: Record) -> Model:
    """Rebuild a model from what `to_record` wrote, in this release or in an earlier one."""
    if "model" in record:
        record = from_format_2(record)
    if "bins" in record:
        record = from_format_3(record)
    levels = Levels(record["levels"])
    levels.has_direction = record.get("levels_have_direction", True)
    features = Features(**record["features"])
    models: list[Model] = []
    for entry in record["models"]:
        own_levels = levels if entry["levels"] is None else Levels(entry["levels"])
        model = _KINDS[entry["kind"]].from_record(entry, models, own_levels, features)
        if entry["kappa"] is not None:
            model = replace(model, kappa=KappaRule(*entry["kappa"]))
        if entry["mean_shares"] is not None:
            shape = len(model.scores), features.count
            model = replace(model, mean_shap=sparse.csr_matrix(tuple(entry["mean_shares"]), shape))
        models.append(model)
    return models[-1]


def _sparse_record(matrix: "Sparse | None") -> list[object] | None:
    """Return the three arrays of a CSR matrix as lists."""
    if matrix is None:
        return None
    return [array.tolist() for array in (matrix.data, matrix.indices, matrix.indptr)]
