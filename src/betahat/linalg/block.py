"""A block of the model matrix: dense columns, plus factors kept as integer codes.

Sums over rows use `np.dot`: when the result is small, `@` holds the GIL and threads take turns.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple, overload

import numpy as np

from betahat.arrays import Floats, Ints
from betahat.linalg.groups import GroupSums, summing_matrix


class Indicator(NamedTuple):
    """Columns of which each row fills at most one: `at[code]`, with 1 or with its `values`."""

    codes: Ints
    """`len(at)` for a row that fills none."""
    values: Floats | None
    at: Ints

    def weighted(self, weight: Floats | None) -> Floats | None:
        return product(self.values, weight)

    def sums(self, weight: Floats | None) -> Floats:
        size = len(self.at) + 1
        return np.bincount(self.codes, self.weighted(weight), size)[:-1].astype(float, copy=False)

    def pick(self, by_column: Floats) -> Floats:
        """For each row, its own column's entry (or row) of `by_column`, times its value."""
        table = np.zeros((len(self.at) + 1, *by_column.shape[1:]), by_column.dtype)
        table[:-1] = by_column[self.at]
        picked = table.take(self.codes, axis=0).T
        return picked if self.values is None else picked * self.values


@overload
def product(left: Floats, right: Floats | None) -> Floats: ...
@overload
def product(left: Floats | None, right: Floats | None) -> Floats | None: ...
def product(left: Floats | None, right: Floats | None) -> Floats | None:
    """Multiplication in which `None` stands for ones."""
    if left is None or right is None:
        return right if left is None else left
    return left * right


@dataclass(frozen=True)
class Gram:
    """X'WX as its non-zero pieces, so that merging blocks never touches a full p × p matrix."""

    width: int
    places: list[tuple[Any, Any]]
    pieces: list[Floats | GroupSums]

    def __add__(self, other: "Gram") -> "Gram":
        pairs: Any = zip(self.pieces, other.pieces, strict=True)
        return Gram(self.width, self.places, [mine + theirs for mine, theirs in pairs])

    def matrix(self, border: Floats | None = None) -> Floats:
        """The symmetric matrix, with `border` as one more row and column if given."""
        size = self.width if border is None else len(border)
        whole = np.zeros((size, size))
        if border is not None:
            whole[-1] = whole[:, -1] = border
        for (rows, columns), piece in zip(self.places, self.pieces, strict=True):
            if isinstance(piece, GroupSums):
                piece = piece.dense().reshape(len(rows) + 1, -1)[:-1, :-1]
            whole[rows, columns] = whole[columns, rows] = piece
        return whole


@dataclass(frozen=True, slots=True)
class Block:
    """Some rows of X. Columns that are in neither `dense_at` nor an indicator are zero."""

    dense: Floats
    """One column of X to a row: q × n."""
    dense_at: Ints
    indicators: tuple[Indicator, ...]
    width: int

    def __len__(self) -> int:
        return int(self.dense.shape[1])

    def times(self, coefficients: Floats) -> Floats:
        """X b for a vector; for a p × k matrix, (X B)' as k × n."""
        result = coefficients[self.dense_at].T @ self.dense
        for indicator in self.indicators:
            result += indicator.pick(coefficients)
        return result

    def transposed_times(self, values: Floats | None) -> Floats:
        """X'v, where `None` stands for ones."""
        dense = self.dense.sum(axis=1) if values is None else np.dot(self.dense, values)
        result = np.zeros(self.width, dense.dtype)
        result[self.dense_at] = dense
        for indicator in self.indicators:
            if dense.dtype == np.float64:
                result[indicator.at] += indicator.sums(values)
            else:  # bincount would round extended precision away
                sums = np.zeros(len(indicator.at) + 1, dense.dtype)
                filled = indicator.weighted(values)
                np.add.at(sums, indicator.codes, 1 if filled is None else filled)
                result[indicator.at] += sums[:-1]
        return result

    def gram(self, weight: Floats | None = None) -> Gram:
        """X'WX, for weights that are not negative."""
        root = None if weight is None else np.sqrt(weight)
        scaled = self.dense if root is None else self.dense * root
        places: list[tuple[Any, Any]] = [(self.dense_at[:, None], self.dense_at)]
        pieces: list[Floats | GroupSums] = [np.dot(scaled, scaled.T)]
        by_row = np.ascontiguousarray(scaled.T) if self.indicators else scaled
        for one in self.indicators:
            places += [(one.at[:, None], self.dense_at), (one.at, one.at)]
            crossed = summing_matrix(one.codes, one.weighted(root), len(one.at) + 1) @ by_row
            pieces += [crossed[:-1], one.sums(one.weighted(weight))]
        for one, other in combinations(self.indicators, 2):
            both = one.weighted(other.weighted(weight))
            if one.codes is other.codes:  # columns of one term, such as poly(x, 2):g
                places.append((one.at, other.at))
                pieces.append(one.sums(other.weighted(weight)))
                continue
            cells = one.codes * (len(other.at) + 1) + other.codes
            size = (len(one.at) + 1) * (len(other.at) + 1)
            places.append((one.at[:, None], other.at))
            filled = np.ones(len(self)) if both is None else both
            pieces.append(GroupSums.of(cells, filled[None], size))
        return Gram(self.width, places, pieces)

    def rebased(self, basis: Floats | None) -> "Block":
        """The block with its dense columns replaced by the combinations X · basis."""
        if basis is None:
            return self
        return Block(self.times(basis), self.dense_at, self.indicators, self.width)

    def beside(self, columns: Floats) -> "Block":
        """The block with more dense columns (k × n) after its last."""
        return self.joined(Block(columns, np.arange(len(columns)), (), len(columns)))

    def joined(self, other: "Block") -> "Block":
        """The block with another's columns after its last."""
        moved = tuple(one._replace(at=one.at + self.width) for one in other.indicators)
        at = np.append(self.dense_at, other.dense_at + self.width)
        dense = np.concatenate([self.dense, other.dense])
        return Block(dense, at, self.indicators + moved, self.width + other.width)

    def to_dense(self) -> Floats:
        """All columns written out: p × n."""
        if len(self.dense_at) == self.width:
            return self.dense
        whole = np.zeros((self.width + 1, len(self)))
        whole[self.dense_at] = self.dense
        for codes, values, at in self.indicators:
            columns = np.append(at, self.width)[codes]
            whole[columns, np.arange(len(self))] += 1 if values is None else values
        return whole[:-1]


class QuadraticForm:
    """Row-wise x'Vx for V = root · root', at a cost per row that does not grow with levels.

    Working from the root keeps the digits that forming V would lose on ill-conditioned columns.
    """

    def __init__(self, root: Floats, dense_at: Ints) -> None:
        root = np.ascontiguousarray(root)  # A saved model must round exactly as the original.
        self._mix, self._rest = root, None
        if len(dense_at) < len(root):
            # Rotate the root so that the dense columns reach only its first few columns.
            rotation = np.linalg.qr(root[dense_at].T)[0]
            self._mix = root @ rotation
            rest = root - self._mix @ rotation.T
            self._rest = rest @ rest.T

    def __call__(self, block: Block) -> Floats:
        mixed = block.times(self._mix)
        total: Floats = np.einsum("ij,ij->j", mixed, mixed)
        if self._rest is None:
            return total
        filled = [
            (one.at.take(one.codes, mode="clip"), one.weighted(1.0 * (one.codes < len(one.at))))
            for one in block.indicators
        ]
        for i, (rows, left) in enumerate(filled):
            for j, (columns, right) in enumerate(filled[: i + 1]):
                total += self._rest[rows, columns] * product(left, right) * (1 if i == j else 2)
        return total
