"""Pictures of a fitted model. Each function draws on `ax`, or on a new Axes, and returns it.

Needs matplotlib, which the ``plot`` extra installs.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._boosting.booster import OrdinalBooster
from ._core.links import get_link
from ._core.loss import OrdinalLoss
from ._estimators.base import table_for
from ._estimators.classifier import Classifier
from ._estimators.one_score import LGBMOrdinalClassifier
from ._inputs.arrays import Array, check_length
from ._inputs.tables import TableLike, dense, to_matrix

try:
    import matplotlib.pyplot as plt
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.container import Container
except ModuleNotFoundError as error:
    raise ImportError("ordinal_native.plot needs matplotlib: pip install matplotlib") from error

__all__ = ["calibration", "feature_effect", "level_probabilities", "training_history"]

_LEGEND_ENTRIES = 12
_GRID_POINTS = 50
_AVERAGED_ROWS = 500


def _axes(ax: Axes | None) -> Axes:
    return plt.subplots(layout="constrained")[1] if ax is None else ax


def _colours(count: int) -> Array:
    return np.asarray(plt.colormaps["viridis"](np.linspace(0, 0.92, count)))


def _literal(value: object) -> str:
    """Text that matplotlib will not read as mathematics."""
    return str(value).replace("$", r"\$")


def _legend(
    ax: Axes, artists: Sequence[Artist | Container], labels: Sequence[object], title: str
) -> None:
    """Beside the plot, highest level on top; of many levels, an even sample."""
    shown = np.unique(np.linspace(0, len(artists) - 1, _LEGEND_ENTRIES).round().astype(int))[::-1]
    place: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "frameon": False}
    legend = ax.legend([artists[i] for i in shown], ["x"] * len(shown), title=title, **place)
    # A label given to `legend` would vanish if it started with _.
    for text, i in zip(legend.get_texts(), shown, strict=True):
        text.set_text(_literal(labels[i]))


def _booster(model: object) -> OrdinalBooster:
    booster = getattr(model, "booster_", model)
    if not isinstance(booster, OrdinalBooster):
        raise TypeError(
            f"model is a {type(model).__name__} without a single fitted score: give a fitted "
            "LGBMOrdinalClassifier or an OrdinalBooster. A blend has them in parts_['one_score']."
        )
    return booster


def _check_estimator(model: object) -> None:
    if not isinstance(model, Classifier):
        raise TypeError(
            f"model is a {type(model).__name__}: give one of our fitted estimators. For a "
            "pipeline, give its last step and the transformed X."
        )


def level_probabilities(
    model: LGBMOrdinalClassifier | OrdinalBooster | OrdinalLoss, ax: Axes | None = None
) -> Axes:
    """Each level's probability along the score, with the thresholds as vertical lines.

    Parameters
    ----------
    model : LGBMOrdinalClassifier, OrdinalBooster or OrdinalLoss
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> ax = on.plot.level_probabilities(on.OrdinalLoss([-1, 1]))
    """
    source = model if isinstance(model, OrdinalLoss) else _booster(model)
    thresholds, ax = source.thresholds, _axes(ax)
    low, high = get_link(source.link).quantile(np.array([0.03, 0.97]))
    score = np.linspace(thresholds[0] - high, thresholds[-1] - low, 400)
    proba = OrdinalLoss(thresholds, source.link).predict_proba(score)
    for threshold in thresholds:
        ax.axvline(threshold, color="0.6", linestyle=":", linewidth=1)
    lines = [
        ax.plot(score, p, color=c)[0] for p, c in zip(proba.T, _colours(len(proba.T)), strict=True)
    ]
    ax.set(xlabel="score (dotted: thresholds)", ylabel="probability", ylim=(0, 1))
    _legend(ax, lines, source.levels.tolist(), "level")
    return ax


def calibration(
    model: Classifier, X: TableLike, y: ArrayLike, bins: int = 10, ax: Axes | None = None
) -> Axes:
    """For each ``P(label <= level)``, the observed share against the predicted, in equal groups.

    Parameters
    ----------
    model : fitted classifier
    X : array, sparse matrix or frame of shape (n, features)
        Rows that the model has not seen.
    y : array-like of shape (n,)
    bins : int, default=10
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> model = on.LGBMOrdinalClassifier().fit(X[:200], y[:200])
    >>> ax = on.plot.calibration(model, X[200:], y[200:], bins=4)
    """
    _check_estimator(model)
    cumulative = model.predict_cumulative(X)[:, :-1]
    rank = model.__ordinal_model__.levels.ranks(y)
    check_length(rank, "y", len(cumulative), "X")
    if not 1 <= bins <= len(rank):
        raise ValueError(f"bins={bins} is not valid: give 1 to {len(rank)}, the number of rows.")
    ax = _axes(ax)
    ax.plot([0, 1], [0, 1], color="0.6", linestyle=":", linewidth=1)
    lines = []
    for k, colour in enumerate(_colours(len(model.levels_))[:-1]):
        groups = np.array_split(np.argsort(cumulative[:, k], kind="stable"), bins)
        points = np.array(
            [(cumulative[rows, k].mean(), np.mean(rank[rows] <= k)) for rows in groups]
        )
        lines += ax.plot(*points.T, color=colour, marker="o", markersize=3)
    ax.set(xlabel="predicted probability", ylabel="observed share")
    _legend(ax, lines, model.levels_[:-1].tolist(), "at most")
    return ax


def feature_effect(
    model: Classifier, X: TableLike, feature: str | int, ax: Axes | None = None
) -> Axes:
    """Stacked level probabilities as one feature varies, averaged over up to 500 rows of X.

    Parameters
    ----------
    model : fitted classifier
    X : array, sparse matrix or frame of shape (n, features)
    feature : str or int
        A column's name or position. A category column is drawn as bars.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> ax = on.plot.feature_effect(on.LGBMOrdinalClassifier().fit(X, y), X, 0)
    """
    _check_estimator(model)
    fitted = model.__ordinal_model__
    data = fitted.features.encode(table_for(model, X))
    features, names = fitted.features, fitted.features.names or []
    column = features.position(feature)
    if column is None:
        raise ValueError(f"feature={feature!r} is not a column of X: give a name or a position.")
    chosen = np.random.default_rng(0).permutation(data.shape[0])[:_AVERAGED_ROWS]
    rows = dense(to_matrix(data, chosen))
    values = rows[np.isfinite(rows[:, column]), column]
    if len(values) == 0:
        raise ValueError(f"feature={feature!r} has no values in X: give rows that have some.")
    grid = np.unique(np.quantile(values, np.linspace(0, 1, _GRID_POINTS), method="nearest"))
    categories = dict(zip(features.category_columns or [], features.categories, strict=True))
    if column in categories:
        grid = np.unique(values)
    shares = np.empty((len(model.levels_), len(grid)))
    for i, value in enumerate(grid):
        rows[:, column] = value
        shares[:, i] = fitted.proba(rows, 1).mean(axis=0)

    ax, colours = _axes(ax), _colours(len(shares))
    artists: Sequence[Artist | Container]
    if column in categories or len(grid) < 3:
        places, tops = np.arange(len(grid)), shares.cumsum(axis=0)
        artists = [
            ax.bar(places, share, bottom=top - share, color=colour)
            for share, top, colour in zip(shares, tops, colours, strict=True)
        ]
        ticks = [categories[column][int(code)] for code in grid] if column in categories else grid
        ax.set_xticks(places, [_literal(tick) for tick in ticks])
    else:
        artists = ax.stackplot(grid, shares, colors=colours)
        ax.set_xlim(grid[0], grid[-1])
    ax.set(
        xlabel=_literal(names[column] if names else f"feature {column}"),
        ylabel="probability",
        ylim=(0, 1),
    )
    _legend(ax, artists, model.levels_.tolist(), "level")
    return ax


def training_history(model: LGBMOrdinalClassifier | OrdinalBooster, ax: Axes | None = None) -> Axes:
    """The thresholds by round and, on a second y axis, each validation set's first metric.

    Parameters
    ----------
    model : LGBMOrdinalClassifier or OrdinalBooster
        A booster has no metrics.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> ax = on.plot.training_history(on.LGBMOrdinalClassifier().fit(X, y))
    """
    history, ax = _booster(model).__ordinal_model__.history, _axes(ax)
    for path, colour in zip(history.T, _colours(history.shape[1] + 1), strict=False):
        ax.plot(path, color=colour)
    ax.set(xlabel="round", ylabel="thresholds (solid)")
    results = getattr(model, "evals_result_", {})
    if results:
        right = ax.twinx()
        for i, (name, curves) in enumerate(results.items()):
            metric, curve = next(iter(curves.items()))
            rounds = np.arange(1, len(curve) + 1)
            right.plot(
                rounds, curve, "--", color=plt.colormaps["Set1"](i), label=f" {_literal(name)}"
            )
            right.set_ylabel(f"{_literal(metric)} (dashed)")
        right.legend(loc="center right", frameon=False)
    return ax
