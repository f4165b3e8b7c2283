"""What a model says of each variable: on average, along its curve, and by its partners."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from betahat.analyse.inference import Test
from betahat.analyse.reading import forms
from betahat.analyse.reading.differences import (
    Difference,
    Differences,
    Pair,
    Request,
    Step,
    measure_of,
)
from betahat.analyse.reading.joint import interaction_test, variable_test
from betahat.analyse.reading.turns import Turn, average_row, turns
from betahat.analyse.reading.unchanged import confirm_unchanged
from betahat.analyse.reading.values import levels_of, round_step, round_values, sample_quantiles
from betahat.data.batch import Batch
from betahat.errors import DataError
from betahat.estimate.fit import Fit

# Past these, a sentence gives the joint test and leaves the numbers to `effects`.
MOST_LEVELS = 100
_MOST_PARTNERS = 3
_MOST_CONTRASTS_BY_GROUP = 2
_LOW_MIDDLE_HIGH = (0.1, 0.5, 0.9)


class Slice(NamedTuple):
    """The differences with one variable held at `value`."""

    value: Any
    differences: list[Difference]


class Partner(NamedTuple):
    name: str
    test: Test
    slices: list[Slice]


@dataclass(frozen=True)
class Finding:
    variable: str
    test: Test
    """Of all the terms that hold the variable."""
    levels: int | None
    differences: list[Difference]
    """Averaged over the rows."""
    is_average: bool = False
    """Whether a curve or an interaction makes the differences vary."""
    along: tuple[Slice, ...] = ()
    turns: tuple[Turn, ...] = ()
    partners: tuple[Partner, ...] = ()

    @property
    def has_estimate(self) -> bool:
        return any(each.estimate for each in self.differences)


def findings(fit: Fit, level: float, base_rate: float | None) -> list[Finding]:
    """`base_rate` is the share of events, where differences are in points of probability."""
    return _Reader(fit, Differences(fit, level), base_rate).findings()


@dataclass(frozen=True)
class _Reader:
    fit: Fit
    differences: Differences
    base_rate: float | None

    def findings(self) -> list[Finding]:
        requests = {name: self._request(name) for name in self.fit.spec.formula.variables}
        try:
            together = groupby(self.differences(requests), lambda each: each.variable)
            found = {name: list(group) for name, group in together}
        except DataError:
            confirm_unchanged(self.fit)
            found = {}
            for name in requests:
                requests[name], found[name] = self._singly(name, requests[name])
        for name, differences in found.items():
            if better := self._better_request(name, differences):
                requests[name], found[name] = self._singly(name, better)
        return [self._finding(name, requests[name], found.get(name, [])) for name in requests]

    def _request(self, name: str) -> Request:
        fit, levels = self.fit, self._levels[name]
        if levels is None:
            if not forms.is_logged(fit.spec.formula, name):
                return Step(round_step(fit, name))
            return Step(1 if measure_of(fit) == "percent" else 10, "percent")
        if name not in fit.design.reading().labels:
            return levels[0], levels[1]
        return None if len(levels) <= MOST_LEVELS else self._commonest_pair(name)

    def _commonest_pair(self, name: str, without: str | None = None) -> Request:
        seen = self.fit.sample.levels[name]
        assert seen.counts is not None
        order = np.argsort(-seen.counts, kind="stable")[:3].tolist()
        first, second, *_ = (seen.values[i] for i in order if seen.texts[i] != without)
        return first, second

    def _better_request(self, name: str, differences: list[Difference]) -> Request:
        """Where the base level has no estimate, or a step would take a probability past 0 or 1."""
        if not differences:
            return None
        _, of, estimate = differences[0]
        if isinstance(of, Pair):
            is_lost = len(differences) > 1 and not any(each.estimate for each in differences)
            return self._commonest_pair(name, of.base) if is_lost and self._levels[name] else None
        if self.base_rate is None or estimate is None or of.kind != "slope":
            return None
        room = 100 * (self.base_rate if estimate.value < 0 else 1 - self.base_rate)
        excess = abs(estimate.value) / room
        return Step(of.size / 10 ** math.ceil(math.log10(excess))) if excess > 1 else None

    def _singly(self, name: str, request: Request) -> tuple[Request, list[Difference]]:
        """Where a slope is infinite, as that of sqrt(x) at zero, a finite step may still serve."""
        is_slope = isinstance(request, Step) and request.kind == "slope"
        finite = [Step(round_step(self.fit, name), "finite")] if is_slope else []
        for attempt in (request, *finite):
            try:
                return attempt, self.differences({name: attempt})
            except DataError:
                continue
        return request, []

    def _finding(self, name: str, request: Request, differences: list[Difference]) -> Finding:
        levels, partners = self._levels[name], forms.partners(self.fit.spec.formula, name)
        found = Finding(
            name, variable_test(self.fit, name), len(levels) if levels else None, differences
        )
        if not differences:
            return found
        if found.has_estimate and name in self._curved and isinstance(differences[0].of, Step):
            bends = turns(self.fit, name, self._average_row, self.differences.level)
            along = self._slices(name, request, name)
            found = replace(found, along=tuple(along), turns=tuple(bends))
        is_brief = len(differences) <= _MOST_CONTRASTS_BY_GROUP
        details = tuple(
            Partner(
                other,
                interaction_test(self.fit, name, other),
                self._slices(name, request, other) if is_brief and place < _MOST_PARTNERS else [],
            )
            for place, other in enumerate(partners)
        )
        return replace(found, partners=details, is_average=bool(partners or found.along))

    def _slices(self, name: str, request: Request, held: str) -> list[Slice]:
        values = self._levels[held] or self._values[held]
        if len(values) > MOST_LEVELS:
            return []
        try:
            found = self.differences({name: request}, {held: values})
        except DataError:
            confirm_unchanged(self.fit)
            return []
        if not any(each.estimate for each in found):
            return []
        each = len(found) // len(values)
        return [Slice(value, found[i * each : (i + 1) * each]) for i, value in enumerate(values)]

    @cached_property
    def _levels(self) -> dict[str, list[Any] | None]:
        return {name: levels_of(self.fit, name) for name in self.fit.spec.formula.variables}

    @cached_property
    def _curved(self) -> set[str]:
        formula = self.fit.spec.formula
        return {
            name
            for name, levels in self._levels.items()
            if levels is None
            and not forms.is_straight(formula, name)
            and not forms.is_straight_in_log(formula, name)
        }

    @cached_property
    def _values(self) -> dict[str, list[float]]:
        """Low, middle and high values of each number that is curved or in an interaction."""
        fit = self.fit
        names = [
            name
            for name, levels in self._levels.items()
            if levels is None and (name in self._curved or forms.partners(fit.spec.formula, name))
        ]
        found = sample_quantiles(fit, names, _LOW_MIDDLE_HIGH)
        return {
            name: round_values(values, fit.design.extents[name]) for name, values in found.items()
        }

    @cached_property
    def _average_row(self) -> Batch:
        return average_row(self.fit)
