"""The interface of all fitted models. Each estimator, and `OrdinalBooster`, wraps one."""

import abc
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from .._common.array_types import Array, Floats, Record
from .._common.messages import warn
from .._inputs.features import Features
from .._inputs.levels import Levels
from .._inputs.tables import Sparse
from .._lightgbm import model_text
from .._onnx.graph import Value
from .._probabilities.decisions import expected_rank
from .._probabilities.kappa import KappaRule
from .score_predictor import ScorePredictor

if TYPE_CHECKING:
    from .batches import Batch
    from .score import Score


@dataclass(frozen=True, eq=False)
class Model(abc.ABC):
    """Some boosted scores, and a way from them to each level's probability, in rank order.

    Models nest, and one model may be a part of several. A new kind implements the abstract
    methods, and is listed in ``_saving/records.py``.
    """

    kind: ClassVar[str]  # its name in a record

    levels: Levels
    features: Features
    kappa: KappaRule | None = field(default=None, kw_only=True)  # for a classifier's decisions
    # Each score's mean SHAP values over all training rows, shape (scores, features).
    mean_shares: "Sparse | None" = field(default=None, kw_only=True)

    @abc.abstractmethod
    def named_parts(self) -> Sequence[tuple[object, "Model"]]:
        """List the models that this one is directly made of, each with a name to show."""

    @abc.abstractmethod
    def proba(self, batch: "Batch") -> Floats:
        """Return each row's probability of each level, shape (n, K).

        The batch gives a part's probabilities and a score's values. Neither may be overwritten.
        """

    @abc.abstractmethod
    def proba_in_onnx(self, x: Value) -> Value:
        """Add `proba` to the graph of the features x."""

    @abc.abstractmethod
    def record(self, places: Mapping["Model", int]) -> Record:
        """Return this kind's own fields as JSON can hold them, with `places[part]` for a part."""

    @classmethod
    @abc.abstractmethod
    def from_record(
        cls, record: Record, models: Sequence["Model"], levels: Levels, features: Features
    ) -> Self:
        """Rebuild a model from its `record`, in which a part is an index into `models`."""

    def means(self, batch: "Batch") -> Floats:
        """Return each row's expected rank."""
        return expected_rank(batch.proba())

    @property
    def main(self) -> "Score | None":
        """The score behind ``booster_``, offsets and SHAP values, if any. It is ``scores[0]``."""
        return None

    @cached_property
    def nested(self) -> list["Model"]:
        """All nested models without repeats, each after its own parts, ending with this one."""
        inside = (model for _, part in self.named_parts() for model in part.nested)
        return [*dict.fromkeys(inside), self]

    @cached_property
    def scores(self) -> list["Score"]:
        """Every score inside this model, once."""
        return [*dict.fromkeys(score for _, part in self.named_parts() for score in part.scores)]

    @property
    def scores_in_use(self) -> list["Score"]:
        """Those of `scores` that have any effect on the probabilities."""
        return self.scores

    @cached_property
    def score_places(self) -> dict["Model", Array]:
        """For this model and each one inside it, the indices of its scores in `scores`."""
        place: dict[Model, int] = {score: i for i, score in enumerate(self.scores)}
        return {
            model: np.array([place[score] for score in model.scores], np.intp)
            for model in self.nested
        }

    @cached_property
    def predictor(self) -> ScorePredictor:
        """What computes all of `scores` in one pass over the features."""
        return ScorePredictor(self.scores, self.features.count)

    @cached_property
    def numbers_per_row(self) -> int:
        """About how many numbers a prediction works on for each row."""
        return len(self.levels) + len(self.scores)

    @property
    def direct_column(self) -> int | None:
        """The column that also acts apart from the scores, as by thresholds of its own, if any."""
        main = self.main
        return None if main is None or main.groups is None else main.groups.column

    @cached_property
    def needs_offset(self) -> bool:
        """Whether the main score was trained with offsets, which predictions then need too."""
        main = self.main
        return main is not None and main.trained_with_offset

    @property
    def uses_features(self) -> bool:
        """Whether predictions can differ between rows."""
        return any(score.uses_features for score in self.scores)

    @property
    def stored_features(self) -> Features:
        """The features as they may leave the process: with no categories that are of no use."""
        used = (column for score in self.scores for column in score.used_columns)
        return self.features.keeping_categories_of(used)

    def changed(self, **fields: Any) -> Self:
        """Return a copy with other values in some fields, which must leave the scores as they are.

        The copy shares the predictor, which takes long to build.
        """
        model = replace(self, **fields)
        if "predictor" in vars(self):
            vars(model)["predictor"] = self.predictor
        return model


def warn_if_unsplit(*models: Model) -> None:
    """Warn if the models ignore X because no split was possible, and not because none helped."""
    scores = [score for model in models for score in model.scores]
    if not any(one.uses_features or model_text.could_split(one.trees.text) for one in scores):
        warn(
            "No tree could be split, so this is a thresholds-only model that ignores X. Give more "
            "rows or features that vary, or lower min_data_in_leaf."
        )
