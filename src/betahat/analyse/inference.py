"""The steps that every estimate shares: its interval and p-value, and the Wald test."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import special
from scipy.linalg import solve_triangular

from betahat.arrays import Floats
from betahat.errors import check_share
from betahat.estimate.fit import Fit
from betahat.linalg.triangular import cholesky, qr


def critical_value(df: float, level: float) -> float:
    check_share("level", level)
    share = (1 + float(level)) / 2
    return float(special.ndtri(share) if math.isinf(df) else special.stdtrit(df, share))


def lengths(rows: Floats) -> Floats:
    """Standard errors, from gradients times the covariance root."""
    return np.sqrt(np.einsum("ij,ij->i", rows, rows))


def inference(fit: Fit, estimate: Floats, error: Floats, level: float) -> dict[str, Floats]:
    """The columns `estimate` to `conf_high`. NaN in, NaN out."""
    df = fit.errors.df
    statistic = estimate / np.where(error > 0, error, np.nan)
    below = -np.abs(statistic)
    p_value = 2 * (special.ndtr(below) if math.isinf(df) else special.stdtr(df, below))
    margin = critical_value(df, level) * error
    return {
        "estimate": estimate,
        "std_error": error,
        "statistic": statistic,
        "p_value": p_value * np.nan if fit.selected else p_value,
        "conf_low": estimate - margin,
        "conf_high": estimate + margin,
    }


def exponentiated(
    columns: dict[str, Floats], rows: np.ndarray | bool = True, percent: bool = False
) -> dict[str, Floats]:
    """Estimates made on a log scale, as ratios or percentages. Tests stay those of the log."""
    times = 100 if percent else 1
    with np.errstate(over="ignore", invalid="ignore"):
        changed = {"std_error": times * np.exp(columns["estimate"]) * columns["std_error"]}
        for name in ("estimate", "conf_low", "conf_high"):
            changed[name] = times * (np.expm1 if percent else np.exp)(columns[name])
    return columns | {
        name: np.where(rows, values, columns[name]) for name, values in changed.items()
    }


def numbers(columns: dict[str, Floats]) -> list[pl.Series]:
    """Table columns in which NaN has become null."""
    return [pl.Series(name, values, nan_to_null=True) for name, values in columns.items()]


class Test(NamedTuple):
    """F for least squares, else chi-squared. No statistic means that the errors cannot give one."""

    test: str
    statistic: float | None
    df: int
    p_value: float | None


def tests_table(tests: Iterable[Test]) -> pl.DataFrame:
    schema = {"test": pl.String, "statistic": pl.Float64, "df": pl.Int64, "p_value": pl.Float64}
    return pl.DataFrame(list(tests), schema=schema, orient="row")


def judged(fit: Fit, chi_squared: float | None, df: int, by_likelihood: bool = False) -> Test:
    """A chi-squared quantity on the scale, and against the distribution, that suits the model."""
    is_f = fit.spec.is_least_squares
    if is_f:
        name = "F" if by_likelihood or fit.spec.se == "classical" else "Wald F"
    else:
        name = "likelihood ratio" if by_likelihood else "Wald chi-squared"
    if chi_squared is None or not df:
        return Test(name, None, df, None)
    statistic = max(chi_squared, 0.0) / (df if is_f else 1)
    p_value = special.fdtrc(df, fit.errors.df, statistic) if is_f else special.chdtrc(df, statistic)
    return Test(name, statistic, df, None if fit.selected else float(p_value))


def deviance_test(fit: Fit, extra_deviance: float, df: int) -> Test:
    """The partial F or likelihood-ratio test of dropping terms from `fit`."""
    chi_squared = extra_deviance / fit.dispersion if fit.dispersion else None
    return judged(fit, chi_squared, df, by_likelihood=True)


def uses_deviance(fit: Fit) -> bool:
    """Deviance tests assume classical errors and an unpenalised fit."""
    return fit.spec.se == "classical" and not fit.spec.firth


def wald(gap: Floats, plain: Floats, chosen: Floats) -> float | None:
    """gap' V⁻¹ gap for V = chosen · chosen'; `None` if V is singular, as with too few clusters.

    `plain` is the same root under classical errors, which gives a yardstick free of units.
    """
    upper = qr(plain.T)
    gap, chosen = (
        solve_triangular(upper, each, trans="T", check_finite=False) for each in (gap, chosen)
    )
    covariance = chosen @ chosen.T
    factor = cholesky(covariance)
    floor = 1e-10 * covariance.diagonal().max(initial=0)
    if factor is None or (factor.diagonal() ** 2 < floor).any():
        return None
    return float(np.sum(solve_triangular(factor, gap, trans="T") ** 2))


def testable(fit: Fit, columns: Iterable[int]) -> list[int]:
    """The columns less the redundant ones. Those that separation makes infinite still count."""
    separation, estimated = fit.solution.separation, fit.solution.estimated
    counted = estimated if separation is None else estimated | separation.any(axis=1)
    return [column for column in columns if counted[column]]


def wald_for_zero(fit: Fit, columns: list[int]) -> float | None:
    """The Wald statistic that these coefficients, the intercept not among them, are all zero."""
    solution = fit.solution
    if not columns:
        return 0.0
    if not solution.estimated[columns].all():
        return None
    return wald(solution.beta[columns], solution.span.root[columns], fit.errors.root[columns])
