"""The ways in which a model may miss the shape of the data, each as columns to add to it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np

from betahat.analyse.checks.pilot import Pilot, has_small_groups, skewness, steady_index
from betahat.analyse.influence import Residuals
from betahat.arrays import Floats
from betahat.data.batch import Batch
from betahat.design.design import Design
from betahat.estimate.fit import Fit
from betahat.formula.syntax import Expression
from betahat.linalg.block import product

_CURVES, _PAIRS = 3, 2
_TAIL = 0.01
_LONG_TAIL = 1.5

Columns = Callable[[Batch, Residuals], Sequence[Floats]]


class Bend(NamedTuple):
    parts: tuple[Expression, ...]
    """A variable that curves, two that interact, or none for powers of the fitted values."""
    columns: Columns
    width: int
    rivals: int = 1
    """How many of its kind were looked at, which its p-value must allow for."""
    is_evidence: bool = True
    """Not so for RESET among dummies for small groups, which is reported but misleads."""


@dataclass(frozen=True)
class Ruler:
    """Standardises values, and pulls in the tails so that a few far rows cannot fake a curve."""

    low: float
    high: float
    centre: float
    spread: float

    @classmethod
    def of(cls, values: Floats) -> "Ruler":
        ordered, tail = np.sort(values), int(_TAIL * len(values))
        low, high = ordered[tail], ordered[-1 - tail]
        middle = ordered.clip(low, high)
        return cls(low, high, middle.mean(), middle.std() if low < high else 1.0)

    def __call__(self, values: Floats) -> Floats:
        measured = values.clip(self.low, self.high)
        measured -= self.centre
        measured *= 1 / self.spread
        return measured


def working(fit: Fit, batch: Batch, found: Residuals) -> tuple[Floats, Floats | None]:
    """One observation's score and weight in a step of the fit, with precision weights."""
    precision = fit.spec.roles.precision(batch)
    if fit.spec.is_least_squares:
        return product(found.residual, precision), precision
    each = fit.family.contribution(fit.design.outcome(batch), found.index)
    return product(each.score, precision), product(each.information, precision)


def _spans_constant(design: Design) -> bool:
    return design.formula.intercept or any(not term.numerics for term in design.terms)


def suspects(pilot: Pilot) -> list[Bend]:
    """RESET's columns, the same with tails pulled in, then the likeliest curves and pairs."""
    design = pilot.fit.design
    score, weight = working(pilot.fit, pilot.batch, pilot.found)
    weight = np.ones(len(score)) if weight is None else weight
    readers = {
        node: partial(_read_number, design, node, Ruler.of(pilot.values(node)))
        for node in pilot.numerics
    } | {node: partial(_read_levels, design, node) for node in pilot.factors}
    seen = {node: read(pilot.batch) for node, read in readers.items()}
    curved = [node for node in pilot.numerics if not _is_two_valued(seen[node][0])]
    if len(curved) > _CURVES:
        curved.sort(key=lambda node: -_curve_score(seen[node][0], score, weight))
    bends = _of_fitted(pilot)
    for node in curved[:_CURVES]:
        # A long tail steers the line, so the line through the other rows is a suspect too.
        width = 3 if abs(skewness(seen[node][0])) > _LONG_TAIL else 2
        columns = partial(_curve, readers[node], width)
        bends.append(Bend((node,), columns, width, len(curved)))
    for a, b in _likeliest_pairs(design, seen, score, weight):
        columns = partial(_pair, readers[a], readers[b])
        bends.append(Bend((a, b), columns, len(seen[a]) * len(seen[b]), math.comb(len(seen), 2)))
    return bends


def _of_fitted(pilot: Pilot) -> list[Bend]:
    fit, design = pilot.fit, pilot.fit.design
    values = (pilot.index - design.offset(pilot.batch))[fit.separated(pilot.found.block) == 0]
    ruler = Ruler.of(values if len(values) else np.zeros(1))
    has_dummies = has_small_groups(fit) and not design.formula.absorbed
    whole = Ruler.of(pilot.found.index) if has_dummies else ruler
    # Centring leaves the test as it is only if the model can take up a constant.
    centre = whole.centre if _spans_constant(design) else 0.0

    def reset(batch: Batch, found: Residuals) -> list[Floats]:
        index = found.index if has_dummies else steady_index(fit, batch, found)
        return _powers((index - (design.offset(batch) + centre)) / whole.spread)

    def pulled_in(batch: Batch, found: Residuals) -> list[Floats]:
        return _powers(ruler(steady_index(fit, batch, found) - design.offset(batch)))

    return [Bend((), reset, 2, is_evidence=not has_dummies), Bend((), pulled_in, 2)]


def _read_number(design: Design, node: Expression, ruler: Ruler, batch: Batch) -> Floats:
    return ruler(design.evaluator.numbers(node, batch))[None]


def _read_levels(design: Design, node: Expression, batch: Batch) -> Floats:
    return 1.0 * (design.codes(node, batch) == np.arange(1, len(design.levels[node.text]))[:, None])


def _powers(values: Floats) -> list[Floats]:
    square = values * values
    return [square, square * values]


def _curve(read: Callable[[Batch], Floats], width: int, batch: Batch, _: Residuals) -> list[Floats]:
    (values,) = read(batch)
    return [*_powers(values), values][:width]


def _pair(
    left: Callable[[Batch], Floats], right: Callable[[Batch], Floats], batch: Batch, _: Residuals
) -> list[Floats]:
    return [a * b for b in right(batch) for a in left(batch)]


def _is_two_valued(values: Floats) -> bool:
    return bool(((values == values.min()) | (values == values.max())).all())


def _curve_score(values: Floats, score: Floats, weight: Floats) -> float:
    """A quick score statistic for a cubic, as if the variable were alone in the model."""
    columns = np.array([np.ones(len(values)), values, *_powers(values)])
    along = np.dot(columns, score)
    gram = np.dot(columns * weight, columns.T) + 1e-9 * weight.sum() * np.eye(4)
    return float(along @ np.linalg.solve(gram, along))


def _likeliest_pairs(
    design: Design, seen: dict[Expression, Floats], score: Floats, weight: Floats
) -> list[tuple[Expression, Expression]]:
    """Pairs that the model does not cross yet, by a quick score statistic for their product."""
    if len(seen) < 2:
        return []
    nodes, columns = list(seen), np.concatenate(list(seen.values()))
    columns -= columns.mean(axis=1, keepdims=True)
    spread = np.einsum("ij,ij,j->i", columns, columns, weight) + 1e-9 * weight.sum()
    excess = np.dot(columns * score, columns.T) ** 2 / np.outer(spread, spread) * weight.sum()
    excess -= np.dot(score, score) / weight.sum()
    starts = np.cumsum([0, *map(len, seen.values())])[:-1]
    scores = np.add.reduceat(np.add.reduceat(excess, starts), starts, axis=1)
    terms = design.formula.terms
    crossed = {frozenset(two) for term in terms for two in combinations(term.names, 2)}
    left, right = np.triu_indices(len(nodes), 1)
    ranked = ((nodes[left[i]], nodes[right[i]]) for i in np.argsort(-scores[left, right]))
    fresh = (
        (a, b)
        for a, b in ranked
        if a.names != b.names and frozenset(a.names + b.names) not in crossed
    )
    return list(islice(fresh, _PAIRS))
