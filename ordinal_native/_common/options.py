"""Which estimator takes which option, and which pairs of options exclude each other.

All errors about either come from these two tables, and a test holds docs/api.md to them.
"""

from collections.abc import Iterable

_PACKAGE = __name__.partition(".")[0]

ONE_SCORE, SEQUENTIAL = "LGBMOrdinalClassifier", "SequentialOrdinalClassifier"
BLEND, REGRESSOR = "BlendedOrdinalClassifier", "LGBMOrdinalRegressor"
_CLASSIFIERS, _BOOSTED = (ONE_SCORE, SEQUENTIAL, BLEND), (ONE_SCORE, SEQUENTIAL, REGRESSOR)

# Each option that not every estimator takes, and those that do.
TAKEN_BY: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("levels", "class_weight", "eval_class_weight", "rule"), _CLASSIFIERS),
    **dict.fromkeys(("link", "validation_fraction", "refit", "initial_leaves"), _BOOSTED),
    **dict.fromkeys(("importance_type", "eval_names", "callbacks"), _BOOSTED),
    "thresholds_by": (ONE_SCORE, BLEND),
    **dict.fromkeys(("init", "Ranges"), (ONE_SCORE, REGRESSOR)),
    **dict.fromkeys(("thresholds", "eval_metric", "init_model"), (ONE_SCORE,)),
    **dict.fromkeys(("init_score", "eval_init_score"), (ONE_SCORE,)),
    **dict.fromkeys(("raw_score", "start_iteration", "num_iteration", "pred_leaf"), (ONE_SCORE,)),
    **dict.fromkeys(("n_levels", "relative_to"), (REGRESSOR,)),
    "n_folds": (BLEND,),
}

# Each pair that is refused, and why.
EXCLUSIONS = {
    ("init", "init_score"): "a linear start is a start of its own",
    ("init", "init_model"): "a linear start is a start of its own",
    ("init_model", "init_score"): "LightGBM would overwrite the offsets",
    ("thresholds_by", "thresholds"): "the groups' thresholds are flexible",
    ("thresholds_by", "init_model"): "a training with groups cannot be continued",
    ("class_weight", "Ranges"): "a weight by level needs exact labels",
    ("eval_metric", "Ranges"): "any metric but the log loss needs exact labels",
}


def our_class_name(estimator: object) -> str:
    """Return the name of our class that an estimator belongs to, even if users subclassed it."""
    classes = type(estimator).__mro__
    return next(cls for cls in classes if cls.__module__.startswith(_PACKAGE)).__name__


def check_taken(estimator: object, options: Iterable[str]) -> None:
    """Refuse any of these options that the estimator does not take."""
    for option in options:
        if our_class_name(estimator) not in (takers := TAKEN_BY[option]):
            why = " because it has no meaning for a model with several scores"
            raise ValueError(
                f"{type(estimator).__name__} cannot take {option}{why * (takers == (ONE_SCORE,))}: "
                f"remove it, or use {' or '.join(takers)}."
            )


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
