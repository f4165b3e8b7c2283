"""What the plots of a model share: its names, its axes and its notable rows."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes

from betahat.analyse.pictures.along import Along
from betahat.analyse.pictures.points import Notable
from betahat.arrays import Floats, Ints
from betahat.design.design import Design
from betahat.design.rows import row_uniform
from betahat.formula.syntax import Expression, Name
from betahat.present.plots import style
from betahat.present.plots.lettering import set_plainly, signed, wrapped


@dataclass(frozen=True)
class Names:
    """The user's label for a column, a term or a coefficient, else its own name."""

    design: Design
    labels: Mapping[str, str]

    def __call__(self, name: str) -> str:
        return self.labels.get(name, name)

    def of(self, node: Expression) -> str:
        if isinstance(node, Name):
            return self(node.name)
        return self.labels.get(node.text) or node.renamed(self).text.replace("`", "")

    @property
    def outcome(self) -> str:
        """As the formula has it."""
        return self.of(self.design.formula.outcome)

    def natural(self, undoes_scale: bool) -> str:
        """The outcome in its own units, or the event."""
        design = self.design
        if design.event:
            is_plain = design.event.name in ("1", "True")
            return self.outcome if is_plain else f"{self.outcome} = {design.event.name}"
        return self.of(design.scale.natural) if design.scale and undoes_scale else self.outcome


def set_along(ax: Axes, along: Along | None) -> None:
    if along and along.values:
        count = len(along.values)
        is_crowded = count * max(map(len, along.texts)) > 36 and count > 3
        names = [
            wrapped(text, 16, 1) if is_crowded else wrapped(text, 40 // count)
            for text in along.texts
        ]
        tilt = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
        ax.set_xticks(range(count), names, **tilt)  # type: ignore[arg-type]
        set_plainly(ax.get_xticklabels())
        ax.set_xlim(-0.6, count - 0.4)
        ax.xaxis.grid(False)
    elif along and along.is_date:
        ticks = dates.AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_locator(ticks)
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(ticks))  # type: ignore[no-untyped-call]


def levels_note(along: Along | None, names: Names) -> str:
    if not along or not along.left_out:
        return ""
    count = len(along.values)
    return f"The {count} commonest of {count + along.left_out:,} levels of {names(along.name)}."


def jitter(row: Ints, width: float) -> Floats:
    """The same nudge for a row in every plot, so that equal values do not hide one another."""
    return (row_uniform(row, seed=7_717) - 0.5) * width


def nudge(row: Ints, along: Along | None) -> Floats | float:
    """Rows spread out within a level, and stay where they are on a scale."""
    return jitter(row, 0.5) if along and along.values else 0.0


def mark(ax: Axes, row: Ints, x: Floats, y: Floats) -> None:
    """Ring and number these rows, counted from 1. Call it last: labels go where there is room."""
    if not len(row):
        return
    points, beyond = _within_reach(ax, np.column_stack([x, y]))
    for side, marker in ((0, "o"), (1, "^"), (-1, "v")):
        if (beyond == side).any():
            ax.plot(*points[beyond == side].T, marker, ms=6, mfc="none", mec=style.ORANGE, zorder=5)
    ax.autoscale_view()
    # In points. Headings will take some of the height.
    room = np.array(ax.bbox.size) * 72 / ax.figure.dpi * (1, 0.85)
    places = (ax.transScale + ax.transLimits).transform(points) * room
    taken = [(place, np.array([3.0, 3.0])) for place in places]
    for i in np.argsort(-y, kind="stable"):
        text = f"{row[i] + 1:,} (at {signed(y[i], 2)})" if beyond[i] else f"{row[i] + 1:,}"
        # Among other rings, a number stands further off and points to its own.
        near = places[np.hypot(*(places - places[i]).T) < 16]
        is_crowded, outward = len(near) > 1, places[i] - near.mean(axis=0)
        half = np.array([2.6 * len(text), 4.5])
        across, up = _free_spot(places[i], half, outward, taken, room)
        leader = {"arrowstyle": "-", "lw": 0.5, "color": style.ORANGE, "shrinkA": 0, "shrinkB": 3}
        ax.annotate(
            text, tuple(points[i]), (across, up), textcoords="offset points", size=8, zorder=6,
            ha="center", va="center", color="#b34700", in_layout=False,
            arrowprops=leader if up or is_crowded else None,
            bbox={"fc": "white", "alpha": 0.7, "lw": 0, "pad": 0.5},
        )  # fmt: skip


def _within_reach(ax: Axes, points: Floats) -> tuple[Floats, Floats]:
    """The extremes of millions of rows would flatten the draw, so they stop at its edge."""
    ax.autoscale_view()
    to_axes = ax.transScale + ax.transLimits
    places = to_axes.transform(points)
    beyond = np.sign(places[:, 1] - 0.5) * (np.abs(places[:, 1] - 0.5) > 0.9)
    places[:, 1] = 0.5 + 0.6 * beyond
    return np.where(beyond[:, None], to_axes.inverted().transform(places), points), beyond


def _free_spot(
    place: Floats, half: Floats, outward: Floats, taken: list[tuple[Floats, Floats]], room: Floats
) -> Floats:
    """The nearest offset at which a label of this half-size covers nothing. It is then taken.

    `outward` points away from the rings nearby, so that the label's leader crosses none.
    """

    def clashes(offset: Floats) -> int:
        boxes = sum((np.abs(place + offset - at) < half + size).all() for at, size in taken)
        return int(boxes + 2 * (np.abs(place + offset - room / 2) + half > room / 2 + 1).any())

    is_left = outward[0] < -1 or (outward[0] <= 1 and place[0] > 0.75 * room[0])
    gap, rise = 12 if outward.any() else 6, 11 if outward[1] > 0 else -11
    offsets = (
        np.array([side * (half[0] + gap), up * rise])
        for ups in ((0, 1), (-1, 2), (-2, 3, -3))
        for side in ((-1, 1) if is_left else (1, -1))
        for up in ups
    )
    best = min(offsets, key=clashes)
    taken.append((place + best, half))
    return best


def mark_notable(ax: Axes, notable: Notable, along: Along | None = None) -> None:
    mark(ax, notable.row, notable.x + nudge(notable.row, along), notable.y)
