"""A table of effects, with what its numbers mean."""

import re

import polars as pl

from betahat.estimate.fit import Fit
from betahat.formula.syntax import label
from betahat.present.grid import Grid
from betahat.present.page import Page
from betahat.present.summary import errors_phrase, event_phrase, inference_columns, title


def effects_page(fit: Fit, table: pl.DataFrame, scale: str, level: float) -> Page:
    meanings = _meanings(fit, scale)
    key = [f"{kind}: {meanings[kind]}." for kind in table["kind"].unique(maintain_order=True)]
    leading = table.columns[: table.columns.index("estimate")]
    if len(key) > 1:
        leading.append("kind")
    columns = [*Grid.of(table[leading]).columns, *inference_columns(fit, table, level)]
    heading = f"Effects: {_where(table['profile'])}; {errors_phrase(fit)}"
    return Page(title(fit), [*event_phrase(fit), heading], [Grid(columns), key])


def _where(profiles: pl.Series) -> str:
    if profiles.is_empty():
        return "none, as the model has no variables"
    if profiles.n_unique() == 1:
        return str(profiles[0])
    rest = " the rows used, for each group or value shown"
    return re.sub(r" [\d,]+ row.*", rest, profiles[0], flags=re.DOTALL)


def _meanings(fit: Fit, scale: str) -> dict[str, str]:
    """What each kind of row measures."""
    scaled = fit.smearing.scale if fit.smearing else None
    outcome = label(scaled.natural if scaled else fit.spec.formula.outcome)
    subject = relative = f"mean {outcome}"
    if scale == "model":
        subject = "the linear index"
    elif fit.design.event:
        relative = "the probability of the event"
        subject = f"{relative} (0.01 is one point)"
    elif scaled and scaled.log_unit:
        relative = (
            f"typical ({outcome} + {scaled.added:g})" if scaled.added else f"typical {outcome}"
        )
    return {
        "slope": f"the change in {subject} per unit of the variable",
        "difference": f"the difference in {subject}",
        "percent": f"the percentage difference in {relative} (per unit, for a slope)",
        "elasticity": f"the percentage change in {relative} per 1% of the variable",
    }
