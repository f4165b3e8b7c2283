"""A fit with absorbed effects: its columns are what is left of them within groups."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from betahat.arrays import Floats, Mask
from betahat.data.batch import Batch
from betahat.design.sample import Sample
from betahat.errors import BetahatError
from betahat.estimate.absorbed.absorption import Absorption
from betahat.estimate.absorbed.groupings import Grouping
from betahat.estimate.absorbed.within import project
from betahat.estimate.fit import Fit
from betahat.linalg.block import Block, product


@dataclass(frozen=True)
class AbsorbedFit(Fit):
    absorption: Absorption = field(kw_only=True)

    @property
    def is_exact(self) -> bool:
        """Whether the effects are plain group means, whose uncertainty has a closed form."""
        return self.spec.is_least_squares and len(self.absorption.groupings.each) == 1

    def null_parameters(self) -> int:
        return self.absorption.parameters

    def total_deviance(self) -> float:
        return self.absorption.total_deviance

    def clustered_parameters(self) -> int:
        """Nested effects do not count. As in fixest, when every cluster column is itself
        absorbed, only the effects that name one are taken to be nested."""
        each, clusters = self.absorption.groupings.each, set(self.spec.roles.cluster)
        if clusters <= {grouping.label for grouping in each}:
            nested = [grouping for grouping in each if clusters.intersection(grouping.names)]
        else:
            nested = self.nested
        return self.solution.parameters - sum(len(grouping) - 1 for grouping in nested)

    @cached_property
    def nested(self) -> list[Grouping]:
        """The effects whose every level lies within one cluster."""
        return [
            grouping
            for grouping in self.absorption.groupings.each
            if any(is_nested(grouping, name, self.sample) for name in self.spec.roles.cluster)
        ]

    def block(self, batch: Batch) -> Block:
        block, absorption = self.design.block(batch), self.absorption
        np.subtract(block.dense, absorption.groupings.added(absorption.means, batch), block.dense)
        return block

    def index(self, batch: Batch, block: Block) -> Floats:
        absorption = self.absorption
        return super().index(batch, block) + absorption.groupings.added(absorption.centres, batch)

    def unknown(self, batch: Batch) -> Mask:
        return super().unknown(batch) | self.absorption.unknown(batch)

    def why_unknown(self, batch: Batch) -> list[tuple[Mask, str]]:
        unlinked = self.absorption.unknown(batch), "not estimable: no rows link these groups"
        return [*(grouping.unseen(batch) for grouping in self.absorption.groupings.each), unlinked]

    def partialled(self, extra: Callable[[Batch], Floats]) -> Callable[[Batch], Floats]:
        def columns(batch: Batch) -> tuple[list[Floats], Floats | None]:
            weight = self.spec.roles.weight(batch)
            if not self.spec.is_least_squares:
                weight = product(self.family.mean(self.index(batch, self.block(batch))), weight)
            return [extra(batch)], weight

        groupings = self.absorption.groupings
        effects = project(self.sample.rows, groupings, columns).effects
        return lambda batch: extra(batch) - groupings.added(effects, batch)

    def index_variance(self) -> Callable[[Batch, Block], Floats]:
        self._need_exact("Intervals for predictions")
        if self.spec.se == "HAC":
            raise BetahatError(
                "HAC errors do not cover absorbed effects, so predictions have no intervals. Write "
                "the effect as a C() term."
            )
        slopes, groupings = super().index_variance(), self.absorption.groupings
        levels = self.errors.levels
        if levels is None:
            own = self.dispersion / self.absorption.weights
            return lambda batch, block: slopes(batch, block) + groupings.added(own, batch)

        def variance(batch: Batch, block: Block) -> Floats:
            found = groupings.added(levels, batch)
            crossed = np.einsum("ij,ij->j", found[:-1], block.dense)
            return np.maximum(slopes(batch, block) + 2 * crossed + found[-1], 0)

        return variance

    def leverage(self) -> Callable[[Batch, Block, Floats], Floats]:
        self._need_exact("Leverage, HC2 and HC3")
        slopes, groupings, roles = super().leverage(), self.absorption.groupings, self.spec.roles
        share = 1 / self.absorption.weights
        return lambda batch, block, index: (
            slopes(batch, block, index)
            + product(groupings.added(share, batch), roles.precision(batch))
        )

    def _need_exact(self, what: str) -> None:
        if not self.is_exact:
            keep = "all effects but the largest" if self.spec.is_least_squares else "the effects"
            raise BetahatError(
                f"{what} are exact only for least squares with one absorbed effect. Write {keep} "
                "as C() terms before the |."
            )


def is_nested(grouping: Grouping, cluster: str, sample: Sample) -> bool:
    """Whether each group lies within one cluster."""
    clusters = sample.levels[cluster]
    if cluster in grouping.names or len(clusters) > len(grouping):
        return cluster in grouping.names

    def tally(batch: Batch) -> Any:
        codes = clusters.codes(batch.labels[cluster])
        return grouping.sums(batch, np.array([codes, np.ones(len(batch))]))

    summed, rows = sample.rows.sweep(tally).dense()
    mean = summed / rows

    def strays(batch: Batch) -> bool:
        return bool((mean[grouping.codes(batch)] != clusters.codes(batch.labels[cluster])).any())

    return bool((mean % 1 == 0).all()) and not sample.rows.sweep(strays)
