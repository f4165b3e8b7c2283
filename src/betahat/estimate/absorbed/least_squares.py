"""Least squares with absorbed effects."""

from dataclasses import replace

import numpy as np

from betahat.design.design import Design
from betahat.design.sample import Sample
from betahat.estimate.absorbed.absorption import Absorption
from betahat.estimate.absorbed.groupings import Groupings
from betahat.estimate.absorbed.within import triangularise_design
from betahat.estimate.fit import Solution
from betahat.estimate.least_squares import outcome_origin, solve
from betahat.estimate.span import Triangle


def absorbed_least_squares(design: Design, sample: Sample) -> tuple[Triangle, Solution, Absorption]:
    groupings, origin = Groupings.of(design.formula.absorbed, sample), outcome_origin(design)
    triangle, found = triangularise_design(design, sample, groupings, origin)
    means, centres = found.effects[:, :-1], found.effects[:, -1].copy()
    # The fitted effects have the outcome's mean.
    summed = np.dot(np.concatenate(found.equations.weights), centres)
    total = float(found.gram[-1, -1] - summed**2 / sample.counts.weight)
    centres[: groupings.sizes[0]] += origin
    absorption = Absorption.of(groupings, found.equations, means, centres, total)
    solution = solve(triangle)
    parameters = solution.parameters + absorption.parameters
    return triangle, replace(solution, parameters=parameters), absorption
