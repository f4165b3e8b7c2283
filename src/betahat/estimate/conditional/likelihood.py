"""The conditional likelihood on rows gathered in memory, group by group."""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from betahat.arrays import Floats, Ints, Mask
from betahat.data.batch import Batch
from betahat.design.design import Design
from betahat.design.sample import Sample
from betahat.engine.merge import merge_all
from betahat.engine.threads import in_order
from betahat.estimate.absorbed.groupings import Grouping
from betahat.estimate.newton import Point

_SHARED_ROWS = 10_000
_SHARES = 8
_ROUNDING = 1e-10


@dataclass(frozen=True)
class Conditional:
    x: Floats
    """Rows × columns, less their group means, with each group's rows together."""
    offset: Floats
    event: Mask
    starts: Ints
    leaders: Batch
    """One row of each group."""

    @classmethod
    def of(cls, design: Design, sample: Sample, grouping: Grouping, means: Floats) -> "Conditional":
        batch = sample.rows.gather()
        codes, copies = grouping.codes(batch), sample.roles.copies(batch)
        order = np.argsort(codes, kind="stable")
        order = order if copies is None else np.repeat(order, copies[order].astype(np.intp))
        starts = np.searchsorted(codes[order], np.arange(len(grouping) + 1))
        x = design.block(batch).dense.T[order] - means[codes[order]]
        return cls(
            np.ascontiguousarray(x),
            np.broadcast_to(design.offset(batch), len(batch))[order],
            design.outcome(batch)[order] == 1,
            starts,
            batch.take(order[starts[:-1]]),
        )

    def at(self, beta: Floats, columns: Floats) -> tuple[Point, Floats]:
        """The likelihood, its derivatives along `columns`, and each group's score in them."""
        from betahat.estimate.conditional.recursion import add_groups

        index, (rows, width) = self.x @ beta + self.offset, self.x.shape
        scores, lower = np.empty((len(self.starts) - 1, width)), np.tril_indices(width)

        def share(low: int, high: int) -> tuple[float, Floats]:
            packed, starts = np.zeros(len(lower[0])), self.starts[low : high + 1]
            return add_groups(columns, index, self.event, starts, scores[low:high], packed), packed

        ends = np.linspace(0, rows, (_SHARES if rows > _SHARED_ROWS else 1) + 1)
        runs = pairwise(np.unique(np.searchsorted(self.starts, ends)))
        loglik, packed = merge_all(in_order(partial(share, *run) for run in runs))
        information = np.empty((width, width))
        information[lower] = information[lower[::-1]] = packed
        return Point(loglik, scores.sum(axis=0), information), scores

    def is_separated_by(self, direction: Floats) -> bool:
        """Whether, along `direction`, no group ranks a non-event above an event."""
        along, starts = self.x @ direction, self.starts[:-1]
        weakest = np.minimum.reduceat(np.where(self.event, along, np.inf), starts)
        strongest = np.maximum.reduceat(np.where(self.event, -np.inf, along), starts)
        return bool((strongest - weakest).max() < _ROUNDING * np.abs(along).max())
