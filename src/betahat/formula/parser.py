"""A precedence-climbing parser for formulas and the arithmetic inside them."""

import math
from functools import lru_cache
from typing import NamedTuple

from betahat.errors import FormulaError, suggestion
from betahat.formula.functions import FUNCTIONS, missing_option, unknown_function
from betahat.formula.syntax import (
    PRECEDENCE,
    SIGN_PRECEDENCE,
    Call,
    Chain,
    Constant,
    Dot,
    Expression,
    Name,
    Option,
    Unary,
    is_call,
    is_power,
)
from betahat.formula.tokens import BACKTICK_HINT, Token, pointing, tokenize

MAX_NESTING = 100
_FLAGS = {"TRUE": True, "True": True, "T": True, "FALSE": False, "False": False, "F": False}


class Sides(NamedTuple):
    """`outcome ~ predictors | absorbed`, before the terms are expanded."""

    outcome: Expression
    predictors: Expression
    absorbed: Expression | None


@lru_cache(maxsize=256)
def parse_formula(text: str) -> Sides:
    parser = _Parser(text)
    if parser.at("~"):
        raise parser.error("The outcome is missing: write it before the ~, as in y ~ x.")
    outcome = parser.expression()
    parser.expect("~", "A formula has the outcome, a ~ and the predictors, as in y ~ x.")
    predictors = parser.terms()
    absorbed = parser.terms() if parser.take("|") else None
    parser.finish()
    return Sides(outcome, predictors, absorbed)


def parse_expression(text: str) -> Expression:
    parser = _Parser(text)
    expression = parser.expression()
    parser.finish()
    return expression


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = tokenize(text)
        self.index = 0
        self.depth = -1
        self.among_terms = False

    @property
    def token(self) -> Token:
        return self.tokens[self.index]

    def advance(self) -> Token:
        token = self.token
        self.index = min(self.index + 1, len(self.tokens) - 1)
        return token

    def at(self, symbol: str, ahead: int = 0) -> bool:
        token = self.tokens[min(self.index + ahead, len(self.tokens) - 1)]
        return token.kind == "symbol" and token.value == symbol

    def take(self, symbol: str) -> bool:
        found = self.at(symbol)
        if found:
            self.advance()
        return found

    def error(self, problem: str, token: Token | None = None) -> FormulaError:
        return pointing(self.text, (token or self.token).position, problem)

    def expect(self, symbol: str, problem: str) -> None:
        if not self.take(symbol):
            raise self.stray(problem)

    def finish(self) -> None:
        if self.token.kind != "end":
            raise self.stray(f"This {self.token.value} is out of place.")

    def stray(self, problem: str) -> FormulaError:
        if self.token.kind not in ("symbol", "end"):
            problem = f"An operator such as + is missing here. {BACKTICK_HINT}"
        return self.error(problem)

    def terms(self) -> Expression:
        self.among_terms = True
        return self.expression(PRECEDENCE["|"])

    def expression(self, above: int = 0) -> Expression:
        """Everything joined by operators that bind more tightly than `above`."""
        self.depth += 1
        self.check_nesting(self.depth)
        left = self.operand()
        while (level := self.operator_level()) > above:
            operands, operators = [left], []
            while self.operator_level() == level:
                operators.append(self.operator())
                # `^` groups from the right, so its right side may hold another.
                operands.append(self.expression(level - 1 if operators[-1] == "^" else level))
            left = Chain(tuple(operands), tuple(operators))
        self.check_nesting(left.height)
        self.depth -= 1
        return left

    def check_nesting(self, depth: int) -> None:
        if depth > MAX_NESTING:
            raise self.error(f"The formula is nested more than {MAX_NESTING} deep. Simplify it.")

    def operator_level(self) -> int:
        is_binary = self.token.kind == "symbol" and self.token.value != "!"
        return PRECEDENCE.get(self.token.value, 0) if is_binary else 0

    def operator(self) -> str:
        symbol = self.token.value
        if self.among_terms and PRECEDENCE.get(symbol, 9) < PRECEDENCE["+"]:
            if symbol == "|":
                raise self.error("Absorbed effects come last, outside brackets: y ~ x | firm.")
            raise self.error("A comparison among the predictors goes inside I(): I(x > 0).")
        if not self.among_terms and symbol == ":":
            raise self.error("In arithmetic, multiply with * instead of :.")
        return self.advance().value

    def operand(self) -> Expression:
        if self.at("!"):
            return Unary(self.operator(), self.expression(PRECEDENCE["!"]))
        token = self.advance()
        match token.kind, token.value:
            case "symbol", "-":
                return Unary("-", self.expression(SIGN_PRECEDENCE))
            case "symbol", "+":
                return self.expression(SIGN_PRECEDENCE)
            case "symbol", "(":
                inner = self.expression()
                self.expect(")", "A closing ) is missing here.")
                return inner
            case "symbol", "." if self.among_terms:
                return Dot()
            case "name", _ if self.at("("):
                return self.call(token)
            case "name", "TRUE" | "FALSE" if not self.among_terms:
                return Constant(float(_FLAGS[token.value]))
            case "name" | "quoted", _:
                return Name(token.value)
            case "number", _ if math.isfinite(float(token.value)):
                return Constant(float(token.value))
            case "text", _ if not self.among_terms:
                return Constant(token.value)
            case "text", _:
                raise self.error(f"Quotes do not make a column name. {BACKTICK_HINT}", token)
        raise self.error("A column name is needed here.", token)

    def call(self, name: Token) -> Expression:
        if name.value not in FUNCTIONS:
            raise self.error(f"{unknown_function(name.value)} {BACKTICK_HINT}", name)
        self.advance()
        outside, self.among_terms = self.among_terms, False
        argument = self.expression()
        options = self.options(name.value)
        self.expect(")", "A closing ) is missing here.")
        self.among_terms = outside
        if problem := missing_option(name.value, {key for key, _ in options}):
            raise self.error(problem, name)
        if name.value == "I" and _needs_no_i(argument):
            return argument
        return Call(name.value, argument, options)

    def options(self, function: str) -> tuple[tuple[str, Option], ...]:
        parameters, given = FUNCTIONS[function], dict[str, Option]()
        while self.take(","):
            start = self.token
            key = next((key for key in parameters if key not in given), "")
            if self.at("=", ahead=1):
                key = self.advance().value
                self.advance()
            if key not in parameters or key in given:
                hint = suggestion(key, parameters) if key and key not in given else ""
                raise self.error(f"{function}() does not take this option. {hint}".strip(), start)
            value = self.option_value()
            given[key] = (value,) if key == "knots" and isinstance(value, float) else value
            if not parameters[key].accepts(given[key]):
                raise self.error(f"In {function}(), {key} must be {parameters[key].wanted}.", start)
        return tuple((key, given[key]) for key in parameters if key in given)

    def option_value(self) -> Option:
        if self.token.kind == "text":
            return self.advance().value
        if self.token.kind == "name" and self.token.value in _FLAGS:
            return _FLAGS[self.advance().value]
        if self.token.value != "c" or not self.at("(", ahead=1):
            return self.number()
        self.index += 2
        numbers = [self.number()]
        while self.take(","):
            numbers.append(self.number())
        self.expect(")", "A closing ) is missing here.")
        return tuple(numbers)

    def number(self) -> float:
        sign = -1 if self.take("-") else 1
        if self.token.kind != "number" and self.token.value != "Inf":
            raise self.error('An option is a number, TRUE, FALSE, "text" in quotes, or c(1, 2).')
        return sign * float(self.advance().value)


def _needs_no_i(node: Expression) -> bool:
    """Whether `I(node)` says nothing that `node` does not, so that both spellings are one term."""
    if is_power(node):
        base, exponent = node.children
        return isinstance(base, Name | Call) and isinstance(exponent, Constant)
    return isinstance(node, Name | Call) and not is_call(node, "offset")
