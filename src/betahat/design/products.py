"""The values of one term in a batch: products of its numbers, spread over its factors' cells."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from betahat.arrays import Floats, Ints
from betahat.data.batch import Batch
from betahat.design.coding import CodedTerm, Numeric
from betahat.design.expressions import Evaluator
from betahat.linalg.block import Indicator


def products(term: CodedTerm, evaluator: Evaluator, batch: Batch) -> list[Any]:
    """Each product of the term's numeric columns; with none, `None` for ones."""
    if not term.numerics:
        return [None]
    return reduce(_multiplied, [_columns(piece, evaluator, batch) for piece in term.numerics])


def slopes(term: CodedTerm, evaluator: Evaluator, batch: Batch, name: str) -> list[Any]:
    """The derivatives of `products` in one variable, by the product rule."""
    values: list[Any] = [1.0]
    rates: list[Any] = [np.zeros(len(batch))]
    for piece in term.numerics:
        columns = _columns(piece, evaluator, batch)
        own = np.broadcast_to(evaluator.slope(piece.part, name, batch), (piece.width, len(batch)))
        pairs = zip(_multiplied(rates, columns), _multiplied(values, list(own)), strict=True)
        values, rates = _multiplied(values, columns), [a + b for a, b in pairs]
    return rates


def indicators(term: CodedTerm, values: list[Any], codes: Sequence[Ints]) -> list[Indicator]:
    """The term's columns with its factors kept as codes."""
    count = math.prod(factor.width for factor in term.factors)
    cells: Any = None  # Which dummy each row fills; `count` for none.
    stride = 1
    for factor, levels in zip(term.factors, codes, strict=True):
        place = np.full(len(factor.levels) + 1, count)
        place[factor.coded] = np.arange(factor.width) * stride
        own = place.take(levels)
        cells = own if cells is None else np.minimum(cells + own, count)
        stride *= factor.width
    return [Indicator(cells, value, at) for value, at in zip(values, term.grid, strict=True)]


def write_dummies(term: CodedTerm, values: list[Any], codes: Sequence[Ints], out: Floats) -> None:
    """The same columns, written out."""
    each = (factor.columns(levels) for factor, levels in zip(term.factors, codes, strict=True))
    dummies = reduce(_crossed, each)
    if len(values) == 1:
        np.multiply(dummies, 1.0 if values[0] is None else values[0], out=out)
        return
    for value, columns in zip(values, term.grid, strict=True):
        out[columns - term.columns.start] = dummies * value


def _columns(piece: Numeric, evaluator: Evaluator, batch: Batch) -> list[Floats]:
    values = evaluator.numbers(piece.part, batch)
    return [values] if values.ndim == 1 else list(values)


def _multiplied(first: list[Any], second: list[Any]) -> list[Any]:
    return [a * b for b in second for a in first]


def _crossed(first: Floats, second: Floats) -> Floats:
    return (second[:, None] * first).reshape(len(first) * len(second), -1)
