"""Evaluates formula expressions on a batch, and differentiates them exactly."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import polars as pl

from betahat.arrays import Floats, Mask
from betahat.data.batch import Batch
from betahat.data.columns import Coded, as_labels, level_text
from betahat.design import bases
from betahat.design.types import Kinds, compares_text, is_basis, is_logical
from betahat.errors import FormulaError
from betahat.formula.syntax import Call, Chain, Constant, Expression, Name, Unary

Learned = Mapping[str, tuple[float, ...]]
"""What each transform learned from the sample, by its text."""

# Each function with its derivative.
_FUNCTIONS: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    "I": (lambda x: x, lambda x: 1.0),
    "log": (np.log, lambda x: 1 / x),
    "log2": (np.log2, lambda x: 1 / (x * math.log(2))),
    "log10": (np.log10, lambda x: 1 / (x * math.log(10))),
    "log1p": (np.log1p, lambda x: 1 / (1 + x)),
    "exp": (np.exp, np.exp),
    "sqrt": (np.sqrt, lambda x: 0.5 / np.sqrt(x)),
    "abs": (np.abs, np.sign),
}
_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": bases.power,
}  # fmt: skip
_LOGIC: dict[str, Callable[[Any, Any], Any]] = {
    "==": np.equal, "!=": np.not_equal, "&": np.logical_and, "|": np.logical_or,
    "<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal,
}  # fmt: skip
_FALSE_TRUE = pl.Series([False, True])


@dataclass(frozen=True)
class Evaluator:
    """Undefined results come out as NaN, infinity or a code of -1, for the caller to count."""

    kinds: Kinds
    learned: Learned

    def numbers(self, node: Expression, batch: Batch) -> Floats:
        """n values, or k × n for a basis."""
        if isinstance(node, Name):
            return batch.numbers[node.name]
        if node.text not in batch.known:
            value = self._value(node, batch)
            batch.known[node.text] = value if np.ndim(value) else np.full(len(batch), value)
        values: Floats = batch.known[node.text]
        return values

    def labels(self, node: Expression, batch: Batch) -> Coded:
        match node:
            case Name():
                return batch.labels[node.name]
            case Call(function="C" | "I"):
                return self.labels(node.argument, batch)
            case Call(function="cut"):
                x = self.numbers(node.argument, batch)
                return bases.intervals(
                    x, self.learned[node.text], node.option("right") is not False
                )
            case Call(function="lower"):
                coded = self.labels(node.argument, batch)
                merged = as_labels(
                    coded.labels.cast(pl.String).str.strip_chars().str.to_lowercase()
                )
                return Coded(np.append(merged.codes, -1).take(coded.codes), merged.labels)
        values = self.numbers(node, batch)
        if is_logical(node):
            return Coded(np.where(np.isnan(values), -1, values).astype(np.int8), _FALSE_TRUE)
        return as_labels(pl.Series(np.where(np.isfinite(values), values, np.nan)))

    def _value(self, node: Expression, batch: Batch) -> Any:
        match node:
            case Constant(value=str() as text):
                return _days(text)
            case Constant():
                return np.float64(node.value)
            case Unary():
                operand = self._operand(node.operand, batch)
                return -operand if node.operator == "-" else _apply("==", operand, 0.0)
            case Call():
                return self._call(node, self.numbers(node.argument, batch))
            case Chain() if compares_text(node, self.kinds):
                return self._same_text(node, batch)
        assert isinstance(node, Chain)
        value = self._operand(node.operands[0], batch)
        for operator, operand in node.steps():
            value = _apply(operator, value, self._operand(operand, batch))
        return value

    def _operand(self, node: Expression, batch: Batch) -> Any:
        return self.numbers(node, batch) if node.names else self._value(node, batch)

    def _call(self, node: Call, x: Floats, slope: bool = False) -> Any:
        """The function at x, or its derivative there."""
        if node.function in _FUNCTIONS:
            value, base = _FUNCTIONS[node.function][slope](x), node.option("base")
            return value / math.log(base) if isinstance(base, float) else value
        if node.function == "poly" and node.option("raw"):
            return bases.powers(x, node.count("degree"), slope)
        learned = self.learned[node.text]
        match node.function:
            case "poly":
                return bases.orthogonal(x, learned, slope)
            case "ns":
                return bases.natural_spline(x, learned, slope)
            case "mean":
                return 0.0 if slope else learned[0]
        spread = learned[1] if node.function == "scale" else 1.0
        return 1 / spread if slope else (x - learned[0]) / spread

    def _same_text(self, node: Chain, batch: Batch) -> Floats:
        left, right = sorted(node.operands, key=lambda side: isinstance(side, Constant))
        coded = self.labels(left, batch)
        if isinstance(right, Constant):
            other = Coded(np.zeros(1, int), pl.Series([right.value]))
        else:
            other = self.labels(right, batch)
        place = {level_text(value): i for i, value in enumerate(other.labels)}
        matching = np.array([*(place.get(level_text(value), -1) for value in coded.labels), -1])
        truth = _LOGIC[node.operators[0]](matching[coded.codes], other.codes)
        return np.where((coded.codes < 0) | (other.codes < 0), np.nan, truth)

    def slope(self, node: Expression, name: str, batch: Batch) -> Any:
        """The derivative of a numeric expression in the column `name`; 0.0 where it is absent."""
        if name not in node.names or is_logical(node):
            return 0.0
        match node:
            case Name():
                return 1.0
            case Unary():
                return -self.slope(node.operand, name, batch)
            case Call():
                outer = self._call(node, self.numbers(node.argument, batch), slope=True)
                return outer * self.slope(node.argument, name, batch)
        assert isinstance(node, Chain)
        u, du = self._operand(node.operands[0], batch), self.slope(node.operands[0], name, batch)
        for operator, operand in node.steps():
            v, dv = self._operand(operand, batch), self.slope(operand, name, batch)
            u, du = _apply(operator, u, v), _slope_of(operator, u, du, v, dv)
        return du

    def undefined(self, node: Expression, batch: Batch) -> Mask:
        finite = np.isfinite(self.numbers(node, batch))
        return ~np.asarray(finite.all(axis=0)) if is_basis(node) else ~finite


def _apply(operator: str, left: Any, right: Any) -> Any:
    if operator in _ARITHMETIC:
        return _ARITHMETIC[operator](left, right)
    return np.where(np.isnan(left) | np.isnan(right), np.nan, _LOGIC[operator](left, right))


def _slope_of(operator: str, u: Any, du: Any, v: Any, dv: Any) -> Any:
    match operator:
        case "*":
            return du * v + u * dv
        case "/":
            return (du - u * dv / v) / v
        case "^":
            through_base = v * bases.power(u, v - 1) * du if np.any(du) else 0.0
            return through_base + u**v * np.log(u) * dv if np.any(dv) else through_base
    return _ARITHMETIC[operator](du, dv)


def _days(text: str) -> float:
    try:
        return float((date.fromisoformat(text) - date(1970, 1, 1)).days)
    except ValueError:
        raise FormulaError(
            f'"{text}" is text where a number is needed. Text can be compared with a text column '
            'by == or !=, and a date is written "2024-01-31".'
        ) from None
