"""Which rows become points: a seeded draw, and the few that stand out among all rows."""

from dataclasses import dataclass

import numpy as np

from betahat.arrays import Floats, Ints, Mask
from betahat.data.batch import Batch
from betahat.design.rows import Rows, row_uniform

POINTS = 2_000
NOTABLE = 3
# Not a seed that validation is likely to be given, or the draw would be a single fold.
_SEED = 58_127


def in_draw(row: Ints, count: int, points: int = POINTS) -> Mask:
    """About `points` of `count` rows, or all if there are no more than that."""
    return row_uniform(row, _SEED) < points / count


def drawn(rows: Rows, count: int) -> Batch:
    return rows.where(lambda batch: in_draw(batch.row, count)).gather()


@dataclass(frozen=True)
class Notable:
    """The rows with the highest scores, highest first. A partial result that merges."""

    score: Floats
    row: Ints
    x: Floats
    y: Floats

    @classmethod
    def of(cls, score: Floats, row: Ints, x: Floats, y: Floats) -> "Notable":
        """Only rows with a score above zero and a place in the plot count."""
        top = np.flatnonzero(score > 0)
        top = top[np.isfinite(x[top] + y[top])]
        if len(top) > NOTABLE:
            top = top[score[top] >= np.partition(score[top], -NOTABLE)[-NOTABLE]]
        top = top[np.argsort(-score[top], kind="stable")[:NOTABLE]]
        return cls(score[top], row[top], x[top], y[top])

    def __add__(self, other: "Notable") -> "Notable":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Notable.of(*map(np.concatenate, pairs))
