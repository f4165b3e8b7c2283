"""Conditional logit, and fits by group."""

from collections.abc import Callable
from typing import Any, Unpack

from betahat.api.fitting import Options, fit_model, logit, lpm, ols, poisson, probit
from betahat.api.group_fits import GroupFits, fit_by_group
from betahat.api.model import Model, Names
from betahat.errors import BetahatError


def clogit(formula: str, data: Any, *, event: Any = None, **options: Unpack[Options]) -> Model:
    """Logit with an effect for each group, "y ~ x | id", by the exact conditional likelihood."""
    return fit_model("clogit", formula, data, {**options, "event": event})


def by_group(
    model: Callable[..., Model], formula: str, data: Any, *, by: Names, **options: Any
) -> GroupFits:
    """`model`, such as `bh.ols`, fitted to each group of `by` with that function's options."""
    if not any(model is each for each in (ols, lpm, logit, probit, poisson, clogit)):
        raise BetahatError(
            "by_group takes bh.ols, bh.lpm, bh.logit, bh.probit, bh.poisson or bh.clogit first: "
            'by_group(bh.ols, "y ~ x", data, by="store").'
        )
    return fit_by_group(model.__name__, formula, data, by, options)
