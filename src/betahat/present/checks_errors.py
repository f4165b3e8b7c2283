"""Findings and remedies about errors and intervals: correlation, variance and dispersion."""

import math

from betahat.analyse.checks.binned import Coverage
from betahat.analyse.checks.correlation import OverTime, WithinGroups
from betahat.analyse.checks.other_errors import Gap
from betahat.analyse.checks.result import NOT_DETECTED
from betahat.analyse.checks.spread import Spread
from betahat.errors import counted, listed
from betahat.present.checks_phrases import About, Words, literal, pasteable
from betahat.present.checks_shape import shape_remedy
from betahat.present.numbers import number

_UNIT_ROOT = 0.9


def correlation(about: About, found: OverTime | WithinGroups, verdict: str) -> Words:
    if isinstance(found, OverTime):
        return _over_time(about, found)
    return _within_groups(about, found, verdict)


def _over_time(about: About, found: OverTime) -> Words:
    spec, gap = about.fit.spec, found.gap
    finding = f"Each residual has correlation {found.correlation:.2f} with the one before."
    if gap is None:
        return finding, None
    remedy = f'Use se="HAC", lags={found.lags}.'
    if found.correlation > _UNIT_ROOT:
        remedy += " With so much persistence, also fit the changes from one time to the next."
    if spec.se == "HAC":
        own = f"The model's errors allow for it: they are {_gap(about, gap)} than classical ones."
        return f"{finding} {_as(own)}", remedy if found.lags > (
            about.fit.errors.lags or 0
        ) else None
    if spec.se == "clustered":
        return f"{finding} Clustered errors allow for it within each cluster.", None
    return f"{finding} Errors that allow for it are {_gap(about, gap)}.", remedy


def _within_groups(about: About, found: WithinGroups, verdict: str) -> Words:
    clusters = about.fit.spec.roles.cluster
    name = listed(map(about.name, clusters or [found.name]))
    sizes = _as(f"errors clustered by {name} are {_gap(about, found.gap)} than robust ones.")
    if verdict == NOT_DETECTED:
        return f"Within chance for {counted(found.groups, 'group')}: at most, {sizes}", None
    if clusters:
        return (
            f"Residuals go together within groups, and the model allows for it: {sizes}",
            None,
        )
    return f"Residuals go together within groups: {sizes}", f"Use cluster={literal(found.name)}."


def unequal_variance(about: About, spread: Spread, verdict: str) -> Words:
    if spread.gap is None:
        return "The spread of the residuals shows no pattern.", None
    uneven = spread.uneven
    along = "the fitted values" if uneven.along is None else about.name(uneven.along)
    finding = (
        f"Across {along}, residuals are {uneven.ratio:,.1f} times as large at their widest as "
        f"at their narrowest. Robust errors are {_gap(about, spread.gap)}."
    )
    if about.fit.spec.se != "classical":
        return f"{finding} The model's errors already allow for it.", None
    evener = _evener(spread)
    return finding, f'Use se="{spread.se}".' + (f" To even the spread, {evener}." if evener else "")


def coverage(about: About, found: Coverage, verdict: str) -> Words:
    shares = listed((f"{share:.0%}" for share in found.shares), last="and")
    finding = f"From low fitted values to high, 95% prediction intervals cover {shares} of rows."
    facts = {type(result.facts): result.facts for result in about.results}
    if evener := Spread in facts and _evener(facts[Spread]):
        return finding, f"Robust errors do not mend intervals. For those, {evener}."
    return finding, shape_remedy(about) or (
        "Robust errors do not mend intervals. For those, give weights= a column of 1/variance."
    )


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


def _as(comparison: str) -> str:
    """'Twice as large as', but '20% larger than'."""
    head, _, tail = comparison.rpartition(" than ")
    return f"{head} as {tail}" if " times as large " in head else comparison


def _evener(spread: Spread) -> str | None:
    if spread.formula:
        return f"fit {pasteable(spread.formula)}"
    if spread.weight:
        name, power = spread.weight
        return f'add the column w = data[{literal(name)}] ** {power:.1f} and use weights="w"'
    return None
