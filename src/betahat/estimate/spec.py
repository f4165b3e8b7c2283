"""What the user asked for, before any data is seen."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from betahat.design.sample import Roles
from betahat.errors import BetahatError, check_choice, check_count
from betahat.estimate.families import LOGIT, NORMAL, POISSON, PROBIT, Family
from betahat.formula.terms import Formula

SE_KINDS = ("classical", "HC0", "HC1", "HC2", "HC3", "HAC")


class ModelKind(NamedTuple):
    title: str
    family: Family
    binary: bool
    default_se: str


KINDS = {
    "ols": ModelKind("Least squares", NORMAL, False, "classical"),
    "lpm": ModelKind("Linear probability model", NORMAL, True, "HC1"),
    "logit": ModelKind("Logit", LOGIT, True, "classical"),
    "probit": ModelKind("Probit", PROBIT, True, "classical"),
    "poisson": ModelKind("Poisson regression", POISSON, False, "HC1"),
    "clogit": ModelKind("Conditional logit", LOGIT, True, "classical"),
}


@dataclass(frozen=True)
class Spec:
    kind: str
    formula: Formula
    roles: Roles
    se: str = "classical"
    """One of `SE_KINDS`, or "clustered"."""
    lags: int | None = None
    event: Any = None
    firth: bool = False
    cre: str | None = None
    """The groups whose means are added to the columns."""

    @property
    def family(self) -> Family:
        return KINDS[self.kind].family

    @property
    def is_binary(self) -> bool:
        return KINDS[self.kind].binary

    @property
    def is_least_squares(self) -> bool:
        return self.kind in ("ols", "lpm")


def chosen_se(kind: str, se: str | None, roles: Roles, lags: int | None) -> str:
    """The kind of errors that the options add up to."""
    if se is not None:
        se = next((name for name in SE_KINDS if name.lower() == str(se).lower()), se)
        check_choice("se", se, SE_KINDS)
    if kind == "clogit" and se in ("HC2", "HC3", "HAC"):
        raise BetahatError(
            f'The units of clogit are whole groups, so it has no {se} errors. Use se="HC1" or '
            "cluster."
        )
    if lags is not None:
        check_count("lags", lags, 0)
        if se != "HAC":
            raise BetahatError('lags applies only to se="HAC".')
    if roles.cluster and se is not None:
        raise BetahatError(
            f"cluster already sets the kind of errors. Leave out se={se!r} or cluster."
        )
    return "clustered" if roles.cluster else se or KINDS[kind].default_se
