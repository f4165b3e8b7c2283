"""The rows that a model uses, found in one pass along with their ranges and levels."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from betahat.arrays import Floats, Mask
from betahat.data.batch import Batch
from betahat.design.levels import Levels, Tally
from betahat.design.rows import BATCH_ROWS, Filter, Rows
from betahat.design.summaries import Extent, Trend
from betahat.errors import DataError, Note, counted, listed
from betahat.linalg.block import product


@dataclass(frozen=True)
class Roles:
    """Columns that a model uses outside its formula."""

    weights: str | None = None
    freq: str | None = None
    cluster: tuple[str, ...] = ()
    time: str | None = None

    @property
    def weighting(self) -> list[str]:
        return [name for name in (self.weights, self.freq) if name is not None]

    @property
    def numbers(self) -> list[str]:
        return self.weighting + ([] if self.time is None else [self.time])

    def precision(self, batch: Batch) -> Floats | None:
        return None if self.weights is None else batch.numbers[self.weights]

    def copies(self, batch: Batch) -> Floats | None:
        """How many observations each row stands for."""
        return None if self.freq is None else batch.numbers[self.freq]

    def weight(self, batch: Batch) -> Floats | None:
        """Each row's whole weight in a sum; `None` when all are 1."""
        return product(self.precision(batch), self.copies(batch))


class Counts(NamedTuple):
    read: int
    used: int
    size: float
    """Observations: the rows used, each counted `freq` times."""
    weight: float
    log_precision: float
    """The sum of log precision weights, which the normal likelihood needs."""


@dataclass(frozen=True)
class Sample:
    rows: Rows
    roles: Roles
    counts: Counts
    extents: Mapping[str, Extent]
    levels: Mapping[str, Levels]
    time_rises: bool

    def in_time_order(self) -> Rows | None:
        """The rows from earliest to latest, or `None` if a time is repeated."""
        time = self.roles.time
        if self.counts.size > self.counts.used:
            return None
        if time is None or self.time_rises:
            return self.rows
        ordered = self.rows.sorted_by(time)
        trend = ordered.sweep(lambda batch: Trend.of(batch.numbers[time]))
        return ordered if trend.rising else None

    def where(self, keep: Filter) -> "Sample":
        """Fewer rows, with the counts, ranges and levels of the whole."""
        return replace(self, rows=self.rows.where(keep))

    def sized_for(self, dense_columns: int) -> "Sample":
        return replace(self, rows=self.rows.sized_for(dense_columns))


class _Seen(NamedTuple):
    counts: Counts
    missing: dict[str, int]
    zero_weight: int
    extents: dict[str, Extent] | None = None
    tallies: dict[str, Tally] | None = None
    trend: Trend | None = None


def survey(
    rows: Rows, roles: Roles, numbers: Collection[str], labels: Collection[str], notes: list[Note]
) -> Sample:
    """Keep the rows that are complete in these columns and have weight."""
    rows = rows.reading(numbers, labels)
    wide = replace(rows, batch_rows=2 * BATCH_ROWS if len(numbers) < 50 else BATCH_ROWS // 2)
    seen = wide.sweep(partial(_look, roles, numbers, labels))
    if seen is None:
        raise DataError("The data has no rows.")
    counts, missing = seen.counts, sorted(seen.missing.items(), key=lambda item: -item[1])
    incomplete = counts.read - counts.used - seen.zero_weight
    by_column = listed(f"{name} ({count:,})" for name, count in missing)
    if seen.extents is None or seen.tallies is None:
        if seen.zero_weight:
            raise DataError(
                f"No row is left: every complete row has zero {listed(roles.weighting, last='or')}."
            )
        raise DataError(
            f"None of the {counted(counts.read, 'row')} is complete. Values are missing in "
            f"{by_column}. Leave out the emptiest columns."
        )
    if incomplete:
        text = f"{counted(incomplete, 'row')} left out for missing values in {by_column}."
        notes.append(Note("missing_rows", text))
    if seen.zero_weight:
        text = f"{counted(seen.zero_weight, 'row')} left out for zero weight."
        notes.append(Note("zero_weight", text))
    if counts.used < counts.read:
        weighting = roles.weighting if seen.zero_weight else []
        rows = rows.where(partial(_usable, list(seen.missing), weighting))
    levels = {name: tally.levels() for name, tally in seen.tallies.items()}
    return Sample(rows, roles, counts, seen.extents, levels, bool(seen.trend and seen.trend.rising))


def _usable(gappy: list[str], weighting: list[str], batch: Batch) -> Mask:
    unusable = np.zeros(len(batch), bool)
    for name in gappy:
        unusable |= batch.missing(name)
    for name in weighting:
        unusable |= batch.numbers[name] == 0
    return ~unusable


def _look(roles: Roles, numbers: Collection[str], labels: Collection[str], batch: Batch) -> _Seen:
    read = len(batch)
    extents = {name: Extent.of(batch.numbers[name]) for name in numbers}
    gappy = [name for name in numbers if math.isnan(extents[name].low)]
    gappy += [name for name in labels if batch.labels[name].codes.min() < 0]
    missing = {name: int(np.count_nonzero(batch.missing(name))) for name in gappy}
    if gappy:
        batch = batch.where(_usable(gappy, [], batch))
    complete = len(batch)
    if roles.weighting:
        _check_weights(roles, batch)
        batch = batch.where(_usable([], roles.weighting, batch))
    used = len(batch)
    if not used:
        return _Seen(Counts(read, 0, 0, 0, 0), missing, complete)
    if used < read:
        extents = {name: Extent.of(batch.numbers[name]) for name in numbers}
    precision, copies = roles.precision(batch), roles.copies(batch)
    log_precision = 0.0 if precision is None else total(np.log(precision), copies)
    counts = Counts(read, used, _sum(copies, used), _sum(roles.weight(batch), used), log_precision)
    tallies = {name: Tally.of(batch.labels[name], copies) for name in labels}
    trend = None if roles.time is None else Trend.of(batch.numbers[roles.time])
    return _Seen(counts, missing, complete - used, extents, tallies, trend)


def total(values: Floats, weight: Floats | None) -> float:
    return float(values.sum() if weight is None else np.dot(values, weight))


def _sum(weight: Floats | None, rows: int) -> float:
    return rows if weight is None else float(weight.sum())


def _check_weights(roles: Roles, batch: Batch) -> None:
    for name in roles.weighting:
        values = batch.numbers[name]
        bad = values < 0
        need = "Weights cannot be negative."
        if name == roles.freq and not bad.any():
            bad = values != np.floor(values)
            need = "freq counts repeated rows, so it must be whole. For other weights use weights=."
        if bad.any():
            first = int(bad.argmax())
            raise DataError(
                f"Column {name!r} is {values[first]:g} in row {batch.row[first] + 1}. {need}"
            )
