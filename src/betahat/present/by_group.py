"""What a fit by group prints: every estimate for a few groups, their spread for many."""

from collections.abc import Sequence

import polars as pl

from betahat.analyse.by_group import GroupTables, coefficient_table, spread_of_estimates
from betahat.data.columns import level_text
from betahat.errors import Note, counted, listed
from betahat.estimate.spec import KINDS, Spec
from betahat.present.grid import Grid
from betahat.present.page import Page

_MOST_ROWS = 60
_MOST_NOTES = 5


def groups_summary(
    spec: Spec, tables: GroupTables, keys: pl.DataFrame, notes: Sequence[Note], level: float
) -> Page:
    errors = (
        f"errors clustered by {listed(spec.roles.cluster)}"
        if spec.roles.cluster
        else f"{spec.se} errors"
    )
    facts = [
        f"One fit for each of {counted(len(keys), 'group')} of {listed(keys.columns)}",
        f"{counted(float(tables.fits['n'].sum()), 'observation')} used; {errors}",
    ]
    if len(tables.terms) <= _MOST_ROWS:
        shown = [Grid.of(coefficient_table(tables, keys, level).drop("note"))]
    else:
        shown = [Grid.of(spread_of_estimates(tables))]
        facts.append("The estimates' spread over groups; coefficients() has each, with its error.")
    noted = tables.fits.drop_nulls("note").head(_MOST_NOTES).select("group", "note").rows()
    lines = [f"Note: {note.text}" for note in notes]
    lines += [f"{', '.join(map(level_text, keys.row(group)))}: {text}" for group, text in noted]
    return Page(f"{KINDS[spec.kind].title}: {spec.formula.text}", facts, [*shown, lines])
