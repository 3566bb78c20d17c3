"""Axes, colours, legends and ticks that stay readable whatever the user's labels are."""

import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from matplotlib import dates
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.container import BarContainer, Container
from matplotlib.ticker import Locator
from matplotlib.typing import ColorType

from .._common.array_types import Array, Floats

DOTTED: dict[str, Any] = {"linestyle": ":", "linewidth": 1}
INK, GREY = "#31688e", "0.5"
MOST_ENTRIES = 12  # in a legend
MOST_TICKS = 30  # on an axis of categories

_LEGEND_WIDTH, _TICK_WIDTH, _TITLE_WIDTH = 30, 45, 50  # characters in a line
_LEGEND_LINES = 24
_TICKS_ACROSS = 48  # characters that fit along the x axis
# A character's width and a line's height, in small text.
_CHARACTER_INCHES, _LINE_INCHES = 0.065, 0.16
# Ticks that lie about evenly on an arcsine scale, and the number of labels that must have room.
_STRETCHED_TICKS: list[tuple[list[float], int]] = [
    ([0, 0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99, 1], 14),
    ([0, 0.05, 0.25, 0.5, 0.75, 0.95, 1], 7),
    ([0, 0.1, 0.5, 0.9, 1], 4),
]


def shortened(value: object, room: int) -> str:
    """Return the value as text of at most `room` characters, with "..." for a long middle."""
    text, end = str(value), room // 2 - 2
    return text if len(text) <= room else f"{text[:end]}...{text[-end:]}"


def span(low: object, high: object) -> str:
    """Format a range as "low to high", for a legend."""
    return f"{shortened(low, 40)} to {shortened(high, 40)}"


def plain_text(value: object, width: int = _TITLE_WIDTH, lines: int = 3) -> str:
    """Shorten and wrap a value's text, and escape it so that matplotlib sees no mathematics."""
    text = shortened(value, width * lines)
    return (textwrap.fill(text, width) if len(text) > width else text).replace("$", r"\$")


def even_sample(count: int, most: int) -> Array:
    """Return at most `most` evenly spaced indices below `count`, including the first and last."""
    return np.unique(np.linspace(0, count - 1, min(count, most)).round().astype(int))


def colours(count: int) -> Array:
    """Return an RGBA colour for each of `count` levels, from dark to light."""
    return np.asarray(plt.colormaps["viridis"](np.linspace(0, 0.92, count)))


def _max_length(labels: Sequence[object]) -> int:
    return max((len(str(label)) for label in labels), default=0)


def _is_crowded(ticks: Sequence[object]) -> bool:
    """Return whether the tick labels are too long to fit side by side along the x axis."""
    return len(ticks) * (_max_length(ticks) + 1) > _TICKS_ACROSS


def axes(ax: Axes | None, entries: Sequence[object] = (), ticks: Sequence[object] = ()) -> Axes:
    """Return `ax`, or new axes on a figure with room for these legend entries and tick labels."""
    if ax is not None:
        return ax
    width, height = plt.rcParams["figure.figsize"]
    width += _CHARACTER_INCHES * max(min(_max_length(entries), _LEGEND_WIDTH) - 10, 0)
    if _is_crowded(ticks):
        width += _CHARACTER_INCHES * max(min(_max_length(ticks), _TICK_WIDTH) - 10, 0)
        lines_per_tick = 2.2 if _max_length(ticks) > _TICK_WIDTH else 1
        height = max(height, 0.8 + _LINE_INCHES * len(ticks) * lines_per_tick)
    return plt.subplots(figsize=(width, height), layout="constrained")[1]


def legend(
    ax: Axes,
    artists: Sequence[Artist | Container],
    labels: Sequence[object],
    title: str = "",
    gap: float = 0,
) -> None:
    """Draw a legend beside the plot, last entry on top. Of too many, show an even sample.

    `gap` leaves room for a second y axis, as a fraction of the plot's width.
    """
    texts = [plain_text(label, _LEGEND_WIDTH) for label in labels]
    tallest = max(text.count("\n") + 1 for text in texts)
    shown = even_sample(len(artists), min(MOST_ENTRIES, _LEGEND_LINES // tallest))[::-1]
    anchor = 1 + gap, 0.5
    placement: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": anchor, "frameon": False}
    box = ax.legend(
        [artists[i] for i in shown], ["x"] * len(shown), title=title, fontsize="small", **placement
    )
    # The texts replace placeholders, because `ax.legend` drops a label that starts with "_".
    for text, i in zip(box.get_texts(), shown, strict=True):
        text.set_text(texts[i])


class Categories(NamedTuple):
    """An axis of categories. They run down the side if their names would not fit across."""

    ax: Axes
    places: Array
    sideways: bool

    @classmethod
    def on(cls, ax: Axes, ticks: Sequence[object], title: str, quantity: str) -> "Categories":
        """Put the categories' ticks and `title` on one axis, and label the other `quantity`."""
        places, sideways = np.arange(len(ticks)), _is_crowded(ticks)
        category_axis, value_axis = (ax.yaxis, ax.xaxis) if sideways else (ax.xaxis, ax.yaxis)
        texts = [plain_text(tick, _TICK_WIDTH, 2) for tick in ticks]
        category_axis.set_ticks(places, texts, fontsize="small" if sideways else None)
        category_axis.set_label_text(plain_text(title))
        value_axis.set_label_text(quantity)
        start, end = -0.6, len(ticks) - 0.4
        if sideways:
            ax.set_ylim(end, start)  # the first category on top
        else:
            ax.set_xlim(start, end)
        return cls(ax, places, sideways)

    def bars(
        self, low: Floats, high: Floats, colour: ColorType, width: float = 0.8
    ) -> BarContainer:
        """Draw a bar from `low` to `high` for each category."""
        draw = self.ax.barh if self.sideways else self.ax.bar
        return draw(self.places, high - low, width, low, color=colour, linewidth=0)

    def dots(self, values: Floats, colour: ColorType, size: float = 5) -> Artist:
        """Draw a dot at each category's value."""
        points = (values, self.places) if self.sideways else (self.places, values)
        return self.ax.plot(*points, "o", color=colour, markersize=size)[0]

    def guide(self, value: float, colour: ColorType = GREY) -> None:
        """Draw a dotted reference line at this value, across all categories."""
        draw = self.ax.axvline if self.sideways else self.ax.axhline
        draw(value, color=colour, **DOTTED)


def show_rows(ax: Axes, quantiles: Floats) -> None:
    """Show where the rows lie along the x axis, given their evenly spaced quantiles.

    A strip above the plot has a tick for each quantile, and the outer 5% on each side are faded.
    """
    left, right = ax.get_xlim()
    low, high = np.quantile(quantiles, [0.05, 0.95], method="nearest")
    for start, end in (left, low), (high, right):
        if start < end and low < high:
            ax.axvspan(start, end, color="white", alpha=0.55, linewidth=0, zorder=2.4)
    strip = ax.inset_axes((0, 1.005, 1, 0.035))
    strip.vlines(quantiles, 0, 1, color="black", alpha=0.5, linewidth=1)
    strip.set_axis_off()
    strip.set_xlim(left, right)
    note = f"a tick for each {100 / len(quantiles):g}% of the rows; the outer 5% are faded"
    strip.set_title(note, fontsize="small", color="0.35", pad=3)
    ax.set_xlim(left, right)


def label_x_axis(ax: Axes, title: str, has_dates: bool) -> None:
    """Give the x axis its title, and any dates labels that are short enough not to collide."""
    ax.set_xlabel(plain_text(title))
    if has_dates:
        locator = dates.AutoDateLocator(minticks=2, maxticks=5)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))


class _FittingTicks(Locator):
    """As many ticks for a stretched axis of probabilities as fit when it is drawn."""

    def __call__(self) -> list[float]:
        assert self.axis is not None
        room = self.axis.get_tick_space()
        return next((ticks for ticks, needed in _STRETCHED_TICKS if room >= needed), [0, 0.5, 1])


def stretch_ends(ax: Axes) -> None:
    """Put probabilities on an arcsine scale on both axes, which gives room to rare events."""
    to_scale_and_back = (lambda p: np.arcsin(np.sqrt(np.clip(p, 0, 1))), lambda a: np.sin(a) ** 2)
    ax.set_xscale("function", functions=to_scale_and_back)
    ax.set_yscale("function", functions=to_scale_and_back)
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_locator(_FittingTicks())
        axis.set_major_formatter("{x:g}")
        axis.set_tick_params(labelsize="small")
    ax.set(xlim=(0, 1), ylim=(0, 1))


def round_numbers(values: Floats) -> list[str]:
    """Write numbers with three digits, or as many more as keep different ones apart."""
    for digits in range(3, 18):
        texts = [f"{float(f'{value:.{digits}g}'):,.{max(digits, 7)}g}" for value in values]
        if len(set(texts)) == len(set(values.tolist())):
            break
    return texts


def curve_with_band(
    ax: Axes,
    x: Floats,
    y: Floats,
    low: Floats,
    high: Floats,
    colour: ColorType,
    as_bars: bool = False,
) -> Artist:
    """Draw joined points with a band from `low` to `high`, or with a bar at each point."""
    if as_bars:
        ax.vlines(x, low, high, color=colour, alpha=0.5, linewidth=1)
    elif len(x) > 1:
        ax.fill_between(x, low, high, color=colour, alpha=0.18, linewidth=0)
    else:
        ax.vlines(x, low, high, color=colour, alpha=0.4, linewidth=4)
    return ax.plot(x, y, color=colour, marker="o", markersize=3)[0]
