"""The weight that the levels of two effects share, and which levels that connects."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy

from betahat.arrays import Floats, Ints

_WAITING_ROWS = 2**20
_REPEATS = 0.2


@dataclass(frozen=True)
class Crosstab:
    """A partial result. Rows wait until there are enough to be worth sorting into the table."""

    shape: tuple[int, int]
    waiting: tuple[tuple[Ints, Ints, Floats], ...]
    table: Any = None

    @classmethod
    def of(cls, left: Ints, right: Ints, weight: Floats, shape: tuple[int, int]) -> "Crosstab":
        return cls(shape, ((left, right, weight),))

    def __add__(self, other: "Crosstab") -> "Crosstab":
        tables = [each.table for each in (self, other) if each.table is not None]
        table = sum(tables[1:], tables[0]) if tables else None
        both = Crosstab(self.shape, self.waiting + other.waiting, table)
        rows = sum(len(weight) for *_, weight in both.waiting)
        enough = min(_WAITING_ROWS, 2 * self.shape[0] * self.shape[1] + _WAITING_ROWS // 16)
        return both if rows < enough else Crosstab(self.shape, (), both._summed())

    def _summed(self) -> Any:
        table = self.matrix()
        table.sum_duplicates()
        return table

    def matrix(self) -> Any:
        """A pair may have several entries, where adding them up would cost more than it saves."""
        if not self.waiting:
            return self.table
        left, right, weight = map(np.concatenate, zip(*self.waiting, strict=True))
        (height, width), rows = self.shape, np.arange(len(weight) + 1, dtype=np.int32)
        if 2 * height * width <= len(weight):
            cells = np.bincount(left * width + right, weight, height * width)
            more = scipy.sparse.csr_array(cells.reshape(self.shape))
        else:
            # Converting a matrix with a column for each row is a counting sort by `left`.
            runs = scipy.sparse.csc_array((weight, left, rows), (height, len(weight))).tocsr()
            right = right.take(runs.indices)
            more = scipy.sparse.csr_array((runs.data, right, runs.indptr), self.shape)
            if np.count_nonzero(right[1:] == right[:-1]) > _REPEATS * len(right):
                more.sum_duplicates()
        return more if self.table is None else self.table + more


class Components(NamedTuple):
    """For two effects that fall into parts with no row between them: each level's part."""

    left: int
    right: int
    of_left: Ints
    of_right: Ints

    @property
    def count(self) -> int:  # type: ignore[override]
        return int(self.of_left.max()) + 1


def components(left: int, right: int, table: Any) -> Components | None:
    """`None` if the two effects are connected."""
    height, width = table.shape
    # Every level has a row, so all are connected once a few on the left link all on the right.
    few = table[: height // 8]
    if few.nnz > 4 * width and not np.ptp(_parts(few)[-width:]):
        return None
    part = _parts(table)
    return Components(left, right, part[:height], part[height:]) if part.any() else None


def _parts(table: Any) -> Ints:
    height, width = table.shape
    # The bipartite graph, with each edge written once.
    starts = np.pad(table.indptr, (0, width), mode="edge")
    graph = scipy.sparse.csr_array(
        (table.data, table.indices + height, starts), shape=(height + width,) * 2
    )
    return scipy.sparse.csgraph.connected_components(graph, directed=False)[1]
