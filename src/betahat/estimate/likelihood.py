"""Logit, probit and Poisson by maximum likelihood, and Firth's penalised logit."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
from scipy import special

from betahat.arrays import Floats
from betahat.data.batch import Batch
from betahat.design.design import Design
from betahat.design.rows import Rows, row_uniform
from betahat.design.sample import Roles, Sample, total
from betahat.errors import DataError, Note
from betahat.estimate.families import POISSON, Family
from betahat.estimate.fit import Solution
from betahat.estimate.newton import Point, Step, climb, not_converged
from betahat.estimate.separation import Separation, find_separation, separation_note
from betahat.estimate.span import Span, Triangle, Weighted, triangularise
from betahat.estimate.spec import Spec
from betahat.linalg.block import Gram, QuadraticForm, product

# The last move is still made, and it squares this error in the estimates.
_SETTLED_INDEX = 1e-7
# In large samples a move is also negligible when it is this many standard errors.
_SETTLED_ERRORS = 0.01
_WARM_ROWS = 20_000
_SUSPECT_EVERY = 10


@dataclass(frozen=True)
class Likelihood:
    design: Design
    family: Family
    roles: Roles
    rows: Rows
    basis: Floats | None = None

    def __call__(self, beta: Floats) -> Point:
        design, family, roles, basis = self.design, self.family, self.roles, self.basis

        def measure(batch: Batch) -> tuple[float, Floats, Gram]:
            block, weight = design.block(batch), roles.weight(batch)
            each = family.contribution(
                design.outcome(batch), block.times(beta) + design.offset(batch)
            )
            block = block.rebased(basis)
            gradient = block.transposed_times(product(each.score, weight))
            return (
                total(each.loglik, weight),
                gradient,
                block.gram(product(each.information, weight)),
            )

        loglik, gradient, gram = self.rows.sweep(measure)
        return Point(loglik, gradient, gram.matrix())


def maximum_likelihood(
    spec: Spec, design: Design, sample: Sample, notes: list[Note]
) -> tuple[Triangle, Solution]:
    roles, rows = sample.roles, sample.rows
    whole = triangle = _triangle(design, roles, rows)
    design = whole.design
    start, null_loglik, constant = _null_model(spec, design, sample)
    likelihood = Likelihood(design, spec.family, roles, rows, whole.span.basis)
    step: Step | Separation
    if spec.firth:
        step = _firth(likelihood, start, whole)
        found: list[Separation] = []
    else:
        beta, found = _warm_start(likelihood, start, whole.span, sample.counts.used), []
        while isinstance(step := _converge(likelihood, beta, triangle), Separation):
            # The separated rows add nothing in the limit, so the rest are fitted alone.
            found.append(step)
            triangle = _triangle(design, roles, step.rest)
            likelihood = Likelihood(
                triangle.design, spec.family, roles, step.rest, triangle.span.basis
            )
            beta = start * triangle.span.kept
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
        -2 * (step.loglik + constant),
        -2 * (null_loglik + constant),
        np.column_stack([each.direction for each in found]) if found else None,
    )
    return replace(whole, design=triangle.design), solution


def _triangle(design: Design, roles: Roles, rows: Rows) -> Triangle:
    return triangularise(
        rows, design, lambda design, batch: Weighted(design.block(batch), roles.weight(batch))
    )


def _index_size(beta: Floats, triangle: Triangle) -> float:
    """The root mean square of X · beta. Rows near certainty count in full."""
    return float(np.linalg.norm(triangle.factor @ beta)) / math.sqrt(triangle.weight)


def _converge(likelihood: Likelihood, beta: Floats, triangle: Triangle) -> Step | Separation:
    def separation(beta: Floats) -> Separation | None:
        design = triangle.design
        return find_separation(
            design, likelihood.family, likelihood.roles, likelihood.rows, triangle, beta
        )

    previous, is_large = math.inf, (likelihood.rows.table.height or 0) >= 4 * _WARM_ROWS
    for count, step in enumerate(climb(likelihood, beta, triangle.span), 1):
        change, beta = _index_size(step.move, triangle), step.beta
        # An extreme row has an extreme index, which rounding alone moves by more.
        settled = _SETTLED_INDEX * max(1, _index_size(beta, triangle) / 100)
        is_negligible = (
            is_large and step.gain < _SETTLED_ERRORS**2 and change < previous / 30 < math.inf
        )
        if change < settled * (100 if is_negligible else 1):
            return step
        # A converging loop squares its error; a separated one keeps its stride.
        if count % _SUSPECT_EVERY == 0 and change > previous / 4 and (found := separation(beta)):
            return found
        previous = change
    if found := separation(beta):
        return found
    raise not_converged()


def _warm_start(likelihood: Likelihood, beta: Floats, span: Span, used: int) -> Floats:
    """The fit to a subsample, which saves most of the full passes."""
    wanted = max(_WARM_ROWS, 50 * span.rank)
    if used < 4 * wanted:
        return beta
    share, rows = wanted / used, likelihood.rows
    thinned = replace(
        likelihood, rows=rows.holding(rows.where(lambda b: row_uniform(b.row, -1) < share).gather())
    )
    # A prior worth a few rows keeps levels that the subsample lacks, or separates, near the start.
    ridge = np.diag(
        1 / np.maximum(np.einsum("ij,ij->i", span.whitener, span.whitener), 1e-300) * span.kept
    )
    damping = ridge * min(0.25 * span.rank / used, 1e-3)

    def damped(beta: Floats) -> Point:
        point = thinned(beta)
        return point._replace(information=point.information + damping)

    for step in islice(climb(damped, beta, span), 7):
        beta = step.beta + step.move * (step.gain < span.rank)
        if step.gain < span.rank:
            break
    return beta


def _null_model(spec: Spec, design: Design, sample: Sample) -> tuple[Floats, float, float]:
    """The coefficients and log-likelihood with no terms, and the likelihood's constant."""
    family, roles = spec.family, sample.roles
    is_count = spec.kind == "poisson"

    def measure(batch: Batch) -> Floats:
        y, weight = design.outcome(batch), roles.weight(batch)
        offset = np.broadcast_to(design.offset(batch), len(y))
        exposure = total(np.exp(offset) if is_count else offset, weight)
        return np.array(
            [total(y, weight), exposure, -total(log_factorial(y), weight) if is_count else 0]
        )

    events, exposure, constant = sample.rows.sweep(measure).tolist()
    weight = sample.counts.weight
    if not math.isfinite(exposure) or (is_count and exposure == 0):
        raise DataError(
            "The offset is too large to be a log. For an exposure, write offset(log(exposure))."
        )
    start = np.zeros(design.width)
    if design.has_intercept:
        start[0] = (
            POISSON.index(events / exposure)
            if is_count
            else family.index(events / weight) - exposure / weight
        )
    if not design.formula.offsets:
        # Without offsets the log-likelihood is linear in y, so two values give it.
        at_zero, at_one = family.contribution(
            np.array([0.0, 1.0]), np.full(2, start[:1].sum())
        ).loglik
        return start, float(at_zero * (weight - events) + at_one * events), constant
    bare = replace(design, formula=replace(design.formula, terms=()))
    likelihood = Likelihood(bare, family, roles, sample.rows)
    if not design.has_intercept:
        return start, likelihood(np.zeros(0)).loglik, constant
    for step in climb(
        likelihood,
        start[:1],
        Span(np.ones(1, bool), np.ones((1, 1)), np.zeros((1, 0)), bare.dense_at),
    ):
        if abs(step.move[0]) < _SETTLED_INDEX:
            start[0] = step.beta[0]
            return start, step.loglik, constant
    raise not_converged()


_SMALL_LOG_FACTORIALS = special.gammaln(np.arange(1.0, 1025))


def log_factorial(y: Floats) -> Any:
    """log Γ(y + 1); counts are mostly small, and a table is many times quicker."""
    whole = y.astype(np.intp)
    if y.max() < len(_SMALL_LOG_FACTORIALS) and (whole == y).all():
        return _SMALL_LOG_FACTORIALS.take(whole)
    return special.gammaln(y + 1)


def _firth(likelihood: Likelihood, beta: Floats, triangle: Triangle) -> Step:
    for step in climb(_penalised(likelihood, triangle.span), beta, triangle.span):
        if _index_size(step.move, triangle) < _SETTLED_INDEX / 100:
            plain = likelihood(step.beta)
            return replace(
                step, loglik=plain.loglik, span=step.span.reweighted(plain.information) or step.span
            )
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
            leverage: Any = product(form(block) * variance, roles.weight(batch))
            block = block.rebased(span.basis)
            return block.transposed_times(leverage * (0.5 - family.mean(index))), block.gram(
                leverage * variance
            )

        gradient, gram = likelihood.rows.sweep(measure)
        half_log_determinant = -np.log(curved.whitener[span.kept].diagonal()).sum()
        return Point(
            plain.loglik + half_log_determinant,
            plain.gradient + gradient,
            plain.information + gram.matrix(),
        )

    return evaluate
