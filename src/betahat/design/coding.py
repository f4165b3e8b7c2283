"""Which columns each term makes, in R's order and R's full-rank coding."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from betahat.arrays import Floats, Ints
from betahat.data.columns import level_text
from betahat.design.levels import Levels
from betahat.design.types import column_behind, is_basis
from betahat.errors import DataError, suggestion
from betahat.formula.functions import MAX_COLUMNS
from betahat.formula.syntax import Call, Expression, label
from betahat.formula.terms import Formula, Term


@dataclass(frozen=True)
class Numeric:
    part: Expression
    origins: tuple[float, ...]

    @property
    def width(self) -> int:
        return len(self.origins)

    @property
    def names(self) -> list[str]:
        name = label(self.part)
        return [f"{name}[{i + 1}]" for i in range(self.width)] if is_basis(self.part) else [name]


@dataclass(frozen=True)
class Factor:
    part: Expression
    levels: Levels
    omitted: int | None
    """The level without a column: the base, or in sum coding the one coded -1."""
    sum_coded: bool = False

    @property
    def width(self) -> int:
        return len(self.levels) - (self.omitted is not None)

    @cached_property
    def coded(self) -> Ints:
        """The levels that have a column."""
        every = np.arange(len(self.levels))
        return every[every != self.omitted]

    @property
    def names(self) -> list[str]:
        name = column_behind(self.part) or label(self.part)
        return [f"{name}[{self.levels.texts[level]}]" for level in self.coded]

    def columns(self, codes: Ints | Floats) -> Floats:
        """The dummies, from each row's level or from the levels' shares (levels × 1)."""

        def member(levels: Ints) -> Floats:
            return codes[levels] if codes.ndim == 2 else codes == levels[:, None]

        columns = member(self.coded)
        return 1.0 * columns - member(np.array([self.omitted])) if self.sum_coded else columns


@dataclass(frozen=True)
class CodedTerm:
    term: Term
    pieces: tuple[Numeric | Factor, ...]
    columns: range

    @cached_property
    def numerics(self) -> list[Numeric]:
        return [piece for piece in self.pieces if isinstance(piece, Numeric)]

    @cached_property
    def factors(self) -> list[Factor]:
        return [piece for piece in self.pieces if isinstance(piece, Factor)]

    @property
    def names(self) -> list[str]:
        """As in R, the first part varies fastest."""
        return [":".join(names[::-1]) for names in product(*(p.names for p in self.pieces[::-1]))]

    @cached_property
    def grid(self) -> Ints:
        """The column for each product of numeric columns (rows) and each cell of the factors."""
        shape = [piece.width for piece in self.pieces]
        axes = sorted(range(len(shape)), key=lambda i: (isinstance(self.pieces[i], Factor), -i))
        places = np.arange(self.columns.start, self.columns.stop).reshape(shape, order="F")
        return places.transpose(axes).reshape(math.prod(piece.width for piece in self.numerics), -1)

    @property
    def origins(self) -> list[float]:
        """What to subtract from each column. A dummy's zeros make its origin zero."""
        if self.factors:
            return [0.0] * len(self.columns)
        return [math.prod(each) for each in product(*(p.origins for p in self.numerics[::-1]))]


def code_terms(
    formula: Formula, levels: Mapping[str, Levels], origins: Mapping[str, tuple[float, ...]]
) -> tuple[CodedTerm, ...]:
    """A factor drops its base level when the rest of its term is already in the model."""
    coded: list[CodedTerm] = []
    earlier: list[set[str]] = []
    spans_constant, start = formula.intercept, int(formula.intercept and not formula.absorbed)
    for term in formula.terms:
        texts = {part.text for part in term.parts}
        pieces: list[Numeric | Factor] = []
        for part in term.parts:
            if part.text not in levels:
                pieces.append(Numeric(part, origins[part.text]))
                continue
            rest = texts - {part.text}
            reduced = spans_constant and (not rest or any(rest <= other for other in earlier))
            pieces.append(_factor(part, levels[part.text], reduced))
            spans_constant = True
        width = math.prod(piece.width for piece in pieces)
        if start + width > MAX_COLUMNS:
            raise DataError(
                f"With {term.label} ({width:,} columns) the model passes the limit of "
                f"{MAX_COLUMNS:,} columns. Leave out id columns, or absorb them: y ~ x | id."
            )
        coded.append(CodedTerm(term, tuple(pieces), range(start, start + width)))
        earlier.append(texts)
        start += width
    return tuple(coded)


def only(wanted: Collection[Term], coded: Sequence[CodedTerm]) -> tuple[CodedTerm, ...]:
    """Some of the terms, coded as they were, with their columns moved together."""
    kept, start = [], coded[0].columns.start
    for term in coded:
        if term.term in wanted:
            kept.append(replace(term, columns=range(start, start + len(term.columns))))
            start += len(term.columns)
    return tuple(kept)


def _factor(part: Expression, levels: Levels, reduced: bool) -> Factor:
    base = base_level(part, levels)
    if not reduced:
        return Factor(part, levels, None)
    if isinstance(part, Call) and part.option("coding") == "sum":
        return Factor(part, levels, len(levels) - 1 if part.option("base") is None else base, True)
    return Factor(part, levels, base)


def base_level(part: Expression, levels: Levels) -> int:
    base = part.option("base") if isinstance(part, Call) else None
    if base is None:
        return 0
    if (text := level_text(base)) not in levels.texts:
        raise DataError(
            f"In {part.text}, {text!r} is not a level in the rows used. "
            f"{suggestion(text, levels.texts)}"
        )
    return levels.texts.index(text)
