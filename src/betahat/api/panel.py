"""Conditional logit, fits by group, and the estimates of absorbed effects."""

from typing import Any, Unpack

import polars as pl

from betahat.analyse.fixed_effects import level_estimates
from betahat.api.fitting import Options, fit_model
from betahat.api.model import Model
from betahat.estimate.fit import Fit


def clogit(formula: str, data: Any, *, event: Any = None, **options: Unpack[Options]) -> Model:
    """Logit with an effect for each group, "y ~ x | id", by the exact conditional likelihood."""
    return fit_model("clogit", formula, data, {**options, "event": event})


def fixed_effects(fit: Fit) -> pl.DataFrame:
    return level_estimates(fit)
