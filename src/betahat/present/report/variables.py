"""Which variables matter?"""

from collections.abc import Sequence

from betahat.analyse.questions.contributions import Contribution, Reversal, reversals, single_column
from betahat.present.explain.rounding import share, short
from betahat.present.explain.vocabulary import Vocabulary
from betahat.present.grid import Column, Grid
from betahat.present.numbers import ABSENT, p_phrase, p_value
from betahat.present.report.blocks import Answer, Bar, Bars, Table
from betahat.present.report.study import Study

_MOST_BARS = 10
NO_VARIABLES = Answer("The model has no variables.", tone="quiet")


def which(study: Study) -> Answer:
    words, found = study.words, study.contributions
    if not found:
        return NO_VARIABLES
    clear, unclear, untested = (
        [f.variable for f in study.findings if words.is_clear(f.test) is verdict]
        for verdict in (True, False, None)
    )
    count = len(study.findings)
    paragraphs = []
    if count > 1 and found[0].beside:
        paragraphs.append(
            f"{words.name(found[0].variable)} adds the most: without it, {study.fit_measure} falls "
            f"by {_points(found[0].beside)}."
        )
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
    tables = [_table(study, found)] if count > 1 else []
    return Answer(verdict, number, name, paragraphs, [_bars(study, found)], tables=tables)


def _points(value: float) -> str:
    return f"{share(value, 1 if value >= 0.01 else 2).removesuffix('%')} points"


def _verdict(
    words: Vocabulary, clear: Sequence[str], unclear: Sequence[str], untested: Sequence[str]
) -> str:
    sentences = []
    if clear:
        sentences.append(f"{words.names(clear)} {'does' if len(clear) == 1 else 'do'}.")
    if unclear:
        sentences.append(f"For {words.names(unclear, 4)}, the data cannot tell.")
    if untested:
        sentences.append(f"{words.names(untested, 4)} cannot be tested.")
    return " ".join(sentences)


def _method(count: int, clear: int) -> str:
    if count == 1:
        return "With one variable, this is the test of question 1."
    text = "Each variable is tested with all its terms together, and with the others in the model."
    if count >= 10 and clear:
        text += " Of unrelated variables, one in twenty would pass by chance."
    return text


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
        beside = f"not beside the others ({p_phrase(own.test.p_value)})"
        if own.is_clear:
            beside = "adds far less beside the others"
        start = f"{name} looks important alone ({alone}) but {beside}."
        result = f"it adds {'only ' if found.suffices else ''}{_points(found.share_beside_rival)}"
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

    if len(study.findings) == 1:
        rows = [(study.words.name(found[0].variable), bars(found[0])[-1:])]
        return Bars(f"What it adds to {study.fit_measure}", rows, study.sample_note, full=1)
    shown = [each for each in found[:_MOST_BARS] if bars(each)]
    rest = (
        f" The {len(shown)} that add the most are shown."
        if len(study.findings) > len(shown)
        else ""
    )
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
    is_partial = len(study.findings) > len(found)
    rest = f"The {len(found)} variables with the most evidence." if is_partial else ""
    kept = [column for column in columns if column.title != "p" or not study.fit.selected]
    return Table(f"Added {study.fit_measure} and tests", Grid(kept), f"{rest}{study.sample_note}")
