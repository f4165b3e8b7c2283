"""Non-linearity: whether the model misses the shape of the data, where, and what would cure it."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from scipy import special

from betahat.analyse.checks import formulas
from betahat.analyse.checks.added import Added, Gain
from betahat.analyse.checks.bends import Bend, suspects
from betahat.analyse.checks.pilot import Pilot
from betahat.analyse.checks.result import (
    DETECTED,
    MINOR,
    NOT_DETECTED,
    PROBLEM,
    Probe,
    Result,
    Seen,
    skipped,
    verdict,
)
from betahat.analyse.checks.skew import log_outcome, skewed
from betahat.analyse.influence import is_perfect, residuals
from betahat.data.batch import Batch
from betahat.design.sample import total
from betahat.estimate.fit import Fit
from betahat.formula.syntax import Call, Expression, Name
from betahat.formula.terms import Formula, Term

_OF_NOISE, _OF_SIGNAL, _LEAST = 0.2, 0.25, 0.03
_STEPS = 6


class Misfit(NamedTuple):
    """How far better fitted values would lie from the present ones, as a root mean square."""

    of_noise: float
    """In residual standard deviations."""
    of_signal: float
    """In standard deviations of the fitted values."""

    @classmethod
    def of(cls, fit: Fit, chi_squared: float, df: float, dispersion: float) -> "Misfit":
        excess = max(chi_squared - df, 0)
        signal = (fit.solution.null_deviance - fit.solution.deviance) / dispersion
        return cls(math.sqrt(excess / fit.counts.size), math.sqrt(excess / max(signal, 1)))

    @property
    def matters(self) -> bool:
        return self.of_noise >= _OF_NOISE or (
            self.of_signal >= _OF_SIGNAL and self.of_noise >= _LEAST
        )


class Curve(NamedTuple):
    misfit: Misfit
    culprits: list[tuple[Expression, ...]]
    """A variable that curves, or two that interact; the clearest first."""
    formula: Formula | None = None
    cures: bool = False


class Link(NamedTuple):
    misfit: Misfit
    curve: Curve


class _Evidence(NamedTuple):
    bend: Bend
    chance: float
    misfit: Misfit

    @property
    def verdict(self) -> str:
        return verdict(self.chance, self.misfit.matters)


def probe(pilot: Pilot) -> Probe:
    fit = pilot.fit
    added = Added.of(fit, suspects(pilot))

    def measure(seen: Seen) -> Any:
        return added.measure(seen.batch, seen.found)

    def conclude(sums: Any, dispersion: float) -> list[Result]:
        gains = added.gains(sums)
        if not any(gain.df for gain in gains):
            return [skipped("nonlinearity", "no_curve")]
        evidence = _weigh(added, gains, dispersion)
        curve, overall = _curve(evidence), _gravest(evidence)
        if overall == PROBLEM:
            curve = _with_remedy(pilot, curve, added, dispersion)
        results = [Result("nonlinearity", overall, curve, *_test(fit, gains[0], dispersion))]
        if not fit.spec.is_least_squares and gains[0].df:
            own = [each for each in evidence if not each.bend.parts]
            # A variable of the wrong shape bends the link too, and is the one to mend.
            link = MINOR if own and curve.culprits else _gravest(own)
            facts = Link(_curve(own).misfit, curve)
            results.append(Result("link", link, facts, *_test(fit, gains[0], dispersion)))
        return results

    return Probe(measure, conclude)


def _test(fit: Fit, gain: Gain, dispersion: float) -> tuple[float | None, float | None]:
    """The F or score statistic, and its p-value."""
    df = fit.df_resid - gain.df
    if not gain.df or df < 1:
        return None, None
    if not fit.spec.is_least_squares:
        return gain.size / dispersion, float(special.chdtrc(gain.df, gain.size / dispersion))
    left = max(fit.solution.deviance - gain.size, 1e-16 * fit.solution.deviance)
    statistic = gain.size / gain.df / (left / df)
    return statistic, float(special.fdtrc(gain.df, df, statistic))


def _weigh(added: Added, gains: list[Gain], dispersion: float) -> list[_Evidence]:
    """The bends that pass both the classical and the robust test, the largest first."""
    fit, plain = added.fit, []
    for gain in sorted(gains, key=lambda gain: 2 * gain.df * dispersion - gain.size):
        chance = _test(fit, gain, dispersion)[1]
        if gain.bend.is_evidence and chance is not None and chance * gain.bend.rivals < DETECTED:
            plain.append((gain, chance))
    robust = added.robust_chances([gain for gain, _ in plain]) if plain else []
    return [
        _Evidence(
            gain.bend,
            max(chance, other) * gain.bend.rivals,
            Misfit.of(fit, gain.size / dispersion, gain.df, dispersion),
        )
        for (gain, chance), other in zip(plain, robust, strict=True)
        if other * gain.bend.rivals < DETECTED
    ]


def _gravest(evidence: list[_Evidence]) -> str:
    verdicts = [each.verdict for each in evidence]
    return PROBLEM if PROBLEM in verdicts else MINOR if verdicts else NOT_DETECTED


def _curve(evidence: list[_Evidence]) -> Curve:
    misfit = evidence[0].misfit if evidence else Misfit(0, 0)
    culprits = [
        each.bend.parts
        for each in evidence
        if each.bend.parts and each.misfit.of_noise > misfit.of_noise / 2
    ]
    return Curve(misfit, culprits)


def _with_remedy(pilot: Pilot, curve: Curve, added: Added, dispersion: float) -> Curve:
    """Change the formula a step at a time, checking each new fit, until the problem is gone."""
    formula = original = pilot.fit.spec.formula
    enough = (NOT_DETECTED, MINOR) if formula.outcome in skewed(pilot) else (NOT_DETECTED,)
    if logged := log_outcome(pilot, lambda trial: _look_again(trial.fit)[0] in enough):
        return curve._replace(formula=logged, cures=True)
    culprits = curve.culprits or [bend.parts for bend in added.bends if bend.parts]
    best, overall = pilot.refit(formula), PROBLEM
    for _ in range(_STEPS):
        trials = filter(None, map(pilot.refit, _changes(pilot, formula, culprits)))
        trial = min(trials, key=lambda trial: _cost(trial, dispersion), default=None)
        if trial is None or (best and _cost(trial, dispersion) >= _cost(best, dispersion)):
            break
        best, formula = trial, trial.spec.formula
        overall, culprits = _look_again(trial)
        if overall != PROBLEM:
            break
    return (
        curve if formula == original else curve._replace(formula=formula, cures=overall != PROBLEM)
    )


def _look_again(fit: Fit) -> tuple[str, list[tuple[Expression, ...]]]:
    if is_perfect(fit):
        return NOT_DETECTED, []
    added = Added.of(fit, suspects(Pilot.of(fit)))

    def measure(batch: Batch) -> tuple[Any, float]:
        found = residuals(fit, batch)
        return added.measure(batch, found), total(found.pearson**2, fit.spec.roles.copies(batch))

    sums, squares = fit.sample.rows.sweep(measure)
    evidence = _weigh(added, added.gains(sums), noise(fit, squares))
    return _gravest(evidence), [each.bend.parts for each in evidence if each.bend.parts]


def noise(fit: Fit, pearson_squares: float) -> float:
    """The variance of the Pearson residuals. A yes-or-no outcome fixes it at 1."""
    is_free = fit.spec.is_least_squares or fit.spec.kind == "poisson"
    return pearson_squares / fit.df_resid if is_free else 1.0


def _changes(
    pilot: Pilot, formula: Formula, culprits: list[tuple[Expression, ...]]
) -> Iterator[Formula]:
    if not formula.intercept:
        yield replace(formula, intercept=True)
    for parts in culprits[:3]:
        if Term(parts) not in formula.terms:
            yield formulas.adding(formula, *parts)
        if len(parts) == 2:
            continue
        (node,) = parts
        if pilot.is_positive(node):
            yield formulas.with_logs(formula, [node])
            yield formulas.adding(formula, Call("log", node))
        if isinstance(node, Name | Call) and node in formula.parts:
            yield formulas.adding(formula, formulas.squared(node))
        yield from (formulas.with_part(formula, curve) for curve in formulas.curves(node))


def _cost(fit: Fit, dispersion: float) -> float:
    """BIC with its penalty doubled, since a remedy should be easy to read."""
    size, deviance = fit.counts.size, fit.solution.deviance
    if fit.spec.is_least_squares:
        misfit = size * math.log(max(deviance, 1e-24 * fit.solution.null_deviance))
    else:
        misfit = deviance / dispersion
    return misfit + 2 * fit.design.width * math.log(size)
