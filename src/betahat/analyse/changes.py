"""Rows as they would be if a variable were different."""

import math
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from betahat.arrays import Ints
from betahat.data.batch import Batch
from betahat.data.columns import Coded, as_labels, as_numbers, level_text
from betahat.design.coding import CodedTerm
from betahat.design.design import Design, codes_key
from betahat.design.types import column_behind
from betahat.errors import DataError, listed, suggestion
from betahat.formula.syntax import Expression
from betahat.formula.terms import names_in

Change = Callable[[Batch], Batch]

_RELATIVE = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+))\s*(%?)\s*")


def unchanged(batch: Batch) -> Batch:
    return batch


def as_list(given: Any) -> list[Any]:
    """One value or many, as plain Python values."""
    if isinstance(given, np.ndarray):
        given = np.atleast_1d(given)
    values = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return [value.item() if isinstance(value, np.generic) else value for value in values]


@dataclass(frozen=True)
class Variable:
    """One of a model's variables, and the ways to change it in a batch."""

    design: Design
    name: str

    @classmethod
    def named(cls, design: Design, name: object, option: str) -> "Variable":
        known = names_in([*design.formula.parts, *design.formula.offsets])
        alike = [each for each in known if each.casefold() == str(name).strip("`").casefold()]
        if name not in known and len(alike) != 1:
            raise DataError(
                f"{option} names {name!r}, which is not a variable of the model. "
                f"{suggestion(str(name), known)}"
            )
        return cls(design, str(name) if name in known else alike[0])

    @cached_property
    def terms(self) -> list[CodedTerm]:
        return [term for term in self.design.terms if self.name in term.term.names]

    @cached_property
    def columns(self) -> Ints:
        return np.array([column for term in self.terms for column in term.columns], np.intp)

    @cached_property
    def parts(self) -> list[Expression]:
        formula = self.design.formula
        return [node for node in (*formula.parts, *formula.offsets) if self.name in node.names]

    @property
    def is_number(self) -> bool:
        return self.name in self.design.reading().numbers

    def set_to(self, value: Any) -> Change:
        value = value.item() if isinstance(value, np.generic) else value
        if not isinstance(value, str | Real | date):
            raise DataError(f"{self.name} needs one value, not {value!r}.")
        label = (
            as_labels(pl.Series([value])).labels if isinstance(value, date) else pl.Series([value])
        )
        self._check_level(label)
        number = self._as_number(value) if self.is_number else math.nan
        return self._replacing(lambda values: np.full(len(values), number), label)

    def moved(self, step: float, relative: bool = False) -> Change:
        """Up by `step`, or by that share of its value."""
        if self.name in self.design.reading().labels:
            raise DataError(
                f"{self.name} is a factor, so it cannot move by a step. Name its levels instead."
            )
        return self._replacing(
            lambda values: values * (1 + step) if relative else values + step, None
        )

    def moved_by(self, text: str) -> Change | None:
        """The change that "+2" or "-10%" describes, if the text is like that."""
        match = _RELATIVE.fullmatch(text) if self.is_number else None
        if match is None or not (match[2] or match[1][0] in "+-"):
            return None
        return self.moved(float(match[1]) / (100 if match[2] else 1), relative=bool(match[2]))

    def _as_number(self, value: Any) -> float:
        if isinstance(value, Real) and math.isfinite(value):
            return float(value)
        if self.design.kinds[self.name] == "date" and isinstance(value, str | date):
            with suppress(DataError):
                return float(as_numbers(pl.Series([value]))[0])
        raise DataError(f"{self.name} is a number in the model, so it cannot be {value!r}.")

    def _check_level(self, label: pl.Series) -> None:
        for part in self.design.factors:
            levels = self.design.levels[part.text]
            if column_behind(part) == self.name and levels.find(label)[0] < 0:
                known = listed(map(repr, levels.texts), 12)
                raise DataError(
                    f"{level_text(label[0])!r} is not a level of {self.name}, which has {known}."
                )

    def _replacing(self, new_numbers: Callable[[Any], Any], label: pl.Series | None) -> Change:
        name = self.name
        nodes = [node for part in self.parts for node in part.walk() if name in node.names]
        stale = {key for node in nodes for key in (node.text, codes_key(node))}

        def change(batch: Batch) -> Batch:
            numbers, labels = dict(batch.numbers), dict(batch.labels)
            if name in numbers:
                numbers[name] = new_numbers(numbers[name])
            if label is not None:
                labels[name] = Coded(np.zeros(len(batch), np.int8), label)
            known = {key: values for key, values in batch.known.items() if key not in stale}
            return Batch(numbers, labels, batch.places, known)

        return change


def at_level(part: Expression, level: int) -> Change:
    """Every row in one level of a computed factor, such as an interval of `cut`."""
    key = codes_key(part)
    return lambda batch: replace(batch, known=batch.known | {key: np.full(len(batch), level)})


def in_turn(changes: list[Change]) -> Change:
    def change(batch: Batch) -> Batch:
        for each in changes:
            batch = each(batch)
        return batch

    return change
