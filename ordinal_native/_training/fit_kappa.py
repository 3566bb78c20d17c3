"""Learn a classifier's rule for quadratic kappa from its own predictions."""

from dataclasses import replace

from .._inference.batches import Batch
from .._inputs.rows import Rows
from .._inputs.target import Frequencies
from .._models.model import Model
from .._probabilities.kappa import KappaRule

_CELLS = 200_000  # some thousands of rows settle the rule's two numbers
_FEWEST_ROWS = 1000


def with_kappa_rule(
    model: Model, rows: Rows, frequencies: Frequencies, threads: int | None
) -> Model:
    """Return the model with the rule that suits its probabilities for a sample of these rows."""
    cells_per_row = model.numbers_per_row + model.features.count
    rows = rows.sample(max(_CELLS // cells_per_row, _FEWEST_ROWS))
    proba = Batch.of_rows(model, rows, threads).proba()
    return replace(model, kappa=KappaRule.fit(proba, rows.target.weight, frequencies.totals))
