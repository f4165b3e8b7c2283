"""Logit, probit and Poisson by maximum likelihood."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from betahat.arrays import Floats
from betahat.design.design import Design
from betahat.design.sample import Sample
from betahat.errors import Note
from betahat.estimate.firth import firth
from betahat.estimate.fit import Solution
from betahat.estimate.newton import Step, climb, not_converged
from betahat.estimate.objective import SETTLED_INDEX, Likelihood, index_size
from betahat.estimate.separation import Separation, find_separation, separation_note
from betahat.estimate.span import Span, Triangle, weighted_triangle
from betahat.estimate.spec import Spec
from betahat.estimate.start import Start, null_model, warm_start

# In large samples a move is also negligible when it is this many standard errors.
_SETTLED_ERRORS = 0.01
_SUSPECT_EVERY = 10


def maximum_likelihood(
    spec: Spec, design: Design, sample: Sample, notes: list[Note]
) -> tuple[Triangle, Solution]:
    start = null_model(spec, design, sample)
    whole = _rank(design, sample, start)
    likelihood = Likelihood(whole.design, spec.family, sample.roles, sample.rows, whole.span.basis)
    if spec.firth:
        step, triangle, found = firth(likelihood, start.beta, whole), whole, list[Separation]()
    else:
        beta = warm_start(likelihood, start, whole, sample.counts.weight / sample.counts.used)
        step, triangle, found = _maximise(likelihood, beta, start, whole)
    estimated = whole.span.kept
    if found:
        infinite = triangle.involved()[:, whole.span.kept[~triangle.span.kept]].sum(axis=1) > 0
        estimated = estimated & ~infinite
        notes.append(separation_note(design, infinite, found, can_firth=spec.kind == "logit"))
    solution = Solution(
        step.beta + step.move,
        step.span,
        estimated,
        whole.span.rank,
        -2 * (step.loglik + start.constant),
        -2 * (start.loglik + start.constant),
        np.column_stack([each.direction for each in found]) if found else None,
    )
    return replace(whole, design=triangle.design), solution


def _rank(design: Design, sample: Sample, start: Start) -> Triangle:
    """Columns that are clearly independent in some rows are so in all."""
    if start.subsample is not None:
        triangle = weighted_triangle(design, sample.roles, start.subsample)
        if triangle.span.kept.all() and not triangle.is_delicate:
            return triangle
    return weighted_triangle(design, sample.roles, sample.rows)


def _maximise(
    likelihood: Likelihood, beta: Floats, start: Start, triangle: Triangle
) -> tuple[Step, Triangle, list[Separation]]:
    """Separated rows add nothing in the limit, so the rest are fitted alone."""
    found: list[Separation] = []
    while isinstance(result := _converge(likelihood, beta, start, triangle), Separation):
        found.append(result)
        triangle = weighted_triangle(triangle.design, likelihood.roles, result.rest)
        likelihood = replace(
            likelihood, design=triangle.design, rows=result.rest, basis=triangle.span.basis
        )
        beta = start.beta * triangle.span.kept
    return result, triangle, found


def _steps(likelihood: Likelihood, beta: Floats, start: Start, span: Span) -> Iterator[Step]:
    """A subsample can mislead, as when it misses an extreme row; then start from nothing."""
    steps = climb(likelihood, beta, span)
    first = next(steps, None)
    poor = start.loglik - abs(start.loglik) / 2
    if first is None or (start.subsample is not None and first.loglik < poor):
        return climb(likelihood, start.beta * span.kept, span)
    return chain([first], steps)


def _converge(
    likelihood: Likelihood, beta: Floats, start: Start, triangle: Triangle
) -> Step | Separation:
    def separation(beta: Floats) -> Separation | None:
        return find_separation(
            triangle.design, likelihood.family, likelihood.roles, likelihood.rows, triangle, beta
        )

    previous = math.inf
    for count, step in enumerate(_steps(likelihood, beta, start, triangle.span), 1):
        change, beta = index_size(step.move, triangle), step.beta
        # An extreme row has an extreme index, which rounding alone moves by more.
        settled = SETTLED_INDEX * max(1, index_size(beta, triangle) / 100)
        is_closing_in = count > 1 and change < previous / 30
        if start.subsample and is_closing_in and step.gain < _SETTLED_ERRORS**2:
            settled *= 100
        if change < settled:
            return step
        # A converging loop squares its error; a separated one keeps its stride.
        if count % _SUSPECT_EVERY == 0 and change > previous / 4 and (found := separation(beta)):
            return found
        previous = change
    if found := separation(beta):
        return found
    raise not_converged()
