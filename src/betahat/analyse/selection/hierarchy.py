"""Which terms a term needs: `a:b` needs `a` and `b`, and `x^2` needs `x`, if they are terms."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from betahat.design.coding import CodedTerm, code_terms
from betahat.design.design import Design
from betahat.formula.syntax import (
    Call,
    Chain,
    Expression,
    Unary,
    constant_number,
    is_call,
    is_power,
)
from betahat.formula.terms import Term

Subset = frozenset[int]
"""Terms, by their places in the formula."""


class Hierarchy:
    def __init__(self, terms: Sequence[Term], keep: Iterable[int] = ()) -> None:
        self.needs = _needs([_product(map(_powers, term.parts)) for term in terms])
        """For each term: itself and the terms that it cannot be without."""
        above = defaultdict(list)
        for place, needed in enumerate(self.needs):
            for lower in needed:
                above[lower].append(place)
        self.needed_by = [frozenset(above[place]) for place in range(len(terms))]
        self.smallest: Subset = frozenset().union(*(self.needs[place] for place in keep))
        self.largest: Subset = frozenset(range(len(terms)))

    def entering(self, current: Subset) -> list[Subset]:
        """Each absent term, along with the absent terms that it needs."""
        return [self.needs[place] - current for place in sorted(self.largest - current)]

    def leaving(self, current: Subset) -> list[Subset]:
        """Each term that may go, along with those that need it. Later terms give way first."""
        return [self.needed_by[place] & current for place in sorted(current - self.smallest)[::-1]]

    def fixes_coding(self, design: Design) -> bool:
        """Whether each term has the same columns in every model.

        In `0 + g + h` and `g:x + h:x` it does not: h has a base level only while g is there.
        """

        def width_alone(place: int, term: CodedTerm) -> int:
            places = sorted(self.needs[place] | self.smallest)
            formula = replace(design.formula, terms=tuple(design.formula.terms[i] for i in places))
            coded = code_terms(formula, design.levels, design.origins)
            return len(coded[places.index(place)].columns)

        return all(
            width_alone(place, term) == len(term.columns)
            for place, term in enumerate(design.terms)
            if term.factors
        )


def _needs(products: Sequence[Counter[str]]) -> list[Subset]:
    by_base = defaultdict(list)
    for place, powers in enumerate(products):
        by_base[min(powers, default="")].append(place)
    return [
        frozenset([place, *(i for base in powers for i in by_base[base] if products[i] < powers)])
        for place, powers in enumerate(products)
    ]


def _product(factors: Iterable[Counter[str]]) -> Counter[str]:
    return sum(factors, Counter())


def _powers(node: Expression) -> Counter[str]:
    """The expression as a product of powers, whatever their origin and units."""
    if not node.names or is_call(node, "mean"):
        return Counter()
    if isinstance(node, Call) and node.function in ("I", "center", "scale", "C"):
        return _powers(node.argument)
    if isinstance(node, Unary) and node.operator == "-":
        return _powers(node.operand)
    if isinstance(node, Chain):
        operands = [_powers(operand) for operand in node.operands]
        degree = constant_number(node.operands[1])
        if is_power(node) and degree is not None and degree >= 1 and degree.is_integer():
            return Counter({base: power * int(degree) for base, power in operands[0].items()})
        is_shift = node.operators[0] in ("+", "-") and sum(map(bool, operands)) == 1
        steps = zip(node.operators, operands[1:], strict=True)
        if is_shift or all(sign == "*" or (sign == "/" and not by) for sign, by in steps):
            return _product(operands)
    return Counter([node.text])
