"""Files and pickles of format 1, as records of format 2 or as today's models."""

from dataclasses import replace

from .._common.array_types import Record
from .._lightgbm import model_text
from .._models.combined import Chain, Member, Mixture
from .._models.model import Model, Score
from .estimator_params import params_to_json


def from_file(record: Record, trees: str) -> Record:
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
