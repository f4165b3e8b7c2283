"""The answer, in three to five sentences."""

import re
from functools import partial

from betahat.analyse.checks.result import MINOR, NOT_CHECKED, PROBLEM
from betahat.errors import counted
from betahat.present.checks import TITLES, by_gravity
from betahat.present.explain import framing
from betahat.present.explain.rounding import probability
from betahat.present.explain.sentences import headline
from betahat.present.report import prediction
from betahat.present.report.blocks import Figure, Missing, attempt
from betahat.present.report.study import Study

_MOST_HEADLINES = 2


def lead(study: Study) -> list[str]:
    """The fit, the leading variables, prediction if there is room, and the checks."""
    words, variables = study.words, attempt(partial(_variables, study))
    middle = [] if isinstance(variables, Missing) else variables
    first = framing.strength(words)
    if study.base_rate is not None:
        first = f"Of the {words.rows} used, {probability(study.base_rate)} have {words.event}."
        middle = middle[:_MOST_HEADLINES]
    predicts = attempt(partial(prediction.sentence, study))
    if isinstance(predicts, str) and len(middle) <= _MOST_HEADLINES:
        middle.append(predicts)
    checks = attempt(partial(_checks, study))
    return [first, *middle, checks if isinstance(checks, str) else "The checks could not be run."]


def _variables(study: Study) -> list[str]:
    words, found = study.words, study.findings
    if not found:
        return [framing.held_equal(words)]
    unclear = [each.variable for each in found if words.is_clear(each.test) is False]
    clear = [each for each in found if each.has_estimate and each.variable not in unclear]
    leading = clear[:_MOST_HEADLINES] or found[:1]
    sentences = [headline(words, each) for each in leading]
    if clear and len(found) > 1:
        sentences[0] = f"{sentences[0].removesuffix('.')}, with the other variables held equal."
    if rest := [name for name in unclear if name != leading[0].variable]:
        matter = "matters" if len(rest) == 1 else "matter"
        sentences.append(
            f"The data cannot tell whether {words.names(rest, 4)} {matter} beside the other "
            "variables."
        )
    return sentences


def _checks(study: Study) -> str:
    rows = by_gravity(study.checks)
    if problems := [TITLES[row.check].lower() for row in rows if row.verdict == PROBLEM]:
        first = re.split(r"(?<=\.) (?=[A-Z])", rows[0].finding)[0]
        names = map(study.words.name, study.fit.design.kinds)
        first = first if first.startswith(tuple(names)) else first[0].lower() + first[1:]
        if len(problems) == 1:
            return f"Read this with care, as the checks find a problem with {problems[0]}: {first}"
        return (
            f"Read this with care, as the checks find {len(problems)} problems, chiefly "
            f"{problems[0]}: {first}"
        )
    made = sum(row.verdict != NOT_CHECKED for row in rows)
    minor = sum(row.verdict == MINOR for row in rows)
    found = f"Only {counted(minor, 'minor fault')}" if minor else "No problem"
    return (
        f"{found} {'were' if minor > 1 else 'was'} detected in the {counted(made, 'check')} that "
        "could be made."
    )


def pictures(study: Study) -> list[Figure]:
    """The leading curves, if there are enough to fill a row. The rest stay with question 4."""
    curves = attempt(lambda: study.curves)
    return [] if isinstance(curves, Missing) or len(curves) < 2 else curves[:3]
