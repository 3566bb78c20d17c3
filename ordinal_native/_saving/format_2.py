"""Records of format 2, whose models were nested and known by their keys, as today's records."""

from .._common.array_types import Record


def upgraded(record: Record) -> Record:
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
