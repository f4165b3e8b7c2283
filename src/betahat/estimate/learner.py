"""Any scikit-learn estimator, fitted behind a formula."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from betahat.arrays import Floats
from betahat.data.batch import Batch
from betahat.design.design import Design
from betahat.design.features import Task, check_fits_memory, features, where_known
from betahat.design.folds import Plan
from betahat.design.outcome import Scale
from betahat.design.rows import Rows
from betahat.design.sample import Roles, Sample
from betahat.errors import BetahatError, FitError, Note, need_extra
from betahat.estimate.smearing import Smearing, scale_moments

_SMEARING_FOLDS = 5
# Held-out squared errors this many times the training ones show that those are too small to smear.
_OVERFITTED = 1.5
_WRAPPERS = {"CalibratedClassifierCV": "estimator", "TransformedTargetRegressor": "regressor"}


@dataclass(frozen=True)
class Trained:
    design: Design
    estimator: Any
    smearing: Smearing | None = None

    def index(self, batch: Batch) -> Floats:
        """The prediction on the scale of the formula's left side."""
        return where_known(self.design, batch, self._predict)

    def expected(self, batch: Batch) -> Floats:
        index = self.index(batch)
        return self.smearing.mean(index) if self.smearing else index

    def _predict(self, matrix: Floats) -> Floats:
        if self.design.event and hasattr(self.estimator, "predict_proba"):
            return _blaming(self.estimator, self.estimator.predict_proba, matrix)[:, -1]
        return np.ravel(_blaming(self.estimator, self.estimator.predict, matrix))


@dataclass(frozen=True)
class Learner:
    """The recipe. `estimator` is never fitted itself, only its clones."""

    task: Task
    estimator: Any
    plan: Plan | None = None

    def following(self, plan: Plan) -> "Learner":
        return replace(self, plan=plan)

    def fit(self, rows: Rows) -> Trained:
        return self.fit_noting(rows, [])[0]

    def fit_noting(self, rows: Rows, notes: list[Note]) -> tuple[Trained, Sample]:
        design, sample = self.task.bind(rows, notes)
        check_fits_memory(sample.counts.size, design)
        plan = self.plan or Plan.suiting(design, sample.roles)
        batch = plan.reading(sample.rows).gather()
        trained = self._trained(design, batch)
        if design.scale:
            residuals = design.outcome(batch) - trained.index(batch)
            held_out = self._held_out_residuals(design, sample.rows.holding(batch), batch, plan)
            if np.nanmean(held_out**2) > _OVERFITTED * np.mean(residuals**2):
                residuals = held_out
            smearing = _smearing(design.scale, residuals, sample.roles, batch)
            trained = replace(trained, smearing=smearing)
        return trained, sample

    def _trained(self, design: Design, batch: Batch) -> Trained:
        from sklearn.base import clone

        roles, estimator = self.task.roles, clone(self.estimator)
        if (copies := roles.copies(batch)) is not None:
            batch = batch.take(np.repeat(np.arange(len(batch)), copies.astype(np.intp)))
        y = design.outcome(batch).astype(int if design.event else float)
        step = f"{estimator.steps[-1][0]}__" if hasattr(estimator, "steps") else ""
        weights = {f"{step}sample_weight": roles.precision(batch)} if roles.weights else {}
        _blaming(estimator, estimator.fit, features(design, batch), y, **weights)
        return Trained(design, estimator)

    def _held_out_residuals(self, design: Design, rows: Rows, batch: Batch, plan: Plan) -> Floats:
        folds = replace(plan, folds=_SMEARING_FOLDS).split(rows, design)
        own, index = folds.of(batch), np.full(len(batch), np.nan)
        for fold in range(folds.count):
            trained = self._trained(design, batch.where(folds.trains(own, fold)))
            index[own == fold] = trained.index(batch.where(own == fold))
        return design.outcome(batch) - index


def _smearing(scale: Scale, residuals: Floats, roles: Roles, batch: Batch) -> Smearing:
    known = np.isfinite(residuals)
    series = scale_moments(scale, residuals[known])
    first, second = np.average(series, axis=1, weights=roles.weight(batch.where(known)))
    return Smearing(scale, (float(first), float(second)))


def _blaming(estimator: Any, method: Callable[..., Any], *given: Any, **named: Any) -> Any:
    try:
        return method(*given, **named)
    except (ValueError, TypeError) as error:
        raise FitError(f"{name_of(estimator)} failed: {error}") from error


def name_of(estimator: Any) -> str:
    """The class that does the learning, inside any pipeline or wrapper."""
    name = type(estimator).__name__
    if hasattr(estimator, "steps"):
        return name_of(estimator.steps[-1][1])
    inner = getattr(estimator, _WRAPPERS.get(name, ""), None)
    return name if inner is None else name_of(inner)


def is_classifier(estimator: Any) -> bool:
    """Also refuses anything that is not an estimator."""
    base = need_extra("sklearn.base", "sklearn")
    needed = ("fit", "predict", "get_params", "__sklearn_tags__")
    if isinstance(estimator, type) or not all(hasattr(estimator, name) for name in needed):
        raise BetahatError(
            "learner takes a scikit-learn estimator first, such as RandomForestRegressor(), then "
            f"the formula and the data; not {estimator!r:.60}."
        )
    return bool(base.is_classifier(estimator))


def prepared(estimator: Any, notes: list[Note]) -> Any:
    """A copy that repeats exactly and, if it classifies, gives probabilities."""
    from sklearn.base import clone
    from sklearn.calibration import CalibratedClassifierCV

    estimator = clone(estimator)
    settings = estimator.get_params().items()
    estimator.set_params(**{n: 0 for n, v in settings if n.endswith("random_state") and v is None})
    if not is_classifier(estimator) or hasattr(estimator, "predict_proba"):
        return estimator
    text = (
        f"{name_of(estimator)} gives no probabilities, so they come from a logistic curve "
        "fitted to its held-out scores."
    )
    notes.append(Note("calibrated", text))
    return CalibratedClassifierCV(estimator, ensemble=False)
