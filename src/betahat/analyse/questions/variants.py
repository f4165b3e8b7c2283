"""The same model with other terms. There are many such fits, so large data is sampled."""

from collections.abc import Iterable
from dataclasses import replace

from betahat.arrays import Mask
from betahat.data.batch import Batch
from betahat.design.rows import row_uniform
from betahat.errors import BetahatError
from betahat.estimate.fit import Fit
from betahat.estimate.regression import Regression
from betahat.formula.terms import Term

WORKING_ROWS = 50_000
_WORKING_CELLS = 2_000_000
_ENOUGH_GROUPS = 1_000
_SEED = 7_411


def working_fit(fit: Fit) -> Fit:
    """The fit itself, or its refit on a seeded sample held in memory. Small groups stay whole."""
    design, sample = fit.design, fit.sample
    wanted = max(
        min(WORKING_ROWS, _WORKING_CELLS // max(len(design.dense_at), 1)), 10 * design.width
    )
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
