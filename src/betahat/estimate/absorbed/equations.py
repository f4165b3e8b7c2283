"""Solves the normal equations of the effects, by preconditioned conjugate gradients.

The largest effect has a diagonal block, so it is eliminated exactly. What remains is the Schur
complement S = B − C' D⁻¹ C on the other levels, which is singular but consistent.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from itertools import pairwise
from operator import getitem
from typing import Any

import numpy as np
import scipy

from betahat.arrays import Floats
from betahat.engine.threads import in_order
from betahat.errors import FitError

Operator = Callable[[Floats], Floats]

MAX_ITERATIONS = 20_000
# Well-connected effects converge within this many steps, so nothing dearer is built for them.
_QUICK_ITERATIONS = 12
_PATIENT_ITERATIONS = 60
_SHARED_CELLS = 200_000
_PRODUCT_WORK = 1e8
_FACTOR_WORK = 1e10
_FACTOR_CELLS = 2e7


class Equations:
    def __init__(self, weights: Sequence[Floats], pairs: Mapping[tuple[int, int], Any]) -> None:
        """From each effect's weight by level, largest first, and the crosstab of each pair."""
        self.weights, self.pairs = weights, pairs
        self._first = weights[0][:, None]
        if not pairs:
            return
        others = range(1, len(weights))
        self._rest = np.concatenate(weights[1:])
        self._across = scipy.sparse.hstack([pairs[0, j] for j in others], format="csr")
        blocks = [[self._block(i, j) for j in others] for i in others]
        self._among = scipy.sparse.block_array(blocks, format="csr")

    def _block(self, i: int, j: int) -> Any:
        if i == j:
            return scipy.sparse.diags_array(self.weights[i])
        return self.pairs[i, j] if i < j else self.pairs[j, i].T

    def solve(
        self, sums: Floats, limits: Floats, start: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """Each column's effects (levels × k), and the cross-products that these explain.

        `limits` bound each column's true residual, scaled by the root of each level's weight.
        """
        top, bottom = np.split(sums, [len(self._first)])
        effects = np.zeros(sums.shape)
        means, found = np.split(effects, [len(top)])  # Views, filled in place.
        np.divide(top, self._first, out=means)
        explained = np.dot(top.T, means)
        if not self.pairs:
            return effects, explained
        goal = bottom - sum(self._by_runs(lambda table, run: table.T @ means[run]))
        if start is not None:
            found[:] = start[len(top) :]
        residual = self._iterate(goal, found, limits**2)
        # With the residual in it, the error of this product is the square of that in `found`.
        more = np.dot(found.T, goal + residual)

        def settle(table: Any, run: slice) -> None:
            means[run] -= self._means_of(found, table, run)

        self._by_runs(settle)
        return effects, explained + (more + more.T) / 2

    def times(self, effects: Floats) -> Floats:
        """The sums by level of columns that are made of these effects."""
        top, bottom = np.split(effects, [len(self._first)])
        return np.concatenate(
            [top * self._first + self._across @ bottom, self._across.T @ top + self._among @ bottom]
        )

    def _iterate(self, goal: Floats, found: Floats, limits: Floats) -> Floats:
        """Improve `found` in place, with ever dearer means. Returns the true residual."""
        weight = 1 / self._rest[:, None]

        def is_open(residual: Floats) -> Any:
            return ~(_dots(residual, residual * weight) <= limits)

        times: Operator = self._implicit
        precondition: Operator = partial(np.multiply, weight)
        residual = goal - times(found) if found.any() else goal.copy()
        # The last stage comes twice, in case rounding parted the running residual from the true.
        for stage, steps in enumerate(
            (_QUICK_ITERATIONS, _PATIENT_ITERATIONS, MAX_ITERATIONS, _PATIENT_ITERATIONS)
        ):
            if not is_open(residual).any():
                return residual
            is_cheap = self._product_work < 4 * self._across.nnz
            if (stage > 0 or is_cheap) and self._schur is not None:
                times, precondition = self._schur.dot, self._scaled
            if stage > 1 and self._factored is not None:
                precondition = self._factored
            _conjugate_gradients(times, precondition, is_open, found, residual, steps)
            residual = goal - times(found)
        if is_open(residual).any():
            raise FitError(
                "The absorbed effects did not converge: their levels are too weakly connected, or "
                "the weights too unequal. Absorb fewer effects, or merge rare levels."
            )
        return residual

    @cached_property
    def _runs(self) -> list[tuple[Any, slice]]:
        """Runs of the largest effect's levels with their rows of C, for threads to share."""
        table = self._across
        if table.nnz < _SHARED_CELLS:
            return [(table, slice(None))]
        cuts = np.searchsorted(table.indptr, np.linspace(0, table.nnz, 5)[1:-1])
        runs = [slice(*ends) for ends in pairwise([0, *cuts, table.shape[0]])]
        return list(zip(in_order(partial(getitem, table, run) for run in runs), runs, strict=True))

    def _by_runs(self, work: Callable[[Any, slice], Any]) -> list[Any]:
        return list(in_order(partial(work, *run) for run in self._runs))

    def _means_of(self, effects: Floats, table: Any, run: slice) -> Floats:
        """The mean of the other effects in each level of a run."""
        means = table @ effects
        means /= self._first[run]
        return means

    def _implicit(self, effects: Floats) -> Floats:
        """S times `effects`, without writing S out."""
        through = self._by_runs(lambda table, run: table.T @ self._means_of(effects, table, run))
        return self._among @ effects - sum(through)

    @cached_property
    def _product_work(self) -> float:
        return float(np.sum(np.diff(self._across.indptr) ** 2.0))

    @cached_property
    def _schur(self) -> Any:
        """S written out, if that is affordable. Levels that link nothing drop out of it."""
        if self._product_work > _PRODUCT_WORK:
            return None

        def through(table: Any, run: slice) -> Any:
            shares = table.data / np.repeat(self.weights[0][run], np.diff(table.indptr))
            means = scipy.sparse.csr_array((shares, table.indices, table.indptr), table.shape)
            return table.T.tocsr() @ means

        return (self._among - sum(self._by_runs(through))).tocsr()

    @cached_property
    def _inverse_diagonal(self) -> Floats:
        """Zero for levels that the largest effect already determines."""
        diagonal = self._schur.diagonal()
        return (1 / np.where(diagonal > 1e-13 * self._rest, diagonal, np.inf))[:, None]

    def _scaled(self, residual: Floats) -> Floats:
        return residual * self._inverse_diagonal

    @cached_property
    def _factored(self) -> Operator | None:
        """A sparse factor of S, if it is sure to stay small, as it does for long thin networks."""
        if self._schur is None:
            return None
        ridged = (self._schur + scipy.sparse.diags_array(1e-11 * self._rest)).tocsr()
        order = _narrow_order(ridged)
        ridged = ridged[order][:, order]
        # Fill stays between each row's first entry and the diagonal.
        width = np.arange(len(order)) - np.minimum.reduceat(ridged.indices, ridged.indptr[:-1])
        height = np.cumsum(np.bincount(np.arange(len(order)) - width, minlength=len(order)) - 1.0)
        if width.sum() > _FACTOR_CELLS or np.dot(height, height) > _FACTOR_WORK:
            return None
        factor = scipy.sparse.linalg.splu(
            ridged.tocsc(), "NATURAL", 0, options={"SymmetricMode": True}
        )
        back = np.argsort(order)
        return lambda residual: factor.solve(residual[order])[back]


def _narrow_order(matrix: Any) -> Any:
    """Reverse Cuthill–McKee, with the levels that touch most others, such as years, last."""
    degree = np.diff(matrix.indptr)
    is_hub = degree > 10 * np.median(degree) + np.sqrt(len(degree))
    rest = np.flatnonzero(~is_hub)
    order = scipy.sparse.csgraph.reverse_cuthill_mckee(matrix[rest][:, rest], symmetric_mode=True)
    return np.append(rest[order], np.flatnonzero(is_hub))


def _dots(left: Floats, right: Floats) -> Floats:
    return np.einsum("ij,ij->j", left, right)


def _conjugate_gradients(
    times: Operator,
    precondition: Operator,
    is_open: Callable[[Floats], Any],
    found: Floats,
    residual: Floats,
    steps: int,
) -> None:
    """All columns in step, in place; each stands still once it has converged."""
    direction, previous = np.zeros_like(found), np.ones(found.shape[1])
    for _ in range(steps):
        if not (moving := is_open(residual)).any():
            return
        smoothed = precondition(residual)
        energy = _dots(residual, smoothed)
        direction *= _ratio(energy, previous, moving)
        direction += smoothed
        image = times(direction)
        length = _ratio(energy, _dots(direction, image), moving)
        if not length.any():
            return
        found += direction * length
        residual -= image * length
        previous = energy


def _ratio(top: Floats, bottom: Floats, moving: Any) -> Floats:
    return np.divide(top, bottom, out=np.zeros_like(top), where=moving & (bottom > 0))
