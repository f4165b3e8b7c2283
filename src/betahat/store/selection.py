"""The search behind a selected model, in the saved format."""

from dataclasses import asdict, replace
from typing import Any

from betahat.analyse.selection.search import CRITERIA, METHODS, Search
from betahat.design.folds import Plan
from betahat.estimate.spec import SE_KINDS, Spec
from betahat.store import designs
from betahat.store.record import Damaged, Record

_PLAN = ("folds", "group", "time", "seed")


def encode_search(search: Search) -> dict[str, Any]:
    spec = search.spec
    return {
        "candidates": spec.formula.text,
        "roles": asdict(spec.roles),
        "se": spec.se,
        "lags": spec.lags,
        "method": search.method,
        "criterion": search.criterion,
        "keep": search.keep,
        "enter": search.enter,
        "leave": search.leave,
        "folds": {key: getattr(search.plan, key) for key in _PLAN} if search.plan else None,
    }


def decode_search(saved: Record, chosen: Spec) -> Search:
    """The search keeps its own errors, since `with_se` may have changed the chosen model's."""
    spec = replace(
        chosen,
        formula=designs.decode_formula(saved.text("candidates")),
        roles=designs.decode_roles(saved.record("roles")),
        se=saved.choice("se", (*SE_KINDS, "clustered")),
        lags=saved.optional("lags", saved.count),
    )
    method, criterion = saved.choice("method", METHODS), saved.choice("criterion", CRITERIA)
    search = Search(
        spec,
        method,
        criterion,
        tuple(saved.items("keep", int)),
        saved.number("enter", 1e-300),
        saved.number("leave", 1e-300),
        _plan(saved.record("folds")) if criterion == "cv" else None,
    )
    terms = spec.formula.terms
    has_chosen = all(term in terms for term in chosen.formula.terms)
    has_kept = all(0 <= place < len(terms) for place in search.keep)
    if not (has_chosen and has_kept) or (method, criterion) == ("exhaustive", "p"):
        raise Damaged("its search could not have chosen its terms")
    return search


def _plan(saved: Record) -> Plan:
    group, time = (saved.optional(key, saved.text) for key in ("group", "time"))
    return Plan(int(saved.number("folds", 2)), group, time, saved.count("seed"))
