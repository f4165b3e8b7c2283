"""The same model with other terms. There are many such fits, so large data is sampled."""

from collections.abc import Iterable
from dataclasses import replace

from betahat.arrays import Mask
from betahat.data.batch import Batch
from betahat.design.coding import Factor
from betahat.design.rows import row_uniform
from betahat.errors import BetahatError
from betahat.estimate.fit import Fit
from betahat.estimate.regression import Regression
from betahat.formula.terms import Term

WORKING_ROWS = 50_000
_WORKING_CELLS = 2_000_000
_ENOUGH_GROUPS = 1_000
ENOUGH_EVENTS = 200
_MOST_GROWTH = 4
_SEED = 7_411


def with_intercept(fit: Fit) -> Fit:
    """`0 + g` is the same model as `g`, and should be judged against the mean as that is."""
    has_every_level = any(
        all(isinstance(piece, Factor) and piece.omitted is None for piece in term.pieces)
        for term in fit.design.terms
    )
    if not has_every_level or fit.spec.formula.intercept or fit.selected:
        return fit
    spec = replace(fit.spec, formula=replace(fit.spec.formula, intercept=True))
    return Regression(spec).fit_with_errors(fit.sample.rows)


def working_fit(fit: Fit, rarer_share: float = 1.0) -> Fit:
    """The fit itself, or its refit on a seeded sample held in memory. Small groups stay whole.

    The sample is larger for a rare event.
    """
    design, sample = fit.design, fit.sample
    usual = min(WORKING_ROWS, _WORKING_CELLS // max(len(design.dense_at), 1))
    for_events = min(ENOUGH_EVENTS / rarer_share, _MOST_GROWTH * usual)
    wanted = max(usual, for_events, 10 * design.width)
    if sample.counts.used <= wanted:
        return fit
    share = wanted / sample.counts.used
    groups = [
        *(name for term in design.formula.absorbed for name in term.names),
        *sample.roles.cluster,
        *filter(None, [fit.spec.cre]),
    ]
    name = max(groups, key=lambda name: len(sample.levels[name]), default=None)
    levels = sample.levels[name] if name and len(sample.levels[name]) >= _ENOUGH_GROUPS else None

    def is_drawn(batch: Batch) -> Mask:
        keys = levels.codes(batch.labels[name]) if name and levels else batch.row
        return row_uniform(keys, _SEED) < share

    held = sample.rows.holding(sample.rows.where(is_drawn).gather())
    return Regression(fit.spec).fit_with_errors(held)


def variant(fit: Fit, terms: Iterable[Term], with_errors: bool = True) -> Fit | None:
    """`None` if these terms cannot be fitted."""
    recipe = Regression(replace(fit.spec, formula=replace(fit.spec.formula, terms=tuple(terms))))
    try:
        return (recipe.fit_with_errors if with_errors else recipe.fit)(fit.sample.rows)
    except BetahatError:
        return None


def explained(fit: Fit) -> float:
    """R², within R² or McFadden's pseudo R²: the share of the deviance that the terms remove."""
    null = fit.solution.null_deviance
    return max(1 - fit.solution.deviance / null, 0.0) if null else 0.0


def explained_by(fit: Fit, terms: Iterable[Term]) -> float | None:
    if not (terms := tuple(terms)):
        return 0.0
    other = variant(fit, terms, with_errors=False)
    return explained(other) if other else None


def own_terms(fit: Fit, name: str) -> list[Term]:
    """The terms in this variable and no other."""
    return [term for term in fit.spec.formula.terms if term.names == (name,)]
