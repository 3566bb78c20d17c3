"""What all fitted models have, and the model with one score, from which the others are built."""

import abc
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np

from .._common.array_types import Array, Floats, Record
from .._common.messages import warn
from .._lightgbm import model_text
from .._lightgbm.trees import Trees
from .._loss.links import LINKS, Link
from .._outcomes.levels import Levels
from .._probabilities.decisions import KappaRule
from .._tables.features import Features
from .._tables.tables import Sparse
from .linear_score import LinearScore


@dataclass(frozen=True, eq=False)
class Model(abc.ABC):
    """Some boosted scores, and a way from them to each level's probability, in rank order.

    Models nest, and one model may be a part of several. They only hold data: ``_inference/``
    computes with them, and ``_onnx/`` exports them.
    """

    kind: ClassVar[str]  # its name in a record

    levels: Levels
    features: Features
    kappa: KappaRule | None = field(default=None, kw_only=True)  # for a classifier's decisions
    # Each score's mean SHAP values over all training rows, shape (scores, features).
    mean_shap: "Sparse | None" = field(default=None, kw_only=True)

    @abc.abstractmethod
    def named_parts(self) -> Sequence[tuple[object, "Model"]]:
        """List the models that this one is directly made of, each with a name to show."""

    @abc.abstractmethod
    def record(self, places: Mapping["Model", int]) -> Record:
        """Return this kind's own fields as JSON can hold them, with `places[part]` for a part."""

    @classmethod
    @abc.abstractmethod
    def from_record(
        cls, record: Record, models: Sequence["Model"], levels: Levels, features: Features
    ) -> Self:
        """Rebuild a model from its `record`, in which a part is an index into `models`."""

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
    def numbers_per_row(self) -> int:
        """About how many numbers a prediction works on for each row."""
        return len(self.levels) + len(self.scores)

    @property
    def direct_column(self) -> int | None:
        """The column that also acts apart from the scores, as by thresholds of its own, if any."""
        return next((score.groups.column for score in self.scores if score.groups), None)

    @property
    def needs_offset(self) -> bool:
        """Whether the main score was trained with offsets, which predictions then need too."""
        return self.main is not None and self.main.trained_with_offset

    @property
    def uses_features(self) -> bool:
        """Whether predictions can differ between rows."""
        return any(score.uses_features for score in self.scores)

    @property
    def stored_features(self) -> Features:
        """The features as they may leave the process: with no categories that are of no use."""
        used = (column for score in self.scores for column in score.used_columns)
        return self.features.keeping_categories_of(used)


class Report(NamedTuple):
    """What the training and validation rows showed while a score was trained."""

    best_iteration: int  # in trees; 0 if early stopping did not act
    best_score: dict[str, dict[str, float]]  # by set and metric
    curves: dict[str, dict[str, list[float]]]  # by set and metric, a value for each round
    score_quantiles: Sequence[float] = ()  # of the training rows, at evenly spaced probabilities


class GroupThresholds(NamedTuple):
    """Thresholds for each category of a column."""

    column: int
    table: Floats  # the shared thresholds, and then a row for each category


@dataclass(frozen=True, eq=False)
class Score(Model):
    """``P(rank <= k) = F(thresholds[k] - score)``, where the score is a sum of trees."""

    kind = "score"

    link: Link
    trees: Trees
    history: Floats  # row i has the thresholds that go with the first i trees
    report: Report
    linear: LinearScore | None = None  # added to the trees
    trained_with_offset: bool = False
    groups: GroupThresholds | None = None

    @property
    def main(self) -> "Score":
        """This model itself."""
        return self

    @property
    def scores(self) -> list["Score"]:
        """This model alone."""
        return [self]

    @property
    def thresholds(self) -> Floats:
        """The thresholds that go with all trees; with groups, the shared ones."""
        return np.asarray(self.history[-1])

    @property
    def tree_count(self) -> int:
        """The number of trees."""
        return len(self.history) - 1

    @property
    def uses_features(self) -> bool:
        """Whether predictions can differ between rows."""
        has_slopes = self.linear is not None and self.linear.varies
        return has_slopes or self.groups is not None or model_text.has_splits(self.trees.text)

    @property
    def used_columns(self) -> set[int]:
        """The columns that a split, the linear start's categories or the thresholds depend on."""
        effects = {} if self.linear is None else self.linear.effects
        used = {column for column, (_, terms) in effects.items() if terms.any()}
        used |= set() if self.groups is None else {self.groups.column}
        return used | {*model_text.split_features(self.trees.text).tolist()}

    def importances(self, by_gain: bool) -> Array:
        """Return each feature's gain, or its number of splits.

        A linear term's gain is converted to splits at the trees' mean gain per split.
        """
        gain, splits = map(self.trees.booster.feature_importance, ("gain", "split"))
        linear = 0 if self.linear is None or self.linear.gain is None else self.linear.gain
        if by_gain:
            return np.asarray(gain + linear)
        gain_of_a_split = gain.sum() / splits.sum() if gain.any() else 1
        return np.asarray(splits + np.rint(linear / gain_of_a_split).astype(np.int64))

    def named_parts(self) -> Sequence[tuple[object, Model]]:
        """List no parts."""
        return ()

    def record(self, places: Mapping[Model, int]) -> Record:
        """Return the trees, the thresholds and the report as JSON can hold them."""
        groups = self.groups
        return {
            "link": self.link.name,
            "trees": self.trees.text,
            "thresholds_by_trees": self.history.tolist(),
            "best_iteration": self.report.best_iteration,
            "best_score": self.report.best_score,
            "evals_result": self.report.curves,
            "score_quantiles": list(self.report.score_quantiles),
            "linear": None if self.linear is None else self.linear.record(),
            "needs_init_score": self.trained_with_offset,
            "groups": None if groups is None else [groups.column, groups.table.tolist()],
        }

    @classmethod
    def from_record(
        cls, record: Record, models: Sequence[Model], levels: Levels, features: Features
    ) -> Self:
        """Rebuild a score from its `record`."""
        linear, groups = record["linear"], record["groups"]
        return cls(
            levels,
            features,
            LINKS[record["link"]],
            Trees(record["trees"], features),
            np.array(record["thresholds_by_trees"]),
            Report(
                record["best_iteration"],
                record["best_score"],
                record["evals_result"],
                record["score_quantiles"],
            ),
            None if linear is None else LinearScore.from_record(linear),
            record["needs_init_score"],
            None if groups is None else GroupThresholds(groups[0], np.array(groups[1])),
        )


def warn_if_unsplit(*models: Model) -> None:
    """Warn if the models ignore X because no split was possible, and not because none helped."""
    scores = [score for model in models for score in model.scores]
    if not any(one.uses_features or model_text.could_split(one.trees.text) for one in scores):
        warn(
            "No tree could be split, so this is a thresholds-only model that ignores X. Give more "
            "rows or features that vary, or lower min_data_in_leaf."
        )
