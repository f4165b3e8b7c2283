"""Everything that the sections draw on, each worked out once and only if asked for."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from betahat.analyse.checks.run import run_checks
from betahat.analyse.coefficients import stats
from betahat.analyse.questions.contributions import Contribution, contributions
from betahat.analyse.questions.overview import Spread, overview
from betahat.analyse.questions.variants import ENOUGH_EVENTS, with_intercept, working_fit
from betahat.analyse.reading.findings import Finding, findings
from betahat.analyse.reading.outcome import outcome_moments
from betahat.analyse.validation.validate import Validation
from betahat.design.levels import Levels
from betahat.design.summaries import Moments
from betahat.errors import counted
from betahat.estimate.fit import Fit
from betahat.present import checks
from betahat.present.explain.vocabulary import Vocabulary
from betahat.present.plots.canvas import Panel
from betahat.present.plots.kinds import panels
from betahat.present.plots.svg import svg
from betahat.present.report.blocks import Chart, Figure, Missing, attempt

_MOST_CURVES = 6
_INDEXES = {
    "logit": "the log odds",
    "clogit": "the log odds",
    "probit": "the probit index",
    "poisson": "the log of the mean",
}
_ABOUT_CALLS = re.compile(r'^plot\("\w+"\) does not suit this model: | Use "\w+".*')


@dataclass(frozen=True)
class Study:
    words: Vocabulary
    validate: Callable[[float], Validation]
    """Scores the model beside KNN, given `rarer_share`. Rivals are made in a higher layer."""

    @property
    def fit(self) -> Fit:
        return self.words.fit

    @cached_property
    def stats(self) -> dict[str, Any]:
        return stats(self.fit)

    @cached_property
    def outcome(self) -> Moments:
        return outcome_moments(self.fit)

    @cached_property
    def variables(self) -> dict[str, Spread | Levels]:
        return overview(self.fit)

    @property
    def base_rate(self) -> float | None:
        return self.outcome.mean if self.words.measure == "points" else None

    @property
    def rarer_share(self) -> float:
        """Of the two values of a binary outcome; 1 for any other."""
        return 1.0 if self.base_rate is None else min(self.base_rate, 1 - self.base_rate)

    @cached_property
    def centred(self) -> Fit:
        return with_intercept(self.fit)

    @cached_property
    def working(self) -> Fit:
        return working_fit(self.centred, self.rarer_share)

    @cached_property
    def contributions(self) -> list[Contribution]:
        return contributions(self.fit, self.working)

    @cached_property
    def findings(self) -> list[Finding]:
        """In order of what each variable adds, where that is known."""
        ranked = attempt(lambda: self.contributions)
        found = findings(self.fit, self.words.level, self.base_rate)
        if isinstance(ranked, Missing):
            return found
        place = {each.variable: i for i, each in enumerate(ranked)}
        return sorted(found, key=lambda each: place.get(each.variable, len(place)))

    @cached_property
    def checks(self) -> list[checks.Row]:
        return checks.worded(self.fit, run_checks(self.fit), self.words.labels)

    @cached_property
    def validation(self) -> Validation:
        return self.validate(self.rarer_share)

    @property
    def fit_measure(self) -> str:
        """The name of `variants.explained`."""
        spec = self.fit.spec
        name = "R²" if spec.is_least_squares else "pseudo R²"
        return f"within {name}" if spec.formula.absorbed and spec.kind != "clogit" else name

    @property
    def index_scale(self) -> str | None:
        """What the terms add up to, where that is not the outcome itself."""
        return self.words.modelled if self.fit.smearing else _INDEXES.get(self.fit.spec.kind)

    @property
    def sample_note(self) -> str:
        if self.working is self.centred:
            return ""
        rows = self.working.counts.used
        text = f" From a random sample of {counted(rows, 'row')}"
        if self.base_rate is not None and (rarer := rows * self.rarer_share) < ENOUGH_EVENTS / 2:
            return f"{text}, with only about {rarer:.0f} of the rarer outcome: weak evidence."
        return f"{text}."

    def charts(self, kind: str, fit: Fit | None = None, **options: Any) -> list[Figure]:
        """The panels of one kind of plot, in the user's names and units."""
        words, columns = self.words, self.fit.sample.rows.table.names
        with_units = {
            name: f"{words.labels.get(name, name)} ({unit})" for name, unit in words.units.items()
        }
        labels = {
            name: text for name, text in {**words.labels, **with_units}.items() if name in columns
        }
        return drawn(lambda: panels(fit or self.fit, kind, labels=labels, **options))

    @cached_property
    def observed(self) -> list[Figure]:
        return self.charts("observed")

    @cached_property
    def diagnostics(self) -> list[Figure]:
        """Drawn together, as they share their passes. The residuals come first."""
        return self.charts("checks")

    @property
    def roc(self) -> list[Figure]:
        return [
            each
            for each in self.diagnostics
            if isinstance(each, Chart) and each.title == "ROC curve"
        ]

    @cached_property
    def curves(self) -> list[Figure]:
        """The fitted outcome against each leading variable."""
        names = [each.variable for each in self.findings if each.has_estimate][:_MOST_CURVES]
        return self.charts("fit", x=names) if names else []


def drawn(make: Callable[[], list[Panel]]) -> list[Figure]:
    """Or why there are none. The page sets each title and note, so that they wrap."""

    def chart(panel: Panel) -> Figure:
        return Chart(svg(replace(panel, note=""), titled=False), panel.title, panel.note)

    found = attempt(lambda: list(map(chart, make())))
    if isinstance(found, Missing):  # Advice on other calls to plot() is no use on a page.
        return [Missing(_ABOUT_CALLS.sub("", found.reason))]
    return found
