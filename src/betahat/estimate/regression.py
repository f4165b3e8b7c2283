"""Fits a regression from start to finish: bind, solve, note what happened, attach errors."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from betahat.arrays import Floats
from betahat.data.batch import Batch
from betahat.design.bind import bind
from betahat.design.design import Design
from betahat.design.rows import Rows
from betahat.design.sample import Sample, survey, total
from betahat.errors import DataError, FormulaError, Note, counted, listed
from betahat.estimate.absorbed.fit import AbsorbedFit
from betahat.estimate.absorbed.least_squares import absorbed_least_squares
from betahat.estimate.absorbed.pruning import bind_informative
from betahat.estimate.absorbed.separation import finite_poisson
from betahat.estimate.conditional.fit import ConditionalFit
from betahat.estimate.conditional.logit import conditional_logit
from betahat.estimate.covariance import with_errors
from betahat.estimate.fit import Fit, Solution, classical
from betahat.estimate.group_means import bind_with_groups, with_group_means
from betahat.estimate.least_squares import least_squares
from betahat.estimate.likelihood import maximum_likelihood
from betahat.estimate.smearing import residual_sums, smearing
from betahat.estimate.span import Triangle
from betahat.estimate.spec import Spec
from betahat.formula.syntax import label
from betahat.formula.terms import Term


@dataclass(frozen=True)
class Regression:
    """The recipe for a regression."""

    spec: Spec

    def fit(self, rows: Rows) -> Fit:
        """The estimates alone, as prediction needs them."""
        return estimate(replace(self.spec, se="classical", lags=None), rows, [])

    def fit_with_errors(self, rows: Rows, notes: Iterable[Note] = ()) -> Fit:
        return finished(estimate(self.spec, rows, list(notes)))


def finished(fit: Fit) -> Fit:
    """Estimates with the errors that their spec asks for, and the notes that only a user needs."""
    fit = fit if fit.spec.se == "classical" else with_errors(fit)
    fit = replace(fit, notes=tuple(dict.fromkeys(fit.notes)))
    return fit.noting(*_outside_unit_interval(fit)) if fit.spec.kind == "lpm" else fit


def estimate(spec: Spec, rows: Rows, notes: list[Note]) -> Fit:
    check_groups(spec)
    if spec.formula.absorbed:
        design, sample = bind_informative(spec, rows, notes)
    elif spec.cre:
        design, sample = bind_with_groups(spec, rows, notes)
    else:
        design, sample = bind(spec.formula, spec.roles, rows, notes, spec.is_binary, spec.event)
    check_suits(spec, design, sample)
    return estimate_bound(spec, design, sample, notes)


def check_groups(spec: Spec) -> None:
    absorbed = spec.formula.absorbed
    if absorbed and spec.kind in ("logit", "probit"):
        raise FormulaError(
            f"{spec.kind} cannot absorb effects: with few rows in each group, estimating one "
            "effect per group biases every slope. Use clogit, correlated random effects (cre=), "
            "or lpm."
        )
    if spec.kind == "clogit" and len(absorbed) != 1:
        raise FormulaError(
            "clogit needs exactly one grouping after |, as in y ~ x | id. Write other effects as "
            "terms: y ~ x + C(year) | id."
        )


def estimate_bound(spec: Spec, design: Design, sample: Sample, notes: list[Note]) -> Fit:
    """The fit of a design that is already bound to its sample."""
    make: Callable[..., Fit] = Fit
    if spec.cre:
        design = with_group_means(design, sample, spec.cre)
    if spec.formula.absorbed:
        triangle, solution, make, sample = _absorbing(spec, design, sample, notes)
    elif spec.is_least_squares:
        triangle, solution = least_squares(design, sample)
    else:
        triangle, solution = maximum_likelihood(spec, design, sample, notes)
    if solution.parameters >= sample.counts.size:
        raise too_few_rows(design, sample)
    notes += collinearity_notes(triangle)
    errors = classical(spec, sample.counts, solution)
    fit = make(spec, triangle.design, sample.counts, solution, errors, tuple(notes), data=sample)
    return smeared(fit.noting(*_perfect_fit(fit)))


def _perfect_fit(fit: Fit) -> list[Note]:
    # Several absorbed effects are solved to a tolerance, which leaves more than rounding.
    least = 1e-18 if len(fit.spec.formula.absorbed) > 1 else 1e-24
    if not fit.spec.is_least_squares or fit.solution.deviance > least * fit.total_deviance():
        return []
    text = (
        "The fit is perfect, so errors and tests mean nothing. Does a predictor restate the "
        "outcome?"
    )
    return [Note("perfect_fit", text, warns=True)]


def _absorbing(
    spec: Spec, design: Design, sample: Sample, notes: list[Note]
) -> tuple[Triangle, Solution, Callable[..., Fit], Sample]:
    if spec.kind == "clogit":
        triangle, solution, absorption = conditional_logit(design, sample, notes)
        return triangle, solution, partial(ConditionalFit, absorption=absorption), sample
    if spec.is_least_squares:
        triangle, solution, absorption = absorbed_least_squares(design, sample)
    else:
        triangle, solution, absorption, sample = finite_poisson(spec, design, sample, notes)
    notes += absorption.notes()
    return triangle, solution, partial(AbsorbedFit, absorption=absorption), sample


def check_suits(spec: Spec, design: Design, sample: Sample) -> None:
    if design.width > sample.counts.size:
        raise too_few_rows(design, sample)
    outcome = design.formula.outcome
    if spec.kind == "poisson" and (lowest := design.extents[outcome.text].low) < 0:
        raise DataError(
            f"A Poisson outcome cannot be negative, but {label(outcome)} goes down to {lowest:g}. "
            "Correct those values or use ols."
        )


def too_few_rows(design: Design, sample: Sample) -> DataError:
    widest = max(design.terms, key=lambda term: len(term.columns), default=None)
    blame = ""
    if widest and len(widest.columns) > 1:
        blame = f" ({len(widest.columns):,} from {widest.term.label})"
    if design.formula.absorbed:
        blame += " besides its absorbed levels"
    return DataError(
        f"The model has {counted(design.width, 'column')}{blame} but only "
        f"{counted(sample.counts.size, 'row')} to fit them, and it needs more rows than columns. "
        "Use fewer terms or more data."
    )


def collinearity_notes(triangle: Triangle) -> list[Note]:
    dropped = np.flatnonzero(~triangle.span.kept)
    if not len(dropped):
        return []
    names, involved = triangle.design.names, triangle.involved()

    def reason(column: int, others: Iterable[int]) -> str:
        sources = [names[other] for other in others if other != column]
        if effects := listed(term.label for term in triangle.design.formula.absorbed):
            if not sources:
                return f"{names[column]} has no variation left within {effects}"
            sources.append("the absorbed effects")
        if not sources:
            return f"{names[column]} is zero in every row used"
        if sources == ["Intercept"]:
            return f"{names[column]} is constant"
        return f"{names[column]} is an exact combination of {listed(sources)}"

    reasons = [
        reason(column, np.flatnonzero(involved[:, i])) for i, column in enumerate(dropped[:5])
    ]
    if len(dropped) > 5:
        reasons.append(f"and likewise {counted(len(dropped) - 5, 'more column')}")
    verdict = "It gets" if len(dropped) == 1 else "They get"
    return [Note("collinear", f"{'; '.join(reasons)}. {verdict} no estimate.", warns=True)]


def smeared(fit: Fit) -> Fit:
    """With what it takes to predict y from a least-squares model of log(y) or sqrt(y)."""
    scale = fit.design.scale
    if scale is None or not fit.spec.is_least_squares:
        return fit

    def measure(batch: Batch) -> Floats:
        block = fit.block(batch)
        index = fit.index(batch, block)
        return residual_sums(
            scale, block, index, fit.design.outcome(batch) - index, fit.spec.roles.weight(batch)
        )

    sums, counts = fit.sample.rows.sweep(measure), fit.counts
    root, has_intercept = fit.solution.span.root, fit.design.has_intercept
    return replace(
        fit, smearing=smearing(scale, sums, root, counts.weight, counts.size, has_intercept)
    )


def _outside_unit_interval(fit: Fit) -> list[Note]:
    def measure(batch: Batch) -> Floats:
        index, copies = fit.index(batch, fit.block(batch)), fit.spec.roles.copies(batch)
        return np.array([total(index < -1e-12, copies), total(index > 1 + 1e-12, copies)])

    below, above = fit.sample.rows.sweep(measure)
    text = (
        f"Fitted probabilities are below 0 in {counted(below, 'row')} and above 1 in "
        f"{counted(above, 'row')}."
    )
    return [Note("outside_unit_interval", text)] if below or above else []


def refit(fit: Fit, terms: Iterable[Term]) -> Fit:
    """The same model on the same rows with only some of its terms, and classical errors."""
    formula = replace(fit.spec.formula, terms=tuple(terms))
    spec = replace(fit.spec, formula=formula, se="classical", lags=None)
    return estimate_bound(spec, replace(fit.design, formula=formula), fit.sample, [])


def with_other_errors(fit: Fit, spec: Spec) -> Fit:
    """The same estimates under a spec that differs only in its errors, clusters or time."""
    sample, roles = fit.sample, spec.roles
    if roles != sample.roles:
        columns = [*roles.cluster, *([roles.time] if roles.time else [])]
        notes = sample.rows.table.prepare(columns)
        seen = survey(sample.rows, roles, roles.numbers, roles.cluster, notes)
        if lost := sample.counts.used - seen.counts.used:
            raise DataError(
                f"{listed(columns, last='or')} is missing in {counted(lost, 'row')} of this fit, "
                "so the estimates would change. Give the option when fitting instead."
            )
        extents, levels = {**sample.extents, **seen.extents}, {**sample.levels, **seen.levels}
        sample = replace(seen, counts=sample.counts, extents=extents, levels=levels)
    return with_errors(replace(fit, spec=spec, data=sample))
