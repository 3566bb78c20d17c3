"""Pictures of a fitted model. Each function draws on `ax`, or on a new Axes, and returns it.

Needs matplotlib, which the ``plot`` extra installs.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from ._common.array_types import Array, Floats, Record
from ._frontends.booster import OrdinalBooster
from ._frontends.estimator import Estimator
from ._frontends.one_score_classifier import LGBMOrdinalClassifier
from ._frontends.regressor import LGBMOrdinalRegressor
from ._inference.batches import Batch
from ._inference.distributions import distributions_of, means_of
from ._inspection import summaries
from ._inspection.inspection import Feature, Inspection, model_of
from ._inspection.summaries import Buckets, effective_size, pit_histogram, proportion_band
from ._loss.links import Link, get_link
from ._loss.ordinal_loss import OrdinalLoss
from ._models.combined import Chain
from ._models.model import Model, Score
from ._models.numeric import NumericModel
from ._outcomes.bins import Bins
from ._outcomes.levels import Levels
from ._tables.tables import TableLike
from ._tables.vectors import as_numbers

try:
    import matplotlib.pyplot as plt
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.container import Container
    from matplotlib.ticker import MaxNLocator

    from ._inspection import drawing
    from ._inspection.drawing import DOTTED, GREY, INK, MOST_ENTRIES, MOST_TICKS, Categories
except ModuleNotFoundError as error:
    raise ImportError("ordinal_native.plot needs matplotlib: pip install matplotlib") from error

__all__ = [
    "calibration",
    "feature_effect",
    "group_thresholds",
    "level_probabilities",
    "quantile_fan",
    "residuals",
    "training_history",
]

_GRID_POINTS = 50
_AVERAGED_ROWS = 500
_SPIKE = 0.05  # a single value with this fraction of the rows gets a curve of its own
_MOST_BANDS = 3  # more would hide one another
_CURVES = 6  # how many to draw when the levels would overflow the legend


class _Grid(NamedTuple):
    """The values at which a feature is drawn."""

    values: Floats
    ticks: list[object]  # empty if they lie on a numeric axis
    title: str


def _grid(feature: Feature) -> _Grid:
    """Choose the values to draw a feature at: its commonest categories, or its quantiles."""
    title = feature.name if isinstance(feature.name, str) else f"feature {feature.name}"
    values, index = np.unique(feature.present, return_inverse=True)
    sizes = np.bincount(index, feature.weight[feature.is_present])
    if feature.categories is not None:
        if len(values) > MOST_TICKS:
            title += f" (the {MOST_TICKS} commonest of {len(values):,})"
            values = np.sort(values[np.argsort(-sizes, kind="stable")[:MOST_TICKS]])
        return _Grid(values, [feature.categories[code] for code in values], title)
    if len(values) > _GRID_POINTS:  # outliers would squeeze the rest into a corner
        fractions = np.linspace(0.01, 0.99, _GRID_POINTS)
        inner = np.unique(feature.quantiles(fractions))
        values = inner if len(inner) > 2 else values[drawing.even_sample(len(values), _GRID_POINTS)]
    texts = [
        f"{value:%Y-%m-%d %H:%M}" if feature.is_date else f"{value:g}"
        for value in feature.shown(values[:2]).tolist()
    ]
    return _Grid(values, [*texts] if len(values) < 3 else [], title)


def _runs(model: Model | Levels) -> tuple[Array, list[object]]:
    """Return each curve's first rank and label. Many levels are merged into `_CURVES` runs."""
    levels = model.levels if isinstance(model, Model) else model
    count = len(levels)
    starts = np.arange(count) if count <= MOST_ENTRIES else np.arange(_CURVES) * count // _CURVES
    if isinstance(model, NumericModel):
        if count > MOST_ENTRIES:
            starts = _even_runs(model.scores[0], model.bins)
        ends = model.bins.low[starts], model.bins.high[np.r_[starts[1:], count] - 1]
        pairs = list(zip(*map(drawing.round_numbers, ends), strict=True))
    else:
        values = levels.values.tolist()
        pairs = [(values[a], values[b - 1]) for a, b in pairwise([*starts, count])]
    return starts, [low if low == high else drawing.span(low, high) for low, high in pairs]


def _level_title(model: object) -> str:
    """Say what a model's levels measure."""
    fitted = getattr(model, "__ordinal_model__", None)
    if not isinstance(fitted, NumericModel):
        return "level"
    relative_to = fitted.bins.relative_to
    if relative_to is None or not relative_to.divides_all:
        return "y"
    name = fitted.features.name_of(relative_to.column)
    return drawing.plain_text(f"y / {name}" if isinstance(name, str) else f"y / feature {name}")


def _even_runs(score: Score, bins: Bins) -> Array:
    """Cut a regressor's levels into runs of about equal mass. A spike, such as 0, stays alone."""
    at = np.array(score.report.score_quantiles or [0.0])
    fraction = OrdinalLoss(score.thresholds, score.link.name, n_threads=1).predict_proba(at).mean(0)
    spikes = np.flatnonzero((fraction > _SPIKE) & (bins.low == bins.high))
    spikes = spikes[np.argsort(-fraction[spikes])[:2]]
    fraction[spikes] = 0
    parts = _CURVES - len(spikes)
    cuts = np.searchsorted(fraction.cumsum(), np.arange(1, parts) / parts * fraction.sum()) + 1
    starts = np.unique(np.r_[0, cuts, spikes, spikes + 1])
    return starts[starts < len(bins)]


def _finish_x_axis(ax: Axes, feature: Feature, grid: _Grid) -> None:
    """Label the axis of a numeric feature, end it with the grid, and show where the rows lie."""
    drawing.label_x_axis(ax, grid.title, feature.is_date)
    ax.set(xlim=feature.shown(grid.values[[0, -1]]))
    quantiles = feature.quantiles((np.arange(_GRID_POINTS) + 0.5) / _GRID_POINTS)
    drawing.show_rows(ax, np.asarray(ax.xaxis.convert_units(feature.shown(quantiles))))


def _check_bins(bins: int, rows: int) -> None:
    if not (isinstance(bins, int | np.integer) and 1 <= bins <= rows):
        raise ValueError(f"bins={bins} is not valid: give 1 to {rows}, the number of rows.")


def _fitted(model: object) -> Model:
    return model.__ordinal_model__ if isinstance(model, OrdinalBooster) else model_of(model)


def level_probabilities(
    model: Estimator | OrdinalBooster | OrdinalLoss,
    ax: Axes | None = None,
    *,
    X: TableLike = None,
    sample_weight: ArrayLike | None = None,
) -> Axes:
    """Each level's probability along the score, with the thresholds as vertical lines.

    Ticks above the plot show the scores of the training rows. More than 12 levels are joined into
    about six runs of neighbours.

    Parameters
    ----------
    model : fitted estimator, OrdinalBooster or OrdinalLoss
        Without `X`, a regressor shows its main score, and groups their shared thresholds.
    ax : Axes, optional
    X : array, sparse matrix, frame or records, of shape (n, features), optional
        Draw these rows' mean probabilities along their expected rank, or a regressor's mean. The
        sequential model and the blend have no single score, so they need it.
    sample_weight : array-like of shape (n,), optional
        For the rows of `X`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> ax = on.plot.level_probabilities(on.OrdinalLoss([-1, 1]))
    >>> ax = on.plot.level_probabilities(on.SequentialOrdinalClassifier().fit(X, y), X=X)
    """
    rows_at = np.zeros(0)  # quantiles of the training rows' scores, where they are known
    if X is not None:
        inspection = Inspection(model, X, sample_weight)  # type: ignore[arg-type]
        starts, labels = _runs(inspection.model)

        def mean_and_runs(batch: Batch) -> Floats:
            return np.column_stack(
                [means_of(batch), np.add.reduceat(batch.proba(), starts, axis=1)]
            )

        rows = inspection.weighted_rows
        table = inspection.batches.collect(mean_and_runs)[rows]
        along, *curves = map(Buckets.along(table[:, 0], inspection.weight[rows], 20).means, table.T)
        ax = drawing.axes(ax, labels)
        ax.set_xlabel("predicted mean" if inspection.is_numeric else "expected rank")
    elif sample_weight is not None:
        raise ValueError("sample_weight is for the rows of X: give X= too, or remove it.")
    else:
        if isinstance(model, OrdinalLoss):
            starts, labels = _runs(Levels(model.levels))
            thresholds, link = model.thresholds, get_link(model.link)
        elif (main := _fitted(model).main) is None:
            raise TypeError(
                f"model is a {type(model).__name__}, which has no single score: give some rows as "
                "X=, to draw their probabilities along the expected rank."
            )
        else:
            starts, labels = _runs(_fitted(model))
            thresholds, link = main.thresholds, main.link
            rows_at = np.array(main.report.score_quantiles)
        thresholds, ax = thresholds[starts[1:] - 1], drawing.axes(ax, labels)
        along = _score_axis(thresholds, link, rows_at)
        curves = list(OrdinalLoss(thresholds, link.name, n_threads=1).predict_proba(along).T)
        for threshold in thresholds:
            ax.axvline(threshold, color=GREY, **DOTTED)
        ax.set(xlabel="score (dotted: thresholds)", xlim=along[[0, -1]])
    lines = [
        ax.plot(along, curve, "-" if X is None else ".-", color=colour)[0]
        for curve, colour in zip(curves, drawing.colours(len(curves)), strict=True)
    ]
    ax.set(ylabel="probability", ylim=(0, 1))
    if len(rows_at):
        drawing.show_rows(ax, rows_at)
    drawing.legend(ax, lines, labels, _level_title(model))
    return ax


def _score_axis(thresholds: Floats, link: Link, rows_at: Floats) -> Floats:
    """Return scores that span the thresholds and the rows; without rows, until the curves end."""
    if len(rows_at):
        low, high = min(thresholds[0], rows_at[0]), max(thresholds[-1], rows_at[-1])
        margin = max(0.05 * (high - low), 0.1)
        return np.linspace(low - margin, high + margin, 400)
    low, high = link.quantile(np.array([0.03, 0.97]))
    return np.linspace(thresholds[0] - high, thresholds[-1] - low, 400)


def calibration(
    model: Estimator,
    X: TableLike,
    y: ArrayLike,
    bins: int = 10,
    ax: Axes | None = None,
    *,
    sample_weight: ArrayLike | None = None,
) -> Axes:
    """Whether the predicted probabilities come true, with 95% bands.

    For a classifier, each ``P(label <= level)`` is a curve of the observed fraction against the
    predicted, in groups of about equal size. More than three curves get bars for bands, and axes
    that stretch both ends. Of more than 12, six are drawn.

    For a regressor, it is the histogram of the quantiles at which the outcomes fell, which should
    be flat. An outcome with mass of its own, such as 0, is spread over all its quantiles.

    Parameters
    ----------
    model : fitted estimator
    X : array, sparse matrix, frame or records, of shape (n, features)
        Rows that the model has not seen.
    y : array-like of shape (n,)
    bins : int, default=10
        The number of groups or bars. Tied predictions stay in one group.
    ax : Axes, optional
    sample_weight : array-like of shape (n,), optional
        The bands then follow the effective number of rows.

    Returns
    -------
    Axes

    Examples
    --------
    >>> model = on.LGBMOrdinalClassifier().fit(X[:200], y[:200])
    >>> ax = on.plot.calibration(model, X[200:], y[200:], bins=4)
    """
    inspection = Inspection(model, X, sample_weight)
    _check_bins(bins, len(inspection))
    rows = inspection.weighted_rows
    weight = inspection.weight[rows]
    if inspection.is_numeric:
        return _pit_histogram(inspection.tails(y)[rows], weight, bins, ax)
    rank, levels = inspection.ranks(y)[rows], inspection.model.levels.values
    cuts = np.arange(len(levels) - 1)
    if len(cuts) > MOST_ENTRIES:
        cuts = np.arange(1, _CURVES + 1) * len(cuts) // (_CURVES + 1)
    cumulative = inspection.batches.collect(lambda batch: batch.proba().cumsum(axis=1)[:, cuts])
    labels, is_crowded = levels[cuts].tolist(), len(cuts) > _MOST_BANDS
    ax, lines = drawing.axes(ax, labels), []
    ax.plot([0, 1], [0, 1], color="black", zorder=3, **DOTTED)
    for k, predicted in zip(cuts, cumulative[rows].T, strict=True):
        buckets, colour = Buckets.along(predicted, weight, bins), drawing.colours(len(levels))[k]
        along, observed = buckets.means(predicted), buckets.means(rank <= k)
        low, high = proportion_band(observed, buckets.effective_sizes)
        lines.append(drawing.curve_with_band(ax, along, observed, low, high, colour, is_crowded))
    if is_crowded:
        drawing.stretch_ends(ax)
    ax.set(xlabel="predicted probability", ylabel="observed fraction (with 95% limits)")
    drawing.legend(ax, lines, labels, "at most")
    return ax


def _pit_histogram(tails: Floats, weight: Floats, bins: int, ax: Axes | None) -> Axes:
    ax, edges = drawing.axes(ax), np.arange(bins) / bins
    fractions, rows = pit_histogram(tails, weight, bins), round(effective_size(weight))
    low, high = np.array(stats.binom.interval(0.95, rows, 1 / bins)) / rows
    ax.bar(edges, fractions, 1 / bins, align="edge", color=INK, alpha=0.75, edgecolor="white")
    ax.axhspan(low, high, color="0.3", alpha=0.25, linewidth=0)
    ax.axhline(1 / bins, color="black", **DOTTED)
    ax.set(
        xlabel="predicted quantile at which the outcome fell",
        ylabel="fraction of rows (band: 95% if calibrated)",
        xlim=(0, 1),
        ylim=(0, 1.15 * max(high, fractions.max())),
    )
    return ax


def feature_effect(
    model: Estimator,
    X: TableLike,
    feature: str | int,
    ax: Axes | None = None,
    *,
    sample_weight: ArrayLike | None = None,
) -> Axes:
    """Stacked level probabilities as one feature varies, averaged over up to 500 rows of X.

    More than 12 levels are joined into six runs of neighbours.

    Parameters
    ----------
    model : fitted estimator
        A regressor shows ranges of its outcome. See also `quantile_fan`.
    X : array, sparse matrix, frame or records, of shape (n, features)
    feature : str or int
        A column's name or position. A category column is drawn as bars, for its 30 commonest
        values. A number with many values runs from its 1st to its 99th percentile.
    ax : Axes, optional
    sample_weight : array-like of shape (n,), optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> ax = on.plot.feature_effect(on.LGBMOrdinalClassifier().fit(X, y), X, 0)
    """
    inspection = Inspection(model, X, sample_weight)
    column = inspection.feature(feature)
    grid = _grid(column)
    rows, weight = inspection.sample(_AVERAGED_ROWS)
    starts, labels = _runs(inspection.model)
    proba = inspection.mean_when_varied(column, grid.values, rows, weight, Batch.proba).T
    proba = np.add.reduceat(proba, starts)
    ax, colours = drawing.axes(ax, labels, grid.ticks), drawing.colours(len(proba))
    artists: Sequence[Artist | Container]
    if grid.ticks:
        axis = Categories.on(ax, grid.ticks, grid.title, "probability")
        artists = [
            axis.bars(top - fraction, top, colour)
            for fraction, top, colour in zip(proba, proba.cumsum(axis=0), colours, strict=True)
        ]
        (ax.set_xlim if axis.sideways else ax.set_ylim)(0, 1)
    else:
        artists = ax.stackplot(column.shown(grid.values), proba, colors=colours)
        ax.set(ylabel="probability", ylim=(0, 1))
        _finish_x_axis(ax, column, grid)
    drawing.legend(ax, artists, labels, _level_title(model))
    return ax


def quantile_fan(
    model: LGBMOrdinalRegressor,
    X: TableLike,
    feature: str | int,
    coverage: ArrayLike = (0.5, 0.8, 0.95),
    ax: Axes | None = None,
    *,
    sample_weight: ArrayLike | None = None,
) -> Axes:
    """A regressor's median and central intervals as one feature varies.

    Each quantile is averaged over up to 500 rows of X, so the width is that of an average row.
    Under censoring it is the median row's, and a band that passes the last finite bound is left
    open: it runs off the plot, and the median ends.

    Parameters
    ----------
    model : LGBMOrdinalRegressor
    X : array, sparse matrix, frame or records, of shape (n, features)
    feature : str or int
        As in `feature_effect`.
    coverage : float or array-like, default=(0.5, 0.8, 0.95)
        The probability within each band, by the model's own belief.
    ax : Axes, optional
    sample_weight : array-like of shape (n,), optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> ax = on.plot.quantile_fan(on.LGBMOrdinalRegressor().fit(X, np.exp(X[:, 0] + y)), X, 0)
    """
    inspection = Inspection(model, X, sample_weight)
    if not isinstance(fitted := inspection.model, NumericModel):
        raise TypeError(
            f"model is a {type(model).__name__}, whose levels have no units: use feature_effect, "
            "or give an LGBMOrdinalRegressor."
        )
    widths = np.unique(as_numbers(coverage, "coverage"))[::-1]
    if not ((widths > 0) & (widths <= 1)).all():
        raise ValueError(
            f"coverage={coverage!r} is not valid: give probabilities in (0, 1], such as 0.9."
        )
    column = inspection.feature(feature)
    grid = _grid(column)
    probabilities = np.r_[1, 1 - widths, 1 + widths] / 2
    rows, weight = inspection.sample(_AVERAGED_ROWS)
    pieces = inspection.when_varied(
        column, grid.values, rows, lambda batch: distributions_of(batch).quantile(probabilities)
    )
    quantiles = np.concatenate([*pieces], axis=1)
    if fitted.bins.is_open:
        typical = np.apply_along_axis(summaries.quantiles, 1, quantiles, weight, 0.5)
    else:
        typical = np.average(quantiles, axis=1, weights=weight)
    limits = _limits_beyond(quantiles)
    median = np.where(np.isinf(typical[:, 0]), np.nan, typical[:, 0])
    ends = typical[:, 1:].clip(*limits).T
    shades = plt.colormaps["Blues"](np.linspace(0.2, 0.6, len(widths)))
    bands = list(zip(ends[: len(widths)], ends[len(widths) :], shades, strict=True))
    ax = drawing.axes(ax, ticks=grid.ticks)
    artists: list[Artist | Container]
    if grid.ticks:
        ax.use_sticky_edges = False
        axis = Categories.on(ax, grid.ticks, grid.title, "y")
        artists = [*(axis.bars(*band, width=0.6) for band in bands), axis.dots(median, "black")]
    else:
        along = column.shown(grid.values)
        artists = [ax.fill_between(along, a, b, color=c, linewidth=0) for a, b, c in bands]
        artists += ax.plot(along, median, color="black")
        ax.set_ylabel("y")
        _finish_x_axis(ax, column, grid)
    labels, title = [*(f"central {100 * width:g}%" for width in widths), "median"], ""
    if np.isinf(typical).any():
        set_limits = ax.set_xlim if grid.ticks and axis.sideways else ax.set_ylim
        set_limits(
            *(
                end if side in typical else None
                for end, side in zip(limits, (-np.inf, np.inf), strict=True)
            )
        )
        title = "open past the\nlast finite bound"
    drawing.legend(ax, artists, labels, title)
    return ax


def _limits_beyond(values: Floats) -> Floats:
    """Return the two ends of an axis that has some room beyond the finite values."""
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0, 0)
    room = 0.1 * (high - low or 1)
    return np.array([low - room, high + room])


def residuals(
    model: Estimator,
    X: TableLike,
    y: ArrayLike,
    feature: str | int,
    bins: int = 10,
    ax: Axes | None = None,
    *,
    sample_weight: ArrayLike | None = None,
) -> Axes:
    """The mean of `diagnostics.residuals` along a feature, with a 95% band.

    Where it lies above 0, outcomes are higher than predicted.

    Parameters
    ----------
    model : fitted estimator
    X : array, sparse matrix, frame or records, of shape (n, features)
        Rows that the model has not seen.
    y : array-like of shape (n,)
    feature : str or int
        A column's name or position. Rows where it is missing are left out, and so are all but the
        30 commonest categories.
    bins : int, default=10
        The number of groups along a number. Tied values stay in one group.
    ax : Axes, optional
    sample_weight : array-like of shape (n,), optional
        The bands then follow the effective number of rows.

    Returns
    -------
    Axes

    Examples
    --------
    >>> model = on.LGBMOrdinalClassifier().fit(X[:200], y[:200])
    >>> ax = on.plot.residuals(model, X[200:], y[200:], 0, bins=5)
    """
    inspection = Inspection(model, X, sample_weight)
    column = inspection.feature(feature)
    grid = _grid(column)
    residual, quantity = inspection.residuals(y), "mean residual (95% band)"
    if grid.ticks:
        kept = np.isin(column.values, grid.values) & column.is_present
        buckets = Buckets(np.searchsorted(grid.values, column.values[kept]), column.weight[kept])
        mean, low, high = buckets.mean_band(residual[kept])
        ax = drawing.axes(ax, ticks=grid.ticks)
        ax.use_sticky_edges = False
        axis = Categories.on(ax, grid.ticks, grid.title, quantity)
        axis.bars(low, high, (INK, 0.25), width=0.3)
        axis.dots(mean, INK)
        axis.guide(0)
        return ax
    _check_bins(bins, len(inspection))
    buckets = Buckets.along(column.present, column.weight[column.is_present], bins)
    (mean, low, high), ax = buckets.mean_band(residual[column.is_present]), drawing.axes(ax)
    drawing.curve_with_band(ax, column.shown(buckets.means(column.present)), mean, low, high, INK)
    ax.axhline(0, color=GREY, **DOTTED)
    drawing.label_x_axis(ax, grid.title, column.is_date)
    ax.set_ylabel(quantity)
    return ax


def group_thresholds(model: LGBMOrdinalClassifier, ax: Axes | None = None) -> Axes:
    """Each group's thresholds as dots, and the shared ones as dotted lines.

    Groups are sorted by their mean threshold, and named if there are at most 30. Of more than 12
    thresholds, six are drawn.

    Parameters
    ----------
    model : LGBMOrdinalClassifier
        Fitted with ``thresholds_by``.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> import pandas as pd
    >>> rated = pd.DataFrame({"x": X[:, 0], "rater": ["Ann", "Bo", "Cy"] * 100})
    >>> model = on.LGBMOrdinalClassifier(thresholds_by="rater").fit(rated, y)
    >>> ax = on.plot.group_thresholds(model)
    """
    levels, groups = model_of(model).levels.values, getattr(model, "group_thresholds_", None)
    if groups is None:
        raise ValueError(
            "model has no thresholds by group: fit LGBMOrdinalClassifier(thresholds_by=column). "
            "For a blend, give one of its parts_['one_score']."
        )
    names = sorted(groups, key=lambda name: groups[name].mean())
    count = len(levels) - 1
    cuts = drawing.even_sample(count, count if count <= MOST_ENTRIES else _CURVES)
    table, colours = np.array([groups[name] for name in names]).T, drawing.colours(len(levels))
    labels, title, dots = levels[cuts].tolist(), str(model.thresholds_by), []
    quantity = "threshold (dotted: shared)"
    if len(names) <= MOST_TICKS:
        ax = drawing.axes(ax, labels, names)
        axis = Categories.on(ax, names, title, quantity)
        ax.grid(axis="y" if axis.sideways else "x", color="0.92")
    else:
        ax = drawing.axes(ax, labels)
        axis = Categories(ax, np.arange(len(names)), False)
        title += f": {len(names):,} groups, by mean threshold"
        ax.set(xlabel=drawing.plain_text(title), ylabel=quantity)
    for k in cuts:
        dots.append(axis.dots(table[k], colours[k], 6 if len(names) <= MOST_TICKS else 2.5))
        axis.guide(model.thresholds_[k], colours[k] if len(names) <= MOST_TICKS else "black")
    drawing.legend(ax, dots, labels, "upper end of")
    return ax


def training_history(model: Estimator | OrdinalBooster, ax: Axes | None = None) -> Axes:
    """The thresholds by round and, on a second y axis, each validation set's first metric.

    The best round is marked if early stopping found one. Of more than 12 thresholds, an even
    sample is drawn. The sequential model and the blend show the validation loss of each of their
    scores, as a fraction of its value in the first round. The blend's are means over its folds.

    Parameters
    ----------
    model : fitted estimator or OrdinalBooster
        A regressor shows its main score.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> ax = on.plot.training_history(on.LGBMOrdinalClassifier().fit(X, y))
    """
    fitted = _fitted(model)
    ax = _losses_by_part(fitted, ax) if fitted.main is None else _threshold_paths(fitted, ax)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    ax.set_xlabel("round")
    return ax


def _best_place(score: Score, name: str) -> list[int]:
    """Return ``[index of the best round]`` in a set's first metric, or [] if there is none."""
    metric, curve = next(iter(score.report.curves[name].items()))
    best = score.report.best_score.get(name, {}).get(metric)
    return [curve.index(best)] if score.report.best_iteration and best in curve else []


def _threshold_paths(model: Model, ax: Axes | None) -> Axes:
    """Draw the main score's thresholds by round, and its validation curves on a second axis."""
    score = model.scores[0]
    levels, report = score.levels, score.report
    cuts = drawing.even_sample(len(levels) - 1, MOST_ENTRIES)
    labels = levels.values[cuts].tolist()
    if isinstance(model, NumericModel):
        labels = drawing.round_numbers(model.bins.high[cuts])
    ax, colours = drawing.axes(ax, labels), drawing.colours(len(levels))
    lines = [ax.plot(score.history[:, k], color=colours[k])[0] for k in cuts]
    ax.set_ylabel("thresholds (solid)")
    drawing.legend(ax, lines, labels, "upper end of", gap=0.17 if report.curves else 0)
    if not (report.curves or report.best_iteration):
        return ax
    top = ax.twinx()
    top.yaxis.set_visible(bool(report.curves))
    assert isinstance(top, Axes)
    for i, (name, curves) in enumerate(report.curves.items()):
        metric, curve = next(iter(curves.items()))
        # After init_model, the curve starts later than the thresholds.
        before = score.tree_count - len(curve)
        if best := _best_place(score, name):
            before = report.best_iteration - 1 - best[0]
        rounds = np.arange(1, len(curve) + 1) + max(before, 0)
        label = f" {drawing.plain_text(name, 30)}"  # a label would vanish if it started with _
        top.plot(rounds, curve, "--", color=plt.colormaps["Set1"](i), label=label)
        top.set_ylabel(f"{drawing.plain_text(metric)} (dashed)")
    if report.best_iteration:
        label = f" best round: {report.best_iteration}"
        top.axvline(report.best_iteration, color="black", label=label, **DOTTED)
    above = (0.5, 1)
    top.legend(loc="lower center", bbox_to_anchor=above, ncols=3, frameon=False, fontsize="small")
    return ax


def _losses_by_part(model: Model, ax: Axes | None) -> Axes:
    """Draw the validation loss of each of a model's scores. A blend's folds are averaged."""
    by_label: dict[object, list[Score]] = {}
    for label, score in _labelled_scores(model):
        if score.report.curves:
            by_label.setdefault(label, []).append(score)
    if not by_label:
        raise ValueError(
            "model had no validation rows, so it has no losses by round: fit it with early "
            "stopping on more rows, or with an eval_set."
        )
    labels = [list(by_label)[i] for i in drawing.even_sample(len(by_label), MOST_ENTRIES)]
    ax, lines = drawing.axes(ax, labels), []
    for label, colour in zip(labels, drawing.colours(len(labels) + 1), strict=False):
        curve, best = _mean_loss_by_round(by_label[label])
        style: Record = (
            {"color": "black", "linewidth": 2} if label == "one score" else {"color": colour}
        )
        lines += ax.plot(np.arange(1, len(curve) + 1), curve, "o-", markevery=best, ms=5, **style)
    ax.set_ylabel("relative validation loss\n(dot: best round)")
    title = "stopping at" if isinstance(model, Chain) else "mean over the folds"
    drawing.legend(ax, lines, labels, title)
    return ax


def _mean_loss_by_round(scores: list[Score]) -> tuple[Floats, list[int]]:
    """Average some folds' losses, each over its first. Also return the best round, if any.

    A fold that has stopped keeps its last loss.
    """
    curves, best = [], []
    for score in scores:
        name = [*score.report.curves][-1]  # the set that it stopped on
        curve = np.array(next(iter(score.report.curves[name].values())))
        curves.append(curve / (curve[0] or 1))
        best += _best_place(score, name)
    rounds = max(map(len, curves))
    mean = np.mean([np.pad(curve, (0, rounds - len(curve)), "edge") for curve in curves], axis=0)
    return mean, best if len(best) < 2 else [int(mean.argmin())]


def _labelled_scores(model: Model) -> Iterator[tuple[object, Score]]:
    """Yield each score of a chain under its level, and those of a blend under what they are."""
    for name, part in model.named_parts():
        if isinstance(part, Score):
            yield name if isinstance(model, Chain) else "one score", part
        else:
            for level, score in _labelled_scores(part):
                yield f"stopping at {level}", score
