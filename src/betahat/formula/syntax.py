"""The syntax tree. Every node has a canonical `text`, which parses back to the same node."""

import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

Option = float | str | bool | tuple[float, ...]

# Loosest first. Unary minus sits between `:` and `^`, as in R.
PRECEDENCE = {
    "|": 1, "&": 2, "!": 3,
    "==": 4, "!=": 4, "<": 4, "<=": 4, ">": 4, ">=": 4,
    "+": 5, "-": 5, "*": 6, "/": 6, ":": 7, "^": 9,
}  # fmt: skip
SIGN_PRECEDENCE = 8
ATOM_PRECEDENCE = 10
LOGICAL_PRECEDENCE = PRECEDENCE["=="]


def is_name_character(character: str) -> bool:
    return character in "._\u200c\u200d・" or unicodedata.category(character)[0] in "LMN"


def quoted(name: str) -> str:
    """A column name as it must be typed in a formula."""
    reads_otherwise = name in ("", "TRUE", "FALSE") or name[0].isdecimal() or name[0] == "."
    if not reads_otherwise and all(map(is_name_character, name)):
        return name
    return "`" + name.replace("`", "``") + "`"


def option_text(value: Option) -> str:
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if isinstance(value, str):
        return '"' + value.replace('"', '""') + '"'
    if isinstance(value, tuple):
        return f"c({', '.join(map(option_text, value))})"
    return repr(value).removesuffix(".0").replace("inf", "Inf")


@dataclass(frozen=True)
class Expression:
    @property
    def children(self) -> tuple["Expression", ...]:
        return ()

    @property
    def precedence(self) -> int:
        return ATOM_PRECEDENCE

    @cached_property
    def text(self) -> str:
        raise NotImplementedError

    @cached_property
    def height(self) -> int:
        return 1 + max((child.height for child in self.children), default=-1)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The columns that the expression reads, in order of appearance."""
        return tuple(dict.fromkeys(node.name for node in self.walk() if isinstance(node, Name)))

    def walk(self) -> Iterator["Expression"]:
        """Every node, children first."""
        for child in self.children:
            yield from child.walk()
        yield self

    def renamed(self, rename: Callable[[str], str]) -> "Expression":
        return self

    def text_within(self, precedence: int) -> str:
        return self.text if self.precedence > precedence else f"({self.text})"


@dataclass(frozen=True)
class Name(Expression):
    name: str

    @cached_property
    def text(self) -> str:
        return quoted(self.name)

    def renamed(self, rename: Callable[[str], str]) -> Expression:
        return Name(rename(self.name))


@dataclass(frozen=True)
class Constant(Expression):
    value: float | str

    @cached_property
    def text(self) -> str:
        return option_text(self.value)


@dataclass(frozen=True)
class Dot(Expression):
    @cached_property
    def text(self) -> str:
        return "."


@dataclass(frozen=True)
class Unary(Expression):
    operator: str
    operand: Expression

    @property
    def children(self) -> tuple[Expression, ...]:
        return (self.operand,)

    @property
    def precedence(self) -> int:
        return PRECEDENCE["!"] if self.operator == "!" else SIGN_PRECEDENCE

    @cached_property
    def text(self) -> str:
        return self.operator + self.operand.text_within(SIGN_PRECEDENCE)

    def renamed(self, rename: Callable[[str], str]) -> Expression:
        return Unary(self.operator, self.operand.renamed(rename))


@dataclass(frozen=True)
class Chain(Expression):
    """Operands joined from the left by operators of one precedence; flat, so length is no depth."""

    operands: tuple[Expression, ...]
    operators: tuple[str, ...]

    @property
    def children(self) -> tuple[Expression, ...]:
        return self.operands

    @property
    def precedence(self) -> int:
        return PRECEDENCE[self.operators[0]]

    def steps(self) -> Iterator[tuple[str, Expression]]:
        return zip(self.operators, self.operands[1:], strict=True)

    @cached_property
    def text(self) -> str:
        gap = "" if self.operators[0] in "^:" else " "
        rest = (f"{gap}{op}{gap}{node.text_within(self.precedence)}" for op, node in self.steps())
        return self.operands[0].text_within(self.precedence) + "".join(rest)

    def renamed(self, rename: Callable[[str], str]) -> Expression:
        return Chain(tuple(node.renamed(rename) for node in self.operands), self.operators)


@dataclass(frozen=True)
class Call(Expression):
    """A function from the fixed table: one argument that varies by row, and constant options."""

    function: str
    argument: Expression
    options: tuple[tuple[str, Option], ...] = ()

    @property
    def children(self) -> tuple[Expression, ...]:
        return (self.argument,)

    def option(self, name: str) -> Option | None:
        return dict(self.options).get(name)

    def count(self, name: str) -> int:
        """An option that is a whole number, or 0 if it is not one."""
        value = self.option(name)
        return int(value) if isinstance(value, float) else 0

    @cached_property
    def text(self) -> str:
        options = (
            option_text(value) if name in ("degree", "breaks") else f"{name}={option_text(value)}"
            for name, value in self.options
        )
        return f"{self.function}({', '.join([self.argument.text, *options])})"

    def renamed(self, rename: Callable[[str], str]) -> Expression:
        return Call(self.function, self.argument.renamed(rename), self.options)


def is_call(node: Expression, *functions: str) -> bool:
    return isinstance(node, Call) and node.function in functions


def is_power(node: Expression) -> bool:
    return isinstance(node, Chain) and node.operators == ("^",)


def without_i(node: Expression) -> Expression:
    while isinstance(node, Call) and node.function == "I":
        node = node.argument
    return node


def constant_number(node: Expression) -> float | None:
    """The value of a number written out, with or without a sign."""
    if isinstance(node, Unary) and node.operator == "-":
        value = constant_number(node.operand)
        return None if value is None else -value
    return node.value if isinstance(node, Constant) and isinstance(node.value, float) else None


def label(node: Expression) -> str:
    """How a part of a term is shown: its text, but a lone name needs no backticks."""
    return node.name if isinstance(node, Name) else node.text
