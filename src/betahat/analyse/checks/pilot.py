"""A bounded sample of the rows, held in memory.

It chooses what the passes measure (bins, scales, suspects) and is where remedies are tried out.
Small data is its own pilot.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from betahat.analyse.influence import Residuals, residuals
from betahat.arrays import Floats, Ints
from betahat.data.batch import Batch, joined
from betahat.design.design import DENSE_DUMMIES
from betahat.design.resolve import resolve_formula
from betahat.design.rows import row_uniform
from betahat.design.types import is_basis
from betahat.errors import BetahatError
from betahat.estimate.fit import Fit
from betahat.estimate.regression import Regression
from betahat.formula.syntax import Expression, Name, is_power
from betahat.formula.terms import Formula

PILOT_ROWS = 16_000
_PILOT_CELLS = 4_000_000
_COMMON_LEVEL = 20
_SMALL_GROUP = 30
_MANY_LABELS = 5_000


@dataclass(frozen=True)
class Pilot:
    fit: Fit
    batch: Batch
    """A row for each observation: `freq` is spelled out."""

    @classmethod
    def of(cls, fit: Fit) -> "Pilot":
        columns = max(len(fit.design.dense_at), len(fit.design.kinds))
        share = min(min(PILOT_ROWS, _PILOT_CELLS / columns) / fit.counts.size, 1)
        roles = fit.spec.roles

        def draw(batch: Batch) -> list[Batch]:
            copies, luck = roles.copies(batch), row_uniform(batch.row, -2)
            if copies is None:
                return [few_of(batch, np.flatnonzero(luck < share))]
            times = np.ceil(copies * share - luck).astype(np.intp)
            return [few_of(batch, np.repeat(np.arange(len(batch)), times))]

        return cls(fit, joined(fit.sample.rows.sweep(draw)))

    @cached_property
    def found(self) -> Residuals:
        return residuals(self.fit, self.batch)

    @cached_property
    def index(self) -> Floats:
        return steady_index(self.fit, self.batch, self.found)

    @property
    def freedom(self) -> float:
        """What a residual counts for as evidence: with two rows to a group, they come in pairs."""
        return self.fit.df_resid / self.fit.counts.size

    @cached_property
    def numerics(self) -> list[Expression]:
        """What the terms are curves of, each once: x for x + x^2 or ns(x), but log(x) as it is."""
        design = self.fit.design
        found: dict[tuple[str, ...], Expression] = {}
        for part in design.formula.parts:
            if part.text not in design.levels:
                inner = part.children[0] if is_basis(part) or is_power(part) else part
                found.setdefault(part.names, inner if inner.names == part.names else part)
        return list(found.values())

    @cached_property
    def factors(self) -> list[Expression]:
        """Those with few enough levels to look at each."""
        design = self.fit.design
        return [f for f in design.factors if 1 < len(design.levels[f.text]) <= DENSE_DUMMIES]

    def values(self, node: Expression) -> Floats:
        return self.fit.design.evaluator.numbers(node, self.batch)

    def is_positive(self, node: Expression) -> bool:
        """Whether this is a plain number whose log exists in every row, sampled or not."""
        design = self.fit.design
        if not isinstance(node, Name) or design.kinds[node.name] != "number":
            return False
        extent = design.extents.get(node.name)
        return extent is not None and extent.low > 0 and not extent.two_valued

    @cached_property
    def slopes(self) -> Ints:
        """The columns worth speaking of. A rare level's estimate rests on few rows by nature."""
        design, estimated = self.fit.design, self.fit.solution.estimated
        least = min(_COMMON_LEVEL, len(self.batch) / 10)

        def is_common(part: Expression) -> bool:
            if part.text in design.levels:
                size = len(design.levels[part.text])
                return np.bincount(design.codes(part, self.batch), minlength=size).min() >= least
            extent = design.extents.get(part.name) if isinstance(part, Name) else None
            if extent is None or not extent.two_valued:
                return True
            return least <= (self.values(part) == extent.low).sum() <= len(self.batch) - least

        rare = {part.text for part in design.formula.parts if not is_common(part)}
        columns = [
            column
            for term in design.terms
            if rare.isdisjoint(part.text for part in term.term.parts)
            for column in term.columns
            if estimated[column]
        ]
        return np.intersect1d(np.array(columns, np.intp), design.dense_at)

    def refit(self, formula: Formula) -> Fit | None:
        """The fit of a remedy, from the very text that the user would paste; `None` if it fails."""
        spec, rows = self.fit.spec, self.fit.sample.rows
        if not formula.absorbed and not spec.cre:  # Groups must stay whole.
            spec = replace(spec, roles=replace(spec.roles, freq=None))
            rows = rows.holding(self.batch)
        try:
            pasted = resolve_formula(formula.text, rows.table, (), [])
            return Regression(replace(spec, formula=pasted)).fit(rows)
        except BetahatError:
            return None


def has_small_groups(fit: Fit) -> bool:
    """Whether a row's fitted value holds much of its own outcome, through its group's mean."""
    dummies = fit.design.width - len(fit.design.dense_at)
    return bool(fit.design.formula.absorbed) or dummies > fit.counts.size / _SMALL_GROUP


def steady_index(fit: Fit, batch: Batch, found: Residuals) -> Floats:
    """The index to set residuals against: with small groups, only the part from the slopes."""
    if not has_small_groups(fit):
        return found.index
    block = fit.design.block(batch) if fit.design.formula.absorbed else found.block
    return fit.solution.beta[block.dense_at] @ block.dense + fit.design.offset(batch)


def few_of(batch: Batch, rows: Ints) -> Batch:
    """Some rows to keep, without the long lists of labels that only the others need."""
    taken = batch.take(rows)
    labels = dict(taken.labels)
    for name, coded in labels.items():
        if len(coded.labels) > max(len(rows), _MANY_LABELS):
            used, codes = np.unique(coded.codes, return_inverse=True)
            labels[name] = coded._replace(codes=codes, labels=coded.labels.gather(used))
    return replace(taken, labels=labels)


def cuts(values: Floats, bins: int) -> Floats:
    """The edges between bins with equal counts. Ties share a bin, so some may stay empty."""
    return np.sort(values)[np.arange(1, bins) * len(values) // bins]


def bin_of(values: Floats, edges: Floats) -> Ints:
    # For so few edges, comparing with each is several times quicker than a binary search.
    return (values >= edges[:, None]).sum(axis=0, dtype=np.uint8).astype(np.intp)


def skewness(values: Floats) -> float:
    centred = values - values.mean()
    if not centred.any():
        return 0.0
    scaled = centred / np.abs(centred).max()
    squared = scaled * scaled
    return float(np.dot(squared, scaled) / len(values) / squared.mean() ** 1.5)
