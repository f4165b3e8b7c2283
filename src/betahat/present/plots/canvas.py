"""Charts that wait to be drawn, and the figure that holds them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.gridspec import GridSpecBase, SubplotSpec
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Bbox, Transform, offset_copy

from betahat.errors import BetahatError, counted
from betahat.present.plots.lettering import set_plainly, wrapped
from betahat.present.plots.style import GREY, SMALL, numbered

WIDTH = 4.3
"""Inches for each of several panels. Shrunk to a phone, text of this width can still be read."""
_ALONE = 6.2
_LINE = 13
"""Points from one line of small text to the next."""


@dataclass(frozen=True)
class Panel:
    """`draw` makes the marks. Those that it gives a label go in the legend."""

    draw: Callable[[Axes], None]
    title: str
    x_label: str
    y_label: str = ""
    note: str = ""
    lines: int = 0
    """For a chart that is a list: its length, which sets the height."""

    def height(self, width: float) -> float:
        return 1.25 + 0.27 * self.lines if self.lines else 1.9 + 0.4 * width


def figure(panels: Sequence[Panel], ax: Any = None) -> Figure:
    """Draw on a new pyplot figure, on one Axes for each panel, or in the space of a single Axes."""
    if ax is None:
        from matplotlib import pyplot

        root = laid_out(panels, pyplot.figure)
    else:
        axes = _given_axes(ax, len(panels))
        for panel, each in zip(panels, axes, strict=False):
            render(panel, each)
        root = cast(Figure, axes[0].get_figure(root=True))
    root._repr_mimebundle_ = partial(_shown_in_notebook, root)  # type: ignore[attr-defined]
    return root


def laid_out(panels: Sequence[Panel], new_figure: Callable[..., Figure]) -> Figure:
    rows, columns = _shape(len(panels))
    width = _ALONE if len(panels) == 1 else WIDTH
    height = max(panel.height(width) for panel in panels)
    layout = ConstrainedLayoutEngine(h_pad=0.1, w_pad=0.1, wspace=0.03, hspace=0.02)
    whole = new_figure(figsize=(width * columns, height * rows), layout=layout)
    grid = whole.add_gridspec(rows, columns)
    for panel, place in zip(panels, _places(grid, len(panels)), strict=True):
        render(panel, whole.add_subplot(place))
    return whole


def _shown_in_notebook(shown: Figure, **_: Any) -> None:
    """Jupyter shows a cell's result and then every open figure. Closing it avoids a second copy."""
    if matplotlib.get_backend().endswith("inline"):
        from matplotlib import pyplot

        pyplot.close(shown)


def _shape(count: int) -> tuple[int, int]:
    columns = count if count < 4 else 2 if count < 6 else 3
    return math.ceil(count / columns), columns


def _places(grid: GridSpecBase, count: int) -> list[SubplotSpec]:
    """The last panel takes what is left of its row."""
    return [*(grid[i] for i in range(count - 1)), grid[count - 1 :]]


def _given_axes(ax: Any, count: int) -> list[Axes]:
    axes = list(np.ravel(np.array(ax, object)))
    if not axes or not all(isinstance(each, Axes) for each in axes):
        raise BetahatError(f"ax takes Matplotlib Axes, not a {type(ax).__name__}.")
    if len(axes) >= count:
        return axes
    first, space = axes[0], axes[0].get_subplotspec()
    if len(axes) > 1 or space is None:
        raise BetahatError(
            f"This plot has {counted(count, 'panel')}, but ax holds {len(axes)}. Give one Axes "
            "for each panel, or leave ax out."
        )
    gaps = {} if first.figure.get_constrained_layout() else {"wspace": 0.4, "hspace": 0.55}
    places = _places(space.subgridspec(*_shape(count), **gaps), count)
    first.set_subplotspec(places[0])
    return [first, *(first.figure.add_subplot(place) for place in places[1:])]


def render(panel: Panel, ax: Axes) -> None:
    _dress(ax)
    before, root = set(ax.get_children()), ax.get_figure(root=True)
    assert root is not None
    panel.draw(ax)
    added = [artist for artist in ax.get_children() if artist not in before]
    # Names down the side push the axes right, so the heading starts where the names do.
    indent = _widest(ax.get_yticklabels()) + 4 if panel.lines else 0
    room = max(ax.figure.bbox.width / root.dpi * 72 / _across(ax) - (20 if indent else 60), 90)
    corner = offset_copy(ax.transAxes, root, x=-indent, units="points")
    above = _legend(ax, added, corner, room)
    title = ax.set_title(wrapped(panel.title, int(room / 6.2)), loc="left", size=11, y=1)
    title.set_transform(offset_copy(corner, root, y=above + 7, units="points"))
    note = wrapped(panel.note, int(room / 4.4), 6)
    if note:
        under: Any = {"xycoords": ("axes fraction", ax.xaxis.label), "textcoords": "offset points"}
        added.append(ax.annotate(note, (0, 0), (-indent, -5), **under, va="top", c=GREY, size=8))
    labels = ax.set_xlabel(wrapped(panel.x_label, 46)), ax.set_ylabel(wrapped(panel.y_label, 32))
    set_plainly([title, *labels, *(artist for artist in added if isinstance(artist, Text))])
    if root.get_layout_engine() is None:
        below = 10 * len(note.splitlines()) + 5 if note else 0
        _shrink(ax, [[max(indent - 35, 0), below], [-30 if indent else 0, -above]])


def _shrink(ax: Axes, points: list[list[float]]) -> None:
    """Move the corners in, since nothing else will make room for the names, note and legend."""
    box = ax.get_position()
    most = 0.35 * np.array(box.size)
    moves = np.array(points) * ax.figure.dpi / 72 / ax.figure.bbox.size
    ax.set_position(Bbox(box.get_points() + np.clip(moves, -most, most)))
    ax.set_in_layout(True)  # so that tight_layout() can still take over


def _across(ax: Axes) -> float:
    """How many such axes would fit across the figure."""
    space, count = ax.get_subplotspec(), 1.0
    if space is None:
        return 1 / ax.get_position().width
    for level in {space, space.get_topmost_subplotspec()}:
        count *= level.get_gridspec().ncols / len(level.colspan)
    return count


def _dress(ax: Axes) -> None:
    """Set on the axes, so that the user's rcParams stay as they are."""
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color("#b0b0b0")
    ax.tick_params(length=0, pad=4, labelsize=9)
    ax.grid(color="#909090", alpha=0.18, lw=0.6)
    ax.set_axisbelow(True)
    for axis in (ax.xaxis, ax.yaxis):
        if axis.get_scale() == "linear":
            numbered(axis)


def _widest(texts: Sequence[Text]) -> float:
    """In points."""
    measure = text_to_path.get_text_width_height_descent
    return max(
        measure(part, text.get_fontproperties(), False)[0]
        for text in texts
        for part in text.get_text().split("\n")
    )


def _legend(ax: Axes, added: list[Any], corner: Transform, room: float) -> float:
    """Above the axes, where it hides nothing. Gives its height in points."""
    marks = [
        mark for mark in added if mark.get_label() and not mark.get_label().startswith("_child")
    ]
    if not marks:
        return 0
    names = [wrapped(mark.get_label(), int(room / 5.5) - 5, 1) for mark in marks]
    widths = [28 + 2.5 * len(name.encode("utf-16")) for name in names]
    columns = next(
        count
        for count in range(len(marks), 0, -1)
        if count == 1 or sum(max(part) for part in np.array_split(widths, count)) < room
    )
    spacing = {"borderpad": 0, "borderaxespad": 0, "columnspacing": 1, "handletextpad": 0.4}
    legend = ax.legend(
        marks, names, loc="lower left", bbox_to_anchor=(0, 1.015), bbox_transform=corner,
        ncols=columns, frameon=False, fontsize=SMALL, handlelength=1.7, labelspacing=0.4, **spacing,
    )  # fmt: skip
    set_plainly(legend.get_texts())
    return _LINE * math.ceil(len(marks) / columns)
