"""Findings and remedies about errors and intervals: correlation, variance and dispersion."""

import math

from betahat.analyse.checks.binned import Coverage
from betahat.analyse.checks.correlation import OverTime, WithinGroups
from betahat.analyse.checks.other_errors import Gap
from betahat.analyse.checks.result import DETECTED, MINOR, NOT_DETECTED, PROBLEM
from betahat.analyse.checks.spread import Spread
from betahat.errors import counted, listed
from betahat.present.checks.phrases import About, Words, literal, pasteable
from betahat.present.checks.shape import GROSS_MISFIT, shape_remedy
from betahat.present.numbers import number

_UNIT_ROOT = 0.9


def correlation(about: About, found: OverTime | WithinGroups, verdict: str) -> Words:
    if isinstance(found, OverTime):
        return _over_time(about, found)
    return _within_groups(about, found, verdict)


def _over_time(about: About, found: OverTime) -> Words:
    se, gap = about.fit.spec.se, found.gap
    finding = f"Each residual has correlation {found.correlation:.2f} with the one before."
    if gap is None:
        return finding, None
    if se == "clustered":
        return f"{finding} Clustered errors allow for it within each cluster.", None
    remedy = f"Use {_option(found)}."
    if found.correlation > _UNIT_ROOT:
        remedy += " With so much persistence, also fit the changes from one time to the next."
    if se != "HAC":
        return f"{finding} Errors that allow for it are {_gap(about, gap)}.", remedy
    finding += f" The model allows for it, which makes errors {_gap(about, gap)}."
    return finding, remedy if found.lags > (about.fit.errors.lags or 0) else None


def _within_groups(about: About, found: WithinGroups, verdict: str) -> Words:
    clusters = about.fit.spec.roles.cluster
    name = listed(map(about.name, clusters or [found.name]))
    if verdict == NOT_DETECTED:
        return f"Within the {counted(found.groups, 'group')} of {name}, no correlation shows.", None
    finding, gap = f"Residuals go together within {name}.", _gap(about, found.gap)
    if clusters:
        return f"{finding} The model allows for it, which makes errors {gap}.", None
    return (
        f"{finding} Against classical errors, clustered ones are {gap}.",
        f"Use {_option(found)}.",
    )


def _option(found: OverTime | WithinGroups) -> str:
    if isinstance(found, OverTime):
        return f'se="HAC", lags={found.lags}'
    return f"cluster={literal(found.name)}"


def unequal_variance(about: About, spread: Spread, verdict: str) -> Words:
    if spread.gap is None:
        return "The spread of the residuals shows no pattern.", None
    uneven = spread.uneven
    along = "the fitted values" if uneven.along is None else about.name(uneven.along)
    finding = (
        f"Across {along}, residuals are {uneven.ratio:,.1f} times as large at their widest as "
        f"at their narrowest. Robust errors are {_gap(about, spread.gap)}."
    )
    if (about.result("unequal_variance").p_value or 0) >= DETECTED:
        finding += " Breusch–Pagan, which looks for a straight trend, does not show it."
    if about.fit.spec.se != "classical":
        return f"{finding} The model's errors already allow for it.", None
    # Errors that allow for correlation allow for this too.
    correlated = about.result("correlated_errors")
    is_both = correlated.verdict in (PROBLEM, MINOR)
    remedy = f"Use {_option(correlated.facts) if is_both else f'se={literal(spread.se)}'}."
    evener = _evener(spread)
    return finding, f"{remedy} To even the spread, {evener}." if evener else remedy


def coverage(about: About, found: Coverage, verdict: str) -> Words:
    shares = listed(f"{share:.0%}" for share in found.shares)
    finding = f"From low fitted values to high, 95% prediction intervals cover {shares} of rows."
    spread = about.result("unequal_variance").facts
    evener = _evener(spread) if isinstance(spread, Spread) else None
    if not evener and (cure := shape_remedy(about, GROSS_MISFIT)):
        return finding, cure
    way_out = evener or "give weights= a column of 1/variance"
    return finding, f"Robust errors do not mend intervals. For those, {way_out}."


def overdispersion(about: About, dispersion: float, verdict: str) -> Words:
    finding = f"The outcome varies {number(dispersion, 3)} times as much as a Poisson count would."
    if verdict == NOT_DETECTED:
        return finding, None
    if about.fit.spec.se != "classical":
        return f"{finding} The model's errors already allow for it.", None
    wanted = f"Errors should be about {number(math.sqrt(dispersion), 2)} times their size."
    return f"{finding} {wanted}", 'Use se="HC1".'


def _gap(about: About, gap: Gap) -> str:
    """'38% larger for TV'."""
    names = about.fit.design.names
    whose = "the mean fitted value" if gap.column is None else about.name(names[gap.column])
    if gap.ratio >= 2:
        return f"{gap.ratio:,.1f} times as large for {whose}"
    return f"{abs(gap.ratio - 1):.0%} {'larger' if gap.ratio > 1 else 'smaller'} for {whose}"


def _evener(spread: Spread) -> str | None:
    if spread.formula:
        return f"fit {pasteable(spread.formula)}"
    if (weight := spread.weight) is None:
        return None
    values = f"data[{literal(weight.name)}]"
    if weight.origin is None:
        column = f"{values} ** {weight.rate:.1f}"
    else:
        moved = f"({values} - {weight.origin:.15g})" if weight.origin else values
        column = f"2 ** ({weight.rate:g} * {moved})"
    return f'add the column w = {column} and use weights="w"'
