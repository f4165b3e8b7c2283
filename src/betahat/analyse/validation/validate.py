"""Runs the trials that were asked for, and accounts for every row that they leave out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import polars as pl

from betahat.analyse.validation import trials
from betahat.analyse.validation.contest import Contender, Contest
from betahat.analyse.validation.scores import LEAST_PROBABILITY, Scores, scores
from betahat.analyse.validation.trial import CROSS_VALIDATED, Trial
from betahat.data.table import Table
from betahat.design.folds import NOWHERE, Plan, by_level
from betahat.design.resolve import column, columns
from betahat.errors import BetahatError, DataError, Note, counted, listed


@dataclass(frozen=True)
class Request:
    plan: Plan
    repeats: int = 1
    gives_design: bool = False
    """If not, the models' clusters or time set the design."""
    gives_folds: bool = False
    """If so, fewer folds will not do."""
    test: Table | None = None
    by: object = None

    @property
    def wants_folds(self) -> bool:
        """Test data alone needs none."""
        return self.test is None or self.gives_design or self.gives_folds or self.repeats > 1


@dataclass(frozen=True)
class Validation:
    contest: Contest
    plan: Plan
    trials: Sequence[Trial]
    """In-sample first."""
    overall: pl.DataFrame
    by_subgroup: pl.DataFrame | None
    notes: Sequence[Note]


def validate(contenders: Sequence[Contender], request: Request) -> Validation:
    notes: list[Note] = []
    contest = Contest.of(contenders, notes)
    by = () if request.by is None else columns(contest.table, "by", request.by, notes)
    plans = _plans(contest, request, notes)
    fitted = trials.in_sample(contest)
    done = [(fitted, scores(fitted, contest.names))]
    notes += _unshared_notes(contest, done[0][1])
    plan = plans[0]
    outside = None
    if request.test:  # Set up first, so that a fault in it is reported before the long work.
        outside = trials.external(contest, fitted, request.test, plan, notes)
    if request.wants_folds:
        plan, trial, found = _first_that_works(contest, plans, request, by, notes)
        done.append((trial, found))
    if outside:
        done.append((outside, scores(outside, contest.names)))
        notes += _external_notes(contest, *done[-1])
    for trial, found in done[1:]:
        notes += _probability_notes(contest, trial, found)
    run = [trial for trial, _ in done]
    overall = _stacked(found for _, found in done)
    by_subgroup = _stacked(scores(trial, contest.names, list(by)) for trial in run) if by else None
    return Validation(contest, plan, run, overall, by_subgroup, list(dict.fromkeys(notes)))


def _stacked(found: Iterable[Scores]) -> pl.DataFrame:
    tables = [each.table for each in found if each.table is not None]
    return pl.concat(tables, how="vertical_relaxed")


def _plans(contest: Contest, request: Request, notes: list[Note]) -> list[Plan]:
    """The design given; or else those that the models suggest, the strictest first."""
    plan, table = request.plan, contest.table
    if request.gives_design:
        group, time = (
            None if name is None else column(table, option, name, notes)
            for option, name in (("group", plan.group), ("time", plan.time))
        )
        return [replace(plan, group=group, time=time)]
    designs = [each.predictor.design for each in contest.contenders]
    groups = [name for each in contest.contenders for name in each.groups]
    times = [name for each in contest.contenders for name in each.times]
    own = set().union(*map(by_level, designs))
    absorbed = [term.label for design in designs for term in design.formula.absorbed]
    if known := [name for name in (*groups, *times) if name in own] + absorbed:
        notes.append(_known_only(listed(dict.fromkeys(known))))
    plans = [replace(plan, group=name) for name in groups if name not in own]
    plans += [replace(plan, time=name) for name in times if name not in own]
    return [*dict.fromkeys(plans), plan]


def _known_only(name: str) -> Note:
    text = (
        f"A model has an estimate for each {name} and cannot predict a new one, so the scores are "
        f"for new rows of a known {name}."
    )
    return Note("known_groups_only", text)


def _first_that_works(
    contest: Contest, plans: list[Plan], request: Request, by: Sequence[str], notes: list[Note]
) -> tuple[Plan, Trial, Scores]:
    for plan in plans:
        if plan.time and request.repeats > 1:
            raise BetahatError(
                f"The folds follow the model's time, {plan.time}, so repeats would change nothing."
            )
        trial, failures = trials.cross_validated(
            contest, plan, request.repeats, request.gives_folds, by
        )
        found = scores(trial, contest.names)
        if found.table is not None:
            notes += _fold_notes(plan, trial, failures)
            notes += _unpredicted_notes(contest, found, "held-out")
            return plan, trial, found
        reason = _why_nothing(contest, plan, found, failures)
        text = f"Rows could not be held out by {plan.group or plan.time}. {reason}"
        notes.append(Note("design_given_up", text, warns=True))
    raise DataError(f"No held-out row could be scored. {reason}")


def _why_nothing(contest: Contest, plan: Plan, found: Scores, failures: trials.Failures) -> str:
    name = contest.names[int(found.tallies.unpredicted.argmax())]
    if errors := failures.get(name):
        return f"{name!r} could not be fitted without a fold: {errors[0]}"
    held = f"a held-out {plan.group or plan.time or 'row'}"
    return (
        f"{name!r} has no estimate for the factor levels or absorbed effects of {held}. Leave "
        "those terms out, or hold out rows of known groups."
    )


def _fold_notes(plan: Plan, trial: Trial, failures: trials.Failures) -> list[Note]:
    folds = trial.judge.rounds[0].folds
    notes = [
        Note(
            "folds_failed",
            f"{name!r} could not be fitted for {len(errors):,} of "
            f"{counted(folds.count * len(trial.judge.rounds), 'fold')}: {errors[0]}",
            warns=True,
        )
        for name, errors in failures.items()
        if errors
    ]
    key = plan.group or plan.time
    if key and (lost := trial.rows.sweep(lambda batch: int((folds.of(batch) == NOWHERE).sum()))):
        text = f"{counted(lost, 'row')} left out of the folds for a missing {key}."
        notes.append(Note("no_fold", text, warns=True))
    return notes


def _unshared_notes(contest: Contest, found: Scores) -> list[Note]:
    read = contest.contenders[0].sample.counts.read
    if not (unshared := read - found.tallies.scored):
        return []
    reason = "not every model uses" if len(contest.contenders) > 1 else "the model does not use"
    text = f"The scores leave out {counted(unshared, 'row')} of {read:,} that {reason}."
    return [Note("unshared_rows", text)]


def _unpredicted_notes(contest: Contest, found: Scores, which: str) -> list[Note]:
    counts = zip(contest.names, found.tallies.unpredicted.tolist(), strict=True)
    blamed = [f"{name!r} for {counted(count, f'{which} row')}" for name, count in counts if count]
    text = (
        f"There is no prediction from {listed(blamed)} (a missing value, a level not seen in "
        "training, or no fit). Those rows are left out of every model's scores."
    )
    return [Note("unpredicted_rows", text, warns=True)] if blamed else []


def _external_notes(contest: Contest, trial: Trial, found: Scores) -> list[Note]:
    notes = _unpredicted_notes(contest, found, "test")
    if found.table is None:
        raise DataError(f"No row of the test data could be scored. {notes[0]}")
    rows = trial.rows
    if unknown := replace(rows, filters=()).sweep(len) - rows.sweep(len):
        text = (
            f"{counted(unknown, 'test row')} left out for a missing or unfamiliar outcome, or no "
            "weight."
        )
        notes.append(Note("unknown_outcome", text))
    return notes


def _probability_notes(contest: Contest, trial: Trial, found: Scores) -> list[Note]:
    notes = []
    if found.one_class_folds and trial.design == CROSS_VALIDATED:
        text = f"AUC leaves out {counted(found.one_class_folds, 'fold')} with one class."
        notes.append(Note("one_class_folds", text))
    for name, count in zip(contest.names, found.tallies.impossible.tolist(), strict=True):
        if count:
            text = (
                f"{name!r} gave no chance to what happened in "
                f"{counted(count, f'{trial.design} row')}. Log loss counts that as a probability "
                f"of {LEAST_PROBABILITY:g}; the Brier score is steadier."
            )
            notes.append(Note("impossible_rows", text))
    return notes
