"""The best model of every size, by branch and bound."""

import math
from collections.abc import Callable, Collection, Sequence

import numpy as np

from betahat import progress
from betahat.analyse.selection import drop_tree
from betahat.analyse.selection.candidates import Candidates
from betahat.analyse.selection.criteria import TIE, Criterion, Step
from betahat.analyse.selection.hierarchy import Subset
from betahat.analyse.selection.linear import LinearCandidates
from betahat.errors import BetahatError
from betahat.linalg.triangular import qr

MOST_TERMS = 50
MOST_UNBOUNDED_TERMS = 15
# The tree holds a square matrix of columns for each term, and copies one at every node.
_WIDEST_IN_TREE = 50
_MOST_TREE_CELLS = 25_000_000


def exhaustive(criterion: Criterion) -> list[Step]:
    candidates = criterion.candidates
    hierarchy = candidates.hierarchy
    _check_size(candidates, len(hierarchy.largest - hierarchy.smallest))
    with progress.task("Searching", None, "branches") as advance:
        search = _Branching(criterion, advance)
        visit = search.by_factor if isinstance(candidates, LinearCandidates) else search.by_fitting
        visit(hierarchy.largest, hierarchy.smallest)
    return [Step(search.best[size][1]) for size in sorted(search.best)]


def _check_size(candidates: Candidates, terms: int) -> None:
    limit, where = MOST_TERMS, ""
    if not candidates.are_nested:
        cause = "with firth" if candidates.source.spec.firth else "when factors' coding can change"
        limit, where = MOST_UNBOUNDED_TERMS, f" {cause}, as every subset must be fitted"
    if terms > limit:
        raise BetahatError(
            f"An exhaustive search takes at most {limit} terms{where}, and this one has {terms:,}. "
            'Use "forward", "backward" or "mixed", or settle some terms with keep=.'
        )


class _Branching:
    """Each visit covers the models that lie within `subset` and hold the terms `fixed`."""

    def __init__(self, criterion: Criterion, advance: Callable[[int], None]) -> None:
        self.best: dict[int, tuple[float, Subset]] = {}
        """By size, the value to beat and the model that has it."""
        self._criterion, self._advance = criterion, advance
        self._candidates, self._hierarchy = criterion.candidates, criterion.candidates.hierarchy
        self._base = self._candidates.score(self._hierarchy.smallest).parameters
        self._searched = len(self._hierarchy.largest - self._hierarchy.smallest)

    def _value(self, deviance: float, parameters: int, size: int) -> float:
        """A term that only repeats the others is still charged for a parameter."""
        least = self._base + size - len(self._hierarchy.smallest)
        return self._criterion.value(deviance, max(parameters, least))

    def _to_beat(self, size: int) -> float:
        return self.best[size][0] if size in self.best else math.inf

    def _record(self, subset: Subset) -> None:
        value = self._value(*self._candidates.score(subset), len(subset))
        if value < self._to_beat(len(subset)):
            self.best[len(subset)] = value - TIE * abs(value), subset

    def _free(self, subset: Subset, fixed: Subset) -> list[int]:
        """Lower terms come before those that need them."""
        return sorted(subset - fixed, key=lambda place: (len(self._hierarchy.needs[place]), place))

    def _could_win(self, deviance: float, fixed: Subset, more: Collection[int] = ()) -> bool:
        """Whether a model, were it to fit this well, would be the best of its size.

        The model is `fixed`; or, given `more` terms, `fixed` with any of them.
        """
        if not self._candidates.are_nested:
            return True
        sure = self._candidates.sure_parameters
        fewest = self._base + sure[list(fixed - self._hierarchy.smallest)].sum()
        counts = fewest + np.cumsum(np.sort(sure[list(more)])) if more else [fewest]
        return any(
            self._value(deviance, count, size) < self._to_beat(size)
            for size, count in enumerate(counts, len(fixed) + bool(more))
        )

    def by_fitting(self, subset: Subset, fixed: Subset, order: Sequence[int] = ()) -> None:
        """The tree of `drop_tree`, in which each model must be fitted."""
        self._advance(1)
        self._record(subset)
        score, needed_by = self._candidates.score, self._hierarchy.needed_by
        free, deviance = [i for i in order if i in subset], score(subset).deviance
        if len(subset - fixed) >= drop_tree.SORTED_SHARE * self._searched:
            free = self._free(subset, fixed)
            cost = {place: score(subset - needed_by[place]).deviance for place in free}
            # A term costs at least as much as those that need it, so it stays ahead of them.
            free.sort(key=lambda place: -max(cost[i] for i in needed_by[place] & subset))
        runs = [fixed.union(free[:j]) for j in range(len(free))]
        for run in runs:
            if self._could_win(deviance, run):
                self._record(run)
        for j in reversed(range(len(free))):
            smaller = subset - needed_by[free[j]]
            if smaller != runs[j] and self._could_win(deviance, runs[j], smaller - runs[j]):
                self.by_fitting(smaller, runs[j], free[j + 1 :])

    def by_factor(self, subset: Subset, fixed: Subset) -> None:
        """Wide terms are settled here, in and then out; the tree takes the rest."""
        self._record(fixed)
        if not (free := self._free(subset, fixed)):
            return
        widths = [len(self._candidates.design.terms[place].columns) for place in free]
        if max(widths) <= _WIDEST_IN_TREE and len(free) * sum(widths) ** 2 <= _MOST_TREE_CELLS:
            self._search_tree(free, fixed)
            return
        if self._could_win(self._candidates.score(subset).deviance, fixed, free):
            widest = free[int(np.argmax(widths))]
            self.by_factor(subset, fixed | self._hierarchy.needs[widest])
            self.by_factor(subset - self._hierarchy.needed_by[widest], fixed)

    def _search_tree(self, free: Sequence[int], fixed: Subset) -> None:
        candidates, needed_by = self._candidates, self._hierarchy.needed_by
        assert isinstance(candidates, LinearCandidates)
        rest, base = candidates.residuals(fixed), candidates.score(fixed).parameters
        columns = [candidates.columns([place]) for place in free]
        floor = np.zeros((len(free), max(map(len, columns))))
        for row, own in zip(floor, columns, strict=True):
            row[: len(own)] = rest.floor[own]
        problem = drop_tree.Problem(
            np.array([sum(1 << i for i, j in enumerate(free) if j in needed_by[k]) for k in free]),
            np.array([len(own) for own in columns]),
            floor,
            candidates.sure_parameters[free],
            np.argsort(candidates.sure_parameters[free]),
            self._criterion.times[base:],
            self._criterion.plus[base:],
            np.array([self._to_beat(len(fixed) + size) for size in range(len(free) + 1)]),
            np.zeros(len(free) + 1, np.int64),
        )
        upper = qr(rest.vectors[np.concatenate([*columns, [-1]])].T)
        stack, depth = drop_tree.plant(problem, upper), 0
        while depth >= 0:
            depth, nodes = drop_tree.run_briefly(problem, stack, depth)
            self._advance(nodes)
        for bits in filter(None, problem.best_terms.tolist()):
            self._record(fixed.union(place for i, place in enumerate(free) if bits >> i & 1))
