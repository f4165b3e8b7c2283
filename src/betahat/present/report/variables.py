"""Which variables matter, and how large is each association?"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from betahat.analyse.questions.contributions import Contribution, Reversal, reversals, single_column
from betahat.analyse.questions.overview import Spread, quartile_step
from betahat.analyse.reading.differences import Differences, Estimate, Pair
from betahat.analyse.reading.findings import Finding
from betahat.present.explain import framing
from betahat.present.explain.sentences import line, moved
from betahat.present.explain.vocabulary import Vocabulary, share, short
from betahat.present.grid import Column, Grid
from betahat.present.numbers import ABSENT, p_phrase, p_value
from betahat.present.plots.canvas import Panel
from betahat.present.plots.charts import Interval, intervals
from betahat.present.report import opening
from betahat.present.report.blocks import Answer, Bar, Bars, Item, Table, Tone
from betahat.present.report.study import Study, drawn

_MOST_BARS = 10
_MOST_INTERVALS = 12
_NO_VARIABLES = Answer("The model has no variables.", tone="quiet")


class _Step(NamedTuple):
    name: str
    change: str
    estimate: Estimate


def which(study: Study) -> Answer:
    words, found = study.words, study.contributions
    if not found:
        return _NO_VARIABLES
    clear, unclear, untested = (
        [f.variable for f in study.findings if words.is_clear(f.test) is verdict]
        for verdict in (True, False, None)
    )
    count = len(study.findings)
    paragraphs = [
        f"{words.name(found[0].variable)} adds the most: without it, {study.fit_measure} falls by "
        f"{_points(found[0].beside)}."
    ] * (count > 1 and bool(found[0].beside))
    if study.fit.selected:
        verdict = f"The search kept {words.names(untested)}."
        paragraphs.append(
            "After a search, tests on the same rows overstate the evidence, so none is given."
        )
        number, name = f"{count:,}", "kept by the search"
    else:
        verdict = _verdict(words, clear, unclear, untested)
        paragraphs += [
            _reversal(study, each) for each in reversals(study.fit, study.working, found)
        ]
        paragraphs.append(_method(count, len(clear)))
        number, name = f"{len(clear):,} of {count:,}", "clear at 5%"
    return Answer(
        verdict, number, name, paragraphs, [_bars(study, found)], tables=[_table(study, found)]
    )


def _points(value: float | None) -> str:
    return f"{100 * (value or 0):.{1 if (value or 0) >= 0.01 else 2}f} points"


def _verdict(
    words: Vocabulary, clear: Sequence[str], unclear: Sequence[str], untested: Sequence[str]
) -> str:
    sentences = [f"{words.names(clear)} {'does' if len(clear) == 1 else 'do'}."] * bool(clear)
    sentences += [f"For {words.names(unclear, 4)}, the data cannot tell."] * bool(unclear)
    return " ".join(sentences + [f"{words.names(untested, 4)} cannot be tested."] * bool(untested))


def _method(count: int, clear: int) -> str:
    if count == 1:
        return "With one variable, this is the test of question 1."
    text = "Each variable is tested with all its terms together, and with the others in the model."
    chance = " Of unrelated variables, one in twenty would pass by chance."
    return text + chance * (count >= 10 and clear > 0)


def _reversal(study: Study, found: Reversal) -> str:
    words, own = study.words, found.contribution
    name, rival = words.name(own.variable), words.name(found.rival)
    assert own.p_alone is not None and own.test.p_value is not None
    alone = f"{study.fit_measure} {share(own.share_alone or 0)}, {p_phrase(own.p_alone)}"
    if found.changes_sign:
        start = (
            f"{name} goes one way with the outcome when taken alone ({alone}) and the other way "
            "beside the others."
        )
        result = "the sign already changes" if found.suffices else "the slope moves furthest"
    else:
        start = (
            f"{name} looks important alone ({alone}) but not beside the others "
            f"({p_phrase(own.test.p_value)})."
        )
        result = f"it adds {'only ' * found.suffices}{_points(found.share_beside_rival)}"
    if found.correlation is None:
        link = f"Its overlap with {rival}"
    else:
        column = single_column(study.working, found.rival)
        level = column.names[0] if column and column.factors else rival
        link = (
            f"Its correlation with {level}, "
            f"{short(found.correlation, 3 if abs(found.correlation) > 0.98 else 2)},"
        )
    if not found.suffices:
        return (
            f"{start} No one variable explains that. {link} does the most: with {rival} held "
            f"equal, {result}."
        )
    return (
        f"{start} {link} explains that: with only {rival} held equal, {result}. Taken alone, "
        f"{name} partly stands in for {rival}."
    )


def _bars(study: Study, found: Sequence[Contribution]) -> Bars:
    def bars(each: Contribution) -> list[Bar]:
        values = ((each.share_alone, 1), (each.beside, 0))
        return [
            Bar(value, share(value).replace("under ", "<"), series)
            for value, series in values
            if value is not None
        ]

    shown = [each for each in found[:_MOST_BARS] if bars(each)]
    rest = f" The {len(shown)} that add the most are shown." * (len(study.findings) > len(shown))
    return Bars(
        f"What each variable adds to {study.fit_measure}",
        [(study.words.name(each.variable), bars(each)) for each in shown],
        f"Variables overlap, so the shares need not add up.{rest}{study.sample_note}",
        [("alone", 1), ("beside the others", 0)],
    )


def _table(study: Study, found: Sequence[Contribution]) -> Table:
    def shares(values: Sequence[float | None]) -> list[str]:
        return [ABSENT if value is None else f"{value:.2%}" for value in values]

    columns = [
        Column("variable", [study.words.name(each.variable) for each in found], numeric=False),
        Column("alone", shares([each.share_alone for each in found])),
        Column("p", [p_value(each.p_alone) for each in found]),
        Column("beside the others", shares([each.beside for each in found])),
        Column("p", [p_value(each.test.p_value) for each in found]),
    ]
    rest = f"The {len(found)} variables with the most evidence." * (
        len(study.findings) > len(found)
    )
    kept = [column for column in columns if column.title != "p" or not study.fit.selected]
    return Table(f"Added {study.fit_measure} and tests", Grid(kept), f"{rest}{study.sample_note}")


def size(study: Study) -> Answer:
    words, found = study.words, study.findings
    if not found:
        return _NO_VARIABLES
    notes = filter(None, [framing.held_equal(words), framing.scale_note(words, study.outcome.mean)])
    items = [_item(words, each) for each in found]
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
    unit = {"points": "points of probability", "odds": "in the odds"}.get(
        words.measure, f"in {words.subject}"
    )
    number = words.signed(estimate).partition(" (")[0]
    return Answer(verdict, number, unit, [" ".join(notes)], figures, items)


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
