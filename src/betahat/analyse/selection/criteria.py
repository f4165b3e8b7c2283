"""How models are ranked: by a criterion that charges for parameters."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from betahat.analyse.selection.candidates import Candidates
from betahat.analyse.selection.hierarchy import Subset
from betahat.arrays import Floats

TIE = 1e-11
"""Values closer than this share differ only by rounding."""


class Verdicts(NamedTuple):
    merit: Floats
    """For each move: higher is better, and above zero it is worth making."""
    p_value: Floats | None = None


class Step(NamedTuple):
    """A model on a search's path."""

    subset: Subset
    p_value: float | None = None
    is_welcome: bool = True
    """Whether the search would have moved from the model before, had it been free to stop."""


class Judge(Protocol):
    @property
    def drops_first(self) -> bool:
        """Whether a mixed search makes every worthwhile drop before it looks at additions."""
        ...

    def __call__(self, current: Subset, moves: Sequence[Subset]) -> Verdicts: ...

    def choose(self, path: Sequence[Step]) -> int:
        """The place on the path of the model to keep."""
        ...


@dataclass(frozen=True)
class Criterion:
    """Each criterion ranks models as times[k] · deviance + plus[k] does, for k parameters."""

    candidates: Candidates
    times: Floats
    plus: Floats
    drops_first = False

    @classmethod
    def named(cls, name: str, candidates: Candidates) -> "Criterion":
        source, design = candidates.source, candidates.design
        size = source.counts.size
        k = np.arange(source.null_parameters() + design.width + len(design.terms) + 2.0)
        charge = k * (math.log(size) if name == "bic" else 2)
        times, plus = np.ones(len(k)), np.zeros(len(k))
        if not source.spec.is_least_squares:
            plus = charge
        elif name == "cp":
            whole = candidates.score(candidates.hierarchy.largest)
            plus = charge * whole.deviance / (size - whole.parameters)
        elif name == "adj_r2":
            times = 1 / np.maximum(size - k, 1)
        else:
            times = np.exp(np.minimum(charge / size, math.log(size) + 2))
        return cls(candidates, times, plus)

    def value(self, deviance: Any, parameters: Any) -> Any:
        return self.times[parameters] * deviance + self.plus[parameters]

    def __call__(self, current: Subset, moves: Sequence[Subset]) -> Verdicts:
        """The gain for each term moved. A term that adds no parameter is still charged for one."""
        now, after = self.candidates.score(current), self.candidates.after(current, moves)
        sign = 1 if moves[0].isdisjoint(current) else -1
        charged = now.parameters + sign * np.maximum(sign * (after.parameters - now.parameters), 1)
        before = self.value(*now)
        gain = before - self.value(after.deviance, np.maximum(charged, 0)) - TIE * abs(before)
        gain[after.parameters >= self.candidates.source.counts.size] = -np.inf
        return Verdicts(gain / [len(move) for move in moves])

    def choose(self, path: Sequence[Step]) -> int:
        return smallest_best(path, [self.value(*self.candidates.score(s.subset)) for s in path])


def smallest_best(path: Sequence[Step], values: Sequence[float]) -> int:
    """The place of the lowest value; among ties, the model with fewest terms."""
    lowest = min(values)
    tied = (i for i, value in enumerate(values) if value <= lowest + TIE * abs(lowest))
    return min(tied, key=lambda i: len(path[i].subset))
