"""Takes the effects out of columns, and factorises what is left."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from betahat.arrays import Floats
from betahat.data.batch import Batch
from betahat.design.design import Design
from betahat.design.rows import Rows
from betahat.design.sample import Sample
from betahat.engine.threads import in_order
from betahat.errors import DataError
from betahat.estimate.absorbed.crosstabs import Crosstab
from betahat.estimate.absorbed.equations import Equations
from betahat.estimate.absorbed.groupings import Groupings
from betahat.estimate.span import Span, Triangle, Weighted, triangularise
from betahat.linalg.block import Block, product
from betahat.linalg.triangular import cholesky, inverse

Columns = Callable[[Batch], tuple[list[Floats], Floats | None]]
"""Some columns of a batch, singly or as k × n, and its weights."""

_TOLERANCE = 1e-10
_REFINED_TOLERANCE = 1e-13
# Subtracting what the effects explain from cross-products loses up to this factor in precision.
_TRUSTED_INFLATION = 2e4
# A column with less than this share of its length left is absorbed.
_NOISE_OF_ONE, _NOISE_OF_SEVERAL = 1e-12, 1e-9


@dataclass(frozen=True)
class Projection:
    """Columns regressed on the effects."""

    equations: Equations
    effects: Floats
    """Levels × columns."""
    gram: Floats
    """The cross-products of the columns as they were."""
    explained: Floats

    @property
    def norms(self) -> Floats:
        return np.sqrt(self.gram.diagonal())


class _Sums(NamedTuple):
    gram: Floats
    by_level: tuple[Any, ...]
    pairs: dict[tuple[int, int], Crosstab]


def project(
    rows: Rows, groupings: Groupings, columns: Columns, start: Floats | None = None
) -> Projection:
    """One pass for the sums by level and by pair of levels, from which the rest follows."""
    seen = _sums(rows, groupings, columns, crossed=True)
    if not np.isfinite(seen.gram).all():
        raise DataError("Some values are too large to square. Use larger units or a log.")
    sums = _stacked(seen)
    tables = in_order(each.matrix for each in seen.pairs.values())
    pairs = dict(zip(seen.pairs, tables, strict=True))
    equations = Equations(groupings.split(np.maximum(sums[:, -1], 1e-300)), pairs)
    limits = _TOLERANCE * np.sqrt(seen.gram.diagonal())
    effects, explained = equations.solve(sums[:, :-1], limits, start)
    return Projection(equations, effects, seen.gram, explained)


def _sums(rows: Rows, groupings: Groupings, columns: Columns, crossed: bool) -> _Sums:
    sizes = groupings.sizes
    pairs = list(combinations(range(len(sizes)), 2)) if crossed else []

    def measure(batch: Batch) -> _Sums:
        pieces, weight = columns(batch)
        ones = np.ones(len(batch))
        values = np.vstack([*pieces, ones])
        weighted, weight = product(values, weight), product(ones, weight)
        codes = [each.astype(np.int32) for each in groupings.codes(batch)] if pairs else []
        return _Sums(
            np.dot(weighted[:-1], values[:-1].T),
            tuple(grouping.sums(batch, weighted) for grouping in groupings.each),
            {
                (i, j): Crosstab.of(codes[i], codes[j], weight, (sizes[i], sizes[j]))
                for i, j in pairs
            },
        )

    return rows.sweep(measure)


def _stacked(seen: _Sums) -> Floats:
    """Levels × (columns, then the weight)."""
    tables = [sums.dense().T for sums in seen.by_level]
    by_rows = np.empty((sum(map(len, tables)), tables[0].shape[1]))
    return np.concatenate(tables, out=by_rows)


def _less_effects(groupings: Groupings, effects: Floats, columns: Columns) -> Columns:
    def within(batch: Batch) -> tuple[list[Floats], Floats | None]:
        pieces, weight = columns(batch)
        return [np.vstack(pieces) - groupings.added(effects, batch)], weight

    return within


def triangularise_within(
    rows: Rows, design: Design, groupings: Groupings, columns: Columns, start: Floats | None = None
) -> tuple[Triangle, Projection]:
    """The triangle of the design's columns and then a target, all less their effects."""
    found, width = project(rows, groupings, columns, start), design.width
    if (upper := cholesky(found.gram - found.explained)) is not None:
        root = inverse(upper)
        inflation = float((np.einsum("ij,ij->i", root, root) * found.gram.diagonal()).max())
        if inflation <= _TRUSTED_INFLATION:
            kept, aliases = np.ones(width, bool), np.zeros((width, 0))
            span = Span(kept, root[:width, :width], aliases, design.dense_at)
            weight = float(found.equations.weights[0].sum())
            return Triangle(design, span, upper, upper[:, width], inflation, weight), found

    # Some column is nearly or wholly absorbed: project what is left of it again, and let QR decide.
    left = _sums(rows, groupings, _less_effects(groupings, found.effects, columns), crossed=False)
    more, _ = found.equations.solve(_stacked(left)[:, :-1], _REFINED_TOLERANCE * found.norms)
    found = replace(found, effects=found.effects + more)
    within = _less_effects(groupings, found.effects, columns)

    def view(design: Design, batch: Batch) -> Weighted:
        (values,), weight = within(batch)
        return Weighted(Block(values[:-1], design.dense_at, (), width), weight, values[-1])

    share = _NOISE_OF_ONE if len(groupings.each) == 1 else _NOISE_OF_SEVERAL
    noise = (share + design.precision) * found.norms[:-1]
    triangle = triangularise(rows, design, view, noise)
    # A column whose part in a dependency is below the rounding has no part in it.
    aliases, norms = triangle.span.aliases, np.linalg.norm(triangle.factor[:, :-1], axis=0)
    is_slight = np.abs(aliases) * norms[:, None] < noise @ np.abs(aliases) / 10
    aliases[is_slight & triangle.span.kept[:, None]] = 0
    return triangle, found


def triangularise_design(
    design: Design, sample: Sample, groupings: Groupings, origin: float = 0.0
) -> tuple[Triangle, Projection]:
    """The same under the sample's own weights, with the outcome less `origin` as the target."""
    roles = sample.roles

    def columns(batch: Batch) -> tuple[list[Floats], Floats | None]:
        target = design.outcome(batch) - (design.offset(batch) + origin)
        return [design.block(batch).dense, target], roles.weight(batch)

    return triangularise_within(sample.rows, design, groupings, columns)
