"""The path of a search, printed and drawn."""

from typing import TYPE_CHECKING

import polars as pl

from betahat.analyse.selection.search import Search
from betahat.analyse.selection.validation import PathErrors
from betahat.errors import Note, counted, listed
from betahat.estimate.fit import Fit
from betahat.formula.syntax import label
from betahat.present.evaluation import clipped, noted, plan_phrase
from betahat.present.grid import Column, Grid
from betahat.present.numbers import number, p_value
from betahat.present.page import Page
from betahat.present.summary import event_phrase, model_name, rows_phrase, title

if TYPE_CHECKING:
    from betahat.present.plots.canvas import Panel

_MOST_ROWS = 61
_LONGEST_CHANGE = 36
_TITLES = {
    "rss": "RSS",
    "aic": "AIC",
    "bic": "BIC",
    "cp": "Cp",
    "adj_r2": "adj. R²",
    "p_value": "p",
}
_CRITERIA = {**_TITLES, "adj_r2": "adjusted R²", "cv": "cross-validation", "p": "p-values"}


def heading(search: Search) -> str:
    return f"{search.method.capitalize()} selection by {_CRITERIA[search.criterion]}"


def selected_note(search: Search) -> Note:
    text = (
        f"A search on these rows chose the terms ({search.method}, by "
        f"{_CRITERIA[search.criterion]}), so there are no p-values: they would be too small. The "
        "intervals are too narrow and the fit flatters; bh.evaluate repeats the search in each "
        "fold."
    )
    return Note("selected", text)


def assumption_notes(search: Search) -> list[Note]:
    """The user's errors allow for things that a penalised deviance does not."""
    if search.criterion in ("cv", "p"):
        return []
    spec = search.spec
    if spec.se in ("clustered", "HAC"):
        assumed = "that the rows are independent"
    elif spec.kind == "poisson" and spec.se != "classical":
        assumed = "that the outcome's variance equals its mean"
    else:
        return []
    text = (
        f"{_CRITERIA[search.criterion]} assumes {assumed}, and otherwise tends to keep too many "
        'terms. The criteria "cv" and "p" do not.'
    )
    return [Note("criterion_assumes", text)]


def selection_page(
    search: Search,
    table: pl.DataFrame,
    chosen: Fit,
    validation: PathErrors | None,
    notes: list[Note],
) -> Page:
    terms = search.spec.formula.terms
    facts = [
        f"{model_name(chosen)} for {label(search.spec.formula.outcome)}",
        counted(len(terms), "candidate term"),
        rows_phrase(chosen),
    ]
    if search.keep:
        facts.append(f"{listed(terms[place].label for place in search.keep)} kept throughout")
    first = max(min(_chosen_row(table) - _MOST_ROWS // 2, len(table) - _MOST_ROWS), 0)
    shown = table.slice(first, _MOST_ROWS)
    result = [f"* Chosen, with {counted(len(chosen.spec.formula.terms), 'term')}. {title(chosen)}"]
    if hidden := len(table) - len(shown):
        result.insert(0, f"{hidden:,} more rows are in .table.")
    return Page(
        heading(search),
        [*event_phrase(chosen), "; ".join(facts), *_rule(search, validation)],
        [_grid(search, shown), result, noted(notes)],
    )


def _rule(search: Search, validation: PathErrors | None) -> list[str]:
    if validation:
        return [f"The search is repeated in {plan_phrase(validation.plan, validation.folds)}."]
    if search.criterion != "p":
        return []
    enters, leaves = f"enters below p = {search.enter:g}", f"leaves above p = {search.leave:g}"
    rule = {"forward": enters, "backward": leaves, "mixed": f"{enters} and {leaves}"}[search.method]
    return [f"A term {rule}. These p-values only steer the search."]


def _chosen_row(table: pl.DataFrame) -> int:
    return table["chosen"].to_list().index(True)


def _title(search: Search, name: str) -> str:
    if name != "cv":
        return _TITLES.get(name, name)
    if search.spec.is_least_squares:
        return "CV RMSE"
    return "CV log loss" if search.spec.is_binary else "CV deviance"


def _changes(search: Search, table: pl.DataFrame) -> list[str]:
    smallest = "kept terms" if search.keep else "no terms"
    start = "all terms" if search.method == "backward" else smallest
    return [change or start for change in table["change"]]


def _grid(search: Search, table: pl.DataFrame) -> Grid:
    changes = _changes(search, table)
    if search.method != "exhaustive":  # Its terms can be read only from whole changes.
        changes = [clipped(text, _LONGEST_CHANGE) for text in changes]
    return Grid(
        [
            Column("", ["*" if chosen else "" for chosen in table["chosen"]], numeric=False),
            Column("size", list(map(str, table["size"]))),
            *(
                Column(_title(search, series.name), _cells(series))
                for series in table.select(pl.col(pl.Float64))
                if series.null_count() < len(series)
            ),
            Column("change", changes, numeric=False),
        ]
    )


def _cells(series: pl.Series) -> list[str]:
    """Criteria are read by their differences, so large ones keep a decimal."""
    if series.name in ("aic", "bic", "cp", "deviance"):
        return [number(value) if value is None else f"{value:,.2f}" for value in series]
    return list(map(p_value if series.name == "p_value" else number, series))


def path_panel(search: Search, table: pl.DataFrame) -> "Panel":
    from betahat.present.plots.charts import path

    name = "p_value" if search.criterion == "p" else search.criterion
    is_by_size = search.method == "exhaustive" or (search.method != "mixed" and len(table) > 20)
    return path(
        table["size"].to_numpy() if is_by_size else range(len(table)),
        table[name].to_numpy(),
        _chosen_row(table),
        title=heading(search),
        x_label="Terms in the model" if is_by_size else "Step",
        y_label=_title(search, name),
        steps=None if is_by_size else _changes(search, table),
    )
