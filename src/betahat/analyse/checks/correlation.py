"""Correlated errors: from one time to the next, or within the groups of a panel."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from betahat.analyse.checks.other_errors import Gap, errors_as, widest_gap
from betahat.analyse.checks.pilot import Pilot
from betahat.analyse.checks.result import DETECTED, Result, skipped, verdict
from betahat.analyse.influence import residuals
from betahat.arrays import Floats
from betahat.design.rows import Rows
from betahat.design.types import column_behind
from betahat.estimate.fit import classical

_CHECK = "correlated_errors"
_FEWEST_GROUPS = 10
_MOST_LAGS = 500


class OverTime(NamedTuple):
    correlation: float
    gap: Gap | None = None
    lags: int = 0
    """Enough for this much persistence."""


class WithinGroups(NamedTuple):
    name: str
    groups: int
    gap: Gap
    """Clustered errors against classical ones."""


@dataclass(frozen=True)
class _Run:
    """Residuals over a stretch of time: its two ends, their squares, and their squared steps."""

    first: float
    last: float
    squares: float
    steps: float

    @classmethod
    def of(cls, values: Floats) -> "_Run":
        steps = np.diff(values)
        return cls(values[0], values[-1], np.dot(values, values), np.dot(steps, steps))

    def __add__(self, later: "_Run") -> "_Run":
        steps = self.steps + later.steps + (later.first - self.last) ** 2
        return _Run(self.first, later.last, self.squares + later.squares, steps)


def correlated_errors(pilot: Pilot) -> Result:
    fit = pilot.fit
    roles = fit.spec.roles
    ordered = fit.sample.in_time_order() if roles.time else None
    if ordered is not None:
        return _over_time(pilot, ordered)
    units = roles.cluster or [
        name
        for term in fit.design.formula.absorbed
        if len(term.parts) == 1 and (name := column_behind(term.parts[0])) not in (None, roles.time)
    ]
    if not units:
        return skipped(_CHECK, "repeated_time" if roles.time else "no_time")
    return _within_groups(
        pilot, max(map(str, units), key=lambda name: len(fit.sample.levels[name]))
    )


def _over_time(pilot: Pilot, ordered: Rows) -> Result:
    fit, size = pilot.fit, pilot.fit.counts.size
    run = ordered.sweep(lambda batch: _Run.of(residuals(fit, batch).pearson))
    statistic = float(run.steps / run.squares)
    correlation = 1 - statistic / 2
    chance = 2 * float(special.ndtr(-abs(correlation) * math.sqrt(size)))
    if chance >= DETECTED:
        return Result(_CHECK, verdict(chance, False), OverTime(correlation), statistic, chance)
    lags = _enough_lags(correlation, size)
    if fit.spec.se == "HAC":
        gap = widest_gap(pilot, classical(fit.spec, fit.counts, fit.solution), fit.errors)
    else:
        gap = widest_gap(pilot, fit.errors, errors_as(fit, "HAC", lags=lags))
    matters = gap.matters and fit.spec.se not in ("HAC", "clustered")
    facts = OverTime(correlation, gap, lags)
    return Result(_CHECK, verdict(chance, matters), facts, statistic, chance)


def _enough_lags(correlation: float, size: float) -> int:
    """Andrews' (1991) rule for the Bartlett kernel and first-order autocorrelation."""
    persistence = 2 * correlation / max(1 - correlation**2, 1e-6)
    return math.ceil(min(1.1447 * (persistence**2 * size) ** (1 / 3), size / 4, _MOST_LAGS))


def _within_groups(pilot: Pilot, name: str) -> Result:
    """Clustered errors against robust ones: they differ by the correlation, and by chance."""
    fit = pilot.fit
    is_clustered = fit.spec.se == "clustered"
    groups = min(fit.errors.clusters) if is_clustered else len(fit.sample.levels[name])
    if groups < _FEWEST_GROUPS:
        return skipped(_CHECK, "few_groups")
    clustered = fit.errors if is_clustered else errors_as(fit, "clustered", name)
    excess = widest_gap(pilot, errors_as(fit, "HC1"), clustered, only_larger=True)
    df = (groups - 1) / 2  # Halved, for groups of unequal size and influence.
    chance = min(float(special.chdtrc(df, df * excess.ratio**2)) * excess.compared, 1.0)
    gap = widest_gap(
        pilot, classical(fit.spec, fit.counts, fit.solution), clustered, only_larger=True
    )
    matters = not is_clustered and widest_gap(pilot, fit.errors, clustered).matters
    return Result(_CHECK, verdict(chance, matters), WithinGroups(name, groups, gap), None, chance)
