"""The checks as a table of findings and remedies, and as a printed page."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from betahat.analyse.checks.result import MINOR, NOT_CHECKED, NOT_DETECTED, PROBLEM, Result
from betahat.errors import counted, listed
from betahat.estimate.fit import Fit
from betahat.present.checks import errors, shape, single_rows
from betahat.present.checks.phrases import REASONS, About, Words
from betahat.present.grid import Column, Grid
from betahat.present.numbers import number, p_value
from betahat.present.page import Page
from betahat.present.summary import errors_phrase, rows_phrase, title

_VERDICTS = (PROBLEM, MINOR, NOT_DETECTED, NOT_CHECKED)


class _Kind(NamedTuple):
    title: str
    measure: str
    words: Callable[[About, Any, str], Words]


# The gravest first: a wrong shape spoils every estimate, wrong errors only their precision.
_KINDS = {
    "nonlinearity": _Kind("Non-linearity", "RESET", shape.nonlinearity),
    "link": _Kind("Link function", "score χ²", shape.link_function),
    "leverage": _Kind("Leverage and influence", "highest leverage", single_rows.leverage),
    "correlated_errors": _Kind("Correlated errors", "Durbin–Watson", errors.correlation),
    "overdispersion": _Kind("Overdispersion", "dispersion", errors.overdispersion),
    "collinearity": _Kind("Collinearity", "highest VIF", shape.collinearity),
    "unequal_variance": _Kind("Unequal variance", "Breusch–Pagan", errors.unequal_variance),
    "calibration": _Kind("Calibration", "mean gap", shape.calibration),
    "outliers": _Kind("Outliers", "rows beyond 3", single_rows.outliers),
    "interval_coverage": _Kind("Interval coverage", "least coverage", errors.coverage),
    "binned_residuals": _Kind("Binned residuals", "share outside", shape.binned),
    "skew": _Kind("Skewed variables", "highest skewness", shape.skew),
}
TITLES = {check: kind.title for check, kind in _KINDS.items()}


class Row(NamedTuple):
    check: str
    statistic: float | None
    p_value: float | None
    verdict: str
    finding: str
    remedy: str | None


def worded(
    fit: Fit, results: Sequence[Result], labels: Mapping[str, str] | None = None
) -> list[Row]:
    """`labels` rename variables in findings. Remedies keep the names that a formula needs."""
    about = About(fit, results, labels or {})
    return [Row(r.check, r.statistic, r.p_value, r.verdict, *_words(about, r)) for r in results]


def _words(about: About, result: Result) -> Words:
    if isinstance(result.facts, str):
        return REASONS[result.facts], None
    finding, remedy = _KINDS[result.check].words(about, result.facts, result.verdict)
    return finding, remedy if result.verdict in (PROBLEM, MINOR) else None


def by_gravity(rows: Sequence[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: (_VERDICTS.index(row.verdict), [*TITLES].index(row.check)))


def checks_page(fit: Fit, rows: Sequence[Row]) -> Page:
    grid = Grid(
        [
            Column("check", [TITLES[row.check] for row in rows], numeric=False),
            Column("verdict", [row.verdict for row in rows], numeric=False),
            Column("measure", [_measure(row) for row in rows], numeric=False),
            Column("value", [_statistic(row) for row in rows]),
            Column("p", [p_value(row.p_value) for row in rows]),
        ]
    )
    paragraphs = [_paragraph(row) for row in by_gravity(rows) if row.verdict in (PROBLEM, MINOR)]
    unchecked = [row for row in rows if row.verdict == NOT_CHECKED]
    for reason in dict.fromkeys(row.finding for row in unchecked):
        titles = listed(TITLES[row.check] for row in unchecked if row.finding == reason)
        paragraphs.append([f"{titles} ({NOT_CHECKED}). {reason}"])
    problems = sum(row.verdict == PROBLEM for row in rows)
    count = f"{counted(problems, 'problem')} found" if problems else "No problem detected"
    if unchecked:
        count += f"; {len(unchecked)} of the {len(rows)} checks could not be made"
    subtitle = [
        f"{rows_phrase(fit)}; {errors_phrase(fit)}",
        f"{count}. Verdicts go by how much a fault matters, not by its p-value.",
    ]
    notes = [f"Note: {note.text}" for note in fit.all_notes]
    return Page(f"Checks. {title(fit)}", subtitle, [grid, *paragraphs, notes])


def _paragraph(row: Row) -> list[str]:
    finding = f"{TITLES[row.check]} ({row.verdict}). {row.finding}"
    return [finding, f"Remedy: {row.remedy}"] if row.remedy else [finding]


def _measure(row: Row) -> str:
    return "" if row.statistic is None else _KINDS[row.check].measure


def _statistic(row: Row) -> str:
    is_count = row.check == "outliers" and row.statistic is not None
    return f"{row.statistic:,.0f}" if is_count else number(row.statistic)
