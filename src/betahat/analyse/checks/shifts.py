"""How far the estimates move when some rows are left out."""

from typing import NamedTuple

import numpy as np

from betahat.analyse.checks.pilot import Pilot
from betahat.analyse.inference import lengths
from betahat.arrays import Floats
from betahat.design.rows import Filter
from betahat.errors import BetahatError
from betahat.estimate.regression import estimate_bound

LARGE_MOVE, _GROSS_MOVE = 1.5, 3.0  # In standard errors.
_GROSS_SHARE = 0.25


class Shift(NamedTuple):
    """The coefficient that moves most."""

    column: int
    before: float
    after: float
    errors: float
    """The move, in classical standard errors."""
    is_large: bool
    is_gross: bool
    """Large against the estimate too, and not only against its error."""


def largest_shift(
    pilot: Pilot, move: Floats, dispersion: float, later_errors: Floats | float = 0.0
) -> Shift | None:
    """`move` is the change in each coefficient, in the user's units."""
    fit, unshifted = pilot.fit, pilot.fit.design.unshifted
    columns = pilot.slopes if len(pilot.slopes) else np.flatnonzero(fit.solution.estimated)
    if not len(columns):
        return None
    plain = np.maximum(lengths(unshifted(fit.solution.span.root)), later_errors)[columns]
    plain *= dispersion**0.5
    chosen = lengths(unshifted(fit.errors.root)[columns])
    before, size = unshifted(fit.solution.beta)[columns], np.abs(move[columns])
    # A robust error is itself enlarged by the rows, so a gross move is judged by the plain one.
    gross = (size >= _GROSS_MOVE * plain) & (size >= _GROSS_SHARE * np.abs(before))
    large = gross | (size >= LARGE_MOVE * np.maximum(plain, chosen))
    errors = size / plain
    at = np.lexsort((errors, large, gross))[-1]
    column = int(columns[at])
    return Shift(column, before[at], before[at] + move[column], errors[at], large[at], gross[at])


def refitted_shift(pilot: Pilot, keep: Filter, dispersion: float) -> Shift | None:
    """By a fit to the rows kept; `None` if its coefficients do not compare with the present."""
    fit = pilot.fit
    try:
        other = estimate_bound(fit.spec, fit.design, fit.sample.where(keep), [])
    except BetahatError:
        return None
    if not np.array_equal(other.solution.estimated, fit.solution.estimated):
        return None
    move = other.design.unshifted(other.solution.beta) - fit.design.unshifted(fit.solution.beta)
    later_errors = lengths(other.design.unshifted(other.solution.span.root))
    return largest_shift(pilot, move, dispersion, later_errors)
