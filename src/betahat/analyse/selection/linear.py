"""Least-squares candidates, scored from the whole model's factor with no pass over the rows.

Adding columns lowers the residual sum of squares by the part of the residual that they span.
Dropping is the same sum seen from the other side: with R the factor of a model and z its outcome
in those coordinates, it raises it by the part of z that the dropped rows of R⁻¹ span.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from betahat.analyse.selection.candidates import ROUNDING, Candidates, Score, Scores
from betahat.analyse.selection.hierarchy import Hierarchy, Subset
from betahat.arrays import Floats, Ints
from betahat.design.design import Design
from betahat.estimate.fit import Fit, Solution
from betahat.linalg.triangular import independent, inverse, qr

_DEPENDENT = 1e-10


@dataclass(frozen=True)
class Remainder:
    """Vectors (rows, the target last), less their parts along some that were taken out."""

    vectors: Floats
    floor: Floats
    """The length at which each vector has nothing left."""
    rank: int = 0

    @property
    def squares(self) -> float:
        return float(self.vectors[-1] @ self.vectors[-1])

    def solid(self, places: Ints) -> Ints:
        """Those of the vectors that do not depend on the ones before them."""
        floor = self.floor[places]
        return places[independent(self.vectors[places].T, floor)] if floor.any() else places

    def without(self, places: Ints) -> "Remainder":
        places = self.solid(places)
        basis = np.linalg.qr(self.vectors[places].T)[0]
        along = np.dot(self.vectors @ basis, basis.T)
        return Remainder(
            np.subtract(self.vectors, along, out=along), self.floor, self.rank + len(places)
        )

    def spanned(self, groups: Sequence[Ints]) -> tuple[Floats, Ints]:
        """For each group of vectors: the target's squares along them, and their rank."""
        widths = np.array([len(group) for group in groups])
        squares, ranks = np.zeros(len(groups)), widths.copy()
        if len(single := np.flatnonzero(widths == 1)):
            places = np.concatenate([groups[i] for i in single.tolist()])
            vectors = self.vectors[places]
            lengths = np.einsum("ij,ij->i", vectors, vectors)
            ranks[single] = solid = lengths > self.floor[places] ** 2
            squares[single] = (vectors @ self.vectors[-1]) ** 2 / np.where(solid, lengths, np.inf)
        for i in np.flatnonzero(widths > 1).tolist():
            places = self.solid(groups[i])
            along = qr(self.vectors[np.append(places, -1)].T)[:-1, -1]
            squares[i], ranks[i] = along @ along, len(places)
        return squares, ranks


class LinearCandidates(Candidates):
    def __init__(self, source: Fit, design: Design, whole: Solution, hierarchy: Hierarchy) -> None:
        super().__init__(source, design, whole, hierarchy)
        self._absorbed = whole.parameters - whole.span.rank
        self._columns = [np.array(term.columns, np.intp) for term in design.terms]
        self._intercept = np.arange(int(design.has_intercept))
        self._tangled_terms = {i for i, at in enumerate(self._columns) if self.tangled[at].any()}
        vectors = _exact_vectors(design, whole, source.counts.weight)
        lengths = np.linalg.norm(vectors[:-1], axis=1)
        self._whole = Remainder(vectors, self.tangled * np.maximum(_DEPENDENT * lengths, 1e-150))
        # A search moves a step at a time, so each side carries on from its last answer.
        self._added: tuple[Subset, Remainder] | None = None
        self._dropped: tuple[Subset, Remainder] | None = None

    def columns(self, terms: Collection[int]) -> Ints:
        if len(terms) == 1:  # Nearly every call, so it is worth a short cut.
            return self._columns[min(terms)]
        return np.concatenate([self._intercept[:0], *(self._columns[i] for i in sorted(terms))])

    def _model_columns(self, subset: Subset) -> Ints:
        return np.append(self._intercept, self.columns(subset))

    def residuals(self, subset: Subset) -> Remainder:
        """Every column and the outcome, less what the model explains of them."""
        if self._added is None or not self._added[0] <= subset:
            self._added = subset, self._whole.without(self._model_columns(subset))
        elif more := subset - self._added[0]:
            self._added = subset, self._added[1].without(self.columns(more))
        return self._added[1]

    def _fitted_score(self, subset: Subset) -> Score:
        if self._dropped is not None and (gone := self._plainly_dropped(subset)):
            before = self.score(self._dropped[0])
            squares, ranks = self._dropped[1].spanned([self.columns(gone)])
            return Score(before.deviance + float(squares[0]), before.parameters - int(ranks[0]))
        rest = self.residuals(subset)
        return Score(rest.squares, self._absorbed + rest.rank)

    def after(self, current: Subset, moves: Sequence[Subset]) -> Scores:
        groups = [self.columns(move) for move in moves]
        now = self.score(current)
        if moves[0].isdisjoint(current):
            squares, ranks = self.residuals(current).spanned(groups)
            # A difference of squares keeps fifteen digits at most.
            left = np.maximum(now.deviance - squares, 1e-15 * now.deviance)
            return Scores(left, now.parameters + ranks)
        # A twin may step in for a tangled column, so those models are worked out afresh.
        is_plain = np.array([move.isdisjoint(self._tangled_terms) for move in moves])
        squares, ranks = self._inverse(current).spanned(
            [group if plain else group[:0] for group, plain in zip(groups, is_plain, strict=True)]
        )
        scores = Scores(now.deviance + squares, now.parameters - ranks)
        for i in np.flatnonzero(~is_plain).tolist():
            scores.deviance[i], scores.parameters[i] = self.score(current - moves[i])
        return scores

    def _plainly_dropped(self, subset: Subset) -> Subset | None:
        """The terms dropped since the last inverse, unless a twin may step in for one."""
        assert self._dropped is not None
        gone = self._dropped[0] - subset
        return gone if subset <= self._dropped[0] and gone.isdisjoint(self._tangled_terms) else None

    def _inverse(self, subset: Subset) -> Remainder:
        """Each column's row of R⁻¹, and z."""
        if self._dropped is not None and (gone := self._plainly_dropped(subset)):
            self._dropped = subset, self._dropped[1].without(self.columns(gone))
            return self._dropped[1]
        places, upper = self._triangle(subset)
        vectors = np.zeros((len(self._whole.vectors), len(places)))
        vectors[places], vectors[-1] = inverse(upper[:-1, :-1]), upper[:-1, -1]
        self._dropped = subset, Remainder(vectors, np.zeros(self.design.width))
        return self._dropped[1]

    def _triangle(self, subset: Subset) -> tuple[Ints, Floats]:
        places = self._whole.solid(self._model_columns(subset))
        return places, qr(self._whole.vectors[np.append(places, -1)].T)

    def coefficients(self, subset: Subset) -> Floats:
        """For the whole model's shifted columns and outcome."""
        places, upper = self._triangle(subset)
        beta = np.zeros(self.design.width)
        beta[places] = inverse(upper[:-1, :-1]) @ upper[:-1, -1]
        return beta


def _exact_vectors(design: Design, whole: Solution, weight: float) -> Floats:
    """The factor's columns, with each dependency that the fit found made exact."""
    assert whole.factor is not None
    vectors = np.pad(whole.factor.T, ((0, 0), (0, 1)))
    vectors[-1, -1] = np.sqrt(ROUNDING * whole.null_deviance)
    kept, aliases = whole.span.kept, whole.span.aliases
    columns = vectors[:-1]
    lengths = np.linalg.norm(columns, axis=1)
    # Rounding in the data, as in 32-bit floats, draws bystanders into a dependency.
    noise = design.precision * (lengths + np.abs(design.shift) * np.sqrt(weight))
    takes_part = np.abs(aliases) * lengths[:, None] > noise @ np.abs(aliases)
    columns[~kept] = -((aliases * takes_part)[kept] / aliases[~kept].diagonal()).T @ columns[kept]
    return vectors
