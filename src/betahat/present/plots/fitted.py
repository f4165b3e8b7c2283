"""The data with a model's lines and bands."""

from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np
from matplotlib.axes import Axes

from betahat.analyse.pictures.bins import wilson
from betahat.analyse.pictures.curves import Curve, is_log_axis
from betahat.analyse.pictures.views import View
from betahat.arrays import Floats, Ints
from betahat.present.plots import style
from betahat.present.plots.accuracy import sample_note
from betahat.present.plots.canvas import Panel
from betahat.present.plots.marks import Names, jitter, levels_note, mark, set_along

_RARE = 0.15


@dataclass(frozen=True)
class Fitted:
    """One view of a model."""

    names: Names
    view: View
    curves: list[Curve]
    undoes_scale: bool
    level: float = 0.95
    is_adjusted: bool = False
    rivals: tuple[str, str] | None = None
    """The names of the model and of the one that is drawn beside it."""

    def panel(self, held: str, rows: int) -> Panel:
        """`held` says what was done with the other variables."""
        names, view = self.names, self.view
        outcome, x = names.natural(self.undoes_scale), names(view.x.name)
        title = f"{outcome} against {x}" + (f", by {names(view.by.name)}" if view.by else "")
        if names.design.event:
            y_label = f"Probability of {outcome}"
        else:
            y_label = f"{outcome}, adjusted" if self.is_adjusted else outcome
        return Panel(self._draw, title, x, y_label, self._note(held, rows))

    def _note(self, held: str, rows: int) -> str:
        names, view, notes = self.names, self.view, []
        has_shares = names.design.event and not view.x.values
        if has_shares:
            notes.append("Dots: shares in groups of rows.")
        if self.is_adjusted and (has_shares or not names.design.event):
            held += "; shares adjusted" if has_shares else "; points adjusted"
        if held:
            notes.append(f"{held}.")
        if self.curves[0].confidence and names.design.formula.absorbed:
            notes.append("Bands leave out the error of the absorbed effects.")
        notes += [levels_note(view.x, names), levels_note(view.by, names)]
        if self._has_points:
            notes.append(sample_note(self._shown, rows))
        return " ".join(notes)

    @property
    def _shown(self) -> int:
        return sum(len(curve.cloud.x) for curve in self.curves)

    @property
    def _has_points(self) -> bool:
        """For a rare event, a row of ones far above would flatten the curve."""
        is_rare = not any((curve.estimate > _RARE).any() for curve in self.curves)
        return not (self.names.design.event and is_rare)

    def _draw(self, ax: Axes) -> None:
        design, x = self.names.design, self.view.x
        draw_data = self._events if design.event else self._points
        draw_model = self._levels if x.values else self._line
        for i, curve in enumerate(self.curves):
            draw_data(ax, i, curve)
            draw_model(ax, i, curve)
        set_along(ax, x)
        if not x.values and is_log_axis(design, x.name):
            style.logarithmic(ax.xaxis)
        if design.event:
            style.in_percent(ax.yaxis)
            ax.set_ylim(max(ax.get_ylim()[0], -0.5), min(ax.get_ylim()[1], 1.5))
        elif self.undoes_scale and design.scale and is_log_axis(design, design.scale.natural.text):
            style.logarithmic(ax.yaxis)
        each = (curve.cloud.notable for curve in self.curves)
        marks = [replace(own, x=self._apart(i, own.x, own.row)) for i, own in enumerate(each)]
        notable = reduce(add, marks)
        mark(ax, notable.row, notable.x, notable.y)

    def _apart(self, i: int, x: Floats, row: Ints | None = None) -> Floats:
        """Side by side within a level, and with `row`, spread out there."""
        if not self.view.x.values:
            return x
        width = 0.7 / len(self.curves)
        return x - 0.35 + (i + 0.5) * width + (0 if row is None else jitter(row, 0.7 * width))

    def _points(self, ax: Axes, i: int, curve: Curve) -> None:
        cloud = curve.cloud
        style.dots(ax, self._apart(i, cloud.x, cloud.row), cloud.y, i, among=int(1.5 * self._shown))

    def _events(self, ax: Axes, i: int, curve: Curve) -> None:
        cloud = curve.cloud
        outside = cloud.y + (2 * cloud.y - 1) * (0.035 + jitter(cloud.row + 1, 0.05))
        if self._has_points:
            style.dots(ax, self._apart(i, cloud.x, cloud.row), outside, i, among=10 * self._shown)
        if not self.view.x.values:
            groups = cloud.bins.pooled(int(np.clip(cloud.bins.size.sum() // 40, 2, 10)))
            x, share = groups.means
            share = share.clip(0, 1)
            if len(self.curves) == 1:
                ax.vlines(x, *wilson(share, groups.size), color=style.BLUE, lw=0.8, alpha=0.6)
            colour, marker, _ = style.look(i)
            ax.plot(x, share, marker, color=colour, ms=5.5, mec="white", mew=0.7, zorder=4)

    def _label(self, i: int) -> str | None:
        if by := self.view.by:
            name = self.names(by.name)
            is_named = i == 0 or len(self.curves) * len(name) <= 16
            return f"{name} = {by.texts[i]}" if is_named else by.texts[i]
        return self.rivals[0] if self.rivals else None

    def _line(self, ax: Axes, i: int, curve: Curve) -> None:
        colour, is_alone = style.look(i).colour, len(self.curves) == 1
        style.line(ax, curve.x, curve.estimate, i, label=self._label(i))
        if self.rivals and curve.rival is not None:
            style.line(ax, curve.x, curve.rival, 1, label=self.rivals[1], lw=1.5)
        percent = f"{self.level * 100:g}%"
        bands = (
            (curve.confidence, f"{percent} {'band' if self.rivals else 'for the mean'}", 0.25),
            (curve.prediction, f"{percent} for a new row", 0.09),
        )
        for limits, label, alpha in bands:
            if limits:
                style.band(ax, curve.x, limits, colour, alpha, label if is_alone else None)

    def _levels(self, ax: Axes, i: int, curve: Curve) -> None:
        x, label = self._apart(i, curve.x), self._label(i)
        look = {"color": style.ORANGE} if len(self.curves) == 1 else {"linestyle": "-", "lw": 1}
        limits = curve.confidence or (curve.estimate, curve.estimate)
        style.whiskers(ax, x, curve.estimate, limits, i, label=label, ms=7, mec="white", **look)
        if curve.prediction:
            ax.vlines(x, *curve.prediction, color=style.look(i).colour, lw=9, alpha=0.12)
