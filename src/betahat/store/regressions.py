"""Fitted regressions in the saved format."""

import math
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any

from betahat.design.design import Design
from betahat.estimate.absorbed.fit import AbsorbedFit
from betahat.estimate.conditional.fit import ConditionalFit
from betahat.estimate.fit import Errors, Fit, Solution, classical
from betahat.estimate.group_means import GroupMeansDesign
from betahat.estimate.smearing import Smearing
from betahat.estimate.span import Span
from betahat.estimate.spec import KINDS, SE_KINDS, Spec
from betahat.store import designs
from betahat.store.absorbed import (
    decode_absorption,
    decode_group_means,
    encode_absorption,
    encode_group_means,
)
from betahat.store.record import Damaged, Record


def encode_fit(fit: Fit) -> dict[str, Any]:
    design, spec = fit.design, fit.spec
    solution, errors, smearing = fit.solution, fit.errors, fit.smearing
    return {
        "model": spec.kind,
        "firth": spec.firth,
        "roles": asdict(spec.roles),
        "design": designs.encode_design(design),
        "rows": fit.counts._asdict(),
        "solution": {
            "beta": solution.beta.tolist(),
            "kept": solution.span.kept.tolist(),
            "estimated": solution.estimated.tolist(),
            "parameters": solution.parameters,
            "deviance": solution.deviance,
            "null_deviance": solution.null_deviance,
            "inverse_root": solution.span.root.tolist(),
            "aliases": solution.span.aliases.tolist(),
            "separation": None if solution.separation is None else solution.separation.tolist(),
        },
        "errors": {
            "kind": spec.se,
            "root": None if spec.se == "classical" else errors.root.tolist(),
            "df": None if math.isinf(errors.df) else errors.df,
            "clusters": errors.clusters,
            "lags": errors.lags,
            "notes": designs.encode_notes(errors.notes),
            "levels": None if errors.levels is None else errors.levels.tolist(),
        },
        "smearing": smearing and {"moments": smearing.moments, "bias": smearing.bias},
        "notes": designs.encode_notes(fit.notes),
        "absorbed": encode_absorption(fit.absorption) if isinstance(fit, AbsorbedFit) else None,
        "group_means": encode_group_means(design) if isinstance(design, GroupMeansDesign) else None,
    }


def decode_fit(saved: Record) -> Fit:
    design, errors = designs.decode_design(saved.record("design")), saved.record("errors")
    cre = None
    if means := saved.optional("group_means", saved.record):
        design = decode_group_means(means, design)
        cre = design.grouping.label
    spec = Spec(
        saved.choice("model", KINDS),
        design.formula,
        designs.decode_roles(saved.record("roles")),
        errors.choice("kind", (*SE_KINDS, "clustered")),
        errors.optional("lags", errors.count),
        design.event and design.event.name,
        saved.flag("firth"),
        cre,
    )
    counts = designs.decode_counts(saved.record("rows"))
    solution = _solution(saved.record("solution"), design)
    if solution.parameters >= counts.size or spec.is_binary != bool(design.event):
        raise Damaged("its kind or its number of rows does not fit its terms")
    notes = designs.decode_notes(saved.records("notes"))
    make: Callable[..., Fit] = Fit
    levels = 0
    if design.formula.absorbed:
        absorption = decode_absorption(saved.record("absorbed"), design)
        kind = ConditionalFit if spec.kind == "clogit" else AbsorbedFit
        make, levels = partial(kind, absorption=absorption), len(absorption.centres)
    if spec.se == "classical":
        found = classical(spec, counts, solution)
    else:
        found = _errors(errors, spec, solution, levels)
    return make(spec, design, counts, solution, found, notes, _smearing(saved, spec, design))


def _solution(saved: Record, design: Design) -> Solution:
    width = design.width
    kept = saved.flags("kept", width)
    rank = int(kept.sum())
    span = Span(
        kept,
        saved.array("inverse_root", width, rank),
        saved.array("aliases", width, width - rank),
        design.dense_at,
    )
    return Solution(
        saved.array("beta", width),
        span,
        saved.flags("estimated", width) & kept,
        saved.count("parameters"),
        saved.number("deviance"),
        saved.number("null_deviance"),
        saved.optional("separation", lambda key: saved.array(key, width, None)),
    )


def _errors(saved: Record, spec: Spec, solution: Solution, levels: int) -> Errors:
    return Errors(
        saved.array("root", *solution.span.root.shape),
        saved.optional("df", lambda key: saved.number(key, 1)) or math.inf,
        tuple(int(size) for size in saved.array("clusters", len(spec.roles.cluster))),
        spec.lags,
        designs.decode_notes(saved.records("notes")),
        saved.optional("levels", lambda key: saved.array(key, levels, len(solution.beta) + 1)),
    )


def _smearing(saved: Record, spec: Spec, design: Design) -> Smearing | None:
    if design.scale is None or not spec.is_least_squares:
        return None
    smearing = saved.record("smearing")
    first, second = smearing.array("moments", 2).tolist()
    return Smearing(design.scale, (first, second), smearing.number("bias", 0))
