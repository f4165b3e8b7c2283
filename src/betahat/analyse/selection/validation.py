"""The held-out error at each step of a search that is run again in every fold."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from betahat import progress
from betahat.analyse.selection.candidates import Candidates
from betahat.analyse.selection.criteria import Step
from betahat.analyse.selection.hierarchy import Subset
from betahat.analyse.selection.linear import LinearCandidates
from betahat.analyse.validation.held_out import for_new_groups
from betahat.analyse.validation.scores import LEAST_PROBABILITY
from betahat.arrays import Floats
from betahat.data.batch import Batch
from betahat.design.copies import ready_to_split
from betahat.design.folds import Plan
from betahat.design.rows import Rows
from betahat.design.sample import Sample
from betahat.errors import BetahatError, DataError, Note, counted
from betahat.estimate.fit import Fit
from betahat.estimate.group_means import without_means
from betahat.estimate.least_squares import outcome_origin
from betahat.estimate.spec import Spec
from betahat.linalg.block import product

Walk = Callable[[Rows], tuple[Candidates, Sequence[Step]]]
"""The search, run on some training rows."""
Indexes = Callable[[Batch], Floats]
"""The linear index of each model on a path: steps × rows; NaN for a row of an unknown group."""


class PathErrors(NamedTuple):
    plan: Plan
    folds: int
    errors: Floats
    """At each step: the RMSE, log loss or mean deviance; NaN if a fold did not get that far."""
    notes: tuple[Note, ...]


def path_errors(fit: Fit, plan: Plan, walk: Walk, steps: int) -> PathErrors:
    rows = ready_to_split(fit.sample, plan)
    folds = plan.split(rows, fit.design)
    losses, weight, unseen, failures = np.zeros(steps), 0.0, 0, []
    with progress.task("Validating", folds.count, "folds") as advance:
        for fold in range(folds.count):
            try:
                candidates, path = walk(rows.where(folds.training(fold)))
                indexes = _indexes(candidates, path[:steps], fit.sample, plan)
            except BetahatError as error:
                failures.append(error)
            else:
                loss, scored, lost = _held_out(
                    candidates, indexes, rows.where(folds.held_out(fold))
                )
                losses += np.pad(loss, (0, steps - len(loss)), constant_values=np.nan)
                weight, unseen = weight + scored, unseen + lost
            advance()
    if not weight:
        cause = failures[0] if failures else "Every held-out row has a level that its fold lacked."
        raise DataError(
            f"No fold could be scored. {cause} Use other folds, or another criterion than cv."
        )
    errors = np.sqrt(losses / weight) if fit.spec.is_least_squares else losses / weight
    return PathErrors(plan, folds.count, errors, _notes(failures, unseen))


def _notes(failures: Sequence[BetahatError], unseen: int) -> tuple[Note, ...]:
    notes = []
    if failures:
        text = f"Validation left out {counted(len(failures), 'fold')}. {failures[0]}"
        notes.append(Note("folds_failed", text, warns=True))
    if unseen:
        text = f"Validation left out {counted(unseen, 'row')} with a level unseen in training."
        notes.append(Note("unseen_levels", text))
    return tuple(notes)


def _held_out(candidates: Candidates, indexes: Indexes, rows: Rows) -> tuple[Floats, float, int]:
    """Each step's total loss, the weight of the rows scored, and the number of the others."""
    spec, design = candidates.source.spec, without_means(candidates.design)

    def measure(batch: Batch) -> tuple[Floats, float, int]:
        index = indexes(batch)
        known = ~(design.unknown(batch) | np.isnan(index).any(axis=0))
        weight = product(np.ones(len(batch)), spec.roles.weight(batch))[known]
        loss = _loss(spec, design.outcome(batch)[known], index[:, known])
        return np.dot(loss, weight), float(weight.sum()), int(np.sum(~known))

    return rows.sweep(measure)


def _indexes(candidates: Candidates, path: Sequence[Step], whole: Sample, plan: Plan) -> Indexes:
    design = candidates.design
    if isinstance(candidates, LinearCandidates) and not design.formula.absorbed:
        betas = np.column_stack([candidates.coefficients(step.subset) for step in path])
        origin = outcome_origin(design)
        return lambda batch: design.block(batch).times(betas) + (design.offset(batch) + origin)

    def fitted(subset: Subset) -> Fit | None:
        has_columns = subset or design.formula.intercept
        return for_new_groups(candidates.fit(subset), whole, plan) if has_columns else None

    def index(fit: Fit | None, batch: Batch) -> Floats:
        if fit is None:
            return np.zeros(len(batch)) + design.offset(batch)
        return np.where(fit.unknown(batch), np.nan, fit.index(batch, fit.block(batch)))

    fits = [fitted(step.subset) for step in path]
    return lambda batch: np.array([index(fit, batch) for fit in fits])


def _loss(spec: Spec, y: Floats, index: Floats) -> Floats:
    if spec.is_least_squares:
        return (y - index) ** 2
    if spec.is_binary:
        return -np.log(np.maximum(spec.family.mean((2 * y - 1) * index), LEAST_PROBABILITY))
    return 2 * special.kl_div(y, np.maximum(spec.family.mean(index), LEAST_PROBABILITY))
