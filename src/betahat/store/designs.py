"""Designs, roles, counts and notes in the saved format: the parts that every kind of model has."""

import math
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any, get_args

import numpy as np
import polars as pl

from betahat.data.batch import Batch
from betahat.data.columns import Coded, Kind
from betahat.design.design import Design
from betahat.design.levels import Levels
from betahat.design.outcome import Event
from betahat.design.sample import Counts, Roles
from betahat.design.summaries import Extent
from betahat.errors import Note
from betahat.formula.parser import parse_formula
from betahat.formula.syntax import Call
from betahat.formula.terms import Formula, spelled_out
from betahat.store.record import Damaged, Record

_LEVEL_TYPES: dict[str, tuple[Any, tuple[type, ...]]] = {
    "text": (pl.String, (str,)),
    "boolean": (pl.Boolean, (bool,)),
    "integer": (None, (int,)),
    "number": (pl.Float64, (float, int)),
}


def encode_design(design: Design) -> dict[str, Any]:
    given = _given_breaks(design.formula)
    return {
        "formula": design.formula.text,
        "kinds": dict(design.kinds),
        "ranges": {name: asdict(extent) for name, extent in design.extents.items()},
        "learned": {text: values for text, values in design.learned.items() if text not in given},
        "levels": {text: encode_levels(levels) for text, levels in design.levels.items()},
        "origins": dict(design.origins),
        "event": design.event._asdict() if design.event else None,
        "dense_slopes": design.dense_slopes,
    }


def decode_design(saved: Record) -> Design:
    kinds, ranges, learned, levels, origins = map(
        saved.record, ("kinds", "ranges", "learned", "levels", "origins")
    )
    formula = decode_formula(saved.text("formula"))
    design = Design(
        formula,
        {name: kinds.choice(name, get_args(Kind)) for name in kinds.values},
        {name: _extent(ranges.record(name)) for name in ranges.values},
        {text: tuple(learned.array(text, None).tolist()) for text in learned.values}
        | _given_breaks(formula),
        {text: decode_levels(levels.record(text)) for text in levels.values},
        {text: tuple(origins.array(text, None).tolist()) for text in origins.values},
        saved.optional("event", lambda key: _event(saved.record(key))),
        dense_slopes=saved.flag("dense_slopes"),
    )
    _try_on_a_row(design)
    return design


def decode_formula(text: str) -> Formula:
    return spelled_out(parse_formula(text))


def _given_breaks(formula: Formula) -> dict[str, tuple[float, ...]]:
    """Breaks that the formula states. They may be infinite, which JSON cannot hold."""
    nodes = (node for part in (formula.outcome, *formula.parts) for node in part.walk())
    stated = {node.text: node.option("breaks") for node in nodes if isinstance(node, Call)}
    return {text: breaks for text, breaks in stated.items() if isinstance(breaks, tuple)}


def _event(saved: Record) -> Event:
    return Event(saved.text("name"), saved.text("other"), tuple(saved.items("flags", bool)))


def _extent(saved: Record) -> Extent:
    return Extent(
        saved.number("low"), saved.number("high", saved.number("low")), saved.flag("two_valued")
    )


def _try_on_a_row(design: Design) -> None:
    """Anything that the terms need and the file lacks fails here, not in a later prediction."""
    reading = design.reading()
    numbers = {name: np.array([design.extents[name].low]) for name in reading.numbers}
    labels = {name: Coded(np.zeros(1, int), pl.Series([""])) for name in reading.labels}
    batch = Batch(numbers, labels, range(1))
    with np.errstate(all="ignore"):
        design.block(batch)
        design.offset(batch)


def encode_levels(levels: Levels) -> dict[str, Any]:
    dtype = levels.values.dtype
    names = {each: name for name, (each, _) in _LEVEL_TYPES.items()}
    name = "integer" if dtype.is_integer() else names[dtype.base_type()]
    return {"type": name, "values": levels.values.to_list()}


def decode_levels(saved: Record) -> Levels:
    dtype, types = _LEVEL_TYPES[saved.choice("type", _LEVEL_TYPES)]
    values = pl.Series(saved.items("values", *types), dtype=dtype)
    is_ordered = dtype == pl.String or values.cast(pl.Float64).is_sorted()
    if not is_ordered or not 0 < values.n_unique() == len(values):
        raise Damaged("a factor's levels are missing, repeated or out of order")
    return Levels(values)


def decode_roles(saved: Record) -> Roles:
    """The inverse of `asdict`."""
    weights, freq, time = (saved.optional(key, saved.text) for key in ("weights", "freq", "time"))
    return Roles(weights, freq, tuple(saved.items("cluster", str)), time)


def decode_counts(saved: Record) -> Counts:
    """The inverse of `_asdict`."""
    size, weight = saved.number("size", 1), saved.number("weight", math.ulp(0))
    return Counts(
        saved.count("read"), saved.count("used"), size, weight, saved.number("log_precision")
    )


def encode_notes(notes: Iterable[Note]) -> list[dict[str, Any]]:
    return [asdict(note) for note in notes]


def decode_notes(saved: list[Record]) -> tuple[Note, ...]:
    return tuple(Note(note.text("code"), note.text("text"), note.flag("warns")) for note in saved)
