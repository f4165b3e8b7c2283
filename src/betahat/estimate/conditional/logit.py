"""Maximises the conditional likelihood."""

import math

import numpy as np

from betahat.arrays import Floats, Mask
from betahat.design.design import Design
from betahat.design.sample import Sample
from betahat.errors import FitError, Note, listed
from betahat.estimate.absorbed.absorption import Absorption
from betahat.estimate.absorbed.groupings import Groupings
from betahat.estimate.absorbed.within import triangularise_design
from betahat.estimate.conditional.likelihood import Conditional
from betahat.estimate.fit import Solution
from betahat.estimate.newton import Step, climb, not_converged
from betahat.estimate.span import Triangle

_SETTLED_INDEX = 1e-8
_FLAT = 1e-9


def conditional_logit(
    design: Design, sample: Sample, notes: list[Note]
) -> tuple[Triangle, Solution, Absorption]:
    groupings = Groupings.of(design.formula.absorbed, sample)
    triangle, found = triangularise_design(design, sample, groupings)
    span, means = triangle.span, found.effects[:, :-1]
    likelihood = Conditional.of(design, sample, groupings.each[0], means)
    first, last, infinite = _maximise(likelihood, triangle)
    if infinite.any():
        notes.append(_separation(design, infinite, last))
    solution = Solution(
        last.beta + last.move,
        last.span,
        span.kept & ~infinite,
        span.rank,
        -2 * last.loglik,
        -2 * first.loglik,
    )
    centres = np.zeros(len(means))
    absorption = Absorption.of(groupings, found.equations, means, centres, solution.null_deviance)
    return triangle, solution, absorption


def _maximise(likelihood: Conditional, triangle: Triangle) -> tuple[Step, Step, Mask]:
    """The first and last steps, and the columns with no finite estimate."""
    span = triangle.span
    # The columns may be ill conditioned; their stand-ins are not.
    columns = likelihood.x if span.basis is None else likelihood.x @ span.basis
    steps: list[Step] = []
    for step in climb(lambda b: likelihood.at(b, columns)[0], np.zeros(len(span.kept)), span):
        steps.append(step)
        stride = np.linalg.norm(triangle.factor[:, :-1] @ step.move) / math.sqrt(triangle.weight)
        if stride < _SETTLED_INDEX:
            return steps[0], step, np.zeros_like(span.kept)
        if steps[1:] and step.gain < _FLAT and likelihood.is_separated_by(step.move):
            # Each step towards infinity multiplies a variance by about e.
            return steps[0], step, _variances(step) > 1.5 * _variances(steps[-2])
    raise not_converged()


def _variances(step: Step) -> Floats:
    return np.einsum("ij,ij->i", step.span.root, step.span.root)


def _separation(design: Design, infinite: Mask, step: Step) -> Note:
    names = listed(design.names[column] for column in np.flatnonzero(infinite))
    if step.loglik > -1e-3:
        raise FitError(
            f"The outcome is completely separated within groups by {names}, so no estimate is "
            "finite. Check that no predictor restates the outcome."
        )
    text = (
        f"Separation: in some groups the outcome is decided exactly. There is no finite estimate "
        f"for {names}; the others come from the remaining comparisons."
    )
    return Note("separation", text, warns=True)
