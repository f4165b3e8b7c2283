"""The levels of a factor: counting them in a pass, and coding any data against them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from betahat.arrays import Floats, Ints
from betahat.data.batch import common_labels
from betahat.data.columns import Coded, level_text, physical_codes
from betahat.linalg.groups import GroupSums


class Levels:
    """Distinct values in order. `counts` are their rows in the sample, if that is known."""

    def __init__(self, values: pl.Series, counts: Floats | None = None) -> None:
        self.values, self.counts = values, counts
        self._last: tuple[pl.Series, Ints | None] = (values, None)

    def __len__(self) -> int:
        return len(self.values)

    def __reduce__(self) -> tuple[Any, ...]:
        return Levels, (self.values, self.counts)

    @cached_property
    def texts(self) -> list[str]:
        return [level_text(value) for value in self.values.to_list()]

    def codes(self, coded: Coded) -> Ints:
        """Each row's level, or -1 where it is missing or not one of these."""
        labels, positions = self._last  # Batches of one table mostly share their labels.
        if coded.labels is not labels:
            positions = (
                None if coded.labels is self.values else np.append(self.find(coded.labels), -1)
            )
            self._last = coded.labels, positions
        return coded.codes.astype(np.intp) if positions is None else positions.take(coded.codes)

    def find(self, labels: pl.Series) -> Ints:
        """Where each label stands, or -1. Types may differ: 2, 2.0 and "2" are one level."""
        ours, theirs = self.values.dtype, labels.dtype
        if pl.String not in (ours, theirs):
            values, wanted = self.values.to_numpy(), labels.to_numpy()
            at = np.searchsorted(values, wanted).clip(max=len(values) - 1)
            return np.where(values[at] == wanted, at, -1)
        if theirs != pl.String:
            labels = pl.Series([level_text(value) for value in labels.to_list()], dtype=pl.String)
        elif ours == pl.Boolean:
            labels = labels.str.to_titlecase()
        return physical_codes(labels.cast(self._enum, strict=False), len(self)).astype(np.intp)

    @cached_property
    def _enum(self) -> pl.Enum:
        return pl.Enum(self.values if self.values.dtype == pl.String else self.texts)


@dataclass(frozen=True)
class Tally:
    """Rows per label. Batches may each bring their own labels; they are reconciled in bulk."""

    pieces: tuple[tuple[pl.Series, GroupSums], ...]
    declared: bool

    @classmethod
    def of(cls, coded: Coded, freq: Floats | None = None) -> "Tally":
        counts = np.ones(len(coded.codes)) if freq is None else freq
        sums = GroupSums.of(coded.codes, counts[None], len(coded.labels))
        return cls(((coded.labels, sums),), coded.declared)

    def __add__(self, other: "Tally") -> "Tally":
        (labels, counts), (next_labels, more) = self.pieces[-1], other.pieces[0]
        if labels is next_labels:
            return Tally(
                (*self.pieces[:-1], (labels, counts + more), *other.pieces[1:]), self.declared
            )
        both = Tally(self.pieces + other.pieces, self.declared)
        sizes = [len(labels) for labels, _ in both.pieces]
        if len(sizes) < 16 or sum(sizes) < 2 * sizes[0]:
            return both
        labels, total = both._reconciled()
        return Tally(((labels, GroupSums(len(labels), table=total[None])),), self.declared)

    def _reconciled(self) -> tuple[pl.Series, Floats]:
        counts = [sums.dense()[0] for _, sums in self.pieces]
        if len(counts) == 1:
            return self.pieces[0][0], counts[0]
        labels, positions = common_labels([labels for labels, _ in self.pieces], self.declared)
        return labels, np.bincount(np.concatenate(positions), np.concatenate(counts), len(labels))

    def levels(self) -> Levels:
        """The labels that occur: in declared order, else numeric order, else by code point."""
        labels, counts = self._reconciled()
        order = np.flatnonzero(counts)
        if labels.dtype == pl.String and not self.declared:
            numbers = labels.cast(pl.Float64, strict=False).to_numpy()[order]
            if not np.isnan(numbers).any():
                order = order[np.argsort(numbers, kind="stable")]
        # Keeping the very same labels spares `codes` a look-up.
        is_same = np.array_equal(order, np.arange(len(labels)))
        return Levels(labels if is_same else labels.gather(order), counts[order])
