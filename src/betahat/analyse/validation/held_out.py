"""For each model, the function that predicts a row as if its fold had never been seen."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from betahat.analyse.validation.contest import Contender, Outcome, afresh
from betahat.analyse.validation.updates import spans_alike, updated
from betahat.arrays import Floats, Ints
from betahat.data.batch import Batch
from betahat.design.folds import MAX_FOLDS, NOWHERE, EachRow, Folds, Plan, rows_by_fold
from betahat.design.rows import Rows
from betahat.design.sample import Roles
from betahat.engine import progress
from betahat.errors import BetahatError, DataError
from betahat.estimate.fit import Fit
from betahat.estimate.protocols import Predictor, Recipe
from betahat.estimate.regression import Regression
from betahat.linalg.block import product
from betahat.linalg.groups import sum_by

Forecast = Callable[[Batch, Ints], Floats]
"""From held-out rows and their folds to predictions; NaN where there is none."""

_FULL_LEVERAGE = 1 - 1e-9


def as_fitted(predictor: Predictor) -> Forecast:
    return lambda batch, _: predictor.expected(batch)


def _can_update(contender: Contender) -> bool:
    fit = contender.predictor
    if type(contender.recipe) is not Regression or type(fit) is not Fit or fit.spec.firth:
        return False
    is_plain = fit.spec.cre is None and fit.solution.separation is None
    return is_plain and fit.solution.span.rank > 0 and spans_alike(fit.design)


def _has_closed_form(contender: Contender, folds: Folds) -> bool:
    fit = contender.predictor
    is_linear = isinstance(fit, Fit) and fit.spec.is_least_squares and fit.smearing is None
    return isinstance(folds, EachRow) and is_linear and _can_update(contender)


def check_affordable(contender: Contender, folds: Folds) -> None:
    if folds.count > MAX_FOLDS and not _has_closed_form(contender, folds):
        raise BetahatError(
            f"This would fit {contender.name!r} {folds.count:,} times; the limit is "
            f"{MAX_FOLDS:,}. Use folds=10, with group= to keep groups whole."
        )


def held_out(
    contender: Contender, rows: Rows, folds: Folds, plan: Plan, failures: list[BetahatError]
) -> Forecast:
    """`rows` are the model's own. A fold that cannot be fitted adds its error to `failures`."""
    fit, recipe = contender.predictor, contender.recipe
    if hasattr(recipe, "following"):
        recipe = recipe.following(plan.inner())
    with progress.task(f"Validating {contender.name}", folds.count, "folds") as advance:
        refit = _Refitter(recipe, folds, failures, advance)
        if not isinstance(fit, Fit):
            return refit.remembered(rows)
        if _has_closed_form(contender, folds):
            return _without_each_row(fit)
        if not _can_update(contender):
            return refit.by_fold(rows, list(range(folds.count)), None)
        update = updated(fit, rows, folds, advance)
        return refit.by_fold(rows, update.unsettled, update) if update.unsettled else update


@dataclass(frozen=True)
class _Refitter:
    recipe: Recipe
    folds: Folds
    failures: list[BetahatError]
    advance: Callable[[], None]

    def _fitted(self, training: Rows) -> Predictor | None:
        try:
            return self.recipe.fit(training)
        except BetahatError as error:
            self.failures.append(error)
            return None
        finally:
            self.advance()

    def by_fold(self, rows: Rows, wanted: list[int], others: Forecast | None) -> Forecast:
        """Keeps a predictor for each fold, and so no rows."""
        fits = {fold: self._fitted(rows.where(self.folds.training(fold))) for fold in wanted}

        def forecast(batch: Batch, own: Ints) -> Floats:
            result = others(batch, own) if others else np.full(len(batch), np.nan)
            for fold, at in rows_by_fold(own):
                if fit := fits.get(fold):
                    result[at] = fit.expected(batch.take(at))
            return result

        return forecast

    def remembered(self, rows: Rows) -> Forecast:
        """Keeps the predictions: these models hold their rows anyway, and are large and slow."""
        batch = rows.gather()
        own, numbers, found = self.folds.of(batch), batch.row, np.full(len(batch), np.nan)
        for fold, at in rows_by_fold(own):
            if fold >= 0:
                training = rows.holding(afresh(batch).where(self.folds.trains(own, fold)))
                if fit := self._fitted(training):
                    held = rows.holding(batch.take(at))
                    found[at] = np.concatenate(held.sweep(lambda b, fit=fit: [fit.expected(b)]))
        return lambda batch, _: found[np.searchsorted(numbers, batch.row)]


def _without_each_row(fit: Fit) -> Forecast:
    leverage = fit.leverage()

    def forecast(batch: Batch, _: Ints) -> Floats:
        block, y = fit.block(batch), fit.design.outcome(batch)
        index = fit.index(batch, block)
        hat = leverage(batch, block, index)
        return np.where(hat < _FULL_LEVERAGE, y - (y - index) / (1 - hat), np.nan)

    return forecast


def training_mean(rows: Rows, folds: Folds, outcome: Outcome, roles: Roles) -> Forecast:
    """The baseline. With `Whole` folds it is the mean of all the rows."""
    slots = 1 if isinstance(folds, EachRow) else folds.count

    def measure(batch: Batch) -> Floats:
        series = product(np.array([np.ones(len(batch)), outcome(batch)]), roles.weight(batch))
        own = np.minimum(folds.of(batch), slots - 1)
        return sum_by(own - NOWHERE, series, slots - NOWHERE)

    if (found := rows.sweep(measure)) is None:
        raise DataError("The models have no row in common, so they cannot be compared.")
    sums = found[:, 1:]
    whole = sums.sum(axis=1, keepdims=True)
    if isinstance(folds, EachRow):

        def without_itself(batch: Batch, _: Ints) -> Floats:
            own = product(np.ones(len(batch)), roles.precision(batch))
            return (whole[1] - own * outcome(batch)) / (whole[0] - own)

        return without_itself
    if folds.count == 1 and not folds.forward:
        weight, total = whole
    else:
        weight, total = sums.cumsum(axis=1)[:, :-1] if folds.forward else whole - sums[:, 1:]
    means = total / np.where(weight > 0, weight, np.nan)
    return lambda _, own: means.take(own)
