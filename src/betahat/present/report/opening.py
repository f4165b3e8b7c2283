"""The answer, in three to five sentences."""

import re

from betahat.analyse.checks.result import MINOR, NOT_CHECKED, PROBLEM
from betahat.errors import counted
from betahat.present.checks import TITLES, by_gravity
from betahat.present.explain import framing
from betahat.present.explain.sentences import headline
from betahat.present.explain.vocabulary import share
from betahat.present.report import prediction
from betahat.present.report.blocks import Figure, Missing, attempt
from betahat.present.report.study import Study

_MOST_HEADLINES = 2


def lead(study: Study) -> list[str]:
    """The fit, the leading variables, prediction if there is room, and the checks."""
    variables = attempt(lambda: _variables(study))
    middle = [] if isinstance(variables, Missing) else variables
    middle += [attempt(lambda: prediction.sentence(study))]
    last = attempt(lambda: _checks(study))
    sentences = [_fit(study), *middle[:3], last]
    return [each for each in sentences if isinstance(each, str)]


def _fit(study: Study) -> str:
    words = study.words
    if words.measure != "points":
        return framing.strength(words)
    return (
        f"Of the {counted(study.fit.counts.size, 'row')} used, {share(study.outcome.mean)} have "
        f"{words.event}."
    )


def _variables(study: Study) -> list[str | Missing]:
    words, found = study.words, study.findings
    if not found:
        return [framing.held_equal(words)]
    unclear = [each.variable for each in found if words.is_clear(each.test) is False]
    leading = [each for each in found if each.variable not in unclear][:_MOST_HEADLINES] or found[
        :1
    ]
    sentences: list[str | Missing] = [headline(words, each) for each in leading]
    if rest := [name for name in unclear if name != leading[0].variable]:
        matter = "matters" if len(rest) == 1 else "matter"
        sentences.append(
            "With the other variables held equal, the data cannot tell whether "
            f"{words.names(rest, 4)} {matter}."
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
    found = f"only {counted(minor, 'minor fault')}" if minor else "no problem"
    return f"The {counted(made, 'check')} that could be made detected {found}."


def pictures(study: Study) -> list[Figure]:
    """The leading curves, if there are enough to fill a row. The rest stay with question 4."""
    curves = attempt(lambda: study.curves)
    return [] if isinstance(curves, Missing) or len(curves) < 2 else curves[:3]


def cautions(study: Study) -> list[str]:
    return framing.cautions(study.words, None)
