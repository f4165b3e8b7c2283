"""Factorises the model matrix and decides its rank.

One pass of cross-products is exact enough when the columns are well conditioned, and shows when
they are not. Then a second pass takes the QR factor of the dense columns, and that decides.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve

from betahat.arrays import Floats, Ints, Mask
from betahat.data.batch import Batch
from betahat.design.design import Design
from betahat.design.rows import Rows
from betahat.design.sample import Roles
from betahat.errors import DataError
from betahat.linalg.block import Block, Gram, product
from betahat.linalg.triangular import Stack, cholesky, cholesky_skipping, independent, inverse, qr

# Cross-products lose about this factor in precision, leaving eleven digits or more.
_TRUSTED_INFLATION = 2e4
_DEPENDENT = 1e-10
_ESTIMABLE = 1e-6
_QR_ROWS = 4_096


class Weighted(NamedTuple):
    block: Block
    weight: Floats | None
    target: Floats | None = None


View = Callable[[Design, Batch], Weighted]


@dataclass(frozen=True)
class Span:
    """The space that the columns span, and the inverse of their cross-products."""

    kept: Mask
    whitener: Floats
    """The root of the inverse for blocks that are `rebased(basis)`."""
    aliases: Floats
    """A combination of columns that is zero on the sample, for each column not kept."""
    dense_at: Ints
    basis: Floats | None = None
    """Well-conditioned stand-ins for the dense columns, where they need them."""

    @property
    def rank(self) -> int:
        return int(self.whitener.shape[1])

    @cached_property
    def root(self) -> Floats:
        """p × rank, with root · root' the inverse of X'WX and zero rows for columns not kept."""
        return self.from_rebased(self.whitener)

    def from_rebased(self, coefficients: Floats) -> Floats:
        if self.basis is None:
            return coefficients
        result = coefficients.copy()
        result[self.dense_at] = 0
        return result + self.basis @ coefficients[self.dense_at]

    def reweighted(self, rebased_gram: Floats) -> "Span | None":
        """The same span under other weights; `None` if they make it singular."""
        kept = self.kept
        upper = cholesky(rebased_gram if kept.all() else rebased_gram[np.ix_(kept, kept)])
        return None if upper is None else replace(self, whitener=_scattered(inverse(upper), kept))


def unestimable(aliased: Floats) -> Mask:
    """From rows times `Span.aliases` (aliases × rows): those that the sample says nothing about."""
    return np.abs(aliased).max(axis=0, initial=0) > _ESTIMABLE


@dataclass(frozen=True)
class Triangle:
    design: Design
    span: Span
    factor: Floats
    """F with F'F equal to the cross-products of all columns and then the target."""
    projection: Floats
    """The target's part along each kept column in turn, and last what is left of it."""
    inflation: float
    """The factor by which rounding errors grow in cross-products, target included."""
    weight: float

    @property
    def is_delicate(self) -> bool:
        return self.inflation > _TRUSTED_INFLATION

    def involved(self) -> Mask:
        """p × aliases: which of the user's columns take part in each dependency."""
        design, aliases = self.design, self.span.aliases
        norms = np.linalg.norm(self.factor[:, : design.width], axis=0)
        size = np.abs(aliases) * norms[:, None]
        involved: Mask = size > 1e-7 * size.max(axis=0, initial=0)
        if design.has_intercept:
            terms = np.abs(design.shift) @ np.abs(aliases) + size.max(axis=0) / norms[0]
            involved[0] = np.abs(design.unshifted(aliases)[0]) > 1e-7 * terms
        involved[~self.span.kept, np.arange(aliases.shape[1])] = True
        return involved


def triangularise(rows: Rows, design: Design, view: View, noise: Floats | None = None) -> Triangle:
    """`noise` is the norm of the rounding that `view` leaves in each column, if it leaves any."""
    gram, weight = _cross_products(rows, design, view)
    width, dense_at = design.width, design.dense_at
    if noise is None and (upper := cholesky(gram)) is not None:
        root = inverse(upper)
        inflation = _inflation(root, gram.diagonal())
        if inflation <= _TRUSTED_INFLATION:
            span = Span(np.ones(width, bool), root[:width, :width], np.zeros((width, 0)), dense_at)
            return Triangle(design, span, upper, upper[:, width:].ravel(), inflation, weight)

    sparse_at = np.setdiff1d(np.arange(width), dense_at)
    counts = gram[np.ix_(sparse_at, sparse_at)]
    sparse_upper = cholesky_skipping(counts, _DEPENDENT * counts.diagonal())
    if _has_delicate_slopes(design, sparse_at, sparse_upper, counts.diagonal()):
        design = replace(design, dense_slopes=True)
        return triangularise(rows.sized_for(len(design.dense_at)), design, view)
    factor = _orthogonal_factor(rows, design, view, gram, sparse_at, sparse_upper)
    return _decide_rank(design, factor, sparse_at, weight, 0.0 if noise is None else noise)


def weighted_triangle(design: Design, roles: Roles, rows: Rows) -> Triangle:
    """The triangle of the columns alone, under the sample's weights."""
    return triangularise(
        rows, design, lambda design, batch: Weighted(design.block(batch), roles.weight(batch))
    )


def _cross_products(rows: Rows, design: Design, view: View) -> tuple[Floats, float]:
    def measure(batch: Batch) -> tuple[Gram, float, Floats | None]:
        block, weight, target = view(design, batch)
        total = len(block) if weight is None else float(weight.sum())
        if target is None:
            return block.gram(weight), total, None
        weighted = product(target, weight)
        border = np.append(block.transposed_times(weighted), np.dot(target, weighted))
        return block.gram(weight), total, border

    gram, total, border = rows.sweep(measure)
    matrix = gram.matrix(border)
    if not np.isfinite(matrix.diagonal()).all():
        name = [*design.names, "the outcome"][int(np.isfinite(matrix.diagonal()).argmin())]
        raise DataError(f"The values of {name} are too large to square. Use larger units or a log.")
    return matrix, total


def _inflation(root: Floats, squared_norms: Floats) -> float:
    return float((np.einsum("ij,ij->i", root, root) * squared_norms).max(initial=1))


def _has_delicate_slopes(
    design: Design, sparse_at: Ints, upper: Floats, squared_norms: Floats
) -> bool:
    """Counts are exact, but cross-products of slopes within levels can be as bad as any."""
    sloped = [c for term in design.terms if term.numerics for c in term.columns]
    doubtful = (upper.diagonal() ** 2 < 1e-7 * squared_norms) & np.isin(sparse_at, sloped)
    return bool(doubtful.any())


def _orthogonal_factor(
    rows: Rows, design: Design, view: View, gram: Floats, sparse_at: Ints, sparse_upper: Floats
) -> Floats:
    """A factor of `gram` at QR accuracy: the dense columns, less what the dummies explain."""
    dense_at = np.append(design.dense_at, np.arange(design.width, len(gram)))
    solid = sparse_upper.diagonal() > 0
    mix = np.zeros((len(gram), len(dense_at)))
    mix[dense_at, np.arange(len(dense_at))] = 1
    if solid.any():
        across = gram[np.ix_(sparse_at[solid], dense_at)]
        mix[sparse_at[solid]] = -cho_solve((sparse_upper[np.ix_(solid, solid)], False), across)

    def measure(batch: Batch) -> Stack:
        block, weight, target = view(design, batch)
        block = block if target is None else block.beside(target[None])
        rest = block.times(mix) if block.indicators else block.dense
        return Stack((rest if weight is None else rest * np.sqrt(weight)).T)

    factor = np.zeros_like(gram)
    factor[np.ix_(sparse_at, sparse_at)] = sparse_upper
    factor[np.ix_(sparse_at, dense_at)] = -sparse_upper @ mix[sparse_at]
    if len(dense_at):
        short = replace(rows, batch_rows=max(_QR_ROWS, 8 * len(dense_at)))
        factor[np.ix_(dense_at, dense_at)] = short.sweep(measure).upper
    return factor


def _decide_rank(
    design: Design, factor: Floats, sparse_at: Ints, weight: float, added_noise: Floats | float
) -> Triangle:
    width = design.width
    norms = np.linalg.norm(factor, axis=0)
    # The rounding already in the data: it grows with a column's distance from zero.
    noise = added_noise + design.precision * (
        norms[:width] + np.abs(design.shift) * np.sqrt(weight)
    )
    floor = np.maximum(_DEPENDENT * norms[:width], noise)
    while True:
        kept = independent(factor[:, :width], floor)
        rank = int(kept.sum())
        order = [np.flatnonzero(kept), np.arange(width, len(factor)), np.flatnonzero(~kept)]
        upper = qr(factor[:, np.concatenate(order)])
        root = inverse(upper[:rank, :rank])
        # A column may also stand apart only by the rounding in the columns that it depends on.
        drowned = np.flatnonzero(noise[kept] @ np.abs(root) > 0.5)
        if not len(drowned):
            break
        floor[order[0][drowned[0]]] = np.inf

    aliases = _scattered(-root @ upper[:rank, len(factor) - width + rank :], kept)
    aliases[np.abs(aliases) * norms[:width, None] < 1e-11 * norms[:width][~kept]] = 0
    aliases[~kept, np.arange(width - rank)] = 1
    typical = np.maximum(norms[:width][~kept], 10 / _ESTIMABLE * (noise @ np.abs(aliases)))
    aliases /= np.maximum(typical / np.sqrt(weight), 1e-100)

    span = Span(kept, _scattered(root, kept), aliases, design.dense_at)
    inflation = _inflation(root, norms[:width][kept] ** 2)
    if inflation > _TRUSTED_INFLATION:
        span = _with_basis(span, factor, sparse_at)
    projection = upper[: rank + 1, rank] if len(factor) > width else np.zeros(0)
    if len(projection):
        whole, left = norms[width] ** 2, projection[-1] ** 2
        inflation = max(inflation, whole / max(left, 1e-16 * whole, 1e-300))
    return Triangle(design, span, factor, projection, inflation, weight)


def _with_basis(span: Span, factor: Floats, sparse_at: Ints) -> Span:
    """Replace the dense columns by ones orthogonal to each other and to the dummies."""
    kept, dense_at = span.kept, span.dense_at
    sparse, dense = sparse_at[kept[sparse_at]], dense_at[kept[dense_at]]
    order = np.append(sparse, dense)
    upper = qr(factor[:, order])
    basis = np.zeros((len(kept), len(dense_at)))
    basis[np.ix_(order, kept[dense_at])] = inverse(upper)[:, len(sparse) :]
    whitener = span.root.copy()
    whitener[dense] = upper[len(sparse) :, len(sparse) :] @ span.root[dense]
    whitener[sparse] -= basis[sparse] @ whitener[dense_at]
    return replace(span, whitener=whitener, basis=basis)


def _scattered(rows: Floats, kept: Mask) -> Floats:
    if len(rows) == len(kept):
        return rows
    whole = np.zeros((len(kept), rows.shape[1]))
    whole[kept] = rows
    return whole
