"""The data, the checks, the coefficients, and how to reproduce the page."""

from pathlib import Path
from typing import Any

import numpy as np

from betahat.analyse.checks.result import MINOR, NOT_CHECKED, NOT_DETECTED, PROBLEM
from betahat.analyse.coefficients import coefficients as coefficient_table
from betahat.analyse.questions.overview import Spread
from betahat.design.levels import Levels, level_text
from betahat.errors import counted, listed
from betahat.estimate.fit import Fit
from betahat.estimate.spec import KINDS
from betahat.present.checks import TITLES, by_gravity
from betahat.present.explain.vocabulary import Vocabulary, alike, file_labels, share
from betahat.present.grid import Column, Grid
from betahat.present.numbers import ABSENT
from betahat.present.report.blocks import Answer, Item, Table
from betahat.present.report.shape import TONES
from betahat.present.report.study import Study
from betahat.present.summary import coefficient_grid, errors_phrase, event_phrase, fit_lines

_MOST_LEVELS_NAMED = 20
_MOST_COEFFICIENTS = 300


def source_name(fit: Fit) -> str | None:
    origin = fit.sample.rows.table.origin
    return None if origin is None else Path(origin).name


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
    paragraphs += [f"Rows are weighted by {roles.weights}."] * bool(roles.weights)
    paragraphs += [
        f"By {roles.freq}, the rows stand for {counted(counts.size, 'observation')}."
    ] * bool(roles.freq)
    numbers = {name: each for name, each in study.variables.items() if isinstance(each, Spread)}
    factors = {name: each for name, each in study.variables.items() if isinstance(each, Levels)}
    tables = [Table("", _number_grid(words, numbers))] if numbers else []
    tables += [Table("", _factor_grid(words, factors))] if factors else []
    return Answer(verdict, paragraphs=paragraphs, tables=tables)


def _described(words: Vocabulary, name: str) -> str:
    extras = ", ".join(filter(None, [name in words.labels and name, words.units.get(name)]))
    return words.name(name) + f" ({extras})" * bool(extras)


def _number_grid(words: Vocabulary, numbers: dict[str, Spread]) -> Grid:
    def cells(name: str, each: Spread) -> list[str]:
        moments, extent = each.moments, each.extent
        places = (moments.mean, extent.low, each.quartiles[1], extent.high)
        mean, *rest = words.aligned(name, places, moments.sd)
        return [mean, *alike([moments.sd], moments.sd), *rest]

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
    rows = by_gravity(study.checks)
    tally = {
        verdict: sum(row.verdict == verdict for row in rows)
        for verdict in (MINOR, NOT_DETECTED, NOT_CHECKED)
    }
    problems = sum(row.verdict == PROBLEM for row in rows)
    first = counted(problems, "problem") if problems else "No problem detected"
    rest = ", ".join(f"{count} {verdict}" for verdict, count in tally.items() if count)
    items = [
        Item(TITLES[row.check], row.verdict, TONES[row.verdict], row.finding, row.remedy)
        for row in rows
    ]
    spec = study.fit.spec
    kinds = (
        ["qq", "spread"] * (spec.kind == "ols") + ["leverage"] + ["time"] * bool(spec.roles.time)
    )
    text = (
        "Verdicts go by how much a fault would change the estimates, errors or intervals, not by "
        "its p-value: with enough rows, every test rejects."
    )
    figures = [figure for kind in kinds for figure in study.charts(kind)]
    return Answer(
        f"{first}{f'; {rest}' * bool(rest)}.", paragraphs=[text], figures=figures, items=items
    )


def coefficients(study: Study) -> Answer:
    fit = study.fit
    table = coefficient_table(fit)
    rest = f" The first {_MOST_COEFFICIENTS} of {len(table):,} are shown." * (
        len(table) > _MOST_COEFFICIENTS
    )
    paragraphs = [". ".join([*event_phrase(fit), *fit_lines(fit)]) + "."]
    if any(each.is_average for each in study.findings):
        paragraphs.append(
            "A variable that is in a power or an interaction has no one coefficient that "
            "describes it: see question 4."
        )
    grid = coefficient_grid(fit, table.head(_MOST_COEFFICIENTS))
    return Answer(
        "", paragraphs=paragraphs, tables=[Table("", grid, f"With {errors_phrase(fit)}.{rest}")]
    )


def script(words: Vocabulary, title: str | None) -> str:
    """Python that writes this page again, run beside the data."""
    fit = words.fit
    spec, roles, source = fit.spec, fit.spec.roles, source_name(fit)
    options: dict[str, Any] = {
        "weights": roles.weights,
        "freq": roles.freq,
        "se": spec.se
        if spec.se != "clustered" and spec.se != KINDS[spec.kind].default_se
        else None,
        "cluster": roles.cluster[0] if len(roles.cluster) == 1 else list(roles.cluster) or None,
        "time": roles.time,
        "lags": spec.lags,
        "event": spec.event,
        "firth": spec.firth or None,
        "cre": spec.cre,
    }
    described = file_labels(fit)
    labels = {name: text for name, text in words.labels.items() if described.get(name) != text}
    wording = {"labels": labels or None, "units": dict(words.units) or None, "title": title}
    fitting = _call(
        f"model = bh.{spec.kind}",
        [_literal(spec.formula.text), _literal(source) if source else "data"],
        options,
    )
    lines = ["import betahat as bh", ""]
    lines += ["# data is the table that the model was fitted to."] * (source is None)
    lines += [
        "# A search chose these terms. Fitted directly, they get tests that are too kind."
    ] * fit.selected
    return "\n".join([*lines, fitting, _call("model.report", ['"report.html"'], wording)])


def _literal(value: Any) -> str:
    text = repr(value)
    return text if '"' in text or "\\" in text else text.replace("'", '"')


def _call(start: str, arguments: list[str], options: dict[str, Any]) -> str:
    given = arguments + [
        f"{name}={_literal(value)}" for name, value in options.items() if value is not None
    ]
    short_form = f"{start}({', '.join(given)})"
    return (
        short_form
        if len(short_form) <= 80
        else "\n    ".join([f"{start}(", *(f"{each}," for each in given)]) + "\n)"
    )
