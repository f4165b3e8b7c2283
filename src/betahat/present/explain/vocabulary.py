"""A model's variables and amounts, in the user's names and units."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from betahat.analyse.inference import Test
from betahat.analyse.reading.differences import Estimate, Measure, Step, measure_of
from betahat.analyse.reading.values import YEAR
from betahat.data.columns import level_text
from betahat.design.types import is_logical
from betahat.errors import BetahatError, counted, listed, suggestion
from betahat.estimate.fit import Fit
from betahat.formula.syntax import Expression, Name, label, without_i
from betahat.present.explain.rounding import alike, short

# The regular plural that ends a unit, or stands before its "per" or "of".
_PLURAL = re.compile(r"(?:(?<=ch|sh)es|(?<=[a-z]{2}[^siu\W])(?<!ie)s)(?=$| per | of )")

_DAYS_TO_YEAR_ONE = 719_000


def checked_names(option: str, given: object, known: Sequence[str]) -> dict[str, str]:
    if given is None:
        return {}
    if not isinstance(given, Mapping) or not all(isinstance(text, str) for text in given.values()):
        raise BetahatError(f'{option} gives text by name, like {{"educ": "years"}}, not {given!r}.')
    for name in given:
        if name not in known:
            raise BetahatError(
                f"{option} names {name!r}, which is not in the data or the model. "
                f"{suggestion(str(name), known)}"
            )
    return dict(given)


def file_labels(fit: Fit) -> dict[str, str]:
    """Labels from a Stata, SPSS or SAS file, except those that two columns share."""
    given = dict(fit.data.rows.table.descriptions) if fit.data else {}
    texts = list(given.values())
    return {name: text for name, text in given.items() if text and texts.count(text) == 1}


@dataclass(frozen=True)
class Vocabulary:
    fit: Fit
    labels: Mapping[str, str]
    units: Mapping[str, str]
    level: float = 0.95

    @classmethod
    def of(cls, fit: Fit, labels: object, units: object, level: float = 0.95) -> "Vocabulary":
        outcome = fit.spec.formula.outcome
        known = [*fit.sample.rows.table.names, label(outcome), label(_natural(fit))]
        given = checked_names("labels", labels, known)
        return cls(fit, file_labels(fit) | given, checked_names("units", units, known), level)

    @property
    def measure(self) -> Measure:
        return measure_of(self.fit)

    def name(self, variable: str) -> str:
        """Isolated if it runs from right to left, or it would reorder the numbers beside it."""
        name = self.labels.get(variable, variable)
        is_reversed = any(unicodedata.bidirectional(each) in ("R", "AL") for each in name)
        return f"\u2068{name}\u2069" if is_reversed else name

    def names(self, variables: Sequence[str], most: int = 6, last: str = "and") -> str:
        return listed(map(self.name, variables), most, last)

    def expression(self, node: Expression) -> str:
        return (
            self.name(label(node))
            if isinstance(node, Name) or label(node) in self.labels
            else without_i(node).text
        )

    @property
    def outcome(self) -> str:
        """The outcome in its own units: wage, where the model has log(wage)."""
        return self.expression(_natural(self.fit))

    @property
    def modelled(self) -> str:
        """The outcome on the model's scale."""
        node = self.fit.spec.formula.outcome
        is_plain_call = (
            self.fit.smearing
            and node.children == (_natural(self.fit),)
            and label(node) not in self.labels
        )
        return (
            f"{node.text.partition('(')[0]}({self.outcome})"
            if is_plain_call
            else self.expression(node)
        )

    @property
    def event(self) -> str:
        event = self.fit.design.event
        assert event is not None
        is_condition = is_logical(self.fit.spec.formula.outcome) and event.name == "True"
        return self.outcome if is_condition else f"{self.outcome} = {event.name}"

    @property
    def subject(self) -> str:
        """What is higher or lower."""
        smearing = self.fit.smearing
        if self.measure == "percent" and smearing:
            added = smearing.scale.added
            return f"typical ({self.outcome} + {added:g})" if added else f"typical {self.outcome}"
        return {
            "units": self.outcome,
            "index": self.modelled,
            "percent": f"expected {self.outcome}",
            "odds": "odds",
            "points": "a probability",
        }[self.measure]

    @property
    def rows(self) -> str:
        return counted(self.fit.counts.size, "observation" if self.fit.spec.roles.freq else "row")

    @property
    def interval(self) -> str:
        return f"{'nominal ' if self.fit.selected else ''}{self.level * 100:g}% interval"

    def is_clear(self, test: Test) -> bool | None:
        """`None` where no test can be trusted."""
        return None if test.p_value is None else test.p_value < 1 - self.level

    def in_outcome_units(self, text: str, is_difference: bool = True) -> str:
        return _with_unit(text, self.units.get(label(_natural(self.fit))), is_difference)

    def amount(self, text: str) -> str:
        """A difference in the outcome."""
        if self.measure == "points":
            return f"{text} percentage points"
        return self.in_outcome_units(text) if self.measure == "units" else self.brief(text)

    def brief(self, text: str) -> str:
        """The same without the words, where they have just been said."""
        if self.measure in ("percent", "odds"):
            return f"{text}%"
        unit = self.units.get(label(_natural(self.fit)), "")
        return (
            _with_unit(text, unit, True) if self.measure == "units" and _is_currency(unit) else text
        )

    def digits(self, estimate: Estimate, beside: Sequence[Estimate] = ()) -> list[str]:
        """The estimate and its ends, to a decimal place that suits those `beside` it too."""
        every = [estimate, *beside]
        scale = max(
            abs(each.value) if each.is_clear else (each.high - each.low) / 2 for each in every
        )
        resolution = min(each.high - each.low for each in every)
        if self.measure in ("percent", "odds"):  # A fall never reaches 100%.
            resolution = min([resolution, *(100 - abs(end) for end in estimate if abs(end) < 100)])
        return alike(estimate, scale, resolution)

    def signed(
        self, estimate: Estimate, in_full: bool = False, beside: Sequence[Estimate] = ()
    ) -> str:
        """As '+3.1 (+2.0 to +4.2)'."""
        texts = self.digits(estimate, beside)
        value, low, high = (
            f"+{text}" if each > 0 else text for each, text in zip(estimate, texts, strict=True)
        )
        ends = f"{self.brief(low)} to {self.brief(high)}"
        return (
            f"{self.amount(value)} ({self.interval} {ends})"
            if in_full
            else f"{self.brief(value)} ({ends})"
        )

    def step(self, variable: str, step: Step) -> str:
        """As 'each extra year of educ' or '10% more income'."""
        name, unit = self.name(variable), self.units.get(variable)
        if step.kind == "percent":
            return f"{step.size:g}% more {name}"
        if self.fit.design.kinds[variable] == "date":
            length = {YEAR: "year", 1: "day"}.get(step.size, f"{short(step.size)} days")
            return f"each {length} later in {name}"
        if step.size == 1 and (unit is None or unit[:1].isalpha() or unit == "%"):
            one = "percentage point" if unit == "%" else _PLURAL.sub("", unit or "unit", count=1)
            return f"each extra {one} of {name}"
        if step.size == 1 and unit and not _is_currency(unit):
            return f"each extra {unit} of {name}"
        return f"each extra {_with_unit(short(step.size), unit, True)} of {name}"

    def with_unit(self, variable: str, text: str) -> str:
        return _with_unit(text, self.units.get(variable), False)

    def value(self, variable: str, value: Any) -> str:
        """A level, a date, or a round number, as it stands."""
        if not isinstance(value, float) or variable in self.fit.sample.levels:
            return level_text(value)
        return self._respelled(variable, value, short(value, 7))

    def aligned(self, variable: str, values: Sequence[float], scale: float) -> list[str]:
        """Values of a variable, to three digits of `scale`."""
        texts = alike(values, scale)
        return [self._respelled(variable, *each) for each in zip(values, texts, strict=True)]

    def _respelled(self, variable: str, value: float, text: str) -> str:
        if self.fit.design.kinds.get(variable) == "date" and abs(value) < _DAYS_TO_YEAR_ONE:
            return str(date(1970, 1, 1) + timedelta(days=round(value)))
        extent = self.fit.sample.extents[variable]
        is_year = extent.low >= 1000 and extent.high <= 2200
        return text.replace(",", "") if is_year else text


def _natural(fit: Fit) -> Expression:
    return fit.smearing.scale.natural if fit.smearing else fit.spec.formula.outcome


def _is_currency(unit: str) -> bool:
    return len(unit) == 1 and unicodedata.category(unit) == "Sc"


def _with_unit(text: str, unit: str | None, is_difference: bool) -> str:
    if not unit:
        return text
    if _is_currency(unit):
        digits = text.lstrip("+−")
        return f"{text.removesuffix(digits)}{unit}{digits}"
    if unit == "%":
        return f"{text} percentage points" if is_difference else f"{text}%"
    return f"{text} × {unit}" if any(map(str.isdigit, unit[:2])) else f"{text} {unit}"
