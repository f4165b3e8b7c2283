"""Nearest points: by a k-d tree in few dimensions, by matrix products in many."""

import numpy as np

from betahat.arrays import Floats, Ints

# Beyond this a tree visits nearly every point anyway.
_TREE_DIMENSIONS = 14
_CHUNK_CELLS = 60_000
_CHUNK_DISTANCES = 2_000_000
# Squared distances closer than this share are ties that rounding has pulled apart.
_TIE = 1e-9


def distinct(points: Floats) -> tuple[Floats, Ints]:
    """The points (one to a row) with repeats merged, and which of them each one became."""
    direction = np.random.default_rng(0).normal(size=points.shape[1])
    order = np.argsort(np.einsum("ij,j->i", points, direction))  # Repeats end up side by side.
    ordered = points[order]
    is_new = np.append(True, (ordered[1:] != ordered[:-1]).any(axis=1))
    which = np.empty(len(points), np.intp)
    which[order] = np.cumsum(is_new) - 1
    return ordered[is_new], which


class Finder:
    """Finds neighbours among points that are centred and of about unit spread."""

    def __init__(self, points: Floats, rounding: float) -> None:
        """`rounding` is how far a point may be off for having been stored far from zero."""
        from scipy.spatial import KDTree

        self.points, self._rounding = points, rounding
        is_narrow = points.shape[1] <= _TREE_DIMENSIONS
        self._tree = KDTree(points, 32, balanced_tree=False) if is_narrow else None
        self._halved_norms = np.einsum("ij,ij->i", points, points) / 2

    def chunk(self, count: int) -> int:
        """How many queries to ask at a time."""
        most = _CHUNK_CELLS // count
        return max(most if self._tree else min(most, _CHUNK_DISTANCES // len(self.points)), 1)

    def nearest(self, queries: Floats, count: int) -> tuple[Ints, Ints]:
        """Each query's nearest points in order, and for each the last place that ties with it."""
        if self._tree:
            distances, found = (a.reshape(-1, count) for a in self._tree.query(queries, count))
            squared, noise = distances**2, 1e-24
        else:
            squared, found = self._by_products(queries, count)
            noise = 1e-13 * (1 + np.einsum("ij,ij->i", queries, queries))[:, None]
        noise = noise + 8 * self._rounding * np.sqrt(np.abs(squared[:, -1:]))
        last = np.full(found.shape, count - 1)
        steps_up = squared[:, 1:] > squared[:, :-1] * (1 + _TIE) + noise
        np.copyto(last[:, :-1], np.arange(count - 1), where=steps_up)
        return found, np.minimum.accumulate(last[:, ::-1], axis=1)[:, ::-1]

    def _by_products(self, queries: Floats, count: int) -> tuple[Floats, Ints]:
        remoteness = np.dot(-queries, self.points.T)
        remoteness += self._halved_norms
        found = np.argpartition(remoteness, count - 1, axis=1)[:, :count]
        squared = 2 * np.take_along_axis(remoteness, found, 1)
        squared += np.einsum("ij,ij->i", queries, queries)[:, None]
        order = np.argsort(squared, axis=1)
        return np.take_along_axis(squared, order, 1), np.take_along_axis(found, order, 1)
