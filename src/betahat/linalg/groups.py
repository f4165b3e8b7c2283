"""Sums by group, as partial results that stay cheap to merge however many groups there are."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from betahat.arrays import Floats, Ints


def summing_matrix(codes: Ints, values: Floats | None, size: int) -> Any:
    """The sparse size × n matrix that sums rows by code, each times its value."""
    from scipy.sparse import csc_array

    entries = np.ones(len(codes)) if values is None else values
    return csc_array((entries, codes, np.arange(len(codes) + 1)), shape=(size, len(codes)))


def sum_by(codes: Ints, values: Floats, size: int) -> Floats:
    """Each row of `values` (k × n) summed by code: k × size."""
    if len(values) > 4 and len(codes) > max(4_096, size):
        # One product serves every series, and unlike `bincount` it lets other threads run.
        matrix = summing_matrix(codes, None, size)
        matrix.check_format()  # A code out of range would write outside the result.
        return np.asarray(matrix @ values.T).T
    sums = np.empty((len(values), size))
    for j, row in enumerate(values):
        sums[j] = np.bincount(codes, row, size)
    return sums


@dataclass(frozen=True)
class GroupSums:
    """Sums of k series by keys in `range(size)`.

    A table of all groups for every block would cost more than the block, so rows wait until there
    are about as many as groups. Where the keys are too many for a table, only those seen are kept.
    """

    size: int
    waiting: tuple[tuple[Ints, Floats], ...] = ()
    table: Floats | None = None
    settled: int = 0

    @classmethod
    def of(cls, keys: Ints, values: Floats, size: int) -> "GroupSums":
        return cls(size, ((keys, values),))._settled()

    def __add__(self, other: "GroupSums") -> "GroupSums":
        if self.table is None or other.table is None:
            table = other.table if self.table is None else self.table
        else:
            table = self.table + other.table
        waiting = self.waiting + other.waiting
        return GroupSums(self.size, waiting, table, max(self.settled, other.settled))._settled()

    def _settled(self) -> "GroupSums":
        rows = sum(len(keys) for keys, _ in self.waiting)
        if rows >= self.size:
            return GroupSums(self.size, (), self.dense())
        if self.table is None and rows > max(4 * self.settled, 2**20):
            keys, sums = self.seen()
            return GroupSums(self.size, ((keys, sums),), None, len(keys))
        return self

    def dense(self) -> Floats:
        """The sums for every key: k × size."""
        if not self.waiting and self.table is not None:
            return self.table
        sums = self._waiting_sums(self._waiting_keys(), self.size)
        return sums if self.table is None else np.add(sums, self.table, out=sums)

    def seen(self) -> tuple[Ints, Floats]:
        """Keys and their sums, leaving out keys where that saves memory."""
        if self.table is not None:
            return np.arange(self.size), self.dense()
        distinct, codes = np.unique(self._waiting_keys(), return_inverse=True)
        return distinct, self._waiting_sums(codes, len(distinct))

    def _waiting_keys(self) -> Ints:
        return np.concatenate([keys for keys, _ in self.waiting], dtype=np.intp)

    def _waiting_sums(self, codes: Ints, size: int) -> Floats:
        """Joins one series at a time, which stays in the cache where all k would not."""
        pieces = [values for _, values in self.waiting]
        if len(pieces) == 1:
            return sum_by(codes, pieces[0], size)
        sums = np.empty((len(pieces[0]), size))
        for j, row in enumerate(sums):
            row[:] = np.bincount(codes, np.concatenate([piece[j] for piece in pieces]), size)
        return sums
