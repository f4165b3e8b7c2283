"""The held-out error at each step of a search that is run again in every fold."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from betahat.analyse.selection.candidates import Candidates
from betahat.analyse.selection.criteria import Step
from betahat.analyse.selection.linear import LinearCandidates
from betahat.analyse.validation.scores import LEAST_PROBABILITY
from betahat.arrays import Floats
from betahat.data.batch import Batch
from betahat.design.copies import taken_apart
from betahat.design.folds import Plan
from betahat.design.rows import Rows
from betahat.engine import progress
from betahat.errors import BetahatError, DataError, Note, counted
from betahat.estimate.fit import Fit
from betahat.estimate.least_squares import outcome_origin
from betahat.estimate.spec import Spec

Walk = Callable[[Rows], tuple[Candidates, Sequence[Step]]]


class Validation(NamedTuple):
    plan: Plan
    folds: int
    errors: Floats
    """At each step: the RMSE, log loss or mean deviance; NaN if a fold did not get that far."""
    notes: tuple[Note, ...]


def validate(fit: Fit, plan: Plan, walk: Walk, steps: int) -> Validation:
    """`walk` searches some training rows."""
    rows = plan.reading(fit.sample.rows)
    if not (plan.group or plan.time):
        rows = taken_apart(rows, fit.spec.roles.freq, fit.counts.used)
    folds = plan.split(rows, fit.design)
    losses, weight, unseen, failures = np.zeros(steps), 0.0, 0, []
    with progress.task("Validating", folds.count, "folds") as advance:
        for fold in range(folds.count):
            try:
                candidates, path = walk(rows.where(folds.training(fold)))
                found = _held_out(candidates, path[:steps], rows.where(folds.held_out(fold)))
            except BetahatError as error:
                failures.append(error)
            else:
                losses += np.pad(found[0], (0, steps - len(found[0])), constant_values=np.nan)
                weight, unseen = weight + found[1], unseen + found[2]
            advance()
    if not weight:
        cause = failures[0] if failures else "Every held-out row has a level that its fold lacked."
        raise DataError(
            f"No fold could be scored. {cause} Use other folds, or another criterion than cv."
        )
    errors = np.sqrt(losses / weight) if fit.spec.is_least_squares else losses / weight
    return Validation(plan, folds.count, errors, _notes(failures, unseen))


def _notes(failures: Sequence[BetahatError], unseen: int) -> tuple[Note, ...]:
    notes = []
    if failures:
        text = f"Validation left out {counted(len(failures), 'fold')}. {failures[0]}"
        notes.append(Note("folds_failed", text, warns=True))
    if unseen:
        text = f"Validation left out {counted(unseen, 'row')} with a level unseen in training."
        notes.append(Note("unseen_levels", text))
    return tuple(notes)


def _held_out(
    candidates: Candidates, path: Sequence[Step], rows: Rows
) -> tuple[Floats, float, int]:
    """Each step's total loss, the weight of the rows scored, and the number of the others."""
    source, design, indexes = candidates.source, candidates.design, _indexes(candidates, path)

    def measure(batch: Batch) -> tuple[Floats, float, int]:
        known = batch.where(~(design.unknown(batch) | source.unknown(batch)))
        if not len(known):
            return np.zeros(len(path)), 0.0, len(batch)
        weight = source.spec.roles.weight(known)
        weight = np.ones(len(known)) if weight is None else weight
        loss = _loss(source.spec, design.outcome(known), indexes(known))
        return np.dot(loss, weight), float(weight.sum()), len(batch) - len(known)

    return rows.sweep(measure) or (np.zeros(len(path)), 0.0, 0)


def _indexes(candidates: Candidates, path: Sequence[Step]) -> Callable[[Batch], Floats]:
    """The linear index of each model on the path: steps × rows."""
    design = candidates.design
    if isinstance(candidates, LinearCandidates) and not design.formula.absorbed:
        betas = np.column_stack([candidates.coefficients(step.subset) for step in path])
        origin = outcome_origin(design)
        return lambda batch: design.block(batch).times(betas) + (design.offset(batch) + origin)
    has_columns = design.formula.intercept
    fits = [candidates.fit(step.subset) if step.subset or has_columns else None for step in path]
    return lambda batch: np.array(
        [
            fit.index(batch, fit.block(batch))
            if fit
            else np.zeros(len(batch)) + design.offset(batch)
            for fit in fits
        ]
    )


def _loss(spec: Spec, y: Floats, index: Floats) -> Floats:
    if spec.is_least_squares:
        return (y - index) ** 2
    if spec.is_binary:
        return -np.log(np.maximum(spec.family.mean((2 * y - 1) * index), LEAST_PROBABILITY))
    return 2 * special.kl_div(y, np.maximum(spec.family.mean(index), LEAST_PROBABILITY))
