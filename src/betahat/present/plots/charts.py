"""Two charts of a few numbers: estimates with their intervals, and a path with a chosen step."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from betahat.present.plots import style
from betahat.present.plots.canvas import Panel
from betahat.present.plots.lettering import set_plainly, signed, wrapped

_MOST_STEPS = 16


class Interval(NamedTuple):
    name: str
    estimate: float | None
    low: float | None = None
    high: float | None = None
    series: str = ""


def intervals(
    rows: Sequence[Interval],
    *,
    title: str,
    x_label: str,
    note: str = "",
    reference: float | None = 0.0,
    log_x: bool = False,
) -> Panel:
    """A line for each name. A mark is hollow where its interval holds the reference."""
    names = list(dict.fromkeys(row.name for row in rows))
    texts = [wrapped(name, 22, 3) for name in names]
    series = list(dict.fromkeys(row.series for row in rows))
    which = np.array([series.index(row.series) for row in rows])
    y = np.array([names.index(row.name) for row in rows]) + (which + 1) / (len(series) + 1) - 0.5
    estimate, low, high = np.array([row[1:4] for row in rows], float).T
    hollow = (
        np.zeros(len(rows), bool) if reference is None else (low <= reference) & (reference <= high)
    )

    def draw(ax: Axes) -> None:
        if reference is not None:
            ax.axvline(reference, **style.GUIDE)
        for i, name in enumerate(series):
            own, (colour, marker, _) = which == i, style.look(i)
            ax.hlines(y[own], low[own], high[own], color=colour, lw=1.6)
            ax.plot(estimate[own], y[own], marker, color=colour, ms=6, label=name)
            ax.plot(estimate[own & hollow], y[own & hollow], marker, color="white", ms=3.6, mew=0)
        margin = ax.get_yaxis_transform()
        for place, value in zip(y, estimate, strict=True):
            text = "no estimate" if np.isnan(value) else signed(value, 3)
            ax.text(1.02, place, text, transform=margin, va="center_baseline", size=style.SMALL)
        ax.set_yticks(range(len(names)), texts)
        set_plainly(ax.get_yticklabels())
        ax.set_ylim(len(names) - 0.4, -0.6)
        ax.spines["left"].set_visible(False)
        ax.margins(x=0.08)
        if log_x:
            style.logarithmic(ax.xaxis)
        else:
            ax.locator_params(axis="x", nbins=4)

    tallest = max(len(series), *(1.2 * text.count("\n") + 1 for text in texts))
    return Panel(draw, title, x_label, note=note, lines=int(len(names) * (tallest + 1) / 2) + 1)


def path(
    x: ArrayLike,
    y: ArrayLike,
    chosen: int,
    *,
    title: str,
    x_label: str,
    y_label: str,
    steps: Sequence[str] | None = None,
    log_x: bool = False,
    note: str = "",
) -> Panel:
    """A score along whole numbers, such as sizes or k. `chosen` is a position in x."""
    along, score = np.asarray(x, float), np.asarray(y, float)

    def draw(ax: Axes) -> None:
        style.line(ax, along, score, marker="o", ms=4.5 if len(along) < 40 else 0, lw=1.6)
        ring = {"ms": 10, "mfc": "none", "mew": 2, "color": style.ORANGE, "zorder": 4}
        ax.plot(along[chosen], score[chosen], "o", **ring, label="chosen")  # type: ignore[arg-type]
        if steps is not None and len(steps) <= _MOST_STEPS:
            names = [wrapped(step, 20, 1) for step in steps]
            ax.set_xticks(along, names, rotation=45, ha="right", rotation_mode="anchor")
            set_plainly(ax.get_xticklabels())
        elif log_x:
            style.logarithmic(ax.xaxis)
        else:
            ax.xaxis.set_major_locator(
                MaxNLocator(8, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1)
            )

    return Panel(draw, title, x_label, y_label, note)
