"""How well can we predict?"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from betahat.analyse.questions.overview import middling_prediction
from betahat.analyse.validation.contest import MEAN
from betahat.analyse.validation.scores import BEST, WORSE
from betahat.analyse.validation.trial import CROSS_VALIDATED
from betahat.present.evaluation import SCORE_TITLES, design_phrase
from betahat.present.explain.rounding import alike, probability, share, short
from betahat.present.grid import Column, Grid
from betahat.present.numbers import ABSENT, number
from betahat.present.plots.validation import evaluation_panels
from betahat.present.report.blocks import Answer, Bar, Bars, Missing, Table, attempt
from betahat.present.report.study import Study, drawn

MODEL, KNN = "This model", "KNN"
_RARE = 0.1
Scores = Mapping[str, Mapping[str, Any]]


def _scores(study: Study) -> Scores:
    held_out = study.validation.overall.filter(design=CROSS_VALIDATED)
    return {row["model"]: row for row in held_out.to_dicts()}


def _score(study: Study) -> str:
    return "log_loss" if study.fit.design.event else "rmse"


def _sized(study: Study, value: float) -> str:
    text = alike([value], value)[0]
    return text if study.fit.design.event else study.words.in_outcome_units(text)


def _baseline(study: Study) -> str:
    return "the base rate" if study.fit.design.event else "the mean"


def sentence(study: Study) -> str:
    scores = _scores(study)
    if study.fit.design.event:
        ours, theirs = (share(scores[name]["correct"]) for name in (MODEL, MEAN))
        text = (
            f"The model calls {ours} of held-out rows correctly, against {theirs} for guessing the "
            "commoner outcome"
        )
        # A rare event is hardly ever called, however well the model ranks the rows.
        if study.rarer_share < _RARE and (auc := scores[MODEL]["auc"]) is not None:
            text += f"; it ranks {share(auc, 0)} of pairs rightly (AUC), against 50% by chance"
        return f"{text}."
    ours, theirs = (_sized(study, scores[name]["rmse"]) for name in (MODEL, MEAN))
    return (
        f"On held-out rows the root mean squared error in {study.words.outcome} is {ours}, against "
        f"{theirs} for guessing the mean."
    )


def accuracy(study: Study) -> Answer:
    validation, scores, score = study.validation, _scores(study), _score(study)
    is_binary = bool(study.fit.design.event)
    what = (
        "Log loss, which punishes confident mistakes,"
        if is_binary
        else "The root mean squared error (RMSE)"
    )
    paragraphs = [
        f"Each row was predicted by a fit that had not seen it, using {design_phrase(validation)}. "
        f"{what} is {_sized(study, scores[MODEL][score])}. {_against_mean(study, scores)}",
        _against_knn(study, scores),
        *(note.text for note in validation.notes if note.code == "sampled"),
        attempt(lambda: _example(study)),
    ]
    texts = {name: alike([row[score]], row[score])[0] for name, row in scores.items()}
    rows = [
        (_shown(study, name), [Bar(row[score], texts[name], int(name != MODEL))])
        for name, row in scores.items()
    ]
    bars = Bars(f"Held-out {SCORE_TITLES[score]}: lower is better", rows)
    kind, title = (
        ("calibration", "Calibration") if is_binary else ("predicted", "Observed against predicted")
    )
    charts = drawn(
        lambda: [
            replace(evaluation_panels(validation, kind)[0], title=f"{title}, on held-out rows")
        ]
    )
    notes = [
        note.text for note in validation.notes if note.code not in ("sampled", "unshared_rows")
    ]
    return Answer(
        sentence(study),
        texts[MODEL],
        f"held-out {SCORE_TITLES[score]}",
        [text for text in paragraphs if text and not isinstance(text, Missing)],
        [bars, *charts],
        tables=[_table(study, scores, notes)],
        tone="warn" if _is_no_better(scores, score) else "plain",
    )


def _shown(study: Study, name: str) -> str:
    return _baseline(study).capitalize() if name == MEAN else name


def _is_no_better(scores: Scores, score: str) -> bool:
    return scores[MEAN]["verdict"] != WORSE or scores[MODEL][score] >= scores[MEAN][score]


def _gap(row: Mapping[str, Any]) -> str:
    error = (
        "" if row["gap_std_error"] is None else f", standard error {short(row['gap_std_error'], 2)}"
    )
    return f"(a gap of {short(row['gap'], 2)}{error})"


def _against_mean(study: Study, scores: Scores) -> str:
    score = _score(study)
    text = f"Guessing {_baseline(study)} gives {_sized(study, scores[MEAN][score])}"
    if _is_no_better(scores, score):
        return f"{text}, so the model has not shown that it predicts any better."
    return (
        f"{text}, so the model removes {share(1 - scores[MODEL][score] / scores[MEAN][score], 0)} "
        "of that."
    )


def _against_knn(study: Study, scores: Scores) -> str:
    if KNN not in scores:
        return ""
    ours, theirs = scores[MODEL], scores[KNN]
    text = (
        "K nearest neighbours (KNN), which assumes no shape, gives "
        f"{_sized(study, theirs[_score(study)])}"
    )
    if BEST not in (ours["verdict"], theirs["verdict"]):
        return f"{text}."
    other = theirs if ours["verdict"] == BEST else ours
    if other["verdict"] != WORSE:
        return f"{text}: no clear difference {_gap(other)}."
    if other is theirs:
        return f"{text}, which is clearly worse {_gap(other)}."
    return (
        f"{text}, which is clearly better {_gap(other)}. The variables hold more than this formula "
        "takes from them."
    )


def _example(study: Study) -> str:
    fit, words = study.fit, study.words
    if fit.spec.formula.absorbed or fit.spec.cre:
        return "A prediction and its interval depend on the row's group, so no example is given."
    estimate, low, high = found = middling_prediction(fit, study.variables)
    if None in found:
        return ""
    factors = " and factors at their commonest level" if fit.design.reading().labels else ""
    where = f"With numbers at their medians{factors}"
    if fit.design.event:
        return (
            f"{where}, the probability of {words.event} is {probability(estimate)} "
            f"({words.interval} {probability(low)} to {probability(high)})."
        )
    estimate, low, high = (
        words.in_outcome_units(text, False) for text in alike(found, estimate, high - low)
    )
    if fit.spec.kind != "ols":
        return (
            f"{where}, expected {words.outcome} is {estimate} ({words.interval} {low} to {high})."
        )
    row = "a new row of average weight" if fit.spec.roles.weights else "a new row"
    return (
        f"{where}, predicted {words.outcome} is {estimate}. For {row}, the "
        f"{'nominal ' if fit.selected else ''}95% prediction interval is {low} to {high}."
    )


def _table(study: Study, scores: Scores, notes: list[str]) -> Table:
    def cells(name: str) -> list[str]:
        if name.startswith("gap"):
            return [
                ABSENT if row["verdict"] == BEST else number(row[name], 3)
                for row in scores.values()
            ]
        return [number(row[name]) for row in scores.values()]

    columns = [
        Column(title, cells(name)) for name, title in SCORE_TITLES.items() if name in scores[MODEL]
    ]
    names = Column("", [_shown(study, name) for name in scores], numeric=False)
    caption = f"The gap is in {SCORE_TITLES[_score(study)]}, to the best of them on the same rows."
    return Table("Held-out scores", Grid([names, *columns]), " ".join([caption, *notes]))
