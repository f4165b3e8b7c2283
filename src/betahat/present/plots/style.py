"""Colours and marks that every chart shares."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.ticker import Formatter, FuncFormatter, LogLocator, MaxNLocator, NullLocator

from betahat.arrays import Floats

# Okabe and Ito's colours, which people with any common colour blindness can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7f7f7f", "#332288")
BLUE, ORANGE = COLOURS[:2]
GREY = "#767676"
SMALL = 8.5
_MARKERS = "os^DvPX<"
_DASHES = ("-", (0, (4, 1.5)), (0, (5, 1.2, 1, 1.2)), (0, (1.2, 1.2)))


class Look(NamedTuple):
    """A series differs in shape as well as colour, so that it survives a grey print."""

    colour: str
    marker: str
    dashes: Any


def look(series: int) -> Look:
    return Look(
        COLOURS[series % len(COLOURS)],
        _MARKERS[series % len(_MARKERS)],
        _DASHES[series % len(_DASHES)],
    )


def dots(ax: Axes, x: Floats, y: Floats, series: int = 0, among: int | None = None) -> None:
    """Rows as points: the more there are in the chart, the smaller and fainter."""
    crowd = np.log10(max(among or len(x), 1))
    size, alpha = np.interp(crowd, (1.3, 3.3), (5.5, 2.6)), np.interp(crowd, (1.3, 3.3), (0.8, 0.3))
    colour, marker, _ = look(series)
    ax.plot(x, y, linestyle="", marker=marker, ms=size, mew=0, color=colour, alpha=round(alpha, 2))


def line(ax: Axes, x: Floats, y: Floats, series: int = 0, **style: Any) -> None:
    colour, _, dashes = look(series)
    ax.plot(x, y, **({"color": colour, "linestyle": dashes, "lw": 2, "zorder": 3} | style))


def band(
    ax: Axes,
    x: Floats,
    limits: tuple[Floats, Floats],
    colour: str = GREY,
    alpha: float = 0.15,
    label: str | None = None,
) -> None:
    ax.fill_between(x, *limits, color=colour, alpha=alpha, lw=0, label=label)


def whiskers(
    ax: Axes, x: Floats, y: Floats, limits: tuple[Floats, Floats], series: int = 0, **style: Any
) -> None:
    """Points with upright intervals."""
    colour, marker, _ = look(series)
    style = {"color": colour, "ms": 5, "zorder": 4, "linestyle": "", **style}
    ax.vlines(x, *limits, color=style["color"], lw=1.2, zorder=4)
    ax.plot(x, y, marker=marker, **style)


GUIDE: dict[str, Any] = {"color": GREY, "lw": 0.9, "linestyle": (0, (4, 3)), "zorder": 1.8}


def diagonal(ax: Axes) -> None:
    """The line y = x, with both axes on one range."""
    low, high = min(ax.dataLim.min), max(ax.dataLim.max)
    ax.plot([low, high], [low, high], **GUIDE)


class Plain(Formatter):
    """Ticks as people write them: 25,000 and 3M, with no offset or power in a corner."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self.format_ticks([x])[0]

    def format_ticks(self, values: Sequence[float]) -> list[str]:
        largest = max(map(abs, values), default=0)
        if not isinstance(self.axis, Axis) or self.axis.get_scale() == "log":
            return [_tick(value, abs(value)) for value in values]
        texts = [_tick(value, largest) for value in values]
        # Long numbers side by side would run together.
        step = 1 + len("".join(texts)) // 42 if isinstance(self.axis, XAxis) else 1
        return [text if i % step == 1 % step else "" for i, text in enumerate(texts)]


def _tick(value: float, largest: float) -> str:
    if abs(value) <= 1e-13 * largest:
        return "0"
    text = f"{value:{',' if largest >= 1e4 else ''}.12g}"
    for unit, letter in ((1e6, "M"), (1e9, "B"), (1e12, "T")):
        if unit <= largest < 1e3 * unit:
            text = min(f"{value / unit:.12g}{letter}", text, key=len)
    return text.replace("-", "−")


def in_percent(*axes: Axis) -> None:
    for axis in axes:
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]))
        axis.set_major_formatter(FuncFormatter(_percent))


def _percent(share: float, _: int | None) -> str:
    return f"{_tick(100 * share, 100)}%"


def numbered(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], min_n_ticks=3))
    axis.set_major_formatter(Plain())


def logarithmic(axis: Axis) -> None:
    """Call it after drawing: the ticks suit the range of what is there."""
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})  # type: ignore[attr-defined]
    low, high = axis.get_view_interval()
    if high < 5 * low:
        numbered(axis)
    else:
        in_decade = (1, 2, 5) if high < 200 * low else (1, 3) if high < 2_000 * low else (1,)
        # Across many decades, labels side by side would run together.
        most = 6 if in_decade == (1,) else None
        axis.set_major_locator(LogLocator(subs=in_decade, numticks=most))
        axis.set_major_formatter(Plain())
    axis.set_minor_locator(NullLocator())
