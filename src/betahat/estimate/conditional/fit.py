"""A fitted conditional logit. Group effects are never estimated, so it knows log odds only."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from betahat.arrays import Floats, Mask
from betahat.data.batch import Batch
from betahat.design.rows import Rows
from betahat.errors import BetahatError, DataError
from betahat.estimate.absorbed.fit import AbsorbedFit, is_nested
from betahat.estimate.conditional.likelihood import Conditional
from betahat.estimate.families import Link
from betahat.estimate.fit import Fit, Scored
from betahat.linalg.block import Block, QuadraticForm


@dataclass(frozen=True)
class ConditionalFit(AbsorbedFit):
    @property
    def response(self) -> Link:
        raise BetahatError(
            "clogit conditions each group's own level away, so it gives no probabilities. Use "
            'scale="model" for log odds, or logit with cre= for probabilities.'
        )

    def null_parameters(self) -> int:
        return 0

    def block(self, batch: Batch) -> Block:
        """A group that the fit left out has no means, and so breaks no dependency within groups."""
        block, is_new = super().block(batch), self.absorption.unknown(batch)
        return replace(block, dense=np.where(is_new, 0, block.dense)) if is_new.any() else block

    def index(self, batch: Batch, block: Block) -> Floats:
        """The log odds, less the group's own effect."""
        return self._columns(batch).times(self.solution.beta) + self.design.offset(batch)

    def _columns(self, batch: Batch) -> Block:
        block = self.design.block(batch)
        return replace(block, dense=block.dense + self.design.shift[:, None])

    def unknown(self, batch: Batch) -> Mask:
        return Fit.unknown(self, batch)

    def why_unknown(self, batch: Batch) -> list[tuple[Mask, str]]:
        return []

    def unestimable(self, block: Block) -> Mask:
        """With a coefficient at infinity, the index is not finite."""
        solution = self.solution
        return super().unestimable(block) | (solution.estimated != solution.span.kept).any()

    def index_variance(self) -> Callable[[Batch, Block], Floats]:
        form = QuadraticForm(self.errors.root, self.design.dense_at)
        return lambda batch, _: form(self._columns(batch))

    def leverage(self) -> Callable[[Batch, Block, Floats], Floats]:
        raise BetahatError(
            "clogit has no leverage or residual for a row: its likelihood is one of whole groups."
        )

    def scoring(self) -> tuple[Rows, Callable[[Batch], Scored]]:
        """The independent units are the groups, so one row stands for each."""
        design, sample, (grouping,) = self.design, self.sample, self.absorption.groupings.each
        for name in self.spec.roles.cluster:
            if not is_nested(grouping, name, sample):
                raise DataError(
                    f"clogit's errors can be clustered only by whole groups, but {name} varies "
                    f"within {grouping.label}. Cluster by {grouping.label}, or a coarser column."
                )
        likelihood = Conditional.of(design, sample, grouping, self.absorption.means)
        _, scores = likelihood.at(self.solution.beta, likelihood.x)

        def scored(batch: Batch) -> Scored:
            block = Block(scores[grouping.codes(batch)].T, design.dense_at, (), design.width)
            return Scored(block, np.zeros(len(batch)), np.ones(len(batch)), None)

        return sample.rows.holding(likelihood.leaders), scored
