"""Findings and remedies about the formula: curves, the link, logs and collinear terms."""

import math

from betahat.analyse.checks.binned import Binned, Calibration
from betahat.analyse.checks.collinearity import Collinearity
from betahat.analyse.checks.curvature import Curve, Link, Misfit
from betahat.analyse.checks.result import NOT_DETECTED, PROBLEM
from betahat.analyse.checks.skew import Skew
from betahat.errors import listed
from betahat.formula.syntax import Expression
from betahat.present.checks.phrases import About, Words, literal, pasteable
from betahat.present.numbers import number

GROSS_MISFIT = 0.4


def nonlinearity(about: About, curve: Curve, verdict: str) -> Words:
    if verdict == NOT_DETECTED:
        return "No curve or interaction shows in the residuals.", None
    culprits = curve.culprits[:3]
    curved = [parts[0] for parts in culprits if len(parts) == 1]
    pairs = [parts for parts in culprits if len(parts) == 2]
    sentences = [_interaction(about, *pairs[0])] if pairs else []
    if curved or not pairs:
        names = listed(map(about.name, curved)) or "the fitted values"
        sentences.append(f"The residuals curve with {names}.")
        if culprits and len(culprits[0]) == 1:
            sentences.reverse()  # The clearest comes first.
    sentences.append(f"Fitted values are typically off by {_misfit(about, curve.misfit)}.")
    if verdict == PROBLEM:
        return " ".join(sentences), _curve_remedy(curve)
    along = f", x={literal(curved[0].names[0])}" if curved and curved[0].names else ""
    return " ".join(sentences), f'It changes little. To see it: m.plot("residuals"{along}).'


def link_function(about: About, link: Link, verdict: str) -> Words:
    if verdict == NOT_DETECTED:
        return "The residuals do not curve with the linear index.", None
    finding = f"The residuals curve with the linear index, by {_misfit(about, link.misfit)}."
    if link.curve.culprits:
        return f"{finding} The non-linearity found in the variables may account for it.", None
    other = {"logit": "probit", "probit": "logit"}.get(about.fit.spec.kind)
    compare = f" Compare with bh.{other} by bh.evaluate." if other else ""
    return finding, _curve_remedy(link.curve) + compare if verdict == PROBLEM else None


def calibration(about: About, found: Calibration, verdict: str) -> Words:
    shown = [f"{value:.1%}" if about.fit.spec.is_binary else number(value, 3) for value in found]
    finding = (
        f"In the tenth of rows that fits worst, the model expects {shown[0]} and the data show "
        f"{shown[1]}."
    )
    if about.fit.spec.kind == "lpm":
        formula = about.fit.spec.formula
        if len(formula.absorbed) < 2:
            logit = "clogit" if formula.absorbed else "logit"
            return finding, f"Use bh.{logit}({pasteable(formula)}, data)."
    return finding, shape_remedy(about) or 'See where the gap lies: m.plot("residuals").'


def binned(about: About, found: Binned, verdict: str) -> Words:
    finding = (
        f"In {found.outside} of {found.bins} bins of fitted values the mean residual is "
        f"outside its 95% band, where chance gives {found.bins / 20:.1f}."
    )
    return finding, shape_remedy(about)


def skew(about: About, found: Skew, verdict: str) -> Words:
    if not found.variables:
        return "No positive variable has a long right tail that a log would cure.", None
    names = listed(f"{about.name(node)} ({skew:.1f})" for node, skew in found.variables.items())
    finding = f"Positive and skewed to the right: {names}. A log often suits such a variable."
    return finding, f"Compare with {pasteable(found.formula)} by bh.evaluate."


def collinearity(about: About, found: Collinearity, verdict: str) -> Words:
    name = about.name(found.term.label)
    finding = f"The highest variance inflation is {found.vif:,.1f}, for {name}."
    if found.partners:
        partners = (about.name(t.label) if t else "the group means" for t in found.partners)
        finding = (
            f"{name} goes with {listed(partners)} "
            f"(VIF {found.vif:,.1f}): its error is {math.sqrt(found.vif):,.1f} times what it "
            "would be if they were unrelated. Predictions do not suffer."
        )
    if found.aliased:
        names = listed(about.name(term.label) for term in found.aliased)
        others = "terms and absorbed effects" if about.fit.spec.formula.absorbed else "terms"
        finding = f"The other {others} fix {names} exactly, which leaves no estimate. {finding}"
    if verdict != PROBLEM:
        return finding, None
    remedy = f"Fit {pasteable(found.formula)}" if found.formula else "Choose terms by m.select()"
    if found.inflated and any(found.partners):
        together = literal([term.label for term in (found.term, *found.partners) if term])
        remedy += f", or keep them all and test them together: m.test({together})"
    return finding, f"{remedy}."


def shape_remedy(about: About, least: float = 0) -> str | None:
    """The cure for non-linearity, if that is at least this share of the residual spread."""
    curve = about.result("nonlinearity").facts
    applies = isinstance(curve, Curve) and curve.formula and curve.misfit.of_noise >= least
    return _curve_remedy(curve) if applies else None


def _misfit(about: About, misfit: Misfit) -> str:
    if about.fit.spec.kind == "ols" and not about.fit.spec.roles.weights:
        size = number(misfit.of_noise * math.sqrt(about.fit.dispersion), 2)
        return f"{size}, or {misfit.of_noise:.0%} of the residual standard error"
    return f"{misfit.of_noise:.0%} of the residual spread"


def _curve_remedy(curve: Curve) -> str:
    if curve.formula is None:
        return 'No square, log, spline or interaction helps. Look at m.plot("residuals").'
    again = "" if curve.cures else ", and check again: some of the curve remains"
    return f"Fit {pasteable(curve.formula)}{again}."


def _interaction(about: About, first: Expression, second: Expression) -> str:
    what = "gap between levels of" if first.text in about.fit.design.levels else "slope for"
    return f"The {what} {about.name(first)} differs with {about.name(second)}."
