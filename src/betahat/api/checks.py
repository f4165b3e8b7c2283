"""Whether a fit can be trusted."""

from collections.abc import Mapping

import polars as pl

from betahat.analyse.checks.result import PROBLEM
from betahat.analyse.checks.run import run_checks
from betahat.analyse.influence import influence
from betahat.analyse.vif import vif
from betahat.api.common import Printable
from betahat.estimate.fit import Fit
from betahat.present.checks import Row, by_gravity, checks_page, worded
from betahat.present.page import Page

__all__ = ["Checks", "check", "influence", "vif"]

_SCHEMA = {
    name: pl.Float64 if name in ("statistic", "p_value") else pl.String for name in Row._fields
}


class Checks(Printable):
    """What may be wrong with a model, how much that matters, and what to do."""

    def __init__(self, fit: Fit, rows: list[Row]) -> None:
        self._fit, self._rows = fit, rows

    def _page(self) -> Page:
        return checks_page(self._fit, self._rows)

    @property
    def table(self) -> pl.DataFrame:
        """`check, statistic, p_value, verdict, finding, remedy`: the six checks, then others."""
        return pl.DataFrame(self._rows, _SCHEMA, orient="row")

    @property
    def most_serious(self) -> str | None:
        """The finding of the gravest problem, if there is a problem."""
        gravest = by_gravity(self._rows)[0]
        return gravest.finding if gravest.verdict == PROBLEM else None


def check(fit: Fit, labels: Mapping[str, str] | None = None) -> Checks:
    return Checks(fit, worded(fit, run_checks(fit), labels))
