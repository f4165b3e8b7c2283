"""A fitted regression, as users hold it."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import polars as pl

from betahat.analyse import coefficients
from betahat.analyse.inference import tests_table
from betahat.api.common import Printable, warn
from betahat.arrays import Floats
from betahat.data.sources import open_table
from betahat.design.resolve import resolve_roles
from betahat.engine.threads import single_threaded_blas
from betahat.errors import BetahatError, Note
from betahat.estimate.fit import Fit
from betahat.estimate.protocols import Recipe
from betahat.estimate.regression import Regression, with_other_errors
from betahat.estimate.spec import chosen_se
from betahat.present.page import Page
from betahat.present.summary import summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from betahat.api.checks import Checks
    from betahat.api.explanation import Explanation
    from betahat.api.scoring import Scored
    from betahat.api.selection import Selection

Names = str | Sequence[str]


class Model(Printable):
    """A fitted regression. Print it for the summary."""

    # Methods import their work when called, so that a plain fit starts quickly.

    def __init__(self, fit: Fit, recipe: Recipe | None = None) -> None:
        self._fit = fit
        self._recipe: Any = recipe or Regression(fit.spec)

    def _page(self) -> Page:
        return summary(self._fit)

    def _on_data(self) -> Fit:
        """The fit, once its rows are known to be at hand and unchanged."""
        self._fit.sample.rows.table.verify()
        return self._fit

    def _with_data(self, data: Any) -> Model:
        from betahat.api import saving

        return saving.with_data(self, data)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the saved format, so it has no rows and outlives this release."""
        from betahat.api import saving

        return saving.from_text, (saving.to_text(self),)

    def __copy__(self, _memo: Any = None) -> Model:
        """A model never changes, so it is its own copy, and keeps its rows."""
        return self

    __deepcopy__ = __copy__

    @property
    def formula(self) -> str:
        """The formula with every term spelled out."""
        return self._fit.spec.formula.text

    @property
    def notes(self) -> list[Note]:
        """What was assumed, removed or noticed; each has a `code` and a `text`."""
        return self._fit.all_notes

    def coefficients(self, level: float = 0.95, *, exponentiate: bool = False) -> pl.DataFrame:
        """Estimates with errors, tests and intervals. `exponentiate` gives odds or rate ratios."""
        return coefficients.coefficients(self._fit, level, exponentiate)

    def stats(self) -> dict[str, Any]:
        """Rows used, fit statistics and the overall test."""
        return coefficients.stats(self._fit)

    def covariance(self) -> Floats:
        """The covariance of the coefficients, in their order; NaN for those with no estimate."""
        return coefficients.covariance(self._fit)

    @single_threaded_blas()
    def with_se(
        self,
        se: str | None = None,
        *,
        cluster: Names | None = None,
        time: str | None = None,
        lags: int | None = None,
    ) -> Model:
        """The same estimates with other standard errors."""
        fit = self._on_data()
        given = resolve_roles(fit.sample.rows.table, [], cluster=cluster, time=time)
        roles = replace(
            fit.spec.roles, cluster=given.cluster, time=given.time or fit.spec.roles.time
        )
        spec = replace(
            fit.spec, roles=roles, se=chosen_se(fit.spec.kind, se, roles, lags), lags=lags
        )
        other = with_other_errors(fit, spec)
        warn(other.errors.notes)
        return Model(other, self._recipe if fit.selected else None)

    @single_threaded_blas()
    def predict(
        self,
        data: Any = None,
        *,
        interval: str | None = None,
        level: float = 0.95,
        scale: str = "response",
        weights: Any = None,
    ) -> pl.DataFrame:
        """One row for each row of `data` (by default, the model's own), in order.

        `interval` is "confidence" or "prediction". `scale="model"` gives the linear index. A row
        that cannot be predicted gets null and a `note`.
        """
        from betahat.analyse.predict import predictions, scorer

        table = self._on_data().sample.rows.table if data is None else open_table(data)
        notes: list[Note] = []
        rows, score = scorer(self._fit, table, notes, interval, level, scale, weights)
        warn(notes)
        return pl.concat(predictions(rows, score, interval is not None))

    def write_predictions(
        self,
        path: str | os.PathLike[str],
        data: Any,
        *,
        keep: Sequence[str] = (),
        interval: str | None = None,
        level: float = 0.95,
        scale: str = "response",
        weights: Any = None,
        client: Any = None,
    ) -> Scored:
        """Stream `predict(data)` to a CSV, Parquet or Excel file, or a folder of parts.

        `keep` names columns to copy across. With a Dask `client`, the workers write the parts.
        """
        from betahat.api.scoring import write_predictions

        names = [keep] if isinstance(keep, str) else keep
        options: dict[str, Any] = {"interval": interval, "level": level, "scale": scale}
        return write_predictions(
            self, path, open_table(data, client), keep=names, weights=weights, **options
        )

    def test(self, hypotheses: Names) -> pl.DataFrame:
        """The Wald test of equations such as "Radio = 4*TV", or that a named term is zero."""
        from betahat.analyse.hypotheses import test_hypotheses

        return tests_table([test_hypotheses(self._fit, hypotheses)])

    @single_threaded_blas()
    def anova(self) -> pl.DataFrame:
        """A type II test of each term."""
        from betahat.analyse.nested import anova

        return anova(self._on_data())

    @single_threaded_blas()
    def effects(
        self,
        variables: Names | None = None,
        *,
        at: str | Mapping[str, Any] | None = None,
        by: Names | None = None,
        change: Mapping[str, Any] | None = None,
        kind: str | None = None,
        scale: str = "response",
        level: float = 0.95,
    ) -> pl.DataFrame:
        """How the prediction moves with each variable, averaged over the sample.

        `at` is "mean" or values to hold fixed. `change` gives a finite step (4, "10%") or a pair
        (from, to). `kind` is "slope", "elasticity" or "percent".
        """
        from betahat.analyse.effects import effects

        return effects(self._on_data(), variables, at, by, change, kind, scale, level)

    @single_threaded_blas()
    def what_if(
        self, changes: Mapping[str, Any], *, data: Any = None, by: Names | None = None
    ) -> pl.DataFrame:
        """The mean prediction as observed, and with variables set (16, "no") or moved ("+10%")."""
        from betahat.analyse.what_if import what_if

        notes: list[Note] = []
        source = self._on_data().sample if data is None else open_table(data)
        table = what_if(self._fit, source, changes, by, notes)
        warn(notes)
        return table

    def classify(self, threshold: float | None = None) -> pl.DataFrame:
        """Shares predicted correctly under three threshold rules, or at `threshold`."""
        from betahat.analyse.classify import classify

        return classify(self._fit, self._on_data().sample, threshold)

    @single_threaded_blas()
    def influence(self) -> pl.DataFrame:
        """Residual, leverage and Cook's distance for each row used."""
        from betahat.api import checks

        return checks.influence(self._on_data())

    def vif(self) -> pl.DataFrame:
        """The generalised variance inflation factor of each term."""
        from betahat.api import checks

        return checks.vif(self._on_data())

    @single_threaded_blas()
    def check(self) -> Checks:
        """What may be wrong with the model, how much that matters, and what to do."""
        from betahat.api import checks

        return checks.check(self._on_data())

    def plot(self, kind: str = "checks", *, ax: Axes | None = None, **options: Any) -> Figure:
        """A Matplotlib figure; the manual lists each kind and its options."""
        from betahat.api import plots

        return plots.plot(self._on_data(), kind, ax, options)

    @single_threaded_blas()
    def select(
        self, method: str = "mixed", *, criterion: str = "bic", keep: Names = (), **options: Any
    ) -> Selection:
        """Search among the model's terms: "forward", "backward", "mixed" or "exhaustive"."""
        from betahat.api import selection

        return selection.select(self._on_data(), method, criterion, keep, options)

    @single_threaded_blas()
    def explain(
        self,
        *,
        labels: Mapping[str, str] | None = None,
        units: Mapping[str, str] | None = None,
        level: float = 0.95,
    ) -> Explanation:
        """What the model says, a line for each variable, in the data's units."""
        from betahat.api import explanation

        return explanation.explain(self._on_data(), labels, units, level)

    @single_threaded_blas()
    def report(
        self,
        path: str | os.PathLike[str],
        *,
        labels: Mapping[str, str] | None = None,
        units: Mapping[str, str] | None = None,
        title: str | None = None,
    ) -> None:
        """Write one offline HTML file with the answer, the evidence and the checks."""
        from betahat.api import report

        report.write_report(self, path, labels, units, title)

    def fixed_effects(self) -> pl.DataFrame:
        """The estimate for each level of each absorbed effect."""
        from betahat.analyse.fixed_effects import level_estimates

        return level_estimates(self._fit)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, without its data."""
        from betahat.api import saving

        saving.save(self, path)


def compare(small: Model, big: Model) -> pl.DataFrame:
    """Test a model against a larger one that contains it, on the same rows."""
    from betahat.analyse import nested

    if not isinstance(small, Model) or not isinstance(big, Model):
        raise BetahatError(
            "compare takes two fitted regressions. To rank other models, use bh.evaluate."
        )
    return tests_table([nested.compare(small._on_data(), big._on_data())])
