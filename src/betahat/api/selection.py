"""Choosing among a model's terms."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import polars as pl

from betahat.analyse.selection.request import requested
from betahat.analyse.selection.search import Search
from betahat.analyse.selection.significance import with_errors_of
from betahat.analyse.selection.table import path_table
from betahat.analyse.selection.validation import PathErrors
from betahat.api.common import Printable, warn
from betahat.api.model import Model
from betahat.errors import Note
from betahat.estimate.fit import Fit
from betahat.present import selection as words
from betahat.present.page import Page

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Notes on the rows hold for every candidate; these hold for the whole model only.
_ABOUT_THE_TERMS = (
    "collinear", "separation", "perfect_fit", "outside_unit_interval", "one_level",
)  # fmt: skip


class Selection(Printable):
    """The outcome of a search. Print it for the path."""

    model: Model
    """The chosen model. It has no p-values, and `bh.evaluate` selects it again in each fold."""
    terms: list[str]
    """Its terms, in the formula's order."""
    table: pl.DataFrame
    """A row for each model on the path."""
    notes: list[Note]

    def __init__(
        self, search: Search, chosen: Fit, table: pl.DataFrame, validation: PathErrors | None
    ) -> None:
        self._search, self._validation = search, validation
        self.model, self.table = Model(chosen, search), table
        self.terms = [term.label for term in chosen.spec.formula.terms]
        self.notes = [
            *(validation.notes if validation else words.assumption_notes(search)),
            *chosen.notes,
        ]

    def _page(self) -> Page:
        return words.selection_page(
            self._search, self.table, self.model._fit, self._validation, self.notes
        )

    def plot(self, *, ax: Axes | None = None) -> Figure:
        """The criterion along the path, with the chosen model marked."""
        from betahat.present.plots.canvas import figure

        return figure([words.path_panel(self._search, self.table)], ax)


def select(
    fit: Fit, method: str, criterion: str, keep: Any, options: Mapping[str, Any]
) -> Selection:
    notes = [note for note in fit.notes if note.code not in _ABOUT_THE_TERMS]
    search = requested(fit, method, criterion, keep, options, notes)
    found = search.run(fit)
    chosen = with_errors_of(fit.spec, found.fit())
    table = path_table(found, with_p_values=criterion == "p")
    fit.sample.rows.table.verify()
    warn([*chosen.notes, *(found.validation.notes if found.validation else ())])
    every = dict.fromkeys([*notes, *chosen.notes, words.selected_note(search)])
    return Selection(search, replace(chosen, notes=tuple(every)), table, found.validation)
