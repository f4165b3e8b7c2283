"""Correlated random effects: each column's mean in its group, added as a column of its own."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property

import numpy as np
from xxhash import xxh3_64_hexdigest

from betahat.arrays import Floats, Ints, Mask
from betahat.data.batch import Batch
from betahat.design.bind import bind
from betahat.design.coding import CodedTerm
from betahat.design.design import Design
from betahat.design.rows import Rows
from betahat.design.sample import Sample
from betahat.design.types import Reading
from betahat.errors import DataError, Note
from betahat.estimate.absorbed.groupings import Grouping
from betahat.estimate.span import Weighted, triangularise
from betahat.estimate.spec import Spec
from betahat.formula.functions import MAX_COLUMNS
from betahat.formula.syntax import Name
from betahat.linalg.block import Block, product
from betahat.linalg.groups import GroupSums


@dataclass(frozen=True)
class GroupMeansDesign(Design):
    """The means follow the terms' columns. They belong to no term, so effects hold them fixed."""

    grouping: Grouping = field(kw_only=True)
    averaged: Ints = field(kw_only=True)
    """The columns that have a mean."""
    means: Floats = field(kw_only=True)
    """Averaged columns × groups, shifted as those columns are."""

    @cached_property
    def plain(self) -> Design:
        return without_means(self)

    @cached_property
    def width(self) -> int:
        return self.plain.width + len(self.averaged)

    @cached_property
    def names(self) -> list[str]:
        names, label = self.plain.names, self.grouping.label
        return [*names, *(f"mean({names[column]} | {label})" for column in self.averaged)]

    @cached_property
    def shift(self) -> Floats:
        return np.append(self.plain.shift, self.plain.shift[self.averaged])

    @property
    def precision(self) -> Floats:
        return np.append(self.plain.precision, self.plain.precision[self.averaged])

    @cached_property
    def dense_at(self) -> Ints:
        return np.append(self.plain.dense_at, np.arange(self.plain.width, self.width))

    def reading(self, outcome: bool = False) -> Reading:
        reading, own = Reading(self.kinds), self.plain.reading(outcome)
        reading.numbers, reading.labels = own.numbers, dict(own.labels)
        reading.label(Name(self.grouping.label))
        return reading

    def unknown(self, batch: Batch) -> Mask:
        return self.plain.unknown(batch) | (self.grouping.codes(batch) < 0)

    @cached_property
    def _key(self) -> str:
        """Models with other means may read the same batch."""
        return f"group means {xxh3_64_hexdigest(self.means.tobytes())} by {self.grouping.label}"

    def held(self, batch: Batch) -> dict[str, Floats]:
        if self._key not in batch.known:
            batch.known[self._key] = self.means.take(self.grouping.codes(batch), axis=1)
        return {self._key: batch.known[self._key]}

    def block(
        self, batch: Batch, terms: Sequence[CodedTerm] | None = None, slope_in: str | None = None
    ) -> Block:
        block = self.plain.block(batch, terms, slope_in)
        if terms is not None:
            return replace(block, width=self.width)
        return block.beside(self.held(batch)[self._key])


def without_means(design: Design) -> Design:
    return Design(*(getattr(design, each.name) for each in fields(Design)))


def attached(design: Design, grouping: Grouping, averaged: Ints, means: Floats) -> GroupMeansDesign:
    own = (getattr(design, each.name) for each in fields(Design))
    return GroupMeansDesign(*own, grouping=grouping, averaged=averaged, means=means)


def bind_with_groups(spec: Spec, rows: Rows, notes: list[Note]) -> tuple[Design, Sample]:
    """As `bind`, on the rows that have a group. Groups are surveyed as clusters are."""
    assert spec.cre is not None
    roles = replace(spec.roles, cluster=(*spec.roles.cluster, spec.cre))
    design, sample = bind(spec.formula, roles, rows, notes, spec.is_binary, spec.event)
    kinds = {**design.kinds, spec.cre: rows.table.kind(spec.cre)}
    return replace(design, kinds=kinds), replace(sample, roles=spec.roles)


def with_group_means(design: Design, sample: Sample, name: str) -> GroupMeansDesign:
    """Means that add nothing are left out: those of a column fixed in groups, or alike in all."""
    plain, grouping, roles = without_means(design), Grouping.of([name], sample), sample.roles
    averaged = np.arange(int(plain.has_intercept), plain.width)
    if plain.width + len(averaged) > MAX_COLUMNS:
        raise DataError(f"With group means the model passes the limit of {MAX_COLUMNS:,} columns.")

    def measure(batch: Batch) -> GroupSums:
        columns = np.vstack([plain.block(batch).to_dense()[averaged], np.ones(len(batch))])
        return grouping.sums(batch, product(columns, roles.copies(batch)))

    rows = sample.rows.sized_for(plain.width + len(averaged))
    sums = rows.sweep(measure).dense()
    every = attached(plain, grouping, averaged, sums[:-1] / sums[-1])
    triangle = triangularise(
        rows, every, lambda design, batch: Weighted(design.block(batch), roles.weight(batch))
    )
    adds = triangle.span.kept[plain.width :]
    return attached(plain, grouping, averaged[adds], every.means[adds])
