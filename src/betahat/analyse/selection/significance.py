"""Judges moves by the p-value of the terms moved, under the model's own errors."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from betahat.analyse.inference import Test, judged, uses_deviance, wald_for_zero
from betahat.analyse.nested import compare
from betahat.analyse.selection.candidates import Candidates
from betahat.analyse.selection.criteria import Step, Verdicts
from betahat.analyse.selection.hierarchy import Subset
from betahat.errors import BetahatError, listed
from betahat.estimate.fit import Errors, Fit
from betahat.estimate.regression import finished
from betahat.estimate.spec import Spec

# Beyond minus the log of the smallest float, so larger statistics still rank higher.
_UNDERFLOW = 750


def with_errors_of(spec: Spec, fit: Fit) -> Fit:
    """A candidate's fit with the kind of errors that the user asked for."""
    return finished(replace(fit, spec=replace(fit.spec, se=spec.se, lags=spec.lags)))


class Significance:
    drops_first = True

    def __init__(self, candidates: Candidates, spec: Spec, enter: float, leave: float) -> None:
        self._candidates, self._spec = candidates, spec
        self._enter, self._leave = enter, leave
        self._uses_deviance = uses_deviance(replace(candidates.source, spec=spec))
        self._fit = lru_cache(2)(lambda subset: with_errors_of(spec, candidates.fit(subset)))

    def __call__(self, current: Subset, moves: Sequence[Subset]) -> Verdicts:
        is_adding = moves[0].isdisjoint(current)
        now, after = self._candidates.score(current), self._candidates.after(current, moves)
        merit, p_values = np.full(len(moves), -np.inf), np.full(len(moves), np.nan)
        for i, (move, deviance, parameters) in enumerate(zip(moves, *after, strict=True)):
            if math.isinf(deviance) or parameters >= self._candidates.source.counts.size:
                continue
            df, evidence = abs(parameters - now.parameters), 0.0
            if df:
                big = (deviance, parameters) if is_adding else now
                test = (
                    self._deviance_test(abs(deviance - now.deviance), df, *big)
                    if self._uses_deviance
                    else self._wald_test(current - move, current | move, df)
                )
                p_values[i], evidence = test.p_value, _evidence(test)
            merit[i] = (
                evidence + math.log(self._enter) if is_adding else -math.log(self._leave) - evidence
            )
        return Verdicts(merit, p_values)

    def choose(self, path: Sequence[Step]) -> int:
        return next((i for i, step in enumerate(path) if not step.is_welcome), len(path)) - 1

    def _deviance_test(self, extra: float, df: int, deviance: float, parameters: int) -> Test:
        source = self._candidates.source
        df_resid = source.counts.size - parameters
        dispersion = deviance / df_resid if source.spec.is_least_squares else 1.0
        big = replace(source, errors=Errors(source.errors.root, df_resid))
        return judged(big, extra / dispersion, df)

    def _wald_test(self, small: Subset, big: Subset, df: int) -> Test:
        fit = self._fit(big)
        moved = [
            term for i, term in zip(sorted(big), fit.design.terms, strict=True) if i not in small
        ]
        columns = [column for term in moved for column in term.columns]
        estimated = [column for column in columns if fit.solution.estimated[column]]
        if len(estimated) == df and (self._candidates.are_nested or not small):
            test = judged(fit, wald_for_zero(fit, estimated), df)
        elif fit.solution.separation is None:
            test = compare(self._candidates.fit(small), fit)
        else:
            test = judged(fit, None, df)
        if test.p_value is None:
            raise BetahatError(
                f"With {self._spec.se} errors, {listed(term.term.label for term in moved)} cannot "
                "be tested: it separates the outcome, or has more columns than there are clusters. "
                'Name it in keep=, or use another criterion, such as "cv".'
            )
        return test


def _evidence(test: Test) -> float:
    """Minus the log of the p-value."""
    assert test.p_value is not None and test.statistic is not None
    return -math.log(test.p_value) if test.p_value else _UNDERFLOW + test.statistic
