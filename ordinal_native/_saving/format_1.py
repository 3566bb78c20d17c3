"""Files and pickled boosters of format 1, as today's records."""

from .._common.array_types import Record
from .._lightgbm import model_text


def from_file(record: Record, trees: str) -> Record:
    """A file's record, whose single booster has its trees outside."""
    single = {"booster": record.get("booster"), "trees": trees}
    if "estimator" not in record:
        return _shared(record["booster"]) | {"model": _model(single)}
    estimator = record["estimator"]
    own = {name: estimator[name] for name in ("class", "params")}
    own["calibration"] = None if estimator["calibration"] is None else [estimator["calibration"]]
    return _shared(estimator) | {"model": _model(estimator["state"] | single), "estimator": own}


def from_pickled_booster(state: Record) -> Record:
    """Today's state of an `OrdinalBooster`, with any attributes that the user added."""
    rest = dict(state)
    plain = "link", "needs_init_score", "best_iteration", "best_score"
    booster, linear = {name: rest.pop(f"_{name}") for name in plain}, rest.pop("_linear")
    booster["thresholds_by_trees"] = rest.pop("_history").tolist()
    booster["linear"] = None if linear is None else linear.record()
    record = {
        "levels": rest.pop("_levels").values.tolist(),
        "features": rest.pop("_features").record(),
        "model": _model({"booster": booster, "trees": rest.pop("_trees").model_to_string()}),
    }
    return {"_model": record, "_threads": rest.pop("_n_threads"), **rest}


def _shared(record: Record) -> Record:
    return {"levels": record["levels"], "features": record["features"]}


def _model(state: Record) -> Record:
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
