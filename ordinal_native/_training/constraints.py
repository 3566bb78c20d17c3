"""The constraints that every part of a model must obey, and the options that break them."""

import numpy as np

from .._common.array_types import Array, Floats
from .._common.messages import first_few
from .._common.options import check_pairs, those_given
from .._lightgbm import model_text
from .._lightgbm.parameters import Params, is_set
from .._loss.links import LinkName
from .._loss.structures import Structure
from .._models.model import Score
from .._outcomes.levels import Levels
from .._tables.features import Features


def monotone_signs(params: Params, feature_count: int) -> Floats:
    """Return each feature's monotone constraint: -1, 0 or 1."""
    return np.array(params.get("monotone_constraints") or np.zeros(feature_count), np.float64)


def usable_features(params: Params, feature_count: int) -> Array:
    """Return a mask of the features that the parameters let a model use."""
    usable = np.ones(feature_count, bool)
    if column_sets := params.get("interaction_constraints"):
        usable &= np.isin(range(feature_count), [i for columns in column_sets for i in columns])
    if contributions := params.get("feature_contri"):
        usable &= np.array(contributions) > 0
    return usable


def check_size_is_free(params: Params, features: Features, size_column: int) -> None:
    """Refuse a monotone constraint on the column of ``relative_to``."""
    if monotone_signs(params, features.count)[size_column]:
        raise ValueError(
            f"monotone_constraints cannot apply to column {features.name_of(size_column)!r}, "
            "which is relative_to: it would constrain y divided by that column, and not y. Give "
            "it the constraint 0."
        )


def check_direction(levels: Levels, params: Params, structure: Structure, has_offset: bool) -> None:
    """Refuse the options that need to know which of two words is the higher, if that is unknown."""
    levels.require_direction(
        those_given(
            monotone_constraints=any(params.get("monotone_constraints") or ()),
            init_score=has_offset,
            thresholds=structure.fixed is not None,
        )
    )


def check_constraints_hold(
    params: Params, features: Features, earlier: Score | None, group_column: int | None = None
) -> None:
    """Refuse an option that would keep a constraint from holding."""
    signs, usable = monotone_signs(params, features.count), usable_features(params, features.count)

    def refuse(constraint: str, is_broken: Array, cause: str) -> None:
        if is_broken.any():
            columns = first_few(map(features.name_of, np.flatnonzero(is_broken).tolist()))
            raise ValueError(f"{constraint} would not hold for column {columns}, because {cause}.")

    monotone, leaving_out = "monotone_constraints", "interaction_constraints or feature_contri"
    for name in "zero_as_missing", "linear_tree":
        if is_set(params.get(name)):
            refuse(monotone, signs != 0, f"LightGBM breaks them with {name}=True: remove that")
    is_grouping = np.arange(features.count) == group_column
    cause = "thresholds_by gives each of its values free thresholds: remove one of the two"
    refuse(monotone, is_grouping & (signs != 0), cause)
    refuse(leaving_out, is_grouping & ~usable, cause)
    if earlier is not None:
        is_used = np.isin(range(features.count), model_text.split_features(earlier.trees.text))
        earlier_signs = model_text.monotone_signs(earlier.trees.text) or 0
        cause = "init_model was trained without that: train it with the same constraints"
        refuse(monotone, is_used & (signs != 0) & (signs != earlier_signs), cause)
        refuse(leaving_out, is_used & ~usable, cause)


def check_continues(
    earlier: Score, link: LinkName, levels: Levels, features: Features, has_offset: bool
) -> None:
    """Refuse a link and training data that do not suit the earlier model."""
    if earlier.link.name != link:
        raise ValueError(
            f"link={link!r} differs from init_model's: pass link={earlier.link.name!r}."
        )
    if levels.values.tolist() != earlier.levels.values.tolist():
        raise ValueError(f"levels are {levels}, but init_model has {earlier.levels}: use the same.")
    for option in those_given(
        init=earlier.linear, init_score=earlier.needs_offset, thresholds_by=earlier.groups
    ):
        raise ValueError(
            f"init_model cannot be continued, because it was trained with {option}: fit a new "
            "model on all rows."
        )
    check_pairs(those_given(init_model=True, init_score=has_offset))
    theirs = earlier.features
    columns = features.category_columns or theirs.category_columns or range(features.count)
    own = dict(zip(columns, features.categories, strict=False))
    known = zip(theirs.category_columns or columns, theirs.categories, strict=False)
    keeps_codes = all(keys == own.get(column, [])[: len(keys)] for column, keys in known)
    same_columns = features.count == theirs.count and keeps_codes
    both_named = features.names is not None and theirs.names is not None
    if not same_columns or (both_named and features.stored_names != theirs.stored_names):
        raise ValueError(
            "The training set differs from init_model in its columns or their categories: "
            f"give the {theirs.count} columns that it was trained on, in the same order."
        )
