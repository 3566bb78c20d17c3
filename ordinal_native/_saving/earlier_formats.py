"""Convert the files and pickles of formats 1 to 3. docs/model-format.md describes today's."""

import sys
import types
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from .._common.array_types import Record
from .._lightgbm import model_text
from .._loss.likelihood import Likelihood
from .._loss.links import LINKS
from .._models.combined import Chain, Member, Mixture
from .._models.linear_score import LinearScore
from .._models.model import Model, Score
from .._outcomes.bins import Bins
from .._outcomes.levels import Levels
from .._tables.features import Features
from .estimator_params import params_to_json

_FORMAT_1_MODULES = {
    "_blend": ["BlendedOrdinalClassifier"],
    "_booster": ["OrdinalBooster"],
    "_classifier": ["LGBMOrdinalClassifier"],
    "_engine": ["train", "cv", "_Folds"],
    "_features": ["Features"],
    "_levels": ["Levels"],
    "_linear": ["LinearScore"],
    "_loss": ["OrdinalLoss"],
    "_recipe": ["OrdinalProbitLoss", "predict_proba"],
    "_runtime": ["build_info"],
    "_sequential": ["SequentialOrdinalClassifier"],
    "_structures": ["ScaledEdges"],
    "_thresholds": ["fit_thresholds"],
}


def from_file_of_format_1(record: Record, trees: str) -> Record:
    """Convert a file's record. `trees` is the text around it, which a lone booster has."""
    single = {"booster": record.get("booster"), "trees": trees}
    if "estimator" not in record:
        return _shared(record["booster"]) | {"model": _model(single)}
    estimator = record["estimator"]
    own = {name: estimator[name] for name in ("class", "params")}
    own["calibration"] = None if estimator["calibration"] is None else [estimator["calibration"]]
    return _shared(estimator) | {"model": _model(estimator["state"] | single), "estimator": own}


def from_pickled_booster(state: Record) -> Record:
    """Convert an `OrdinalBooster`'s state, keeping any attributes that the user added."""
    rest = dict(state)
    unchanged = "link", "needs_init_score", "best_iteration", "best_score"
    booster = {name: rest.pop(f"_{name}") for name in unchanged}
    linear = rest.pop("_linear")
    booster["thresholds_by_trees"] = rest.pop("_history").tolist()
    booster["linear"] = None if linear is None else linear.record()
    record = {
        "levels": rest.pop("_levels").values.tolist(),
        "features": rest.pop("_features").record(),
        "model": _model({"booster": booster, "trees": rest.pop("_trees").model_to_string()}),
    }
    return {"_model": record, "_threads": rest.pop("_n_threads"), **rest}


def take_model_from_estimator(state: Record) -> Model:
    """Assemble the model from an unpickled estimator's attributes, and remove the outdated ones.

    Those pickles held fitted boosters and estimators, which have been converted already.
    """
    levels, features = state.pop("_levels"), state.pop("_features")
    if state["_calibration"] is not None:
        state["_calibration"] = [state["_calibration"]]
    if "parts_" in state:
        parts = {
            name: [Member(one.__ordinal_model__, params_to_json(one.get_params())) for one in part]
            for name, part in state["parts_"].items()
        }
        return Mixture(levels, features, parts, state.pop("weights_"))
    if "stages_" in state:
        stages = [getattr(stage, "__ordinal_model__", stage) for stage in state["stages_"]]
        return Chain(levels, features, tuple(stages))
    score: Score = state["booster_"].__ordinal_model__
    return replace(score, report=score.report._replace(curves=state["evals_result_"]))


def _shared(record: Record) -> Record:
    return {"levels": record["levels"], "features": record["features"]}


def _model(state: Record) -> Record:
    """Convert the state of a blend, of a sequential model, or of one score."""
    if "parts" in state:
        parts = {
            name: [{"params": part["params"], "model": _model(part["state"])} for part in parts]
            for name, parts in state["parts"].items()
        }
        return {"weights": state["weights"], "parts": parts}
    if "stages" in state:
        return {"stages": [_model(s) if isinstance(s, dict) else s for s in state["stages"]]}
    trees = model_text.without_categories(state["trees"])
    return {**state["booster"], "trees": trees, "evals_result": state.get("evals_result", {})}


def register_modules_of_format_1(package: str, public: Mapping[str, object]) -> None:
    """Register the modules that pickles of format 1 name, filled from the `public` names."""
    known = {"Features": Features, "Levels": Levels, "LinearScore": LinearScore, **public}
    for path, names in _FORMAT_1_MODULES.items():
        full_path = f"{package}.{path}"  # which may be that of one of today's folders
        module = sys.modules.setdefault(full_path, types.ModuleType(full_path))
        vars(module).update({name: known[name] for name in names})


def from_format_2(record: Record) -> Record:
    """Return the record with a list of "models" in place of its one "model"."""
    entries: list[Record] = []

    def add(kind: str, fields: Record, levels: list[int] | None = None) -> int:
        """Append a model's entry, and return its place."""
        entries.append(
            {"kappa": None, "mean_shares": None, **fields, "kind": kind, "levels": levels}
        )
        return len(entries) - 1

    def add_score(old: Record, levels: list[int] | None = None) -> int:
        return add("score", {"groups": None, "score_quantiles": [], **old}, levels)

    def add_model(old: Record) -> int:
        if "parts" in old:
            parts = {
                name: [member | {"model": add_model(member["model"])} for member in members]
                for name, members in old["parts"].items()
            }
            return add("mixture", {"sharpening": None, **old, "parts": parts})
        if "stages" in old:
            return add("chain", old | {"stages": list(map(add_stage, old["stages"]))})
        return add_regressor(old) if "second" in old else add_score(old)

    def add_stage(old: Record | float) -> Record:
        return {"model": add_score(old, [0, 1])} if isinstance(old, dict) else {"probability": old}

    def add_regressor(old: Record) -> int:
        """Add the mean of the main score and, if there is a second score, of a split."""
        places = {"main": add_score(old)}
        second, gate = old["second"], old["gate"]
        if second is not None:
            ranks = second["ranks"]
            inner = add_score(second, ranks)
            if gate is None:
                outer, span = places["main"], [ranks[0], ranks[-1] + 1]
            else:
                outer, span = add_score(gate, [0, 1]), [1, 2] if ranks[0] > 0 else [0, 1]
            places["split"] = add("split", {"outer": outer, "span": span, "inner": inner})
        parts = {name: [{"model": place, "params": None}] for name, place in places.items()}
        weights = dict.fromkeys(parts, 1 / len(parts))
        return add("mixture", {"parts": parts, "weights": weights, "sharpening": None})

    add_model(record["model"])
    return {key: value for key, value in record.items() if key != "model"} | {"models": entries}


def from_format_3(record: Record) -> Record:
    """Return the record with a numeric model last, and with a list of inner models in a split."""
    entries = [
        entry | {"inners": [[*entry["span"], entry["inner"]]]} if "span" in entry else entry
        for entry in record["models"]
    ]
    last = entries[-1]
    if last["kind"] == "mixture":  # and not the regressor's ``booster_`` alone
        entries[-1] = last | {"mean_shares": None}
        own = {"bins": record["bins"], "open_shares": _open_mass(entries[0], record["bins"])}
        entries.append(last | own | {"kind": "numeric", "mixture": len(entries) - 1})
    return record | {"models": entries}


def _open_mass(main: Record, bins: Record) -> list[float]:
    """Estimate the training rows' probability of each open level, from their main scores."""
    scores = np.array(main["score_quantiles"] or [0.0])
    thresholds = np.array(main["thresholds_by_trees"][-1])
    ends = Likelihood(LINKS[main["link"]], 1).proba(thresholds, scores).mean(axis=0)[[0, -1]]
    return [float(fraction) for fraction in ends * np.isfinite(Bins(**bins).limits)]
