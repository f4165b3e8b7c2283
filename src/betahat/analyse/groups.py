"""`by=`: the same measure for each value of a column."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar

import numpy as np
import polars as pl

from betahat.arrays import Ints
from betahat.data.batch import Batch
from betahat.design.levels import Levels, Tally
from betahat.design.resolve import columns
from betahat.design.rows import Rows
from betahat.errors import DataError, listed

T = TypeVar("T")
MAX_GROUPS = 10_000


@dataclass(frozen=True)
class Groups:
    """The observed values of some columns. With no columns, one group holds every row."""

    names: tuple[str, ...] = ()
    levels: tuple[Levels, ...] = ()
    dtypes: tuple[pl.DataType, ...] = ()

    @property
    def _shape(self) -> list[int]:
        return [len(levels) + 1 for levels in self.levels]  # Missing is a last group of its own.

    def codes(self, batch: Batch) -> Ints:
        if not self.names:
            return np.zeros(len(batch), np.intp)
        each = [
            levels.codes(batch.labels[_key(name)])
            for name, levels in zip(self.names, self.levels, strict=True)
        ]
        return np.ravel_multi_index(each, self._shape, mode="wrap")

    def each(self, batch: Batch, measure: Callable[[Batch], T]) -> dict[int, T]:
        """`measure` on each group's rows in the batch, by group number: a partial result."""
        if not self.names:
            return {0: measure(batch)}
        codes = self.codes(batch)
        order = np.argsort(codes, kind="stable")
        present, starts = np.unique(codes[order], return_index=True)
        runs = np.split(order, starts[1:])
        return {
            int(code): measure(batch.take(rows)) for code, rows in zip(present, runs, strict=True)
        }

    def columns(self, codes: Sequence[int]) -> list[pl.Series]:
        """The group columns for rows of a result."""
        if not self.names:
            return []
        places = np.unravel_index(np.array(codes, np.intp), self._shape)
        values = [levels.values.extend_constant(None, 1) for levels in self.levels]
        return [
            as_given(each.gather(at), dtype).alias(name)
            for name, each, dtype, at in zip(self.names, values, self.dtypes, places, strict=True)
        ]


def _key(name: str) -> str:
    # Apart from the model's own columns, so that changing a variable does not change its group.
    return f"group by {name}"


def as_given(values: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Dates and times are grouped as text."""
    if isinstance(dtype, pl.Datetime):
        times = [text and datetime.fromisoformat(text) for text in values]
        return pl.Series(values.name, times).cast(dtype)
    return values.str.to_date() if dtype == pl.Date else values


def grouped(rows: Rows, by: Any) -> tuple[Rows, Groups]:
    """The rows with the `by` columns, and their groups."""
    if by is None or (isinstance(by, list | tuple) and not by):
        return rows, Groups()
    names = columns(rows.table, "by", by, [])
    rows.table.prepare(names)
    rows = rows.reading_as(labels={_key(name): name for name in names})

    def tally(batch: Batch) -> tuple[Tally, ...]:
        coded = (batch.labels[_key(name)] for name in names)
        return tuple(Tally.of(each.take(np.flatnonzero(each.codes >= 0))) for each in coded)

    levels = tuple(each.levels() for each in rows.sweep(tally) or ())
    if not levels or not all(levels):
        raise DataError(f"by={listed(names)} has no values in these rows.")
    if (count := max(map(len, levels))) > MAX_GROUPS:
        raise DataError(
            f"by={listed(names)} makes {count:,} groups; the limit is {MAX_GROUPS:,}. Use a "
            "coarser column."
        )
    return rows, Groups(names, levels, tuple(rows.table.dtype(name) for name in names))


def table_with(leading: Sequence[pl.Series], rest: Sequence[pl.Series]) -> pl.DataFrame:
    """The user's columns, then ours. One of theirs that takes a name already used gets a `_`."""
    taken, renamed = {series.name for series in rest}, []
    for series in leading:
        name = series.name
        while name in taken:
            name += "_"
        taken.add(name)
        renamed.append(series.alias(name))
    return pl.DataFrame([*renamed, *rest])
