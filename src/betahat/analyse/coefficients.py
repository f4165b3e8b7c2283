"""The coefficient table, the covariance matrix and the statistics of the whole fit."""

import math
from typing import Any

import numpy as np
import polars as pl

from betahat.analyse.inference import (
    Test,
    deviance_test,
    exponentiated,
    inference,
    judged,
    lengths,
    numbers,
    testable,
    uses_deviance,
    wald_for_zero,
)
from betahat.arrays import Floats
from betahat.errors import BetahatError
from betahat.estimate.fit import Fit


def covariance(fit: Fit) -> Floats:
    root, estimated = fit.design.unshifted(fit.errors.root), fit.solution.estimated
    return np.where(np.outer(estimated, estimated), root @ root.T, np.nan)


def coefficients(fit: Fit, level: float = 0.95, exponentiate: bool = False) -> pl.DataFrame:
    beta, root = map(fit.design.unshifted, (fit.solution.beta, fit.errors.root))
    estimate, error = np.where(fit.solution.estimated, [beta, lengths(root)], np.nan)
    columns = inference(fit, estimate, error, level)
    if exponentiate:
        if fit.spec.kind not in ("logit", "clogit", "poisson"):
            raise BetahatError(
                "exponentiate gives odds ratios for logit and rate ratios for poisson, not "
                f'{fit.spec.kind}. For percentages, use effects(kind="percent").'
            )
        columns = exponentiated(columns)
    return pl.DataFrame([pl.Series("term", fit.design.names, pl.String), *numbers(columns)])


def overall_test(fit: Fit) -> Test:
    """That no term matters, under the chosen errors."""
    solution, first = fit.solution, int(fit.design.has_intercept)
    if uses_deviance(fit):
        return deviance_test(fit, solution.null_deviance - solution.deviance, _model_df(fit))
    columns = testable(fit, range(first, fit.design.width))
    return judged(fit, wald_for_zero(fit, columns), len(columns))


def _model_df(fit: Fit) -> int:
    return fit.solution.parameters - fit.null_parameters()


def stats(fit: Fit) -> dict[str, Any]:
    counts, solution, loglik = fit.counts, fit.solution, fit.loglik
    fitted = solution.parameters + fit.spec.is_least_squares  # R counts the residual variance
    overall = overall_test(fit)
    found: dict[str, Any] = {
        "n": round(counts.size),
        "n_dropped": counts.read - counts.used,
        "df_resid": round(fit.df_resid),
        "df_model": overall.df,
        "loglik": loglik,
        "aic": 2 * fitted - 2 * loglik,
        "bic": math.log(counts.size) * fitted - 2 * loglik,
    }
    unexplained = solution.deviance / fit.total_deviance() if fit.total_deviance() else math.nan
    if fit.spec.is_least_squares:
        found |= {
            "r2": 1 - unexplained,
            "adj_r2": 1 - unexplained * (counts.size - fit.design.formula.intercept) / fit.df_resid,
            "rse": math.sqrt(fit.dispersion),
            "f": overall.statistic,
            "f_p_value": overall.p_value,
        }
        if fit.design.formula.absorbed:
            found["within_r2"] = (
                1 - solution.deviance / solution.null_deviance if solution.null_deviance else None
            )
    else:
        # Under other errors `lr` keeps its value, but the valid p-value is the Wald test's.
        found |= {
            "pseudo_r2": 1 - unexplained,
            "lr": max(solution.null_deviance - solution.deviance, 0.0),
            "lr_p_value": overall.p_value,
        }
        if not uses_deviance(fit):
            found |= {"wald": overall.statistic, "wald_p_value": overall.p_value}
    return {
        name: value if value is None or math.isfinite(value) else None
        for name, value in found.items()
    }
