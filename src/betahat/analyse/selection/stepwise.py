"""Searches that move one step at a time."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from betahat.analyse.selection.criteria import Judge, Step
from betahat.analyse.selection.hierarchy import Hierarchy, Subset

_SAME_MERIT = 1e-9


class _Move(NamedTuple):
    terms: Subset
    merit: float
    p_value: float | None


_NO_MOVE = _Move(frozenset(), -math.inf, None)


def _best(judge: Judge, current: Subset, moves: Sequence[Subset]) -> _Move:
    """The first of the best, so that rounding never decides between twins."""
    if not moves:
        return _NO_MOVE
    merit, p_values = judge(current, moves)
    top = merit.max()
    if top == -math.inf:
        return _NO_MOVE
    i = int(np.argmax(merit >= top - _SAME_MERIT * abs(top)))
    return _Move(moves[i], merit[i], None if p_values is None else p_values[i])


def _singles(moves: Sequence[Subset]) -> list[Subset]:
    return [move for move in moves if len(move) == 1]


def forward(hierarchy: Hierarchy, judge: Judge) -> Iterator[Step]:
    """When a term is best together with its lower terms, those go first, and it competes again."""
    current = hierarchy.smallest
    yield Step(current)
    while (aim := _best(judge, current, moves := hierarchy.entering(current))).terms:
        move = aim
        if len(aim.terms) > 1:
            move = _best(judge, current, [one for one in _singles(moves) if one <= aim.terms])
        current |= move.terms
        yield Step(current, move.p_value, aim.merit > 0)


def backward(hierarchy: Hierarchy, judge: Judge) -> Iterator[Step]:
    current = hierarchy.largest
    yield Step(current)
    while (move := _best(judge, current, _singles(hierarchy.leaving(current)))).terms:
        current -= move.terms
        yield Step(current, move.p_value, move.merit > 0)


def mixed(hierarchy: Hierarchy, judge: Judge) -> Iterator[Step]:
    """From the smallest model, the best addition or drop, until none is worth making."""
    current, p_value, seen = hierarchy.smallest, None, set()
    while current not in seen:  # Thresholds can lead in a circle.
        seen.add(current)
        yield Step(current, p_value)
        leaving = hierarchy.leaving(current)
        move = _best(judge, current, _singles(leaving) if judge.drops_first else leaving)
        if move.merit <= 0 or not judge.drops_first:
            addition = _best(judge, current, hierarchy.entering(current))
            move = addition if addition.merit > move.merit else move
        if move.merit > 0:
            current, p_value = current ^ move.terms, move.p_value
