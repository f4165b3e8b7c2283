"""For each model, the function that predicts a row as if its fold had never been seen."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from betahat import progress
from betahat.analyse.validation.contest import Contender, Outcome, afresh
from betahat.analyse.validation.updates import spans_alike, updated
from betahat.arrays import Floats, Ints
from betahat.data.batch import Batch
from betahat.design.folds import MAX_FOLDS, NOWHERE, EachRow, Folds, Plan, rows_by_fold
from betahat.design.rows import Rows
from betahat.design.sample import Roles, Sample
from betahat.design.summaries import Moments
from betahat.errors import BetahatError, DataError
from betahat.estimate.absorbed.fit import AbsorbedFit
from betahat.estimate.fit import Fit
from betahat.estimate.group_means import with_group_means
from betahat.estimate.protocols import Predictor
from betahat.estimate.regression import Regression
from betahat.linalg.block import product

Forecast = Callable[[Batch, Ints], Floats]
"""From held-out rows and their folds to predictions; NaN where there is none."""

_FULL_LEVERAGE = 1 - 1e-9


def as_fitted(predictor: Predictor) -> Forecast:
    return lambda batch, _: predictor.expected(batch)


def _is_fixed_regression(contender: Contender) -> bool:
    """Whether any training rows would give the model the same columns, in effect."""
    fit = contender.predictor
    if type(contender.recipe) is not Regression or not isinstance(fit, Fit):
        return False
    return not fit.spec.firth and fit.solution.separation is None and spans_alike(fit.design)


def _can_update(contender: Contender, plan: Plan) -> bool:
    fit = contender.predictor
    if type(fit) is not Fit or not _is_fixed_regression(contender):
        return False
    # A group's means come from its own predictors, so they stay put if the group stays whole.
    return fit.spec.cre in (None, plan.group) and fit.solution.span.rank > 0


def _has_closed_form(contender: Contender, folds: Folds) -> bool:
    fit = contender.predictor
    if not (isinstance(folds, EachRow) and isinstance(fit, Fit) and fit.spec.is_least_squares):
        return False
    has_leverage = not isinstance(fit, AbsorbedFit) or fit.is_exact
    return has_leverage and not (fit.smearing or fit.spec.cre) and _is_fixed_regression(contender)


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
    if hasattr(recipe, "following"):  # It tunes or selects by folds of its own.
        recipe = recipe.following(plan.inner())

    def train(training: Rows) -> Predictor:
        found = recipe.fit(training)
        return for_new_groups(found, contender.sample, plan) if isinstance(found, Fit) else found

    with progress.task(f"Validating {contender.name}", folds.count, "folds") as advance:
        refit = _Refitter(train, folds, failures, advance)
        if not isinstance(fit, Fit):
            return refit.remembered(rows)
        if _has_closed_form(contender, folds):
            return _without_each_row(fit)
        if not _can_update(contender, plan):
            return refit.by_fold(rows, list(range(folds.count)), None)
        update = updated(fit, rows, folds, advance)
        return refit.by_fold(rows, update.unsettled, update) if update.unsettled else update


def for_new_groups(fit: Fit, whole: Sample, plan: Plan) -> Fit:
    """Correlated random effects, with the held-out groups' means of their own predictors."""
    if not fit.spec.cre or fit.spec.cre != plan.group:
        return fit
    design = with_group_means(fit.design, whole, fit.spec.cre)
    return replace(fit, design=design) if design.names == fit.design.names else fit


@dataclass(frozen=True)
class _Refitter:
    train: Callable[[Rows], Predictor]
    folds: Folds
    failures: list[BetahatError]
    advance: Callable[[], None]

    def _fitted(self, training: Rows) -> Predictor | None:
        try:
            return self.train(training)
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
                    found[at] = _expected(fit, rows.holding(batch.take(at)))
        return lambda batch, _: found[np.searchsorted(numbers, batch.row)]


def _expected(predictor: Predictor, rows: Rows) -> Floats:
    return np.concatenate(rows.sweep(lambda batch: [predictor.expected(batch)]))


def _without_each_row(fit: Fit) -> Forecast:
    leverage = fit.leverage()

    def forecast(batch: Batch, _: Ints) -> Floats:
        block, y = fit.block(batch), fit.design.outcome(batch)
        index = fit.index(batch, block)
        hat = leverage(batch, block, index)
        return np.where(hat < _FULL_LEVERAGE, y - (y - index) / (1 - hat), np.nan)

    return forecast


def overall_mean(rows: Rows, outcome: Outcome, roles: Roles) -> Moments:
    moments: Moments | None = rows.sweep(lambda b: Moments.of(outcome(b), roles.weight(b)))
    if moments is None:
        raise DataError("The models have no row in common, so they cannot be compared.")
    return moments


def training_mean(rows: Rows, folds: Folds, outcome: Outcome, roles: Roles) -> Forecast:
    """The baseline."""
    if isinstance(folds, EachRow):
        whole = overall_mean(rows, outcome, roles)

        def without_itself(batch: Batch, _: Ints) -> Floats:
            own = product(np.ones(len(batch)), roles.precision(batch))
            return whole.mean - own * (outcome(batch) - whole.mean) / (whole.weight - own)

        return without_itself

    def measure(batch: Batch) -> Floats:
        slots, weight = folds.of(batch) - NOWHERE, roles.weight(batch)
        series = (weight, product(outcome(batch), weight))
        return np.array([np.bincount(slots, each, folds.count - NOWHERE) for each in series])

    sums = rows.sweep(measure)[:, 1:]  # The rows that always train, then each fold.
    running = sums.cumsum(axis=1)
    weight, total = running[:, :-1] if folds.forward else running[:, -1:] - sums[:, 1:]
    means = total / np.where(weight > 0, weight, np.nan)
    return lambda _, own: means.take(own)
