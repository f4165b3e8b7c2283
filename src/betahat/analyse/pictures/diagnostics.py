"""What each diagnostic plot takes from the rows, so that several plots share one pass."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from betahat.analyse.influence import Hat, Residuals, influence_of, is_perfect, residuals
from betahat.analyse.pictures.along import Along
from betahat.analyse.pictures.bins import Bins
from betahat.analyse.pictures.clouds import Cloud, Pairs, clouds
from betahat.analyse.pictures.points import POINTS, drawn
from betahat.arrays import Floats
from betahat.data.batch import Batch
from betahat.design.rows import Rows, row_uniform
from betahat.estimate.fit import Fit

# For asinh(z): bins are narrow near zero, yet reach far enough for the wildest rows.
_QQ_EDGES = np.linspace(-9, 9, 1_024)
_SEED = 90_431
_BINS = 120  # They pool evenly into 10, 20, 30 or 40 groups.
_JOINED_ROWS = 500


def diagnostics(
    fit: Fit,
    kinds: Collection[str],
    rows: Rows,
    along: Along | None = None,
    leverage: Hat | None = None,
) -> dict[str, Cloud]:
    """`kinds` name methods of `_Plots`. `along` is the column for those that run along one."""

    def measure(batch: Batch) -> dict[str, Pairs]:
        plots = _Plots(fit, batch, residuals(fit, batch), along, leverage)
        return {kind: getattr(plots, kind)() for kind in kinds}

    return clouds(rows, fit.spec.roles, drawn(rows, fit.counts.used), measure)[0]


def residual_scale(fit: Fit) -> float:
    """The root mean square of least-squares residuals; NaN where they are only rounding."""
    return math.nan if is_perfect(fit) else math.sqrt(fit.solution.deviance / fit.counts.size)


@dataclass(frozen=True)
class _Plots:
    fit: Fit
    batch: Batch
    found: Residuals
    along: Along | None
    hat: Hat | None

    def residuals(self) -> Pairs:
        return self._residuals_along(self.found.fitted, _BINS)

    def column(self, most_bins: int = _BINS) -> Pairs:
        assert self.along is not None
        bins = self.along.edges if self.along.values else most_bins
        return self._residuals_along(self.along.places(self.batch), bins)

    def time(self) -> Pairs:
        """A line through each row while that can be followed, and then through means."""
        bins = _JOINED_ROWS if self.fit.counts.used <= _JOINED_ROWS else _BINS
        return (
            self.column(bins) if self.along else self._residuals_along(self.batch.row + 1.0, bins)
        )

    def _residuals_along(self, x: Floats, bins: int | Floats) -> Pairs:
        fit, found = self.fit, self.found
        if fit.spec.is_binary:
            variance = np.maximum(found.fitted * (1 - found.fitted), 0)
            return Pairs(x, found.residual, bins=bins, variance=variance)
        y = np.zeros(len(x)) if is_perfect(fit) else found.pearson
        return Pairs(x, y, np.abs(y), bins, weighted=False)

    def spread(self) -> Pairs:
        scale = residual_scale(self.fit) if self.fit.spec.is_least_squares else 1.0
        size = np.abs(self.found.pearson) / scale
        return Pairs(self.found.fitted, size, size, _BINS, size * size, weighted=False)

    def qq(self) -> Pairs:
        fit = self.fit
        z = self.found.pearson / residual_scale(fit) if fit.spec.kind == "ols" else self._quantile()
        bins = POINTS if fit.counts.used <= POINTS else _QQ_EDGES
        return Pairs(np.arcsinh(z), z, np.abs(z), bins, weighted=False)

    def _quantile(self) -> Floats:
        """Dunn and Smyth's randomised quantile residuals: normal if the model is right."""
        y, mean = self.fit.design.outcome(self.batch), self.found.fitted
        if self.fit.spec.is_binary:
            none = 1 - np.clip(mean, 0, 1)
            below, up_to = y * none, np.where(y == 1, 1, none)
        else:
            below, up_to = np.where(y >= 1, special.pdtr(y - 1, mean), 0), special.pdtr(y, mean)
        share = below + row_uniform(self.batch.row, _SEED) * (up_to - below)
        return special.ndtri(np.clip(share, 1e-15, 1 - 1e-15))

    @cached_property
    def _influence(self) -> tuple[Floats, Floats, Floats]:
        assert self.hat is not None
        found = influence_of(self.fit, self.batch, self.found, self.hat)
        return found.leverage, found.studentized, found.cooks_distance

    def leverage(self) -> Pairs:
        return Pairs(*self._influence)

    def remote(self) -> Pairs:
        """The rows of highest leverage. At 1 there is no studentised residual: 0 stands in."""
        hat, studentized, _ = self._influence
        return Pairs(hat, np.where(np.isnan(studentized), 0, studentized), hat)

    def observed(self) -> Pairs:
        fit, found = self.fit, self.found
        if fit.spec.is_binary:
            return Pairs(found.fitted, fit.design.outcome(self.batch), bins=POINTS + 1)
        y = fit.design.natural_outcome(self.batch)
        return Pairs(fit.response.mean(found.index), y, np.abs(found.pearson))


def normal_scores(bins: Bins) -> tuple[Floats, Floats, Floats, Floats]:
    """For each bin's middle rank: its normal quantile, its value, and pointwise 95% limits."""
    bins = bins.filled()
    size = bins.size.sum()
    rank = np.cumsum(bins.size) - (bins.size - 1) / 2
    low, high = special.ndtri(special.betaincinv(rank, size + 1 - rank, [[0.025], [0.975]]))
    return special.ndtri((rank - 0.5) / size), bins.means[1], low, high
