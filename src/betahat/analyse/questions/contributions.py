"""What each variable accounts for alone and beside the others, and why the two can differ."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from betahat.analyse.inference import Test
from betahat.analyse.questions.variants import explained, explained_by, own_terms, variant
from betahat.analyse.reading.joint import variable_test
from betahat.arrays import Floats
from betahat.data.batch import Batch
from betahat.design.coding import CodedTerm
from betahat.estimate.fit import Fit
from betahat.linalg.block import Block, Gram

SIGNIFICANCE = 0.05
MOST_VARIABLES = 40
_MOST_REVERSALS = 3
_MOST_RIVALS = 8
# A variable is eclipsed if it accounts for this much alone, and a tenth as much beside others.
_SIZEABLE = 0.05


class Contribution(NamedTuple):
    variable: str
    test: Test
    """Of its terms in the whole model, on all the rows."""
    beside: float | None
    """The share of the variation that is lost without it."""
    alone: Fit | None

    @property
    def share_alone(self) -> float | None:
        return explained(self.alone) if self.alone else None

    @property
    def p_alone(self) -> float | None:
        return variable_test(self.alone, self.variable).p_value if self.alone else None

    @property
    def is_clear(self) -> bool:
        return _is_significant(self.test.p_value)


class Reversal(NamedTuple):
    """A variable that is clear alone, but beside the others is unclear, slight or reversed."""

    contribution: Contribution
    changes_sign: bool
    rival: str
    """The other variable that does most of that."""
    suffices: bool
    """Whether holding the rival equal is enough to flip the sign, or to halve the share."""
    share_beside_rival: float
    correlation: float | None


def _is_significant(p_value: float | None) -> bool:
    return p_value is not None and p_value < SIGNIFICANCE


def contributions(fit: Fit, working: Fit) -> list[Contribution]:
    """For the variables with the most evidence; those that add the most come first."""
    terms = fit.spec.formula.terms
    tests = {name: variable_test(fit, name) for name in fit.spec.formula.variables}
    names = sorted(tests, key=lambda name: -(tests[name].statistic or 0))[:MOST_VARIABLES]

    def contribution(name: str) -> Contribution:
        without = explained_by(working, (term for term in terms if name not in term.names))
        beside = None if without is None else max(explained(working) - without, 0.0)
        own = own_terms(fit, name)
        return Contribution(name, tests[name], beside, variant(working, own) if own else None)

    return sorted(map(contribution, names), key=lambda each: -(each.beside or 0))


def reversals(fit: Fit, working: Fit, found: Sequence[Contribution]) -> list[Reversal]:
    def is_reversed(each: Contribution) -> bool:
        if each.test.p_value is None or not (each.alone and _is_significant(each.p_alone)):
            return False
        alone = explained(each.alone)
        is_eclipsed = each.beside is not None and alone > max(_SIZEABLE, 10 * each.beside)
        return is_eclipsed or _changes_sign(fit, each) or not each.is_clear

    by_share = sorted(
        (each for each in found if each.alone), key=lambda each: -(each.share_alone or 0)
    )
    # Those whose verdict or sign changes come before those that only shrink.
    chosen = sorted(
        filter(is_reversed, by_share),
        key=lambda each: each.is_clear and not _changes_sign(fit, each),
    )
    traced = (
        _traced(working, each, _changes_sign(fit, each), by_share)
        for each in chosen[:_MOST_REVERSALS]
    )
    by_pair: dict[frozenset[str], Reversal] = {}
    for each in filter(None, traced):  # Two that eclipse each other are told once.
        by_pair.setdefault(frozenset((each.contribution.variable, each.rival)), each)
    return list(by_pair.values())


def _changes_sign(fit: Fit, found: Contribution) -> bool:
    assert found.alone is not None
    return found.is_clear and _slope(fit, found.variable) * _slope(found.alone, found.variable) < 0


def _traced(
    working: Fit, subject: Contribution, changes_sign: bool, by_share: Sequence[Contribution]
) -> Reversal | None:
    assert subject.alone is not None
    name, trials = subject.variable, []
    for other in [each for each in by_share if each is not subject][:_MOST_RIVALS]:
        terms = [*own_terms(working, name), *own_terms(working, other.variable)]
        if both := variant(working, terms, with_errors=False):
            left = max(explained(both) - (other.share_alone or 0), 0.0)
            # Below zero once the rival has done enough.
            score = (
                _slope(both, name) / _slope(subject.alone, name)
                if changes_sign
                else left / explained(subject.alone) - 0.5
            )
            trials.append((score, other.variable, left))
    if not trials:
        return None
    score, rival, left = min(trials)
    return Reversal(
        subject, changes_sign, rival, score < 0, left, _correlation(working, name, rival)
    )


def _slope(fit: Fit, name: str) -> float:
    """The variable's coefficient if it has just one, else 0."""
    columns = [c for term in fit.design.terms if name in term.term.names for c in term.columns]
    return float(fit.solution.beta[columns[0]]) if len(columns) == 1 else 0.0


def single_column(fit: Fit, name: str) -> CodedTerm | None:
    """The variable's first term that is one column."""
    return next(
        (t for t in fit.design.terms if t.term.names == (name,) and len(t.columns) == 1), None
    )


def _correlation(fit: Fit, one: str, other: str) -> float | None:
    design, roles = fit.design, fit.spec.roles
    terms = [term for name in (one, other) if (term := single_column(fit, name))]
    if len(terms) < 2:
        return None

    def measure(batch: Batch) -> Gram:
        columns = np.vstack([np.ones(len(batch)), design.block(batch, terms).dense])
        return Block(columns, np.arange(3), (), 3).gram(roles.weight(batch))

    gram: Floats = fit.sample.rows.sweep(measure).matrix()
    centred = gram[1:, 1:] - np.outer(gram[0, 1:], gram[0, 1:]) / gram[0, 0]
    spread = centred.diagonal().prod()
    return float(centred[0, 1] / np.sqrt(spread)) if spread > 0 else None
