"""How a variable enters a formula: straight, logged or curved, and alone or with others."""

from collections.abc import Callable, Iterator

from betahat.design.types import is_logical
from betahat.formula.syntax import Call, Chain, Expression, Name, Unary, is_call
from betahat.formula.terms import Formula, Term

_AFFINE = ("I", "center", "scale")
_LOGS = ("log", "log2", "log10")


def is_straight(formula: Formula, name: str) -> bool:
    """Whether the index is linear in the variable when the others are held."""
    return _is_linear(formula, name, lambda node: node == Name(name))


def is_straight_in_log(formula: Formula, name: str) -> bool:
    return _is_linear(formula, name, lambda node: _is_log_of(name, node))


def is_logged(formula: Formula, name: str) -> bool:
    """Whether the variable enters only through its log, so that steps are relative."""

    def only_in_logs(node: Expression) -> bool:
        return _is_log_of(name, node) or (
            node != Name(name) and all(map(only_in_logs, node.children))
        )

    return all(map(only_in_logs, formula.parts))


def _is_log_of(name: str, node: Expression) -> bool:
    """True of log(x), and of log(x / 1000) and log(x / z), which are linear in it."""
    if not (isinstance(node, Call) and node.function in _LOGS):
        return False
    inner = node.argument
    is_ratio = isinstance(inner, Chain) and inner.operators[0] in "*/"
    pieces = inner.children if is_ratio else (inner,)
    return {piece for piece in pieces if name in piece.names} == {Name(name)}


def _is_linear(formula: Formula, name: str, is_unit: Callable[[Expression], bool]) -> bool:
    def degree(node: Expression) -> float:
        """Above 1 for a curve. A jump counts half: it bends a slope only when multiplied by one."""
        if name not in node.names or is_call(node, "mean"):
            return 0
        if is_unit(node):
            return 1
        if is_logical(node) or is_call(node, "cut"):
            return 0.5
        degrees = [degree(child) for child in node.children]
        if _is_additive(node):
            return max(degrees)
        if isinstance(node, Chain) and node.operators[0] in "*/":
            divides = any(op == "/" and name in other.names for op, other in node.steps())
            return 2 if divides else sum(degrees)
        return 2

    products = [term.parts for term in formula.terms] + [(node,) for node in formula.offsets]
    return all(sum(map(degree, parts)) <= 1 for parts in products)


def _is_additive(node: Expression) -> bool:
    return (
        is_call(node, *_AFFINE)
        or (isinstance(node, Unary) and node.operator == "-")
        or (isinstance(node, Chain) and node.operators[0] in "+-")
    )


def joins(term: Term, one: str, other: str) -> bool:
    """Whether the term makes the slope of one variable depend on the other."""

    def entangles(node: Expression) -> bool:
        if not {one, other} <= set(node.names) or _is_log_of(one, node):
            return False
        return any(map(entangles, node.children)) if _is_additive(node) else True

    return any(
        entangles(left) if left is right else one in left.names and other in right.names
        for left in term.parts
        for right in term.parts
    )


def partners(formula: Formula, name: str) -> list[str]:
    """The variables that this one interacts with."""

    def found() -> Iterator[str]:
        for term in formula.terms:
            if name in term.names:
                yield from (each for each in term.names if each != name and joins(term, name, each))

    return list(dict.fromkeys(found()))
