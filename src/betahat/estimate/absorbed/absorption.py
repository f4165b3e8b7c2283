"""What a fit keeps of its absorbed effects."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from betahat.arrays import Floats, Mask
from betahat.data.batch import Batch
from betahat.engine.threads import in_order
from betahat.errors import Note
from betahat.estimate.absorbed.crosstabs import Components, components
from betahat.estimate.absorbed.equations import Equations
from betahat.estimate.absorbed.groupings import Groupings

_BREACH = 1e-6


@dataclass(frozen=True)
class Absorption:
    """A row's index is (its columns − its levels' `means`) · beta + its levels' `centres`."""

    groupings: Groupings
    means: Floats
    """Levels × columns."""
    centres: Floats
    weights: Floats
    """The weight of each level's rows; in a Poisson model, of their fitted counts."""
    total_deviance: float
    """That of the model with an intercept in place of the effects."""
    parts: tuple[Components, ...] = ()
    """For each pair of effects that is not connected."""
    probe: Floats | None = None
    """With three effects or more: a change to them that leaves every row of the sample alone."""

    @classmethod
    def of(
        cls,
        groupings: Groupings,
        equations: Equations,
        means: Floats,
        centres: Floats,
        total: float,
    ) -> "Absorption":
        pairs = equations.pairs.items()
        parts = in_order(partial(components, *pair, table) for pair, table in pairs)
        return cls(
            groupings,
            np.ascontiguousarray(means),
            np.ascontiguousarray(centres),
            np.concatenate(equations.weights),
            total,
            tuple(each for each in parts if each is not None),
            _probe(equations),
        )

    @property
    def parameters(self) -> int:
        """Every level, less a base for each effect after the first."""
        return sum(self.groupings.sizes) - len(self.groupings.sizes) + 1

    def unknown(self, batch: Batch) -> Mask:
        """Rows with a new level, or whose levels nothing in the sample compares."""
        unknown = self.groupings.unknown(batch)
        codes: Any = self.groupings.codes(batch) if self.parts else None
        for left, right, of_left, of_right in self.parts:
            unknown |= of_left[codes[left]] != of_right[codes[right]]
        if self.probe is not None:
            unknown |= np.abs(self.groupings.added(self.probe, batch)) > _BREACH
        return unknown

    def notes(self) -> list[Note]:
        return [self._disconnected(each) for each in self.parts]

    def _disconnected(self, parts: Components) -> Note:
        left, right = (self.groupings.each[at].label for at in (parts.left, parts.right))
        if parts.count == len(parts.of_right):
            cause = f"{left} is nested in {right}, so absorbing {right} adds nothing."
        else:
            cause = (
                f"{left} and {right} fall into {parts.count:,} sets that share no row, and their "
                "effects can be compared only within a set."
            )
        text = f"{cause} The degrees of freedom count every level even so, erring on the safe side."
        return Note("disconnected", text)


def _probe(equations: Equations) -> Floats | None:
    """Random effects, less their own fit: whatever is left, the sample cannot see."""
    if len(equations.weights) < 3:
        return None
    weights = np.concatenate(equations.weights)
    drawn = np.random.default_rng(0).normal(size=(len(weights), 1))
    limits = np.full(1, 1e-12 * np.sqrt(weights.sum()))
    return (drawn - equations.solve(equations.times(drawn), limits)[0])[:, 0]
