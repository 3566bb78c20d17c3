"""Read the outcomes of a fit: training's, which settle the levels, and then its eval_set's."""

from collections.abc import Iterable
from dataclasses import replace

from numpy.typing import ArrayLike

from .._common.array_types import Array
from .._common.communicator import Communicator
from .arrays import as_offset, as_weight, check_length
from .binning import Binning
from .bins import Bins
from .data_warnings import warn_if_past_range
from .features import Features
from .given_rows import GivenRows
from .labels import find_levels
from .levels import Levels
from .mistakes import refuse_row_of_totals
from .numeric_labels import NumericLabels
from .sizes import read_relative_to, read_sizes
from .tables import Encoded
from .target import Target


class TargetReader:
    """Turns labels or numbers into ranks. `of_training` comes first, and sets the attributes."""

    levels: Levels
    forms: list[Bins]  # a regressor's ways to cut y into levels, of which the ranks are the first's

    def __init__(self, features: Features, communicator: Communicator) -> None:
        self.features, self._communicator = features, communicator

    def of_training(
        self,
        y: ArrayLike,
        weight: Array | None,
        levels: Iterable[object] | Binning | None,
        source: Encoded,
    ) -> Target:
        """Read the training outcomes, whose encoded X is `source`."""
        if not isinstance(levels, Binning):
            self.levels, self.forms = find_levels(y, levels, self._communicator), []
            target = Target.read(self.levels, y)
            check_length(target.lowest, "y", source.shape[0], "X")
            return target
        labels, sizes, relative_to = NumericLabels.read(y, "y"), None, None
        check_length(labels.low, "y", source.shape[0], "X")
        if labels.are_exact:
            refuse_row_of_totals(labels.low, weight, "y")
        if levels.relative_to is not None:
            relative_to = read_relative_to(
                levels.relative_to, source, self.features, labels.epsilon
            )
            sizes = read_sizes(source, relative_to.column, self.features, "X", weight=weight)
        self.forms = levels.forms(labels, weight, sizes, relative_to, self._communicator)
        self.levels = Levels(range(len(self.forms[0])))
        return self._in_first_form(labels, sizes)

    def of_validation(self, valid: GivenRows, train: GivenRows, source: Encoded, i: int) -> Target:
        """Read the outcomes, weights and offsets of ``eval_set[i]``, whose X is `source`."""
        name, rows, communicator = f"y of eval_set[{i}]", source.shape[0], self._communicator
        if communicator.total(rows) == 0:
            raise ValueError(f"eval_set[{i}] has no rows: leave it out.")
        weight = as_weight(valid.weight, f"eval_sample_weight[{i}]", rows, communicator)
        if self.forms:
            labels, sizes, bins = NumericLabels.read(valid.y, name), None, self.forms[-1]
            check_length(labels.low, name, rows, "its X")
            if bins.relative_to is not None:
                column = bins.relative_to.column
                sizes = read_sizes(source, column, self.features, f"eval_set[{i}]", weight=weight)
            low, high, _ = bins.in_own_units(labels, sizes)
            known, is_ratio = (bins.low[0], bins.high[-1]), sizes is not None
            warn_if_past_range((low, high), known, f"eval_set[{i}]", is_ratio, communicator)
            target = self._in_first_form(labels, sizes)
        else:
            target = Target.read(self.levels, valid.y, name)
            check_length(target.lowest, name, rows, "its X")
        if (valid.offset is None) != (train.offset is None):
            raise ValueError(
                f"init_score and eval_init_score[{i}] go together: give both, or neither."
            )
        offset = as_offset(valid.offset, f"eval_init_score[{i}]", rows)
        return replace(target, weight=weight, offset=offset)

    def _in_first_form(self, labels: NumericLabels, sizes: Array | None) -> Target:
        target = self.forms[0].target(labels, sizes)
        return replace(target, numbers=labels) if len(self.forms) > 1 else target
