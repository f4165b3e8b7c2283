"""Predictions as one variable moves and the others are held: at their means, or as observed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from betahat.analyse.changes import Change, Variable
from betahat.analyse.inference import critical_value, lengths
from betahat.analyse.pictures.along import Along
from betahat.analyse.profiles import Means
from betahat.arrays import Floats
from betahat.data.batch import Batch
from betahat.design.design import Design
from betahat.design.sample import total
from betahat.estimate.fit import Fit
from betahat.linalg.block import Block

Limits = tuple[Floats, Floats]


def swept(
    design: Design, base: Batch, along: Along, places: Floats, value: Callable[[Batch], Floats]
) -> Floats:
    """`value` for each row of `base` (columns) with the variable at each place (rows)."""
    variable = Variable(design, along.name)
    if along.values:
        each = np.array([value(variable.set_to(level)(base)) for level in along.values])
        return each[places.astype(int)]
    base = variable.set_to(0.0)(base)  # This forgets whatever was worked out from the variable.
    again = np.tile(np.arange(len(base)), len(places))
    rows = base.take(again)
    numbers = {**rows.numbers, along.name: np.repeat(places, len(base))}
    known = {key: values[..., again] for key, values in base.known.items()}
    return value(Batch(numbers, rows.labels, rows.places, known)).reshape(len(places), len(base))


class Centre(NamedTuple):
    """The sums behind the average row. A partial result that merges."""

    means: Means
    absorbed: float
    """The sum of the rows' absorbed effects."""

    @classmethod
    def of(cls, fit: Fit, batch: Batch) -> "Centre | None":
        if fit.solution.separation is not None:  # Any share of such a row would decide the mean.
            batch = batch.where(fit.separated(fit.block(batch)) == 0)
            if not len(batch):
                return None
        weight, absorbed = fit.spec.roles.weight(batch), 0.0
        if fit.design.formula.absorbed:
            whole = fit.index(batch, fit.block(batch))
            absorbed = total(whole - _own_index(fit, batch), weight)
        return cls(Means.of(fit.design, batch, weight), absorbed)


def _own_index(fit: Fit, batch: Batch) -> Floats:
    """Without absorbed effects."""
    return Fit.index(fit, batch, fit.design.block(batch))


@dataclass(frozen=True)
class AtMeans:
    """A regression along one variable, for the average row after `change`."""

    fit: Fit
    centre: Centre
    along: Along
    change: Change

    def index(self, places: Floats) -> Floats:
        def value(batch: Batch) -> Floats:
            index = _own_index(self.fit, batch)
            return np.where(self.fit.unestimable(self._estimated(batch)), np.nan, index)

        return self._swept(places, value) + self.centre.absorbed / self.centre.means.weight

    def mean(self, places: Floats) -> Floats:
        return self.fit.response.mean(self.index(places))

    def limits(self, places: Floats, level: float) -> tuple[Limits, Limits]:
        """For the mean, and for a new row of a least-squares model, in the outcome's own units."""
        fit, index = self.fit, self.index(places)
        error, critical = self._swept(places, self._error), critical_value(fit.errors.df, level)
        sides = critical * np.array([[-1], [1]])
        low, high = fit.response.mean(index + sides * error)
        least, most = self._natural(index + sides * np.sqrt(error**2 + fit.dispersion))
        return (low, high), (least, most)

    def _error(self, batch: Batch) -> Floats:
        return lengths(self._estimated(batch).times(self.fit.errors.root).T)

    def _estimated(self, batch: Batch) -> Block:
        """With absorbed effects, the coefficients give only differences from the average row."""
        design = self.fit.design
        block = design.block(batch)
        if not design.formula.absorbed:
            return block
        moved = block.to_dense() - design.block(self.centre.means.row()).to_dense()
        return Block(moved, np.arange(design.width), (), design.width)

    def adjusted(self, places: Floats, departure: Floats) -> Floats:
        """Outcomes put around this curve by their residuals, or for counts by their ratios."""
        if self.fit.spec.kind == "ols":
            return self._natural(self.index(places) + departure)
        return self.mean(places) * departure

    def _natural(self, values: Floats) -> Floats:
        return self.fit.smearing.scale.invert(values) if self.fit.smearing else values

    def _swept(self, places: Floats, value: Callable[[Batch], Floats]) -> Floats:
        if not len(places):
            return places
        base = self.change(self.centre.means.row())
        return swept(self.fit.design, base, self.along, places, value)[:, 0]
