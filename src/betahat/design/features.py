"""A formula's terms as a plain matrix, for models that have no coefficients."""

import math
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from betahat.arrays import Floats, Mask
from betahat.data.batch import Batch
from betahat.design.bind import bind
from betahat.design.coding import CodedTerm, Factor, Numeric
from betahat.design.design import Design
from betahat.design.rows import Rows
from betahat.design.sample import Roles, Sample
from betahat.errors import DataError, FormulaError, Note, counted
from betahat.formula.terms import Formula

MAX_CELLS = 250_000_000


@dataclass(frozen=True)
class Task:
    """What is to be predicted from what."""

    formula: Formula
    roles: Roles
    binary: bool
    event: Any = None

    def bind(self, rows: Rows, notes: list[Note]) -> tuple[Design, Sample]:
        if self.formula.absorbed or self.formula.offsets:
            raise FormulaError(
                "Only a regression can have absorbed effects or an offset. Give those columns as "
                "ordinary terms."
            )
        if not self.formula.terms:
            raise FormulaError("The formula needs at least one predictor.")
        design, sample = bind(self.formula, self.roles, rows, notes, self.binary, self.event)
        check_fits_memory(sample.counts.used, design)
        return design, sample


def check_fits_memory(rows: float, design: Design) -> None:
    if rows * (width := len(measured(design))) > MAX_CELLS:
        raise DataError(
            f"This model holds its rows in memory, and {counted(rows, 'row')} of "
            f"{counted(width, 'column')} pass the limit of {MAX_CELLS:,} values. Use a sample of "
            "the rows or fewer terms."
        )


def features(design: Design, batch: Batch) -> Floats:
    """Rows × columns, with a column for every level. NaN where a level is unknown."""

    def columns(piece: Numeric | Factor) -> Floats:
        if isinstance(piece, Numeric):
            return np.atleast_2d(design.evaluator.numbers(piece.part, batch))
        return design.codes(piece.part, batch) == np.arange(len(piece.levels))[:, None]

    def crossed(first: Floats, second: Floats) -> Floats:
        return (second[:, None] * first).reshape(-1, len(batch))

    terms = [reduce(crossed, map(columns, term.pieces)) for term in design.terms]
    matrix = np.ascontiguousarray(np.concatenate(terms, dtype=float).T)
    matrix[design.unknown(batch)] = np.nan
    return matrix


def measured(design: Design) -> Mask:
    """Which columns of `features` hold amounts, as opposed to marking a level."""
    return np.repeat([bool(term.numerics) for term in design.terms], [*map(_width, design.terms)])


def _width(term: CodedTerm) -> int:
    return math.prod(p.width if isinstance(p, Numeric) else len(p.levels) for p in term.pieces)


def where_known(design: Design, batch: Batch, predict: Any) -> Floats:
    """`predict` of the features of the rows that have them all; NaN for the rest."""
    matrix, result = features(design, batch), np.full(len(batch), np.nan)
    if (known := np.isfinite(matrix).all(axis=1)).any():
        result[known] = predict(matrix[known])
    return result
