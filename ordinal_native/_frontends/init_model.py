"""``init_model``: find the model that is to be continued, and check that it can be."""

import os

from .._common.options import check_pairs, those_given
from .._inputs.features import Features
from .._inputs.levels import Levels
from .._loss.links import LinkName
from .._models.model import Score
from .booster import OrdinalBooster


def earlier_model(given: object) -> Score | None:
    """Return the model that an ``init_model`` argument stands for."""
    if given is None:
        return None
    loaded = OrdinalBooster.load(given) if isinstance(given, str | os.PathLike) else given
    model = getattr(loaded, "__ordinal_model__", None)
    if not isinstance(model, Score):
        raise TypeError(
            f"init_model is a {type(given).__name__}, which has no thresholds: "
            "give an OrdinalBooster, an LGBMOrdinalClassifier, or the path of its file."
        )
    return model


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
    # The earlier model's own options count as given, since the continued model would have them.
    check_pairs(
        those_given(
            init_model=True,
            init_score=has_offset or earlier.needs_offset,
            init=earlier.linear,
            thresholds_by=earlier.groups,
        )
    )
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
