"""One pass for several scatter plots. Points are a draw; bins and marks come from all rows."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from betahat.analyse.pictures.bins import Bins, edges_among
from betahat.analyse.pictures.points import NONE_NOTABLE, Notable
from betahat.arrays import Floats, Ints
from betahat.data.batch import Batch
from betahat.design.rows import BATCH_ROWS, Rows
from betahat.design.sample import Roles

Key = TypeVar("Key")


class Pairs(NamedTuple):
    """What one plot takes from a batch."""

    x: Floats
    y: Floats
    score: Floats | None = None
    """How much each row stands out."""
    bins: int | Floats | None = None
    """At most this many bins of equal size, or their edges."""
    binned: Floats | None = None
    """What the bins average, if it is not y."""
    variance: Floats | None = None
    weighted: bool = True
    """False where y already allows for precision weights."""


class Cloud(NamedTuple):
    x: Floats
    y: Floats
    row: Ints
    notable: Notable
    bins: Bins


def clouds(
    rows: Rows,
    roles: Roles,
    shown: Batch,
    measure: Callable[[Batch], Mapping[Key, Pairs]],
    also: Callable[[Batch], Any] = lambda _: None,
) -> tuple[dict[Key, Cloud], Any]:
    """The clouds, and the result of `also`, a measure that shares the pass."""
    drawn = measure(shown)
    edges = {
        key: edges_among(pairs.x, pairs.bins) if isinstance(pairs.bins, int) else pairs.bins
        for key, pairs in drawn.items()
    }

    def sums(batch: Batch) -> tuple[dict[Key, tuple[Notable, Bins]], Any]:
        each = measure(batch).items()
        return {key: _summed(pairs, edges[key], batch, roles) for key, pairs in each}, also(batch)

    # The many short steps of a plot keep threads waiting on each other unless batches are long.
    found, other = replace(rows, batch_rows=4 * (rows.batch_rows or BATCH_ROWS)).sweep(sums)
    result = {}
    for key, (x, y, *_) in drawn.items():
        known = np.isfinite(x + y)
        result[key] = Cloud(x[known], y[known], shown.row[known], *found[key])
    return result, other


def _summed(pairs: Pairs, edges: Floats | None, batch: Batch, roles: Roles) -> tuple[Notable, Bins]:
    x, y, score = pairs[:3]
    notable = NONE_NOTABLE if score is None else Notable.of(score, batch.row, x, y)
    if edges is None:
        return notable, Bins(*np.zeros((5, 0)))
    copies = roles.copies(batch)
    weight = roles.weight(batch) if pairs.weighted else copies
    binned = y if pairs.binned is None else pairs.binned
    return notable, Bins.of(edges, x, binned, weight, copies, pairs.variance)
