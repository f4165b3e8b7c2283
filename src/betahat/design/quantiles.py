"""Exact quantiles in flat memory: histograms narrow each down until its neighbours fit."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from betahat.arrays import Floats
from betahat.data.batch import Batch
from betahat.design.rows import Rows
from betahat.design.summaries import Extent

Series = Callable[[Batch], tuple[Floats, Floats | None]]
"""Finite values from a batch, and how many times each counts."""

_BINS = 4_096
_GATHER = 50_000
# Each step here is quick, so short batches would leave the threads queueing for the GIL.
LONG_BATCH = 65_536


class Wanted(NamedTuple):
    """Quantiles of one series, whose extent and total count a pass has already found."""

    series: Series
    extent: Extent
    size: float
    shares: Sequence[float]


@dataclass(frozen=True)
class _Window:
    """Values from `low` to `high` of one series, and the counts of those below and inside."""

    series: int
    low: float
    high: float
    below: float
    inside: float

    def look(self, values: Floats, counts: Floats | None) -> Any:
        if len(values) and not self.low <= values.min() <= values.max() <= self.high:
            inside = np.flatnonzero((values >= self.low) & (values <= self.high))
            values, counts = values[inside], None if counts is None else counts[inside]
        if not len(values):
            return None
        if self.inside <= _GATHER:
            return [(values, np.ones(len(values)) if counts is None else counts)]
        shares = values - self.low
        shares /= self.high - self.low
        bins = np.multiply(shares, _BINS - 1, out=shares).astype(np.intp)
        lows, highs = np.full(_BINS, np.inf), np.full(_BINS, -np.inf)
        np.minimum.at(lows, bins, values)
        np.maximum.at(highs, bins, values)
        return _Histogram(np.bincount(bins, counts, _BINS), lows, highs)

    def narrowed(self, seen: Any, rank: float) -> "_Window":
        if not isinstance(seen, _Histogram):
            seen = _Histogram.exact(*(np.concatenate(part) for part in zip(*seen, strict=True)))
        running = self.below + np.cumsum(seen.counts)
        at = min(int(np.searchsorted(running, rank, side="right")), len(running) - 1)
        inside = float(seen.counts[at])
        return _Window(
            self.series, float(seen.lows[at]), float(seen.highs[at]), running[at] - inside, inside
        )


@dataclass(frozen=True)
class _Histogram:
    counts: Any
    lows: Floats
    highs: Floats

    @classmethod
    def exact(cls, values: Floats, counts: Floats) -> "_Histogram":
        order = np.argsort(values)
        return cls(counts[order], values[order], values[order])

    def __add__(self, other: "_Histogram") -> "_Histogram":
        lows, highs = np.minimum(self.lows, other.lows), np.maximum(self.highs, other.highs)
        return _Histogram(self.counts + other.counts, lows, highs)


def quantiles(rows: Rows, wanted: Sequence[Wanted]) -> list[list[float]]:
    """For each series, its quantiles by R's default rule (type 7), all in the same few passes."""
    places = [[share * (one.size - 1) for share in one.shares] for one in wanted]
    windows = {
        (i, rank): _Window(i, one.extent.low, one.extent.high, 0, one.size)
        for i, one in enumerate(wanted)
        for place in places[i]
        for rank in (math.floor(place), math.ceil(place))
    }
    while unsettled := {window for window in windows.values() if window.low < window.high}:

        def look(batch: Batch, open_windows: set[_Window] = unsettled) -> dict[_Window, Any]:
            series = {i: wanted[i].series(batch) for i in {w.series for w in open_windows}}
            return {window: window.look(*series[window.series]) for window in open_windows}

        seen = replace(rows, batch_rows=LONG_BATCH).sweep(look)
        for (i, rank), window in windows.items():
            if window in unsettled:
                windows[i, rank] = window.narrowed(seen[window], rank)

    def value(i: int, place: float) -> float:
        below, above = windows[i, math.floor(place)].low, windows[i, math.ceil(place)].low
        return below + (place % 1) * (above - below)

    return [[value(i, place) for place in places[i]] for i in range(len(wanted))]
