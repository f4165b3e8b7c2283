"""A formula bound to data: everything needed to turn any batch into a block of the model matrix."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from betahat.arrays import Floats, Ints, Mask
from betahat.data.batch import Batch
from betahat.data.table import Request, Table
from betahat.design import products
from betahat.design.coding import CodedTerm, code_terms, only
from betahat.design.expressions import Evaluator, Learned
from betahat.design.levels import Levels
from betahat.design.outcome import Event, Scale, scale_of
from betahat.design.rows import Rows
from betahat.design.summaries import Extent
from betahat.design.types import Kinds, Reading, column_behind
from betahat.errors import Note
from betahat.formula.syntax import Expression
from betahat.formula.terms import Formula
from betahat.linalg.block import Block, Indicator

# Up to this many dummies are quicker written out than kept as codes.
DENSE_DUMMIES = 10


@dataclass(frozen=True)
class Design:
    """Holds no rows. Blocks have `shift` taken off their columns, to keep them well conditioned."""

    formula: Formula
    kinds: Kinds
    extents: Mapping[str, Extent]
    """The range of each numeric column, and of the outcome by its text."""
    learned: Learned
    levels: Mapping[str, Levels]
    """For each factor, by its text."""
    origins: Mapping[str, tuple[float, ...]]
    """For each column of each numeric part, by its text."""
    event: Event | None = None
    single_precision: frozenset[str] = frozenset()
    """Columns that were stored as 32-bit floats."""
    dense_slopes: bool = False
    """Whether products of numbers and factors are written out, however many levels there are."""
    coded_within: Formula | None = None
    """A larger formula whose coding the terms keep, so that dropping a term only drops columns."""

    @cached_property
    def evaluator(self) -> Evaluator:
        return Evaluator(self.kinds, self.learned)

    @cached_property
    def terms(self) -> tuple[CodedTerm, ...]:
        coded = code_terms(self.coded_within or self.formula, self.levels, self.origins)
        return only(self.formula.terms, coded) if self.coded_within else coded

    @cached_property
    def factors(self) -> list[Expression]:
        """The parts of terms that are coded by level."""
        return [part for part in self.formula.parts if part.text in self.levels]

    @property
    def has_intercept(self) -> bool:
        """Whether column 0 is the intercept. Absorbed effects take its place."""
        return self.formula.intercept and not self.formula.absorbed

    @cached_property
    def width(self) -> int:
        return self.terms[-1].columns.stop if self.terms else int(self.has_intercept)

    @cached_property
    def names(self) -> list[str]:
        names = [name for term in self.terms for name in term.names]
        return ["Intercept", *names] if self.has_intercept else names

    @cached_property
    def shift(self) -> Floats:
        shift = np.zeros(self.width)
        if self.formula.intercept:
            shift[int(self.has_intercept) :] = [o for term in self.terms for o in term.origins]
        return shift

    @property
    def precision(self) -> Floats:
        """The relative rounding error to expect in each column."""
        precision = np.full(self.width, 2.0**-50)
        for term in self.terms:
            if self.single_precision.intersection(term.term.names):
                precision[term.columns] = 2.0**-24
        return precision

    @cached_property
    def dense_at(self) -> Ints:
        return self._dense_columns(self.terms, self.has_intercept, every=False)

    @cached_property
    def scale(self) -> Scale | None:
        return None if self.event else scale_of(self.formula.outcome)

    def unshifted(self, coefficients: Floats) -> Floats:
        """Coefficients, or a root, for the user's columns: the intercept takes the shift."""
        if not self.has_intercept:
            return coefficients
        shift = self.shift.astype(np.longdouble) if coefficients.ndim == 1 else self.shift
        result = coefficients.copy()
        result[0] -= shift @ coefficients
        return result

    def reading(self, outcome: bool = False) -> Reading:
        if not outcome:
            return self._predictor_reading
        return reading_for(self.formula, self.kinds, outcome, binary=self.event is not None)

    @cached_property
    def _predictor_reading(self) -> Reading:
        return reading_for(self.formula, self.kinds, outcome=False, binary=False)

    def rows_in(self, table: Table, notes: list[Note], outcome: bool = False) -> Rows:
        """The rows of other data, with the columns that the model needs under the model's names."""
        reading = self.reading(outcome)
        request = Request(
            {name: table.find(name, notes) for name in reading.numbers},
            {name: table.find(name, notes) for name in reading.labels},
        )
        found = {**request.numbers, **request.labels}
        coded = [part for part in (*self.factors, self.formula.outcome) if part.text in self.levels]
        levels = {column_behind(part): self.levels[part.text].values for part in coded}
        table.expect(
            {column: self.kinds[name] for name, column in found.items()},
            {column: levels[name] for name, column in found.items() if name in levels},
        )
        notes += table.prepare(request.columns)
        return Rows(table, request).sized_for(len(self.dense_at))

    def outcome(self, batch: Batch) -> Floats:
        """The left side on the model's scale; 1 and 0 for an event; NaN where it is unknown."""
        node, event = self.formula.outcome, self.event
        if event and event.flags:
            codes = self.codes(node, batch)
            known = np.array(event.flags, float).take(codes)
            if codes.min(initial=0) >= 0:
                return known
            return np.where(codes < 0, event.in_any_case(self.evaluator.labels(node, batch)), known)
        values = self.evaluator.numbers(node, batch)
        if event is None:
            return values
        happened = values == float(event.name)
        return np.where(happened | (values == float(event.other)), happened, np.nan)

    def natural_outcome(self, batch: Batch) -> Floats:
        """The outcome in its own units: y, not log(y)."""
        if self.scale is None:
            return self.outcome(batch)
        return self.evaluator.numbers(self.scale.natural, batch)

    def offset(self, batch: Batch) -> Floats | float:
        return sum((self.evaluator.numbers(node, batch) for node in self.formula.offsets), 0.0)

    def codes(self, part: Expression, batch: Batch) -> Any:
        """Each row's level of a factor, or -1, unless a caller put codes or shares in `known`."""
        key = codes_key(part)
        if key not in batch.known:
            batch.known[key] = self.levels[part.text].codes(self.evaluator.labels(part, batch))
        return batch.known[key]

    def held(self, batch: Batch) -> dict[str, Floats]:
        """Columns (k × n) that belong to no variable, by their key in `batch.known`."""
        return {}

    def unknown(self, batch: Batch) -> Mask:
        """Rows in which a factor is missing or has a level that the sample lacked."""
        unknown = np.zeros(len(batch), bool)
        for part in self.factors:
            unknown |= self.codes(part, batch) < 0
        return unknown

    def block(
        self, batch: Batch, terms: Sequence[CodedTerm] | None = None, slope_in: str | None = None
    ) -> Block:
        """The model's columns; or only those of `terms`; or their derivatives in one variable."""
        chosen = self.terms if terms is None else terms
        intercept = int(terms is None and self.has_intercept)
        codes = {f.part.text: self.codes(f.part, batch) for term in chosen for f in term.factors}
        as_shares = any(each.ndim == 2 for each in codes.values())
        is_usual = terms is None and not as_shares
        at = self.dense_at if is_usual else self._dense_columns(chosen, intercept, as_shares)
        dense = np.empty((len(at), len(batch)))
        dense[:intercept] = 1
        indicators: list[Indicator] = []
        filled = intercept
        for term in chosen:
            if not term.columns:
                continue
            if slope_in:
                values = products.slopes(term, self.evaluator, batch, slope_in)
            else:
                values = products.products(term, self.evaluator, batch)
            levels = [codes[factor.part.text] for factor in term.factors]
            if self._is_sparse(term) and not as_shares:
                indicators += products.indicators(term, values, levels)
                continue
            own = dense[filled : filled + len(term.columns)]
            filled += len(own)
            if term.factors:
                products.write_dummies(term, values, levels, own)
            else:
                for value, column, row in zip(values, term.columns, own, strict=True):
                    np.subtract(value, 0.0 if slope_in else self.shift[column], out=row)
        return Block(dense, at, tuple(indicators), self.width)

    def _is_sparse(self, term: CodedTerm) -> bool:
        # Taking out absorbed effects fills a dummy's zeros.
        if not term.factors or self.formula.absorbed or (self.dense_slopes and term.numerics):
            return False
        many = len(term.columns) > 0 and term.grid.shape[1] > DENSE_DUMMIES
        return many and not any(factor.sum_coded for factor in term.factors)

    def _dense_columns(self, terms: Sequence[CodedTerm], intercept: int, every: bool) -> Ints:
        columns = (c for term in terms if every or not self._is_sparse(term) for c in term.columns)
        return np.array([*range(intercept), *columns], np.intp)


def codes_key(part: Expression) -> str:
    return f"codes of {part.text}"


def reading_for(formula: Formula, kinds: Kinds, outcome: bool, binary: bool) -> Reading:
    reading = Reading(kinds)
    if outcome and binary:
        reading.part(formula.outcome)
    elif outcome:
        reading.number(formula.outcome)
    for part in formula.parts:
        reading.part(part)
    for offset in formula.offsets:
        reading.number(offset)
    for term in formula.absorbed:
        for part in term.parts:
            reading.label(part)
    return reading
