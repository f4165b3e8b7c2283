"""Is there a relationship, and how strong is it?"""

import math

from betahat.analyse.classify import classify
from betahat.analyse.coefficients import overall_test
from betahat.analyse.inference import Test
from betahat.analyse.questions.variants import explained
from betahat.errors import counted
from betahat.estimate.fit import Fit
from betahat.present.explain.framing import accounted_for
from betahat.present.explain.framing import strength as strength_sentence
from betahat.present.explain.rounding import alike, share, short
from betahat.present.grid import Column, Grid
from betahat.present.numbers import p_phrase
from betahat.present.report.blocks import Answer, Bar, Bars, Table
from betahat.present.report.study import Study
from betahat.present.summary import errors_phrase

_RULES = {"half": "One half", "mean": "The base rate", "matched": "Matched share"}


def existence(study: Study) -> Answer:
    fit, words, test = study.fit, study.words, overall_test(study.centred)
    if not test.df:
        return Answer("The model has no variables to test.", tone="quiet")
    figures = study.charts("coefficients") if fit.spec.kind == "clogit" else study.observed
    if test.statistic is None:
        text = (
            "The variables cannot be tested together: the fit is perfect, or there are fewer "
            "clusters than terms."
        )
        return Answer(
            "No joint test is possible.", paragraphs=[text], figures=figures, tone="quiet"
        )
    number, name = short(test.statistic), f"{test.test} statistic"
    if test.p_value is None:
        text = (
            "The search kept whatever looked related, so a test on the same rows would flatter "
            "it. The held-out scores under question 5 repeat the search in each fold, and are the "
            "evidence to use."
        )
        return Answer(
            "No test is valid after a search.", number, name, [text], figures, tone="quiet"
        )
    paragraphs = [_test_sentence(fit, test)]
    if words.is_clear(test) and not (
        study.centred.design.has_intercept or fit.spec.formula.absorbed
    ):
        verdict = "The model beats one with no terms at all."
        paragraphs.append(
            "With no intercept that is easy, even for unrelated variables. To test for a "
            "relationship, fit the model with an intercept."
        )
    elif words.is_clear(test):
        verdict = "Yes. Chance alone would rarely give so close a fit."
        paragraphs.append(
            "So at least one variable goes with the outcome. The test does not say which, or how "
            "much."
        )
    else:
        verdict = "The data cannot tell."
        paragraphs.append(
            "Unrelated variables could fit this well. That does not show that there is nothing to "
            "find: the intervals under question 4 say what the data rule out."
        )
    return Answer(verdict, number, name, paragraphs, figures)


def _test_sentence(fit: Fit, test: Test) -> str:
    assert test.statistic is not None and test.p_value is not None
    value = short(test.statistic)
    if fit.spec.is_least_squares:
        result = f"{test.test} = {value} on {test.df:,} and {fit.errors.df:,.0f} degrees"
        expected = 1
    else:
        result = f"a {test.test} statistic of {value} on {counted(test.df, 'degree')}"
        expected = test.df
    return (
        f"Testing all the terms at once, with {errors_phrase(fit)}, gives {result} of freedom "
        f"({p_phrase(test.p_value)}). If no variable were related to the outcome, it would be near "
        f"{expected:,}."
    )


def strength(study: Study) -> Answer:
    if study.words.measure == "points":
        return _classified(study)
    return _variation(study) if study.fit.spec.is_least_squares else _likelihood(study)


def _variation(study: Study) -> Answer:
    words, r2, counts = study.words, study.stats["r2"], study.fit.counts
    # With weights, both are for a row of average weight.
    per_row = math.sqrt(counts.size / counts.weight)
    before = math.sqrt(study.outcome.squares / (counts.size - 1)) * per_row
    after = study.stats["rse"] * per_row
    texts = alike([after, before], after)
    near, far = texts if study.fit.smearing else map(words.in_outcome_units, texts)
    paragraphs = [
        f"R² is {share(r2)}, or {share(study.stats['adj_r2'])} when adjusted for the number of "
        "terms.",
        f"A row typically lies {far} from the mean of {words.modelled}, and {near} from its fitted "
        f"value. The second is the residual standard error{_in_proportion(study, after)}.",
    ]
    distances = [
        ("From the mean", [Bar(before, texts[1], 1)]),
        ("From the fit", [Bar(after, texts[0])]),
    ]
    bars = [
        _split(f"Variation in {words.modelled}", "Accounted for", r2),
        Bars("Typical distance of a row", distances),
    ]
    return Answer(f"The model {accounted_for(words)}.", share(r2), "R²", paragraphs, bars)


def _in_proportion(study: Study, error: float) -> str:
    fit = study.fit
    if fit.smearing is None:
        is_amount = fit.design.extents[fit.spec.formula.outcome.text].low >= 0
        return f", and is {share(error / study.outcome.mean, 0)} of the mean" if is_amount else ""
    logs = error * (fit.smearing.scale.log_unit or math.inf)
    return (
        f", and is a factor of {short(math.exp(logs), 4 if logs < 0.1 else 3)} in "
        f"{study.words.outcome}"
        if logs < 5
        else ""
    )


def _split(title: str, name: str, part: float) -> Bars:
    rows = [(name, [Bar(part, share(part))]), ("Left over", [Bar(1 - part, share(1 - part), 1)])]
    return Bars(title, rows, full=1)


def _likelihood(study: Study) -> Answer:
    gain = explained(study.fit)
    baseline = "the groups alone" if study.fit.spec.formula.absorbed else "no variables"
    text = (
        "Misfit here is the size of the log-likelihood, and the share removed is McFadden's "
        f"{study.fit_measure}. It is not a share of variance, and runs lower than R² for the same "
        "strength of relation."
    )
    bars = _split(f"Misfit of a model with {baseline}", "Removed", gain)
    verdict = f"The variables remove {share(gain)} of the misfit of a model with {baseline}."
    return Answer(verdict, short(gain, 2), study.fit_measure, [text], [bars])


def _classified(study: Study) -> Answer:
    words, table = study.words, classify(study.fit, study.fit.sample)
    correct, baseline = table["correct"][0], table["baseline"][0]
    shares = {"right": "correct", "of events": "correct_1", "of the rest": "correct_0"}
    grid = Grid([
        Column("rule", [_RULES[rule] for rule in table["rule"]], numeric=False),
        Column("threshold", [short(value) for value in table["threshold"]]),
        *(Column(title, list(map(share, table[name]))) for title, name in shares.items()),
    ])  # fmt: skip
    caption = (
        f"A row is called {words.event} above the threshold. The matched rule calls as many rows "
        f"as have it. Always guessing the commoner outcome is right in {share(baseline)}."
    )
    verdict = (
        f"The model calls {share(correct)} of the rows correctly; guessing the commoner outcome "
        f"gets {share(baseline)}."
    )
    paragraphs = [
        strength_sentence(words),
        "The share called correctly depends on the threshold, so the table gives three. A lower "
        "one finds more of the events and raises more false alarms; the ROC curve shows that "
        "trade for every threshold. These are the rows that the model was fitted to: question 5 "
        "has held-out ones.",
    ]
    return Answer(
        verdict,
        share(correct),
        f"right, against {share(baseline)}",
        paragraphs,
        study.roc,
        tables=[Table("Three thresholds", grid, caption)],
    )
