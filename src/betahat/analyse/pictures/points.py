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
        left = np.fmax(score + 0 * (x + y), 0)  # NaN anywhere gives 0.
        top: list[np.intp] = []
        while len(top) < NOTABLE and len(left) and left[best := left.argmax()]:
            top.append(best)
            left[best] = 0
        return cls(score[top], row[top], x[top], y[top])

    def __add__(self, other: "Notable") -> "Notable":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Notable.of(*map(np.concatenate, pairs))


NONE_NOTABLE = Notable(np.zeros(0), np.zeros(0, np.intp), np.zeros(0), np.zeros(0))
