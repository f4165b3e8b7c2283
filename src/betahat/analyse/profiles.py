"""What an effect is averaged over: the sample, the sample with values fixed, or its means."""

import math
from collections.abc import Mapping
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from betahat.analyse.changes import Change, Variable, as_list, in_turn
from betahat.arrays import Floats
from betahat.data.batch import Batch
from betahat.data.columns import level_text
from betahat.design.design import Design, codes_key
from betahat.design.sample import total
from betahat.design.types import compares_text
from betahat.errors import BetahatError
from betahat.formula.syntax import Expression

MAX_PROFILES = 10_000


class Profile(NamedTuple):
    values: dict[str, Any]
    change: Change

    @property
    def text(self) -> str:
        fixed = ", ".join(f"{name} = {level_text(value)}" for name, value in self.values.items())
        return f" with {fixed}" if fixed else ""


def profiles(design: Design, at: Mapping[str, Any]) -> list[Profile]:
    """Every combination of the given values, the last variable changing fastest."""
    variables = [Variable.named(design, name, "at") for name in at]
    grids = [as_list(values) for values in at.values()]
    if not 0 < math.prod(map(len, grids)) <= MAX_PROFILES:
        raise BetahatError(f"at must give from 1 to {MAX_PROFILES:,} combinations of values.")
    names = [variable.name for variable in variables]
    changes = [list(map(each.set_to, grid)) for each, grid in zip(variables, grids, strict=True)]
    return [
        Profile(dict(zip(names, values, strict=True)), in_turn(list(chosen)))
        for values, chosen in zip(product(*grids), product(*changes), strict=True)
    ]


def profile_columns(rows: list[Profile]) -> list[pl.Series]:
    names = rows[0].values if rows else ()
    return [pl.Series(name, [row.values[name] for row in rows], strict=False) for name in names]


class Means(NamedTuple):
    """Weighted sums from which the average row is made."""

    weight: float
    numbers: dict[str, float]
    known: dict[str, Any]
    first: "_First"

    @classmethod
    def of(cls, design: Design, batch: Batch, weight: Floats | None) -> "Means":
        known: dict[str, Any] = {
            codes_key(part): np.bincount(
                design.codes(part, batch), weight, len(design.levels[part.text])
            )[:, None]
            for part in design.factors
        }
        for node in _text_comparisons(design):
            known[node.text] = np.array([total(design.evaluator.numbers(node, batch), weight)])
        for key, columns in design.held(batch).items():
            known[key] = np.array([[total(column, weight)] for column in columns])
        sums = {name: total(values, weight) for name, values in batch.numbers.items()}
        whole = len(batch) if weight is None else float(weight.sum())
        return cls(whole, sums, known, _First(batch.take(np.zeros(1, int))))

    def row(self) -> Batch:
        """Numbers at their means, and factors at their levels' shares."""
        numbers = {name: np.array([value / self.weight]) for name, value in self.numbers.items()}
        known = {key: value / self.weight for key, value in self.known.items()}
        return Batch(numbers, self.first.batch.labels, range(1), known)


class _First:
    """The first row, whose labels fill in where the shares have already been given."""

    def __init__(self, batch: Batch) -> None:
        self.batch = batch

    def __add__(self, other: "_First") -> "_First":
        return self


def _text_comparisons(design: Design) -> list[Expression]:
    return [
        node
        for part in design.formula.parts
        for node in part.walk()
        if compares_text(node, design.kinds)
    ]
