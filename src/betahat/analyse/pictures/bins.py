"""All rows summed in bins along x, and the curves that follow from those sums."""

from typing import NamedTuple

import numpy as np
from scipy import special

from betahat.arrays import Floats, Ints
from betahat.linalg.block import product

PROBABILITY_EDGES: Floats = special.expit(np.linspace(-14, 14, 2_801))
_CELLS = 8_192


def edges_among(values: Floats, most: int) -> Floats:
    """Edges that share these values out evenly. With few enough, each gets its own bin."""
    values = np.sort(values[np.isfinite(values)])
    # Edges lie between values that differ by more than rounding, so that ties stay together.
    steps = np.flatnonzero(np.diff(values) > 1e-12 * np.abs(values[1:]))
    if len(steps) >= most:
        even = np.searchsorted(steps, np.arange(1, most) * len(values) // most) - 1
        steps = steps[np.unique(even.clip(min=0))]
    return (values[steps] + values[steps + 1]) / 2


def bin_of(edges: Floats, x: Floats) -> Ints:
    """`np.searchsorted`, several times faster: only values in a cell with an edge are searched."""
    if len(edges) < 8 or len(x) < _CELLS // 4:
        return np.searchsorted(edges, x)
    scale = (_CELLS - 1) / (edges[-1] - edges[0])

    def cells(values: Floats) -> Ints:
        return np.fmax(np.fmin((values - edges[0]) * scale + 1, _CELLS + 1), 0).astype(np.intp)

    held = np.bincount(cells(edges), minlength=_CELLS + 2)
    places = np.where(held, -1, np.cumsum(held)).take(cells(x))
    unsure = np.flatnonzero(places < 0)
    places[unsure] = np.searchsorted(edges, x[unsure])
    return places


class Bins(NamedTuple):
    """Weighted sums for each bin, from the lowest x up. A partial result that merges."""

    size: Floats
    """The number of observations."""
    weight: Floats
    x: Floats
    y: Floats
    variance: Floats
    """The sum of the variances that the model gives y, where they were supplied."""

    @classmethod
    def of(
        cls,
        edges: Floats,
        x: Floats,
        y: Floats,
        weight: Floats | None = None,
        copies: Floats | None = None,
        variance: Floats | None = None,
    ) -> "Bins":
        """Rows in which x or y is undefined are skipped."""
        count = len(edges) + 1
        places = bin_of(edges, x)
        places[~np.isfinite(x + y)] = count

        def sums(values: Floats | None) -> Floats:
            return np.bincount(places, values, count + 1)[:count].astype(float)

        size = sums(copies)
        return cls(
            size,
            size if weight is copies else sums(weight),
            sums(product(x, weight)),
            sums(product(y, weight)),
            np.zeros(count) if variance is None else sums(product(variance, weight)),
        )

    def filled(self) -> "Bins":
        return Bins(*(sums[self.weight > 0] for sums in self))

    def pooled(self, count: int) -> "Bins":
        """At most `count` bins, with about as many observations in each."""
        bins = self.filled()
        if len(bins.size) <= count:
            return bins
        middles = (np.cumsum(bins.size) - bins.size / 2) / bins.size.sum()
        return Bins(*(np.bincount((middles * count).astype(int), sums) for sums in bins)).filled()

    @property
    def means(self) -> tuple[Floats, Floats]:
        return self.x / self.weight, self.y / self.weight

    @property
    def chance(self) -> Floats:
        """How far the model lets each bin's mean y stray, 95 times in 100."""
        return 1.96 * np.sqrt(self.variance / self.weight / self.size)


def smoothed(bins: Bins) -> tuple[Floats, Floats]:
    """Local linear regression on the bins' means, with tricube weights."""
    bins = bins.filled()
    (x, y), total = bins.means, bins.size.sum()
    if len(x) < 6:
        return x, y
    span = np.clip(2 * total**-0.2, 0.15, 0.9)
    gaps = x - x[:, None]
    nearest = np.argsort(np.abs(gaps), axis=1)
    inside = (np.cumsum(bins.size[nearest], axis=1) < span * total).sum(axis=1).clip(3, len(x) - 1)
    each = np.arange(len(x))
    gaps /= np.abs(gaps[each, nearest[each, inside]])[:, None] * 1.001
    weight = np.maximum(1 - np.abs(gaps) ** 3, 0) ** 3 * bins.weight
    weight /= weight.sum(axis=1, keepdims=True)
    centre = (weight * gaps).sum(axis=1)
    gaps -= centre[:, None]
    slope = (weight * gaps) @ y / np.maximum((weight * gaps**2).sum(axis=1), 1e-12)
    return x, weight @ y - slope * centre


def from_the_top(bins: Bins) -> tuple[Floats, Floats, Floats]:
    """The shares of all rows, of events and of non-events above each threshold, from 0 to 1."""
    bins = bins.filled()
    rows, events, others = (
        np.append(0, np.cumsum(sums[::-1])) for sums in (bins.weight, bins.y, bins.weight - bins.y)
    )
    return rows / rows[-1], events / (events[-1] or np.nan), others / (others[-1] or np.nan)


def area_under_roc(bins: Bins) -> float:
    _, events, others = from_the_top(bins)
    return float(np.trapezoid(events, others))


def wilson(share: Floats, size: Floats) -> tuple[Floats, Floats]:
    """95% limits for a share, which stay wide where a bin has no events."""
    pull = 1.96**2 / size
    margin = np.sqrt(pull * np.maximum(share * (1 - share), 0) + pull**2 / 4)
    return (share + pull / 2 - margin) / (1 + pull), (share + pull / 2 + margin) / (1 + pull)
