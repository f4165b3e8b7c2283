"""Where Newton's method starts: the model with no terms, then the fit to a subsample."""

import math
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from betahat.arrays import Floats
from betahat.data.batch import Batch, joined
from betahat.design.design import Design
from betahat.design.rows import Rows, row_uniform
from betahat.design.sample import Sample, total
from betahat.errors import DataError
from betahat.estimate.families import Family
from betahat.estimate.newton import Point, climb, not_converged
from betahat.estimate.objective import SETTLED_INDEX, Likelihood, log_factorial
from betahat.estimate.span import Span, Triangle
from betahat.estimate.spec import Spec

_SUBSAMPLE_ROWS = 20_000


class Start(NamedTuple):
    beta: Floats
    loglik: float
    constant: float
    """The part of the log-likelihood that no coefficient changes."""
    subsample: Rows | None
    """Held in memory, where the data is large enough for that to save passes."""


def null_model(spec: Spec, design: Design, sample: Sample) -> Start:
    roles, is_count = sample.roles, spec.kind == "poisson"
    share = max(_SUBSAMPLE_ROWS, 50 * design.width) / sample.counts.used

    def measure(batch: Batch) -> tuple[Floats, list[Batch]]:
        y, weight = design.outcome(batch), roles.weight(batch)
        offset = np.broadcast_to(design.offset(batch), len(y))
        exposure = total(np.exp(offset) if is_count else offset, weight)
        constant = -total(log_factorial(y), weight) if is_count else 0
        thinned = [batch.where(row_uniform(batch.row, -1) < share)] if share <= 0.25 else []
        return np.array([total(y, weight), exposure, constant]), thinned

    sums, thinned = sample.rows.sweep(measure)
    events, exposure, constant = sums.tolist()
    if not math.isfinite(exposure) or (is_count and exposure == 0):
        raise DataError(
            "The offset is too large to be a log. For an exposure, write offset(log(exposure))."
        )
    family, weight, beta = spec.family, sample.counts.weight, np.zeros(design.width)
    intercept = beta[: int(design.has_intercept)]  # a view, which is empty without one
    if is_count:
        intercept[:] = family.index(events / exposure)
    else:
        intercept[:] = family.index(events / weight) - exposure / weight
    if design.formula.offsets:
        intercept[:], loglik = _with_offsets(design, family, sample, intercept)
    else:
        # The log-likelihood is then linear in y, so two values give it.
        index = np.full(2, intercept.sum())
        at_zero, at_one = family.contribution(np.array([0.0, 1.0]), index).loglik
        loglik = float(at_zero * (weight - events) + at_one * events)
    return Start(beta, loglik, constant, sample.rows.holding(joined(thinned)) if thinned else None)


def _with_offsets(
    design: Design, family: Family, sample: Sample, intercept: Floats
) -> tuple[Floats, float]:
    bare = replace(design, formula=replace(design.formula, terms=()))
    likelihood = Likelihood(bare, family, sample.roles, sample.rows)
    if not len(intercept):
        return intercept, likelihood(intercept).loglik
    span = Span(np.ones(1, bool), np.ones((1, 1)), np.zeros((1, 0)), bare.dense_at)
    for step in climb(likelihood, intercept, span):
        if abs(step.move[0]) < SETTLED_INDEX:
            return step.beta, step.loglik
    raise not_converged()


def warm_start(
    likelihood: Likelihood, start: Start, triangle: Triangle, mean_weight: float
) -> Floats:
    """The fit to the subsample, which saves most of the full passes."""
    beta, span = start.beta, triangle.span
    if start.subsample is None:
        return beta
    thinned = replace(likelihood, rows=start.subsample)
    # Curvature worth a fraction of a row keeps levels that the subsample lacks near the start.
    variances = np.einsum("ij,ij->i", span.whitener, span.whitener)
    per_row = span.kept / np.maximum(variances, 1e-300) / triangle.weight
    damping = np.diag(per_row * mean_weight * min(span.rank, 400) / 4)

    def damped(beta: Floats) -> Point:
        point = thinned(beta)
        return point._replace(information=point.information + damping)

    for step in islice(climb(damped, beta, span), 7):
        if step.gain < span.rank:  # within the subsample's own noise
            return step.beta + step.move
        beta = step.beta
    return beta
