"""Each feature's share in a prediction. Results have shape (n, features + 1), the base last."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from .._common.array_types import Array, Floats
from .._inputs.rows import Rows
from .._inputs.tables import Matrix, Sparse, to_matrix
from .._lightgbm import model_text
from .._models.model import Model
from .._models.numeric import NumericModel
from .batches import Batch, Batches
from .predictor import Predictor
from .secant_slopes import Output, secant_slopes

_AVERAGED_ROWS = 500  # their mean SHAP value errs by about a twentieth of a typical one


def contributions(
    batches: Batches,
    as_sparse: bool = False,
    output: Output | None = None,
    trees: range | None = None,
) -> Matrix:
    """Explain an output; or with None the main score.

    The main score can be cut to a range of its `trees`.
    """
    mean_shares = None if output is None else batches.model.mean_shares
    if output is None:
        batches = batches.of_main_score()
    shares = _Shares(batches.predictor, trees, mean_shares)
    batches = replace(batches, extra_numbers_per_row=shares.numbers_per_row)

    def explain(batch: Batch) -> Floats:
        return shares.in_main_score(batch) if output is None else shares.in_output(batch, output)

    if as_sparse:
        pieces = [shares.as_sparse(explain(batch)) for batch in batches]
        return sparse.csr_matrix(sparse.vstack(pieces))
    return batches.collect(lambda batch: shares.as_dense(explain(batch)))


def with_mean_shares(model: Model, rows: Rows, threads: int | None) -> Model:
    """Return the model with its `mean_shares`, from a sample of its training rows.

    A score's SHAP values are measured from the rows that trained it, which for a stage or an inner
    score are not all. Less their mean over all rows, every score's are measured from the same.
    """
    has_linear_leaves = (model_text.has_linear_leaves(score.trees.text) for score in model.scores)
    if len(model.scores) < 2 or any(has_linear_leaves):
        return model
    batch = Batch.of_rows(model, rows.sample(_AVERAGED_ROWS), threads)
    return replace(model, mean_shares=_Shares(batch.predictor).means_by_score(batch))


class _Shares:
    """Computes shares in a narrow table: a column for each feature that has any, and the base."""

    def __init__(
        self, predictor: Predictor, trees: range | None = None, mean_shares: "Sparse | None" = None
    ) -> None:
        """Take any range of trees to explain, and any means to take off the SHAP values."""
        self._model = model = predictor.model
        self._explainer = predictor.explainer
        self._spans = predictor.whole_spans
        if trees is not None:
            self._spans = np.array([[trees.start, trees.stop]], np.int32)
        self._linear = predictor.linear_starts
        if trees is not None and trees.start > 0:  # a linear start comes before the first tree
            self._linear = []
        direct = [] if model.direct_column is None else [model.direct_column]
        count = model.features.count
        features = np.arange(count) if self._linear else self._explainer.features
        self._columns = np.union1d(features, [*direct, count])
        self.numbers_per_row = 3 * len(self._columns) + 6 * len(model.scores)
        self._means = None if mean_shares is None else mean_shares[:, self._columns[:-1]].toarray()

    def means_by_score(self, batch: Batch) -> Sparse:
        """Return each score's mean SHAP values over the rows, shape (scores, features)."""
        means = np.zeros((len(self._spans), len(self._columns)))
        ones, places = np.ones((1, len(batch))), self._place(self._explainer.features)
        for mean, span in zip(means, self._spans, strict=True):
            values = self._explainer.values(batch.data, span[None], ones, batch.threads)
            mean[places] = values.mean(axis=0)
        for i, linear in self._linear:
            means[i, :-1] += linear.contributions(to_matrix(batch.data)).mean(axis=0)
        return self.as_sparse(means)[:, :-1]

    def in_main_score(self, batch: Batch) -> Floats:
        """Return the SHAP values of a model that is one score."""
        return self._weighted_values(batch, np.ones((1, len(batch))), self._bases(batch)[0])

    def in_output(self, batch: Batch, output: Output) -> Floats:
        """Add up each score's SHAP values, times the slope of the output in that score."""
        at_bases = self._bases(batch)
        base, slopes = secant_slopes(batch, output, at_bases)
        direct = self._model.direct_column
        if direct is None:
            return self._weighted_values(batch, slopes, base)
        # The direct column gets what the scores leave. A size acts before them, so that the other
        # shares are on the row's own scale. For a group's thresholds, both orders are averaged.
        if isinstance(self._model, NumericModel) and (sizes := self._model.bins.relative_to):
            base = output(batch.with_column(direct, sizes.typical).with_scores(at_bases))
        else:
            shared = batch.with_column(direct, np.nan).with_scores(batch.scores())
            base, plain_slopes = secant_slopes(shared, output, at_bases)
            slopes = (slopes + plain_slopes) / 2
        table = self._weighted_values(batch, slopes, base)
        table[:, self._place(direct)] += output(batch) - table.sum(axis=1)
        return table

    def _bases(self, batch: Batch) -> Floats:
        """Return each score's mean over the training rows, plus any offsets, shape (scores, n)."""
        bases = self._explainer.bases(self._spans)[:, None].repeat(len(batch), axis=1)
        if batch.offset is not None:
            bases[0] += batch.offset
        if self._means is not None:
            bases += self._means.sum(axis=1, keepdims=True)
        return bases

    def _weighted_values(self, batch: Batch, weights: Floats, base: Floats) -> Floats:
        """Return the table of the scores' SHAP values, times `weights` of shape (scores, n)."""
        table = np.zeros((len(batch), len(self._columns)))
        of_trees = self._explainer.values(batch.data, self._spans, weights, batch.threads)
        table[:, self._place(self._explainer.features)] = of_trees
        for i, linear in self._linear:
            table[:, :-1] += weights[i, :, None] * linear.contributions(to_matrix(batch.data))
        if self._means is not None:
            table[:, :-1] -= np.einsum("sn,sf->nf", weights, self._means)  # BLAS ignores n_jobs
        table[:, -1] = base
        return table

    def _place(self, features: Array | int) -> Array:
        return np.asarray(self._columns.searchsorted(features))

    def as_dense(self, table: Floats) -> Floats:
        """Widen a table to all features."""
        wide = np.zeros((len(table), self._model.features.count + 1))
        wide[:, self._columns] = table
        return wide

    def as_sparse(self, table: Floats) -> Sparse:
        """Widen a table to all features, as a CSR matrix."""
        narrow = sparse.csr_matrix(table)
        entries = narrow.data, self._columns[narrow.indices], narrow.indptr
        return sparse.csr_matrix(entries, (len(table), self._model.features.count + 1))
