"""Absorbed effects and group means in the saved format."""

import math
from typing import Any

import numpy as np

from betahat.arrays import Ints
from betahat.design.design import Design
from betahat.estimate.absorbed.absorption import Absorption
from betahat.estimate.absorbed.crosstabs import Components
from betahat.estimate.absorbed.groupings import Grouping, Groupings
from betahat.estimate.group_means import GroupMeansDesign, attached
from betahat.store.designs import decode_levels, encode_levels
from betahat.store.record import Damaged, Record


def encode_absorption(absorption: Absorption) -> dict[str, Any]:
    return {
        "effects": [_encode_grouping(grouping) for grouping in absorption.groupings.each],
        "means": absorption.means.tolist(),
        "centres": absorption.centres.tolist(),
        "weights": absorption.weights.tolist(),
        "total_deviance": absorption.total_deviance,
        "sets": [
            {"effects": [left, right], "left": of_left.tolist(), "right": of_right.tolist()}
            for left, right, of_left, of_right in absorption.parts
        ],
        "probe": None if absorption.probe is None else absorption.probe.tolist(),
    }


def decode_absorption(saved: Record, design: Design) -> Absorption:
    groupings = Groupings(tuple(map(_decode_grouping, saved.records("effects"))))
    named = sorted(term.names for term in design.formula.absorbed)
    if sorted(grouping.names for grouping in groupings.each) != named:
        raise Damaged("its absorbed effects are not those of its formula")
    size = sum(groupings.sizes)
    return Absorption(
        groupings,
        saved.array("means", size, design.width),
        saved.array("centres", size),
        saved.array("weights", size),
        saved.number("total_deviance"),
        tuple(_components(each, groupings.sizes) for each in saved.records("sets")),
        saved.optional("probe", lambda key: saved.array(key, size)),
    )


def encode_group_means(design: GroupMeansDesign) -> dict[str, Any]:
    return {
        "groups": _encode_grouping(design.grouping),
        "columns": design.averaged.tolist(),
        "means": design.means.tolist(),
    }


def decode_group_means(saved: Record, design: Design) -> GroupMeansDesign:
    grouping = _decode_grouping(saved.record("groups"))
    averaged = _places(saved, "columns", design.width)
    return attached(design, grouping, averaged, saved.array("means", len(averaged), len(grouping)))


def _encode_grouping(grouping: Grouping) -> dict[str, Any]:
    seen = grouping.combinations
    return {
        "columns": grouping.names,
        "levels": [encode_levels(levels) for levels in grouping.levels],
        "combinations": None if seen is None else seen.tolist(),
    }


def _decode_grouping(saved: Record) -> Grouping:
    names = tuple(saved.items("columns", str))
    levels = tuple(map(decode_levels, saved.records("levels")))
    if not 0 < len(names) == len(levels):
        raise Damaged("a grouping's columns and levels do not match")
    size = math.prod(map(len, levels))
    return Grouping(names, levels, _places(saved, "combinations", size) if names[1:] else None)


def _components(saved: Record, sizes: list[int]) -> Components:
    left, right = _places(saved, "effects", len(sizes), 2).tolist()
    of_left, of_right = (
        _places(saved, key, sizes[right], sizes[effect])
        for key, effect in (("left", left), ("right", right))
    )
    return Components(left, right, of_left, of_right)


def _places(saved: Record, key: str, size: int, length: int | None = None) -> Ints:
    """Whole numbers from 0 up to `size`."""
    places = saved.items(key, int)
    if length not in (None, len(places)) or not all(0 <= place < size for place in places):
        raise Damaged(f"{key} does not fit the model's groups")
    return np.array(places, np.int64)
