"""How predictions compare with outcomes, for one model or several."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes

from betahat.analyse.pictures.bins import Bins, area_under_roc, from_the_top, wilson
from betahat.analyse.pictures.points import POINTS
from betahat.arrays import Floats
from betahat.present.plots import style
from betahat.present.plots.canvas import Panel


def sample_note(shown: int, rows: int) -> str:
    return f"Sample: {shown:,} of {rows:,} rows." if rows > POINTS else ""


def predicted(name: str, predicted: Floats, observed: Floats, *, outcome: str, rows: int) -> Panel:
    def draw(ax: Axes) -> None:
        style.dots(ax, predicted, observed)
        style.diagonal(ax)

    note = f"On the line, the prediction is exact. {sample_note(len(predicted), rows)}"
    return Panel(draw, name, f"Predicted {outcome}", f"Observed {outcome}", note)


def roc(models: Mapping[str, Bins], auc: Mapping[str, float | None] | None = None) -> Panel:
    """`auc` replaces the areas under the drawn curves, where a table states others."""
    areas = auc or {name: area_under_roc(bins) for name, bins in models.items()}

    def draw(ax: Axes) -> None:
        for i, (name, bins) in enumerate(models.items()):
            _, events, others = from_the_top(bins)
            label = name if areas.get(name) is None else f"{name}, AUC {areas[name]:.3f}"
            style.line(ax, others, events, i, label=label, lw=1.8)
        style.diagonal(ax)
        style.in_percent(ax.xaxis, ax.yaxis)

    note = "Each threshold is a point on the curve. The diagonal is guessing."
    return Panel(draw, "ROC curve", "Non-events called events", "Events found", note)


def calibration(models: Mapping[str, Bins]) -> Panel:
    def draw(ax: Axes) -> None:
        for i, label, bins in _series(models):
            groups = bins.pooled(int(np.clip(bins.size.sum() // 15, 3, 10)))
            x, share = groups.means
            limits = wilson(share, groups.size)
            style.whiskers(ax, x, share, limits, i, label=label, linestyle="-", lw=1)
        style.diagonal(ax)
        style.in_percent(ax.xaxis, ax.yaxis)

    note = "Groups of equal size, with 95% intervals. On the line, probabilities are right."
    return Panel(draw, "Calibration", "Predicted probability", "Observed share of events", note)


def lift(models: Mapping[str, Bins]) -> Panel:
    def draw(ax: Axes) -> None:
        for i, label, bins in _series(models):
            rows, events, _ = from_the_top(bins)
            # The first few rows alone would give a ratio that is mostly noise.
            top = np.linspace(np.clip(10 / bins.size.sum(), 0.01, 0.5), 1, 100)
            style.line(ax, top, np.interp(top, rows, events) / top, i, label=label, lw=1.8)
        ax.axhline(1, **style.GUIDE)
        style.in_percent(ax.xaxis)

    note = "At 1, the rows taken hold no more events than rows picked at random."
    return Panel(draw, "Lift", "Rows taken, likeliest first", "Event rate ÷ overall rate", note)


def _series(models: Mapping[str, Bins]) -> list[tuple[int, str | None, Bins]]:
    """A model alone needs no legend."""
    several = len(models) > 1
    return [(i, name if several else None, bins) for i, (name, bins) in enumerate(models.items())]
