"""Ordinary fits of groups one at a time, on rows gathered a bounded number at once."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from betahat.arrays import Ints, Mask
from betahat.data.batch import Batch
from betahat.data.columns import Coded
from betahat.design.design import reading_for
from betahat.design.rows import Rows
from betahat.design.types import is_text
from betahat.errors import DataError, FitError
from betahat.estimate.absorbed.groupings import Grouping
from betahat.estimate.fit import Fit
from betahat.estimate.regression import Regression
from betahat.estimate.spec import Spec

_GATHERED_CELLS = 8_000_000


@dataclass(frozen=True)
class Split:
    """Rows, and the group that each is in."""

    rows: Rows
    grouping: Grouping

    @cached_property
    def heights(self) -> Ints:
        grouping = self.grouping
        rows = self.rows.sweep(lambda batch: grouping.sums(batch, np.ones((1, len(batch)))))
        return rows.dense()[0].astype(np.intp)

    def only(self, groups: Ints | int) -> Rows:
        wanted = np.zeros(len(self.grouping), bool)
        wanted[groups] = True
        return self.rows.where(partial(_is_wanted, self.grouping, wanted))


def _is_wanted(grouping: Grouping, wanted: Mask, batch: Batch) -> Mask:
    return wanted.take(grouping.codes(batch))


def fit_apart(
    spec: Spec, split: Split, groups: Ints
) -> Iterator[tuple[int, Fit | DataError | FitError]]:
    """Each group's fit, or the reason that it has none."""
    for group, rows in _rows_of_each(Split(_reading(spec, split.rows), split.grouping), groups):
        try:
            yield group, Regression(spec).fit_with_errors(rows)
        except (DataError, FitError) as error:
            yield group, error


def _reading(spec: Spec, rows: Rows) -> Rows:
    """With every column that a fit will ask for."""
    formula, roles = spec.formula, spec.roles
    names = formula.columns
    groups = [*roles.cluster, *filter(None, [spec.cre])]
    rows.table.prepare([*names, *roles.numbers, *groups])
    kinds = {name: rows.table.kind(name) for name in names}
    reading = reading_for(formula, kinds, True, spec.is_binary or is_text(formula.outcome, kinds))
    return rows.reading([*reading.numbers, *roles.numbers], [*reading.labels, *groups])


def _rows_of_each(split: Split, groups: Ints) -> Iterator[tuple[int, Rows]]:
    limit = _GATHERED_CELLS // (len(split.rows.request.columns) + 2)
    is_large = split.heights[groups] > limit // 2
    for group in groups[is_large]:
        yield int(group), split.only(group)
    small = groups[~is_large]
    load = np.cumsum(split.heights[small]) // limit
    for some in (small[load == each] for each in np.unique(load)):
        batch = split.only(some).gather()
        order = np.argsort(split.grouping.codes(batch), kind="stable")
        for group, own in zip(some, np.split(order, np.cumsum(split.heights[some])), strict=False):
            yield int(group), split.rows.holding(_with_own_labels(batch.take(own)))


def _with_own_labels(batch: Batch) -> Batch:
    """Other groups' labels would make each fit cost as much as the whole data has of them."""

    def narrowed(coded: Coded) -> Coded:
        if len(coded.labels) <= len(batch):
            return coded
        seen = np.unique(coded.codes.clip(min=0))
        codes = np.where(coded.codes < 0, -1, np.searchsorted(seen, coded.codes))
        return coded._replace(codes=codes, labels=coded.labels.gather(seen))

    return replace(batch, labels={name: narrowed(each) for name, each in batch.labels.items()})
