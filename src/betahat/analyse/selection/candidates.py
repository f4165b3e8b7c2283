"""The models that a search can visit, all on one sample, each scored by fitting it."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from betahat.analyse.selection.hierarchy import Hierarchy, Subset
from betahat.arrays import Floats, Ints, Mask
from betahat.design.design import Design
from betahat.errors import DataError, FitError
from betahat.estimate.fit import Fit, Solution
from betahat.estimate.regression import refit

ROUNDING = 1e-24
"""The share of the total sum of squares below which one perfect fit is as good as another."""


class Score(NamedTuple):
    deviance: float
    """Infinite for a model that cannot be fitted."""
    parameters: int


class Scores(NamedTuple):
    deviance: Floats
    parameters: Ints

    @classmethod
    def of(cls, scores: Sequence[Score]) -> "Scores":
        return cls(*map(np.array, zip(*scores, strict=True)))


class Candidates:
    def __init__(
        self, source: Fit, design: Design, whole: Solution | None, hierarchy: Hierarchy
    ) -> None:
        self.source = source
        """A fit that holds the sample, and what was learned from it for every term."""
        self.design = design
        self.whole = whole
        """The solution with every term, if these rows allow one."""
        self.hierarchy = hierarchy
        self._scores: dict[Subset, Score] = {}

    def fit(self, subset: Subset) -> Fit:
        return refit(self.source, [self.design.formula.terms[place] for place in sorted(subset)])

    def score(self, subset: Subset) -> Score:
        if subset not in self._scores:
            self._scores[subset] = self._fitted_score(subset)
        return self._scores[subset]

    @property
    def null_score(self) -> Score:
        return Score(self.source.solution.null_deviance, self.source.null_parameters())

    def _fitted_score(self, subset: Subset) -> Score:
        if not subset:
            return self.null_score
        try:
            solution = self.fit(subset).solution
        except (DataError, FitError):
            if self.whole is not None:
                raise
            return Score(math.inf, 0)  # In a fold, the larger models can run out of rows.
        rounding = ROUNDING * self.null_score.deviance if self.source.spec.is_least_squares else 0
        return Score(solution.deviance + rounding, solution.parameters)

    def after(self, current: Subset, moves: Sequence[Subset]) -> Scores:
        """The score after each move: all of terms to add, or all of terms to drop."""
        return Scores.of([self.score(current ^ move) for move in moves])

    @cached_property
    def are_nested(self) -> bool:
        """Whether dropping terms can never lower the deviance."""
        return not self.source.spec.firth and self.hierarchy.fixes_coding(self.design)

    @cached_property
    def tangled(self) -> Mask:
        """The columns that take part in an exact dependency."""
        assert self.whole is not None
        return np.asarray(self.whole.span.aliases.any(axis=1) | ~self.whole.span.kept)

    @cached_property
    def sure_parameters(self) -> Ints:
        """How many parameters each term adds, at least, to any model."""
        return np.array([np.sum(~self.tangled[term.columns]) for term in self.design.terms], int)
