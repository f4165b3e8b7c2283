"""Each row's residual, leverage and influence, in closed form: nothing is fitted again."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import special

from betahat.analyse.inference import numbers
from betahat.arrays import Floats
from betahat.data.batch import Batch
from betahat.estimate.fit import Fit
from betahat.linalg.block import Block, product

Hat = Callable[[Batch, Block, Floats], Floats]
"""Each row's leverage, from its batch, block and index."""

FULL_LEVERAGE = 1 - 1e-9
_ROUNDING = 1e-15


@dataclass(frozen=True, slots=True)
class Residuals:
    """A batch under the fit. With `freq`, each row speaks for one of its copies."""

    block: Block
    index: Floats
    fitted: Floats
    """The mean on the scale of the formula's left side: log(y), a probability or a count."""
    residual: Floats
    """The outcome less `fitted`."""
    pearson: Floats
    """The residual, scaled so that the model gives every row the same variance."""


class Influence(NamedTuple):
    """`studentized` and `cooks_distance` are NaN at leverage 1, and throughout a perfect fit."""

    fitted: Floats
    residual: Floats
    studentized: Floats
    leverage: Floats
    cooks_distance: Floats


def is_perfect(fit: Fit) -> bool:
    return any(note.code == "perfect_fit" for note in fit.notes)


def residuals(fit: Fit, batch: Batch) -> Residuals:
    block = fit.block(batch)
    index = fit.index(batch, block)
    fitted = fit.family.mean(index)
    pearson = residual = fit.design.outcome(batch) - fitted
    if not fit.spec.is_least_squares:
        variance = fitted * fit.family.mean(-index) if fit.spec.is_binary else fitted
        pearson = residual / np.sqrt(np.maximum(variance, 1e-300))
    if (precision := fit.spec.roles.precision(batch)) is not None:
        pearson = pearson * np.sqrt(precision)
    return Residuals(block, index, fitted, residual, pearson)


def influence_measure(fit: Fit, leverage: Hat) -> Callable[[Batch], Influence]:
    return lambda batch: influence_of(fit, batch, residuals(fit, batch), leverage)


def influence_of(fit: Fit, batch: Batch, found: Residuals, leverage: Hat) -> Influence:
    hat = leverage(batch, found.block, found.index)
    rest = 1 - hat
    if hat.max() > FULL_LEVERAGE:
        alone = hat > FULL_LEVERAGE
        hat, rest = np.where(alone, 1.0, hat), np.where(alone, np.nan, rest)
    dispersion = np.nan if is_perfect(fit) else fit.dispersion
    # What the sum of squares loses when the row is left out.
    saved = found.pearson * found.pearson / rest
    if fit.spec.is_least_squares:
        squares = dispersion * fit.df_resid
        others = np.maximum(squares - saved, _ROUNDING * squares)
        squared = saved / others * (fit.df_resid - 1 or np.nan)
    else:
        squared = _deviance(fit, batch, found) + hat * saved
    studentized = np.copysign(np.sqrt(squared), found.residual)
    distance = saved * hat / rest / (dispersion * fit.solution.parameters)
    return Influence(found.fitted, found.residual, studentized, hat, distance)


def _deviance(fit: Fit, batch: Batch, found: Residuals) -> Floats:
    y = fit.design.outcome(batch)
    best = 0.0 if fit.spec.is_binary else special.xlogy(y, y) - y
    gap = np.maximum(best - fit.family.contribution(y, found.index).loglik, 0)
    return product(2 * gap, fit.spec.roles.precision(batch))


def influence(fit: Fit) -> pl.DataFrame:
    """A row for each row used. `row` is its place in the user's data, counted from 0."""
    measure = influence_measure(fit, fit.leverage())

    def table(batch: Batch) -> list[pl.DataFrame]:
        return [pl.DataFrame([pl.Series("row", batch.row), *numbers(measure(batch)._asdict())])]

    return pl.concat(fit.sample.rows.sweep(table))
