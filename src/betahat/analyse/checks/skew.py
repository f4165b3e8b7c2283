"""Positive variables with a long right tail, which a log would suit."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from betahat.analyse.checks import formulas
from betahat.analyse.checks.pilot import Pilot, skewness
from betahat.analyse.checks.result import MINOR, NOT_DETECTED, Result
from betahat.analyse.influence import is_perfect
from betahat.formula.syntax import Expression
from betahat.formula.terms import Formula

_SKEWED = 1.5


class Skew(NamedTuple):
    variables: dict[Expression, float]
    formula: Formula


def skewed(pilot: Pilot) -> dict[Expression, float]:
    """Each variable that enters as it is, and whose skewness a log would at least halve."""
    formula = pilot.fit.spec.formula
    shaped = {part.names for part in formula.parts if part not in pilot.numerics}
    nodes = [formula.outcome] if pilot.fit.spec.kind == "ols" and not formula.offsets else []
    nodes += [node for node in pilot.numerics if node.names not in shaped]
    found = {node: skewness(pilot.values(node)) for node in nodes if pilot.is_positive(node)}
    return {
        node: skew
        for node, skew in found.items()
        if skew >= _SKEWED and abs(skewness(np.log(pilot.values(node)))) < skew / 2
    }


def skewed_variables(pilot: Pilot) -> Result:
    """Skew breaks no assumption, so it is never more than a hint."""
    found = skewed(pilot)
    facts = Skew(found, formulas.with_logs(pilot.fit.spec.formula, found))
    return Result(
        "skew", MINOR if found else NOT_DETECTED, facts, max(found.values(), default=None)
    )


def log_outcome(pilot: Pilot, cures: Callable[[Pilot], bool]) -> Formula | None:
    """The formula with its outcome logged, if that makes sense and the new fit passes `cures`."""
    formula = pilot.fit.spec.formula
    is_plain = pilot.fit.spec.kind == "ols" and formula.intercept and not formula.offsets
    if not is_plain or not pilot.is_positive(formula.outcome):
        return None
    if skewness(pilot.values(formula.outcome)) <= 0:
        return None
    logged = formulas.with_logs(formula, [formula.outcome])
    trial = pilot.refit(logged)
    return logged if trial and (is_perfect(trial) or cures(Pilot.of(trial))) else None
