"""The best model of every size, by branch and bound."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from betahat.analyse.selection import drop_tree
from betahat.analyse.selection.candidates import Candidates
from betahat.analyse.selection.criteria import TIE, Criterion, Step
from betahat.analyse.selection.hierarchy import Subset
from betahat.analyse.selection.linear import LinearCandidates
from betahat.engine import progress
from betahat.errors import BetahatError
from betahat.linalg.triangular import qr

MOST_TERMS = 50
MOST_REFITTED_TERMS = 25
MOST_UNBOUNDED_TERMS = 15
# The compiled search holds a square matrix for each term.
_MOST_TREE_COLUMNS = 500


def exhaustive(criterion: Criterion) -> list[Step]:
    candidates = criterion.candidates
    hierarchy = candidates.hierarchy
    free = sorted(
        hierarchy.largest - hierarchy.smallest, key=lambda i: (len(hierarchy.needs[i]), i)
    )
    _check_size(candidates, len(free))
    with progress.task("Searching", None, "branches") as advance:
        if isinstance(candidates, LinearCandidates) and (
            0 < len(candidates.columns(free)) <= _MOST_TREE_COLUMNS
        ):
            best = _by_factor(criterion, candidates, free, advance)
        else:
            best = _by_score(criterion, free, advance)
    return [Step(subset) for subset in best]


def _check_size(candidates: Candidates, terms: int) -> None:
    if isinstance(candidates, LinearCandidates):
        limit, where = MOST_TERMS, ""
    elif candidates.are_nested:
        limit, where = MOST_REFITTED_TERMS, " in a likelihood model"
    else:
        cause = "with firth" if candidates.source.spec.firth else "when factors' coding can change"
        limit, where = MOST_UNBOUNDED_TERMS, f" {cause}, as every subset must be fitted"
    if terms > limit:
        raise BetahatError(
            f"An exhaustive search takes at most {limit} terms{where}, and this one has {terms:,}. "
            'Use "forward", "backward" or "mixed", or settle some terms with keep=.'
        )


def _by_factor(
    criterion: Criterion,
    candidates: LinearCandidates,
    free: Sequence[int],
    advance: Callable[[int], None],
) -> list[Subset]:
    hierarchy = candidates.hierarchy
    rest, base = candidates.residuals(hierarchy.smallest), candidates.score(hierarchy.smallest)
    columns = [candidates.columns([place]) for place in free]
    floor = np.zeros((len(free), max(map(len, columns))))
    for row, own in zip(floor, columns, strict=True):
        row[: len(own)] = rest.floor[own]
    sure = candidates.sure_parameters[free]
    problem = drop_tree.Problem(
        np.array(
            [sum(1 << free.index(i) for i in hierarchy.needed_by[place]) for place in free],
            np.int64,
        ),
        np.array([len(own) for own in columns]),
        floor,
        sure,
        np.argsort(sure),
        criterion.times[base.parameters :],
        criterion.plus[base.parameters :],
        np.full(len(free) + 1, np.inf),
        np.zeros(len(free) + 1, np.int64),
    )
    stack, depth = drop_tree.plant(problem, qr(rest.vectors[np.concatenate([*columns, [-1]])].T)), 0
    while depth >= 0:
        depth, nodes = drop_tree.run_briefly(problem, stack, depth)
        advance(nodes)
    return [
        hierarchy.smallest | {place for i, place in enumerate(free) if bits >> i & 1}
        for bits in problem.best_terms.tolist()
    ]


def _by_score(
    criterion: Criterion, free: Sequence[int], advance: Callable[[int], None]
) -> list[Subset]:
    """The same bound for models that must be fitted one by one."""
    candidates = criterion.candidates
    hierarchy, sure = candidates.hierarchy, candidates.sure_parameters
    base, first = candidates.score(hierarchy.smallest).parameters, len(hierarchy.smallest)
    best: dict[int, tuple[float, Subset]] = {}

    def value(deviance: float, parameters: int, size: int) -> float:
        return criterion.value(deviance, max(parameters, base + size - first))

    def beats(value: float, size: int) -> bool:
        return value + TIE * abs(value) < best.get(size, (math.inf,))[0]

    def record(subset: Subset) -> None:
        if beats(found := value(*candidates.score(subset), len(subset)), len(subset)):
            best[len(subset)] = found, subset

    def open_terms(subset: Subset, fixed: Subset) -> list[int]:
        """The terms to drop in turn; none if no smaller model could be the best of its size."""
        terms = [place for place in free if place in subset - fixed]
        deviance = candidates.score(subset).deviance
        fewest = base + sure[list(fixed - hierarchy.smallest)].sum()
        counts = fewest + np.cumsum(np.append(0, np.sort(sure[terms])))[1:-1]
        bounds = enumerate(counts, len(fixed) + 1)
        is_open = any(beats(value(deviance, count, size), size) for size, count in bounds)
        return terms if is_open or not candidates.are_nested else []

    def visit(subset: Subset, fixed: Subset) -> None:
        advance(1)
        record(subset)
        terms = open_terms(subset, fixed)
        if not terms:
            return
        without = {place: subset - hierarchy.needed_by[place] for place in terms}
        cost = {place: candidates.score(without[place]).deviance for place in terms}
        # A term costs at least as much as those that need it, so it stays ahead of them.
        terms.sort(key=lambda place: -max(cost[i] for i in hierarchy.needed_by[place] & subset))
        for j in reversed(range(len(terms))):
            record(fixed.union(terms[:j]))
        for j in reversed(range(len(terms))):
            visit(without[terms[j]], fixed.union(terms[:j]))

    visit(hierarchy.largest, hierarchy.smallest)
    return [best[size][1] for size in sorted(best)]
