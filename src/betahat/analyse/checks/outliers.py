"""Outliers, against the number that chance alone gives."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from betahat.analyse.checks.pilot import Pilot
from betahat.analyse.checks.result import NOT_CHECKED, Probe, Result, Seen, verdict
from betahat.analyse.checks.skew import log_outcome
from betahat.design.sample import total
from betahat.formula.terms import Formula

_CHECK = "outliers"
LIMIT = 3.0
_MATTERS = 0.08
_TIMES_EXPECTED = 3
_OVERDISPERSED = 1.5
# An event is an outlier when its deviance passes the limit, so when its chance is below this.
_SURPRISING = math.exp(-(LIMIT**2) / 2)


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
    narrowing: float
    """The share by which the residual standard error would fall without them."""
    is_exact: bool
    formula: Formula | None = None


class _Sums(NamedTuple):
    rows: float
    squares: float
    surprises: float
    farthest: Farthest


def probe(pilot: Pilot, is_exact: bool) -> Probe:
    is_event = pilot.fit.spec.is_binary

    def measure(seen: Seen) -> _Sums:
        studentized, copies = seen.influence.studentized, seen.copies
        size = np.fmax(np.abs(studentized), 0)  # Leverage 1 leaves no residual to judge.
        far, at = size > LIMIT, int(size.argmax())
        surprises = 0.0
        if is_event:
            rarer = np.minimum(seen.found.fitted, 1 - seen.found.fitted)
            surprises = total(rarer * (rarer < _SURPRISING), copies)
        times = np.ones(np.count_nonzero(far)) if copies is None else copies[far]
        signed = math.copysign(size[at], studentized[at])
        return _Sums(
            times.sum(),
            total(seen.found.pearson[far] ** 2 / (1 - seen.influence.leverage[far]), times),
            surprises,
            Farthest(int(seen.batch.row[at]), signed),
        )

    return Probe(measure, lambda sums, dispersion: [_judge(pilot, sums, dispersion, is_exact)])


def _judge(pilot: Pilot, sums: _Sums, dispersion: float, is_exact: bool) -> Result:
    fit, count, farthest = pilot.fit, float(sums.rows), sums.farthest
    spec, size, df = fit.spec, fit.counts.size, fit.df_resid - 1
    if spec.kind == "lpm":
        return Result(_CHECK, NOT_CHECKED, "two_valued", count)
    expected = sums.surprises if spec.is_binary else 2 * size * special.stdtr(df, -LIMIT)
    # The likelihood is no guide to a row of high leverage, so events get some benefit of doubt.
    chance = float(special.pdtrc(count - 1, expected + spec.is_binary / 10)) if count else 1.0
    facts = Outliers(count, float(expected), farthest, 0.0, is_exact)
    if spec.is_least_squares:
        left = max(1 - sums.squares / fit.solution.deviance, 0) * (df + 1) / max(df + 1 - count, 1)
        facts = facts._replace(narrowing=1 - math.sqrt(left))
        alone = 2 * size * float(special.stdtr(df, -abs(farthest.studentized)))
        chance, matters = min(2 * chance, 2 * alone, 1.0), facts.narrowing >= _MATTERS
        if chance < 1 and matters:
            facts = facts._replace(formula=log_outcome(pilot, _has_light_tails))
    else:
        # Overdispersed counts have many large residuals, and a check of their own.
        matters = count >= _TIMES_EXPECTED * expected and dispersion < _OVERDISPERSED
    return Result(_CHECK, verdict(chance, matters), facts, count, chance)


def _has_light_tails(pilot: Pilot) -> bool:
    squares = pilot.found.pearson**2
    near = squares[squares <= LIMIT**2 * squares.mean()]
    return bool(near.mean() > (1 - _MATTERS / 2) ** 2 * squares.mean())
