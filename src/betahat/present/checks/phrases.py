"""What the wording of every check shares."""

import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from betahat.analyse.checks.result import Result
from betahat.estimate.fit import Fit
from betahat.formula.syntax import Expression, label
from betahat.formula.terms import Formula

Words = tuple[str, str | None]
"""A finding, and its remedy if there is one."""

REASONS = {
    "perfect_fit": "The fit is perfect, so there are no residuals to examine.",
    "few_rows": "There are too few rows beyond the number of coefficients to judge the residuals.",
    "few_events": "The rarer outcome occurs too seldom to judge the residuals.",
    "conditional": "A conditional logit gives no probability for a row, and so no residual.",
    "no_curve": "The model fits each of its groups separately, which leaves no room for a curve.",
    "no_terms": "The model has no predictor with an estimate.",
    "no_time": (
        "The rows have no known order or groups. If they have, give time= or cluster= when fitting."
    ),
    "repeated_time": (
        "Times repeat, so the rows are not one series. For a panel, give cluster= the column that "
        "names the unit."
    ),
    "few_groups": "There are too few groups to measure correlation within them.",
    "variance_follows_mean": "In this model the variance follows from the mean.",
    "two_valued": "With a yes-or-no outcome, a large residual only marks the rarer outcome.",
    "inexact_leverage": "Leverage is exact only for least squares with one absorbed effect.",
}


class About(NamedTuple):
    fit: Fit
    results: Sequence[Result]
    labels: Mapping[str, str]

    def result(self, check: str) -> Result:
        return next(result for result in self.results if result.check == check)

    def name(self, what: Expression | str) -> str:
        text = what if isinstance(what, str) else label(what)
        return self.labels.get(text, text)


def literal(value: str | list[str]) -> str:
    """As Python source, whatever quotes it holds."""
    return json.dumps(value, ensure_ascii=False)


def pasteable(formula: Formula) -> str:
    return literal(formula.text)
