"""Is there synergy among the variables?"""

from betahat.analyse.questions.synergy import Interaction, Synergy
from betahat.analyse.questions.synergy import synergy as screen
from betahat.errors import counted, listed
from betahat.present.explain.rounding import share
from betahat.present.explain.vocabulary import Vocabulary
from betahat.present.numbers import p_phrase
from betahat.present.report.blocks import Answer, Bar, Bars, Figure
from betahat.present.report.study import Study

_MOST_BARS = 6


def synergy(study: Study) -> Answer:
    if len(study.fit.spec.formula.variables) < 2:
        return Answer(
            "Synergy needs two variables, and the model has fewer.",
            "0",
            "pairs screened",
            tone="quiet",
        )
    found = screen(study.fit, study.working, [each.variable for each in study.contributions])
    every = [*found.included, *found.screened]
    paragraphs = [_included(study, each) for each in found.included] + _screen(study, found)
    if study.index_scale:
        paragraphs.append(
            f"Here synergy means that the variables do not simply add up in {study.index_scale}."
        )
    if not every:
        return Answer(
            "No interaction could be fitted.", "0", "pairs screened", paragraphs, tone="quiet"
        )
    is_tested = not study.fit.selected
    best = max(every, key=lambda each: (is_tested and each.is_clear, each.gain))
    figures: list[Figure] = [_bars(study, found)]
    if best.is_material and (best.is_clear or not is_tested):
        figures += study.charts("fit", best.fit, **_axes(study, best))
    decimals = 0 if best.gain >= 0.03 else 1
    number = f"{share(best.before, decimals)} → {share(best.after, decimals)}"
    return Answer(
        _verdict(study, best, found),
        number,
        f"{study.fit_measure} with {_pair(study.words, best)}",
        paragraphs,
        figures,
    )


def _pair(words: Vocabulary, found: Interaction) -> str:
    return f"{words.name(found.one)} × {words.name(found.other)}"


def _verdict(study: Study, best: Interaction, found: Synergy) -> str:
    pair = _pair(study.words, best)
    if study.fit.selected:
        return f"{pair} adds the most; after a search it cannot be tested."
    if best.p_value is None:
        return "In this fit, interactions cannot be tested."
    if not best.is_clear:
        beyond = ", beyond what a curve could explain" if best.mimics else ""
        return f"None was detected{beyond}."
    if not best.is_material:
        return f"Hardly. {pair} is detectable, but adds little."
    if any(best is each for each in found.included):
        return f"Yes: {pair}, which the model includes."
    return f"Yes: {pair}, which the model leaves out."


def _evidence(study: Study, found: Interaction) -> str:
    if study.fit.selected or found.p_value is None:
        return ""
    if found.p_value == 1:
        return ", no more than chance gives"
    allowance = ", allowing for the screen" if found.rivals > 1 else ""
    return f" ({p_phrase(found.p_value)}{allowance})"


def _included(study: Study, found: Interaction) -> str:
    is_doubtful = found.p_value is not None and not found.is_clear
    doubt = "; the data cannot tell whether it is needed" if is_doubtful else ""
    return (
        f"The model includes {_pair(study.words, found)}{_evidence(study, found)}. Without it, "
        f"{study.fit_measure} would be {share(found.before)} rather than "
        f"{share(found.after)}{doubt}."
    )


def _screen(study: Study, found: Synergy) -> list[str]:
    if not (count := len(found.screened)):
        return [
            "No other pair could be fitted." if found.possible else "No pair is left to screen."
        ]
    scope = "every pair"
    if count < found.possible:
        scope = f"those among the leading variables, of the {found.possible:,} pairs"
    paragraphs = [
        f"{counted(count, 'interaction')} {'was' if count == 1 else 'were'} screened ({scope} that "
        f"the model leaves out), by adding each in turn.{study.sample_note}",
        _best(study, *found.screened),
    ]
    curves = [_pair(study.words, each) for each in found.screened if each.mimics == "a curve"]
    if curves and not study.fit.selected:
        paragraphs.append(
            f"What {listed(curves, 4)} would add could as well be a curve in one variable: with "
            "squares in the model, it is no longer clear."
        )
    return paragraphs


def _best(study: Study, best: Interaction, *rest: Interaction) -> str:
    words, pair = study.words, _pair(study.words, best)
    gain = f"from {share(best.before)} to {share(best.after)}{_evidence(study, best)}"
    if study.fit.selected or not best.is_clear:
        return f"The largest gain is from {pair}, which takes {study.fit_measure} {gain}."
    sentences = [
        f"Adding {pair} lifts {study.fit_measure} {gain}: the association with each depends on the "
        "other."
    ]
    if best.is_material:
        term = best.fit.spec.formula.terms[-1].text
        sentences.append(
            f"Add {term} to the formula to include it; as it was found by looking, confirm it on "
            "new data."
        )
    if others := [_pair(words, each) for each in rest if each.is_clear]:
        sentences.append(f"Also clear beside it: {listed(others, 4)}.")
    if echoes := [_pair(words, each) for each in rest if each.mimics == "the best"]:
        sentences.append(f"Clear only until it is added: {listed(echoes, 4)}.")
    return " ".join(sentences)


def _axes(study: Study, found: Interaction) -> dict[str, str]:
    """A number runs along the axis, and a factor makes the lines."""
    levels = {each.variable: each.levels or 0 for each in study.findings}
    x, by = sorted((found.one, found.other), key=lambda name: (levels[name] > 0, -levels[name]))
    return {"x": x, "by": by}


def _bars(study: Study, found: Synergy) -> Bars:
    def row(each: Interaction, suffix: str) -> tuple[str, list[Bar]]:
        series = int(not each.is_clear or study.fit.selected)
        return _pair(study.words, each) + suffix, [Bar(each.gain, f"{100 * each.gain:.2f}", series)]

    rows = [row(each, " (in the model)") for each in found.included]
    rows += [row(each, "") for each in found.screened]
    rows.sort(key=lambda named: -named[1][0].value)
    rest = f"The largest {_MOST_BARS} of {len(rows)}." if len(rows) > _MOST_BARS else ""
    legend = [] if study.fit.selected else [("clear", 0), ("cannot tell", 1)]
    title = f"Points of {study.fit_measure} that each interaction adds"
    return Bars(title, rows[:_MOST_BARS], rest + study.sample_note, legend)
