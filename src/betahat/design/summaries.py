"""Small summaries of a column that merge across batches."""

import math
from dataclasses import dataclass

import numpy as np

from betahat.arrays import Floats


@dataclass(frozen=True, slots=True)
class Extent:
    """The least and greatest value, and whether no other occurs. NaN spreads to both ends."""

    low: float
    high: float
    two_valued: bool = False

    @classmethod
    def of(cls, values: Floats) -> "Extent":
        low, high = ends = float(np.minimum.reduce(values)), float(np.maximum.reduce(values))
        # Two cells settle nearly every continuous column without another look at all of them.
        two_valued = values.item(0) in ends and values.item(-1) in ends
        return cls(low, high, two_valued and bool(((values == low) | (values == high)).all()))

    def __add__(self, other: "Extent") -> "Extent":
        if math.isnan(self.low) or math.isnan(other.low):
            return Extent(math.nan, math.nan)
        ends = {self.low, self.high, other.low, other.high}
        return Extent(min(ends), max(ends), self.two_valued and other.two_valued and len(ends) <= 2)

    @property
    def finite(self) -> bool:
        return math.isfinite(self.low) and math.isfinite(self.high)

    @property
    def width(self) -> float:
        """A typical distance between values; for a constant, 1."""
        return self.high - self.low or 1.0

    @property
    def is_dummy(self) -> bool:
        return self.two_valued and (self.low, self.high) == (0, 1)

    @property
    def origin(self) -> float:
        """A round number between zero and all the values, and close to them.

        Subtracting it is exact, and removes the ill-conditioning of a far-off zero (years,
        timestamps). Unlike a mean, it does not depend on the order of the rows.
        """
        nearest = min(max(0.0, self.low), self.high)
        if nearest == 0 or self.low == self.high:
            return nearest
        step = 2.0 ** (math.frexp(self.high - self.low)[1] - 5)
        return math.trunc(nearest / step) * step


@dataclass(frozen=True, slots=True)
class Moments:
    """Total weight, mean, and the weighted sum of squares about the mean."""

    weight: float
    mean: float
    squares: float

    @classmethod
    def of(cls, values: Floats, weight: Floats | None = None) -> "Moments":
        total = len(values) if weight is None else float(weight.sum())
        if not total:
            return cls(0.0, 0.0, 0.0)
        mean = float(values.sum() if weight is None else values @ weight) / total
        centred = values - mean
        return cls(total, mean, float(centred @ (centred if weight is None else centred * weight)))

    def __add__(self, other: "Moments") -> "Moments":
        if not self.weight or not other.weight:
            return self if self.weight else other
        total, gap = self.weight + other.weight, other.mean - self.mean
        between = gap * gap * self.weight * other.weight / total
        return Moments(
            total, self.mean + gap * other.weight / total, self.squares + other.squares + between
        )

    @property
    def sd(self) -> float:
        return math.sqrt(self.squares / (self.weight - 1)) if self.weight > 1 else math.nan


@dataclass(frozen=True, slots=True)
class Trend:
    """Whether values rise strictly from row to row."""

    first: float
    last: float
    rising: bool

    @classmethod
    def of(cls, values: Floats) -> "Trend":
        return cls(values.item(0), values.item(-1), bool((values[1:] > values[:-1]).all()))

    def __add__(self, other: "Trend") -> "Trend":
        return Trend(
            self.first, other.last, self.rising and other.rising and self.last < other.first
        )
