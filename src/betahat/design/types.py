"""What each expression yields, and so how each column must be read."""

from collections.abc import Mapping

from betahat.data.columns import LABEL_KINDS, Kind
from betahat.errors import FormulaError
from betahat.formula.syntax import (
    LOGICAL_PRECEDENCE,
    Call,
    Chain,
    Constant,
    Expression,
    Name,
    is_call,
    without_i,
)

Kinds = Mapping[str, Kind]


def is_logical(node: Expression) -> bool:
    return without_i(node).precedence <= LOGICAL_PRECEDENCE


def is_text(node: Expression, kinds: Kinds) -> bool:
    """Whether the expression yields labels that are no use in arithmetic."""
    node = without_i(node)
    if isinstance(node, Name):
        return kinds[node.name] in ("text", "category")
    return is_call(node, "C", "cut", "lower")


def is_factor(node: Expression, kinds: Kinds) -> bool:
    if isinstance(node, Name):
        return kinds[node.name] in LABEL_KINDS
    return is_text(node, kinds) or is_logical(node)


def is_basis(node: Expression) -> bool:
    """Whether the expression yields several columns."""
    return is_call(node, "poly", "ns")


def compares_text(node: Expression, kinds: Kinds) -> bool:
    is_equality = isinstance(node, Chain) and node.operators in (("==",), ("!=",))
    return is_equality and any(is_text(side, kinds) for side in node.children)


def column_behind(node: Expression) -> str | None:
    """The column whose values are the factor's levels just as they stand, if there is one."""
    while isinstance(node, Call) and node.function in ("C", "I"):
        node = node.argument
    return node.name if isinstance(node, Name) else None


class Reading:
    """Collects the columns to read as numbers and as labels, and refuses mismatched types."""

    def __init__(self, kinds: Kinds) -> None:
        self.kinds = kinds
        self.numbers: dict[str, None] = {}
        self.labels: dict[str, None] = {}

    def part(self, node: Expression) -> None:
        if isinstance(node, Call) and is_basis(node):
            self.number(node.argument)
        elif is_factor(node, self.kinds):
            self.label(node)
        else:
            self.number(node)

    def label(self, node: Expression) -> None:
        if isinstance(node, Name):
            self.labels[node.name] = None
        elif isinstance(node, Call) and node.function in ("C", "I", "lower"):
            self.label(node.argument)
        elif isinstance(node, Call) and node.function == "cut":
            self.number(node.argument)
        else:
            self.number(node)

    def number(self, node: Expression) -> None:
        if isinstance(node, Name):
            self.numbers[node.name] = None  # Text fails when read, where the odd cell is known.
        elif is_call(node, "poly", "ns", "C", "cut", "lower"):
            raise FormulaError(
                f"{node.text} is not a single number, so it must be a term by itself."
            )
        elif compares_text(node, self.kinds):
            for side in node.children:
                if not isinstance(side, Constant):
                    self.label(side)
        elif node.precedence == LOGICAL_PRECEDENCE and len(node.children) > 2:
            raise FormulaError(f"Split {node.text} into single comparisons joined by &.")
        else:
            for child in node.children:
                self.number(child)
