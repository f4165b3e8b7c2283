"""Is the relationship linear, and is there synergy?"""

from collections.abc import Sequence

from betahat.analyse.checks.result import MINOR, NOT_CHECKED, NOT_DETECTED, PROBLEM
from betahat.analyse.questions.synergy import Interaction, Synergy
from betahat.analyse.questions.synergy import synergy as screen
from betahat.errors import counted, listed
from betahat.present.explain.rounding import share, short
from betahat.present.explain.vocabulary import Vocabulary
from betahat.present.numbers import p_phrase
from betahat.present.report.blocks import Answer, Bar, Bars, Figure, Tone
from betahat.present.report.study import Study

_MOST_BARS = 6
TONES: dict[str, Tone] = {
    PROBLEM: "warn",
    MINOR: "plain",
    NOT_DETECTED: "good",
    NOT_CHECKED: "quiet",
}


def linearity(study: Study) -> Answer:
    fit, words = study.fit, study.words
    row = next(row for row in study.checks if row.check == "nonlinearity")
    verdict = {
        PROBLEM: "No. The residuals follow a curved pattern that the model misses.",
        MINOR: "Nearly. The residuals curve, but too little to matter much.",
        NOT_DETECTED: "No curve was detected beyond what the model allows for.",
        NOT_CHECKED: "This was not checked.",
    }[row.verdict]
    paragraphs = [row.finding]
    if row.statistic is not None:
        chance = "" if row.p_value is None else f" ({p_phrase(row.p_value)})"
        paragraphs.append(
            "The RESET test asks whether powers of the fitted values improve the fit. It gives "
            f"{short(row.statistic)}{chance}."
        )
    if curved := [each.variable for each in study.findings if each.along]:
        paragraphs.append(f"The model already allows a curve in {words.names(curved)}.")
    if not fit.spec.is_least_squares or fit.smearing:
        scale = {
            "logit": "the log odds",
            "clogit": "the log odds",
            "probit": "the probit index",
            "poisson": "the log of the mean",
        }
        paragraphs.append(
            f"Here linear means linear in {scale.get(fit.spec.kind, words.modelled)}."
        )
    paragraphs += [f"Remedy: {row.remedy}"] * bool(row.remedy)
    figures = study.charts("residuals")
    number = "" if row.statistic is None else short(row.statistic)
    name = "RESET F" if fit.spec.is_least_squares else "RESET χ²"
    return Answer(
        verdict,
        number,
        name * bool(number),
        paragraphs,
        figures,
        tone="warn" if row.verdict == PROBLEM else "plain",
    )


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
    if not best.is_clear:
        return "None was detected" + ", beyond what a curve could explain" * best.mimics_curve + "."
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
    return f" ({p_phrase(found.p_value)}{', allowing for the screen' * (found.rivals > 1)})"


def _included(study: Study, found: Interaction) -> str:
    doubt = "; the data cannot tell whether it is needed" * (
        found.p_value is not None and not found.is_clear
    )
    return (
        f"The model includes {_pair(study.words, found)}{_evidence(study, found)}. Without it, "
        f"{study.fit_measure} would be {share(found.before)} rather than "
        f"{share(found.after)}{doubt}."
    )


def _screen(study: Study, found: Synergy) -> list[str]:
    words, count = study.words, len(found.screened)
    if not count:
        return [
            "No other pair could be fitted." if found.possible else "No pair is left to screen."
        ]
    scope = (
        "every pair"
        if count == found.possible
        else f"those among the leading variables, of the {found.possible:,} pairs"
    )
    opening = (
        f"{counted(count, 'interaction')} {'was' if count == 1 else 'were'} screened ({scope} that "
        f"the model leaves out), by adding each in turn.{study.sample_note}"
    )
    best = found.screened[0]
    lifts = (
        f"{study.fit_measure} from {share(best.before)} to "
        f"{share(best.after)}{_evidence(study, best)}"
    )
    mimics = [_pair(words, each) for each in found.screened if each.mimics_curve]
    curves = (
        f"What {listed(mimics, 4)} would add could as well be a curve in one variable: with "
        "squares in the model, it is no longer clear."
    )
    remarks = [curves] * bool(mimics and not study.fit.selected)
    if study.fit.selected or not best.is_clear:
        return [
            opening,
            f"The largest gain is from {_pair(words, best)}, which takes {lifts}.",
            *remarks,
        ]
    result = (
        f"Adding {_pair(words, best)} lifts {lifts}: the association with each depends on the "
        "other."
    )
    others = [_pair(words, each) for each in found.screened[1:] if each.is_clear]
    also = f" Also clear, taken one at a time: {listed(others, 4)}." * bool(others)
    term = best.fit.spec.formula.terms[-1].text
    advice = (
        f" To include it, add {term} to the formula; as it was found by looking, confirm it on new "
        "data."
    )
    return [opening, result + advice * best.is_material + also, *remarks]


def _axes(study: Study, found: Interaction) -> dict[str, str]:
    """A number runs along the axis, and a factor makes the lines."""
    levels = {each.variable: each.levels or 0 for each in study.findings}
    x, by = sorted((found.one, found.other), key=lambda name: (levels[name] > 0, -levels[name]))
    return {"x": x, "by": by}


def _bars(study: Study, found: Synergy) -> Bars:
    def rows(interactions: Sequence[Interaction], suffix: str) -> list[tuple[float, str, Bar]]:
        return [
            (
                -each.gain,
                _pair(study.words, each) + suffix,
                Bar(
                    each.gain,
                    f"{100 * each.gain:.2f}",
                    int(not each.is_clear or study.fit.selected),
                ),
            )
            for each in interactions
        ]

    every = sorted(rows(found.included, " (in the model)") + rows(found.screened, ""))
    rest = f"The largest {_MOST_BARS} of {len(every)}." * (len(every) > _MOST_BARS)
    legend = [] if study.fit.selected else [("clear", 0), ("cannot tell", 1)]
    return Bars(
        f"Points of {study.fit_measure} that each interaction adds",
        [(name, [bar]) for _, name, bar in every[:_MOST_BARS]],
        rest + study.sample_note,
        legend,
    )
