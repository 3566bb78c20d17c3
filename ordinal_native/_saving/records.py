"""Models as plain records, for files and pickles alike. See docs/model-format.md."""

import numpy as np

from .._common.array_types import Record
from .._inputs.bins import Bins
from .._inputs.features import Features
from .._inputs.levels import Levels
from .._lightgbm.trees import Trees
from .._loss.links import LINKS
from .._models.composites import Chain, Mixture, Part, Refined
from .._models.linear_score import LinearScore
from .._models.models import Groups, Model, Report, Score
from .._models.sharpening import Sharpening
from .._probabilities.kappa import KappaRule

STAGE_LEVELS = Levels([0, 1])  # stopping, and going on


def to_record(model: Model) -> Record:
    """The levels and features stand once, however many parts share them."""
    shared = {"levels": model.levels.values.tolist(), "features": model.features.record()}
    if isinstance(model.levels, Bins):
        shared["bins"] = model.levels.record()
    return shared | {"model": _write(model)}


def from_record(record: Record) -> Model:
    """The inverse of `to_record`."""
    levels = Bins(**record["bins"]) if "bins" in record else Levels(record["levels"])
    return _read(record["model"], levels, Features(**record["features"]))


def _write(model: Model) -> Record:
    return _write_own(model) | {"kappa": None if model.kappa is None else list(model.kappa)}


def _write_own(model: Model) -> Record:
    if isinstance(model, Mixture):
        parts = {
            name: [{"params": part.params, "model": _write(part.model)} for part in parts]
            for name, parts in model.parts.items()
        }
        sharp = model.sharpening
        sharpening = None if sharp is None else [sharp.slope, sharp.shifts.tolist()]
        return {"weights": model.weights, "parts": parts, "sharpening": sharpening}
    if isinstance(model, Chain):
        return {"stages": [_write(s) if isinstance(s, Model) else s for s in model.stages]}
    if isinstance(model, Refined):
        return _write_own(model.main) | {
            name: None if part is None else _write(part) | {"ranks": part.levels.values.tolist()}
            for name, part in (("second", model.second), ("gate", model.gate))
        }
    assert isinstance(model, Score)
    groups = model.groups
    return {
        "link": model.link.name,
        "trees": model.trees.text,
        "thresholds_by_trees": model.history.tolist(),
        "best_iteration": model.report.best_iteration,
        "best_score": model.report.best_score,
        "evals_result": model.report.curves,
        "linear": None if model.linear is None else model.linear.record(),
        "needs_init_score": model.needs_offset,
        "groups": None if groups is None else [groups.column, groups.table.tolist()],
    }


def _read(record: Record, levels: Levels, features: Features) -> Model:
    model = _read_own(record, levels, features)
    model.kappa = KappaRule(*record["kappa"]) if record.get("kappa") else None
    return model


def _read_own(record: Record, levels: Levels, features: Features) -> Model:
    if "parts" in record:
        parts = {
            name: [Part(part["params"], _read(part["model"], levels, features)) for part in parts]
            for name, parts in record["parts"].items()
        }
        sharp = record.get("sharpening")
        sharpening = None if sharp is None else Sharpening(sharp[0], np.array(sharp[1]))
        return Mixture(levels, features, parts, record["weights"], sharpening)
    if "stages" in record:
        stages = [
            _read_score(stage, STAGE_LEVELS, features) if isinstance(stage, dict) else stage
            for stage in record["stages"]
        ]
        return Chain(levels, features, stages)
    score = _read_score(record, levels, features)
    if "second" in record:
        second, gate = (
            None if own is None else _read_score(own, Levels(own["ranks"]), features)
            for own in (record["second"], record["gate"])
        )
        return Refined(levels, features, score, second, gate)
    return score


def _read_score(record: Record, levels: Levels, features: Features) -> Score:
    groups = record.get("groups")
    return Score(
        levels,
        features,
        LINKS[record["link"]],
        Trees(record["trees"], features.categories),
        np.array(record["thresholds_by_trees"]),
        Report(record["best_iteration"], record["best_score"], record["evals_result"]),
        None if record["linear"] is None else LinearScore.from_record(record["linear"]),
        record["needs_init_score"],
        None if groups is None else Groups(groups[0], np.array(groups[1])),
    )
