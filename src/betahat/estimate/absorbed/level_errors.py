"""The part of a sandwich covariance that concerns the levels of a single absorbed effect."""

from typing import Any

import numpy as np

from betahat.arrays import Floats
from betahat.data.batch import Batch
from betahat.estimate.absorbed.fit import AbsorbedFit
from betahat.estimate.scores import CLUSTER_SIGNS, Clusters, cluster_adjustment, squared_scores
from betahat.linalg.block import product
from betahat.linalg.groups import GroupSums


def level_covariance(fit: AbsorbedFit) -> Floats | None:
    """For each level's mean outcome: its covariance with each slope, then its variance.

    `None` where the classical variance must serve: residuals sum to zero in a group, so a cluster
    that contains it says nothing about its mean.
    """
    if not fit.is_exact or fit.spec.se in ("classical", "HAC") or fit.nested:
        return None
    meat = _clustered(fit) if fit.spec.se == "clustered" else _robust(fit)
    root, weights = fit.solution.span.root, fit.absorption.weights
    return np.column_stack([meat[:-1].T @ root @ root.T, meat[-1] / weights]) / weights[:, None]


def _robust(fit: AbsorbedFit) -> Floats:
    (grouping,), (rows, squared) = fit.absorption.groupings.each, squared_scores(fit)

    def measure(batch: Batch) -> GroupSums:
        block, weight = squared(batch)
        return grouping.sums(batch, np.vstack([block.dense * weight, weight]))

    return rows.sweep(measure).dense()


def _clustered(fit: AbsorbedFit) -> Floats:
    (grouping,), (rows, scores) = fit.absorption.groupings.each, fit.scoring()
    clusters, size = Clusters.of(fit), len(grouping)

    def measure(batch: Batch) -> tuple[Any, ...]:
        block, _, score, copies = scores(batch)
        weight, level = product(score, copies), grouping.codes(batch)
        return tuple(
            (
                GroupSums.of(codes, block.dense * weight, count),
                GroupSums.of(codes * size + level, weight[None], count * size),
            )
            for codes, count in clusters.ways(batch)
        )

    meat = np.zeros((fit.design.width + 1, size))
    for sign, (by_cluster, by_cell) in zip(CLUSTER_SIGNS, rows.sweep(measure), strict=False):
        (present, slopes), (cells, (own,)) = by_cluster.seen(), by_cell.seen()
        cluster, level = np.divmod(cells[own != 0], size)
        own, at = own[own != 0], np.searchsorted(present, cluster)
        for row, other in zip(meat, slopes, strict=False):
            row += sign * np.bincount(level, own * other[at], size)
        meat[-1] += sign * np.bincount(level, own * own, size)
    fewest = min(clusters.sizes)
    return meat * cluster_adjustment(fit, fewest)(fewest)
