"""The model with one score, which all other kinds are built from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from .._common.array_types import Floats, Record
from .._inputs.features import Features, group_numbers
from .._inputs.levels import Levels
from .._lightgbm import model_text
from .._lightgbm.trees import Trees
from .._loss.likelihood import Likelihood
from .._loss.links import LINKS, Link
from .._onnx.cdfs import cdf
from .._onnx.graph import Value
from .._onnx.tree_ensemble import tree_sum
from .batches import Batch
from .linear_score import LinearScore
from .model import Model


class Report(NamedTuple):
    """What the training and validation rows showed while a score was trained."""

    best_iteration: int  # in trees; 0 if early stopping did not act
    best_score: dict[str, dict[str, float]]  # by set and metric
    curves: dict[str, dict[str, list[float]]]  # by set and metric, a value for each round
    score_quantiles: Sequence[float] = ()  # of the training rows, at evenly spaced shares


class GroupThresholds(NamedTuple):
    """Thresholds for each category of a column."""

    column: int
    table: Floats  # the shared thresholds, and then a row for each category

    def in_onnx(self, x: Value) -> Value:
        """Return each row's thresholds, shape (n, K - 1). An unknown code gets the shared ones."""
        table_rows = np.arange(len(self.table), dtype=np.int64)
        row = x.op("Gather", np.array(self.column, np.int64), axis=1).op(
            "LabelEncoder",
            keys_tensor=table_rows - 1.0,
            values_tensor=table_rows,
            default_tensor=np.zeros(1, np.int64),
        )
        return x.graph.add("Gather", self.table, row)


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

    def named_parts(self) -> Sequence[tuple[object, Model]]:
        """List no parts."""
        return ()

    def proba(self, batch: Batch) -> Floats:
        """Return the levels' probabilities, with the thresholds of the batch's last tree."""
        likelihood, score = Likelihood(self.link, batch.threads), batch.values_of(self)
        shared = self.history[batch.tree_count or -1]
        if self.groups is None:
            return likelihood.proba(shared, score)
        table = self.groups.table
        if batch.tree_count:  # only the last table is kept, so it moves with the shared thresholds
            table = table + np.interp(table, table[0], shared - table[0])
        group = group_numbers(batch.data, self.groups.column)
        return likelihood.proba_by_group(table, score, group)

    def value_in_onnx(self, x: Value) -> Value:
        """Add the score to the graph of the features x, with shape (n, 1)."""
        if model_text.has_linear_leaves(self.trees.text):
            raise ValueError("ONNX has no trees with linear leaves: fit without linear_tree=True.")
        score = tree_sum(x, model_text.read_trees(self.trees.text))
        if self.trained_with_offset:
            score += x.graph.add_vector_input("init_score")
        return score if self.linear is None else score + self.linear.score_in_onnx(x)

    def bounds_in_onnx(self, x: Value) -> Value:
        """Add the thresholds less the score to the graph, with shape (n, K - 1)."""
        score = self.value_in_onnx(x)
        thresholds = self.thresholds if self.groups is None else self.groups.in_onnx(x)
        return x.graph.add("Sub", thresholds, score)

    def cumulative_in_onnx(self, x: Value) -> Value:
        """Add ``P(rank <= k)`` to the graph, with shape (n, K - 1)."""
        return cdf(self.link, self.bounds_in_onnx(x))

    def proba_in_onnx(self, x: Value) -> Value:
        """Add the differences of the cumulative probabilities to the graph."""
        return self.cumulative_in_onnx(x).level_proba()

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
