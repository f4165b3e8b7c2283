"""The loop of best-subset least squares: branch and bound on a tree of dropped columns.

A node fixes some terms and orders the rest; its triangular factor gives the residual sum of squares
of every leading run of them. Child j drops the jth free term and fixes those before it, so each
subset turns up once, and none below a node fits better than the node itself (Gatu and
Kontoghiorghes, 2006). Sets of terms are bits.

This is plain Python that Numba can compile. All state is in arrays, so the search can pause.
"""

import math
import time
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from betahat.arrays import Floats, Ints

# Loading the compiled loop takes longer than small searches do without it.
_PATIENCE_SECONDS = 0.3
_MOST_INTERPRETED_COLUMNS = 30
# Sorting a node's terms by importance sharpens its bounds, and pays near the root.
SORTED_SHARE = 0.8
_UNSEEN = -2


class Problem(NamedTuple):
    needed_by: Ints
    """For each term, itself and the terms that leave with it."""
    width: Ints
    floor: Floats
    """For each term and each of its columns, the pivot at or below which it is dependent."""
    sure_parameters: Ints
    narrowest_first: Ints
    times: Floats
    plus: Floats
    """The criterion, by the number of parameters beyond the smallest model's."""
    best: Floats
    best_terms: Ints
    """By size, the best value so far and its terms."""


class Stack(NamedTuple):
    """The nodes from the root to the present one."""

    factor: Floats
    """The free terms' columns and then the outcome, with the fixed terms projected out."""
    free: Ints
    order: Ints
    rows: Ints
    columns: Ints
    """Rows and columns of the factor that come before each free term."""
    fixed: Ints
    size: Ints
    parameters: Ints
    """Of the fixed terms."""
    children_left: Ints


def plant(problem: Problem, upper: Floats) -> Stack:
    """The root, from a factor of all the terms' columns in order."""
    count = len(problem.width)

    def whole_numbers(*shape: int) -> Ints:
        return np.zeros((count + 2, *shape), np.int64)

    stack = Stack(
        np.zeros((count + 2, len(upper), len(upper))),
        whole_numbers(),
        *(whole_numbers(count + 1) for _ in range(3)),
        *(whole_numbers() for _ in range(4)),
    )
    stack.factor[0], stack.free[0], stack.order[0] = upper, count, np.arange(count + 1)
    stack.columns[0, 1:] = np.cumsum(problem.width)
    stack.children_left[0] = _UNSEEN
    return stack


def advance(problem: Problem, stack: Stack, depth: int, effort: int) -> tuple[int, int]:
    """Search on for a while. Gives the depth reached, -1 when done, and the nodes visited."""
    nodes = 0
    if stack.children_left[0] == _UNSEEN:
        _triangularise(problem, stack, 0, stack.factor.shape[1])
        _enter(problem, stack, 0)
    while depth >= 0 and effort > 0:
        if stack.children_left[depth] <= 0:
            depth -= 1
            continue
        stack.children_left[depth] -= 1
        j = stack.children_left[depth]
        if not _is_promising(problem, stack, depth, j, _deviance(stack, depth)):
            continue
        _drop(problem, stack, depth, j)
        nodes += 1
        effort -= 20 + stack.columns[depth + 1, stack.free[depth + 1]] ** 2
        if _is_promising(problem, stack, depth, j, _deviance(stack, depth + 1)):
            stack.fixed[depth + 1] = stack.fixed[depth] | _bits(stack, depth, 0, j)
            stack.size[depth + 1] = stack.size[depth] + j
            stack.parameters[depth + 1] = stack.parameters[depth] + stack.rows[depth, j]
            depth += 1
            _enter(problem, stack, depth)
    return depth, nodes


def _bits(stack: Stack, depth: int, start: int, stop: int) -> int:
    bits = 0
    for i in range(start, stop):
        bits |= 1 << stack.order[depth, i]
    return bits


def _deviance(stack: Stack, depth: int) -> float:
    free = stack.free[depth]
    return stack.factor[depth, stack.rows[depth, free], stack.columns[depth, free]] ** 2


def _value(problem: Problem, deviance: float, parameters: int, size: int) -> float:
    charged = max(parameters, size)
    return problem.times[charged] * deviance + problem.plus[charged]


def _is_promising(problem: Problem, stack: Stack, depth: int, j: int, deviance: float) -> bool:
    """Whether a model under child j, were it to fit this well, would be the best of its size."""
    free = _bits(stack, depth, j + 1, stack.free[depth]) & ~problem.needed_by[stack.order[depth, j]]
    size, parameters = stack.size[depth] + j, stack.parameters[depth] + stack.rows[depth, j]
    for term in problem.narrowest_first:
        if free >> term & 1:
            size, parameters = size + 1, parameters + problem.sure_parameters[term]
            if _value(problem, deviance, parameters, size) < problem.best[size]:
                return True
    return False


def _enter(problem: Problem, stack: Stack, depth: int) -> None:
    """Record the leading runs of a new node's terms."""
    free = stack.free[depth]
    if free >= SORTED_SHARE * len(problem.width):
        _sort(problem, stack, depth)
    stack.children_left[depth] = free - 1
    deviance, outcome = _deviance(stack, depth), stack.columns[depth, free]
    for run in range(free, 0, -1):
        size, rank = stack.size[depth] + run, stack.rows[depth, run]
        value = _value(problem, deviance, stack.parameters[depth] + rank, size)
        if value < problem.best[size]:
            problem.best[size] = value * (1 - 1e-12)  # Rounding alone does not unseat a model.
            problem.best_terms[size] = stack.fixed[depth] | _bits(stack, depth, 0, run)
        for row in range(stack.rows[depth, run - 1], rank):
            deviance += stack.factor[depth, row, outcome] ** 2


def _sort(problem: Problem, stack: Stack, depth: int) -> None:
    """Put first the terms that cost most to drop, but never ahead of a term that they need."""
    free = stack.free[depth]
    cost, places = np.zeros(free), np.zeros(free, np.int64)
    for j in range(free):
        _drop(problem, stack, depth, j)
        cost[j] = _deviance(stack, depth + 1)
        at = j
        while at and cost[j] > cost[places[at - 1]] * (1 + 1e-12):
            if problem.needed_by[stack.order[depth, places[at - 1]]] >> stack.order[depth, j] & 1:
                break
            places[at] = places[at - 1]
            at -= 1
        places[at] = j
    _copy(problem, stack, depth, depth + 1, 0, places)
    _copy(problem, stack, depth + 1, depth, 0, np.arange(free))


def _drop(problem: Problem, stack: Stack, depth: int, j: int) -> None:
    """Build child j at the next depth."""
    leaving = problem.needed_by[stack.order[depth, j]]
    places, count = np.empty(stack.free[depth], np.int64), 0
    for place in range(j + 1, stack.free[depth]):
        if not leaving >> stack.order[depth, place] & 1:
            places[count] = place
            count += 1
    _copy(problem, stack, depth, depth + 1, stack.rows[depth, j], places[:count])


def _copy(problem: Problem, stack: Stack, source: int, depth: int, top: int, places: Ints) -> None:
    """Make a node of the source's terms at these places, and its rows from `top` down."""
    factor, last = stack.factor, stack.free[source]
    height, column = stack.rows[source, last] + 1 - top, 0
    for i, place in enumerate(places):
        stack.order[depth, i] = stack.order[source, place]
        for old in range(stack.columns[source, place], stack.columns[source, place + 1]):
            for row in range(height):
                factor[depth, row, column] = factor[source, top + row, old]
            column += 1
        stack.columns[depth, i + 1] = column
    for row in range(height):
        factor[depth, row, column] = factor[source, top + row, stack.columns[source, last]]
    stack.free[depth] = len(places)
    _triangularise(problem, stack, depth, height)


def _triangularise(problem: Problem, stack: Stack, depth: int, height: int) -> None:
    """Givens rotations, in which a dependent column takes no row."""
    matrix, free = stack.factor[depth], stack.free[depth]
    outcome, pivot = stack.columns[depth, free], 0
    for i in range(free):
        term = stack.order[depth, i]
        for own in range(problem.width[term]):
            column = stack.columns[depth, i] + own
            _clear_below(matrix, pivot, height, column, outcome)
            if abs(matrix[pivot, column]) > problem.floor[term, own]:
                pivot += 1
            else:
                matrix[pivot, column] = 0
        stack.rows[depth, i + 1] = pivot
    _clear_below(matrix, pivot, height, outcome, outcome)


def _clear_below(matrix: Floats, pivot: int, height: int, column: int, last: int) -> None:
    for row in range(height - 1, pivot, -1):
        upper, lower = matrix[row - 1, column], matrix[row, column]
        if lower * lower == 0:
            continue
        length = math.sqrt(upper * upper + lower * lower)
        cosine, sine = upper / length, lower / length
        matrix[row - 1, column], matrix[row, column] = length, 0.0
        for j in range(column + 1, last + 1):
            upper, lower = matrix[row - 1, j], matrix[row, j]
            matrix[row - 1, j] = cosine * upper + sine * lower
            matrix[row, j] = cosine * lower - sine * upper


@cache
def _compiled() -> Callable[[Problem, Stack, int, int], tuple[int, int]]:
    from numba import njit
    from numba.extending import register_jitable

    for function in (
        _bits, _deviance, _value, _is_promising, _enter, _sort, _drop, _copy, _triangularise,
        _clear_below,
    ):  # fmt: skip
        register_jitable(function)
    return njit(cache=True, nogil=True)(advance)


class _Runner:
    """Interprets the loop until that has cost this process as much as loading it compiled."""

    spent = 0.0

    def __call__(self, problem: Problem, stack: Stack, depth: int) -> tuple[int, int]:
        if self.spent > _PATIENCE_SECONDS or problem.width.sum() > _MOST_INTERPRETED_COLUMNS:
            return _compiled()(problem, stack, depth, 5_000_000)
        start = time.perf_counter()
        reached = advance(problem, stack, depth, 2_000)
        self.spent += time.perf_counter() - start
        return reached


run_briefly = _Runner()
