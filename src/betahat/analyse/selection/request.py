"""Turns the arguments of `select` into a search, or says what is wrong with them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from betahat.analyse.selection.search import CRITERIA, METHODS, Search
from betahat.design.folds import Plan
from betahat.design.resolve import column
from betahat.errors import (
    BetahatError,
    FormulaError,
    Note,
    check_choice,
    check_count,
    check_share,
    suggestion,
)
from betahat.estimate.fit import Fit
from betahat.formula.parser import parse_formula
from betahat.formula.terms import expand, renamed

_CRITERION_OF = {
    "enter": "p",
    "leave": "p",
    "folds": "cv",
    "group": "cv",
    "time": "cv",
    "seed": "cv",
}


def requested(
    fit: Fit, method: str, criterion: str, keep: Any, options: Mapping[str, Any], notes: list[Note]
) -> Search:
    check_choice("method", method, METHODS)
    check_choice("criterion", criterion, CRITERIA)
    _check_model(fit, criterion)
    for name in options:
        if name not in _CRITERION_OF:
            raise BetahatError(f"select has no option {name!r}. {suggestion(name, _CRITERION_OF)}")
    given = {name: value for name, value in options.items() if value is not None}
    for name in given:
        if _CRITERION_OF[name] != criterion:
            raise BetahatError(f'{name} applies only to criterion="{_CRITERION_OF[name]}".')
    search = Search(fit.spec, method, criterion, _kept_places(fit, keep, notes))
    if criterion == "p":
        return _with_thresholds(search, given)
    return replace(search, plan=_plan(fit, given, notes)) if criterion == "cv" else search


def _check_model(fit: Fit, criterion: str) -> None:
    if fit.selected:
        raise BetahatError(
            "This model came out of a search, and validation could not repeat both. Select from "
            "the model with all the candidates."
        )
    if not fit.spec.formula.terms:
        raise BetahatError(
            "The model has no terms to choose among. Fit it with all the candidates."
        )
    if criterion in ("cp", "adj_r2") and not fit.spec.is_least_squares:
        raise BetahatError(
            f'{criterion} is for least squares. For {fit.spec.kind}, use "aic", "bic" or "p".'
        )
    if criterion == "cv" and fit.spec.kind == "clogit":
        raise BetahatError(
            'clogit gives no probabilities for held-out rows to be scored by. Use "aic", "bic" or '
            '"p".'
        )


def _kept_places(fit: Fit, keep: Any, notes: list[Note]) -> tuple[int, ...]:
    if keep is None:
        return ()
    names = [keep] if isinstance(keep, str) else keep
    if not isinstance(names, list | tuple | set) or not all(isinstance(n, str) for n in names):
        raise BetahatError(f"keep takes the name of a term, or a list of them, not {keep!r}.")
    return tuple(sorted({place for name in names for place in _places_of(name, fit, notes)}))


def _places_of(text: str, fit: Fit, notes: list[Note]) -> list[int]:
    """Terms by their label, or as a formula would spell them: `b:a`, `I(x^2)`, `a * b`."""
    terms = fit.spec.formula.terms
    labels = [term.label for term in terms]
    if text in labels:
        return [labels.index(text)]
    places = {frozenset(term.parts): place for place, term in enumerate(terms)}
    table = fit.sample.rows.table
    try:
        sides = parse_formula(f"{fit.spec.formula.outcome.text} ~ {text}")
        meant = expand(renamed(sides, lambda name: table.find(name, notes))).terms
    except BetahatError:
        meant = ()
    if not meant or any(frozenset(term.parts) not in places for term in meant):
        raise FormulaError(f"keep names {text!r}, which is not a term. {suggestion(text, labels)}")
    return [places[frozenset(term.parts)] for term in meant]


def _with_thresholds(search: Search, given: Mapping[str, Any]) -> Search:
    if search.method == "exhaustive":
        raise BetahatError(
            'p-values judge one step at a time. Use "forward", "backward" or "mixed" with them, or '
            'another criterion with "exhaustive".'
        )
    for name, value in given.items():
        check_share(name, value)
    if (idle := {"forward": "leave", "backward": "enter"}.get(search.method)) in given:
        raise BetahatError(
            f'No term can {idle} in a {search.method} search. Remove {idle}=, or use "mixed".'
        )
    enter = given.get("enter", min(search.enter, given.get("leave", 1)))
    leave = given.get("leave", max(search.leave, enter))
    if enter > leave:
        raise BetahatError(
            f"With enter={enter} above leave={leave}, a term could enter and leave for ever. Make "
            "leave at least as large."
        )
    return replace(search, enter=enter, leave=leave)


def _plan(fit: Fit, given: Mapping[str, Any], notes: list[Note]) -> Plan:
    table = fit.sample.rows.table
    by = {key: column(table, key, given[key], notes) for key in ("group", "time") if key in given}
    if len(by) > 1:
        raise BetahatError("Folds follow group or time, not both. Give one.")
    if by:
        plan = Plan(group=by.get("group"), time=by.get("time"))
    elif fit.spec.cre:
        plan = Plan(group=fit.spec.cre)
    else:
        plan = Plan.suiting(fit.design, fit.spec.roles)
    folds, seed = given.get("folds", plan.folds), given.get("seed", plan.seed)
    check_count("folds", folds, 2)
    check_count("seed", seed, 0)
    if "folds" in given and folds > fit.counts.size:
        raise BetahatError(
            f"folds={folds} is more than the {fit.counts.size:,.0f} rows. Use fewer."
        )
    if "seed" in given and plan.time:
        raise BetahatError(f"Folds that go forward in {plan.time} are not random. Remove seed=.")
    return replace(plan, folds=int(folds), seed=int(seed))
