"""The mean of y from a model of log(y) or sqrt(y), by Duan's smearing."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from betahat.arrays import Floats
from betahat.design.outcome import Scale
from betahat.design.sample import total
from betahat.estimate.families import Link
from betahat.linalg.block import Block, product


@dataclass(frozen=True)
class Smearing(Link):
    """Averages the back-transformed prediction over all residuals."""

    scale: Scale
    moments: tuple[float, float]
    """The mean of exp(residual) for a log, or of the residual for a root; then its mean square."""
    bias: float = 0.0
    """The typical relative error that unequal variance leaves in the mean, where it is detected."""

    def mean(self, index: Floats) -> Floats:
        first, second = self.moments
        if self.scale.log_unit is None:
            return index * (index + 2 * first) + second - self.scale.added
        return first * np.exp(index * self.scale.log_unit) - self.scale.added

    def slopes(self, index: Floats) -> tuple[Floats, Floats]:
        unit = self.scale.log_unit
        if unit is None:
            return 2 * (index + self.moments[0]), np.full_like(index, 2)
        slope = unit * self.moments[0] * np.exp(index * unit)
        return slope, unit * slope


def scale_moments(scale: Scale, residuals: Floats) -> tuple[Floats, Floats]:
    """The two series whose means are `Smearing.moments`."""
    smeared = residuals if scale.log_unit is None else np.exp(residuals * scale.log_unit)
    return smeared, residuals**2


def residual_sums(
    scale: Scale, block: Block, index: Floats, residual: Floats, weight: Floats | None
) -> Floats:
    """One batch's part in `smearing`."""
    smeared, squared = scale_moments(scale, residual)
    sums = [total(values, weight) for values in (smeared, squared, squared**2, index**2)]
    return np.append(sums, block.transposed_times(product(squared, weight)))


def smearing(
    scale: Scale, sums: Floats, root: Floats, weight: float, size: float, has_intercept: bool
) -> Smearing:
    first, second, fourth, level = (sums[:4] / weight).tolist()
    # How much the residual variance varies with the columns, as in the Breusch–Pagan test.
    explained = float(np.sum((sums[4:] @ root) ** 2)) / weight - has_intercept * second**2
    df, spread = root.shape[1] - has_intercept, fourth - second**2
    bias = 0.0
    if df and explained > 0 and spread > 0 and special.chdtrc(df, size * explained / spread) < 0.01:
        swing = math.sqrt(max(explained - df * spread / size, 0))
        bias = swing / (level + second) if scale.log_unit is None else swing * scale.log_unit**2 / 2
    return Smearing(scale, (first, second), bias)
