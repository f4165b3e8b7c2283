"""How much further columns would improve a fit, found without fitting again.

For least squares the gain is exact. For a likelihood it is the score statistic.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from betahat.analyse.checks.bends import Bend, working
from betahat.analyse.influence import Residuals, residuals
from betahat.arrays import Floats
from betahat.data.batch import Batch
from betahat.estimate.fit import Fit
from betahat.linalg.block import Block, product
from betahat.linalg.groups import GroupSums, sum_by
from betahat.linalg.outer_products import LaggedScores
from betahat.linalg.triangular import cholesky_skipping, inverse

_DEPENDENT = 1e-10


class Sums(NamedTuple):
    """For the model's columns X, the added ones Z, weights W and scores s."""

    crossed: Floats  # X'WZ
    gram: Floats  # Z'WZ
    old_score: Floats  # X's
    score: Floats  # Z's
    weight: float


class Gain(NamedTuple):
    bend: Bend
    mix: Floats
    """Orthonormal new columns, from the model's (rebased) columns and then all the added ones."""
    along: Floats
    """The residuals' part along each new column."""

    @property
    def df(self) -> int:
        return len(self.along)

    @property
    def size(self) -> float:
        return float(self.along @ self.along)


@dataclass(frozen=True)
class Added:
    fit: Fit
    bends: Sequence[Bend]
    columns: Callable[[Batch, Residuals], Floats]

    @classmethod
    def of(cls, fit: Fit, bends: Sequence[Bend]) -> "Added":
        columns = partial(_stacked, bends)
        if not fit.design.formula.absorbed:
            return cls(fit, bends, columns)
        within = fit.partialled(lambda batch: columns(batch, residuals(fit, batch)))
        return cls(fit, bends, lambda batch, _: within(batch))

    def measure(self, batch: Batch, found: Residuals) -> Sums:
        fit, added = self.fit, self.columns(batch, found)
        (score, weight), copies = working(fit, batch, found), fit.spec.roles.copies(batch)
        score, weight = product(score, copies), product(weight, copies)
        block, weighted = found.block.rebased(fit.solution.span.basis), product(added, weight)
        return Sums(
            _crossed(block, weighted),
            np.dot(added, weighted.T),
            block.transposed_times(score),
            np.dot(added, score),
            len(batch) if weight is None else weight.sum(),
        )

    def gains(self, sums: Sums) -> list[Gain]:
        crossed, gram, old_score, score, weight = sums
        whitener = self.fit.solution.span.whitener
        shared = whitener.T @ crossed
        rest, score = gram - shared.T @ shared, score - shared.T @ (old_score @ whitener)
        new = np.concatenate([-whitener @ shared, np.eye(len(gram))])
        # The columns have about unit size, unless absorbed effects left only rounding of them.
        floor = _DEPENDENT * np.maximum(gram.diagonal(), weight / 100)
        gains, start = [], 0
        for bend in self.bends:
            at = slice(start, start + bend.width)
            upper = cholesky_skipping(rest[at, at], floor[at])
            kept = np.flatnonzero(upper.diagonal())
            root, columns = inverse(upper[kept[:, None], kept]), start + kept
            gains.append(Gain(bend, new[:, columns] @ root, score[columns] @ root))
            start = at.stop
        return gains

    def robust_chances(self, gains: Sequence[Gain]) -> list[float]:
        """One more pass: each gain's p-value under unequal variance, or rows tied together."""
        fit, spec = self.fit, self.fit.spec
        ordered = fit.sample.in_time_order() if spec.se == "HAC" else None
        cluster = spec.roles.cluster[0] if spec.roles.cluster else None
        levels = fit.sample.levels[cluster] if cluster else None

        def meat(scores: Floats, batch: Batch) -> Any:
            copies = spec.roles.copies(batch)
            if cluster and levels:
                codes = levels.codes(batch.labels[cluster])
                return GroupSums.of(codes, product(scores, copies), len(levels))
            if spec.se == "HAC":
                return LaggedScores.of(scores, fit.errors.lags or 0)
            return np.dot(product(scores, copies), scores.T)

        def measure(batch: Batch) -> tuple[Any, ...]:
            found = residuals(fit, batch)
            score, weight = working(fit, batch, found)
            block = found.block.rebased(fit.solution.span.basis)
            block = block.beside(self.columns(batch, found))
            return tuple(meat(_scores(gain, block, score, weight), batch) for gain in gains)

        meats = (ordered or fit.sample.rows).sweep(measure)
        return [_chance(gain, _matrix(each)) for gain, each in zip(gains, meats, strict=True)]


def _stacked(bends: Sequence[Bend], batch: Batch, found: Residuals) -> Floats:
    return np.array([column for bend in bends for column in bend.columns(batch, found)])


def _crossed(block: Block, columns: Floats) -> Floats:
    """X'Z, for Z given as k × n."""
    result = np.zeros((block.width, len(columns)))
    result[block.dense_at] = np.dot(block.dense, columns.T)
    for one in block.indicators:
        result[one.at] += sum_by(one.codes, product(columns, one.values), len(one.at) + 1).T[:-1]
    return result


def _scores(gain: Gain, block: Block, score: Floats, weight: Floats | None) -> Floats:
    """The new columns times the residuals that they leave, enlarged for leverage as in HC3."""
    new = block.times(gain.mix)
    hat = product(np.einsum("ij,ij->j", new, new), weight)
    return new * ((score - product(gain.along @ new, weight)) / np.maximum(1 - hat, 0.01))


def _matrix(meat: Any) -> Floats:
    if isinstance(meat, GroupSums):
        return (sums := meat.dense()) @ sums.T
    return meat.meat if isinstance(meat, LaggedScores) else meat


def _chance(gain: Gain, meat: Floats) -> float:
    guarded = meat + 1e-12 * gain.size * np.eye(gain.df)  # The new columns may leave nothing.
    return float(special.chdtrc(gain.df, gain.along @ np.linalg.solve(guarded, gain.along)))
