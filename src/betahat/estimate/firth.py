"""Firth's logit: a penalty that keeps estimates finite under separation."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from betahat.arrays import Floats
from betahat.data.batch import Batch
from betahat.estimate.newton import Point, Step, climb, not_converged
from betahat.estimate.objective import SETTLED_INDEX, Likelihood, index_size
from betahat.estimate.span import Span, Triangle
from betahat.linalg.block import Gram, QuadraticForm, product


def firth(likelihood: Likelihood, beta: Floats, triangle: Triangle) -> Step:
    for step in climb(_penalised(likelihood, triangle.span), beta, triangle.span):
        if index_size(step.move, triangle) < SETTLED_INDEX / 100:
            plain = likelihood(step.beta)
            span = step.span.reweighted(plain.information) or step.span
            return replace(step, loglik=plain.loglik, span=span)
    raise not_converged()


def _penalised(likelihood: Likelihood, span: Span) -> Callable[[Floats], Point]:
    """Jeffreys' prior adds half an event and half a non-event, weighted by each row's leverage."""
    design, family, roles = likelihood.design, likelihood.family, likelihood.roles

    def evaluate(beta: Floats) -> Point:
        plain = likelihood(beta)
        curved = span.reweighted(plain.information)
        if curved is None:
            return plain._replace(loglik=-math.inf)
        form = QuadraticForm(curved.root, design.dense_at)

        def measure(batch: Batch) -> tuple[Floats, Gram]:
            block = design.block(batch)
            index = block.times(beta) + design.offset(batch)
            variance = family.expected_information(index)
            leverage = product(form(block) * variance, roles.weight(batch))
            block = block.rebased(span.basis)
            gradient = block.transposed_times(leverage * (0.5 - family.mean(index)))
            return gradient, block.gram(leverage * variance)

        gradient, gram = likelihood.rows.sweep(measure)
        half_log_determinant = -np.log(curved.whitener[span.kept].diagonal()).sum()
        return Point(
            plain.loglik + half_log_determinant,
            plain.gradient + gradient,
            plain.information + gram.matrix(),
        )

    return evaluate
