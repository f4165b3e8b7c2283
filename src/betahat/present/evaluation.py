"""What an evaluation prints, and the summaries of KNN and learners."""

from collections.abc import Iterable, Iterator, Mapping

import polars as pl

from betahat.analyse.validation.scores import BEST, WORSE
from betahat.analyse.validation.trial import CROSS_VALIDATED, EXTERNAL, IN_SAMPLE
from betahat.analyse.validation.validate import Validation
from betahat.design.design import Design
from betahat.design.folds import Plan
from betahat.design.sample import Counts, Roles
from betahat.errors import Note, counted, listed
from betahat.estimate.neighbours import Neighbours
from betahat.formula.syntax import label
from betahat.present.grid import Column, Grid
from betahat.present.numbers import number
from betahat.present.page import Page

SCORE_TITLES = {
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "log_loss": "log loss",
    "brier": "Brier",
    "auc": "AUC",
    "correct": "correct",
    "gap": "gap",
    "gap_std_error": "std. error",
}
_HEADINGS = {CROSS_VALIDATED: "Across the folds:", EXTERNAL: "On the test data:"}
_LONGEST_FORMULA = 160
_MOST_SUBGROUP_ROWS = 60


def plan_phrase(plan: Plan, count: int) -> str:
    """Such as "10 folds that keep each firm whole"."""
    if plan.time:
        return f"{counted(count, 'period')} of {plan.time}, each predicted from the earlier ones"
    if plan.folds is None or (plan.group and count < plan.folds):
        return f"{count:,} folds, one for each {plan.group or 'row'}"
    if plan.group:
        return f"{count:,} folds that keep each {plan.group} whole"
    return f"{count:,} shuffled folds"


def design_phrase(validation: Validation) -> str:
    """How the held-out rows came about."""
    plan, phrases = validation.plan, []
    for design, _, judge in validation.trials[1:]:
        if design == EXTERNAL:
            phrases.append("the test data")
            continue
        count, repeats = judge.rounds[0].folds.count, len(judge.rounds)
        phrase = plan_phrase(plan, count)
        if count == plan.folds and not plan.time:
            if judge.outcome.is_binary and not plan.group:
                phrase += ", stratified"
            if repeats > 1:
                phrase += f", repeated {repeats} times"
            phrase += f" (seed {plan.seed})"
        phrases.append(phrase)
    return " and ".join(phrases)


def ranking_score(table: pl.DataFrame) -> str:
    return "rmse" if "rmse" in table.columns else "log_loss"


def _verdicts(table: pl.DataFrame) -> list[str]:
    """From one held-out design's rows: which model is best, and whether that is more than noise."""
    score = ranking_score(table)
    best = table.filter(verdict=BEST).row(0, named=True)
    lines = [f"Lowest {SCORE_TITLES[score]}: {best['model']}, {number(best[score])}."]
    for row in table.filter(pl.col("verdict") != BEST).sort("gap").iter_rows(named=True):
        gap, error = number(row["gap"], 3), f"std. error {number(row['gap_std_error'], 2)}"
        if row["verdict"] == WORSE:
            lines.append(f"{row['model']} is worse by {gap} ({error}).")
        else:
            lines.append(f"{row['model']}: no clear difference (gap {gap}, {error}).")
    return lines


def evaluation_page(validation: Validation, titles: Mapping[str, str]) -> Page:
    contest, table = validation.contest, validation.overall
    outcome, event = contest.outcome.name, contest.outcome.design.event
    subtitle = [f"Held out: {design_phrase(validation)}{_weights(contest.roles)}"]
    sections: list[Grid | list[str]] = [_grid(table, ["model", "design"])]
    held_out = [trial.design for trial in validation.trials[1:]]
    for design in held_out:
        lines = _verdicts(table.filter(design=design))
        sections.append([_HEADINGS[design], *lines] if len(held_out) > 1 else lines)
    if validation.by_subgroup is not None:
        sections += _subgroups(validation.by_subgroup)
    legend = [f"{name} = {clipped(title)}" for name, title in titles.items()]
    sections += [[*legend, "mean = the mean of the training rows"], noted(validation.notes)]
    title = f"Predicting whether {outcome} is {event.name}" if event else f"Predicting {outcome}"
    return Page(title, subtitle, sections)


def _subgroups(table: pl.DataFrame) -> Iterator[Grid | list[str]]:
    held_out = table.filter(pl.col("design") != IN_SAMPLE)
    by = table.columns[: table.columns.index("model")]
    labels = [*by, "model", "design"] if held_out["design"].n_unique() > 1 else [*by, "model"]
    yield [f"Held-out scores by {listed(by)}:"]
    yield _grid(held_out.head(_MOST_SUBGROUP_ROWS), labels)
    if (more := len(held_out) - _MOST_SUBGROUP_ROWS) > 0:
        yield [f"… and {counted(more, 'more row')} in .table."]


def _grid(table: pl.DataFrame, labels: list[str]) -> Grid:
    shown = [name for name in SCORE_TITLES if name in table.columns]
    scores = (Column(SCORE_TITLES[name], [*map(number, table[name])]) for name in shown)
    return Grid([*Grid.of(table.select(*labels, "n")).columns, *scores])


def clipped(text: str, longest: int = _LONGEST_FORMULA) -> str:
    return text if len(text) <= longest else f"{text[:longest]}…"


def _weights(roles: Roles) -> str:
    return f"; weighted by {listed(roles.weighting)}" if roles.weighting else ""


def noted(notes: Iterable[Note]) -> list[str]:
    return [f"Note: {note.text}" for note in notes]


def flexible_page(
    title: str, design: Design, counts: Counts, roles: Roles, facts: list[str], notes: list[Note]
) -> Page:
    event, dropped = design.event, counts.read - counts.used
    outcome = label(design.formula.outcome)
    subtitle = [f"Event: {outcome} = {event.name} (against {event.other})"] if event else []
    rows = f"{counted(counts.used, 'row')} used, {f'{dropped:,}' if dropped else 'none'} dropped"
    advice = (
        'It has no coefficients: read it with plot("profile") and what_if(), and score it with '
        "bh.evaluate."
    )
    return Page(
        clipped(title), [*subtitle, rows + _weights(roles)], [[*facts, advice], noted(notes)]
    )


def neighbours_facts(model: Neighbours) -> list[str]:
    reason = "as given"
    if tuning := model.tuning:
        folds, rows = plan_phrase(tuning.plan, tuning.folds), counted(tuning.rows, "held-out row")
        reason = f"the best from 1 to {tuning.ks[-1]} on {folds} ({rows})"
    return [
        f"k = {model.k}, {reason}.",
        "Numbers are standardised, and all rows tied at the kth distance count.",
    ]
