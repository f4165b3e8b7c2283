"""Which rows are held out together: a seeded function of a row's number, group or time."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from betahat.arrays import Floats, Ints, Mask
from betahat.data.batch import Batch
from betahat.data.columns import as_labels
from betahat.design.design import Design
from betahat.design.levels import Levels, Tally
from betahat.design.quantiles import Wanted, quantiles
from betahat.design.rows import Filter, Rows, row_uniform
from betahat.design.sample import Roles
from betahat.design.summaries import Extent
from betahat.design.types import column_behind
from betahat.errors import DataError

ALWAYS = -1
"""The fold of rows that always train and are never held out, such as the earliest in time."""
NOWHERE = -2
"""The fold of rows whose group or time is missing: they neither train nor are held out."""

FOLDS = 10
MAX_FOLDS = 10_000
# Past this many rows of a class, chance alone balances the folds to within a few percent.
_DEALT_ROWS = 50_000
_KEY = "folds by"


class Folds(ABC):
    """Holds no rows, so a pass may capture it."""

    count: int
    forward = False
    """Whether a fold trains on the earlier folds only."""

    @abstractmethod
    def of(self, batch: Batch) -> Ints:
        """Each row's fold: from 0 to `count` - 1, `ALWAYS` or `NOWHERE`."""

    def trains(self, own: Ints, fold: Any) -> Mask:
        """Whether rows whose folds are `own` help to predict `fold`."""
        return (own != NOWHERE) & (own < fold if self.forward else own != fold)

    def training(self, fold: int) -> Filter:
        return lambda batch: self.trains(self.of(batch), fold)

    def held_out(self, fold: int) -> Filter:
        return lambda batch: self.of(batch) == fold


@dataclass(frozen=True)
class Shuffled(Folds):
    count: int
    seed: int
    binary: Design | None
    cuts: tuple[Floats | None, ...]
    """For each class, the random numbers at which a fold ends; `None` for equal steps."""

    def of(self, batch: Batch) -> Ints:
        draws = row_uniform(batch.row, self.seed)
        folds = (draws * self.count).astype(np.intp)
        if any(cuts is not None for cuts in self.cuts):
            for cuts, members in zip(self.cuts, _classes(self.binary, batch), strict=True):
                if cuts is not None:
                    folds[members] = np.searchsorted(cuts, draws[members], side="right")
        return folds


@dataclass(frozen=True)
class Grouped(Folds):
    count: int
    levels: Levels
    by_level: Ints
    """Last, the fold of a group that only some models use."""

    def group(self, batch: Batch) -> Ints:
        return self.levels.codes(batch.labels[_KEY])

    def of(self, batch: Batch) -> Ints:
        is_missing = batch.labels[_KEY].codes < 0
        return np.where(is_missing, NOWHERE, self.by_level.take(self.group(batch)))


@dataclass(frozen=True)
class Forward(Folds):
    count: int
    ends: Floats
    """The last time before each fold."""
    forward = True

    def of(self, batch: Batch) -> Ints:
        time = batch.numbers[_KEY]
        return np.where(np.isfinite(time), np.searchsorted(self.ends, time) - 1, NOWHERE)


@dataclass(frozen=True)
class EachRow(Folds):
    count: int
    rows: Ints | None
    """The row of each fold. Past `MAX_FOLDS` only a closed form will do, and none are listed."""

    def of(self, batch: Batch) -> Ints:
        if self.rows is None:
            return np.zeros(len(batch), np.intp)
        at = np.searchsorted(self.rows, batch.row).clip(max=self.count - 1)
        return np.where(self.rows[at] == batch.row, at, ALWAYS)


@dataclass(frozen=True)
class Plan:
    """A design for validation, before any data is seen."""

    folds: int | None = FOLDS
    """At most this many; `None` holds out each row, group or time in turn."""
    group: str | None = None
    time: str | None = None
    seed: int = 0
    is_inner: bool = False
    """Whether the rows are a fold's own, which may have a single group or time: then shuffle."""

    @classmethod
    def suiting(cls, design: Design, roles: Roles) -> "Plan":
        """Whole clusters, else forward in time, unless each needs an estimate of its own."""
        own = by_level(design)
        if group := next((name for name in roles.cluster if name not in own), None):
            return cls(group=group)
        return cls(time=None if roles.time in own else roles.time)

    def inner(self) -> "Plan":
        """The design for tuning inside a fold, with other draws than those that cut the fold."""
        return replace(
            self, folds=min(self.folds or FOLDS, FOLDS), seed=self.seed + 1_000_003, is_inner=True
        )

    def reading(self, rows: Rows) -> Rows:
        """The rows with the column that the folds need."""
        if name := self.group or self.time:
            rows.table.prepare([name])
            key = {_KEY: name}
            return rows.reading_as(labels=key) if self.group else rows.reading_as(numbers=key)
        return rows

    def split(self, rows: Rows, design: Design) -> Folds:
        """Folds for `rows`, a sample that has been through `reading`. Events are stratified."""
        if key := self.group or self.time:
            if folds := self._grouped(rows) if self.group else self._forward(rows):
                return folds
            if not self.is_inner:
                raise DataError(f"Holding out by {key} needs it to have two values or more.")
        if self.folds is None:
            seen = rows.sweep(lambda batch: _Few(len(batch), (batch.row,), MAX_FOLDS))
            return EachRow(seen.count, seen.sorted())
        return self._shuffled(rows, self.folds, design if design.event else None)

    def _shuffled(self, rows: Rows, folds: int, binary: Design | None) -> Folds:
        def look(batch: Batch) -> tuple[_Few, ...]:
            numbers = (batch.row[members] for members in _classes(binary, batch))
            return tuple(_Few(len(each), (each,), _DEALT_ROWS) for each in numbers)

        classes = rows.sweep(look)
        count = min(folds, sum(each.count for each in classes))
        cuts: list[Floats | None] = []
        dealt = 0
        for each in classes:
            if (numbers := each.sorted()) is None:
                cuts.append(None)
                continue
            # Deal like cards, so that one class's spare rows go where the other's did not.
            sizes = np.bincount((dealt + np.arange(each.count)) % count, minlength=count)
            dealt += each.count
            draws = np.append(np.sort(row_uniform(numbers, self.seed)), np.inf)
            cuts.append(draws[np.cumsum(sizes)[:-1]])
        return Shuffled(count, self.seed, binary, tuple(cuts))

    def _grouped(self, rows: Rows) -> Folds | None:
        def tally(batch: Batch) -> Tally:
            coded = batch.labels[_KEY]
            return Tally.of(coded.take(np.flatnonzero(coded.codes >= 0)))

        levels = rows.sweep(tally).levels()
        if len(levels) < 2:
            return None
        count, places = min(self.folds or len(levels), len(levels)), np.arange(len(levels))
        if count < len(levels):
            places = np.argsort(row_uniform(places, self.seed)) % count
        return Grouped(count, levels, np.append(places, ALWAYS))

    def _forward(self, rows: Rows) -> Folds | None:
        def times(batch: Batch) -> tuple[Floats, None]:
            return batch.numbers[_KEY], None

        dated = rows.where(lambda batch: np.isfinite(batch.numbers[_KEY]))
        seen = dated.sweep(lambda batch: (len(batch), Extent.of(batch.numbers[_KEY])))
        if seen is None or seen[1].low == seen[1].high:
            return None
        size, extent = seen
        if self.folds is None:
            tally = dated.sweep(lambda batch: Tally.of(as_labels(pl.Series(batch.numbers[_KEY]))))
            ends = tally.levels().values.to_numpy()[:-1]
            return Forward(len(ends), ends)
        shares = np.linspace(0, 1, self.folds + 2)[1:-1].tolist()
        ends = np.unique(quantiles(dated, [Wanted(times, extent, size, shares)])[0])
        ends = np.unique(np.minimum(ends, np.nextafter(extent.high, -np.inf)))
        sizes = dated.sweep(
            lambda batch: np.bincount(
                np.searchsorted(ends, batch.numbers[_KEY]), None, len(ends) + 1
            )
        )
        ends = ends[sizes[1:] > 0]  # Tied times stay together, which can leave a period empty.
        return Forward(len(ends), ends)


def by_level(design: Design) -> set[str]:
    """Columns with an estimate for each value, so that a new value cannot be predicted."""
    absorbed = (part for term in design.formula.absorbed for part in term.parts)
    return {name for part in (*design.factors, *absorbed) if (name := column_behind(part))}


def rows_by_fold(folds: Ints) -> Iterator[tuple[int, Ints]]:
    """Each fold that occurs, with the places of its rows."""
    order = np.argsort(folds.astype(np.int16), kind="stable")
    ordered = folds[order]
    starts = np.flatnonzero(np.diff(ordered, prepend=NOWHERE - 1))
    return zip(ordered[starts].tolist(), np.split(order, starts[1:]), strict=False)


def _classes(binary: Design | None, batch: Batch) -> list[Any]:
    if binary is None:
        return [slice(None)]
    happened = binary.outcome(replace(batch, known={})) == 1
    return [~happened, happened]


@dataclass(frozen=True)
class _Few:
    """Row numbers for as long as they are few, and always their count."""

    count: int
    pieces: tuple[Ints, ...]
    most: int

    def __add__(self, other: "_Few") -> "_Few":
        count = self.count + other.count
        return _Few(count, self.pieces + other.pieces if count <= self.most else (), self.most)

    def sorted(self) -> Ints | None:
        return np.sort(np.concatenate(self.pieces)) if self.count <= self.most else None
