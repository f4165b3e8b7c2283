"""Outliers: against the number that chance alone gives, and by what they change."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from betahat.analyse.checks.pilot import Pilot
from betahat.analyse.checks.result import DETECTED, NOT_CHECKED, Probe, Result, Seen, verdict
from betahat.analyse.checks.shifts import Shift, refitted_shift
from betahat.analyse.checks.skew import log_outcome
from betahat.analyse.inference import critical_value
from betahat.analyse.influence import Hat, influence_measure
from betahat.arrays import Floats, Mask
from betahat.design.sample import total
from betahat.estimate.fit import Fit
from betahat.formula.terms import Formula

_CHECK = "outliers"
_LIMIT = 3.0
_FEW = 25
_NARROWING, _TOO_WIDE = 0.08, 1.3
_TIMES_EXPECTED = 3
_OVERDISPERSED = 1.5
# An event is an outlier when its deviance passes the limit, so when its chance is below this.
_SURPRISING = math.exp(-(_LIMIT**2) / 2)


@dataclass(frozen=True)
class Farthest:
    row: int
    studentized: float

    def __add__(self, other: "Farthest") -> "Farthest":
        return max(self, other, key=lambda each: abs(each.studentized))


class Outliers(NamedTuple):
    rows: float
    expected: float
    farthest: Farthest
    is_exact: bool
    narrowing: float = 0.0
    """The share by which the residual standard error would fall without them."""
    shift: Shift | None = None
    is_tail: bool = False
    """They are many, and change little: the errors are simply not normal."""
    formula: Formula | None = None


class _Sums(NamedTuple):
    rows: float
    squares: float
    surprises: float
    farthest: Farthest


def probe(pilot: Pilot, hat: Hat, is_exact: bool) -> Probe:
    is_event = pilot.fit.spec.is_binary

    def measure(seen: Seen) -> _Sums:
        studentized, copies = seen.influence.studentized, seen.copies
        size = np.fmax(np.abs(studentized), 0)  # Leverage 1 leaves no residual to judge.
        far, at = _is_far(studentized), int(size.argmax())
        surprises = 0.0
        if is_event:
            rarer = np.minimum(seen.found.fitted, 1 - seen.found.fitted)
            surprises = total(rarer * (rarer < _SURPRISING), copies)
        times = np.ones(np.count_nonzero(far)) if copies is None else copies[far]
        return _Sums(
            times.sum(),
            total(seen.found.pearson[far] ** 2 / (1 - seen.influence.leverage[far]), times),
            surprises,
            Farthest(int(seen.batch.row[at]), math.copysign(size[at], studentized[at])),
        )

    def conclude(sums: _Sums, dispersion: float) -> list[Result]:
        if pilot.fit.spec.kind == "lpm":
            return [Result(_CHECK, NOT_CHECKED, "two_valued", float(sums.rows))]
        facts, chance = _against_chance(pilot.fit, sums, is_exact)
        matters = False
        if chance < DETECTED:
            facts, matters = _by_consequence(pilot, facts, hat, dispersion)
        return [Result(_CHECK, verdict(chance, matters), facts, facts.rows, chance)]

    return Probe(measure, conclude)


def _is_far(studentized: Floats) -> Mask:
    return np.abs(studentized) > _LIMIT


def _against_chance(fit: Fit, sums: _Sums, is_exact: bool) -> tuple[Outliers, float]:
    count, size, df = float(sums.rows), fit.counts.size, fit.df_resid
    expected = sums.surprises if fit.spec.is_binary else 2 * size * special.stdtr(df - 1, -_LIMIT)
    # The likelihood is no guide to a row of high leverage, so events get some benefit of doubt.
    doubt = 0.1 if fit.spec.is_binary else 0.0
    chance = float(special.pdtrc(count - 1, expected + doubt)) if count else 1.0
    facts = Outliers(count, float(expected), sums.farthest, is_exact)
    if not fit.spec.is_least_squares:
        return facts, chance
    left = max(1 - sums.squares / fit.solution.deviance, 0) * df / max(df - count, 1)
    so_far = 2 * size * float(special.stdtr(df - 1, -abs(sums.farthest.studentized)))
    return facts._replace(narrowing=1 - math.sqrt(left)), min(2 * chance, 2 * so_far, 1.0)


def _by_consequence(
    pilot: Pilot, facts: Outliers, hat: Hat, dispersion: float
) -> tuple[Outliers, bool]:
    """A few rows must not set the errors. Many are a tail, which harms only if it distorts."""
    measure = influence_measure(pilot.fit, hat)
    shift = refitted_shift(pilot, lambda batch: ~_is_far(measure(batch).studentized), dispersion)
    distorts = shift is not None and shift.is_gross
    if pilot.fit.spec.is_least_squares:
        are_felt = facts.narrowing >= _NARROWING
        distorts = distorts or _excess_width(pilot, facts.rows) >= _TOO_WIDE
        if are_felt:
            facts = facts._replace(formula=log_outcome(pilot, _has_light_tails))
    else:
        # Overdispersed counts have many large residuals, and a check of their own.
        are_felt = facts.rows >= _TIMES_EXPECTED * facts.expected and dispersion < _OVERDISPERSED
    is_tail = facts.rows > _FEW and not distorts
    return facts._replace(shift=shift, is_tail=is_tail), are_felt and not is_tail


def _excess_width(pilot: Pilot, outliers: float) -> float:
    """A 95% prediction interval, over the width that holds 95% of the rows.

    Where outliers are so common that it would reach them, the level is lowered.
    """
    fit, sizes = pilot.fit, np.abs(pilot.found.pearson)
    level = min(0.95, 0.98 - outliers / fit.counts.size)
    offered = critical_value(fit.df_resid, level) * np.sqrt(fit.solution.deviance / fit.counts.size)
    return float(offered / np.quantile(sizes, level))


def _has_light_tails(pilot: Pilot) -> bool:
    squares = pilot.found.pearson**2
    near = squares[squares <= _LIMIT**2 * squares.mean()]
    return bool(near.mean() > (1 - _NARROWING / 2) ** 2 * squares.mean())
