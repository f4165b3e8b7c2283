"""The summary that a fitted model prints."""

import math
from typing import Any

import polars as pl

from betahat.analyse.coefficients import coefficients, overall_test, stats
from betahat.errors import counted, listed
from betahat.estimate.absorbed.fit import AbsorbedFit
from betahat.estimate.fit import Fit
from betahat.estimate.group_means import GroupMeansDesign
from betahat.estimate.spec import KINDS
from betahat.formula.syntax import label
from betahat.present.grid import Column, Grid
from betahat.present.numbers import number, p_phrase, p_value
from betahat.present.page import Page

_LONGEST_FORMULA = 300


def summary(fit: Fit, level: float = 0.95, exponentiate: bool = False) -> Page:
    facts = [rows_phrase(fit), *_weights_phrase(fit), errors_phrase(fit)]
    grid = coefficient_grid(fit, coefficients(fit, level, exponentiate), level, exponentiate)
    notes = [f"Note: {note.text}" for note in fit.all_notes]
    return Page(
        title(fit),
        [*event_phrase(fit), *_groups_phrase(fit), "; ".join(facts)],
        [grid, fit_lines(fit), notes],
    )


def model_name(fit: Fit) -> str:
    if fit.spec.firth:
        return "Firth's penalised logit"
    if fit.spec.kind == "ols" and fit.spec.roles.weights:
        return "Weighted least squares"
    return KINDS[fit.spec.kind].title


def title(fit: Fit) -> str:
    formula = fit.spec.formula.text
    if len(formula) > _LONGEST_FORMULA:
        formula = f"{formula[:_LONGEST_FORMULA]}…"
    return f"{model_name(fit)}: {formula}"


def event_phrase(fit: Fit) -> list[str]:
    if (event := fit.design.event) is None:
        return []
    return [f"Event: {label(fit.spec.formula.outcome)} = {event.name} (against {event.other})"]


def _groups_phrase(fit: Fit) -> list[str]:
    if isinstance(fit.design, GroupMeansDesign):
        grouping = fit.design.grouping
        groups = counted(len(grouping), "group")
        return [f"Correlated random effects: means added for {groups} of {grouping.label}"]
    if not isinstance(fit, AbsorbedFit):
        return []
    sizes = {grouping.names: len(grouping) for grouping in fit.absorption.groupings.each}
    verb, noun = ("Within", "group") if fit.spec.kind == "clogit" else ("Absorbed", "level")
    terms = fit.spec.formula.absorbed
    effects = listed(f"{term.label} ({counted(sizes[term.names], noun)})" for term in terms)
    return [f"{verb}: {effects}"]


def rows_phrase(fit: Fit) -> str:
    dropped = fit.counts.read - fit.counts.used
    count = f"{dropped:,}" if dropped else "none"
    return f"{counted(fit.counts.used, 'row')} used, {count} dropped"


def _weights_phrase(fit: Fit) -> list[str]:
    roles, phrases = fit.spec.roles, []
    if roles.weights:
        phrases.append(f"weighted by {roles.weights}")
    if roles.freq:
        phrases.append(f"{counted(fit.counts.size, 'observation')} by {roles.freq}")
    return phrases


def errors_phrase(fit: Fit) -> str:
    se, errors = fit.spec.se, fit.errors
    if se == "clustered":
        sizes = zip(fit.spec.roles.cluster, errors.clusters, strict=True)
        return "errors clustered by " + listed(f"{name} ({size:,})" for name, size in sizes)
    if se == "HAC":
        return f"Newey–West errors with {counted(errors.lags or 0, 'lag')}"
    return "classical errors" if se == "classical" else f"robust errors ({se})"


def coefficient_grid(
    fit: Fit, table: pl.DataFrame, level: float = 0.95, exponentiate: bool = False
) -> Grid:
    ratio = "rate ratio" if fit.spec.kind == "poisson" else "odds ratio"
    columns = inference_columns(fit, table, level, ratio if exponentiate else "estimate")
    return Grid([Column("term", table["term"].to_list(), numeric=False), *columns])


def inference_columns(
    fit: Fit, table: pl.DataFrame, level: float, estimate: str = "estimate"
) -> list[Column]:
    titles = {
        "estimate": estimate,
        "std_error": "std. error",
        "statistic": "z" if math.isinf(fit.errors.df) else "t",
        "p_value": "p",
        "conf_low": f"{level * 100:g}% low",
        "conf_high": "high",
    }
    writers: dict[str, Any] = {"p_value": p_value, "statistic": _statistic}
    return [
        Column(text, list(map(writers.get(name, number), table[name])))
        for name, text in titles.items()
    ]


def _statistic(value: float | None) -> str:
    return number(value) if value is None or abs(value) > 1e4 else f"{value:.2f}"


def fit_lines(fit: Fit) -> list[str]:
    found, test = stats(fit), overall_test(fit)
    if fit.spec.is_least_squares:
        uncentred = "" if fit.design.formula.intercept else " (about zero)"
        first = f"R² {number(found['r2'])}{uncentred}, adjusted {number(found['adj_r2'])}"
        first += f", within {number(found['within_r2'])}" if "within_r2" in found else ""
        first += f"; residual standard error {number(found['rse'])} on {found['df_resid']:,} df"
        df = f"{test.df:,} and {fit.errors.df:,.0f}"
    else:
        first = (
            f"McFadden's pseudo R² {number(found['pseudo_r2'])}; log-likelihood "
            f"{number(found['loglik'], 5)}"
        )
        df = f"{test.df:,}"
    second = f"AIC {number(found['aic'])}, BIC {number(found['bic'])}"
    if test.statistic is not None:
        chance = "" if test.p_value is None else f", {p_phrase(test.p_value)}"
        second = (
            f"{test.test[0].upper()}{test.test[1:]} {number(test.statistic)} on {df} df{chance}; "
            f"{second}"
        )
    return [first, second]
