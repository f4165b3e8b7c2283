"""KNN in the saved format. Unlike a regression, it has to hold its training rows."""

from dataclasses import asdict
from typing import Any

import numpy as np

from betahat.design.features import Task, measured
from betahat.design.folds import Plan
from betahat.design.sample import Counts
from betahat.errors import Note
from betahat.estimate.neighbours import Cloud, Knn, Neighbours, Tuning
from betahat.store import designs
from betahat.store.record import Damaged, Record


def encode_knn(recipe: Knn, model: Neighbours, counts: Counts, notes: list[Note]) -> dict[str, Any]:
    tuning = model.tuning
    return {
        "model": "knn",
        "warning": "This file holds the predictors and outcomes of the training rows.",
        "k": model.k,
        "design": designs.encode_design(model.design),
        "roles": asdict(recipe.task.roles),
        "counts": counts._asdict(),
        "notes": designs.encode_notes(notes),
        "tuning": _encode_tuning(tuning) if tuning else None,
        "points": model.cloud.points.tolist(),
        "sums": model.cloud.sums.tolist(),
    }


def _encode_tuning(tuning: Tuning) -> dict[str, Any]:
    arrays = {"ks": tuning.ks.tolist(), "errors": tuning.errors.tolist()}
    return tuning._asdict() | arrays | {"plan": asdict(tuning.plan)}


def decode_knn(saved: Record) -> tuple[Knn, Neighbours, Counts, list[Note]]:
    design = designs.decode_design(saved.record("design"))
    amounts, k = measured(design), int(saved.number("k", 1))
    points = saved.array("points", None, len(amounts))
    sums = saved.array("sums", 3, len(points))
    if not (sums[0] >= 1).all() or not (sums[1] > 0).all() or k > sums[0].sum():
        raise Damaged("its rows do not add up to k")
    tuning = saved.optional("tuning", lambda key: _decode_tuning(saved.record(key)))
    roles, event = designs.decode_roles(saved.record("roles")), design.event
    task = Task(design.formula, roles, event is not None, event.name if event else None)
    return (
        Knn(task, None, tuning.plan) if tuning else Knn(task, k),
        Neighbours(design, Cloud(points, sums, amounts), k, tuning),
        designs.decode_counts(saved.record("counts")),
        list(designs.decode_notes(saved.records("notes"))),
    )


def _decode_tuning(saved: Record) -> Tuning:
    ks, given = saved.array("ks", None).astype(np.intp), saved.record("plan")
    group, time = (given.optional(key, given.text) for key in ("group", "time"))
    plan = Plan(given.count("folds"), group, time, given.count("seed"))
    return Tuning(ks, saved.array("errors", len(ks)), plan, *map(saved.count, ("folds", "rows")))
