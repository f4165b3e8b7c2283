"""A column as the axis of a plot: numbers, dates, or a few levels side by side."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from betahat.analyse.groups import grouped
from betahat.arrays import Floats
from betahat.data.batch import Batch
from betahat.data.columns import LABEL_KINDS, level_text
from betahat.design.design import Design
from betahat.design.levels import Levels
from betahat.design.resolve import column
from betahat.design.rows import Rows
from betahat.design.sample import Sample

MOST_LEVELS = 15


@dataclass(frozen=True)
class Along:
    name: str
    is_date: bool = False
    values: tuple[Any, ...] = ()
    """The levels shown, or numbers that stand for the rows nearest to them; none for a scale."""
    levels: Levels | None = None
    left_out: int = 0
    """How many rarer levels are not shown."""

    @property
    def texts(self) -> list[str]:
        if self.is_date:
            return [str(np.datetime64(round(value), "D")) for value in self.values]
        return [level_text(value) for value in self.values]

    @property
    def edges(self) -> Floats:
        """Between the levels' places."""
        return np.arange(len(self.values) - 1) + 0.5

    def places(self, batch: Batch) -> Floats:
        """Each row's number, or its position among `values`; NaN if it has none."""
        if self.levels is not None:
            codes = self.levels.codes(batch.labels[self.name])
            return np.where(codes < 0, np.nan, codes)
        numbers = batch.numbers[self.name]
        if not self.values:
            return numbers
        middles = np.add(self.values[:-1], self.values[1:]) / 2
        return np.searchsorted(middles, numbers).astype(float)


def commonest(name: str, levels: Levels, most: int = MOST_LEVELS) -> Along:
    counts = np.zeros(len(levels)) if levels.counts is None else levels.counts
    kept: pl.Series = levels.values.gather(np.sort(np.argsort(-counts, kind="stable")[:most]))
    return Along(name, values=tuple(kept), levels=Levels(kept), left_out=len(levels) - len(kept))


def along_variable(design: Design, sample: Sample, name: str, most: int = MOST_LEVELS) -> Along:
    """For a variable, as the model reads it."""
    if name in design.reading().labels:
        return commonest(name, sample.levels[name], most)
    return _along_number(sample, name)


def _along_number(sample: Sample, name: str) -> Along:
    extent = sample.extents.get(name)
    ends = tuple(sorted({extent.low, extent.high})) if extent and extent.two_valued else ()
    return Along(name, sample.rows.table.kind(name) == "date", ends)


def along_column(sample: Sample, given: object) -> tuple[Rows, Along]:
    """For any column of the data, with the rows that read it."""
    rows, table = sample.rows, sample.rows.table
    name = column(table, "x", given, [])
    table.prepare([name])
    is_factor = name not in rows.request.numbers and name in sample.levels
    if is_factor and len(sample.levels[name]) <= MOST_LEVELS:  # Such as C(origin).
        return rows, commonest(name, sample.levels[name])
    if table.kind(name) not in LABEL_KINDS:
        return rows.reading([name]), _along_number(sample, name)
    levels = sample.levels.get(name) or grouped(rows, name)[1].levels[0]
    return rows.reading(labels=[name]), commonest(name, levels)
