"""The changes to a formula that remedies propose."""

from collections.abc import Iterable
from dataclasses import replace

from betahat.formula.syntax import Call, Chain, Constant, Expression
from betahat.formula.terms import Formula, Term


def adding(formula: Formula, *parts: Expression) -> Formula:
    return replace(formula, terms=(*formula.terms, Term(parts)))


def squared(node: Expression) -> Expression:
    return Chain((node, Constant(2.0)), ("^",))


def curves(node: Expression) -> list[Expression]:
    """A cubic, and two splines for what no polynomial follows."""
    options = (("poly", "degree", 3.0), ("ns", "df", 4.0), ("ns", "df", 8.0))
    return [Call(function, node, ((name, size),)) for function, name, size in options]


def with_part(formula: Formula, new: Expression) -> Formula:
    """`new` in place of every part that is made of the same variables."""
    terms = (
        Term(tuple(dict.fromkeys(new if old.names == new.names else old for old in term.parts)))
        for term in formula.terms
    )
    return replace(formula, terms=tuple(dict.fromkeys(terms)))


def with_logs(formula: Formula, nodes: Iterable[Expression]) -> Formula:
    for node in nodes:
        log = Call("log", node)
        formula = (
            replace(formula, outcome=log) if node == formula.outcome else with_part(formula, log)
        )
    return formula


def without(formula: Formula, dropped: Iterable[Term]) -> Formula:
    gone = set(dropped)
    return replace(formula, terms=tuple(term for term in formula.terms if term not in gone))
