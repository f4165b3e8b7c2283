"""The groups that columns form, alone or combined, and each row's place in them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
import polars as pl

from betahat.arrays import Floats, Ints, Mask
from betahat.data.batch import Batch
from betahat.design.levels import Levels
from betahat.design.sample import Sample
from betahat.errors import DataError
from betahat.formula.terms import Term
from betahat.linalg.groups import GroupSums

# A table of every combination beats a binary search, while it is not much larger than those seen.
_TABLE_CELLS = 2**22


@dataclass(frozen=True)
class Grouping:
    """The levels of one column, or the combinations of several that occur, in order."""

    names: tuple[str, ...]
    levels: tuple[Levels, ...]
    combinations: Ints | None = None
    """For several columns: those that occur, numbered with the last column changing fastest."""

    @classmethod
    def of(cls, names: Sequence[str], sample: Sample) -> "Grouping":
        every = cls(tuple(names), tuple(sample.levels[name] for name in names))
        if len(names) == 1:
            return every
        if (size := math.prod(every._shape)) >= 2**63:
            raise DataError(f"{every.label} has too many combinations. Join them in one column.")
        keys, rows = sample.rows.sweep(
            lambda batch: GroupSums.of(every._keys(batch), np.ones((1, len(batch))), size)
        ).seen()
        return cls(every.names, every.levels, keys[rows[0] > 0])

    def __len__(self) -> int:
        return len(self.levels[0] if self.combinations is None else self.combinations)

    @property
    def label(self) -> str:
        return ":".join(self.names)

    @property
    def _shape(self) -> list[int]:
        return [len(levels) for levels in self.levels]

    def codes(self, batch: Batch) -> Ints:
        """Each row's group, or -1."""
        keys, seen = self._keys(batch), self.combinations
        if seen is None:
            return keys
        if self._places is not None:
            return self._places.take(keys).astype(np.intp)
        at = np.searchsorted(seen, keys).clip(max=len(seen) - 1)
        return np.where(seen[at] == keys, at, -1)

    def unseen(self, batch: Batch) -> tuple[Mask, str]:
        reason = f"{self.label} has an unseen level, or one that the fit left out"
        return self.codes(batch) < 0, reason

    def _keys(self, batch: Batch) -> Ints:
        keys = self.levels[0].codes(batch.labels[self.names[0]])
        for name, levels in zip(self.names[1:], self.levels[1:], strict=True):
            codes = levels.codes(batch.labels[name])
            keys = np.where((keys | codes) < 0, -1, keys * len(levels) + codes)
        return keys

    @cached_property
    def _places(self) -> Ints | None:
        if (size := math.prod(self._shape)) > max(_TABLE_CELLS, 8 * len(self)):
            return None
        places = np.full(size + 1, -1, np.int32)
        places[self.combinations] = np.arange(len(self))
        return places

    def columns(self) -> list[pl.Series]:
        """The values that make up each group."""
        keys = np.arange(len(self)) if self.combinations is None else self.combinations
        places = zip(self.names, self.levels, np.unravel_index(keys, self._shape), strict=True)
        return [levels.values.gather(at).alias(name) for name, levels, at in places]

    def sums(self, batch: Batch, values: Floats) -> GroupSums:
        """One batch's part in the sums of k series by group."""
        return GroupSums.of(self.codes(batch), values, len(self))


@dataclass(frozen=True)
class Groupings:
    """All absorbed effects, the largest first. Their tables stack their levels in that order."""

    each: tuple[Grouping, ...]

    @classmethod
    def of(cls, terms: Sequence[Term], sample: Sample) -> "Groupings":
        found = (Grouping.of(term.names, sample) for term in terms)
        return cls(tuple(sorted(found, key=len, reverse=True)))

    @cached_property
    def sizes(self) -> list[int]:
        return [len(grouping) for grouping in self.each]

    def codes(self, batch: Batch) -> list[Ints]:
        return [grouping.codes(batch) for grouping in self.each]

    def unknown(self, batch: Batch) -> Mask:
        return reduce(np.minimum, self.codes(batch)) < 0

    def split(self, table: Floats) -> list[Floats]:
        return np.split(table, np.cumsum(self.sizes[:-1], dtype=int))

    def added(self, table: Floats, batch: Batch) -> Floats:
        """For each row, its levels' entries summed: n, or k × n. Arbitrary for unknown rows."""
        first, *rest = (
            part.take(codes, axis=0, mode="clip")
            for part, codes in zip(self.split(table), self.codes(batch), strict=True)
        )
        for more in rest:
            first += more
        return first.T
