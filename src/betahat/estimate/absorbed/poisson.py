"""Poisson regression with absorbed effects, by Newton's method on slopes and effects together."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from betahat.arrays import Floats, Mask
from betahat.data.batch import Batch
from betahat.design.design import Design
from betahat.design.sample import Sample, total
from betahat.design.summaries import Extent
from betahat.errors import DataError
from betahat.estimate.absorbed.absorption import Absorption
from betahat.estimate.absorbed.groupings import Groupings
from betahat.estimate.absorbed.within import Projection, triangularise_within
from betahat.estimate.fit import Solution
from betahat.estimate.least_squares import solve
from betahat.estimate.newton import MAX_ITERATIONS, not_converged
from betahat.estimate.objective import log_factorial
from betahat.estimate.span import Triangle
from betahat.linalg.block import product

# The greatest move in any row's index that ends the loop. That move is still made.
_SETTLED, _SETTLED_IF_LARGE, _SETTLED_IF_NULL = 1e-7, 1e-4, 1e-3
_LARGE = 100_000
_STILL = 1e-6
_FALLING = -1e-3
_MAX_HALVINGS = 60


class Index(NamedTuple):
    """A linear index, or a change in one."""

    design: Design
    groupings: Groupings
    beta: Floats
    effects: Floats

    def of(self, batch: Batch, columns: Floats | None = None) -> Floats:
        columns = self.design.block(batch).dense if columns is None else columns
        return np.dot(self.beta, columns) + self.groupings.added(self.effects, batch)

    def falls(self, batch: Batch) -> Mask:
        return self.of(batch) < _FALLING

    def moved(self, move: "Index", share: float) -> "Index":
        return self._replace(
            beta=self.beta + share * move.beta, effects=self.effects + share * move.effects
        )


class SeparationFound(Exception):
    """The likelihood rises for ever along a direction that drives some zeros' means to zero."""

    def __init__(self, direction: Index) -> None:
        self.direction = direction


class _Point(NamedTuple):
    at: Index
    loglik: float


class _Moved(NamedTuple):
    """The range of a move in the index, over all rows and over those with a count."""

    every: Extent
    counted: Extent

    @property
    def size(self) -> float:
        return max(-self.every.low, self.every.high)

    @property
    def separates(self) -> bool:
        """Zeros fall, and nothing else moves: that proves separation."""
        return self.every.low < -0.5 and max(self.every.high, -self.counted.low) < _STILL


@dataclass(frozen=True)
class _Likelihood:
    design: Design
    sample: Sample
    groupings: Groupings

    @cached_property
    def totals(self) -> tuple[list[Floats], Floats]:
        """Each effect's counts by level; then Σ exposure, Σ y·offset and Σ log y!."""
        design, roles, effects = self.design, self.sample.roles, self.groupings.each

        def measure(batch: Batch) -> tuple[Any, Floats]:
            y, weight = design.outcome(batch), roles.weight(batch)
            offset = np.broadcast_to(design.offset(batch), len(y))
            sums = [total(each, weight) for each in (np.exp(offset), y * offset, log_factorial(y))]
            counts = tuple(each.sums(batch, product(y, weight)[None]) for each in effects)
            return counts, np.array(sums)

        counts, sums = self.sample.rows.sweep(measure)
        if not 0 < sums[0] < math.inf:
            raise DataError(
                "The offset is too large to be a log. For an exposure, write offset(log(exposure))."
            )
        return [each.dense()[0] for each in counts], sums

    def balanced(self, start: Index, move: Index, effect: int = 0) -> tuple[_Point, _Moved]:
        """The point after a move, with one effect at its exact best given all else."""
        index, design, roles = start.moved(move, 1), start.design, self.sample.roles
        grouping, counts = self.groupings.each[effect], self.totals[0][effect]

        def measure(batch: Batch) -> tuple[Any, float, _Moved]:
            columns = design.block(batch).dense
            y, weight = design.outcome(batch), roles.weight(batch)
            values = index.of(batch, columns) + design.offset(batch)
            change = move.of(batch, columns)
            return (
                grouping.sums(batch, product(np.exp(values), weight)[None]),
                total(values, product(y, weight)),
                _Moved(Extent.of(change), Extent.of(change * (y > 0))),
            )

        fitted, linear, moved = self.sample.rows.sweep(measure)
        with np.errstate(all="ignore"):  # An overshoot shows as NaN, and is halved.
            shortfall = np.log(counts / fitted.dense()[0])
            loglik = linear + float(np.dot(counts, shortfall - 1))
        self.groupings.split(index.effects)[effect] += shortfall
        return _Point(index, loglik if math.isfinite(loglik) else -math.inf), moved

    def null(self) -> _Point:
        """The fit with the effects alone. Balancing each in turn is a cheap way to come close."""
        bare = replace(self.design, formula=replace(self.design.formula, terms=()))
        zero = Index(bare, self.groupings, np.zeros(0), np.zeros(sum(self.groupings.sizes)))
        point, _ = self.balanced(zero, zero)
        if (count := len(self.groupings.each)) == 1:
            return point
        for effect in [*range(1, count), 0] * 2:
            point, _ = self.balanced(point.at, zero, effect)
        return self.climb(point, _SETTLED_IF_NULL)[0]

    def newton(self, index: Index, start: Floats | None) -> tuple[Index, Triangle, Projection]:
        """The move: the weighted least-squares fit of the working residuals."""
        design, roles = index.design, self.sample.roles

        def columns(batch: Batch) -> tuple[list[Floats], Floats]:
            dense = design.block(batch).dense
            mean = np.exp(np.maximum(index.of(batch, dense) + design.offset(batch), -300))
            residual = design.outcome(batch) / mean - 1
            return [dense, residual], product(mean, roles.weight(batch))

        rows = self.sample.rows
        triangle, found = triangularise_within(rows, design, self.groupings, columns, start)
        beta = solve(triangle).beta
        move = index._replace(beta=beta, effects=found.effects @ np.append(-beta, 1))
        return move, triangle, found

    def climb(self, point: _Point, settled: float) -> tuple[_Point, Triangle, Projection]:
        start, rank, was_separating = None, None, False
        for _ in range(MAX_ITERATIONS):
            move, triangle, found = self.newton(point.at, start)
            point, moved = self._better(point, move)
            rank = triangle.span.rank if rank is None else rank
            if moved.size < settled and triangle.span.rank == rank:
                return point, triangle, found
            if moved.separates and was_separating:
                raise SeparationFound(move)
            was_separating = moved.separates
            start = np.pad(found.effects[:, :-1], ((0, 0), (0, 1)))  # The residuals are new.
        raise not_converged()

    def _better(self, point: _Point, move: Index) -> tuple[_Point, _Moved]:
        """The first of ever shorter moves that is no worse, and the range of the whole move."""
        # Near the top, rounding hides the rise.
        floor = point.loglik - 1e-11 * (abs(point.loglik) + self.totals[0][0].sum())
        better, moved = self.balanced(point.at, move)
        for _ in range(_MAX_HALVINGS):
            if better.loglik >= floor:
                return better, moved
            move = move.moved(move, -0.5)
            better, _ = self.balanced(point.at, move)
        raise not_converged()


def absorbed_poisson(design: Design, sample: Sample) -> tuple[Triangle, Solution, Absorption]:
    groupings = Groupings.of(design.formula.absorbed, sample)
    likelihood = _Likelihood(design, sample, groupings)
    null = likelihood.null()
    start = null._replace(at=null.at._replace(design=design, beta=np.zeros(design.width)))
    settled = _SETTLED_IF_LARGE if sample.counts.used >= _LARGE else _SETTLED
    best, triangle, found = likelihood.climb(start, settled)

    (counts, *_), (exposure, linear, constant) = likelihood.totals
    pooled = linear + counts.sum() * (math.log(counts.sum() / exposure) - 1)
    deviance, null_deviance, total_deviance = (
        float(-2 * (loglik - constant)) for loglik in (best.loglik, null.loglik, pooled)
    )
    beta, means, span = best.at.beta, found.effects[:, :-1], triangle.span
    centres = best.at.effects + means @ beta
    absorption = Absorption.of(groupings, found.equations, means, centres, total_deviance)
    parameters = span.rank + absorption.parameters
    solution = Solution(beta, span, span.kept, parameters, deviance, null_deviance)
    return triangle, solution, absorption
