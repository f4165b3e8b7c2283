"""R's term algebra: a parsed formula expanded into an ordered list of terms."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import or_

from betahat.errors import FormulaError
from betahat.formula.functions import MAX_COLUMNS
from betahat.formula.parser import Sides
from betahat.formula.syntax import (
    Call,
    Chain,
    Constant,
    Dot,
    Expression,
    Name,
    Unary,
    constant_number,
    is_call,
    is_power,
    label,
    without_i,
)


@dataclass(frozen=True)
class Term:
    """A product of parts, such as `TV:Radio`."""

    parts: tuple[Expression, ...]

    @cached_property
    def label(self) -> str:
        return ":".join(map(label, self.parts))

    @cached_property
    def text(self) -> str:
        return ":".join(part.text for part in self.parts)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return names_in(self.parts)


@dataclass(frozen=True)
class Formula:
    outcome: Expression
    terms: tuple[Term, ...]
    intercept: bool = True
    offsets: tuple[Expression, ...] = ()
    absorbed: tuple[Term, ...] = ()

    @cached_property
    def parts(self) -> tuple[Expression, ...]:
        """The distinct parts of all terms."""
        return tuple({part.text: part for term in self.terms for part in term.parts}.values())

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """The columns behind the terms."""
        return names_in(self.parts)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """Every column that the formula reads."""
        absorbed = (part for term in self.absorbed for part in term.parts)
        return names_in([self.outcome, *self.parts, *self.offsets, *absorbed])

    @cached_property
    def text(self) -> str:
        """The formula spelled out; it parses back to the same terms."""
        pieces = [] if self.intercept else ["0"]
        pieces += [term.text for term in self.terms]
        pieces += [f"offset({offset.text})" for offset in self.offsets]
        text = f"{self.outcome.text} ~ {' + '.join(pieces) or '1'}"
        absorbed = " + ".join(term.text for term in self.absorbed)
        return f"{text} | {absorbed}" if absorbed else text


def names_in(expressions: Iterable[Expression]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for node in expressions for name in node.names))


def renamed(sides: Sides, rename: Callable[[str], str]) -> Sides:
    absorbed = sides.absorbed.renamed(rename) if sides.absorbed else None
    return Sides(sides.outcome.renamed(rename), sides.predictors.renamed(rename), absorbed)


def expand(sides: Sides, dot: Sequence[str] = ()) -> Formula:
    """The terms of a formula, where `.` stands for the columns `dot`."""
    outcome = without_i(sides.outcome)
    if not outcome.names:
        raise FormulaError(f"The outcome {outcome.text} names no column.")
    algebra = _Algebra(dot)
    terms = algebra.terms(sides.predictors)
    if any(term.parts == (outcome,) for term in terms):
        raise FormulaError(f"{label(outcome)} is both the outcome and a predictor. Remove one.")
    absorbed = _absorbed(sides.absorbed) if sides.absorbed else ()
    intercept = algebra.intercept or bool(absorbed)
    formula = Formula(outcome, terms, intercept, tuple(algebra.offsets), absorbed)
    if not terms and not intercept:
        raise FormulaError("The formula has no terms. For the mean alone, write y ~ 1.")
    for node in (outcome, *formula.parts, *formula.offsets):
        if any(is_call(inner, "offset") for inner in node.walk()):
            raise FormulaError("offset() is added to the predictors: y ~ x + offset(log(days)).")
    return formula


def spelled_out(sides: Sides) -> Formula:
    """The inverse of `Formula.text`: each term keeps its parts in the order written.

    Expanding would order them by first appearance, which changes when a search drops a term.
    """
    formula = expand(sides)
    products = (_operands(node, ":") for node in _operands(sides.predictors, "+"))
    written = {frozenset(parts): parts for parts in products}
    terms = (Term(written.get(frozenset(term.parts), term.parts)) for term in formula.terms)
    return replace(formula, terms=tuple(terms))


def _operands(node: Expression, operator: str) -> tuple[Expression, ...]:
    return node.operands if isinstance(node, Chain) and node.operators[0] == operator else (node,)


def _absorbed(node: Expression) -> tuple[Term, ...]:
    algebra = _Algebra(())
    terms = algebra.terms(node)
    plain = all(isinstance(part, Name) for part in algebra.parts)
    if not terms or not plain or algebra.offsets:
        raise FormulaError("After |, list columns to absorb: y ~ x | firm + year, or firm:year.")
    return terms


class _Algebra:
    """Expands operators over terms held as bit sets of parts, in R's order."""

    def __init__(self, dot: Sequence[str]) -> None:
        self.dot = dot
        self.parts: dict[Expression, int] = {}
        self.offsets: list[Expression] = []
        self.intercept = True

    def terms(self, node: Expression) -> tuple[Term, ...]:
        expanded = sorted(self.expand(node), key=int.bit_count)
        parts = list(self.parts)
        return tuple(Term(tuple(parts[i] for i in _members(bits))) for bits in expanded)

    def part(self, node: Expression) -> int:
        if not node.names:
            raise FormulaError(f"The term {node.text} names no column.")
        return 1 << self.parts.setdefault(node, len(self.parts))

    def expand(self, node: Expression, adding: bool = True) -> list[int]:
        match node:
            case Constant(value=0.0 | 1.0 as value):
                self.intercept = (value == 1) == adding
                return []
            case Constant():
                raise FormulaError(
                    f"{node.text} is not a term. Arithmetic goes inside I(), as in I(2 * x), "
                    f"and a column with this name goes in backticks: `{node.text}`."
                )
            case Dot():
                return _distinct(self.part(Name(name)) for name in self.dot)
            case Call(function="offset") if adding:
                if node.argument not in self.offsets:
                    self.offsets.append(node.argument)
                return []
            case Unary():
                self.expand(node.operand, not adding)
                return []
            case Chain() if is_power(node):
                return self.power(node)
            case Chain() if node.operators[0] in "+-":
                return self.sum(node, adding)
            case Chain():
                return self.product(node)
        return [self.part(node)]

    def sum(self, node: Chain, adding: bool) -> list[int]:
        terms = dict.fromkeys(self.expand(node.operands[0], adding))
        for operator, operand in node.steps():
            for term in self.expand(operand, adding == (operator == "+")):
                if operator == "+":
                    terms[term] = None
                else:
                    terms.pop(term, None)
            _check_size(len(terms))
        return list(terms)

    def product(self, node: Chain) -> list[int]:
        left = self.factor(node.operands[0])
        for operator, operand in node.steps():
            right = self.factor(operand)
            if operator == ":":
                left = _crossed(left, right)
            elif operator == "*":
                left = _distinct([*left, *right, *_crossed(left, right)])
            else:
                left = _distinct([*left, *_crossed([reduce(or_, left)], right)])
        return left

    def factor(self, node: Expression) -> list[int]:
        offsets = len(self.offsets)
        terms = self.expand(node)
        if not terms or len(self.offsets) > offsets:
            raise FormulaError(
                f"{node.text} cannot be part of an interaction. Arithmetic goes inside I()."
            )
        return terms

    def power(self, node: Chain) -> list[int]:
        base, exponent = node.operands
        degree = constant_number(exponent)
        if degree is None:
            raise FormulaError(f"Put {node.text} inside I(): among terms, a power is a number.")
        if isinstance(base, Name | Call):
            return [self.part(base if degree == 1 else node)]
        if degree < 1 or not degree.is_integer():
            raise FormulaError(f"Put {node.text} inside I(), or cross terms by a whole number.")
        terms = once = self.factor(base)
        for _ in range(min(int(degree), len(once)) - 1):
            terms = _crossed(once, terms)
        return terms


def _members(bits: int) -> Iterator[int]:
    while bits:
        yield (bits & -bits).bit_length() - 1
        bits &= bits - 1


def _crossed(left: list[int], right: list[int]) -> list[int]:
    return _distinct(a | b for a in left for b in right)


def _distinct(terms: Iterable[int]) -> list[int]:
    seen: dict[int, None] = {}
    for term in terms:
        seen[term] = None
        _check_size(len(seen))
    return list(seen)


def _check_size(terms: int) -> None:
    if terms > MAX_COLUMNS:
        raise FormulaError(
            f"The formula expands to more than {MAX_COLUMNS:,} terms, the limit. "
            "Use fewer variables or fewer interactions."
        )
