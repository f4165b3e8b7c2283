"""Checks across the fitted range: interval coverage, calibration and binned residuals."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from betahat.analyse.checks.curvature import Misfit
from betahat.analyse.checks.pilot import Pilot, bin_of, cuts, steady_index
from betahat.analyse.checks.result import Probe, Result, Seen, skipped, verdict
from betahat.analyse.inference import critical_value
from betahat.arrays import Floats
from betahat.estimate.fit import Fit
from betahat.linalg.block import product
from betahat.linalg.groups import sum_by

LEVEL = 0.95
_POOR_COVERAGE = 0.88
_NOTABLE_COVERAGE = 0.02
_FIFTHS, _TENTHS = 5, 10


class Coverage(NamedTuple):
    shares: list[float]
    """From the lowest fitted values to the highest."""


class Calibration(NamedTuple):
    """In the tenth of the fitted range that is furthest out."""

    fitted: float
    observed: float


class Binned(NamedTuple):
    outside: int
    bins: int


def coverage(pilot: Pilot) -> Probe:
    """A row is inside the interval from the other rows just when its studentised residual is."""
    fit, edges = pilot.fit, cuts(pilot.index, _FIFTHS)
    limit = critical_value(fit.df_resid - 1, LEVEL)

    def measure(seen: Seen) -> Floats:
        missed = np.abs(seen.influence.studentized) > limit
        cells = 2 * bin_of(steady_index(fit, seen.batch, seen.found), edges) + missed
        return np.bincount(cells, seen.copies, 2 * _FIFTHS).reshape(_FIFTHS, 2)

    return Probe(
        measure, lambda cells, _: [_judge_coverage(cells[cells.any(axis=1)] * pilot.freedom)]
    )


def _judge_coverage(cells: Floats) -> Result:
    sizes = cells.sum(axis=1)
    shares = cells[:, 0] / sizes
    # The binomial chance of so few rows covered, in the bin where that is least.
    chances = special.betainc(np.maximum(cells[:, 1], 1e-9), cells[:, 0] + 1, 1 - LEVEL)
    worst = int(chances.argmin() if chances.min() > 0 else shares.argmin())
    chance = min(float(chances[worst]) * len(sizes), 1.0)
    is_notable = shares[worst] <= LEVEL - _NOTABLE_COVERAGE
    overall = verdict(chance if is_notable else 1, shares[worst] <= _POOR_COVERAGE)
    return Result("interval_coverage", overall, Coverage(shares.tolist()), shares.min(), chance)


def residual_bins(size: float) -> int:
    """About √n, in tens from 10 to 40, so that they pool into tenths."""
    return _TENTHS * min(max(round(math.sqrt(size) / _TENTHS), 1), 4)


def calibration(pilot: Pilot) -> Probe:
    fit = pilot.fit
    bins = residual_bins(fit.counts.size)
    edges = cuts(pilot.index, bins)

    def measure(seen: Seen) -> Floats:
        fitted, residual = seen.found.fitted, seen.found.residual
        variance = np.maximum(fitted * (1 - fitted), 0) if fit.spec.is_binary else fitted
        precision = fit.spec.roles.precision(seen.batch)
        squares = product(residual * residual, precision)
        series = np.array([np.ones(len(fitted)), fitted, residual, variance, squares])
        return sum_by(
            bin_of(steady_index(fit, seen.batch, seen.found), edges),
            product(series, product(precision, seen.copies)),
            bins,
        )

    def conclude(sums: Floats, dispersion: float) -> list[Result]:
        scale = dispersion if fit.spec.kind == "poisson" else 1.0
        tenths = sums.reshape(len(sums), _TENTHS, -1).sum(axis=2)
        if np.count_nonzero(tenths[0]) < 3:
            return [skipped(check, "no_curve") for check in ("binned_residuals", "calibration")]
        return [_judge_bins(fit, sums, scale), _judge_tenths(fit, tenths, scale, dispersion)]

    return Probe(measure, conclude)


def _standardised(sums: Floats, scale: float) -> Floats:
    """Each bin's mean residual in standard errors, by the model's variance or a larger one."""
    _, _, residual, variance, squares = sums
    return residual / np.sqrt(np.maximum(np.maximum(variance * scale, squares), 1e-12))


def _judge_bins(fit: Fit, sums: Floats, scale: float) -> Result:
    """At large n bins stray for harmless reasons; how much it matters is calibration's to say."""
    sums = sums[:, sums[0] > 0]
    if fit.spec.kind in ("logit", "probit"):
        sums[-1] = 0  # The model's own variance sets the band, as in the plot.
    gaps = _standardised(sums, scale)
    outside = int((np.abs(gaps) > critical_value(math.inf, LEVEL)).sum())
    chance = float(special.bdtrc(outside - 1, len(gaps), 1 - LEVEL))
    facts = Binned(outside, len(gaps))
    return Result("binned_residuals", verdict(chance, False), facts, outside / len(gaps), chance)


def _judge_tenths(fit: Fit, sums: Floats, scale: float, dispersion: float) -> Result:
    sums = sums[:, sums[0] > 0]
    gaps, (weight, fitted, residual) = _standardised(sums, scale), sums[:3]
    chi_squared, df, worst = float(gaps @ gaps), len(gaps) - 1, int(np.abs(gaps).argmax())
    chance = float(special.chdtrc(df, chi_squared))
    facts = Calibration(fitted[worst] / weight[worst], (fitted + residual)[worst] / weight[worst])
    overall = verdict(chance, Misfit.of(fit, chi_squared, df, dispersion).matters)
    return Result("calibration", overall, facts, np.abs(residual).sum() / weight.sum(), chance)
