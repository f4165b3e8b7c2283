"""How large is each association?"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from betahat.analyse.questions.overview import Spread, quartile_step
from betahat.analyse.reading.differences import Differences, Estimate, Pair
from betahat.analyse.reading.findings import Finding
from betahat.present.explain import framing
from betahat.present.explain.sentences import headline, line, moved
from betahat.present.explain.vocabulary import Vocabulary
from betahat.present.plots.canvas import Panel
from betahat.present.plots.charts import Interval, intervals
from betahat.present.report import opening
from betahat.present.report.blocks import Answer, Item, Tone
from betahat.present.report.study import Study, drawn
from betahat.present.report.variables import NO_VARIABLES

_MOST_INTERVALS = 12


class _Step(NamedTuple):
    name: str
    change: str
    estimate: Estimate


def size(study: Study) -> Answer:
    words, found = study.words, study.findings
    if not found:
        return NO_VARIABLES
    notes = filter(None, [framing.held_equal(words), framing.scale_note(words, study.base_rate)])
    items = [_item(words, each) for each in found]
    if len(found) == 1 and found[0].has_estimate and len(found[0].differences) == 1:
        return _sole(study, found[0], " ".join(notes), items)
    if not (steps := _comparable(study)):
        return Answer("No association could be estimated.", items=items, tone="quiet")
    figures = [
        *drawn(lambda: [_forest(words, steps)]),
        *study.curves[len(opening.pictures(study)) :],
    ]
    name, change, estimate = steps[0]
    verdict = f"{name}, {change}, goes with {moved(words, estimate)}."
    if not (estimate.is_clear or study.fit.selected):
        verdict = (
            f"For {name}, {change}, the data cannot tell the direction: "
            f"{words.signed(estimate, True)}."
        )
    return Answer(verdict, *_number(words, estimate), [" ".join(notes)], figures, items)


def _sole(study: Study, finding: Finding, note: str, items: Sequence[Item]) -> Answer:
    """One difference has nothing to be compared with."""
    words, estimate = study.words, finding.differences[0].estimate
    assert estimate is not None
    details = items if finding.is_average else ()
    return Answer(
        headline(words, finding), *_number(words, estimate), [note], study.curves, details
    )


def _number(words: Vocabulary, estimate: Estimate) -> tuple[str, str]:
    unit = {"points": "points of probability", "odds": "in the odds"}.get(
        words.measure, f"in {words.subject}"
    )
    return words.signed(estimate).partition(" (")[0], unit


def _item(words: Vocabulary, finding: Finding) -> Item:
    verdicts: dict[bool | None, tuple[str, Tone]] = {
        True: ("clear", "good"),
        False: ("cannot tell", "quiet"),
        None: ("", "quiet"),
    }
    return Item(
        words.name(finding.variable), *verdicts[words.is_clear(finding.test)], line(words, finding)
    )


def _comparable(study: Study) -> list[_Step]:
    """Numbers from about their lower to their upper quartile, and factors by level."""
    words = study.words
    leading = [each for each in study.findings if each.has_estimate][:_MOST_INTERVALS]
    ends = {
        each.variable: quartile_step(study.fit, each.variable, spread)
        for each in leading
        if each.levels is None and isinstance(spread := study.variables[each.variable], Spread)
    }
    stepped = {each.variable: each for each in Differences(study.fit, words.level)(ends)}

    def steps(finding: Finding) -> Iterator[_Step]:
        name = finding.variable
        for _, of, estimate in [stepped[name]] if name in ends else finding.differences:
            if estimate and isinstance(of, Pair):
                start, end = (
                    [words.value(name, each) for each in ends[name]] if name in ends else of[::-1]
                )
                yield _Step(words.name(name), f"from {start} to {end}", estimate)

    largest = (
        sorted(steps(each), key=lambda step: -abs(step.estimate.value))[:3] for each in leading
    )
    return [step for own in largest for step in own][:_MOST_INTERVALS]


def _forest(words: Vocabulary, steps: Sequence[_Step]) -> Panel:
    unit = {"percent": ", %", "odds": ", %", "points": ", points"}.get(words.measure, "")
    return intervals(
        [
            Interval(f"{name}: {change.removeprefix('from ')}", *estimate)
            for name, change, estimate in steps
        ],
        title="Steps of comparable size",
        x_label=f"Difference in {words.subject.removeprefix('a ')}{unit}",
        note=(
            "Numbers go from about their lower to their upper quartile, or up one step if those "
            f"are equal. Lines are {words.interval}s."
        ),
    )
