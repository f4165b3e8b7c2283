"""Plots that show whether a regression can be trusted."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from betahat.analyse.checks.binned import residual_bins
from betahat.analyse.influence import is_perfect
from betahat.analyse.pictures.along import Along
from betahat.analyse.pictures.bins import smoothed
from betahat.analyse.pictures.clouds import Cloud
from betahat.analyse.pictures.curves import is_log_axis
from betahat.analyse.pictures.diagnostics import normal_scores
from betahat.analyse.pictures.points import POINTS
from betahat.estimate.fit import Fit
from betahat.present.plots import accuracy, style
from betahat.present.plots.canvas import Panel
from betahat.present.plots.marks import Names, levels_note, mark, mark_notable, nudge, set_along
from betahat.present.summary import model_name

_COOK = 0.5
_TREND: dict[str, Any] = {"color": style.ORANGE, "linestyle": "-"}


@dataclass(frozen=True)
class Diagnostics:
    """A method for each kind of plot."""

    fit: Fit
    names: Names
    clouds: dict[str, Cloud]
    along: Along | None

    def residuals(self) -> Panel:
        return self._residuals(self.clouds["residuals"], None, "fitted values", self._fitted)

    def column(self) -> Panel:
        assert self.along is not None
        name = self.names(self.along.name)
        return self._residuals(self.clouds["column"], self.along, name, name)

    def time(self) -> Panel:
        name = self.names(self.along.name) if self.along else "Row of the data"
        panel = self._residuals(self.clouds["time"], self.along, name, name, joined=True)
        if self.along:
            return replace(panel, title="Residuals over time")
        note = f"{panel.note} Sorting by the outcome makes a pattern too."
        return replace(panel, title="Residuals in row order", note=note)

    def _residuals(
        self, cloud: Cloud, along: Along | None, against: str, x_label: str, joined: bool = False
    ) -> Panel:
        if self.fit.spec.is_binary:
            return self._binned(cloud, along, against, x_label)
        is_discrete, is_each_row = bool(along and along.values), cloud.bins.size.max() == 1

        def draw(ax: Axes) -> None:
            style.dots(ax, cloud.x + nudge(cloud.row, along), cloud.y)
            ax.axhline(0, **style.GUIDE)
            if is_discrete:
                width = min(22, 150 / len(cloud.bins.size))
                ax.plot(*cloud.bins.filled().means, "_", color=style.ORANGE, ms=width, mew=2.5)
            elif joined:
                look: Any = {"lw": 0.7, "alpha": 0.7} if is_each_row else {**_TREND, "lw": 1.4}
                style.line(ax, *cloud.bins.filled().means, **look)
            else:
                style.line(ax, *smoothed(cloud.bins), **_TREND)
            set_along(ax, along)
            mark_notable(ax, cloud.notable, along)

        if is_perfect(self.fit):
            advice = "The fit is perfect, so every residual is zero."
        elif is_discrete:
            advice = f"Bars mark each level's mean. {levels_note(along, self.names)}"
        elif joined:
            advice = "Runs on one side of zero suggest correlated errors."
            if not is_each_row:
                advice = f"The line joins means. {advice}"
        else:
            advice = "A bend in the smoother suggests a missing curve."
        scaled = "Weighted residual" if self.fit.spec.roles.weights else "Residual"
        y_label = scaled if self.fit.spec.is_least_squares else "Pearson residual"
        return Panel(
            draw, f"Residuals against {against}", x_label, y_label, self._note(advice, cloud)
        )

    def _binned(self, cloud: Cloud, along: Along | None, against: str, x_label: str) -> Panel:
        is_discrete = bool(along and along.values)
        count = residual_bins(self.fit.counts.size)
        bins = cloud.bins.filled() if is_discrete else cloud.bins.pooled(count)
        (x, y), chance = bins.means, bins.chance
        outside = np.abs(y) > chance + 1e-9

        def draw(ax: Axes) -> None:
            if is_discrete:
                ax.bar(x, 2 * chance, 0.5, -chance, color=style.GREY, alpha=0.15)
            else:
                style.band(ax, x, (-chance, chance))
            ax.axhline(0, **style.GUIDE)
            ax.plot(x[~outside], y[~outside], "o", color=style.BLUE, ms=5)
            ax.plot(x[outside], y[outside], "s", color=style.ORANGE, ms=5)
            ax.use_sticky_edges = False
            style.in_percent(ax.yaxis)
            if cloud is self.clouds.get("residuals"):
                style.in_percent(ax.xaxis)
            set_along(ax, along)

        note = (
            "Each mark is a group of rows. Chance would put about 1 in 20 outside the band. "
            f"{levels_note(along, self.names)}"
        )
        return Panel(
            draw, f"Binned residuals against {against}", x_label, "Observed less fitted share", note
        )

    def spread(self) -> Panel:
        cloud = self.clouds["spread"]

        def draw(ax: Axes) -> None:
            style.dots(ax, cloud.x, cloud.y)
            ax.axhline(1, **style.GUIDE)
            x, square = smoothed(cloud.bins)
            style.line(ax, x, np.sqrt(np.maximum(square, 0)), **_TREND)
            mark_notable(ax, cloud.notable)

        if self.fit.spec.is_least_squares:
            advice = "With equal variance, the line stays near 1."
        else:
            advice = "A line above 1 means more variance than Poisson counts have."
        y_label = "|Standardised residual|"
        return Panel(
            draw, "Spread of the residuals", self._fitted, y_label, self._note(advice, cloud)
        )

    def qq(self) -> Panel:
        cloud = self.clouds["qq"]
        normal, value, low, high = normal_scores(cloud.bins)

        def draw(ax: Axes) -> None:
            few = np.unique(np.searchsorted(normal, np.linspace(normal[0], normal[-1], 60)))
            style.band(ax, normal[few], (low[few], high[few]))
            ax.plot(normal[[0, -1]], normal[[0, -1]], **style.GUIDE)
            style.dots(ax, normal, value, among=min(len(value), 150))
            notable = cloud.notable
            mark(ax, notable.row, np.interp(notable.y, value, normal), notable.y)

        is_plain = self.fit.spec.kind == "ols"
        y_label = "Standardised residual" if is_plain else "Randomised quantile residual"
        note = (
            f"{'Normal errors' if is_plain else 'A right model'} would keep most points in the "
            "band."
        )
        if self.fit.counts.used > POINTS:
            note += f" All {self.fit.counts.used:,} rows, with near ones merged."
        return Panel(draw, "Normal Q–Q", "Normal quantile", y_label, note)

    def leverage(self) -> Panel:
        cloud, remote, fit = self.clouds["leverage"], self.clouds["remote"].notable, self.fit
        extra = ~np.isin(remote.row, cloud.notable.row) & (np.arange(len(remote.row)) == 0)
        row, x, y = (
            np.append(getattr(cloud.notable, name), getattr(remote, name)[extra])
            for name in ("row", "x", "y")
        )

        def draw(ax: Axes) -> None:
            style.dots(ax, cloud.x, cloud.y)
            ax.axhline(0, **style.GUIDE)
            ax.axvline(fit.solution.parameters / fit.counts.size, **style.GUIDE)
            ax.update_datalim([(0, 0)])
            ax.locator_params(axis="x", nbins=4)
            mark(ax, row, x, y)
            if fit.spec.is_least_squares:
                _cook_contour(ax, fit)

        advice = (
            "Numbered: the rows that move the fit most, and the most unusual. The upright line is "
            "average leverage."
        )
        note = self._note(advice, cloud)
        return Panel(draw, "Leverage and influence", "Leverage", "Studentised residual", note)

    def observed(self) -> Panel:
        cloud, fit = self.clouds["observed"], self.fit
        outcome = self.names.natural(bool(fit.smearing))
        if fit.spec.is_binary:
            return self._separation(cloud)
        plain = accuracy.predicted(
            "Observed against fitted", cloud.x, cloud.y, outcome=outcome, rows=fit.counts.used
        )

        def draw(ax: Axes) -> None:
            plain.draw(ax)
            if fit.smearing and is_log_axis(fit.design, fit.smearing.scale.natural.text):
                style.logarithmic(ax.xaxis)
                style.logarithmic(ax.yaxis)
            mark_notable(ax, cloud.notable)

        return replace(plain, draw=draw, x_label=f"Fitted {outcome}")

    def _separation(self, cloud: Cloud) -> Panel:
        bins, event = cloud.bins.filled(), self.fit.design.event
        assert event is not None
        fitted = bins.means[0]
        edges = np.histogram_bin_edges(fitted.round(9), int(np.clip(len(fitted) // 25, 10, 30)))

        def draw(ax: Axes) -> None:
            classes = (event.other, bins.weight - bins.y), (event.name, bins.y)
            for i, (name, weight) in enumerate(classes):
                share = np.histogram(fitted.round(9), edges, weights=weight / weight.sum())[0]
                colour, _, dashes = style.look(i)
                label = f"{self.names.outcome} = {name}"
                ax.stairs(share, edges, fill=True, color=colour, alpha=0.2)
                ax.stairs(share, edges, color=colour, linestyle=dashes, lw=1.6, label=label)
            style.in_percent(ax.xaxis, ax.yaxis)

        note = "The less the two overlap, the better the model tells them apart."
        return Panel(draw, "Fitted probabilities by outcome", self._fitted, "Share of rows", note)

    def roc(self) -> Panel:
        return accuracy.roc({model_name(self.fit): self.clouds["observed"].bins})

    def calibration(self) -> Panel:
        return accuracy.calibration({model_name(self.fit): self.clouds["observed"].bins})

    def lift(self) -> Panel:
        return accuracy.lift({model_name(self.fit): self.clouds["observed"].bins})

    @property
    def _fitted(self) -> str:
        if self.fit.spec.is_binary:
            return f"Fitted probability of {self.names.natural(False)}"
        return f"Fitted {self.names.outcome}"

    def _note(self, advice: str, cloud: Cloud) -> str:
        return f"{advice} {accuracy.sample_note(len(cloud.x), self.fit.counts.used)}"


def _cook_contour(ax: Axes, fit: Fit) -> None:
    """Where Cook's distance reaches `_COOK`, if that is within the axes."""
    hat = np.linspace(1e-6, min(ax.get_xlim()[1], 1), 80)
    squared = _COOK * fit.solution.parameters * (1 - hat) / hat  # of the standardised residual
    hat, squared = hat[squared < fit.df_resid], squared[squared < fit.df_resid]
    size = np.sqrt(squared * (fit.df_resid - 1) / (fit.df_resid - squared))
    if size.min(initial=np.inf) < np.abs(ax.get_ylim()).max():
        ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())
        both = np.r_[hat, np.nan, hat], np.r_[size, np.nan, -size]
        ax.plot(*both, ":", color=style.ORANGE, lw=1.2, label=f"Cook's distance {_COOK}")
