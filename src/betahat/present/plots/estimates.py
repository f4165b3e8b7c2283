"""Coefficients and effects as dots with intervals."""

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from betahat.analyse.changes import Variable
from betahat.analyse.coefficients import coefficients
from betahat.analyse.effects import effects
from betahat.analyse.pictures.points import drawn
from betahat.analyse.pictures.views import as_list
from betahat.arrays import Floats
from betahat.data.batch import Batch
from betahat.data.columns import level_text
from betahat.errors import BetahatError, check_count, suggestion
from betahat.estimate.fit import Fit
from betahat.formula.syntax import is_call
from betahat.present.plots.canvas import Panel
from betahat.present.plots.charts import Interval, intervals
from betahat.present.plots.marks import Names

_BOUNDS = ("estimate", "conf_low", "conf_high")
_MOST_SERIES = 6


def coefficients_plot(
    fit: Fit, names: Names, *, terms: Any = None, most: int = 30, level: float = 0.95,
    exponentiate: bool = False,
) -> list[Panel]:  # fmt: skip
    table = coefficients(fit, level, exponentiate)[_columns(fit, terms)]
    table, omitted = _clearest(table, ["term"], most, "coefficients")
    rows = [
        Interval(_term(names, row["term"]), *(row[n] for n in _BOUNDS)) for row in table.to_dicts()
    ]
    ratio = "Rate ratio" if fit.spec.kind == "poisson" else "Odds ratio"
    panel = intervals(
        rows,
        title=f"Coefficients for {names.natural(False)}",
        x_label=ratio if exponentiate else "Estimate, per unit of each term",
        note=f"{_interval_note(fit, level, int(exponentiate))} {omitted}",
        reference=float(exponentiate),
        log_x=exponentiate,
    )
    return [panel]


def _columns(fit: Fit, terms: Any) -> list[int]:
    """By a coefficient's, a term's or a variable's name. The intercept only if asked, or alone."""
    design = fit.design
    if terms is None:
        return list(range(int(design.has_intercept), design.width)) or list(range(design.width))
    known: dict[str, list[int]] = {}
    for term in design.terms:
        for name in term.term.names:
            known.setdefault(name, []).extend(term.columns)
    known |= {term.term.label: list(term.columns) for term in design.terms}
    known |= {name: [i] for i, name in enumerate(design.names)}
    chosen: list[int] = []
    for name in map(str, as_list(terms)):
        if name not in known:
            raise BetahatError(
                f"terms names {name!r}, which the model lacks. {suggestion(name, known)}"
            )
        chosen += known[name]
    return list(dict.fromkeys(chosen))


def _term(names: Names, term: str) -> str:
    """A coefficient's name with each column's label in it."""
    if term in names.labels or not names.labels:
        return names(term)
    known = "|".join(map(re.escape, sorted(names.labels, key=len, reverse=True)))
    return re.sub(rf"(?<![\w\[])`?({known})`?(?![\w\](])", lambda found: names(found[1]), term)


def _clearest(
    table: pl.DataFrame, keys: list[str], most: int, noun: str
) -> tuple[pl.DataFrame, str]:
    """In their own order, the `most` lines that stand furthest from zero for their errors."""
    check_count("most", most, 1)
    if table.is_empty():
        raise BetahatError(f"There are no {noun} to draw.")
    lines = table.group_by(keys, maintain_order=True).agg(pl.col("statistic").abs().max())
    if len(lines) <= most:
        return table, ""
    kept = lines.sort("statistic", descending=True, nulls_last=True, maintain_order=True).head(most)
    note = f"The {most} of {len(lines):,} {noun} that are largest for their errors."
    return table.join(kept, keys, "semi", nulls_equal=True, maintain_order="left"), note


def _interval_note(fit: Fit, level: float, nothing: int = 0) -> str:
    caution = " They take no account of the search for these terms." if fit.selected else ""
    return f"{level * 100:g}% intervals; hollow where one holds {nothing}.{caution}"


def effects_plot(
    fit: Fit, names: Names, *, variables: Any = None, at: Any = None, by: Any = None,
    change: Any = None, measure: str | None = None, scale: str | None = None,
    per_unit: bool = False, most: int = 30, level: float = 0.95,
) -> list[Panel]:  # fmt: skip
    """`measure` is what `effects` calls `kind`."""
    scale = scale or ("model" if fit.spec.kind == "clogit" else "response")
    shown = None if per_unit or measure == "elasticity" else drawn(fit.sample.rows, fit.counts.used)
    if shown is not None and change is None:
        variables = fit.design.formula.variables if variables is None else variables
        change = _relative_steps(fit, as_list(variables), shown)
    table = effects(fit, variables, at, by, change, measure, scale, level)
    groups = table.columns[: table.columns.index("variable")]
    as_series = len(groups) > 0 and table.n_unique(groups) <= _MOST_SERIES
    keys = ["variable", "contrast", *([] if as_series else groups)]
    table, omitted = _clearest(table, keys, most, "effects")
    unit, times = _unit(fit, names, set(table["kind"]), scale)
    rows = []
    for row in table.to_dicts():
        name, bounds = _line(names, row, shown)
        group = ", ".join(f"{names(column)} = {level_text(row[column])}" for column in groups)
        if groups and not as_series:
            name += f" ({group})"
        estimate, low, high = times * bounds
        rows.append(Interval(name, estimate, low, high, group if as_series else ""))
    where = "At the means of the variables." if isinstance(at, str) else "Averaged over the rows."
    note = f"{where} {_interval_note(fit, level)} {omitted}"
    return [intervals(rows, title="What goes with each variable", x_label=unit, note=note)]


def _round_step(spread: float) -> float:
    """1, 2 or 5 times a power of ten, near the spread."""
    steps = 10.0 ** math.floor(math.log10(spread or 1)) * np.array([1, 2, 5, 10])
    return float(steps[np.abs(np.log(steps / (spread or 1))).argmin()])


def _relative_steps(fit: Fit, variables: list[Any], shown: Batch) -> dict[str, str]:
    """A step in percent for each variable that enters only by its log."""
    steps = {}
    for variable in (Variable.named(fit.design, name, "variables") for name in variables):
        name = variable.name
        is_logged = all(is_call(part, "log", "log2", "log10") for part in variable.parts)
        if is_logged and fit.design.extents[name].low > 0:
            spread = min(float(np.log(shown.numbers[name]).std()), 0.7)
            steps[name] = f"{_round_step(100 * math.expm1(spread)):g}%"
    return steps


def _line(names: Names, row: Mapping[str, Any], shown: Batch | None) -> tuple[str, Floats]:
    """Slopes are in each variable's own units, so they are drawn for a typical step."""
    name, bounds = names(row["variable"]), np.array([row[n] for n in _BOUNDS], float)
    if row["contrast"] != "slope":
        return f"{name}{' ' if row['contrast'][0] in '+-' else ': '}{row['contrast']}", bounds
    if shown is None:
        return name, bounds
    values = shown.numbers[row["variable"]]
    least = 1.0 if (values % 1 == 0).all() else 0.0  # Whole numbers move by whole steps.
    step = _round_step(max(float(values.std()), least))
    name += ", per unit" if step == 1 else f", per {step:,.12g}"
    if row["kind"] == "percent":
        return name, 100 * ((1 + bounds / 100) ** step - 1)
    return name, bounds * step


def _unit(fit: Fit, names: Names, kinds: set[str], scale: str) -> tuple[str, float]:
    """The axis label, and what the table's numbers are multiplied by to suit it."""
    outcome = names.natural(bool(fit.smearing))
    if scale == "model":
        index = {"ols": names.outcome, "logit": "log-odds", "clogit": "log-odds"}
        return f"Difference in {index.get(fit.spec.kind, 'the linear index')}", 1
    if kinds <= {"percent", "elasticity"}:
        per = " (slopes: per 1%)" if "elasticity" in kinds else ""
        typical = "typical " if fit.smearing and fit.smearing.scale.log_unit else ""
        subject = f"the probability of {outcome}" if fit.design.event else f"{typical}{outcome}"
        return f"Difference in {subject}, %{per}", 1
    if fit.design.event:
        return f"Probability of {outcome}, difference in points", 100
    return f"Difference in {outcome}", 1
