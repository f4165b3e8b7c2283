"""A table of effects, with what its numbers mean."""

import re

import polars as pl

from betahat.estimate.fit import Fit
from betahat.formula.syntax import label
from betahat.present.grid import Grid
from betahat.present.page import Page
from betahat.present.summary import errors_phrase, event_phrase, inference_columns, title


def effects_page(fit: Fit, table: pl.DataFrame, scale: str, level: float) -> Page:
    scaled = fit.design.scale if scale == "response" and fit.smearing else None
    outcome = label(scaled.natural if scaled else fit.spec.formula.outcome)
    if scale == "model":
        subject = "the linear index"
    else:
        subject = (
            "the probability of the event (0.01 is one point)"
            if fit.design.event
            else f"mean {outcome}"
        )
    relative = f"typical {outcome}" if scaled and scaled.log_unit else subject.partition(" (")[0]
    meanings = {
        "slope": f"the change in {subject} per unit of the variable",
        "difference": f"the difference in {subject}",
        "percent": f"the percentage difference in {relative} (per unit, for a slope)",
        "elasticity": f"the percentage change in {relative} per 1% of the variable",
    }
    key = [f"{kind}: {meanings[kind]}." for kind in table["kind"].unique(maintain_order=True)]
    leading = table.columns[: table.columns.index("estimate")]
    leading += ["kind"] * (len(key) > 1)
    columns = [*Grid.of(table[leading]).columns, *inference_columns(fit, table, level)]
    profiles = table["profile"].unique(maintain_order=True).to_list()
    where = "".join(profiles[:1])
    if len(profiles) > 1:
        where = re.sub(
            r" [\d,]+ row.*",
            " the rows used, for each group or value shown",
            where,
            flags=re.DOTALL,
        )
    return Page(
        title(fit),
        [*event_phrase(fit), f"Effects: {where}; {errors_phrase(fit)}"],
        [Grid(columns), key],
    )
