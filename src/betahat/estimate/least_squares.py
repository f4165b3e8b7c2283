"""Ordinary and weighted least squares."""

from dataclasses import replace

import numpy as np

from betahat.arrays import Floats
from betahat.data.batch import Batch
from betahat.design.design import Design
from betahat.design.sample import Sample
from betahat.estimate.fit import Solution
from betahat.estimate.span import Triangle, Weighted, triangularise
from betahat.linalg.block import product

# Refinement is slow, so it runs where it is nearly free, or where QR alone leaves few digits.
_CHEAP_CELLS = 200_000
_SEVERE_INFLATION = 1e12


def least_squares(design: Design, sample: Sample) -> tuple[Triangle, Solution]:
    roles = sample.roles
    origin = outcome_origin(design)

    def view(design: Design, batch: Batch) -> Weighted:
        return Weighted(design.block(batch), roles.weight(batch), _target(design, batch, origin))

    triangle = triangularise(sample.rows, design, view)
    solution = solve(triangle)
    is_cheap = sample.counts.used * len(triangle.design.dense_at) <= _CHEAP_CELLS
    if triangle.is_delicate and (is_cheap or triangle.inflation > _SEVERE_INFLATION):
        solution = _refined(solution, triangle.design, sample, origin)
    solution.beta[: int(design.has_intercept)] += origin
    return triangle, solution


def solve(triangle: Triangle) -> Solution:
    """The least-squares fit of a triangle's target."""
    span, along = triangle.span, triangle.projection
    beyond_mean = along[int(triangle.design.has_intercept) :]
    rss, tss = float(along[-1] ** 2), float(beyond_mean @ beyond_mean)
    return Solution(
        span.root @ along[:-1], span, span.kept, span.rank, rss, tss, factor=triangle.factor
    )


def outcome_origin(design: Design) -> float:
    """What is taken off the outcome, as `Design.shift` is off the columns."""
    is_plain = design.formula.intercept and not design.formula.offsets and not design.event
    return design.extents[design.formula.outcome.text].origin if is_plain else 0.0


def _target(design: Design, batch: Batch, origin: float) -> Floats:
    y = design.outcome(batch)
    return y - design.offset(batch) - origin if origin or design.formula.offsets else y


def _refined(solution: Solution, design: Design, sample: Sample, origin: float) -> Solution:
    """Iterative refinement, with residuals in extended precision where the processor has it."""
    roles, root = sample.roles, solution.span.root
    beta = solution.beta.astype(np.longdouble)

    def measure(batch: Batch) -> tuple[Floats, float]:
        block = design.block(batch)
        block = replace(block, dense=block.dense.astype(np.longdouble))
        residual = _target(design, batch, origin) - block.times(beta)
        weighted = product(residual, roles.weight(batch))
        return block.transposed_times(weighted), float(residual @ weighted)

    for _ in range(2):
        gradient, rss = sample.rows.sweep(measure)
        beta += root @ (gradient @ root)
    return replace(solution, beta=beta.astype(float), deviance=float(rss))
