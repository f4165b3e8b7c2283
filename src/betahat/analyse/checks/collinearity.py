"""Collinearity: which terms go together, leaving aside what centring would remove."""

import math
from typing import NamedTuple

import numpy as np

from betahat.analyse.checks import formulas
from betahat.analyse.checks.result import MINOR, NOT_DETECTED, PROBLEM, Result, skipped
from betahat.analyse.inference import lengths
from betahat.analyse.vif import Geometry
from betahat.estimate.fit import Fit
from betahat.formula.syntax import Chain
from betahat.formula.terms import Formula, Term
from betahat.linalg.triangular import inverse

_NOTABLE, _MATTERS = 5.0, 10.0
_PRECISE = 20
_PARTNER = 0.3
_MOST_DROPPED = 25


class Collinearity(NamedTuple):
    term: Term
    vif: float
    partners: list[Term | None]
    """`None` stands for the group means of correlated random effects."""
    inflated: bool
    aliased: list[Term]
    """Terms with no estimate at all."""
    formula: Formula | None = None


def collinearity(fit: Fit) -> Result:
    geometry, terms = _centred(fit), fit.design.formula.terms
    inflation = _inflation(geometry)
    if not inflation:
        return skipped("collinearity", "no_terms")
    aliased = [
        term.term
        for term in fit.design.terms
        if term.columns
        and fit.solution.separation is None
        and not fit.solution.span.kept[term.columns].any()
    ]
    precision = _precision(fit)
    blurred = _blurred(inflation, precision)
    worst = max(blurred or inflation, key=lambda place: round(inflation[place], 6))
    highest = max(inflation.values())
    partners = _partners(geometry, worst) if highest >= _NOTABLE else []
    facts = Collinearity(
        terms[worst],
        inflation[worst],
        [terms[place] if place >= 0 else None for place in partners],
        bool(blurred),
        aliased,
    )
    if blurred or aliased:
        facts = facts._replace(formula=_thinned(fit, geometry, aliased, precision))
        return Result("collinearity", PROBLEM, facts, highest)
    return Result("collinearity", MINOR if highest >= _NOTABLE else NOT_DETECTED, facts, highest)


def _centred(fit: Fit) -> Geometry:
    """Each power and product less its projection on the simpler terms that it is made from.

    That is centring at its best, and no origin or base level changes it.
    """
    geometry, design = Geometry.of(fit), fit.design
    full = next((i for i, term in enumerate(design.terms) if not term.numerics), None)
    if not design.formula.intercept and full is not None and len(levels := geometry.columns(full)):
        # This factor's columns add up to the intercept that the formula leaves out.
        constant = geometry.vectors[:, levels].sum(axis=1)
        along = np.outer(constant, constant @ geometry.vectors) / (constant @ constant)
        geometry = Geometry(geometry.vectors - along, geometry.owners).without(levels[:1])
    vectors, terms = geometry.vectors.copy(), design.formula.terms
    for place, simpler in _ingredients(terms).items():
        own, base = geometry.columns(place), vectors[:, np.isin(geometry.owners, simpler)]
        basis = np.linalg.qr(base)[0]
        vectors[:, own] -= basis @ (basis.T @ vectors[:, own])
    return geometry.holding(vectors)


def _ingredients(terms: tuple[Term, ...]) -> dict[int, list[int]]:
    """For each term that has them, the simpler terms in the same variables."""
    found: dict[int, list[int]] = {}
    by_name: dict[str, list[int]] = {}
    for place in sorted(range(len(terms)), key=lambda i: (len(terms[i].names), len(terms[i].text))):
        term = terms[place]
        is_product = len(term.parts) > 1 or any(
            isinstance(node, Chain) and "*" in node.operators for node in term.parts[0].walk()
        )
        related = {other for name in term.names for other in by_name.get(name, ())}
        simpler = [other for other in sorted(related) if set(terms[other].names) <= set(term.names)]
        if simpler and (is_product or len(term.names) == 1):
            found[place] = simpler
        for name in term.names:
            by_name.setdefault(name, []).append(place)
    return found


def _inflation(geometry: Geometry) -> dict[int, float]:
    """Each term's generalised VIF for one column, so that terms of any width compare."""
    return {
        place: math.exp(log / len(geometry.columns(place)))
        for place, log in geometry.log_inflation().items()
    }


def _precision(fit: Fit) -> list[float]:
    """Each term's least estimate, in standard errors."""
    errors = lengths(fit.errors.root)
    ratios = np.abs(fit.solution.beta) / np.maximum(errors, 1e-150)
    return [float(ratios[term.columns].min(initial=np.inf)) for term in fit.design.terms]


def _blurred(inflation: dict[int, float], precision: list[float]) -> list[int]:
    """Inflation does no harm to an estimate that is still known to within a tenth."""
    return [i for i, vif in inflation.items() if vif >= _MATTERS and precision[i] < _PRECISE]


def _partners(geometry: Geometry, place: int) -> list[int]:
    """The terms that do most to predict this one."""
    duals, own = inverse(geometry.vectors), geometry.columns(place)
    weights = duals @ np.linalg.pinv(duals[own])
    sizes = {
        other: float(np.linalg.norm(geometry.vectors[:, at] @ weights[at]))
        for other in np.unique(geometry.owners).tolist()
        if other != place and len(at := geometry.columns(other))
    }
    ranked = sorted(sizes, key=lambda other: -sizes[other])
    return [other for other in ranked if sizes[other] >= _PARTNER * sizes[ranked[0]]]


def _thinned(
    fit: Fit, geometry: Geometry, aliased: list[Term], precision: list[float]
) -> Formula | None:
    """The formula without its least clear inflated terms, and what is built on them."""
    terms, dropped = fit.design.formula.terms, set(aliased)
    ingredients = _ingredients(terms)
    for _ in range(_MOST_DROPPED):
        inflation = _inflation(geometry)
        if not (blurred := _blurred(inflation, precision)):
            return formulas.without(fit.spec.formula, dropped)
        worst = max(inflation[place] for place in blurred)
        place = min((i for i in blurred if inflation[i] > worst / 2), key=precision.__getitem__)
        gone = [place, *(other for other, simpler in ingredients.items() if place in simpler)]
        dropped.update(terms[each] for each in gone)
        geometry = geometry.without(np.flatnonzero(np.isin(geometry.owners, gone)))
    return None
