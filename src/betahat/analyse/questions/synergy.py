"""Interactions: those in the model, and a screen of the pairs that it leaves out."""

from collections.abc import Sequence
from itertools import combinations
from typing import Literal, NamedTuple

from betahat.analyse.checks.formulas import squared
from betahat.analyse.inference import Test
from betahat.analyse.questions.contributions import SIGNIFICANCE
from betahat.analyse.questions.variants import explained, explained_by, own_terms, variant
from betahat.analyse.reading.forms import (
    is_straight,
    is_straight_in_log,
    joins,
    partners,
)
from betahat.analyse.reading.joint import interaction_test
from betahat.analyse.reading.values import levels_of
from betahat.estimate.fit import Fit
from betahat.formula.terms import Term

_MOST_VARIABLES = 8
_MOST_VARIABLES_IF_WIDE = 3
_WIDE = 200
_MOST_COLUMNS = 50
_MOST_INCLUDED = 6
# An interaction matters if it removes this share of what was left unexplained.
MATERIAL = 0.01


class Interaction(NamedTuple):
    one: str
    other: str
    fit: Fit
    """A fit that holds it."""
    test: Test
    before: float
    after: float
    """The share explained without it and with it."""
    rivals: int = 1
    """How many were tested at once."""
    mimics: Literal["a curve", "the best"] | None = None
    """What it stands in for, if it is clear only until that is in the model."""

    @property
    def gain(self) -> float:
        return max(self.after - self.before, 0.0)

    @property
    def p_value(self) -> float | None:
        """With Bonferroni's allowance for the screen."""
        return None if self.test.p_value is None else min(self.test.p_value * self.rivals, 1.0)

    @property
    def is_clear(self) -> bool:
        return not self.mimics and self.p_value is not None and self.p_value < SIGNIFICANCE

    @property
    def is_material(self) -> bool:
        return self.gain >= MATERIAL * (1 - self.before)


class Synergy(NamedTuple):
    included: list[Interaction]
    screened: list[Interaction]
    """The clear ones first, then by gain."""
    possible: int
    """All the pairs that the model leaves out."""


def synergy(fit: Fit, working: Fit, ranked: Sequence[str]) -> Synergy:
    """`ranked` has the variables in order of importance; pairs among the first are screened."""
    formula = fit.spec.formula
    place = {name: i for i, name in enumerate(formula.variables)}
    present = [
        (one, other)
        for one in place
        for other in partners(formula, one)
        if place[one] < place[other]
    ]
    most = _MOST_VARIABLES_IF_WIDE if fit.design.width > _WIDE else _MOST_VARIABLES
    leading = sorted(
        [name for name in ranked if own_terms(fit, name)][:most], key=place.__getitem__
    )
    trials = (_added(working, *pair) for pair in combinations(leading, 2) if pair not in present)
    screened = list(filter(None, trials))
    screened = [_beside_curves(each._replace(rivals=len(screened))) for each in screened]
    screened.sort(key=_order)
    screened[1:] = (_beside_best(each, screened[0]) for each in screened[1:])
    strongest = sorted(present, key=lambda pair: -(interaction_test(fit, *pair).statistic or 0))
    included = filter(None, (_included(fit, working, *pair) for pair in strongest[:_MOST_INCLUDED]))
    return Synergy(
        sorted(included, key=lambda each: -each.gain),
        sorted(screened, key=_order),
        len(place) * (len(place) - 1) // 2 - len(present),
    )


def _order(found: Interaction) -> tuple[bool, float]:
    return not found.is_clear, -found.gain


def _included(fit: Fit, working: Fit, one: str, other: str) -> Interaction | None:
    before = explained_by(
        working, (term for term in fit.spec.formula.terms if not joins(term, one, other))
    )
    test = interaction_test(fit, one, other)
    return (
        None if before is None else Interaction(one, other, fit, test, before, explained(working))
    )


def _added(working: Fit, one: str, other: str) -> Interaction | None:
    left, right = (
        next(term for term in working.design.terms if term.term.names == (name,))
        for name in (one, other)
    )
    if len(left.columns) * len(right.columns) > min(_MOST_COLUMNS, working.df_resid / 2):
        return None
    larger = variant(
        working, [*working.spec.formula.terms, Term((*left.term.parts, *right.term.parts))]
    )
    if larger is None or not (test := interaction_test(larger, one, other)).df:
        return None
    return Interaction(one, other, larger, test, explained(working), explained(larger))


def _beside_curves(found: Interaction) -> Interaction:
    """Tests a clear interaction again, with a square for each number that has no curve yet."""
    fit, formula = found.fit, found.fit.spec.formula
    squares = [
        Term((squared(part),))
        for name, part in zip((found.one, found.other), formula.terms[-1].parts, strict=False)
        if levels_of(fit, name) is None
        and (is_straight(formula, name) or is_straight_in_log(formula, name))
    ]
    curved = (
        variant(fit, [*formula.terms[:-1], *squares, formula.terms[-1]])
        if squares and found.is_clear
        else None
    )
    if curved is None:
        return found
    again = found._replace(test=interaction_test(curved, found.one, found.other))
    has_halved = (again.test.statistic or 0) < (found.test.statistic or 0) / 2
    return found._replace(mimics="a curve") if has_halved and not again.is_clear else found


def _beside_best(found: Interaction, best: Interaction) -> Interaction:
    terms = [*best.fit.spec.formula.terms, found.fit.spec.formula.terms[-1]]
    if not found.is_clear or (both := variant(found.fit, terms)) is None:
        return found
    again = found._replace(test=interaction_test(both, found.one, found.other))
    return found if again.is_clear else found._replace(mimics="the best")
