"""Sets up the trials: on the models' own rows, on held-out folds, and on outside data."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from betahat.analyse.groups import grouped
from betahat.analyse.validation.contest import Contest
from betahat.analyse.validation.held_out import (
    as_fitted,
    check_affordable,
    held_out,
    overall_mean,
    training_mean,
)
from betahat.analyse.validation.trial import (
    CROSS_VALIDATED,
    EXTERNAL,
    IN_SAMPLE,
    Judge,
    Round,
    Trial,
    Units,
    Whole,
)
from betahat.data.table import Table
from betahat.design.copies import taken_apart
from betahat.design.folds import Folds, Grouped, Plan
from betahat.design.rows import Rows
from betahat.design.sample import Roles, survey
from betahat.errors import BetahatError, DataError, Note, counted

Failures = dict[str, list[BetahatError]]
"""By model, the error of each fold that could not be fitted."""


def in_sample(contest: Contest) -> Trial:
    rows = contest.shared(Rows(contest.table))
    mean = overall_mean(contest.outcomes(Rows(contest.table)), contest.outcome, contest.roles).mean
    forecasts = [as_fitted(each.predictor) for each in contest.contenders]
    forecasts.append(lambda batch, _: np.full(len(batch), mean))
    return Trial(
        IN_SAMPLE, rows, Judge(contest.outcome, contest.roles, [Round(Whole(), forecasts)])
    )


def cross_validated(
    contest: Contest, plan: Plan, repeats: int, gives_folds: bool, by: Sequence[str]
) -> tuple[Trial, Failures]:
    """`gives_folds` refuses to make do with fewer folds than the plan asks for."""
    everyone = _ready_to_split(contest, plan, by)
    outcomes, rounds = contest.outcomes(everyone), []
    failures: Failures = {each.name: [] for each in contest.contenders}
    for repeat in range(repeats):
        own = replace(plan, seed=plan.seed + repeat * 2**32)
        folds = own.split(outcomes, contest.outcome.design)
        _check_count(plan, folds, outcomes, gives_folds)
        for each in contest.contenders:
            check_affordable(each, folds)
        forecasts = [
            held_out(each, each.within(everyone), folds, own, failures[each.name])
            for each in contest.contenders
        ]
        mean = training_mean(outcomes, folds, contest.outcome, contest.roles)
        rounds.append(Round(folds, [*forecasts, mean]))
    judge = Judge(contest.outcome, contest.roles, rounds, _units(rounds[0].folds))
    return Trial(CROSS_VALIDATED, contest.shared(everyone), judge), failures


def _ready_to_split(contest: Contest, plan: Plan, by: Sequence[str]) -> Rows:
    rows = plan.reading(Rows(contest.table))
    if plan.group or plan.time or not contest.roles.freq:
        return rows
    # Rows that are taken apart stay in memory, so they need every column now.
    rows = grouped(rows.reading_as(*contest.shared(rows).request), list(by) or None)[0]
    return taken_apart(rows, contest.roles.freq, contest.contenders[0].sample.counts.read)


def _check_count(plan: Plan, folds: Folds, rows: Rows, gives_folds: bool) -> None:
    if plan.folds is None or folds.count == plan.folds:
        return
    if plan.group and gives_folds:
        raise DataError(
            f"There are {plan.folds:,} folds but only {folds.count:,} values of {plan.group}. Use "
            f"fewer folds, or leave_out={plan.group!r}."
        )
    if not plan.group and (count := rows.sweep(len)) < plan.folds:
        raise DataError(
            f"There are {plan.folds:,} folds but only {counted(count, 'row')}. Use fewer folds, "
            'or folds="loo" to hold out each row in turn.'
        )


def _units(folds: Folds) -> Units | None:
    if isinstance(folds, Grouped):
        return Units(folds.group, len(folds.levels))
    return Units(folds.of, folds.count) if folds.forward else None


def external(contest: Contest, fitted: Trial, table: Table, plan: Plan, notes: list[Note]) -> Trial:
    """The models as fitted. Rows count by the plan's groups, where the table has them."""
    rows, outcome = Rows(table), contest.outcome
    for each in contest.contenders:
        own = each.predictor.design.rows_in(table, notes, outcome=True)
        rows = replace(rows, batch_rows=own.batch_rows).reading_as(*own.request)
    weights, freq = (
        n if n in table.names else None for n in (contest.roles.weights, contest.roles.freq)
    )
    roles = Roles(weights, freq)
    for name in sorted(set(contest.roles.weighting) - set(roles.weighting)):
        text = f"The test data has no column {name!r}, so its rows count equally."
        notes.append(Note("test_unweighted", text))
    table.prepare(roles.numbers)
    rows = survey(rows, roles, roles.numbers, (), []).rows
    rows = rows.where(lambda batch: np.isfinite(outcome(batch)))
    if not rows.sweep(len):
        event = outcome.design.event
        wanted = f"{event.name!r} or {event.other!r}" if event else "a number"
        raise DataError(f"No row of the test data can be scored: {outcome.name} is never {wanted}.")
    units = None
    if plan.group in table.names:
        rows = plan.reading(rows)
        units = _test_groups(plan, rows, contest)
    return Trial(EXTERNAL, rows, Judge(outcome, roles, fitted.judge.rounds, units))


def _test_groups(plan: Plan, rows: Rows, contest: Contest) -> Units:
    """Rows with no group form one more."""
    try:
        folds = plan.split(rows, contest.outcome.design)
    except DataError:  # One group says nothing of how groups vary.
        return Units(Whole().of, 1)
    assert isinstance(folds, Grouped)
    return Units(lambda batch: folds.group(batch) + 1, len(folds.levels) + 1)
