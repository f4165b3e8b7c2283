"""The held-out predictions themselves: as a table, and summed up for plots."""

import numpy as np
import polars as pl

from betahat.analyse.pictures.bins import PROBABILITY_EDGES, Bins
from betahat.analyse.pictures.points import in_draw
from betahat.analyse.validation.trial import CROSS_VALIDATED, Trial
from betahat.analyse.validation.validate import Validation
from betahat.arrays import Floats
from betahat.data.batch import Batch
from betahat.design.copies import row_in_data
from betahat.design.folds import EachRow


def held_out_predictions(validation: Validation) -> pl.DataFrame:
    names = pl.Series("model", validation.contest.names)
    return pl.concat(_table(trial, names) for trial in validation.trials[1:])


def _table(trial: Trial, names: pl.Series) -> pl.DataFrame:
    design, rows, judge = trial

    def frames(batch: Batch) -> list[pl.DataFrame]:
        found, _ = judge.predicted(batch)
        repeat, model, at = np.indices(found.values.shape).reshape(3, -1)
        row = row_in_data(found.batch)[at]
        is_own_fold = isinstance(judge.rounds[0].folds, EachRow)
        fold = found.batch.row[at] if is_own_fold else found.folds[repeat, at]
        columns = {"model": model, "repeat": repeat, "fold": fold, "row": row}
        return [
            pl.DataFrame(
                columns | {"observed": found.observed[at], "estimate": found.values.ravel()}
            )
        ]

    table = pl.concat(rows.sweep(frames)).sort("model", "repeat", maintain_order=True)
    return table.select(
        names.gather(table["model"]),
        pl.lit(design).alias("design"),
        "repeat",
        pl.when(design == CROSS_VALIDATED).then("fold").alias("fold"),
        "row",
        "observed",
        "estimate",
    )


def probability_bins(trial: Trial) -> tuple[Bins, ...]:
    """For each model, from the first repeat."""
    judge = trial.judge

    def measure(batch: Batch) -> tuple[Bins, ...]:
        found, _ = judge.predicted(batch)
        weight, copies = judge.roles.weight(found.batch), judge.roles.copies(found.batch)
        chances = found.values[0].clip(0, 1)
        return tuple(Bins.of(PROBABILITY_EDGES, p, found.observed, weight, copies) for p in chances)

    return trial.rows.sweep(measure)


def drawn_predictions(trial: Trial) -> tuple[Floats, Floats, int]:
    """For a random draw of rows, the outcome and each model's prediction; and the count of all."""
    count = trial.rows.sweep(len)
    found, _ = trial.judge.predicted(trial.rows.where(lambda b: in_draw(b.row, count)).gather())
    return found.observed, found.values[0], count
