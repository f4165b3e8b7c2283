"""Charts of held-out scores and predictions."""

from dataclasses import replace

import polars as pl

from betahat.analyse.pictures.points import POINTS
from betahat.analyse.validation.predictions import drawn_predictions, probability_bins
from betahat.analyse.validation.scores import BEST
from betahat.analyse.validation.validate import Validation
from betahat.errors import BetahatError, check_choice
from betahat.present.evaluation import SCORE_TITLES, design_phrase, ranking_score
from betahat.present.plots import accuracy
from betahat.present.plots.canvas import Panel
from betahat.present.plots.charts import Interval, intervals, path

_FOR_EVENTS = ("roc", "calibration", "lift")


def evaluation_panels(validation: Validation, kind: str) -> list[Panel]:
    """Predictions are those of the last trial: the test data, if there is any."""
    check_choice("kind", kind, ("scores", "predicted", *_FOR_EVENTS))
    outcome, trial = validation.contest.outcome, validation.trials[-1]
    names = validation.contest.names[:-1]
    if kind == "scores":
        return [scores_panel(validation)]
    if outcome.is_binary:
        bins = dict(zip(names, probability_bins(trial), strict=False))
        if kind == "roc":
            scored = validation.overall.filter(design=trial.design)
            panel = accuracy.roc(bins, dict(scored.select("model", "auc").iter_rows()))
        else:
            panel = accuracy.lift(bins) if kind == "lift" else accuracy.calibration(bins)
        return [replace(panel, title=f"{panel.title}, held-out rows")]
    if kind in _FOR_EVENTS:
        raise BetahatError(f'A {kind} plot needs a binary outcome. Use plot("predicted").')
    observed, predicted, count = drawn_predictions(trial)
    count = count if count > POINTS else len(observed)
    return [
        accuracy.predicted(
            f"{name}, held-out rows", values, observed, outcome=outcome.name, rows=count
        )
        for name, values in zip(names, predicted, strict=False)
    ]


def scores_panel(validation: Validation) -> Panel:
    table, design = validation.overall, validation.trials[-1].design
    score = ranking_score(table)
    best = table.filter(design=design, verdict=BEST)[score].item()
    has_bar = (pl.col("design") == design) & (pl.col("verdict") != BEST)
    bars = (pl.when(has_bar).then(best + pl.col(end)).alias(end) for end in ("gap_low", "gap_high"))
    return intervals(
        [Interval(*row) for row in table.select("model", score, *bars, "design").iter_rows()],
        title=f"Error in predicting {validation.contest.outcome.name}",
        x_label=f"{SCORE_TITLES[score]} (lower is better)",
        note=(
            f"Held out: {design_phrase(validation)}. Bars: 95% for the gap to the best; hollow "
            "where there is no clear difference."
        ),
        reference=best,
    )


def k_panel(curve: pl.DataFrame, chosen: int) -> Panel:
    ks, errors = curve.get_columns()
    return path(
        ks.to_numpy(),
        errors.to_numpy(),
        ks.to_list().index(chosen),
        title=f"The error is lowest at k = {chosen}",
        x_label="Neighbours, k",
        y_label=f"Held-out {SCORE_TITLES[errors.name]}",
        log_x=True,
    )
