"""Newton's method with step halving: the one loop behind every likelihood model."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from betahat.arrays import Floats
from betahat.errors import FitError
from betahat.estimate.span import Span

MAX_ITERATIONS = 200
_MAX_HALVINGS = 60


class Point(NamedTuple):
    """The log-likelihood at some coefficients, with its derivatives for rebased blocks."""

    loglik: float
    gradient: Floats
    information: Floats


@dataclass(frozen=True)
class Step:
    """Where the loop stands, and the move that it would make next."""

    beta: Floats
    loglik: float
    span: Span
    move: Floats
    gain: float
    """Twice the rise in log-likelihood that the move promises."""


def climb(evaluate: Callable[[Floats], Point], beta: Floats, span: Span) -> Iterator[Step]:
    """Steps up the likelihood, for as long as the caller wants them and any can be taken."""
    step = _step(beta, evaluate(beta), span)
    for _ in range(MAX_ITERATIONS):
        if step is None:
            return
        yield step
        step = _better(evaluate, step)


def _better(evaluate: Callable[[Floats], Point], step: Step) -> Step | None:
    floor = step.loglik - 1e-12 * abs(step.loglik) - 1e-12  # near the top, rounding hides the rise
    for halvings in range(_MAX_HALVINGS):
        beta = step.beta + step.move / 2**halvings
        point = evaluate(beta)
        if point.loglik >= floor and (better := _step(beta, point, step.span)):
            return better
    return None


def _step(beta: Floats, point: Point, span: Span) -> Step | None:
    finite = np.isfinite(point.loglik) and np.isfinite(point.information.diagonal()).all()
    curved = span.reweighted(point.information) if finite else None
    if curved is None:
        return None
    whitened = point.gradient @ curved.whitener
    return Step(beta, point.loglik, curved, curved.root @ whitened, float(whitened @ whitened))


def not_converged() -> FitError:
    return FitError(
        "The estimates did not converge. Look for extreme values, for an offset that is not a log, "
        "and for terms that nearly decide the outcome; or fit a simpler model."
    )
