"""The sections around the questions: the data, the checks and the coefficients."""

import re
from collections import Counter

import numpy as np

from betahat.analyse.checks.result import MINOR, NOT_CHECKED, NOT_DETECTED, PROBLEM
from betahat.analyse.coefficients import coefficients as coefficient_table
from betahat.analyse.questions.overview import Spread
from betahat.data.columns import level_text
from betahat.design.levels import Levels
from betahat.errors import counted, listed
from betahat.present.checks import TITLES, by_gravity
from betahat.present.explain.rounding import alike, share
from betahat.present.explain.vocabulary import Vocabulary
from betahat.present.grid import Column, Grid
from betahat.present.numbers import ABSENT
from betahat.present.report.blocks import Answer, Item, Table, Tone
from betahat.present.report.study import Study
from betahat.present.summary import coefficient_grid, errors_phrase, event_phrase, fit_lines

_MOST_LEVELS_NAMED = 20
_MOST_COEFFICIENTS = 300
_TONES: dict[str, Tone] = {
    PROBLEM: "warn",
    MINOR: "plain",
    NOT_DETECTED: "good",
    NOT_CHECKED: "quiet",
}


def data(study: Study) -> Answer:
    fit, words, counts = study.fit, study.words, study.fit.counts
    dropped = counts.read - counts.used
    verdict = (
        f"{counted(counts.used, 'row')} used of {counts.read:,}; {dropped:,} dropped."
        if dropped
        else f"All {counted(counts.used, 'row')} were used; none was dropped."
    )
    roles = fit.spec.roles
    paragraphs = [note.text for note in fit.all_notes]
    if roles.weights:
        paragraphs.append(f"Rows are weighted by {roles.weights}.")
    if roles.freq:
        paragraphs.append(
            f"By {roles.freq}, the rows stand for {counted(counts.size, 'observation')}."
        )
    numbers = {name: each for name, each in study.variables.items() if isinstance(each, Spread)}
    factors = {name: each for name, each in study.variables.items() if isinstance(each, Levels)}
    tables = [Table("", _number_grid(words, numbers))] if numbers else []
    tables += [Table("", _factor_grid(words, factors))] if factors else []
    return Answer(verdict, paragraphs=paragraphs, tables=tables)


def _described(words: Vocabulary, name: str) -> str:
    column = name if name in words.labels else None
    extras = ", ".join(filter(None, [column, words.units.get(name)]))
    return f"{words.name(name)} ({extras})" if extras else words.name(name)


def _number_grid(words: Vocabulary, numbers: dict[str, Spread]) -> Grid:
    def cells(name: str, each: Spread) -> list[str]:
        mean, sd = each.moments.mean, each.moments.sd

        def written(value: float) -> str:
            """A skewed variable's median can be far smaller than its spread."""
            (text,) = words.aligned(name, [value], min(sd, abs(value)) or sd)
            return re.sub(r"\.0+$|(\.\d*[1-9])0+$", r"\1", text)

        places = (each.extent.low, each.quartiles[1], each.extent.high)
        return [written(mean), *alike([sd], sd), *map(written, places)]

    columns = zip(*(cells(name, each) for name, each in numbers.items()), strict=True)
    titles = ("mean", "std. dev.", "least", "median", "greatest")
    return Grid(
        [
            Column("variable", [_described(words, name) for name in numbers], numeric=False),
            *map(Column, titles, columns),
        ]
    )


def _factor_grid(words: Vocabulary, factors: dict[str, Levels]) -> Grid:
    def commonest(levels: Levels) -> str:
        counts = levels.counts
        if counts is None or len(levels) > _MOST_LEVELS_NAMED:  # So many are likely to be ids.
            return ABSENT
        order = np.argsort(-counts, kind="stable").tolist()
        return listed(
            (
                f"{level_text(levels.values[i])} ({share(counts[i] / counts.sum(), 0)})"
                for i in order
            ),
            5,
        )

    return Grid([
        Column("factor", [_described(words, name) for name in factors], numeric=False),
        Column("levels", [f"{len(each):,}" for each in factors.values()]),
        Column("commonest", list(map(commonest, factors.values())), numeric=False),
    ])  # fmt: skip


def checks(study: Study) -> Answer:
    rows, shown = by_gravity(study.checks), [*study.observed, *study.roc]
    tally = Counter(row.verdict for row in rows)
    problems, made = tally[PROBLEM], counted(len(rows) - tally[NOT_CHECKED], "check")
    verdict = f"{counted(problems, 'problem') if problems else 'No problem'} detected in {made}"
    if tally[MINOR]:
        verdict += f", besides {counted(tally[MINOR], 'minor fault')}"
    if tally[NOT_CHECKED]:
        verdict += f"; {tally[NOT_CHECKED]} more could not be made"
    text = (
        "Verdicts go by how much a fault would change the estimates, errors or intervals, not by "
        "its p-value: with enough rows, every test rejects."
    )
    return Answer(
        f"{verdict}.",
        paragraphs=[text],
        figures=[each for each in study.diagnostics[1:] if each not in shown],
        items=[
            Item(TITLES[r.check], r.verdict, _TONES[r.verdict], r.finding, r.remedy) for r in rows
        ],
        tone="warn" if problems else "plain",
    )


def coefficients(study: Study) -> Answer:
    fit = study.fit
    table = coefficient_table(fit)
    caption = f"With {errors_phrase(fit)}."
    if len(table) > _MOST_COEFFICIENTS:
        caption += f" The first {_MOST_COEFFICIENTS} of {len(table):,} are shown."
    paragraphs = [". ".join([*event_phrase(fit), *fit_lines(fit)]) + "."]
    if any(each.is_average for each in study.findings):
        paragraphs.append(
            "A variable that is in a power or an interaction has no one coefficient that "
            "describes it: see question 4."
        )
    grid = coefficient_grid(fit, table.head(_MOST_COEFFICIENTS))
    return Answer("", paragraphs=paragraphs, tables=[Table("", grid, caption)])
