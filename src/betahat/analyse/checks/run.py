"""Runs every check that suits a fit. Those that need each row share one pass."""

from typing import Any

import numpy as np

from betahat.analyse.checks import binned, curvature, dispersion, leverage, outliers, spread
from betahat.analyse.checks.collinearity import collinearity
from betahat.analyse.checks.correlation import correlated_errors
from betahat.analyse.checks.pilot import Pilot
from betahat.analyse.checks.result import Reason, Result, Seen, skipped
from betahat.analyse.checks.skew import skewed_variables
from betahat.analyse.influence import Hat, influence_of, is_perfect, residuals
from betahat.data.batch import Batch
from betahat.design.sample import total
from betahat.errors import BetahatError
from betahat.estimate.fit import Fit

SIX = (
    "nonlinearity",
    "correlated_errors",
    "unequal_variance",
    "outliers",
    "leverage",
    "collinearity",
)
_BY_ROW = ("nonlinearity", "unequal_variance", "outliers", "leverage")
FEWEST_DF = 5
FEWEST_EVENTS = 8


def run_checks(fit: Fit) -> list[Result]:
    """The six checks of every model, in order, and then those of its kind."""
    results = [collinearity(fit)]
    if reason := _obstacle(fit):
        results += [skipped(check, reason) for check in (*_BY_ROW, "correlated_errors")]
    else:
        with np.errstate(divide="ignore", over="ignore"):
            pilot = Pilot.of(fit)
            results += [correlated_errors(pilot), *_by_row(pilot), skewed_variables(pilot)]
    if fit.selected:
        results = [result._replace(p_value=None) for result in results]
    return sorted(results, key=lambda r: SIX.index(r.check) if r.check in SIX else len(SIX))


def _obstacle(fit: Fit) -> Reason | None:
    if fit.spec.kind == "clogit":
        return "conditional"
    if is_perfect(fit):
        return "perfect_fit"
    return "few_rows" if fit.df_resid < FEWEST_DF else None


def _late_obstacle(fit: Fit, squares: float, events: float) -> Reason | None:
    """What only the pass shows: from the sums of squared Pearson residuals and of the outcome."""
    if not fit.spec.is_least_squares and squares <= 1e-16 * fit.counts.size:
        return "perfect_fit"
    is_rare = fit.spec.is_binary and min(events, fit.counts.size - events) < FEWEST_EVENTS
    return "few_events" if is_rare else None


def _by_row(pilot: Pilot) -> list[Result]:
    fit = pilot.fit
    hat, is_exact = _hat(fit)
    probes = [curvature.probe(pilot), spread.probe(pilot), outliers.probe(pilot, hat, is_exact)]
    if is_exact:
        probes.append(leverage.probe(pilot))
    if fit.spec.kind != "ols":
        probes.append(binned.calibration(pilot))
    elif is_exact:
        probes.append(binned.coverage(pilot))
    if fit.spec.kind == "poisson":
        probes.append(dispersion.probe(fit))
    measures = [probe.measure for probe in probes]

    def measure(batch: Batch) -> tuple[Any, ...]:
        found, copies = residuals(fit, batch), fit.spec.roles.copies(batch)
        influence = influence_of(fit, batch, found, hat)
        seen = Seen(batch, found, copies, influence)
        totals = [total(each, copies) for each in (found.pearson**2, fit.design.outcome(batch))]
        return np.array(totals), *(each(seen) for each in measures)

    (squares, events), *sums = fit.sample.rows.sweep(measure)
    if reason := _late_obstacle(fit, squares, events):
        return [skipped(check, reason) for check in _BY_ROW]
    noise = curvature.noise(fit, squares)
    results = [] if is_exact else [skipped("leverage", "inexact_leverage")]
    for probe, own in zip(probes, sums, strict=True):
        results += probe.conclude(own, noise)
    return results


def _hat(fit: Fit) -> tuple[Hat, bool]:
    """Leverage, and whether it is exact. Otherwise its mean serves to standardise residuals."""
    try:
        return fit.leverage(), True
    except BetahatError:
        mean = fit.solution.parameters / fit.counts.size
        return lambda batch, *_: np.full(len(batch), mean), False
