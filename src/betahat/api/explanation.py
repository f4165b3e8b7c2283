"""What a model says, in sentences."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from betahat.analyse.reading.findings import findings
from betahat.analyse.reading.outcome import outcome_moments
from betahat.analyse.reading.table import findings_table
from betahat.analyse.reading.unchanged import confirm_unchanged
from betahat.api.checks import check
from betahat.api.common import Printable
from betahat.errors import BetahatError, check_share
from betahat.estimate.fit import Fit
from betahat.present.explain import framing
from betahat.present.explain.sentences import line
from betahat.present.explain.vocabulary import Vocabulary
from betahat.present.grid import printable
from betahat.present.page import Page


@dataclass(frozen=True, repr=False, eq=False)
class Explanation(Printable):
    """A model in sentences. Print it, or take its parts."""

    title: str
    context: Sequence[str]
    """The fit, what is held equal, and what the amounts mean."""
    lines: Mapping[str, str]
    """The sentences for each variable, by its name in the data."""
    cautions: Sequence[str]
    """Notes that change the reading, and the most serious finding of the checks."""
    table: pl.DataFrame
    """The estimates and intervals behind the sentences, unrounded."""

    @property
    def text(self) -> str:
        """A line for each variable, never wrapped: for pasting into a document."""
        return "\n\n".join(map(printable, [self.title, *self._paragraphs()]))

    def _paragraphs(self) -> list[str]:
        cautions = (f"Caution: {text}" for text in self.cautions)
        return [" ".join(self.context), *self.lines.values(), *cautions]

    def _page(self) -> Page:
        return Page(self.title, [], [[text] for text in self._paragraphs()])

    def __str__(self) -> str:
        return repr(self) if sys.stdout and sys.stdout.isatty() else self.text


def explain(
    fit: Fit, labels: Mapping[str, str] | None, units: Mapping[str, str] | None, level: float
) -> Explanation:
    check_share("level", level)
    words = Vocabulary.of(fit, labels, units, level)
    base_rate = outcome_moments(fit).mean if words.measure == "points" else None
    found = findings(fit, level, base_rate)
    context = [
        framing.strength(words),
        framing.held_equal(words),
        framing.scale_note(words, base_rate),
    ]
    try:
        caveat = check(fit, words.labels).most_serious
    except BetahatError as error:
        confirm_unchanged(fit)
        caveat = f"The checks could not be run. {error}"
    return Explanation(
        framing.heading(words),
        list(filter(None, context)),
        {finding.variable: line(words, finding) for finding in found},
        framing.cautions(words, caveat),
        findings_table(found, words.measure),
    )
