"""Unequal variance: what it goes with, and what it does to errors and to prediction intervals."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from betahat.analyse.checks.other_errors import Gap, errors_as, widest_gap
from betahat.analyse.checks.pilot import Pilot, bin_of, cuts, has_small_groups
from betahat.analyse.checks.result import (
    CONVINCING,
    DETECTED,
    PROBLEM,
    Probe,
    Result,
    Seen,
    skipped,
    verdict,
)
from betahat.analyse.checks.skew import log_outcome
from betahat.arrays import Floats, Ints
from betahat.design.sample import total
from betahat.errors import BetahatError
from betahat.estimate.fit import Errors, Fit, classical
from betahat.formula.syntax import Expression, Name
from betahat.formula.terms import Formula
from betahat.linalg.block import product
from betahat.linalg.groups import sum_by

_CHECK = "unequal_variance"
_BINS = 5
_UNEVEN = 2.0
_FEWEST_IN_BIN = 5
_WIDEST_WEIGHTS = 30  # In powers of two.


class Unevenness(NamedTuple):
    along: Expression | None
    """A variable, or with `None` the fitted values."""
    ratio: float
    """The typical residual in the widest fifth (or level), over that in the narrowest."""
    chance: float
    evidence: float

    @property
    def matters(self) -> bool:
        return self.chance < CONVINCING and self.ratio >= _UNEVEN

    @property
    def is_slight(self) -> bool:
        return self.chance >= DETECTED or self.ratio < math.sqrt(_UNEVEN)


class Weight(NamedTuple):
    """One that evens the spread: x to the power `rate`, or 2 to `rate` times (x - `origin`)."""

    name: str
    rate: float
    origin: float | None = None


class Spread(NamedTuple):
    uneven: Unevenness
    gap: Gap | None = None
    se: str = ""
    formula: Formula | None = None
    """With the outcome logged, if that evens the spread."""
    weight: Weight | None = None


def probe(pilot: Pilot) -> Probe:
    fit = pilot.fit
    if not fit.spec.is_least_squares or not fit.design.terms:
        reason: Any = "no_terms" if fit.spec.is_least_squares else "variance_follows_mean"
        return Probe(lambda _: None, lambda *_: [skipped(_CHECK, reason)])
    mean, basis = fit.solution.deviance / fit.counts.size, fit.solution.span.basis

    def measure(seen: Seen) -> tuple[float, Floats, Any]:
        excess = seen.found.pearson * seen.found.pearson / mean - 1
        block = seen.found.block.rebased(basis)
        return (
            total(excess * excess, seen.copies),
            block.transposed_times(product(excess, seen.copies)),
            block.gram(seen.copies) if fit.spec.roles.weights else None,
        )

    return Probe(measure, lambda sums, _: [_judge(pilot, *_breusch_pagan(fit, *sums))])


def _breusch_pagan(fit: Fit, squares: float, along: Floats, gram: Any) -> tuple[float, float]:
    """Koenker's form: n R² of the squared (weighted) residuals on the model's columns."""
    span = fit.solution.span
    if gram is not None:
        span = span.reweighted(gram.matrix()) or span
    df = max(span.rank if fit.design.formula.absorbed else span.rank - 1, 1)
    if squares < 1e-20 * fit.counts.size:
        return 0.0, 1.0
    statistic = fit.counts.size * float(np.sum((along @ span.whitener) ** 2)) / squares
    return statistic, float(special.chdtrc(df, statistic))


def _judge(pilot: Pilot, statistic: float, p_value: float) -> Result:
    fit, uneven = pilot.fit, _unevenness(pilot, pilot.found.pearson)
    # Residuals in small groups mirror each other. The power acts about as if χ² were scaled down.
    chance = min(p_value**pilot.freedom if has_small_groups(fit) else p_value, uneven.chance)
    if chance >= DETECTED:
        return Result(_CHECK, verdict(chance, False), Spread(uneven), statistic, p_value)
    se, robust = _robust(fit)
    gap = widest_gap(pilot, classical(fit.spec, fit.counts, fit.solution), robust)
    has_intervals = fit.spec.kind == "ols"
    matters = fit.spec.se == "classical" and (gap.matters or (has_intervals and uneven.matters))
    facts, overall = Spread(uneven, gap, se), verdict(chance, matters)
    if has_intervals and (overall == PROBLEM or not uneven.is_slight):
        facts = facts._replace(formula=log_outcome(pilot, _is_even), weight=_weight(pilot, uneven))
    return Result(_CHECK, overall, facts, statistic, p_value)


def _robust(fit: Fit) -> tuple[str, Errors]:
    """HC3 where it exists; the model's own if those are already robust."""
    if fit.spec.se.startswith("HC"):
        return fit.spec.se, fit.errors
    try:
        return "HC3", errors_as(fit, "HC3")
    except BetahatError:
        return "HC1", errors_as(fit, "HC1")


def _unevenness(pilot: Pilot, residual: Floats) -> Unevenness:
    """Levene's test across fifths of each variable, which sees U shapes as well as funnels."""
    design, size = pilot.fit.design, np.abs(residual)
    groupings: dict[Expression | None, Ints] = {
        node: design.codes(node, pilot.batch) for node in pilot.factors
    }
    series = {node: pilot.values(node) for node in pilot.numerics} | {None: pilot.index}
    groupings |= {node: _fifths(values) for node, values in series.items()}
    counted = np.array([np.ones(len(size)), size, size * size])
    found = [_levene(node, codes, counted, pilot.freedom) for node, codes in groupings.items()]
    # A named variable is more use than the fitted values, unless they explain clearly more.
    best = max(found, key=lambda each: each.evidence / (1.25 if each.along is None else 1))
    return best._replace(chance=min(best.chance * len(found), 1.0))


def _fifths(values: Floats) -> Ints:
    # The lowest value gets past no edge, so that a dummy's zeros stay apart from its ones.
    return bin_of(values, np.maximum(cuts(values, _BINS), np.nextafter(values.min(), np.inf)))


def _levene(along: Expression | None, codes: Ints, counted: Floats, freedom: float) -> Unevenness:
    sums = sum_by(codes, counted, codes.max() + 1)
    counts, sizes, squares = sums[:, sums[0] >= _FEWEST_IN_BIN]
    if len(counts) < 2:
        return Unevenness(along, 1.0, 1.0, 0.0)
    means, df = sizes / counts, (len(counts) - 1, counts.sum() - len(counts))
    between = counts @ (means - sizes.sum() / counts.sum()) ** 2
    if between <= 1e-20 * squares.sum():
        return Unevenness(along, 1.0, 1.0, 0.0)
    within = max(squares.sum() - means @ sizes, 1e-12 * between) / (df[1] * freedom)
    ratio = means.max() / max(means.min(), 1e-6 * means.max())
    chance = special.fdtrc(*df, between / df[0] / within)
    return Unevenness(along, float(ratio), float(chance), float(between / within - df[0]))


def _is_even(pilot: Pilot, weight: Floats | float = 1.0) -> bool:
    return _unevenness(pilot, pilot.found.pearson * np.sqrt(weight)).is_slight


def _weight(pilot: Pilot, uneven: Unevenness) -> Weight | None:
    """From the slope of the log of the residuals' size, if weighting by it does even them."""
    node, design, residual = uneven.along, pilot.fit.design, pilot.found.pearson
    if (
        pilot.fit.spec.roles.weights
        or not isinstance(node, Name)
        or design.kinds[node.name] != "number"
    ):
        return None
    values, size = pilot.values(node), np.abs(residual)
    log_weights = -2 * np.log2(size + 0.001 * size.mean())
    scales: list[tuple[Floats, float | None]] = [(values, design.extents[node.name].origin)]
    if pilot.is_positive(node):
        scales.insert(0, (np.log2(values), None))
    for series, origin in scales:
        centred = series - series.mean()
        slope = centred @ log_weights / (centred @ centred)
        rate = round(2 * slope) / 2 if origin is None else float(f"{slope:.2g}")
        is_sane = 0 < np.abs(rate * centred).max() < _WIDEST_WEIGHTS
        if is_sane and _is_even(pilot, np.exp2(rate * centred)):
            return Weight(node.name, rate, origin)
    return None
