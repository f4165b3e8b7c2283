"""Some rows, and every model's predictions of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from betahat.analyse.validation.contest import Outcome, afresh
from betahat.analyse.validation.held_out import Forecast
from betahat.arrays import Floats, Ints, Mask
from betahat.data.batch import Batch
from betahat.design.folds import Folds
from betahat.design.rows import Rows
from betahat.design.sample import Roles

IN_SAMPLE, CROSS_VALIDATED, EXTERNAL = "in-sample", "cross-validated", "external"


class Whole(Folds):
    """All rows as one fold, for models that stay as they were fitted."""

    count = 1

    def of(self, batch: Batch) -> Ints:
        return np.zeros(len(batch), np.intp)


class Round(NamedTuple):
    folds: Folds
    forecasts: Sequence[Forecast]
    """One for each model, the mean last."""


class Units(NamedTuple):
    """Sets of rows whose errors may go together, and so count once in a standard error."""

    of: Callable[[Batch], Ints]
    size: int


class Predicted(NamedTuple):
    batch: Batch
    observed: Floats
    folds: Ints
    """Repeats × rows."""
    values: Floats
    """Repeats × models × rows."""


@dataclass(frozen=True)
class Judge:
    """The part of a trial that a pass may capture."""

    outcome: Outcome
    roles: Roles
    rounds: Sequence[Round]
    units: Units | None = None

    def predicted(self, batch: Batch) -> tuple[Predicted, Ints]:
        """The held-out rows that all models predict, and how many each model could not."""
        folds = np.array([each.folds.of(batch) for each in self.rounds])
        is_held: Mask = folds[0] >= 0
        if not is_held.all():
            batch, folds = batch.where(is_held), folds[:, is_held]
        values = np.empty((len(folds), len(self.rounds[0].forecasts), len(batch)))
        if len(batch):
            for into, own, each in zip(values, folds, self.rounds, strict=True):
                into[:] = [forecast(afresh(batch), own) for forecast in each.forecasts]
        by_model = np.isfinite(values).all(axis=0)
        by_all: Mask = np.logical_and.reduce(by_model)
        if not by_all.all():
            batch, folds, values = batch.where(by_all), folds[:, by_all], values[..., by_all]
        return Predicted(batch, self.outcome(batch), folds, values), np.sum(~by_model, axis=1)


class Trial(NamedTuple):
    design: str
    rows: Rows
    judge: Judge
