"""Where a fitted curve turns, if it does so inside the data."""

from typing import NamedTuple

import numpy as np

from betahat.analyse.changes import Variable
from betahat.analyse.inference import critical_value
from betahat.analyse.profiles import Means
from betahat.arrays import Floats
from betahat.data.batch import Batch
from betahat.design.sample import total
from betahat.estimate.fit import Fit

_GRID = 101
_HALVINGS = 40


class Turn(NamedTuple):
    value: float
    low: float
    high: float
    is_peak: bool
    share_above: float


def average_row(fit: Fit) -> Batch:
    design, roles = fit.design, fit.spec.roles
    return fit.sample.rows.sweep(lambda batch: Means.of(design, batch, roles.weight(batch))).row()


def turns(fit: Fit, name: str, row: Batch, level: float) -> list[Turn]:
    """With the other variables as in `row`. Intervals are by the delta method."""
    design, variable, extent = fit.design, Variable(fit.design, name), fit.design.extents[name]
    terms = [term for term in design.terms if name in term.term.names]

    def gradient(value: float) -> Floats:
        block = design.block(variable.set_to(value)(row), terms, slope_in=name)
        return block.transposed_times(None)

    def slope(value: float) -> float:
        moved = variable.set_to(value)(row)
        offsets = (design.evaluator.slope(node, name, moved) for node in design.formula.offsets)
        return float(gradient(value) @ fit.solution.beta + np.sum(sum(offsets)))

    def turn_between(low: float, high: float) -> Turn:
        start, nudge = slope(low), (high - low) / 1000
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            low, high = (middle, high) if slope(middle) * start > 0 else (low, middle)
        bend = (slope(low + nudge) - slope(low - nudge)) / (2 * nudge)
        error = np.linalg.norm(gradient(low) @ fit.errors.root) / abs(bend)
        margin = critical_value(fit.errors.df, level) * float(error)
        return Turn(low, low - margin, low + margin, start > 0, _share_above(fit, name, low))

    with np.errstate(all="ignore"):
        grid = np.linspace(extent.low, extent.high, _GRID)
        signs = np.sign([slope(value) for value in grid])
        sloped = np.flatnonzero(np.abs(signs) == 1)
        flips = np.flatnonzero(np.diff(signs[sloped]))
        return [turn_between(float(grid[sloped[at]]), float(grid[sloped[at + 1]])) for at in flips]


def _share_above(fit: Fit, name: str, value: float) -> float:
    roles = fit.spec.roles
    above = fit.sample.rows.sweep(
        lambda batch: total(batch.numbers[name] > value, roles.copies(batch))
    )
    return above / fit.counts.size
