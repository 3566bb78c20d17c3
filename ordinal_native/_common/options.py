"""The pairs of options that exclude each other. A test holds the manual to this table."""

from collections.abc import Iterable

# Each pair that is refused, and why.
EXCLUSIONS = {
    ("init", "init_score"): "both set the initial score",
    ("init", "init_model"): "both set the initial score",
    ("init_model", "init_score"): "LightGBM would overwrite the offsets",
    ("thresholds_by", "thresholds"): "the thresholds of each group are always learned freely",
    ("thresholds_by", "init_model"): "a model with thresholds by group cannot be continued",
    ("class_weight", "Ranges"): "a weight by level needs exact labels",
    ("eval_metric", "Ranges"): "any metric but the log loss needs exact labels",
}


def check_pairs(options: Iterable[str]) -> None:
    """Refuse these options if two of them exclude each other."""
    given = set(options)
    for (first, second), reason in EXCLUSIONS.items():
        if {first, second} <= given:
            raise ValueError(
                f"{first} cannot be combined with {second}, because {reason}: remove one of them."
            )


def those_given(**is_given: object) -> list[str]:
    """List the names whose values are true."""
    return [name for name, given in is_given.items() if given]
