"""The ingredients of sandwich covariances: squared scores, and the groupings that tie scores."""

from collections.abc import Callable
from typing import NamedTuple

from betahat.arrays import Floats, Ints
from betahat.data.batch import Batch
from betahat.design.levels import Levels
from betahat.design.rows import Rows
from betahat.errors import DataError
from betahat.estimate.fit import Fit
from betahat.linalg.block import Block, product

CLUSTER_SIGNS = (1, 1, -1)
"""Two-way clustering adds each way and takes off their intersection."""


def squared_scores(fit: Fit) -> tuple[Rows, Callable[[Batch], tuple[Block, Floats]]]:
    """The block and each row's weight in the meat of HC0 to HC3."""
    kind = fit.spec.se
    leverage = fit.leverage() if kind in ("HC2", "HC3") else None
    adjustment = fit.counts.size / fit.df_resid if kind == "HC1" else 1.0
    rows, scores = fit.scoring()

    def squared(batch: Batch) -> tuple[Block, Floats]:
        block, index, score, copies = scores(batch)
        weight = score * score * adjustment
        if leverage:
            rest = 1 - leverage(batch, block, index)
            if rest.min() < 1e-9:
                raise DataError(
                    f"Row {batch.row[rest.argmin()] + 1} has leverage 1 (it alone decides a "
                    f'coefficient), so {kind} is undefined. Use se="HC1", or merge rare levels.'
                )
            weight /= rest if kind == "HC2" else rest * rest
        return block, product(weight, copies)

    return rows, squared


class Clusters(NamedTuple):
    names: tuple[str, ...]
    levels: tuple[Levels, ...]

    @classmethod
    def of(cls, fit: Fit) -> "Clusters":
        names = fit.spec.roles.cluster
        return cls(names, tuple(fit.sample.levels[name] for name in names))

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(map(len, self.levels))

    def ways(self, batch: Batch) -> list[tuple[Ints, int]]:
        """Each row's cluster and the number of clusters, in the order of `CLUSTER_SIGNS`."""
        ways = [
            (each.codes(batch.labels[name]), len(each))
            for name, each in zip(self.names, self.levels, strict=True)
        ]
        if len(ways) == 2:
            (first, rows), (second, columns) = ways
            ways.append((first * columns + second, rows * columns))
        return ways


def cluster_adjustment(fit: Fit, fewest: int) -> Callable[[int], float]:
    """As fixest for least squares; else G/(G − 1), with the smallest G if effects are absorbed."""
    size, plain = fit.counts.size, fewest / (fewest - 1)
    if fit.spec.is_least_squares:
        return lambda _: plain * (size - 1) / (size - fit.clustered_parameters())
    return lambda groups: plain if fit.spec.formula.absorbed else groups / (groups - 1)
