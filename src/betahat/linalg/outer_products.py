"""Outer products of scores that are tied together: within clusters, or across nearby times."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from betahat.arrays import Floats, Ints
from betahat.linalg.block import Block
from betahat.linalg.groups import GroupSums


@dataclass(frozen=True)
class ClusterScores:
    """Each cluster's sum of weighted rows. Dummies keep only the cells that a cluster touches."""

    width: int
    places: list[Ints]
    rows: GroupSums
    sums: list[GroupSums]

    @classmethod
    def of(
        cls, block: Block, weight: Floats, groupings: Sequence[tuple[Ints, int]]
    ) -> tuple["ClusterScores", ...]:
        dense, ones = block.dense * weight, np.ones((1, len(block)))
        places = [block.dense_at, *(one.at for one in block.indicators)]

        def summed(groups: Ints, size: int) -> "ClusterScores":
            sums = [GroupSums.of(groups, dense, size)]
            for codes, values, at in block.indicators:
                filled = weight if values is None else weight * values
                sums.append(
                    GroupSums.of(groups * (len(at) + 1) + codes, filled[None], size * (len(at) + 1))
                )
            return cls(block.width, places, GroupSums.of(groups, ones, size), sums)

        return tuple(summed(*grouping) for grouping in groupings)

    def __add__(self, other: "ClusterScores") -> "ClusterScores":
        sums = [mine + theirs for mine, theirs in zip(self.sums, other.sums, strict=True)]
        return ClusterScores(self.width, self.places, self.rows + other.rows, sums)

    def meat(self) -> tuple[Floats, int]:
        """The sum of the clusters' outer products, and how many clusters have rows."""
        clusters, dense = self.sums[0].seen()
        scores: list[Any] = [dense]
        for at, sums in zip(self.places[1:], self.sums[1:], strict=True):
            scores.append(_sparse_scores(*sums.seen(), clusters, len(at)))
        meat = np.zeros((self.width, self.width))
        for i, (rows, left) in enumerate(zip(self.places, scores, strict=True)):
            for columns, right in zip(self.places, scores[: i + 1], strict=False):
                piece = left @ right.T
                piece = piece if isinstance(piece, np.ndarray) else piece.toarray()
                meat[rows[:, None], columns] = meat[columns, rows[:, None]] = piece
        return meat, int(np.count_nonzero(self.rows.seen()[1]))


def _sparse_scores(keys: Ints, sums: Floats, clusters: Ints, columns: int) -> Any:
    from scipy.sparse import csr_array

    cluster, code = np.divmod(keys, columns + 1)
    filled = (code < columns) & (sums[0] != 0)
    places = code[filled], np.searchsorted(clusters, cluster[filled])
    matrix = csr_array((sums[0][filled], places), shape=(columns, len(clusters)))
    return matrix.toarray() if matrix.nnz > 0.1 * columns * len(clusters) else matrix


@dataclass(frozen=True)
class LaggedScores:
    """The Bartlett-weighted sum of score products over a run of times, and the run's two edges."""

    lags: int
    meat: Floats
    head: Floats
    tail: Floats

    @classmethod
    def of(cls, scores: Floats, lags: int) -> "LaggedScores":
        # Two times share `lags + 1 - distance` windows, so moving sums give the weights for free.
        running = np.cumsum(np.pad(scores, ((0, 0), (lags + 1, lags))), axis=1)
        windows = running[:, lags + 1 :] - running[:, : -lags - 1]
        return cls(
            lags,
            np.dot(windows, windows.T) / (lags + 1),
            scores[:, :lags].copy(),
            _last(scores, lags).copy(),
        )

    def __add__(self, later: "LaggedScores") -> "LaggedScores":
        distance = np.add.outer(
            np.arange(self.tail.shape[1], 0, -1), np.arange(later.head.shape[1])
        )
        across = self.tail @ np.maximum(1 - distance / (self.lags + 1), 0) @ later.head.T
        head = np.hstack([self.head, later.head])[:, : self.lags]
        tail = _last(np.hstack([self.tail, later.tail]), self.lags)
        return LaggedScores(self.lags, self.meat + later.meat + across + across.T, head, tail)


def _last(scores: Floats, count: int) -> Floats:
    return scores[:, max(scores.shape[1] - count, 0) :]
