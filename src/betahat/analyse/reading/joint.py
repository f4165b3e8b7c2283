"""Tests of a whole variable or interaction, which no base level, centre or coding can change."""

from collections.abc import Collection, Iterable
from functools import reduce

import numpy as np

from betahat.analyse.inference import Test, judged, wald
from betahat.analyse.influence import is_perfect
from betahat.analyse.reading.forms import joins
from betahat.arrays import Floats
from betahat.design.coding import CodedTerm, Factor, Numeric
from betahat.estimate.fit import Fit
from betahat.linalg.triangular import independent


def variable_test(fit: Fit, name: str) -> Test:
    """That the outcome does not move with the variable."""
    return _test(fit, (term for term in fit.design.terms if name in term.term.names), [name])


def interaction_test(fit: Fit, one: str, other: str) -> Test:
    """That how it moves with one does not depend on the other."""
    terms = (term for term in fit.design.terms if joins(term.term, one, other))
    return _test(fit, terms, [one, other])


def _test(fit: Fit, terms: Iterable[CodedTerm], names: Collection[str]) -> Test:
    solution, width = fit.solution, fit.design.width
    every = np.vstack([np.zeros((0, width)), *(_restrictions(t, names, width) for t in terms)])
    rows = every if solution.estimated.all() else _estimable(fit, every)
    # What separation removes is the strongest evidence, so a test of the rest would mislead.
    is_separated = solution.separation is not None and len(rows) < len(every)
    if not len(rows) or is_separated or is_perfect(fit):
        return judged(fit, None, len(rows))
    found = wald(rows @ solution.beta, rows @ solution.span.root, rows @ fit.errors.root)
    return judged(fit, found, len(rows))


def _restrictions(term: CodedTerm, names: Collection[str], width: int) -> Floats:
    """Its coefficients are zero; or where a factor has a column for every level, equal."""

    def own(piece: Numeric | Factor) -> Floats:
        is_whole = isinstance(piece, Factor) and piece.omitted is None
        is_tested = not set(names).isdisjoint(piece.part.names)
        return np.diff(np.eye(piece.width), int(is_whole and is_tested), axis=0)

    within = reduce(np.kron, map(own, term.pieces[::-1]))
    return np.pad(within, ((0, 0), (term.columns.start, width - term.columns.stop)))


def _estimable(fit: Fit, rows: Floats) -> Floats:
    """The distinct combinations of restrictions that no dropped column can move."""
    span = fit.solution.span
    for alias in span.aliases.T:
        moved = rows @ alias
        moved[np.abs(moved) <= 1e-8 * (np.abs(rows) @ np.abs(alias))] = 0
        if moved.any():
            pivot = np.abs(moved).argmax()
            rows = np.delete(rows - np.outer(moved / moved[pivot], rows[pivot]), pivot, axis=0)
    plain = rows @ span.root
    return rows[independent(plain.T, 1e-11 * np.linalg.norm(plain, axis=1))] if len(rows) else rows
