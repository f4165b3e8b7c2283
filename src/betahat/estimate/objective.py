"""The log-likelihood and its derivatives, as one pass."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from betahat.arrays import Floats
from betahat.data.batch import Batch
from betahat.design.design import Design
from betahat.design.rows import Rows
from betahat.design.sample import Roles, total
from betahat.estimate.families import Family
from betahat.estimate.newton import Point
from betahat.estimate.span import Triangle
from betahat.linalg.block import Gram, product

# A move in the index this small ends the loop. It is still made, which squares the error.
SETTLED_INDEX = 1e-7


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
            index = block.times(beta) + design.offset(batch)
            each = family.contribution(design.outcome(batch), index)
            block = block.rebased(basis)
            gradient = block.transposed_times(product(each.score, weight))
            information = block.gram(product(each.information, weight))
            return total(each.loglik, weight), gradient, information

        loglik, gradient, gram = self.rows.sweep(measure)
        return Point(loglik, gradient, gram.matrix())


def index_size(beta: Floats, triangle: Triangle) -> float:
    """The root mean square of X · beta. Rows near certainty count in full."""
    return float(np.linalg.norm(triangle.factor @ beta)) / math.sqrt(triangle.weight)


_SMALL_LOG_FACTORIALS = special.gammaln(np.arange(1.0, 1025))


def log_factorial(y: Floats) -> Any:
    """log Γ(y + 1); counts are mostly small, and a table is many times quicker."""
    whole = y.astype(np.intp)
    if y.max() < len(_SMALL_LOG_FACTORIALS) and (whole == y).all():
        return _SMALL_LOG_FACTORIALS.take(whole)
    return special.gammaln(y + 1)
