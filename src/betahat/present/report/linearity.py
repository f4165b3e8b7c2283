"""Is the relationship linear?"""

from betahat.analyse.checks.result import MINOR, NOT_CHECKED, NOT_DETECTED, PROBLEM
from betahat.present.explain.rounding import short
from betahat.present.numbers import p_phrase
from betahat.present.report.blocks import Answer, Tone
from betahat.present.report.study import Study

_VERDICTS = {
    PROBLEM: "No. The residuals follow a curved pattern that the model misses.",
    MINOR: "Nearly. The residuals curve, but too little to matter much.",
    NOT_DETECTED: "No curve was detected beyond what the model allows for.",
    NOT_CHECKED: "This was not checked.",
}


def linearity(study: Study) -> Answer:
    row = next(row for row in study.checks if row.check == "nonlinearity")
    paragraphs, number, name = [row.finding], "", ""
    if row.statistic is not None:
        number = short(row.statistic)
        name = "RESET F" if study.fit.spec.is_least_squares else "RESET χ²"
        chance = "" if row.p_value is None else f" ({p_phrase(row.p_value)})"
        paragraphs.append(
            "The RESET test asks whether powers of the fitted values improve the fit. It gives "
            f"{number}{chance}."
        )
    if curved := [each.variable for each in study.findings if each.along]:
        paragraphs.append(f"The model already allows a curve in {study.words.names(curved)}.")
    if study.index_scale:
        paragraphs.append(f"Here linear means linear in {study.index_scale}.")
    if row.remedy:
        paragraphs.append(f"Remedy: {row.remedy}")
    tone: Tone = "warn" if row.verdict == PROBLEM else "plain"
    return Answer(
        _VERDICTS[row.verdict], number, name, paragraphs, study.diagnostics[:1], tone=tone
    )
