"""Each fold's coefficients as an update of the whole fit, in passes that all folds share.

Taking a fold's part out of the information and the score gives one Newton step. For least squares
that step is exact; a likelihood repeats it until it settles. A fold for which this fails, because
a level is missing or an outcome separates, is left for an ordinary refit.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from betahat.arrays import Floats, Ints
from betahat.data.batch import Batch
from betahat.design.design import Design
from betahat.design.folds import ALWAYS, NOWHERE, Folds, rows_by_fold
from betahat.design.learn import learns
from betahat.design.rows import Rows
from betahat.estimate.fit import Fit
from betahat.estimate.smearing import scale_moments
from betahat.formula.syntax import Call, Expression, is_call
from betahat.linalg.block import Block, Gram, Indicator, product
from betahat.linalg.triangular import cholesky, inverse

# A fold that leaves less than this share of the information on some direction is refitted.
_LEAST_SHARE = 1e-5
_SETTLED_INDEX = 1e-8
_FOLDS_AT_ONCE = 64
_GRAM_CELLS = 4_000_000


def spans_alike(design: Design) -> bool:
    """Whether learning the transforms from other rows would give the same predictions."""
    formula = design.formula
    present = {frozenset(term.parts) for term in formula.terms}
    if formula.intercept:
        present.add(frozenset())
    # A shifted or rescaled part changes nothing as long as its term is also there without it.
    return not any(map(_is_learned, formula.offsets)) and all(
        is_call(part, "center", "scale", "poly")
        and not any(map(_is_learned, part.children))
        and frozenset(term.parts) - {part} in present
        for term in formula.terms
        for part in term.parts
        if _is_learned(part)
    )


def _is_learned(expression: Expression) -> bool:
    calls = (node for node in expression.walk() if isinstance(node, Call) and learns(node))
    return any(not isinstance(call.option("breaks"), tuple) for call in calls)


@dataclass(frozen=True)
class Updated:
    fit: Fit
    betas: Floats
    """Folds × columns; NaN for a fold that needs a refit."""
    moments: Floats
    """Each fold's smearing: 2 × folds."""

    @property
    def unsettled(self) -> list[int]:
        return np.flatnonzero(np.isnan(self.betas).any(axis=1)).tolist()

    def __call__(self, batch: Batch, own: Ints) -> Floats:
        fit, block = self.fit, self.fit.block(batch)
        index = np.einsum("ji,ij->i", block.dense, self.betas[:, block.dense_at].take(own, axis=0))
        for codes, values, at in block.indicators:
            of_level = self.betas[own, at.take(codes, mode="clip")]
            index += np.where(codes < len(at), product(of_level, values), 0)
        index += fit.design.offset(batch)
        if fit.smearing is None:
            return fit.family.mean(index)
        return replace(fit.smearing, moments=tuple(self.moments[:, own])).mean(index)


def updated(fit: Fit, rows: Rows, folds: Folds, advance: Callable[[int], None]) -> Updated:
    width = fit.design.width
    result = Updated(fit, np.full((folds.count, width), np.nan), np.ones((2, folds.count)))
    step = min(max(_GRAM_CELLS // width**2, 1), _FOLDS_AT_ONCE)
    steps = _first_steps(fit, rows, folds, step)
    rows = rows.sized_for(max(len(fit.design.dense_at), 4 * min(step, folds.count)))
    for start in range(0, folds.count, step):
        chunk = range(start, min(start + step, folds.count))
        found = {fold: first for fold, first in zip(chunk, steps, strict=False) if first}
        betas = {fold: first.beta for fold, first in found.items()}
        if not fit.spec.is_least_squares:
            betas = _settled(fit, rows, folds, found)
        if betas:
            result.betas[list(betas)] = list(betas.values())
            if fit.smearing:
                result.moments[:, list(betas)] = _smearing_moments(fit, rows, folds, betas)
        advance(len(betas))
    return result


class _Share(NamedTuple):
    """Some rows' part of the whole fit."""

    size: float
    weight: float
    score: Floats
    information: Gram


class _Step(NamedTuple):
    beta: Floats
    whitener: Floats
    """The root of the inverse information of the fold's training rows, for rebased blocks."""
    weight: float


def _shares(fit: Fit, rows: Rows, folds: Folds, wanted: range) -> dict[int, _Share]:
    roles, basis = fit.spec.roles, fit.solution.span.basis

    def measure(batch: Batch) -> dict[int, _Share]:
        own = folds.of(batch)
        inside = (own >= wanted.start) & (own < wanted.stop)
        if not inside.any():
            return {}
        batch, own = batch.where(inside), own[inside]
        block, weight, copies = fit.block(batch), roles.weight(batch), roles.copies(batch)
        y, index = fit.design.outcome(batch), fit.index(batch, block)
        if fit.spec.is_least_squares:
            score, curvature = product(y - index, weight), weight
        else:
            each = fit.family.contribution(y, index)
            score, curvature = product(each.score, weight), product(each.information, weight)
        block = block.rebased(basis)

        def share(at: Ints) -> _Share:
            part, weights = _rows_of(block, at), _picked(curvature, at)
            size, mass = (len(at) if v is None else v.sum() for v in (_picked(copies, at), weights))
            return _Share(size, mass, part.transposed_times(score[at]), part.gram(weights))

        return {fold: share(at) for fold, at in rows_by_fold(own)}

    return rows.sweep(measure)


def _picked(values: Floats | None, at: Ints) -> Floats | None:
    return None if values is None else values[at]


def _rows_of(block: Block, at: Ints) -> Block:
    indicators = (
        Indicator(one.codes[at], _picked(one.values, at), one.at) for one in block.indicators
    )
    return replace(block, dense=block.dense.take(at, axis=1), indicators=tuple(indicators))


def _first_steps(fit: Fit, rows: Rows, folds: Folds, step: int) -> Iterator[_Step | None]:
    """In coordinates where the whole sample's information is the identity and its score zero."""
    span = fit.solution.span
    whitener = span.whitener
    shares: dict[int, _Share] = {}

    def whitened(fold: int) -> Floats:
        """Information, bordered by the score and the count of observations."""
        bordered = np.zeros((span.rank + 1, span.rank + 1))
        if share := shares.get(fold):
            bordered[:-1, :-1] = whitener.T @ share.information.matrix() @ whitener
            bordered[-1] = *(share.score @ whitener), share.size
        return bordered

    for fold in range(folds.count):
        if fold % step == 0:
            first = NOWHERE if fold == 0 else fold  # Rows outside the folds are needed at once.
            shares = _shares(fit, rows, folds, range(first, fold + step))
            seen = shares.values()
            per_row = sum(each.weight for each in seen) / max(sum(each.size for each in seen), 1)
        if fold == 0:
            whole = np.diag([*np.ones(span.rank), fit.counts.size])
            pool = whitened(ALWAYS) if folds.forward else whole - whitened(NOWHERE)
        if folds.forward:
            trained, pool = pool, pool + whitened(fold)
        else:
            trained = pool - whitened(fold)
        score, size = trained[-1, :-1], trained[-1, -1]
        upper = cholesky(trained[:-1, :-1]) if size > fit.design.width else None
        if upper is None or ((root := inverse(upper)) ** 2).sum(axis=1).max() > 1 / _LEAST_SHARE:
            yield None
        else:
            beta = fit.solution.beta + span.root @ (root @ (score @ root))
            yield _Step(beta, whitener @ root, per_row * size)


def _on_training(
    fit: Fit, rows: Rows, folds: Folds, betas: dict[int, Floats], measure: Callable[..., Floats]
) -> Floats:
    """A pass of `measure(block, y, index, weight)`, where the last two have a row for each fold."""
    numbers, matrix = np.array(list(betas))[:, None], np.array(list(betas.values())).T

    def each(batch: Batch) -> Floats:
        block = fit.block(batch)
        index = block.times(matrix) + fit.design.offset(batch)
        trains = folds.trains(folds.of(batch), numbers)
        weight = product(trains, fit.spec.roles.weight(batch))
        # A held-out row far from the rest must not overflow into the sums.
        return measure(block, fit.design.outcome(batch), index * trains, weight)

    return rows.sweep(each)


def _settled(fit: Fit, rows: Rows, folds: Folds, steps: dict[int, _Step]) -> dict[int, Floats]:
    """The folds whose steps keep halving until they vanish."""
    span = fit.solution.span

    def scores(block: Block, y: Floats, index: Floats, weight: Floats) -> Floats:
        block = block.rebased(span.basis)
        return np.array([*map(block.transposed_times, fit.family.score(y, index) * weight)])

    moving, settled = {fold: step.beta for fold, step in steps.items()}, {}
    strides = dict.fromkeys(steps, np.inf)
    while moving:
        found = _on_training(fit, rows, folds, moving, scores)
        for (fold, beta), score in zip(list(moving.items()), found, strict=True):
            del moving[fold]
            if not np.abs(score).max() < 1e100:
                continue
            whitened = score @ steps[fold].whitener
            beta = beta + span.from_rebased(steps[fold].whitener @ whitened)
            stride = float(np.linalg.norm(whitened))
            if stride < _SETTLED_INDEX * np.sqrt(steps[fold].weight):
                settled[fold] = beta
            elif stride < strides[fold] / 2:
                moving[fold], strides[fold] = beta, stride
    return settled


def _smearing_moments(fit: Fit, rows: Rows, folds: Folds, betas: dict[int, Floats]) -> Floats:
    scale: Any = fit.design.scale

    def sums(_: Block, y: Floats, index: Floats, weight: Floats) -> Floats:
        series = scale_moments(scale, (y - index) * (weight > 0))
        return np.array([(values * weight).sum(axis=1) for values in (*series, 1)])

    found = _on_training(fit, rows, folds, betas, sums)
    return found[:2] / found[2]
