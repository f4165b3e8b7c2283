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
from betahat.present.plots.lettering import set_plainly, wrapped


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
        names = [wrapped(text, 16, 1) if is_crowded else wrapped(text, 40 // count) for text in along.texts]
        tilt = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
        ax.set_xticks(range(count), names, **tilt)  # type: ignore[arg-type]
        set_plainly(ax.get_xticklabels())
        ax.set_xlim(-0.6, count - 0.4)
        ax.xaxis.grid(False)
    elif along and along.is_date:
        ticks = dates.AutoDateLocator(minticks=3, maxticks=7)
        ax.xaxis.set(major_locator=ticks, major_formatter=dates.ConciseDateFormatter(ticks))


def levels_note(along: Along | None, names: Names) -> str:
    if not along or not along.left_out:
        return ""
    count = len(along.values)
    return f"The {count} commonest of {count + along.left_out:,} levels of {names(along.name)}."


def jitter(row: Ints, width: float) -> Floats:
    """The same nudge for a row in every plot, so that equal values do not hide one another."""
    return (row_uniform(row, seed=7_717) - 0.5) * width


def mark(ax: Axes, row: Ints, x: Floats, y: Floats) -> None:
    """Ring and number these rows, counted from 1. Call it last: labels go where there is room."""
    if not len(row):
        return
    ax.plot(x, y, "o", ms=6, mfc="none", mec=style.ORANGE, mew=1.2, zorder=5)
    ax.autoscale_view()
    places = (ax.transScale + ax.transLimits).transform(np.column_stack([x, y]))
    taken: list[Floats] = []
    for number, point, place in zip(row + 1, zip(x, y, strict=True), places, strict=True):
        text, inward = f"{number:,}", -1 if place[0] > 0.75 else 1
        half = np.array([0.012 * len(text) + 0.025, 0.03])
        options = [(side, rise) for rise in (0, -1, 1, -2, 2) for side in (inward, -inward)]

        def crowding(option: tuple[int, int], place: Floats = place, half: Floats = half) -> int:
            centre = place + half * option * (1, 2)
            near = [*taken, *(other for other in places if (other != place).any())]
            clashes = sum((np.abs(centre - other) < half * (1.3, 1.7)).all() for other in near)
            return int(clashes + (np.abs(centre - 0.5) + half * (0.7, 0) > 0.51).any())

        side, rise = min(options, key=crowding)
        taken.append(place + half * (side, 2 * rise))
        ax.annotate(
            text, point, (5 * side, 10 * rise), textcoords="offset points", size=8, zorder=6,
            ha="left" if side > 0 else "right", va="center_baseline", color="#b34700", in_layout=False,
        )  # fmt: skip


def mark_notable(ax: Axes, notable: Notable, along: Along | None = None) -> None:
    nudge = jitter(notable.row, 0.5) if along and along.values else 0
    mark(ax, notable.row, notable.x + nudge, notable.y)
