"""Regression that explains and predicts.

import betahat as bh

model = bh.ols("Sales ~ TV * Radio", "Advertising.csv")
print(model)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from betahat.errors import BetahatError, BetahatWarning, DataError, FitError, FormulaError, Note
from betahat.version import __version__ as __version__

if TYPE_CHECKING:
    from betahat.api.checks import Checks
    from betahat.api.evaluation import Evaluation, evaluate
    from betahat.api.examples import example
    from betahat.api.explanation import Explanation
    from betahat.api.fitting import logit, lpm, ols, poisson, probit
    from betahat.api.group_fits import GroupFits
    from betahat.api.learners import knn, learner
    from betahat.api.model import Model, compare
    from betahat.api.overview import correlations, describe
    from betahat.api.panel import by_group, clogit
    from betahat.api.reading import read, scan
    from betahat.api.saving import load
    from betahat.api.selection import Selection
    from betahat.api.tables import table

__all__ = [
    "BetahatError", "BetahatWarning", "Checks", "DataError", "Evaluation", "Explanation",
    "FitError", "FormulaError", "GroupFits", "Model", "Note", "Selection", "by_group", "clogit",
    "compare", "correlations", "describe", "evaluate", "example", "knn", "learner", "load",
    "logit", "lpm", "ols", "poisson", "probit", "read", "scan", "table",
]  # fmt: skip

# Each name loads its module on first use, so a program pays only for what it calls.
_NAMES_IN = {
    "checks": ("Checks",),
    "evaluation": ("Evaluation", "evaluate"),
    "examples": ("example",),
    "explanation": ("Explanation",),
    "fitting": ("logit", "lpm", "ols", "poisson", "probit"),
    "group_fits": ("GroupFits",),
    "learners": ("knn", "learner"),
    "model": ("Model", "compare"),
    "overview": ("correlations", "describe"),
    "panel": ("by_group", "clogit"),
    "reading": ("read", "scan"),
    "saving": ("load",),
    "selection": ("Selection",),
    "tables": ("table",),
}


def __getattr__(name: str) -> Any:
    for module, names in _NAMES_IN.items():
        if name in names:
            globals()[name] = getattr(import_module(f"betahat.api.{module}"), name)
            return globals()[name]
    raise AttributeError(f"module 'betahat' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
