"""Rows that stand for several observations, taken apart so that folds can separate them."""

import numpy as np

from betahat.arrays import Ints
from betahat.data.batch import Batch
from betahat.design.folds import Plan
from betahat.design.rows import Rows
from betahat.design.sample import Sample

MAX_PIECES = 200_000
_ROW = "row in the data"


def ready_to_split(sample: Sample, plan: Plan) -> Rows:
    """Copies share their group and time, so only shuffled folds can separate them."""
    if plan.group or plan.time:
        return plan.reading(sample.rows)
    return taken_apart(sample.rows, sample.roles.freq, sample.counts.used)


def taken_apart(rows: Rows, freq: str | None, count: int) -> Rows:
    """Each of `count` rows repeated `freq` times, or cut into as many pieces as the limit allows.

    Holding out every copy of a row at once would leave a table of counts with empty cells.
    """
    if freq is None or count > MAX_PIECES // 2:
        return rows
    whole = rows.where(lambda batch: batch.numbers[freq] > 0).gather()
    copies = whole.numbers[freq]
    most = MAX_PIECES if copies.sum() <= MAX_PIECES else MAX_PIECES // len(whole)
    pieces = np.minimum(copies, most).astype(np.intp)
    source = np.repeat(np.arange(len(whole)), pieces)
    place = np.arange(len(source)) - (np.cumsum(pieces) - pieces)[source]
    share, spare = np.divmod(copies, pieces)
    apart = whole.take(source)
    changed = {freq: share[source] + (place < spare[source]), _ROW: row_in_data(apart)}
    return rows.holding(Batch({**apart.numbers, **changed}, apart.labels, range(len(source))))


def row_in_data(batch: Batch) -> Ints:
    return batch.numbers.get(_ROW, batch.row)
