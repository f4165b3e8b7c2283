"""The cells of a table of models, before any format."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import polars as pl

from betahat.analyse.coefficients import stats
from betahat.design.coding import Factor, Numeric
from betahat.design.types import column_behind
from betahat.errors import listed
from betahat.estimate.fit import Fit
from betahat.formula.syntax import Expression, label
from betahat.present.numbers import ABSENT, number, p_value
from betahat.present.summary import errors_phrase, model_name

STATISTICS = {
    "n": "Observations", "n_dropped": "Rows dropped", "r2": "R²", "adj_r2": "Adjusted R²",
    "within_r2": "Within R²", "pseudo_r2": "Pseudo R²", "rse": "Residual std. error",
    "f": "F", "f_p_value": "p of F", "lr": "Likelihood ratio", "lr_p_value": "p of LR test",
    "wald": "Wald chi-squared", "wald_p_value": "p of Wald test", "loglik": "Log-likelihood",
    "aic": "AIC", "bic": "BIC", "df_resid": "Residual df", "df_model": "Model df",
}  # fmt: skip
USUAL_STATISTICS = ("n", "r2", "adj_r2", "within_r2", "pseudo_r2")
BENEATH = {
    "std_error": "Standard errors in parentheses.",
    "statistic": "t or z statistics in parentheses.",
    "p_value": "p-values in parentheses.",
    "interval": "{level:g}% intervals in brackets.",
    "none": "",
}
_STARS = (0.05, 0.01, 0.001)


class Cell(NamedTuple):
    text: str
    stars: int = 0
    is_number: bool = False


class Row(NamedTuple):
    name: str
    cells: Sequence[Cell]


class Layout(NamedTuple):
    head: list[Row]
    body: list[Row]
    foot: list[Row]
    notes: list[str]


class Entry(NamedTuple):
    """One model's column."""

    title: str
    fit: Fit
    estimates: pl.DataFrame
    """From `coefficients` or `effects`."""
    measure: str | None = None
    """What the estimates are, unless plain coefficients."""


class _Estimate(NamedTuple):
    name: str
    spellings: set[str]
    numbers: dict[str, Any]


@dataclass(frozen=True)
class Style:
    labels: Mapping[str, str]
    terms: Sequence[str] | None
    statistics: Sequence[str]
    beneath: str
    digits: int | None
    stars: bool
    level: float

    def number(self, value: float | None) -> str:
        if value is None or self.digits is None or not abs(value) < 1e12:
            return number(value)
        comma = "," if abs(value) >= 1e4 else ""
        text = f"{value:{comma}.{self.digits}f}"
        return number(value, 1) if value and not text.strip("-0.") else text

    def name(self, node: Expression) -> str:
        if label(node) in self.labels or not self.labels.keys() & set(node.names):
            return self.labels.get(label(node), label(node))
        return node.renamed(lambda name: self.labels.get(name, name)).text.replace("`", "")


def spellings(entry: Entry) -> set[str]:
    """Every name by which `terms` and `labels` can mean a row."""
    style = Style({}, None, (), "none", None, False, 0.95)
    return {name for each in _estimates(entry, style).values() for name in each.spellings}


def layout(entries: Sequence[Entry], style: Style) -> Layout:
    head = [Row("", [Cell(entry.title) for entry in entries])]
    head.append(Row("", [Cell(_outcome(entry.fit, style)) for entry in entries]))
    notes = [BENEATH[style.beneath].format(level=style.level * 100)]
    foot = _absorbed_rows(entries, style) + _statistic_rows(entries, style)
    facts = {
        "Model": [model_name(entry.fit) for entry in entries],
        "Estimates": [entry.measure or "coefficients" for entry in entries],
        "Errors": [
            errors_phrase(entry.fit).replace("errors ", "", 1).removesuffix(" errors")
            for entry in entries
        ],
        "Weights": [" and ".join(entry.fit.spec.roles.weighting) or "none" for entry in entries],
    }
    for name, texts in facts.items():
        if len(set(texts)) > 1:
            foot.append(Row(name, list(map(Cell, texts))))
        elif texts[0] not in ("none", "coefficients"):
            notes.append(f"{name}: {texts[0]}.")
    if searched := [entry.title for entry in entries if entry.fit.selected]:
        notes.append(
            f"A search chose the terms of {', '.join(searched)}: errors are too small, and there "
            "are no tests."
        )
    notes += _coding_notes(entries, style)
    body = _body(entries, style)
    if any(cell.text == ABSENT for row in body for cell in row.cells):
        notes.append(f"{ABSENT} marks a term with no estimate.")
    if style.stars and len(searched) < len(entries):
        notes.append(
            ", ".join(f"{'*' * (i + 1)} p < {cut:g}" for i, cut in enumerate(_STARS)) + "."
        )
    return Layout(head, body, foot, list(filter(None, notes)))


def _coding_notes(entries: Sequence[Entry], style: Style) -> list[str]:
    """A factor that the models code differently has rows that look alike and are not."""
    codings: dict[str, dict[str, str]] = {}
    for entry in entries:
        if "term" not in entry.estimates.columns:  # An effect's row names its base.
            continue
        for piece in (piece for term in entry.fit.design.terms for piece in term.pieces):
            if isinstance(piece, Factor):
                name = column_behind(piece.part) or label(piece.part)
                codings.setdefault(name, {}).setdefault(entry.title, _coding(piece))
    return [
        f"{style.labels.get(name, name)} is coded "
        f"{listed(f'{coding} in {title}' for title, coding in by_model.items())}."
        for name, by_model in codings.items()
        if len(set(by_model.values())) > 1
    ]


def _coding(factor: Factor) -> str:
    if factor.omitted is None:
        return "with no base"
    return (
        "to sum to zero" if factor.sum_coded else f"against {factor.levels.texts[factor.omitted]}"
    )


def _outcome(fit: Fit, style: Style) -> str:
    name, event = style.name(fit.spec.formula.outcome), fit.design.event
    return f"{name} = {event.name}" if event else name


def _body(entries: Sequence[Entry], style: Style) -> list[Row]:
    columns = [_estimates(entry, style) for entry in entries]
    every: dict[Hashable, _Estimate] = {}
    for column in columns:
        every |= {key: each for key, each in column.items() if key not in every}
    keys = list(every)
    if style.terms is not None:
        keys = list(
            dict.fromkeys(
                key for name in style.terms for key in keys if name in every[key].spellings
            )
        )
    rows = []
    for key in keys:
        cells = [
            _cells(column[key].numbers, style) if key in column else (Cell(""), Cell(""))
            for column in columns
        ]
        rows.append(Row(every[key].name, [top for top, _ in cells]))
        if style.beneath != "none":
            rows.append(Row("", [below for _, below in cells]))
    return rows


def _cells(found: Mapping[str, Any], style: Style) -> tuple[Cell, Cell]:
    if found["estimate"] is None:
        return Cell(ABSENT), Cell("")
    chance = math.inf if found["p_value"] is None or not style.stars else found["p_value"]
    if style.beneath == "interval":
        below = f"[{style.number(found['conf_low'])}, {style.number(found['conf_high'])}]"
    else:
        write = p_value if style.beneath == "p_value" else style.number
        below = f"({write(found.get(style.beneath))})"
    top = Cell(style.number(found["estimate"]), sum(chance < cut for cut in _STARS), True)
    return top, Cell(below, is_number=True)


def _estimates(entry: Entry, style: Style) -> dict[Hashable, _Estimate]:
    """By a key that is the same for a:b and b:a."""
    rows = entry.estimates.to_dicts()
    if "term" not in entry.estimates.columns:
        leading = entry.estimates.columns[: entry.estimates.columns.index("variable")]
        return dict(_effect(row, leading, style) for row in rows)
    design = entry.fit.design
    described: list[tuple[Hashable, str, set[str]]] = []
    if design.has_intercept:
        described.append(("Intercept", "Intercept", set()))
    for term in design.terms:
        for pieces in product(*(_piece_names(piece, style) for piece in term.pieces[::-1])):
            plain, shown = zip(*pieces[::-1], strict=True)
            name = ":".join(plain) if plain == shown else " × ".join(shown)
            described.append((frozenset(plain), name, {term.term.label, *term.term.names}))
    described += [(name, name, set()) for name in design.names[len(described) :]]  # group means
    return {
        key: _Estimate(style.labels.get(row["term"], name), {row["term"], *others}, row)
        for (key, name, others), row in zip(described, rows, strict=True)
    }


def _piece_names(piece: Numeric | Factor, style: Style) -> list[tuple[str, str]]:
    """Each column's name, and the same with the user's labels."""
    column = column_behind(piece.part) if isinstance(piece, Factor) else None
    plain, shown = (
        (column, style.labels.get(column, column))
        if column
        else (label(piece.part), style.name(piece.part))
    )
    return [(name, shown + name.removeprefix(plain)) for name in piece.names]


def _effect(
    row: dict[str, Any], leading: Sequence[str], style: Style
) -> tuple[Hashable, _Estimate]:
    variable = row["variable"]
    where = [f"{style.labels.get(name, name)} = {row[name]}" for name in leading]
    details = ", ".join(where if row["contrast"] == "slope" else [row["contrast"], *where])
    name = style.labels.get(variable, variable)
    if details:
        name += f" ({details})"
    return (variable, details), _Estimate(name, {variable}, row)


def _absorbed_rows(entries: Sequence[Entry], style: Style) -> list[Row]:
    each = [entry.fit.spec.formula.absorbed for entry in entries]
    return [
        Row(
            f"{' × '.join(map(style.name, term.parts))} effects",
            [Cell("Yes" if term in own else "No") for own in each],
        )
        for term in dict.fromkeys(term for own in each for term in own)
    ]


def _statistic_rows(entries: Sequence[Entry], style: Style) -> list[Row]:
    found = [stats(entry.fit) for entry in entries]

    def cell(name: str, value: float | None) -> Cell:
        if value is None:
            return Cell("")
        write = p_value if name.endswith("p_value") else style.number
        return Cell(f"{value:,}" if isinstance(value, int) else write(value), is_number=True)

    rows = [
        Row(STATISTICS[name], [cell(name, each.get(name)) for each in found])
        for name in style.statistics
    ]
    return [row for row in rows if any(cell.text for cell in row.cells)]
